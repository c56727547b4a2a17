"""One folder's index: a SQLite file of its own, which can be deleted at any time."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from tenon.features.index.parsing import Parsed, Symbol
from tenon.features.index.words import distinct_terms, terms
from tenon.store.database import Database

SCHEMA = (
    """
    CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE files (
        id INTEGER PRIMARY KEY,
        path BLOB NOT NULL UNIQUE,
        stamp TEXT NOT NULL,
        version TEXT NOT NULL,
        problem TEXT NOT NULL
    );
    CREATE TABLE outlines (
        file INTEGER PRIMARY KEY REFERENCES files ON DELETE CASCADE,
        symbols TEXT NOT NULL,
        calls TEXT NOT NULL,
        imports TEXT NOT NULL
    );
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
        symbol TEXT NOT NULL,
        kind TEXT NOT NULL,
        line INTEGER NOT NULL,
        last INTEGER NOT NULL,
        gist BLOB
    );
    CREATE INDEX chunks_by_file ON chunks (file);
    CREATE VIRTUAL TABLE terms USING fts5 (name, place, body, tokenize = ascii);
    INSERT INTO terms (terms, rank) VALUES ('automerge', 16);
    CREATE VIRTUAL TABLE vocabulary USING fts5vocab (terms, row);
    CREATE TABLE vectors (gist BLOB PRIMARY KEY, vector BLOB NOT NULL);
    """,
)
SYNTAX_ERRORS = "syntax errors"
"""The one `problem` with which a file is indexed all the same."""


class Known(Struct, frozen=True, gc=False):
    stamp: str
    """The file's size, times and inode when it was read. Empty if those cannot vouch for it."""
    version: str
    problem: str


class FileOutline(Struct, frozen=True):
    path: str
    symbols: list[Symbol]
    calls: dict[str, list[int]]
    imports: list[str]


def index_path(home: Path, root: Path) -> Path:
    return home / "index" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.db"


def delete_index(path: Path) -> int:
    """Returns the bytes freed."""
    size = size_of(path)
    for file in _files_of(path):
        file.unlink(missing_ok=True)
    return size


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in _files_of(path) if file.exists())


def _files_of(path: Path) -> list[Path]:
    return [Path(f"{path}{ending}") for ending in ("", "-wal", "-shm")]


class IndexStore(Database):
    IF_DAMAGED = "It is damaged, and holds only the code index: run /reindex, or `tenon index clear`."

    def __init__(self, path: Path) -> None:
        super().__init__(path, SCHEMA)

    def known(self) -> dict[str, Known]:
        rows = self.rows("SELECT path, stamp, version, problem FROM files")
        return {os.fsdecode(path): Known(*rest) for path, *rest in rows}

    def remove(self, name: str) -> None:
        file = self.value("SELECT id FROM files WHERE path = ?", os.fsencode(name))
        if file:
            self.run("DELETE FROM terms WHERE rowid IN (SELECT id FROM chunks WHERE file = ?)", file)
            self.run("DELETE FROM files WHERE id = ?", file)

    def restamp(self, name: str, stamp: str) -> None:
        self.run("UPDATE files SET stamp = ? WHERE path = ?", stamp, os.fsencode(name))

    def save(self, name: str, known: Known, parsed: Parsed | None) -> None:
        self.remove(name)
        row = os.fsencode(name), known.stamp, known.version, known.problem
        self.run("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", *row)
        if parsed is None:
            return
        file = self.value("SELECT last_insert_rowid()")
        relations = (msgspec.json.encode(part).decode() for part in (parsed.symbols, parsed.calls, parsed.imports))
        self.run("INSERT INTO outlines VALUES (?, ?, ?, ?)", file, *relations)
        first = 1 + (self.value("SELECT seq FROM sqlite_sequence WHERE name = 'chunks'") or 0)
        place = terms(os.path.splitext(name)[0].encode(errors="ignore"))
        places = {b"": place}
        chunks = []
        texts = []
        for number, chunk in enumerate(parsed.chunks, first):
            owner, _, short = chunk.symbol.encode().rpartition(b".")
            if owner not in places:
                places[owner] = place + terms(owner)
            chunks.append((number, file, chunk.symbol, chunk.kind, chunk.line, chunk.end))
            texts.append((number, terms(short), places[owner], distinct_terms(chunk.text)))
        self.run_many("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?, NULL)", chunks)
        self.run_many("INSERT INTO terms (rowid, name, place, body) VALUES (?, ?, ?, ?)", texts)

    def outlines(self, mentioning: str = "") -> Iterator[FileOutline]:
        """Of every file, or at least of those that define or call this name."""
        rows = self.rows(
            "SELECT path, symbols, calls, imports FROM outlines JOIN files ON id = file"
            " WHERE instr(symbols, ?1) OR instr(calls, ?1) ORDER BY path",
            f'{mentioning}"',
        )
        decode = msgspec.json.decode
        for path, symbols, calls, imports in rows:
            yield FileOutline(os.fsdecode(path), decode(symbols, type=list[Symbol]), decode(calls), decode(imports))

    def erase(self) -> None:
        """Remove every file, and leave nothing of its text on disk."""
        with self.transaction():
            self.run("DELETE FROM terms")
            self.run("DELETE FROM files")
        self.shrink()

    def shrink(self) -> None:
        self.drop_unused_vectors()
        self.run("INSERT INTO terms (terms) VALUES ('optimize')")
        self.run("VACUUM")

    def drop_unused_vectors(self) -> None:
        self.run("DELETE FROM vectors WHERE gist NOT IN (SELECT gist FROM chunks WHERE gist NOT NULL)")
