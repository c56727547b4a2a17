"""A conversation's events, numbered, so that any number of pages can follow it and resume where they were."""

import asyncio
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from tenon.core.events import (
    Answered,
    Entered,
    Event,
    Notice,
    Opened,
    Progress,
    Question,
    Queue,
    Replied,
    Result,
    Shown,
    Status,
    TextDelta,
    ToolFinished,
    ToolOutput,
    Undone,
)
from tenon.core.receipt import describe
from tenon.core.text import printable
from tenon.engine import Session
from tenon.evidence.undone import undone_turns
from tenon.store.log import Log
from tenon.transcript.replay import replay, start_of_last
from tenon.transcript.wire import envelope

REPLAYED_TURNS = 100
MAX_LIVE_CHARACTERS = 20_000
"""Of the output of a call that still runs, only the end is kept."""
MAX_EVENTS = 20_000
"""Past this many, the next turn's end starts the feed afresh from the log."""


def translate(event: Event, session: str, seq: int) -> dict[str, Any]:
    """The event as `tenon rpc` gives it, with a receipt's wording added and a terminal's escapes left out."""
    if isinstance(event, ToolOutput | ToolFinished):
        event = replace(event, text=printable(event.text.replace("\r\n", "\n").replace("\r", "\n")))
    body = envelope(event, session, seq)
    if isinstance(event, Result) and event.receipt:
        body["lines"] = to_builtins(describe(event.receipt))
    return body


def history(log: Log, before: int | None = None) -> tuple[int, Iterator[Event]]:
    """The last turns before an entry, and where they start. That is 0 if there are no earlier ones."""
    start = start_of_last(log, REPLAYED_TURNS, before=before)
    return start, replay(log, start=start, end=before)


class Feed:
    """An event that a later one makes needless is dropped: a reply replaces its deltas, and a result its live output.

    A cursor is `FEED.SEQ`. One from before the feed last started afresh gets everything, marked `reset`.
    """

    def __init__(self, session: Session) -> None:
        self.id = os.urandom(6).hex()
        self._session = session
        self._seq = 0
        self._changed = asyncio.Event()
        self._restart()
        session.subscribe(self.add)

    def _restart(self) -> None:
        self._events: dict[int, dict[str, Any]] = {}
        self._passing: defaultdict[tuple[str | None, ...], deque[int]] = defaultdict(deque)
        """The events that a later one will replace, by what they belong to."""
        self._live: defaultdict[tuple[str | None, ...], int] = defaultdict(int)
        self._first = self._seq = self._seq + 1
        self._earlier, events = history(self._session.log)
        for event in events:
            self._keep(event)
        for event in self._session.recorder.held:
            self._keep(event)
        self._replayed = len(self._events)
        self._keep(self._session.queue.state, "queue")
        self._keep_status(self._session.status())

    def add(self, event: Event) -> None:
        if isinstance(event, Entered | Notice | Shown):  # A reply's deltas stay, to hold its place before this.
            self._passing.pop(("reply", None), None)
        match event:
            case Opened():
                self._restart()
            case Result() if event.receipt and len(self._events) > self._replayed + MAX_EVENTS:
                self._restart()
            case Status(agent=None):
                self._keep_status(event)
            case Status():
                return
            case Progress():
                self._replace(event, "progress")
            case Queue(agent=None):
                self._replace(event, "queue")
            case Undone():
                self._replace(event, "undone")
            case TextDelta(reasoning=False):
                self._keep(event, "reply", event.agent)
            case Replied():
                self._drop("reply", event.agent)
                self._keep(event)
            case ToolOutput():
                self._keep_output(replace(event, text=event.text[-MAX_LIVE_CHARACTERS:]))
            case ToolFinished():
                self._drop("call", event.agent, event.id)
                self._keep(event)
            case Question():
                self._keep(event, "question")
            case Answered():
                self._drop("question")
                self._keep(event)
            case _:
                self._keep(event)
        self.wake()

    def _keep(self, event: Event, *owner: str | None) -> dict[str, Any]:
        self._seq += 1
        self._events[self._seq] = body = translate(event, self._session.id, self._seq)
        if owner:
            self._passing[owner].append(self._seq)
        return body

    def _drop(self, *owner: str | None) -> None:
        self._live.pop(owner, None)
        for seq in self._passing.pop(owner, ()):
            del self._events[seq]

    def _replace(self, event: Event, kind: str) -> None:
        self._drop(kind)
        self._keep(event, kind)

    def _keep_status(self, status: Status) -> None:
        if not status.busy:  # Another process may have undone a turn.
            self._replace(undone_turns(self._session.log), "undone")
        self._replace(status, "status")

    def _keep_output(self, output: ToolOutput) -> None:
        owner = "call", output.agent, output.id
        self._live[owner] += len(self._keep(output, *owner)["text"]) + 1
        kept = self._passing[owner]
        while self._live[owner] - len(self._events[kept[0]]["text"]) > MAX_LIVE_CHARACTERS:
            self._live[owner] -= len(self._events.pop(kept.popleft())["text"]) + 1

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def wait(self, cursor: str, seconds: float) -> None:
        """Until there is something after `cursor`."""
        if cursor == f"{self.id}.{self._seq}":
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._changed.wait()

    def after(self, cursor: str) -> dict[str, Any]:
        id, _, number = cursor.partition(".")
        if id == self.id and number.isdecimal() and len(number) < 20:
            seen = int(number)
        else:
            seen = 0
        reset = not self._first <= seen <= self._seq
        fresh = takewhile(lambda event: reset or event["seq"] > seen, reversed(self._events.values()))
        events = list(fresh)[::-1]
        return {"cursor": f"{self.id}.{self._seq}", "reset": reset, "events": events, "earlier": self._earlier}
