"""All the repositories that one sandbox can see."""

import asyncio
import os
import time
from itertools import count
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.core.text import name_some
from tenon.workspace.environment import within
from tenon.workspace.gitstate.layout import find_layout
from tenon.workspace.sandbox.git import finding, newcomers
from tenon.workspace.sandbox.git.mirror import Mirror
from tenon.workspace.sandbox.layout import Mount
from tenon.workspace.sandbox.view import Site

MAX_MIRRORS = 32
"""Further repositories are read-only."""
MAX_GUARDED = 500
_CLOCK_SLACK = 0.02


class GitGuard:
    def __init__(self, site: Site, writable: list[str]) -> None:
        self.places: dict[str, int] = {}
        """Each git folder and `.git` file that is the user's, with its inode. No command writes to one."""
        self.around = finding.repository_around(site.root)
        self._site = site
        self._writable = writable
        self._mirrors: dict[str, Mirror] = {}
        self._numbers = count(1)
        self._work_trees: dict[str, Path] = {}
        """By git folder."""
        self._programs: list[str] = []
        self._watched = {f"{folder}/.git" for folder in writable}
        """Where a repository may appear. What is there, unless it is among `places`, is checked after each command."""
        self._newcomers: set[str] = set()
        """The repositories that appeared while a command ran."""
        self._must_search = False
        self._quiet_since = time.time()
        self._lock = asyncio.Lock()

    async def open(self) -> None:
        found = await self._search()
        if self.around and not os.path.lexists(self._site.root / ".git"):
            found.insert(0, self.around)
        for place in found[:MAX_GUARDED]:
            await self._add(place)

    def rules(self) -> list[Mount]:
        """For a command that may write to the project."""
        guarded = [path for path in (*self.places, *self._programs) if path not in self._mirrors]
        rules = [Mount(path, "read") for path in guarded if os.path.exists(path)]
        return rules + [rule for mirror in self._mirrors.values() for rule in mirror.rules()]

    def note_write(self, path: str) -> None:
        """A command wrote what may be a part of a repository."""
        self._must_search |= self._may_write(path)

    async def level(self, *, idle: bool, observed: bool) -> list[str]:
        """Call it before and after each command. `idle` says that none has run since the last call."""
        async with self._lock:
            began = time.time()
            try:
                await self._follow_moves()
                if idle:
                    await self._adopt_the_users()
                notes = [note for mirror in self._mirrors.values() for note in await mirror.level()]
                if not idle:
                    notes += await self._disarm_newcomers(search=self._must_search or not observed)
            except (OSError, TenonError) as error:
                notes = [str(error)]
            self._quiet_since = began
        root = f"{self._site.root}/"
        return [note.replace(root, "") for note in notes]

    async def _follow_moves(self) -> None:
        """A command cannot move a repository's data, but it can move the folder around it."""
        displaced = {inode: place for place, inode in self.places.items() if _inode(place) != inode}
        if not displaced:
            return
        found = {_inode(place): place for place in await self._search()}
        for inode, place in displaced.items():
            del self.places[place]
            self._watched.add(place)
            self._work_trees.pop(place, None)
            mirror = self._mirrors.pop(place, None)
            if inode in found and mirror:
                mirror.real.path = found[inode]
                self._mirrors[found[inode]] = mirror
        for inode in displaced.keys() & found.keys():
            await self._add(found[inode])

    async def _adopt_the_users(self) -> None:
        """A repository that appeared while no command ran is the user's."""
        for place in self._watched - self.places.keys() - self._newcomers:
            if os.path.lexists(place):
                await self._add(place)

    async def _disarm_newcomers(self, *, search: bool) -> list[str]:
        self._must_search = False
        if search:
            self._watched.update(await self._search())
        for git_dir, mirror in self._mirrors.items():
            if mirror.index_changed and git_dir in self._work_trees and self._may_hold_submodules(mirror):
                self._watched.update(await finding.submodules_of(self._work_trees[git_dir]))
            mirror.index_changed = False
        real_objects = {mirror.borrowed: f"{mirror.real.path}/objects" for mirror in self._mirrors.values()}
        disarmed = []
        for place in sorted(self._watched - self.places.keys()):
            folder, name = os.path.split(place)
            if os.path.lexists(place) and self._may_write(os.path.join(os.path.realpath(folder), name)):
                self._newcomers.add(place)
                newcomers.redirect_borrowing(place, real_objects)
                disarmed += await newcomers.disarm(place, self._quiet_since - _CLOCK_SLACK, self._may_write)
        if not disarmed:
            return []
        return [f"set aside, as git would run it outside the sandbox: {name_some(disarmed)}"]

    def _may_hold_submodules(self, mirror: Mirror) -> bool:
        """The mode of a submodule is four bytes that the index rarely holds by chance, and git is slower to ask."""
        try:
            return b"\0\0\xe0\0" in mirror.real.read("index")[0]
        except FileNotFoundError:
            return False

    async def _search(self) -> list[str]:
        return await asyncio.to_thread(finding.repositories_in, self._writable, os.path.realpath(self._site.home))

    async def _add(self, place: str) -> None:
        self.places[place] = _inode(place)
        if not place.endswith("/.git"):
            return  # A bare repository is read-only.
        layout = find_layout(Path(place).parent)
        git_dir = os.path.realpath(layout.git_dir)
        common_dir = os.path.realpath(layout.common_dir)
        if not os.path.isfile(f"{git_dir}/HEAD") or not self._belongs(git_dir, place):
            return
        self._work_trees[git_dir] = layout.work_tree
        self.places |= {folder: _inode(folder) for folder in (git_dir, common_dir)}
        if len(self._mirrors) < MAX_MIRRORS:
            self._mirror(git_dir, has_work_tree=True)
            self._mirror(common_dir, has_work_tree=False)
            self._programs += await finding.programs_in(layout.work_tree)

    def _belongs(self, git_dir: str, place: str) -> bool:
        """A `.git` file in the project's depths could name any repository on the disk, to have it made writable."""
        is_own = place in (self.around, f"{self._site.root}/.git")
        return is_own or any(within(git_dir, folder) for folder in (*self._writable, *self._mirrors))

    def _mirror(self, real: str, *, has_work_tree: bool) -> None:
        if real not in self._mirrors:
            folder = self._site.scratch / "git" / str(next(self._numbers))
            self._mirrors[real] = Mirror(real, folder, has_work_tree=has_work_tree)

    def _may_write(self, path: str) -> bool:
        """Whether a command writes to this very path, and not to a mirror."""
        is_guarded = any(within(path, place) for place in self.places)
        return not is_guarded and any(within(path, folder) for folder in self._writable)


def _inode(path: str) -> int:
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0
