"""Finding, naming, copying and deleting conversations."""

import os
import sqlite3
import time
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.core.text import well_formed
from tenon.store.database import Database
from tenon.store.lock import FileLock

_SELECT = "SELECT id, project, name, title, parent, created, updated FROM conversations"
_LAST_DELETED_SPEND = "conversations.last_deleted_spend"


class Conversation(Struct):
    id: str
    project: str
    name: str | None = None
    title: str = ""
    """The start of its first prompt. A conversation without one holds only commands, and is not listed."""
    parent: str | None = None
    created: float = 0
    updated: float = 0


def project_key(root: Path) -> str:
    """A project's path as it is stored."""
    return os.fsencode(root).decode(errors="backslashreplace")


def new(root: Path, name: str | None = None, parent: str | None = None) -> Conversation:
    """A conversation that is stored only once it has an entry."""
    now = time.time()
    return Conversation(os.urandom(6).hex(), project_key(root), name and well_formed(name), "", parent, now, now)


def insert(db: Database, c: Conversation) -> None:
    values = c.id, c.project, c.name, c.title, c.parent, c.created, c.updated
    try:
        db.run("INSERT INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?)", *values)
    except sqlite3.IntegrityError:
        raise UsageError(f"another Tenon has just started {c.name!r}; add --fork to go on in a copy") from None


def recent(db: Database, root: Path | None = None, limit: int = -1) -> list[Conversation]:
    """The users' own conversations, the latest first: those of one project, or all."""
    where = "parent IS NULL AND title != '' AND (?1 IS NULL OR project = ?1)"
    rows = db.rows(f"{_SELECT} WHERE {where} ORDER BY updated DESC LIMIT ?2", root and project_key(root), limit)
    return [Conversation(*row) for row in rows]


def unfinished(db: Database) -> list[Conversation]:
    """Those whose last turn has not ended: they are running now, or were cut short."""
    last = "coalesce((SELECT max(seq) FROM entries WHERE kind = '{}' AND conversation = conversations.id), 0)"
    rows = db.rows(f"{_SELECT} WHERE parent IS NULL AND {last.format('turn')} > {last.format('turn_end')}")
    return [Conversation(*row) for row in rows]


def named(db: Database, root: Path, name: str) -> Conversation | None:
    rows = db.rows(f"{_SELECT} WHERE project = ? AND name = ?", project_key(root), well_formed(name))
    return Conversation(*rows[0]) if rows else None


def find(db: Database, root: Path, key: str) -> Conversation:
    """By name in this project, or by id or the start of one in any project."""
    found = named(db, root, key)
    if found:
        return found
    start = well_formed(key).lower()
    if start:
        rows = db.rows(f"{_SELECT} WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", start)
    else:
        rows = []
    if len(rows) != 1:
        if rows:
            cause = "several conversations start with"
        else:
            cause = "no conversation has the id or name"
        raise UsageError(f"{cause} {key!r}; `tenon sessions list --all` shows them")
    return Conversation(*rows[0])


def rename(db: Database, conversation: Conversation, name: str) -> None:
    name = well_formed(name)
    try:
        db.run("UPDATE conversations SET name = ? WHERE id = ?", name, conversation.id)
    except sqlite3.IntegrityError:
        raise UsageError(f"this project already has a conversation named {name!r}; choose another name") from None
    conversation.name = name


def move(db: Database, conversation: Conversation, root: Path) -> None:
    """Follow a project that was renamed. A name that is taken there is given up."""
    name = None if conversation.name and named(db, root, conversation.name) else conversation.name
    conversation.project = project_key(root)
    conversation.name = name
    db.run("UPDATE conversations SET project = ?, name = ? WHERE id = ?", conversation.project, name, conversation.id)


def fork(db: Database, source: Conversation, root: Path) -> Conversation:
    """A copy of every entry but the spending, which happened only once."""
    copy = new(root)
    copy.title = source.title
    with db.transaction():
        insert(db, copy)
        db.run(
            "INSERT INTO entries (conversation, seq, parent, kind, time, body) SELECT ?, seq, parent, kind, time, body"
            " FROM entries WHERE conversation = ? AND kind != 'spend' ORDER BY seq",
            copy.id,
            source.id,
        )
    return copy


def lock_of(db: Database, conversation: Conversation) -> FileLock:
    return FileLock(db.path.parent / "locks" / conversation.id)


def delete(db: Database, conversation: Conversation) -> None:
    """Erase it from the disk, with its saved output and its words in the search index."""
    lock = lock_of(db, conversation)
    if not lock.acquire():
        raise UsageError(f"conversation {conversation.id} is open in a running Tenon; end that first")
    try:
        db.run("PRAGMA secure_delete = ON")
        spent = db.value("SELECT max(time) FROM entries WHERE kind = 'spend' AND conversation = ?", conversation.id)
        db.put(_LAST_DELETED_SPEND, max(spent or 0.0, last_deleted_spend(db)))
        db.run("DELETE FROM conversations WHERE id = ?", conversation.id)
        db.run("DELETE FROM state WHERE key LIKE '%:' || ?", conversation.id)
    finally:
        lock.release()
    for saved in db.path.parent.glob(f"output/*-{conversation.id}.log"):
        saved.unlink(missing_ok=True)
    for (index,) in db.rows("SELECT name FROM sqlite_master WHERE name IN ('said', 'said_whole')"):
        db.run(f"INSERT INTO {index} ({index}) VALUES ('optimize')")  # It keeps deleted words until it is rewritten.
    db.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def last_deleted_spend(db: Database) -> float:
    """When a conversation that has since been deleted last made a request. Totals that reach back so far lack it."""
    return db.get(_LAST_DELETED_SPEND, float) or 0.0
