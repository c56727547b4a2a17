"""Keeps what the user is shown in the log, so that the conversation reads the same tomorrow."""

import logging
from functools import partial

from msgspec.structs import replace

from tenon.core.errors import TenonError
from tenon.core.events import Event, Replied, Shown, TextDelta
from tenon.core.records import Displayed, Lasting, Streamed, TurnEnd, TurnStart
from tenon.core.text import clip, map_text
from tenon.store.log import Log

MAX_KEPT_CHARACTERS = 100_000
"""Of one text, such as a command's output. The middle of a longer one is left out, with a line that says so."""


def seconds_between(start: float, end: float) -> float:
    """A turn's duration, from the times of its first and last entries."""
    return round(max(end - start, 0.0), 3)


class Recorder:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._held: list[Displayed | Streamed] = []
        self._deltas: list[TextDelta] = []
        """What the reply in progress has shown, and the log lacks."""
        self._reply_is_split = False
        self._turn_began = 0.0

    @property
    def held(self) -> list[Lasting]:
        """What has been shown, and will follow the log's last entry."""
        return [entry.event for entry in self._held if isinstance(entry, Displayed)]

    def move_to(self, log: Log) -> None:
        """The line of the command that opened this log goes along, since its output will be there."""
        self._log = log
        if not log.head:
            self._held = []

    def begin_turn(self, prompt: str) -> int:
        """Log a turn's start, and return its `seq`."""
        start = self._log.record(TurnStart(prompt, displayed=True))
        self._turn_began = start.time
        self.flush()
        return start.seq

    def end_turn(self, end: TurnEnd) -> float:
        """Log a turn's end, and return its seconds."""
        self.keep_stream()
        self._reply_is_split = False
        return seconds_between(self._turn_began, self._log.record(end).time)

    def add(self, event: Event, *, keep: bool) -> None:
        """Hold it until `flush`. What opens a turn must follow that turn's start, so that a rewind takes it too."""
        if isinstance(event, TextDelta):
            if not event.agent:
                self._deltas.append(event)
        elif isinstance(event, Replied):
            self._add_reply(event, keep=keep)
        elif keep and isinstance(event, Lasting):
            self._hold(replace(event, data=None) if isinstance(event, Shown) else event)

    def _add_reply(self, reply: Replied, *, keep: bool) -> None:
        """One that was discarded is kept only to void the piece of it that the log has."""
        voids_a_piece = reply.discarded and self._reply_is_split and not reply.agent
        if voids_a_piece or (keep and reply.text and not reply.discarded):
            self._hold(reply)
        if not reply.agent:
            self._deltas.clear()
            self._reply_is_split = False

    def _hold(self, event: Lasting) -> None:
        self._hold_stream()
        self._held.append(Displayed(map_text(event, partial(clip, limit=MAX_KEPT_CHARACTERS))))

    def _hold_stream(self) -> None:
        if self._deltas:
            reasoning = "".join(delta.text for delta in self._deltas if delta.reasoning)
            text = "".join(delta.text for delta in self._deltas if not delta.reasoning)
            self._held.append(Streamed(reasoning, text))
            self._deltas.clear()
            self._reply_is_split = True

    def keep_stream(self) -> None:
        """Log what has been shown of a reply that was stopped."""
        self._hold_stream()
        self.flush()

    def flush(self) -> None:
        """Commands alone do not start a conversation, so nothing is kept in an empty log."""
        entries = self._held
        self._held = []
        try:
            for entry in entries if self._log.head else ():
                self._log.append(entry)
        except TenonError as error:  # The turn's own writes report it, and that report must still be shown.
            logging.getLogger(__name__).warning("the transcript was not kept: %s", error)
