"""The messages that wait for their turn. They are not in the log, because one that is taken back leaves no trace."""

import os
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.core.events import Queue, Queued, attached
from tenon.core.messages import UserPart
from tenon.core.text import encode_json
from tenon.store.log import Log

MAX_WAITING = 100

_SCHEMA = (
    """
    CREATE TABLE waiting (
        id TEXT PRIMARY KEY,
        conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
        body TEXT NOT NULL
    );
    """,
)


class QueuedMessage(Struct):
    id: str
    text: str
    parts: list[UserPart]
    steers: bool
    """It goes to the model at its next step, if there is one."""
    held: bool = False
    """Its turn was stopped, so it goes nowhere until the user sends it again."""


class MessageQueue:
    """What was stored by an earlier process is held."""

    def __init__(self, log: Log, on_change: Callable[[Queue], None] = lambda _: None) -> None:
        self._db = db = log.db
        self._log = log
        self._on_change = on_change
        self.messages: list[QueuedMessage] = []
        if log.stored and db.value("SELECT 1 FROM versions WHERE part = 'waiting'"):
            rows = db.rows("SELECT body FROM waiting WHERE conversation = ? ORDER BY rowid", log.id)
            self.messages = [msgspec.json.decode(body, type=QueuedMessage) for (body,) in rows]
        for message in self.messages:
            message.held = True

    @property
    def state(self) -> Queue:
        queued = []
        for message in self.messages:
            labels = [each.label for each in attached(message.parts)]
            queued.append(Queued(message.id, message.text, labels, message.steers, message.held))
        return Queue(queued)

    @property
    def due(self) -> list[QueuedMessage]:
        return [message for message in self.messages if not message.held]

    @property
    def steering(self) -> list[QueuedMessage]:
        return [message for message in self.due if message.steers]

    def add(
        self, text: str, parts: Sequence[UserPart] = (), *, steers: bool = False, held: bool = False
    ) -> QueuedMessage:
        if len(self.messages) >= MAX_WAITING:
            raise UsageError(f"{MAX_WAITING} messages are waiting already; wait for a result, or take one back")
        message = QueuedMessage(os.urandom(6).hex(), text, list(parts), steers, held)
        if self._log.stored:
            self._db.migrate("waiting", _SCHEMA)
            body = encode_json(self._db.masked(message)).decode()
            self._db.run("INSERT INTO waiting VALUES (?, ?, ?)", message.id, self._log.id, body)
        self.messages.append(message)
        self._on_change(self.state)
        return message

    def take(self, id: str) -> QueuedMessage | None:
        """Remove a message. None means that it has gone to the model, or was taken back already."""
        message = next((message for message in self.messages if message.id == id), None)
        if message:
            if self._log.stored:
                self._db.migrate("waiting", _SCHEMA)
                self._db.run("DELETE FROM waiting WHERE id = ?", id)
            self.messages.remove(message)
            self._on_change(self.state)
        return message

    def hold(self) -> None:
        due = self.due
        for message in due:
            message.held = True
        if due:
            self._on_change(self.state)
