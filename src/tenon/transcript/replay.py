"""A stored conversation as the events that a frontend draws."""

from collections.abc import Iterator
from itertools import islice

from tenon.core.events import Entered, Event, Notice, Prompted, Replied, Result, TextDelta, ToolFinished
from tenon.core.messages import BY_TENON, Assistant, Entry, Image, Reasoning, ToolResult, User
from tenon.core.model import Usage
from tenon.core.records import Compaction, Displayed, Spend, Streamed, TurnEnd, TurnStart
from tenon.store.log import Log
from tenon.store.recorder import seconds_between

_KINDS: tuple[type[Entry], ...] = (
    *(TurnStart, Displayed, Streamed, TurnEnd),
    *(User, Assistant, ToolResult, Spend, Compaction),
)


def replay(log: Log, *, start: int = 0, end: int | None = None) -> Iterator[Event]:
    """The entries from `start` to just before `end`, as they were shown.

    A call is one `ToolFinished`. A reply has text deltas only if it was stopped, or something was shown amid it.
    """
    turn = None
    displayed = True
    usages: list[Usage] = []
    answer = ""
    began = None
    reply = _Reply()
    for seq, time, entry in log.read(*_KINDS, after=start - 1, before=end or log.head + 1):
        match entry:
            case TurnStart(prompt, displayed):
                turn = seq
                began = time
                usages = []
                answer = ""
                if not displayed:
                    yield Entered(prompt)
            case Displayed(event):
                if isinstance(event, Replied) and not event.agent:
                    reply = _Reply()
                yield event
            case Streamed():
                yield from reply.piece(entry)
            case User(parts, source) if source != "tenon" and not displayed:
                yield Prompted.of(entry.text, parts, steer=source == "steer")
            case Compaction() if not displayed:
                yield Notice("Context: the earlier conversation was compacted.")
            case Assistant(origin=origin) if origin != BY_TENON:
                yield from reply.rest(entry)
                reply = _Reply()
                answer = entry.text
            case ToolResult():
                yield ToolFinished.of(entry)
            case Spend(usage=usage):
                usages.append(usage)
            case TurnEnd(status, receipt, error):
                text = answer if entry.answer is None else entry.answer
                yield Result(status, text, Usage.total(usages), receipt, error, turn, _seconds(began, time, entry))
                reply = _Reply()


class _Reply:
    """A reply, of which the log may hold pieces before it holds the whole."""

    def __init__(self) -> None:
        self._reasoning = ""
        self._text = ""

    def piece(self, streamed: Streamed) -> Iterator[Event]:
        self._reasoning += streamed.reasoning
        self._text += streamed.text
        if streamed.reasoning:
            yield TextDelta(streamed.reasoning, reasoning=True)
        if streamed.text:
            yield TextDelta(streamed.text)

    def rest(self, whole: Assistant) -> Iterator[Event]:
        thoughts = "".join(part.text for part in whole.parts if isinstance(part, Reasoning))
        reasoning = _after(self._reasoning, thoughts)
        text = _after(self._text, whole.text) if self._text else ""
        yield from self.piece(Streamed(reasoning, text))
        yield Replied(whole.text)


def _after(shown: str, whole: str) -> str:
    """What follows the part that was shown. A provider may have trimmed the ends of the whole."""
    if not shown:
        return whole
    if shown.strip() == whole.strip():
        return ""
    return whole.lstrip().removeprefix(shown.lstrip())


def _seconds(began: float | None, ended: float, end: TurnEnd) -> float | None:
    """The end of a turn that a crash cut short is logged only when the conversation is next opened."""
    crashed = end.status == "interrupted" and end.error
    if began is None or crashed:
        return None
    return seconds_between(began, ended)


def start_of_last(log: Log, turns: int, *, before: int | None = None) -> int:
    """Where the last so many turns begin, or 0 if there are no earlier ones."""
    starts = list(islice(log.read(TurnStart, before=before or log.head + 1, backwards=True), turns + 1))
    if len(starts) <= turns:
        return 0
    return starts[turns - 1].seq


def find_image(log: Log, digest: str) -> Image | None:
    """One that the user attached, by what an event calls it."""
    for logged in log.read(User, backwards=True):
        for part in logged.entry.parts:
            if isinstance(part, Image) and part.digest == digest:
                return part
    return None
