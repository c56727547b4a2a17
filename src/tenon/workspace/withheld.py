"""What git holds of the files that may not be read.

A diff names its file, but `git diff | tail` and `git log -p | grep` cut the name off. So before git prints anything,
the lines of every version of those files are learned, and are then known wherever they turn up.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tenon.core.secrets import SecretSource
from tenon.core.text import readable_text
from tenon.workspace.gitstate.commands import Git, GitError
from tenon.workspace.snapshots.coverage import scope_of

MAX_COMMITS = 2_000
MAX_VERSIONS = 500
MAX_VERSION_BYTES = 1024**2
MIN_LINE_CHARACTERS = 8

_RAW = ("--raw", "--no-abbrev", "--no-renames", "-z", "--format=")
_CHANGE = rb":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0"
log = logging.getLogger(__name__)


class WithheldVersions:
    def __init__(self, source: SecretSource, lines: set[str]) -> None:
        """What is learned goes into `lines`."""
        self._source = source
        self._lines = lines
        self._tips: dict[Path, list[str]] = {}
        self._history: dict[Path, dict[str, list[str]]] = {}
        """By repository and file, the ids of the versions in its commits."""
        self._learned: set[str] = set()

    async def learn(self, command: str, cwd: Path) -> None:
        """From the repository around `cwd`, and from those that the command changes to."""
        named = re.findall(r"""(?:\bcd|\bpushd| -C) +["']?([^\s;&|"')]+)""", command)
        for top in {scope_of(cwd / folder) for folder in [".", *named]}:
            if os.path.lexists(top / ".git"):
                try:
                    await self._learn_repository(top)
                except GitError as error:
                    log.warning("cannot learn the old versions of secret files in %s: %s", top, error)

    async def _learn_repository(self, top: Path) -> None:
        git = Git(top)
        await git.disable_filters()
        history = await self._read_history(git, top)
        changed: dict[str, list[str]] = {}
        _add_changes(changed, await git.run("diff-files", "--ignore-submodules", *_RAW[:-1], check=False))
        _add_changes(changed, await git.run("diff-index", "--cached", *_RAW[:-1], "HEAD", check=False))
        withheld = [path for path in changed | history if self._source.withholds(path, top)]
        for path in withheld:
            if os.path.isfile(top / path):
                with suppress(OSError), open(top / path, "rb") as file:
                    self._add(file.read(MAX_VERSION_BYTES))
        ids = [id for versions in (changed, history) for path in withheld for id in versions.get(path, ())]
        new = [id for id in dict.fromkeys(ids) if id not in self._learned][:MAX_VERSIONS]
        for data in await _read_blobs(git, new):
            self._add(data)
        self._learned.update(new)

    async def _read_history(self, git: Git, top: Path) -> dict[str, list[str]]:
        """Only the commits that are new since the last time are read."""
        history = self._history.setdefault(top, {})
        tips = await git.lines("rev-parse", "--all", "HEAD", check=False)
        if tips != self._tips.get(top):
            known = "".join(f"^{tip}\n" for tip in self._tips.get(top, ()))
            commits = ("log", *_RAW, f"-{MAX_COMMITS}", "--root", "--all", "--ignore-missing", "--stdin")
            stashes = ("log", *_RAW, "--walk-reflogs", "-m", "--first-parent", "refs/stash", "--")
            _add_changes(history, await git.run(*commits, stdin=known.encode(), check=False))
            _add_changes(history, await git.run(*stashes, check=False))
            self._tips[top] = tips
        return history

    def _add(self, data: bytes) -> None:
        text = readable_text(data)
        if "\0" not in text:
            self._source.learn_version(text)
            self._lines.update(_telling(text.split("\n")))


def _add_changes(versions: dict[str, list[str]], raw: bytes) -> None:
    """An id of zeros stands for no file, or for the one in the working tree."""
    for old, new, path in re.findall(_CHANGE, raw):
        versions.setdefault(os.fsdecode(path), []).extend(id.decode() for id in (new, old) if id.strip(b"0"))


async def _read_blobs(git: Git, ids: list[str]) -> list[bytes]:
    if not ids:
        return []
    sizes = map(str.split, await git.lines("cat-file", "--batch-check", stdin="\n".join(ids)))
    small = [size for size in sizes if size[1] == "blob" and int(size[2]) <= MAX_VERSION_BYTES]
    return [await git.run("cat-file", "blob", id) for id, _, _ in small]


def _telling(lines: Iterable[str]) -> Iterator[str]:
    return (line.rstrip() for line in lines if len(line.strip()) >= MIN_LINE_CHARACTERS)
