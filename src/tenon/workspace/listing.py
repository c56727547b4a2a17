"""The names of a folder's files, without those that its ignore files exclude."""

import os
from pathlib import Path

from msgspec import Struct

from tenon.workspace.ripgrep import Glob, ripgrep

MAX_FILES = 200_000
MAX_NAME_BYTES = 16 << 20
"""Of all the names together."""


class Names(Struct, frozen=True):
    names: list[str]
    """Sorted, and relative to the folder. Symbolic links are neither listed nor followed."""
    partial: bool
    complaint: str


async def find_files(root: Path, glob: str | None = None) -> Names:
    wanted = Glob(glob)
    output = await ripgrep(root, ["--files", *wanted.args], separator=b"\0", max_bytes=MAX_NAME_BYTES)
    names = sorted(filter(wanted.matches, map(os.fsdecode, output.records)))
    return Names(names, output.partial, output.complaint)


async def list_files(root: Path, *, glob: str | None = None, limit: int = MAX_FILES) -> list[str]:
    """The first `limit` names, for callers that can do with those that could be found."""
    return (await find_files(root, glob)).names[:limit]
