"""Finds the project's secret files and those that a rule denies, and keeps the scanner up to date with them.

A value is never unlearned, so one that a file used to hold stays masked until Tenon exits.
"""

import asyncio
import logging
import os
import stat
from collections import deque
from itertools import islice
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.core.secret_shapes import KEY_MARKER, MAX_KEY_CHARACTERS, find_shapes
from tenon.core.secrets import Secrets
from tenon.core.text import decode
from tenon.policy.rulebook import Rulebook
from tenon.policy.rules import Rule
from tenon.policy.secret_files import looks_secret, secret_in_folder
from tenon.policy.secret_values import learn_file

MAX_FOLDERS = 2_000
MAX_FOLDER_ENTRIES = 2_000
MAX_FILES = 200
MAX_FILE_BYTES = 1024**2
QUICK_FOLDERS = 20
"""The folders nearest the top, which are listed before the first request and checked at every step."""
RECHECKED_FOLDERS = 100
"""How many of the others are checked at each step, in turn."""
MIN_LINE_CHARACTERS = 8
MAX_REMEMBERED_NAMES = 100_000

_SKIPPED = {".git", ".hg", ".venv", "venv", "node_modules", "site-packages", "vendor", "target", "__pycache__"}
_SKIPPED |= {".cache", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox", ".next", ".gradle", ".terraform"}
_DATA_SUFFIXES = {"", ".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".dat"}
_SETTINGS_SUFFIXES = {".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties", ".py", ".php", ".sh"}
log = logging.getLogger(__name__)


class SecretWatch:
    """The `SecretSource` of a project."""

    def __init__(self, secrets: Secrets, root: Path, encoding: str, book: Rulebook) -> None:
        self._secrets = secrets
        self._root = str(root)
        self._top = _repository_top(root)
        self._encoding = encoding
        self._book = book
        self._rules: list[Rule] | None = None
        self._restrictions: list[Rule] | None = None
        """The deny rules and the ask rules."""
        self._withheld: dict[tuple[str, Path], bool] = {}
        self._unlisted: deque[str] = deque()
        self._folders: dict[str, int] = {}
        """Each folder that was found, with its time of change when it was last listed."""
        self._files: dict[str, tuple[int, ...]] = {}
        """Each file to learn from, with its version when it was last read."""
        self._next_recheck = 0

    def refresh(self, *, quick: bool = False) -> None:
        rules = [rule for rule in self._book.of("deny", "read") if rule.specifier]
        restrictions = rules + [rule for rule in self._book.of("ask", "read") if rule.specifier]
        if restrictions != self._restrictions or len(self._withheld) > MAX_REMEMBERED_NAMES:
            self._restrictions = restrictions
            self._withheld = {}
        if rules != self._rules:
            self._rules = rules
            self._folders = dict.fromkeys([self._root, self._top], 0)
            self._unlisted = deque(self._folders)
        for folder in self._due_folders(quick):
            if self._folders[folder] not in (0, _changed_at(folder)):
                self._unlisted.appendleft(folder)
        for _ in range(QUICK_FOLDERS if quick else MAX_FOLDERS):
            if not self._unlisted:
                break
            self._list(self._unlisted.popleft())
        for path in list(self._files):
            self._learn(path)

    async def prepare(self) -> None:
        while self._unlisted:
            self.refresh(quick=True)
            await asyncio.sleep(0)

    def inspect(self, path: Path) -> None:
        """A file of any name may be a private key, of which a page from the middle would show no marker."""
        if looks_secret(str(path)):
            self._learn(str(path))
            return
        version = _version(str(path))
        if version and version[0] <= MAX_KEY_CHARACTERS:
            text = self._read(str(path))
            if KEY_MARKER in text:
                self._secrets.add(text[each.start : each.end] for each in find_shapes(text) if each.certain)

    def learn_version(self, text: str) -> None:
        learn_file(self._secrets, text)

    def withholds(self, name: str, folder: Path) -> bool:
        if (name, folder) not in self._withheld:
            paths = {os.path.normpath(os.path.join(base, name)) for base in (folder, self._root, self._top)}
            is_covered = any(rule.covers_path(path, self._root) for rule in self._restrictions or () for path in paths)
            self._withheld[name, folder] = is_covered or any(map(looks_secret, paths))
        return self._withheld[name, folder]

    def _due_folders(self, quick: bool) -> list[str]:
        if quick:
            return list(islice(self._folders, QUICK_FOLDERS))
        folders = list(self._folders)
        start = QUICK_FOLDERS + self._next_recheck
        self._next_recheck += RECHECKED_FOLDERS
        if QUICK_FOLDERS + self._next_recheck >= len(folders):
            self._next_recheck = 0
        return folders[:QUICK_FOLDERS] + folders[start : start + RECHECKED_FOLDERS]

    def _list(self, folder: str) -> None:
        """Note a folder's secret files and queue its subfolders. A home folder is no project, so it is not entered."""
        self._folders[folder] = _changed_at(folder)
        descend = folder not in ("/", os.path.expanduser("~"))
        try:
            with os.scandir(folder) as entries:
                for _, entry in zip(range(MAX_FOLDER_ENTRIES), entries, strict=False):
                    if not entry.is_dir(follow_symlinks=False):
                        self._note_file(folder, entry)
                    elif descend and entry.name not in _SKIPPED:
                        self._note_folder(entry.path)
        except OSError as error:
            log.debug("cannot look for secret files in %s: %s", folder, error)

    def _note_folder(self, path: str) -> None:
        if path not in self._folders and len(self._folders) < MAX_FOLDERS:
            self._folders[path] = 0
            self._unlisted.append(path)

    def _note_file(self, folder: str, entry: os.DirEntry[str]) -> None:
        """Denied files may fill only half of the list, so that they cannot crowd out a secret file."""
        if secret_in_folder(folder, entry.name):
            room = MAX_FILES
        elif self._rules and _suffix(entry.name) in _DATA_SUFFIXES | _SETTINGS_SUFFIXES:
            room = MAX_FILES // 2 if self._is_denied(entry.path) else 0
        else:
            return
        if len(self._files) < room:
            self._files.setdefault(entry.path, ())
        elif room and entry.path not in self._files:
            log.info("%s is past the limit of files whose values are masked", entry.path)

    def _is_denied(self, path: str) -> bool:
        return any(rule.covers_path(path, self._root) for rule in self._rules or ())

    def _learn(self, path: str) -> None:
        version = _version(path)
        if not version or version == self._files.get(path):
            return
        self._files[path] = version
        text = self._read(path)
        if not learn_file(self._secrets, text) or version[0] > MAX_FILE_BYTES:
            log.warning("%s holds too much for all of its values to be masked", path)
        if not looks_secret(path) and _suffix(path) in _DATA_SUFFIXES:
            lines = (line.strip() for line in text.split("\n"))
            self._secrets.add_lines(line for line in lines if len(line) >= MIN_LINE_CHARACTERS)

    def _read(self, path: str) -> str:
        """The start of a text file. A binary or unreadable one counts as empty."""
        try:
            with open(path, "rb") as file:
                text = decode(file.read(MAX_FILE_BYTES), self._encoding).text
        except (OSError, TenonError) as error:
            log.debug("cannot learn the secrets of %s: %s", path, error)
            return ""
        return "" if "\0" in text else text


def _repository_top(root: Path) -> str:
    tops = (folder for folder in (root, *root.parents) if os.path.exists(folder / ".git"))
    return str(next(tops, root))


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0


def _version(path: str) -> tuple[int, ...]:
    """The size and the times of a regular file, and nothing for any other: to open a pipe would block."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    if not stat.S_ISREG(status.st_mode):
        return ()
    return status.st_size, status.st_ctime_ns, status.st_ino
