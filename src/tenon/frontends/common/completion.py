"""Finding names by a few of their letters, and the project's paths in particular."""

import asyncio
import os
import re
import time
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

MAX_OPTIONS = 200
MAX_FOLDER_ENTRIES = 5000
FRESH_SECONDS = 10
"""How long the list of the project's files is used before it is made again."""


class NameIndex:
    """Names in order of preference, searched without regard to case."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = [(f"/{name.lower()}", name) for name in names]

    def search(self, query: str) -> list[str]:
        """Those with a part that starts with `query`, then those that hold it, then those with its letters in order."""
        query = query.lower()
        names = self._names
        start = f"/{query}"
        scattered = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query))).match
        found: dict[str, None] = {}
        for name in chain(
            (
                name
                for key, name in names
                if start in key and (key.startswith(start) or "/" not in key.rpartition(start)[2][:-1])
            ),
            (name for key, name in names if query in key),
            (name for key, name in names if scattered(key)),
        ):
            found[name] = None
            if len(found) == MAX_OPTIONS:
                break
        return list(found)


class PathIndex:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = NameIndex(())
        self._listed = -FRESH_SECONDS - 1.0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self._listed + FRESH_SECONDS

    async def refresh(self) -> None:
        from tenon.workspace.listing import list_files

        try:
            self._files = await asyncio.to_thread(_index_of, await list_files(self._root))
        finally:
            self._listed = time.monotonic()

    def search(self, query: str) -> list[str]:
        """Among the project's files as last listed or, after `/`, `~/`, `./` or `../`, in that folder."""
        if not query.startswith(("/", "~/", "./", "../")):
            return self._files.search(query)
        folder = query[: query.rfind("/") + 1]
        names = NameIndex(_entries(self._root / os.path.expanduser(folder))).search(query[len(folder) :])
        return [folder + name for name in names]


def _index_of(files: Sequence[str]) -> NameIndex:
    folders: set[str] = set()
    for name in files:
        while (name := name.rpartition("/")[0]) and f"{name}/" not in folders:
            folders.add(f"{name}/")
    names = filter(str.isprintable, chain(sorted(folders), files))
    return NameIndex(sorted(names, key=lambda name: (name[0] == ".", name.count("/", 0, -1), len(name))))


def _entries(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            names = [entry.name + "/" * entry.is_dir() for entry in islice(entries, MAX_FOLDER_ENTRIES)]
    except OSError:
        return []
    return sorted(filter(str.isprintable, names), key=lambda name: (name[0] == ".", name))
