"""The folders and notes that a user gives conversations, and finding conversations by those and by their words."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.core.text import printable
from tenon.store.conversations import Conversation
from tenon.store.database import Database
from tenon.store.fulltext import all_starts, excerpt_of, holds_starts, typed_words
from tenon.store.memory_schema import prepare

MAX_FOLDER_CHARACTERS = 60
MAX_NOTE_CHARACTERS = 10_000

MIGRATIONS = (
    """
    CREATE TABLE filing (
        conversation TEXT PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        folder TEXT NOT NULL DEFAULT '',
        note TEXT NOT NULL DEFAULT ''
    );
    """,
)
_LISTED = "c.parent IS NULL AND c.title != ''"
_REWOUND = """
    WITH RECURSIVE rewinds (conversation, parent, seq) AS (
        SELECT conversation, parent, max(seq) FROM entries WHERE kind = 'rewind' GROUP BY conversation
        UNION ALL
        SELECT e.conversation, e.parent, e.seq FROM rewinds r CROSS JOIN entries e
        ON e.conversation = r.conversation AND e.seq = (
            SELECT max(seq) FROM entries WHERE kind = 'rewind' AND conversation = r.conversation AND seq <= r.parent
        )
    )
    SELECT e.id FROM rewinds r CROSS JOIN entries e
    ON e.conversation = r.conversation AND e.seq > r.parent AND e.seq < r.seq
"""
"""The entries that are off their conversation's current branch, which no transcript shows."""
_HITS = (
    "SELECT conversation, min(entries.id) AS entry FROM said_whole CROSS JOIN entries ON entries.id = said_whole.rowid"
    f" WHERE said_whole MATCH ?1 AND entries.id NOT IN ({_REWOUND}) GROUP BY conversation"
)


class Filter(Struct, frozen=True):
    q: str = ""
    """The starts of words that one message holds, or that the title, the name and the note hold between them."""
    folder: str | None = None
    project: str | None = None


class Filed(Struct, frozen=True):
    conversation: Conversation
    folder: str
    note: str
    excerpt: str
    hit: int | None
    """The `seq` of the message that the excerpt is from."""


class ConversationSearch:
    """A search covers the messages that `memory_conversations.index_more` has indexed."""

    def __init__(self, db: Database) -> None:
        db.migrate("filing", MIGRATIONS)
        self._db = prepare(db)

    def find(self, wanted: Filter, limit: int = -1, offset: int = 0) -> tuple[int, list[Filed]]:
        """How many match, and some of them, the latest first."""
        words = typed_words(wanted.q)
        candidates = self._db.rows(
            "SELECT c.rowid, entry, iif(?2, printf('%s %s %s', title, name, note), '') FROM conversations c"
            f" LEFT JOIN filing ON filing.conversation = c.id LEFT JOIN ({_HITS}) hits ON hits.conversation = c.id"
            f" WHERE {_LISTED} AND (?3 IS NULL OR coalesce(folder, '') = ?3) AND (?4 IS NULL OR project = ?4)"
            " ORDER BY updated DESC",
            *(all_starts(words), bool(words), wanted.folder, wanted.project),
        )
        matches = [(row, entry) for row, entry, label in candidates if entry or holds_starts(label, words)]
        page = dict(matches[offset : None if limit < 0 else offset + limit])
        excerpts = self._excerpts(words, [entry for entry in page.values() if entry] if limit > 0 else [])
        rows = self._db.rows(
            "SELECT c.rowid, coalesce(folder, ''), coalesce(note, ''), c.id, project, name, title, c.parent, created,"
            " updated FROM json_each(?) page CROSS JOIN conversations c ON c.rowid = page.value"
            " LEFT JOIN filing ON conversation = c.id ORDER BY page.key",
            _json(list(page)),
        )
        found = [
            Filed(Conversation(*c), folder, note, *excerpts.get(page[row], ("", None)))
            for row, folder, note, *c in rows
        ]
        return len(matches), found

    def _excerpts(self, words: list[str], entries: list[int]) -> dict[int, tuple[str, int | None]]:
        rows = self._db.rows(
            "SELECT entries.id, text, seq FROM json_each(?) hit CROSS JOIN entries ON entries.id = hit.value"
            " CROSS JOIN said_whole ON said_whole.rowid = entries.id",
            _json(entries),
        )
        return {entry: (excerpt_of(text.partition("\x1f")[0], words), seq) for entry, text, seq in rows}

    def folders(self) -> dict[str, int]:
        sql = "SELECT folder, count(*) FROM filing WHERE folder != '' GROUP BY 1 ORDER BY 1 COLLATE NOCASE"
        return dict(self._db.rows(sql))

    def projects(self) -> dict[str, int]:
        return dict(self._db.rows(f"SELECT project, count(*) FROM conversations c WHERE {_LISTED} GROUP BY 1"))

    def require_note(self, ids: Sequence[str], expected: str) -> None:
        """Refuse to go on if somebody has changed a note since it was read."""
        sql = "SELECT note FROM filing WHERE conversation IN (SELECT value FROM json_each(?)) AND note != ?"
        newer = self._db.value(sql, _json(ids), expected)
        if newer is not None:
            raise UsageError(f"the note was changed meanwhile, to “{newer}”; copy your words, and open it again")

    def file(self, ids: Sequence[str], *, folder: str | None = None, note: str | None = None) -> None:
        """What is None stays as it is. A folder exists for as long as a conversation is in it."""
        folder = folder and " ".join(_checked("a folder's name", folder, MAX_FOLDER_CHARACTERS).split())
        note = note and _checked("a note", note, MAX_NOTE_CHARACTERS)
        self._db.run(
            "INSERT INTO filing SELECT id, coalesce(?1, ''), coalesce(?2, '') FROM conversations"
            " WHERE id IN (SELECT value FROM json_each(?3))"
            " ON CONFLICT DO UPDATE SET folder = coalesce(?1, folder), note = coalesce(?2, note)",
            *(folder, note, _json(ids)),
        )


def _checked(what: str, text: str, limit: int) -> str:
    if len(text := printable(text).strip()) > limit:
        raise UsageError(f"{what} may have {limit:,} characters, and this has {len(text):,}; shorten it")
    return text


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
