"""What an action may change, worked out from its effects before it runs."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from tenon.core.effects import Fetch, Read, Run, Write
from tenon.engine import Action

if TYPE_CHECKING:
    from tenon.workspace.snapshots.spelling import Spelling


class Footprint(Struct):
    """Paths in the project or its repository are relative to the project, and all others are absolute."""

    runs_code: bool = False
    """Only a snapshot of the whole project will show what it did."""
    paths: list[str] = []
    """Files that it declares, and the folders that must be made for them."""
    targets: list[str] = []
    """Paths that a command names for writing."""
    mentions: list[str] = []
    """Files that a command gives to a program which may do anything with them."""
    outside: list[str] = []
    """Paths outside the project that it declares, names for writing, or mentions."""
    runs_git: bool = False
    """A command runs git, and not only to read."""
    run: Run | None = None


def footprint_of(action: Action) -> Footprint | None:
    """None for a tool call that changes nothing. A feature's command is evidence even then."""
    builder = _Builder(action.session.root)
    footprint = builder.footprint
    for effect in action.effects:
        if isinstance(effect, Write):
            if not action.session.gate.places.is_scratch(os.path.realpath(effect.path)):
                builder.add_write(effect.path)
        elif isinstance(effect, Run):
            builder.add_command(effect)
            footprint.runs_code |= action.session.workspace.shell.tainted
        elif not isinstance(effect, Read | Fetch):
            footprint.runs_code = True
    if footprint.runs_code or footprint.paths or footprint.outside or action.kind != "tool":
        return footprint
    return None


class _Builder:
    """A command that only reads names no path here, and so does not pay for loading the snapshots' modules."""

    def __init__(self, root: Path) -> None:
        self.footprint = Footprint()
        self._given_root = root

    @cached_property
    def _root(self) -> Path:
        return Path(os.path.realpath(self._given_root))

    @cached_property
    def _spelling(self) -> "Spelling":
        from tenon.workspace.snapshots.spelling import Spelling

        return Spelling()

    def add_write(self, path: Path) -> None:
        path = Path(os.path.realpath(path))
        self._add(path, self.footprint.paths)
        for parent in path.parents:
            if os.path.lexists(parent) or not self._is_inside(parent):
                break
            self._add(parent, self.footprint.paths)

    def add_command(self, run: Run) -> None:
        from tenon.policy.analysis import analysis_of

        footprint = self.footprint
        analysis = analysis_of(run)
        footprint.run = run
        footprint.runs_code |= not analysis.read_only
        for access in analysis.accesses:
            if access.use == "write":
                self._add(_resolve(Path(access.path), follow=access.redirect), footprint.targets)
        for part in analysis.parts:
            if part.call is None or part.read_only:
                continue
            footprint.runs_git |= os.path.basename(part.call.words[0]) == "git"
            for word in part.call.words[1:]:
                path = os.path.join(part.cwd or run.cwd, word.rpartition("=")[2])
                if os.path.isfile(path):
                    self._add(Path(os.path.realpath(path)), footprint.mentions)

    def _add(self, path: Path, inside: list[str]) -> None:
        if not self._is_inside(path):
            inside = self.footprint.outside
            names = [str(path)]
        else:
            relative = os.path.relpath(path, self._root)
            names = [self._spelling.of_path(str(self._root), relative), relative]
        inside += [name for name in dict.fromkeys(names) if name not in inside]

    def _is_inside(self, path: Path) -> bool:
        from tenon.workspace.snapshots.coverage import scope_of

        return path.is_relative_to(self._root) or path.is_relative_to(scope_of(self._root))


def _resolve(path: Path, *, follow: bool) -> Path:
    """`rm link` removes the link, and `> link` writes to what it points at."""
    if follow or path.name == "..":
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)
