"""What the sandboxes of Linux and macOS have in common."""

import asyncio
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from tenon.core.text import name_some
from tenon.workspace.child import Launch, Process
from tenon.workspace.environment import within
from tenon.workspace.sandbox import layout, scratch
from tenon.workspace.sandbox.caches import Caches
from tenon.workspace.sandbox.conduct import WAY_OUT, Conduct
from tenon.workspace.sandbox.layout import Mount
from tenon.workspace.sandbox.view import Hidden, Site, View

ABANDONED_SECONDS = 7 * 24 * 3600

_WRITE_SIGNS = r"read-only file ?system|EROFS|operation not permitted"
_NETWORK_SIGNS = (
    r"network is unreachable|ENETUNREACH|resolve host|name resolution|name or service not known|nodename nor"
    r"|EAI_AGAIN|ENOTFOUND|dns error|failed to lookup|dial (tcp|udp)|(failed|unable|couldn.t|cannot) (to )?connect"
    r"|connection refused|ECONNREFUSED|temporary failure resolving"
)
_OTHER_SIGNS = {
    "hides credentials and grants no privileges": (
        r"no new privileges|credentials|not logged in|^sudo:|\(publickey|could not read username|failed to sign"
    ),
    "shows only the processes that were started in it": r"no such process",
    "keeps a repository's `.git` in place": r"device or resource busy",
}

_DOCUMENTS = ("skills", "kb", "claude-plugins")
"""Folders of Tenon's hidden home with scripts that the model is told to run."""


class Sandbox(ABC):
    """One workspace's sandbox. Making it blocks for some tens of milliseconds."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.observing = False
        """Whether refused writes and connections are seen as they happen. Otherwise only the output hints at them."""
        scratch.remove_abandoned(site.scratch.parent, ABANDONED_SECONDS)  # a Tenon that was killed leaves its own
        self._lock = scratch.claim(site.scratch)
        site.outside.tmp.mkdir(parents=True, exist_ok=True)
        (site.home / "output").mkdir(mode=0o700, exist_ok=True)
        self._caches = Caches(site)
        self._credentials = layout.credentials(site)
        self._configuration = layout.configuration(site)
        self._writable = layout.existing(map(str, (site.root, *site.write_roots)))
        self._output = os.path.realpath(site.home / "output")
        self._documents = [os.path.realpath(site.home / name) for name in _DOCUMENTS if (site.home / name).is_dir()]
        self._rules: list[Mount] = []
        """Those of the latest command."""
        self._hidden: tuple[object, list[str]] | None = None

    @abstractmethod
    async def prepare(self, view: View) -> Mapping[str, str]:
        """Get ready for a command with this view. Returns the variables that it must have."""

    @abstractmethod
    def start(self, launch: Launch, view: View, conduct: Conduct) -> Process:
        """Call it after `prepare`, with no await between them."""

    @abstractmethod
    async def settle(self, view: View, conduct: Conduct) -> None:
        """Finish what a command did, once it has ended or when it is looked at. It adds to `conduct`."""

    @abstractmethod
    async def close(self) -> None: ...

    def shares(self, path: Path) -> bool:
        """Whether this is the same folder inside and outside."""
        real = os.path.realpath(path)
        covering = [rule for rule in self._rules if within(real, rule.path)]
        if not covering:
            return True
        rule = covering[-1]
        return rule.access in ("read", "write") and rule.source != str(self.site.outside.tmp)

    def hints(self, command: str, output: str, *, failed: bool) -> list[str]:
        """Notes on refusals that cannot be observed, from the words of a command and of its output."""
        notes = []
        hidden = [rule.path for rule in self._rules if rule.access == "hidden" and self._names(command, rule.path)]
        if hidden:
            notes.append(f"sandbox: hides {name_some(hidden)}")
        signs = dict(_OTHER_SIGNS)
        if not self.observing:
            signs["lets a command write only to the project and to temporary files"] = _WRITE_SIGNS
            signs["reaches other servers only through $HTTPS_PROXY"] = _NETWORK_SIGNS
        if failed:
            limits = [limit for limit, sign in signs.items() if re.search(sign, output, re.I | re.M)]
            if limits:
                notes.append(f"sandbox: it may be the cause, as it {'; it '.join(limits)}. {WAY_OUT}")
        return notes

    async def _hidden_paths(self, hidden: Hidden) -> list[str]:
        if self._hidden is None or self._hidden[0] != hidden.version:
            self._hidden = (hidden.version, await asyncio.to_thread(layout.hidden_paths, self.site, hidden))
        return self._hidden[1]

    def _names(self, command: str, path: str) -> bool:
        if within(self._output, path) and self._output in command:
            return False
        if within(str(self.site.root), path):
            return False  # a copy of the project lives in Tenon's home
        if within(path, str(self.site.root)):
            spellings = [os.path.relpath(path, self.site.root)]
        else:
            from_home = os.path.relpath(path, Path.home())
            spellings = [path, f"~/{from_home}", f"HOME/{from_home}", f"HOME}}/{from_home}"]
        present = [each for each in spellings if each in command]
        return any(re.search(rf"(?<![\w.-]){re.escape(each)}(?![\w.-])", command) for each in present)

    def _release(self) -> None:
        self._caches.close()
        scratch.remove(self.site.scratch)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
