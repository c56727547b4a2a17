"""One conversation's append-only tree of entries."""

import logging
import operator
import time
from collections.abc import Iterator
from functools import cache, reduce
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from tenon.core.errors import UsageError
from tenon.core.messages import Entry
from tenon.core.records import Rewind, TurnStart
from tenon.core.text import encode_json, one_line
from tenon.store import conversations
from tenon.store.conversations import Conversation
from tenon.store.database import Database

E = TypeVar("E", bound=Entry, covariant=True)
F = TypeVar("F", bound=Entry)
_END = 2**62
_PAGE = 500
_PAGE_CHARACTERS = 2_000_000
_MAX_SCANNED_AS_JSON = 100_000
"""A longer entry is mostly images, which masking passes over."""


class Logged(NamedTuple, Generic[E]):
    seq: int
    time: float
    entry: E


class Log:
    """Anyone may read a log. Only the process that has claimed it appends."""

    def __init__(self, db: Database, conversation: Conversation) -> None:
        self.conversation = conversation
        self.unreadable: set[int] = set()
        """The entries that were skipped because they are damaged."""
        self.db = db
        self._lock = conversations.lock_of(db, conversation)
        self._load()

    @property
    def id(self) -> str:
        return self.conversation.id

    def _load(self) -> None:
        self.head: int = self.db.value("SELECT max(seq) FROM entries WHERE conversation = ?", self.id) or 0
        self.stored = bool(self.db.value("SELECT 1 FROM conversations WHERE id = ?", self.id))
        sql = "SELECT seq, parent FROM entries WHERE kind = 'rewind' AND conversation = ? ORDER BY seq DESC"
        self._branch: list[tuple[int, int]] = []  # the path from the root to the head, as runs of seq
        end = _END
        for seq, parent in self.db.rows(sql, self.id):
            if seq <= end:
                self._branch.insert(0, (seq, end))
                end = parent
        self._branch.insert(0, (1, end))

    def claim(self) -> None:
        if not self._lock.acquire():
            raise UsageError(f"conversation {self.id} is open in another Tenon; add --fork to go on in a copy")
        self._load()

    def release(self) -> None:
        self._lock.release()

    def store(self) -> None:
        """Give the conversation its row, which it otherwise gets with its first entry."""
        if not self.stored:
            self.claim()
            conversations.insert(self.db, self.conversation)
            self.stored = True

    def append(self, entry: Entry, *, parent: int | None = None) -> int:
        """Add an entry, with its secrets masked. Returns its `seq`."""
        return self.record(entry, parent=parent).seq

    def record(self, entry: F, *, parent: int | None = None) -> Logged[F]:
        """Like `append`, but it returns the entry as it was stored."""
        self.store()
        logged = Logged(self.head + 1, time.time(), self.db.masked(entry))
        row = (self.id, logged.seq, parent, _tag(type(entry)), logged.time, encode_json(logged.entry).decode())
        self.db.run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)
        self.head = logged.seq
        if isinstance(logged.entry, TurnStart):
            self._note_turn(logged.entry)
        return logged

    def _note_turn(self, start: TurnStart) -> None:
        conversation = self.conversation
        conversation.title = conversation.title or one_line(start.prompt) or "(attachment)"
        conversation.updated = time.time()
        sql = "UPDATE conversations SET title = ?, updated = ? WHERE id = ?"
        self.db.run(sql, conversation.title, conversation.updated, conversation.id)

    def rewind(self, seq: int) -> None:
        """Go on from just after entry `seq`, or from the very start if it is 0."""
        self.append(Rewind(), parent=seq)
        self._load()

    def read(
        self, *kinds: type[F], after: int = 0, before: int = _END, backwards: bool = False, every_branch: bool = False
    ) -> Iterator[Logged[F]]:
        """The entries of these kinds on the current branch, fetched a page at a time."""
        decoder = _decoder(kinds)
        sql = (
            f"SELECT seq, time, body FROM entries WHERE kind IN ({','.join('?' * len(kinds))}) AND conversation = ?"
            f" AND seq BETWEEN ? AND ? ORDER BY seq {'DESC' if backwards else ''} LIMIT ?"
        )
        runs = [(1, _END)] if every_branch else self._branch
        for start, end in reversed(runs) if backwards else runs:
            start = max(start, after + 1)
            end = min(end, before - 1)
            page = 1 if backwards else _PAGE
            while True:
                rows, is_cut = self.db.rows_within(_PAGE_CHARACTERS, sql, *map(_tag, kinds), self.id, start, end, page)
                for seq, when, body in rows:
                    try:
                        yield Logged(seq, when, self._checked(decoder.decode(body), body))
                    except msgspec.DecodeError as error:
                        logging.getLogger(__name__).warning("entry %d of %s is damaged: %s", seq, self.id, error)
                        self.unreadable.add(seq)
                if len(rows) < page and not is_cut:
                    break
                start, end = (start, rows[-1][0] - 1) if backwards else (rows[-1][0] + 1, end)
                page = min(page * 8, _PAGE)

    def _checked(self, entry: Any, body: str) -> Any:
        """A stored entry may hold a secret that was not known for one when it was written."""
        if len(body) < _MAX_SCANNED_AS_JSON and not self.db.secrets.find(body):
            return entry
        return self.db.masked(entry)

    def last(self, kind: type[F]) -> Logged[F] | None:
        return next(self.read(kind, backwards=True), None)

    def dump(self) -> Iterator[dict[str, Any]]:
        """Every entry of every kind and branch, as plain data."""
        sql = "SELECT seq, parent, time, body FROM entries WHERE conversation = ? AND seq > ? ORDER BY seq LIMIT ?"
        seq = 0
        while rows := self.db.rows_within(_PAGE_CHARACTERS, sql, self.id, seq, _PAGE)[0]:
            for seq, parent, when, body in rows:
                try:
                    entry = self._checked(msgspec.json.decode(body), body)
                except msgspec.DecodeError:
                    entry = {"kind": "damaged", "text": str(body)}
                yield {"seq": seq, "parent": seq - 1 if parent is None else parent, "time": when, "entry": entry}


def _tag(kind: type[Entry]) -> str:
    return str(kind.__struct_config__.tag)


@cache
def _decoder(kinds: tuple[type[Entry], ...]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(reduce(operator.or_, kinds))
