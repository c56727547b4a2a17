"""Which of a folder's files are indexed, and their text."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from tenon.core.errors import TenonError, UsageError
from tenon.core.languages import extension_of
from tenon.core.secrets import HIDDEN, Secrets
from tenon.features.index.settings import IndexOptions
from tenon.workspace.files import Files
from tenon.workspace.snapshots.generated import holds_dependencies
from tenon.workspace.textfile import TextFile

MINIFIED_LINE = 1000
"""A file is minified if most of its stretches of this many bytes hold no line end."""
_PROSE = frozenset({"md", "mdx", "txt", "rst", "adoc", "tex"})
_LOCK_FILES = (".lock", "-lock.json", "-lock.yaml", "/go.sum")


class Skipped(Exception):
    """Its argument is `binary`, `broken`, `huge`, `minified`, `protected` or `unreadable`."""


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """For the lines of a `.gitignore`."""
    if not patterns:
        return lambda _name: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except (ValueError, re.error) as error:
        raise UsageError(f"index.exclude is not valid ({error}); write its patterns as in .gitignore") from None


class Sources:
    def __init__(self, files: Files, options: IndexOptions, may_read: Callable[[Path], bool], secrets: Secrets) -> None:
        self.root = files.root
        self.options = options
        self._files = files
        self._may_read = may_read
        self._secrets = secrets

    @property
    def recipe(self) -> str:
        """What, apart from a file itself, decides how it is read."""
        return f"{self._files.encoding} {self.options.max_file_kb}"

    def chosen(self, names: Sequence[str], extensions: Sequence[str]) -> list[str]:
        """Without dependencies, lock files and what the user excluded."""

        @cache
        def installed(folder: str) -> bool:
            path = os.fsencode(f"{self.root}/{folder}")
            return bool(folder) and (installed(folder.rpartition("/")[0]) or holds_dependencies(path))

        excluded = matcher(self.options.exclude)
        return [
            name
            for name in names
            if (extension_of(name) in extensions if extensions else not f"/{name}".endswith(_LOCK_FILES))
            and not installed(name.rpartition("/")[0])
            and not excluded(name)
        ]

    def allowed(self, name: str) -> bool:
        return self._may_read(self.root / name)

    def read(self, name: str) -> bytes:
        """The file as valid UTF-8 with LF line ends. Raises `Skipped`."""
        if not self.allowed(name):
            raise Skipped("protected")
        limit = self.options.max_file_kb << 10
        try:
            with self._files.open(self.root / name) as stream:
                if os.fstat(stream.fileno()).st_size > limit:
                    raise Skipped("huge")
                data = stream.read()
        except TenonError:
            raise Skipped("unreadable") from None
        return self.text_of(name, data)

    def masked(self, source: bytes) -> bytes:
        """What may be stored of a source: a mask stands for each secret, and every line keeps its number."""
        text = source.decode()
        pieces = []
        start = 0
        for finding in self._secrets.find(text):
            pieces += [text[start : finding.start], HIDDEN, "\n" * text.count("\n", finding.start, finding.end)]
            start = finding.end
        if not pieces:
            return source
        return "".join([*pieces, text[start:]]).encode()

    def text_of(self, name: str, data: bytes) -> bytes:
        try:
            file = TextFile(data, self._files.encoding)
        except TenonError:
            raise Skipped("broken") from None
        if file.binary:
            raise Skipped("binary")
        source = file.text.encode()
        starts = range(0, len(source) - MINIFIED_LINE, MINIFIED_LINE)
        unbroken = sum(source.find(b"\n", at, at + MINIFIED_LINE) < 0 for at in starts)
        if unbroken * MINIFIED_LINE * 2 > len(source) and extension_of(name) not in _PROSE:
            raise Skipped("minified")
        return source
