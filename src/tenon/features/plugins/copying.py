"""Copying a plugin's files, so that what was reviewed is what stays."""

import os
import shutil
from pathlib import Path

from tenon.core.errors import UsageError
from tenon.workspace.remotes import MAX_BYTES, MAX_FILES


def copy_plugin(source: Path, target: Path, *, within: Path) -> list[str]:
    """A link is replaced by what it points at, if that lies `within`. Returns the links that were left out."""
    left_out = []
    count = size = 0
    pending: list[tuple[Path, Path, tuple[Path, ...]]] = [(source, target, ())]
    while pending:
        path, copy, above = pending.pop()
        real = Path(os.path.realpath(path))
        count += 1
        size += real.stat().st_size if real.is_file() else 0
        if count > MAX_FILES or size > MAX_BYTES:
            raise UsageError(f"{source} holds over {MAX_FILES:,} files or {MAX_BYTES >> 20} MB, too much for a plugin")
        if not real.is_relative_to(os.path.realpath(within)) or real in above or not real.exists():
            left_out.append(str(path.relative_to(source)))
        elif real.is_dir():
            copy.mkdir()
            pending += [(path / name, copy / name, (*above, real)) for name in os.listdir(real) if name != ".git"]
        elif real.is_file():
            shutil.copy(real, copy)
    return left_out
