"""The submodules that a repository's index lists. Git enters these, whatever `.gitmodules` says."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_SUBMODULE_MODE = (0o160000).to_bytes(4)
_HEADER_BYTES = 12
_MODE_OFFSET = 24
_HASH_OFFSET = 40
_HAS_MORE_FLAGS = 0x40


def submodule_paths(git_folder: Path, *, sha256: bool) -> list[str] | None:
    """None if the index cannot be read."""
    hash_bytes = 32 if sha256 else 20
    paths: list[str] = []
    try:
        files = [file for file in (git_folder / "index", *git_folder.glob("sharedindex.*")) if file.is_file()]
        for file in files:
            status = file.stat()
            paths += _listed(file, hash_bytes, (status.st_ino, status.st_size, status.st_ctime_ns))
        if "" in paths:  # In a split index, an entry with no path replaces one of the shared file's.
            paths = [os.fsdecode(path) for file in files for _, path in _entries(file.read_bytes(), hash_bytes)]
    except (OSError, ValueError, IndexError):
        return None
    return [path for path in dict.fromkeys(paths) if path]


@lru_cache(maxsize=256)
def _listed(file: Path, hash_bytes: int, _stamp: tuple[int, int, int]) -> list[str]:
    data = file.read_bytes()
    if _SUBMODULE_MODE not in data:
        return []
    return [os.fsdecode(path) for mode, path in _entries(data, hash_bytes) if mode == _SUBMODULE_MODE]


def _entries(data: bytes, hash_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    """Each mode and path. In version 4, a path starts with how much of the one before it to drop."""
    is_compressed = int.from_bytes(data[4:8]) == 4
    start = _HEADER_BYTES
    path = b""
    for _ in range(int.from_bytes(data[8:12])):
        flags = start + _HASH_OFFSET + hash_bytes
        position = flags + (4 if data[flags] & _HAS_MORE_FLAGS else 2)
        kept = b""
        if is_compressed:
            dropped, position = _number(data, position)
            kept = path[: len(path) - dropped]
        end = data.index(b"\0", position)
        path = kept + data[position:end]
        yield data[start + _MODE_OFFSET : start + _MODE_OFFSET + 4], path
        if is_compressed:
            start = end + 1
        else:
            start += (end - start + 8) // 8 * 8


def _number(data: bytes, position: int) -> tuple[int, int]:
    """A number in git's encoding of varying width, and the position after it."""
    number = data[position] & 0x7F
    while data[position] & 0x80:
        position += 1
        number = ((number + 1) << 7) | (data[position] & 0x7F)
    return number, position + 1
