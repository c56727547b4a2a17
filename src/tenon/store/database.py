"""The one SQLite file that all Tenon processes of a user share."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tenon.core.errors import TenonError
from tenon.core.secrets import Secrets
from tenon.core.text import encode_json
from tenon.store.schema import MIGRATIONS

BUSY_SECONDS = 30
T = TypeVar("T")


class Database:
    """A connection whose failures are all `TenonError`s. A statement outside `transaction` commits at once."""

    IF_DAMAGED = (
        "It is damaged, and Tenon has left it as it is. Move it aside to start afresh; "
        "`sqlite3 OLD .recover | sqlite3 NEW` saves what can still be read."
    )

    def __init__(self, path: Path, migrations: Sequence[str] = MIGRATIONS, secrets: Secrets | None = None) -> None:
        self.path = path
        self.secrets = secrets or Secrets()
        self._migrated: set[str] = set()
        self._damage = ""
        """Once it is known, every statement fails with it, so that nothing more is written."""
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # closing a descriptor of an open database would drop this process's locks on it
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._use_wal()
            self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        self.run("CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version INTEGER NOT NULL)")
        self.migrate("core", migrations)

    def _use_wal(self) -> None:
        """SQLite does not wait for other processes when it first switches a file to WAL, so we do."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def migrate(self, part: str, steps: Sequence[str]) -> None:
        """Bring one part of the schema up to date. `steps` are SQL scripts: append to them, never change one."""
        if part in self._migrated:
            return
        if self._version(part) != len(steps):
            with self.transaction():
                version = self._version(part)
                if version > len(steps):
                    raise TenonError(f"{self.path} was written by a newer Tenon ({part} version {version}); upgrade")
                for statement in _statements("\n".join(steps[version:])):
                    self.run(statement)
                self.run("INSERT OR REPLACE INTO versions VALUES (?, ?)", part, len(steps))
        self._migrated.add(part)

    def _version(self, part: str) -> int:
        return int(self.value("SELECT version FROM versions WHERE part = ?", part) or 0)

    def run(self, sql: str, *params: object) -> int:
        """Run a statement, and return the number of rows that it changed."""
        with self._explained():
            return self._connection.execute(sql, params).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._explained():
            self._connection.executemany(sql, rows)

    def rows(self, sql: str, *params: object) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, params).fetchall()

    def rows_within(self, characters: int, sql: str, *params: object) -> tuple[list[Any], bool]:
        """The rows until the texts of their last column reach this length, and whether they reached it."""
        rows = []
        with self._explained(), closing(self._connection.execute(sql, params)) as cursor:
            for row in cursor:
                rows.append(row)
                characters -= len(str(row[-1]))
                if characters <= 0:
                    break
        return rows, characters <= 0

    def value(self, sql: str, *params: object) -> Any:
        rows = self.rows(sql, *params)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock. Never await inside it: the connection is shared."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        try:
            yield
            self.run("COMMIT")
        finally:
            self._connection.rollback()

    def masked(self, value: T, *, wary: bool = False) -> T:
        """`value` as it may be stored: with a mask for each secret. `wary` also masks what is only likely one."""
        return self.secrets.scrub(value, wary=wary)

    def get(self, key: str, kind: type[T]) -> T | None:
        """A small value that Tenon learned earlier and can do without, such as a model's price."""
        stored = self.value("SELECT value FROM state WHERE key = ?", key)
        if stored is None:
            return None
        return msgspec.json.decode(stored, type=kind)

    def put(self, key: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO state VALUES (?, ?)", key, encode_json(value).decode())

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self._damage:
            raise TenonError(self._damage)
        try:
            yield
        except sqlite3.IntegrityError:
            raise
        except (sqlite3.DatabaseError, OSError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorname", "")
            garbled = isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode")
            if garbled or code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or self._schema_is_damaged(code):
                self._damage = (
                    f"cannot use the database {self.path}: {'it holds text that is not UTF-8' if garbled else error}. "
                    + self.IF_DAMAGED
                )
                raise TenonError(self._damage) from None
            if code.startswith("SQLITE_BUSY"):
                advice = f"Another process held it for {BUSY_SECONDS} seconds; try again"
            elif code == "SQLITE_ERROR":
                raise
            else:
                advice = "Check that the disk has room and the folder is writable, or set TENON_HOME to another"
            raise TenonError(f"cannot use the database {self.path}: {error}. {advice}.") from None

    def _schema_is_damaged(self, code: str) -> bool:
        """Damage to a column's name looks like a mistake in the statement."""
        try:
            if code == "SQLITE_ERROR":
                self._connection.execute("SELECT sql FROM sqlite_master").fetchall()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return True
        return False


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, so a migration runs statement by statement inside its transaction."""
    pending = ""
    for piece in script.split(";"):
        pending += piece + ";"
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
