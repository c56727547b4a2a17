"""The rows that say what a call was and how it ended."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from tenon.core.details import Ran
from tenon.core.events import ToolFinished
from tenon.core.text import plural
from tenon.frontends.terminal.layout import MARGIN, TextLayout, words
from tenon.frontends.terminal.scrollback import Row
from tenon.frontends.terminal.wording import duration

_MARKS = {"ok": ("✓ ", "good"), "error": ("✗ ", "bad"), "refused": ("✗ ", "doubt"), "uncertain": ("? ", "doubt")}
_STATUSES = {"ok": "done", "error": "failed", "refused": "refused", "uncertain": "uncertain"}


def script_lines(call: ToolFinished) -> list[str]:
    """The lines of its command, or else its title."""
    if isinstance(call.detail, Ran) and not call.agent:
        return call.detail.command.strip().split("\n")
    return [call.title]


def call_rows(layout: TextLayout, call: ToolFinished) -> list[Row]:
    """The title gives way to the status. One too long for that is a single word on the row, and follows whole."""
    facts = [call.summary]
    if isinstance(call.detail, Ran) and call.detail.seconds >= 1:
        facts.append(duration(call.detail.seconds))
    outcome = " · ".join(filter(None, facts))
    agent = f"{call.agent} ↳ " if call.agent else ""
    head = words(_MARKS[call.shown_status], (agent, "dim"), (call.name, "strong"), f" {script_lines(call)[0]}".rstrip())
    size = cell_len(outcome) + len(" · ")
    is_message = call.status != "ok" and not isinstance(call.detail, Ran)
    if head.cell_len + size <= layout.width or (size <= layout.room_for_end and not is_message):
        return [layout.line(head, end=(outcome and f" · {outcome}", "dim"))]
    if not outcome:
        return [layout.line(head)]
    return [layout.line(head, end=(f" · {_STATUSES[call.shown_status]}", "dim")), *layout.wrap((outcome, "dim"))]


def script_rows(layout: TextLayout, call: ToolFinished) -> list[Row]:
    """What follows the first line of a command, such as a here-document."""
    return [layout.line(MARGIN, ("│ ", "faint"), line) for line in script_lines(call)[1:]]


def looks_row(layout: TextLayout, calls: Sequence[ToolFinished]) -> Row:
    """Several reads, searches and read-only commands as one row."""
    counts = Counter("command" if isinstance(call.detail, Ran) else call.name for call in calls)
    tally = ", ".join(plural(count, name).replace("searchs", "searches") for name, count in counts.items())
    if cell_len(f" · {tally}") > layout.room_for_end:
        tally = plural(len(calls), "call")
    subjects = ", ".join(dict.fromkeys(call.title for call in calls if call.title))
    return layout.line(_MARKS["ok"], ("looked at", "strong"), f" {subjects}", end=(f" · {tally}", "dim"))
