"""The content-addressed store: one SQLite file for each project, outside it.

SQLite gives what a folder of loose objects would have to build: small files packed together, no leftovers after a
crash, and pruning that cannot race with another process's snapshot.
"""

import fcntl
import hashlib
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import msgpack

from tenon.core.errors import TenonError
from tenon.workspace.snapshots.tree import Listing

FORMAT = 1
KEEP_DAYS = 30
MAX_STORE_BYTES = 2 << 30
MAX_TOTAL_BYTES = 5 << 30
LOCK_WAIT_SECONDS = 60
_DAY = 86_400
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS objects (key BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS snapshots (key BLOB PRIMARY KEY, taken REAL NOT NULL, root BLOB) WITHOUT ROWID;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 8000000;
"""
_LISTING = msgpack.Decoder(Listing)


class SnapshotError(TenonError):
    """A snapshot could not be taken or read."""


def key_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:20]


class Store:
    """Not for two threads at once. Writing needs `transaction()`."""

    def __init__(self, home: Path, root: Path) -> None:
        self.folder = home / "snapshots" / f"v{FORMAT}" / key_of(os.fsencode(root)).hex()[:16]
        self._root = root
        self._connection: sqlite3.Connection | None = None
        self._in_use = -1

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._in_use < 0:
                self._in_use = os.open(self.folder, os.O_RDONLY)
                fcntl.flock(self._in_use, fcntl.LOCK_SH)
            if not (label := self.folder / "root").exists() or not label.stat().st_size:
                label.write_bytes(os.fsencode(self._root))
            connection = sqlite3.connect(
                self.folder / "objects.db", timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.executescript(_SCHEMA)
            self._connection = connection
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._in_use >= 0:
            os.close(self._in_use)
        self._connection, self._in_use = None, -1

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        try:
            if self._connection and not (self.folder / "objects.db").exists():
                self.close()  # Someone cleared the folder; what went to the open file would be lost on exit.
            with self._db as db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield
        except (sqlite3.DatabaseError, zlib.error, UnicodeDecodeError) as error:
            # The statements here are fixed, so one that SQLite cannot make sense of means a damaged schema.
            if (
                isinstance(error, sqlite3.OperationalError)
                and getattr(error, "sqlite_errorcode", 0) > sqlite3.SQLITE_ERROR
            ):
                raise SnapshotError(f"the snapshot store {self.folder} cannot be used: {error}") from error
            raise SnapshotError(f"the snapshot store is damaged ({error}); delete {self.folder}") from error
        except OSError as error:
            where = os.fsdecode(error.filename or self.folder)
            raise SnapshotError(f"{where}: {error.strerror}") from error

    def put(self, data: bytes) -> bytes:
        key = key_of(data)
        if not self.has(key):
            self._db.execute("INSERT INTO objects VALUES (?, ?)", (key, zlib.compress(data, 1)))
        return key

    def has(self, key: bytes) -> bool:
        return self._db.execute("SELECT 1 FROM objects WHERE key = ?", (key,)).fetchone() is not None

    def get(self, key: bytes) -> bytes:
        row = self._db.execute("SELECT CAST(data AS BLOB) FROM objects WHERE key = ?", (key,)).fetchone()
        if row is None:
            raise SnapshotError(f"the snapshot is no longer in {self.folder}: it was pruned or deleted")
        if key_of(data := zlib.decompress(row[0] or b"")) != key:
            raise sqlite3.DatabaseError("an object does not match its key")
        return data

    def put_listing(self, listing: Listing) -> bytes:
        return self.put(msgpack.encode(listing))

    def listing(self, key: bytes) -> Listing:
        return _LISTING.decode(self.get(key)) if key else Listing()

    def keep(self, key: bytes, root: bytes | None = None) -> None:
        """Make a listing a snapshot: it and all below it stay until it is pruned. `root` is set for a whole folder."""
        self._db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", (key, time.time(), root))

    def latest(self, root: bytes) -> bytes:
        row = self._db.execute("SELECT key FROM snapshots WHERE root = ? ORDER BY taken DESC", (root,)).fetchone()
        return bytes(row[0]) if row else b""

    def prune(self) -> None:
        """Drop old snapshots, and the oldest others while the store is past its cap. Cheap when there are none."""
        with self.transaction():
            # A day's slack, so that the store is swept once a day and not on every start.
            if self._db.execute("SELECT 1 FROM snapshots WHERE taken < ?", (_days_ago(KEEP_DAYS + 1),)).fetchone():
                self._db.execute("DELETE FROM snapshots WHERE taken < ?", (_days_ago(KEEP_DAYS),))
                self._sweep()
            while self.size() > MAX_STORE_BYTES and self._drop_older_half():
                self._sweep()
            freed = self._db.execute("PRAGMA freelist_count").fetchone()[0]
        if freed > 256:
            with suppress(sqlite3.OperationalError):  # Busy or out of space: the free pages are reused anyway.
                self._db.executescript("PRAGMA incremental_vacuum")

    def size(self) -> int:
        query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"  # noqa: E501
        return int(self._db.execute(query).fetchone()[0])

    def _drop_older_half(self) -> bool:
        oldest = "SELECT key FROM snapshots ORDER BY taken LIMIT (SELECT count(*) / 2 FROM snapshots)"
        return self._db.execute(f"DELETE FROM snapshots WHERE key IN ({oldest})").rowcount > 0

    def _sweep(self) -> None:
        db = self._db
        db.execute("CREATE TEMP TABLE live (key BLOB PRIMARY KEY) WITHOUT ROWID")
        pending = [key for (key,) in db.execute("SELECT key FROM snapshots")]
        visited = set(pending)
        while pending:
            key = pending.pop()
            nodes = self.listing(key).nodes.values()
            db.executemany("INSERT OR IGNORE INTO live VALUES (?)", [(key,), *((node.key,) for node in nodes)])
            folders = {node.key for node in nodes if node.kind == "folder"} - visited
            visited |= folders
            pending += folders
        db.execute("DELETE FROM objects WHERE key NOT IN live")
        db.execute("DROP TABLE live")

    def prune_others(self) -> None:
        """Delete the stores of projects that are long unused or gone, and the oldest ones past the total cap."""
        stores = []
        for folder in self.folder.parent.iterdir():
            with suppress(OSError):  # Another process is making or deleting it.
                files = [file.stat() for file in folder.iterdir()]
                used = max((file.st_mtime for file in files), default=time.time())
                stores.append((used, sum(file.st_size for file in files), folder))
        total = sum(size for _, size, _ in stores)
        for used, size, folder in sorted(stores):
            with suppress(OSError):  # As above, or it is in use.
                abandoned = used < _days_ago(1) and not os.path.exists((folder / "root").read_bytes())
                if abandoned or used < _days_ago(KEEP_DAYS) or total > MAX_TOTAL_BYTES:
                    _delete_unless_in_use(folder)
                    total -= size


def _days_ago(days: int) -> float:
    return time.time() - days * _DAY


def _delete_unless_in_use(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)
