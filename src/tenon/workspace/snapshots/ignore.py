"""Which names a snapshot leaves out, looks at without saving, or does not look into."""

import os
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from tenon.core.text import decode
from tenon.workspace.snapshots.store import key_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_RULE_BYTES = 1 << 20
MAX_IGNORED_NAMES = 5_000
CACHES = frozenset({b"__pycache__", b".pytest_cache", b".mypy_cache", b".ruff_cache", b".DS_Store"})
"""Made again on demand and of interest to nobody: never saved, listed or named."""
_MARKERS = (b"/pyvenv.cfg", b"/CACHEDIR.TAG", b"/conda-meta")


class Rules:
    """The ignore files from the project's root down to one folder. Patterns are compiled when a new name turns up."""

    def __init__(self, folder: bytes = b"", text: bytes = b"", outer: "Rules | None" = None) -> None:
        self._folder = folder
        self._text = text
        self._outer = outer
        self.digest: bytes = key_of(outer.digest + text) if outer else b""

    def within(self, folder: bytes, name: bytes = b".gitignore") -> "Rules":
        """These rules and the ones in `folder`, which ends with a slash."""
        if not os.path.isfile(folder + name):
            return self
        try:
            with open(folder + name, "rb") as file:
                return Rules(folder, file.read(MAX_RULE_BYTES), self)
        except OSError:
            return self  # Without the rules more is saved, never less.

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        if self._outer is None:
            return False
        verdict = self._spec.check_file(os.fsdecode(path[len(self._folder) :]) + "/" * is_folder).include
        return self._outer.ignores(path, is_folder) if verdict is None else verdict

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns = []
        for line in decode(self._text).text.splitlines():
            with suppress(ValueError):  # Git, too, passes over a pattern that it cannot read.
                patterns.append(GitIgnoreSpecPattern(line))
        return GitIgnoreSpec(patterns)


def holds_dependencies(folder: bytes) -> bool:
    """Whether a tool filled this folder and can fill it again."""
    return folder.endswith(b"/node_modules") or any(os.path.lexists(folder + marker) for marker in _MARKERS)


def is_crowded(folder: bytes) -> bool:
    """Whether an ignored folder has too many names to be worth watching."""
    pending, seen = [folder], 0
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                seen += 1
                if seen > MAX_IGNORED_NAMES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return False
