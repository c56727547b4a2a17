"""Keyword search of what the user and the model said in past conversations. Tool output is not indexed."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from tenon.core.events import Entered, Prompted, Replied, attached
from tenon.core.messages import Assistant, User
from tenon.core.records import Displayed, TurnStart
from tenon.store.database import Database
from tenon.store.fulltext import any_keyword, searchable, with_every_start
from tenon.store.memory_schema import prepare

BATCH_ENTRIES = 500
BATCH_CHARACTERS = 4_000_000
MAX_RECALLED_CHARACTERS = 20_000
"""Of one message, for the model. The user's search covers all of it."""
EXCERPT_WORDS = 48
_INDEXED = "memory.indexed"
Searched = User | Assistant | Displayed | TurnStart
_decoder = msgspec.json.Decoder(Searched)


class Passage(Struct, frozen=True):
    conversation: str
    title: str
    speaker: str
    time: float
    text: str


def index_more(db: Database) -> bool:
    """Index the next batch of entries, and return whether there was one. Only a search pays for the index."""
    with prepare(db).transaction():
        done = db.get(_INDEXED, int) or 0
        rows, _ = db.rows_within(
            BATCH_CHARACTERS,
            "SELECT id, body FROM entries WHERE id > ? AND +kind IN ('user', 'assistant', 'displayed', 'turn')"
            " ORDER BY id LIMIT ?",
            *(done, BATCH_ENTRIES),
        )
        for id, body in rows:
            _index(db, id, body)
        if rows:
            db.put(_INDEXED, rows[-1][0])
    return bool(rows)


def _index(db: Database, id: int, body: str) -> None:
    """`said` is for the model's recall, and `said_whole` for the user's search field."""
    try:
        entry: Searched = _decoder.decode(body)
    except msgspec.DecodeError:
        return
    spoken = _spoken(entry)[:MAX_RECALLED_CHARACTERS]
    if spoken:
        db.run("INSERT OR REPLACE INTO said (rowid, text) VALUES (?, ?)", id, _indexed(spoken, searchable(spoken)))
    shown = _shown(entry)
    if shown:
        indexed = _indexed(shown, with_every_start(shown))
        db.run("INSERT OR REPLACE INTO said_whole (rowid, text) VALUES (?, ?)", id, indexed)


def _spoken(entry: Searched) -> str:
    if isinstance(entry, Assistant) or (isinstance(entry, User) and entry.source != "tenon"):
        return entry.text.strip()
    return ""


def _shown(entry: Searched) -> str:
    """A message with the names of its attachments, a command's line, or the note of an approval."""
    match entry:
        case User(parts, source) if source != "tenon":
            return " ".join([_spoken(entry), *(each.label for each in attached(parts))])
        case Displayed(Entered(text)) | TurnStart(text, displayed=False) if text.startswith(("!", "/")):
            return text
        case Displayed(Prompted(text, steer=True, agent=None) | Replied(text, agent=None)):
            return text
    return _spoken(entry)


def _indexed(text: str, words: str) -> str:
    """What `words` adds to the text comes after a separator, so that an excerpt can leave it out."""
    if words == text:
        return text
    return f"{text}\x1f{words.removeprefix(text)}"


def search(db: Database, query: str, paths: Sequence[str] | None, limit: int, *, but: str = "") -> list[Passage]:
    """The best passages from the conversations held in these folders, or in any, `but` for one conversation."""
    rows = prepare(db).rows(
        f"SELECT c.id, c.title, e.kind, e.time, snippet(said, 0, '', '', '…', {EXCERPT_WORDS}), substr(text, 1, 300)"
        " FROM said CROSS JOIN entries e ON e.id = said.rowid CROSS JOIN conversations c ON c.id = e.conversation"
        " WHERE said MATCH ?1 AND c.parent IS NULL AND c.id != ?2"
        " AND (?3 IS NULL OR c.project IN (SELECT value FROM json_each(?3))) ORDER BY rank LIMIT ?4",
        *(any_keyword(query), but, None if paths is None else msgspec.json.encode(paths).decode(), limit),
    )
    return [Passage(id, title, who, when, _excerpt(near, start)) for id, title, who, when, near, start in rows]


def _excerpt(near: str, start: str) -> str:
    return " ".join((start if "\x1f" in start else near).partition("\x1f")[0].split())
