"""A session's way to its folder's index. The work runs in threads, so the screen stays alive and Esc stops it."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

from tenon.core.errors import ToolError
from tenon.core.events import Progress
from tenon.core.tasks import uninterrupted
from tenon.core.text import one_line
from tenon.engine import Session
from tenon.features.index.settings import IndexSettings
from tenon.features.index.sources import Sources
from tenon.features.index.store import IndexStore, delete_index, index_path
from tenon.features.index.update import Update, update
from tenon.store.lock import FileLock
from tenon.workspace.listing import find_files

MAX_FILES = 100_000
LOCK_POLL_SECONDS = 0.05
QUIET_LOCK_POLLS = 20
T = TypeVar("T")


async def in_thread(work: Callable[..., T], *args: object) -> T:
    """An interrupt waits for `work`, so that the database is never closed under it."""
    return await uninterrupted(asyncio.to_thread(work, *args))


def sources_of(session: Session) -> Sources:
    options = session.config.read(IndexSettings).index
    return Sources(session.workspace.files, options, session.gate.may_read, session.host.secrets)


def plain_extensions(given: list[str]) -> list[str]:
    """`.py, *.TS` and `py ts` are the same."""
    words = " ".join(given).replace(",", " ").lower().split()
    return sorted({word.rpartition(".")[2] for word in words} - {""})


class Index:
    def __init__(self, session: Session, store: IndexStore, lock: FileLock) -> None:
        self.session = session
        self.store = store
        self._lock = lock
        self.sources = sources_of(session)
        self.gaps: list[str] = []
        """What the last listing could not see."""

    @property
    def extensions(self) -> list[str]:
        """Those of `--ext`, which the index remembers, or else of the config. Empty means all."""
        return self.store.get("extensions", list[str]) or plain_extensions(self.sources.options.extensions)

    async def names(self) -> list[str]:
        found = await find_files(self.session.root)
        names = await in_thread(self.sources.chosen, found.names, self.extensions)
        if found.partial or len(names) > MAX_FILES:
            raise ToolError(
                f"{self.session.root} is too large to index: the limit is {MAX_FILES:,} files. "
                "Work in a subfolder, or narrow it with `tenon index build --ext LIST` or `tenon index config exclude`."
            )
        self.gaps = [f"Not everything was listed: {one_line(found.complaint, 200)}"] if found.complaint else []
        return names

    async def refresh(self) -> Update:
        with closing(update(self.store, self.sources, await self.names())) as steps:
            progress: Update = await in_thread(next, steps)
            while await in_thread(next, steps, None):
                self.session.emit(Progress("Indexing", progress.done, progress.total))
        return progress

    async def sharing(self, work: Awaitable[T]) -> T:
        """Let others use the index during slow work that does not touch it."""
        self._lock.release()
        result = await work
        await _acquire(self.session, self._lock)
        return result

    def scope(self, path: str) -> str:
        """A file or folder as the index names it. The whole project is the empty name."""
        place = Path(os.path.realpath(self.session.workspace.resolve(path or ".")))
        if not place.is_relative_to(self.session.root):
            raise ToolError(f"{path} is outside the project, and only the project is indexed. Use search or read.")
        if not place.exists():
            raise self.session.workspace.files.missing(place)
        if place == self.session.root:
            return ""
        return str(place.relative_to(self.session.root))


async def _acquire(session: Session, lock: FileLock) -> None:
    polls = 0
    while not lock.acquire():
        polls = polls + 1
        if polls == QUIET_LOCK_POLLS:
            session.emit(Progress("Waiting for the index, which is being updated"))
        await asyncio.sleep(LOCK_POLL_SECONDS)


@asynccontextmanager
async def locked(session: Session, path: Path) -> AsyncIterator[FileLock]:
    """One user of an index at a time, among all processes."""
    await _acquire(session, lock := FileLock(session.home / f"locks/index-{path.stem}"))
    try:
        yield lock
    finally:
        lock.release()


@asynccontextmanager
async def opened(session: Session) -> AsyncIterator[Index]:
    path = index_path(session.home, session.root)
    async with locked(session, path) as lock:
        if session.root != session.top.root and not path.exists():
            await _borrow(session, path)
        with closing(IndexStore(path)) as store:
            yield Index(session, store, lock)


async def _borrow(session: Session, path: Path) -> None:
    """A subagent's copy of the project starts from the project's index, and its own ends with it."""
    session.owner.cleanup.callback(delete_index, path)
    original = index_path(session.home, session.top.root)
    if original.exists():
        with closing(IndexStore(original)) as store:
            path.touch(0o600)
            await in_thread(store.run, "VACUUM INTO ?", str(path))
        with closing(IndexStore(path)) as store:
            store.put("root", os.fsencode(session.root))
