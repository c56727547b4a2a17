"""The sandbox on Linux. Commands that see the disk alike share one cell, and so one loopback."""

import asyncio
import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from tenon.core.text import name_some
from tenon.workspace.child import Launch, Process
from tenon.workspace.environment import within
from tenon.workspace.process import git
from tenon.workspace.sandbox import bwrap, layout
from tenon.workspace.sandbox.base import Sandbox
from tenon.workspace.sandbox.cell import PYTHON, SOURCE, Cell
from tenon.workspace.sandbox.conduct import Conduct
from tenon.workspace.sandbox.git.guard import GitGuard
from tenon.workspace.sandbox.layout import Mount
from tenon.workspace.sandbox.ports import Ports
from tenon.workspace.sandbox.view import Site, View

MAX_EXPLAINED = 200
"""Hidden files that are looked up in git, to explain a status that shows them as changed."""
_TEMPORARY = ("/tmp", "/var/tmp")
_RUNTIME = ("/run", "/var/run")
"""These hold the sockets of Docker, D-Bus and key agents."""
_LOOPBACK = "localhost,127.0.0.1,::1"

_Layout = tuple[tuple[Mount, int], ...]
"""The rules, each with the inode that it mounts. The kernel drops a mount when its file is replaced."""


class _Open(NamedTuple):
    cell: Cell
    ports: Ports


class Bubblewrap(Sandbox):
    def __init__(self, site: Site) -> None:
        bwrap.program()
        super().__init__(site)
        self._overlays = bwrap.Overlays(self._caches.of_user(), self._caches.folder)
        self._git = GitGuard(site, self._writable)
        self._is_git_open = False
        self._nothing = str(site.scratch / "nothing")
        Path(self._nothing).touch()
        self._source = str(site.scratch / "source")
        self._system = self._system_rules()
        self._cells: dict[_Layout, _Open] = {}
        self._next: _Open | None = None
        self._git_notes: list[str] = []
        self._has_written = False
        """Whether a command that may write has run since git's data was last levelled."""
        self._lock_for_cells = asyncio.Lock()

    async def prepare(self, view: View) -> Mapping[str, str]:
        async with self._lock_for_cells:
            if not self._is_git_open:
                await self._git.open()
                self._is_git_open = True
            if view == View() or self._has_written:
                await self._level_git()
            rules = layout.in_order([*self._system, *await self._rules_for(view)])
            key = tuple((rule, _inode(rule)) for rule in rules)
            await self._close_idle_cells(keep=key)
            if key not in self._cells:
                self._cells[key] = await self._open_cell(rules)
            self._next = self._cells[key]
            if not view.stand_in:
                self._rules = rules
            return self._variables(view, self._next)

    def start(self, launch: Launch, view: View, conduct: Conduct) -> Process:
        assert self._next
        cell, ports = self._next
        if not self.observing:
            ports.open_in_advance(conduct)
        command = cell.start(launch, conduct)
        command.on_release = partial(ports.command_ended, conduct)
        ports.watch_for_servers()
        self._has_written |= view == View()
        return command

    async def settle(self, view: View, conduct: Conduct) -> None:
        for cell, ports in list(self._cells.values()):
            cell.catch_up()
            if conduct.in_background:
                ports.publish_servers()
        if view.stand_in:
            async with self._lock_for_cells:
                await self._close_idle_cells(holding=str(view.stand_in.folder))
        elif view.hidden and re.search(r"\bgit (status|diff)\b", conduct.command):
            await self._explain_hidden_files(conduct)
        elif not view.read_only:
            await self._level_git()
            while self._git_notes:
                conduct.stop("said", self._git_notes.pop(0))

    async def close(self) -> None:
        try:
            for key in list(self._cells):
                await self._close_cell(key)
            if self._has_written:
                await self._level_git()
        finally:
            self._overlays.close()
            await asyncio.to_thread(self._release)

    async def _explain_hidden_files(self, conduct: Conduct) -> None:
        root = self.site.root
        hidden = [rule.path for rule in self._rules if rule.access == "hidden" and within(rule.path, str(root))]
        if hidden:
            tracked = (await git(root, "ls-files", "--", *hidden[:MAX_EXPLAINED], check=False)).splitlines()
            if tracked:
                conduct.stop("said", f"git takes these for changed only because they are hidden: {name_some(tracked)}")

    async def _level_git(self) -> None:
        idle = not self._has_written
        running = (command for each in self._cells.values() for command in each.cell.commands.values())
        self._has_written = not all(command.conduct.read_only for command in running)
        self._git_notes += await self._git.level(idle=idle, observed=self.observing)

    # What a command sees

    def _system_rules(self) -> list[Mount]:
        tmp = str(self.site.outside.tmp)
        rules = [Mount(folder, "write", tmp) for folder in layout.existing(_TEMPORARY)]
        rules += [Mount(folder, "empty") for folder in layout.existing(_RUNTIME)]
        # Tools, and the repository around the project, may themselves lie in a folder that is replaced.
        needed = [Path.home(), Path(PYTHON).parents[1], sys.prefix, SOURCE, self.site.outside.project]
        needed += [os.path.dirname(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
        if self._git.around:
            needed.append(os.path.dirname(self._git.around))
        replaced = [rule.path for rule in rules]
        for path in layout.existing(map(str, needed)):
            is_runtime = os.path.dirname(path) == "/run/user"
            if not is_runtime and any(within(os.path.dirname(path), folder) for folder in replaced):
                rules.append(Mount(path, "read"))
        rules = [*rules, *(Mount(path, "read") for path in self._documents)]
        return [*rules, Mount(self._source, "read", SOURCE), Mount(self._output, "read"), Mount(tmp, "write")]

    async def _rules_for(self, view: View) -> list[Mount]:
        root = str(self.site.root)
        hidden = layout.existing(self._credentials)
        guarded = [Mount(path, "read") for path in layout.existing(self._git.places)]
        if view.hidden:
            rules = [*(Mount(folder, "read") for folder in self._writable), *guarded]
            hidden += layout.existing(await self._hidden_paths(view.hidden))
        elif view.stand_in:
            access: layout.Access = "layer" if view.stand_in.layered else "write"
            rules = [*(Mount(folder, "read") for folder in self._writable if not within(folder, root)), *guarded]
            rules += [Mount(root, access, str(view.stand_in.folder)), *self._cache_rules()]
            if view.stand_in.layered:
                rules = [rule for rule in rules if rule not in guarded or not within(rule.path, root)]
        else:
            rules = [*(Mount(folder, "write") for folder in self._writable), *self._cache_rules(), *self._git.rules()]
            rules += [Mount(path, "read") for path in layout.existing(self._configuration)]
        return rules + [self._hiding(path) for path in hidden if path not in self._writable]

    def _cache_rules(self) -> list[Mount]:
        return [*self._overlays.rules, Mount(str(self._caches.own), "write")]

    def _hiding(self, path: str) -> Mount:
        return Mount(path, "hidden", "" if os.path.isdir(path) else self._nothing)

    def _variables(self, view: View, opened: _Open) -> dict[str, str]:
        variables = {"TMPDIR": "/tmp", "TMP": "/tmp", "TEMP": "/tmp"}
        variables["npm_config_update_notifier"] = "false"  # Its look at the registry would ask for consent.
        variables |= layout.proxy_variables(opened.ports.proxy_port, bypassed=_LOOPBACK)
        if view.read_only:
            return variables | {"XDG_CACHE_HOME": "/tmp/.cache", "npm_config_cache": "/tmp/.npm"}
        return variables | self._cache_variables

    @cached_property
    def _cache_variables(self) -> dict[str, str]:
        return self._caches.variables([rule.path for rule in self._overlays.rules])

    # Cells

    async def _open_cell(self, rules: list[Mount]) -> _Open:
        argv = [*self._overlays.enter, bwrap.program(), *bwrap.CONFINE]
        cell = Cell(argv, bwrap.mount_options(rules), self._source)
        self.observing = await cell.started()
        cell.on_git_data = self._git.note_write
        return _Open(cell, Ports(cell, self.site.outside, lambda: [each.ports for each in self._cells.values()]))

    async def _close_idle_cells(self, *, keep: _Layout = (), holding: str = "") -> None:
        """Close those that have ended and those in which nothing runs or, with `holding`, those on that stand-in."""
        for key, (cell, _) in list(self._cells.items()):
            if holding:
                is_unwanted = any(rule.source == holding for rule, _ in key)
            else:
                is_unwanted = key != keep
            if not cell.alive or (is_unwanted and not cell.commands):
                await self._close_cell(key)

    async def _close_cell(self, key: _Layout) -> None:
        cell, ports = self._cells.pop(key)
        await ports.close()
        await cell.close()


def _inode(rule: Mount) -> int:
    with suppress(OSError):
        return os.stat(rule.path).st_ino
    return 0
