"""The files that hold the whole of a long output, and the masking of what a command prints."""

import math
import os
import re
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path

from tenon.core.secret_shapes import KEY_MARKER, MAX_KEY_CHARACTERS
from tenon.core.secrets import HIDDEN, Secrets

MAX_SAVED_BYTES = 20 * 1024**2
MAX_FOLDER_BYTES = 200 * 1024**2
MAX_FOLDER_FILES = 200
MAX_HELD_BYTES = 1024**2
"""A line is saved once it is whole, so that no secret is split. A longer one is saved in pieces."""

_DIFF_HEADER = r'diff --(?:git .* "?\w/|cc |combined |git \S+ )(.*?)"?$|diff -.* (\S+)$'
_MATCH_IN_FILE = r"((?:[0-9a-f]{7,40}:|HEAD\S{0,9}?:)?([^\s:]{1,500}):(?:\d+:)?)(?=[^\s\d])"
_GIT_PRINTS_FILES = r"\bgit\b.*\b(diff|show|log|grep|cat-file|blame|annotate|format-patch|whatchanged|reflog|stash)"
_BEFORE_A_LINE = r"(?:\s*\d+[:\t-])?(?:@@ .*? @@)?"
"""A line number, and the heading of a hunk, which quotes a line."""


class OutputMask:
    """Masks secrets, and the lines that a diff or a search shows of a file that may not be read."""

    def __init__(self, secrets: Secrets, folder: Path, lines: Container[str] = (), command: str = "") -> None:
        """`folder` is where the command runs, and `lines` are those of such files.

        Ordinary files have some of the same lines. So one is masked only after a diff's sign or in git's output, and
        not in a diff that names its file and that nothing has filtered.
        """
        self._secrets = secrets
        self._withholds = partial(secrets.source.withholds, folder=folder)
        self._lines = lines
        self._from_git = prints_from_git(command)
        self._is_whole = not re.search(r"[|;&\n]", command)
        self._in_a_named_diff = False
        self._diff: _WithheldDiff | None = None

    def apply(self, text: str) -> str:
        """The next lines of the output, masked."""
        if self._diff or self._lines or ":" in text or "diff -" in text:
            text = "\n".join(map(self._line, text.split("\n")))
        return self._secrets.hide(text)

    def _line(self, line: str) -> str:
        header = line.startswith("diff -") and re.match(_DIFF_HEADER, line)
        if header:
            self._diff = _WithheldDiff() if self._withholds(header[1] or header[2] or "") else None
            self._in_a_named_diff = self._is_whole
            return line
        if self._diff:
            return self._diff.masked(line)
        if self._lines and not self._in_a_named_diff and self._is_a_withheld_line(line):
            return HIDDEN
        match = ":" in line and re.match(_MATCH_IN_FILE, line)
        if match and "." in match[2] and self._withholds(match[2]):
            return match[1] + HIDDEN
        return line

    def _is_a_withheld_line(self, line: str) -> bool:
        line = line.rstrip()
        forms = [line, re.sub(_BEFORE_A_LINE, "", line, count=1)]
        signed = [form[1:] for form in forms if form[:1] in ("+", "-", " ")]
        if self._from_git:
            old_words = re.sub(r"\{\+.*?\+\}|\[-|-\]", "", line)
            new_words = re.sub(r"\[-.*?-\]|\{\+|\+\}", "", line)
            return any(form.rstrip() in self._lines for form in [*signed, *forms, old_words, new_words])
        return any(form in self._lines for form in signed)


class _WithheldDiff:
    """The diff of one file that may not be read."""

    def __init__(self) -> None:
        self._lines_left = 0.0
        """Of the current hunk, at most. A diff by words has lines with no sign, which only this count gives away."""

    def masked(self, line: str) -> str:
        if line.startswith("@@"):
            heading = line[: line.find("@@", 2) + 2]  # git quotes a line of the file after it
            self._lines_left = sum(int(count or 1) for count in re.findall(r"[-+]\d+(?:,(\d{1,9}))?", heading))
            return heading
        if re.match(r"commit [0-9a-f]{40}", line):
            self._lines_left = 0
        in_hunk = self._lines_left > 0
        if line[:1] in ("+", "-", " ") and (in_hunk or not line.startswith(("--- ", "+++ "))):
            self._lines_left -= 2 if line[0] == " " else 1
            return line[0] + HIDDEN
        if in_hunk and line and not line.startswith("\\ "):
            self._lines_left = math.inf  # with no signs there is no counting, so all up to the next file is hidden
            return HIDDEN
        return line


class SavedOutput:
    """One file that a command's output goes to, with its secrets masked. Its methods may raise OSError."""

    def __init__(self, path: Path, mask: OutputMask) -> None:
        self.path = path
        self._file = FileIO(path, "x")
        self._mask = mask
        self._held = bytearray()

    def write(self, data: bytes | bytearray) -> None:
        self._held += data
        if len(self._held) > MAX_HELD_BYTES:
            self._release(self._held.rfind(b"\n") + 1 or len(self._held))
        elif b"\n" in data and not self._is_inside_a_key():
            self._release(self._held.rfind(b"\n") + 1)

    def close(self) -> None:
        with self._file:
            self._release(len(self._held))

    def _is_inside_a_key(self) -> bool:
        begin = self._held.rfind(b"-----BEGIN ", max(0, len(self._held) - MAX_KEY_CHARACTERS))
        return begin >= 0 and self._held.count(KEY_MARKER.encode(), begin) == 1

    def _release(self, size: int) -> None:
        text = self._held[:size].decode("utf-8", "surrogateescape")
        del self._held[:size]
        self._file.write(self._mask.apply(text).encode("utf-8", "surrogateescape"))


class SavedOutputs:
    """The folder of saved outputs. Each file is named for its conversation, which `conversation` gives."""

    def __init__(self, home: Path, secrets: Secrets, conversation: Callable[[], str]) -> None:
        self.folder = home / "output"
        self.secrets = secrets
        self._conversation = conversation
        self.withheld_lines: set[str] = set()
        """Those of the files that may not be read, as far as they are known."""

    def mask(self, cwd: Path, command: str = "") -> OutputMask:
        return OutputMask(self.secrets, cwd, self.withheld_lines, command)

    def create(self, cwd: Path, command: str = "") -> SavedOutput:
        """A new file for a command that runs in `cwd`. Raises OSError."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room()
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}-{self._conversation()}.log"
        return SavedOutput(self.folder / name, self.mask(cwd, command))

    def _make_room(self) -> None:
        """The oldest files go first. Other Tenon processes may be doing the same."""
        size = 0
        for count, path in enumerate(sorted(self.folder.glob("*.log"), reverse=True), start=2):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
                if count > MAX_FOLDER_FILES or size > MAX_FOLDER_BYTES - MAX_SAVED_BYTES:
                    path.unlink()


def prints_from_git(command: str) -> bool:
    return "git" in command and bool(re.search(_GIT_PRINTS_FILES, command))
