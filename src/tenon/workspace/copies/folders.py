"""Where copies live. Each folder is locked by its process, so one that nobody holds was left by a crash."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from tenon.core.tasks import uninterrupted
from tenon.workspace.sandbox.scratch import remove


@asynccontextmanager
async def scratch(home: Path) -> AsyncIterator[Path]:
    """An empty folder that is gone afterwards."""
    copies = home.resolve() / "copies"
    copies.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = copies / os.urandom(4).hex()
    with _locked(copies, fcntl.LOCK_SH):  # A sweep must not find it between its making and its locking.
        folder.mkdir()
        held = os.open(folder, os.O_RDONLY)
        fcntl.flock(held, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        try:
            await uninterrupted(asyncio.to_thread(remove, folder))
        finally:
            os.close(held)


def sweep(home: Path) -> None:
    """Remove the copies of processes that have died."""
    copies = home / "copies"
    with suppress(OSError):
        with _locked(copies, fcntl.LOCK_EX):
            folders = list(copies.iterdir())
        for folder in folders:
            with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove(folder)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(held, how)
        yield
    finally:
        os.close(held)
