"""The folders that sandboxes keep in Tenon's home: made, locked while in use, and removed once abandoned."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path


def claim(folder: Path) -> int | None:
    """Make the folder and lock it for as long as the descriptor is open. None if somebody else has it."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = _lock(folder)
    if descriptor is not None:
        os.utime(folder)
    return descriptor


def remove_abandoned(parent: Path, seconds: float) -> None:
    """Remove the folders in `parent` that nobody holds and nobody has claimed for that long."""
    with suppress(OSError):
        for folder in parent.iterdir():
            if time.time() - folder.stat().st_mtime < seconds:
                continue
            descriptor = _lock(folder)
            if descriptor is not None:
                remove(folder)
                os.close(descriptor)


def remove(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):  # What is left was made read-only, as Go's module cache is.
        for child in (os.path.join(parent, name) for name in children):
            with suppress(OSError):
                if not os.path.islink(child):
                    os.chmod(child, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _lock(folder: Path) -> int | None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor
