"""Git's ignore rules. pathspec translates the patterns, and a property test compares the result with git's."""

import os
import re
import warnings
from functools import cached_property

from msgspec import Struct

from tenon.core.text import decode
from tenon.workspace.snapshots.store import key_of

MAX_RULE_BYTES = 1 << 20


class _Pattern(Struct, frozen=True):
    regex: re.Pattern[str]
    ignores: bool
    """False for a pattern that starts with `!`."""
    folders_only: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        """Whether it matches this very path. pathspec by itself also matches whatever lies below a match."""
        if self.folders_only and not is_folder:
            return False
        if self.regex.groups:
            return self.regex.fullmatch(path) is not None
        return self.regex.search(path) is not None


class IgnoreRules:
    """The ignore files from the top of a repository down to one folder. They are compiled only when needed."""

    def __init__(self, folder: bytes = b"", text: bytes = b"", outer: "IgnoreRules | None" = None) -> None:
        self._folder = folder
        self._text = text
        self._outer = outer
        self._inner: dict[tuple[bytes, bytes], IgnoreRules] = {}
        self.digest: bytes = key_of(outer.digest + text) if outer else b""

    def within(self, folder: bytes, file: bytes) -> "IgnoreRules":
        """These rules and those in `file`, which apply to `folder`. A folder's path ends with a slash."""
        if not os.path.isfile(file):
            return self
        try:
            with open(file, "rb") as opened:
                text = opened.read(MAX_RULE_BYTES)
        except OSError:
            return self  # Without the rules more is saved, never less.
        if (folder, text) not in self._inner:
            self._inner[folder, text] = IgnoreRules(folder, text, self)
        return self._inner[folder, text]

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        """Whether a pattern ignores this path. The caller knows whether a folder above it is ignored."""
        if self._outer is None:
            return False
        relative = os.fsdecode(path[len(self._folder) :])
        for pattern in reversed(self._patterns):
            if pattern.matches(relative, is_folder):
                return pattern.ignores
        return self._outer.ignores(path, is_folder)

    @cached_property
    def _patterns(self) -> list[_Pattern]:
        compiled = map(_compile, decode(self._text).text.splitlines())
        return [pattern for pattern in compiled if pattern]


def _compile(line: str) -> _Pattern | None:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    folders_only = line.rstrip(" ").endswith("/")
    if folders_only:
        line = line.rstrip(" ")[:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # `re` warns of a bracket inside a bracket.
            pattern = GitIgnoreSpecPattern(line)
    except (ValueError, re.error):
        return None  # Git, too, passes over a pattern that it cannot read.
    if pattern.regex is None:
        return None
    return _Pattern(pattern.regex, bool(pattern.include), folders_only)
