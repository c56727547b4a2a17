"""The content-addressed store: one SQLite file for each project, outside it, in a folder that only the user can read.

SQLite gives what a folder of loose objects would have to build: small files packed together, no leftovers after a
crash, and pruning that cannot race with another process's snapshot.
"""

import fcntl
import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec import msgpack

from tenon.core.errors import TenonError
from tenon.workspace.gitstate.objects import ObjectPool
from tenon.workspace.snapshots import chunks
from tenon.workspace.snapshots.tree import Listing

FORMAT = 1
KEY_BYTES = 20
LOCK_WAIT_SECONDS = 60
RECENT_LISTINGS = 32
"""A scan and its diff read the same few listings, so these stay decoded for one transaction, unless they are long."""
LONG_LISTING_NAMES = 1_000
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS objects (key BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS chunked (key BLOB NOT NULL UNIQUE, chunks BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS snapshots (key BLOB PRIMARY KEY, taken REAL NOT NULL, root BLOB) WITHOUT ROWID;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 8000000;
"""
_LISTING = msgpack.Decoder(Listing)


class SnapshotError(TenonError):
    """A snapshot could not be taken or read."""


def key_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:KEY_BYTES]


def unpack_keys(packed: bytes) -> list[bytes]:
    return [packed[start : start + KEY_BYTES] for start in range(0, len(packed), KEY_BYTES)]


class Store:
    """Content by its hash. It is not for two threads at once, and writing needs `transaction()`."""

    def __init__(self, home: Path, root: Path) -> None:
        self.folder = home / "snapshots" / f"v{FORMAT}" / key_of(os.fsencode(root)).hex()[:16]
        self.git_objects = ObjectPool(self.folder / "git-objects")
        self.removed_repositories = self.folder / "removed-repositories"
        self._root = root
        self._connection: sqlite3.Connection | None = None
        self._in_use = -1
        self._recent: dict[bytes, Listing] = {}

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._open()
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        if self._in_use >= 0:
            os.close(self._in_use)
        self._connection = None
        self._in_use = -1

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self._recent.clear()
        try:
            if self._connection and not (self.folder / "objects.db").exists():
                self.close()  # Someone cleared the folder; what went to the open file would be lost on exit.
            with self.db as db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield
        except (sqlite3.DatabaseError, zlib.error, UnicodeDecodeError) as error:
            # The statements here are fixed, so one that SQLite cannot make sense of means a damaged schema.
            code = getattr(error, "sqlite_errorcode", 0)
            if isinstance(error, sqlite3.OperationalError) and code > sqlite3.SQLITE_ERROR:
                raise SnapshotError(f"the snapshot store {self.folder} cannot be used: {error}") from error
            raise SnapshotError(f"the snapshot store is damaged ({error}); delete {self.folder}") from error
        except OSError as error:
            where = os.fsdecode(error.filename or self.folder)
            raise SnapshotError(f"{where}: {error.strerror}") from error

    def put(self, data: bytes) -> bytes:
        """Store a small piece of content whole, and return its key."""
        key = key_of(data)
        if not self._has_object(key):
            self.db.execute("INSERT INTO objects VALUES (?, ?)", (key, zlib.compress(data, 1)))
        return key

    def put_file(self, file: BinaryIO, size: int) -> bytes:
        """Store the first `size` bytes of a file. A large one goes in chunks, so that its versions share them."""
        if size <= chunks.MAX_CHUNK_BYTES:
            return self.put(file.read(size))
        digest = hashlib.sha256()
        keys = []
        for chunk in chunks.split(file, size):
            digest.update(chunk)
            keys.append(self.put(chunk))
        key = digest.digest()[:KEY_BYTES]
        self.db.execute("INSERT OR IGNORE INTO chunked VALUES (?, ?)", (key, b"".join(keys)))
        return key

    def has(self, key: bytes) -> bool:
        return self._has_object(key) or bool(self._chunks_of(key))

    def get(self, key: bytes) -> bytes:
        return b"".join(self.stream(key))

    def stream(self, key: bytes) -> Iterator[bytes]:
        """Content in pieces, each checked against its key."""
        whole = self._get_object(key)
        if whole is not None:
            yield whole
            return
        for part in self._chunks_of(key) or [key]:
            data = self._get_object(part)
            if data is None:
                raise SnapshotError(f"the snapshot is no longer in {self.folder}: it was pruned or deleted")
            yield data

    def put_listing(self, listing: Listing) -> bytes:
        key = self.put(msgpack.encode(listing))
        self._remember(key, listing)
        return key

    def listing(self, key: bytes) -> Listing:
        if not key:
            return Listing()
        if key in self._recent:
            return self._recent[key]
        listing = _LISTING.decode(self.get(key))
        self._remember(key, listing)
        return listing

    def keep(self, key: bytes, root: bytes | None = None) -> None:
        """Make a listing a snapshot: it and all below it stay until it is pruned. `root` is set for a whole folder."""
        self.db.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", (key, time.time(), root))

    def latest(self, root: bytes) -> bytes:
        row = self.db.execute("SELECT key FROM snapshots WHERE root = ? ORDER BY taken DESC", (root,)).fetchone()
        return bytes(row[0]) if row else b""

    def _open(self) -> sqlite3.Connection:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._in_use < 0:
            self._in_use = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._in_use, fcntl.LOCK_SH)
        label = self.folder / "root"
        if not label.exists() or not label.stat().st_size:
            label.write_bytes(os.fsencode(self._root))
        connection = sqlite3.connect(
            self.folder / "objects.db", timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(_SCHEMA)
        return connection

    def _remember(self, key: bytes, listing: Listing) -> None:
        if len(self._recent) >= RECENT_LISTINGS:
            self._recent.clear()
        if len(listing.nodes) < LONG_LISTING_NAMES:
            self._recent[key] = listing

    def _has_object(self, key: bytes) -> bool:
        return self.db.execute("SELECT 1 FROM objects WHERE key = ?", (key,)).fetchone() is not None

    def _get_object(self, key: bytes) -> bytes | None:
        row = self.db.execute("SELECT CAST(data AS BLOB) FROM objects WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        data = zlib.decompress(row[0] or b"")
        if key_of(data) != key:
            raise sqlite3.DatabaseError("an object does not match its key")
        return data

    def _chunks_of(self, key: bytes) -> list[bytes]:
        row = self.db.execute("SELECT CAST(chunks AS BLOB) FROM chunked WHERE key = ?", (key,)).fetchone()
        return unpack_keys(row[0] or b"") if row else []
