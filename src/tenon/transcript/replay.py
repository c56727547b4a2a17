"""A stored conversation as the events that a frontend draws."""

from collections.abc import Iterator
from itertools import islice

from tenon.core.events import Entered, Event, Notice, Prompted, Replied, Result, TextDelta, ToolFinished
from tenon.core.messages import BY_TENON, Assistant, Entry, Image, Reasoning, ToolResult, User
from tenon.core.model import Usage
from tenon.core.records import Compaction, Displayed, Spend, TurnEnd, TurnStart
from tenon.store.log import Log

_KINDS: tuple[type[Entry], ...] = (TurnStart, Displayed, User, Assistant, ToolResult, Spend, Compaction, TurnEnd)


def replay(log: Log, *, start: int = 0, end: int | None = None) -> Iterator[Event]:
    """The entries from `start` to just before `end`, as they were shown.

    A reply is one `Replied` with no text deltas, and a call is one `ToolFinished`.
    """
    turn = None
    displayed = True
    usages: list[Usage] = []
    answer = ""
    for seq, _, entry in log.read(*_KINDS, after=start - 1, before=end or log.head + 1):
        match entry:
            case TurnStart(prompt, displayed):
                turn = seq
                usages = []
                answer = ""
                if not displayed:
                    yield Entered(prompt)
            case Displayed(event):
                yield event
            case User(parts, source) if source != "tenon" and not displayed:
                yield Prompted.of(entry.text, parts, steer=source == "steer")
            case Compaction() if not displayed:
                yield Notice("Context: the earlier conversation was compacted.")
            case Assistant(parts, origin) if origin != BY_TENON:
                for part in parts:
                    if isinstance(part, Reasoning) and part.text:
                        yield TextDelta(part.text, reasoning=True)
                answer = entry.text
                yield Replied(answer)
            case ToolResult():
                yield ToolFinished.of(entry)
            case Spend(usage=usage):
                usages.append(usage)
            case TurnEnd(status, receipt, error):
                text = answer if entry.answer is None else entry.answer
                yield Result(status, text, Usage.total(usages), receipt, error, turn)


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
