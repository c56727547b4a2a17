"""Tables, diffs, task lists and receipts as rows."""

import re
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.text import Text

from tenon.core.details import Table, Todo
from tenon.core.events import Result
from tenon.core.receipt import ReceiptLine, describe
from tenon.frontends.terminal.layout import MARGIN, TextLayout, words
from tenon.frontends.terminal.scrollback import Row
from tenon.frontends.terminal.wording import duration, spending

NARROWEST_COLUMN = 12
_RULED = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")
_STEPS = {"done": ("✓", "good", "dim"), "active": ("●", "accent", "strong"), "pending": ("○", "dim", "")}


def grid(
    layout: TextLayout, head: Sequence[Text], body: Sequence[Sequence[Text]], right: Sequence[bool] = ()
) -> list[Row]:
    """Columns, or one field to a line where the window is too narrow for them."""
    from rich.table import Table as RichTable

    widths = [max(cell.cell_len for cell in column) for column in zip(head, *body, strict=True)]
    least = [min(width, NARROWEST_COLUMN * (2 if len(head) == 2 else 1)) + 3 for width in widths]
    if len(head) > 1 and sum(least) > layout.width:
        rows: list[Row] = []
        for cells in body:
            fields = [
                words((name.plain, "dim"), " " if name else "", cell)
                for name, cell in zip(head, cells, strict=True)
                if cell
            ]
            rows += [[], *(row for field in fields for row in layout.wrap(field, MARGIN, MARGIN * 2))]
        return rows[1:]
    table = RichTable(
        box=_RULED, show_header=any(head), show_edge=False, pad_edge=False, header_style="strong", border_style="faint"
    )
    for number, name in enumerate(head):
        table.add_column(name, overflow="fold", justify="right" if right and right[number] else "left")
    for cells in body:
        table.add_row(*cells)
    return layout.draw(table)


def table(layout: TextLayout, detail: Table) -> list[Row]:
    """With no names for its columns, the first column holds labels."""
    count = max(map(len, (detail.columns, *detail.rows)))
    head, *body = (
        [words(cell) for cell in (*row, *[""] * (count - len(row)))] for row in (detail.columns, *detail.rows)
    )
    if count > 1 and not any(detail.columns):
        for cells in body:
            cells[0].stylize("literal")
    title = layout.wrap((detail.title, "strong")) if detail.title else []
    return title + (grid(layout, head, body) if count else [])


def output_lines(text: str) -> list[str]:
    """A command's output as a terminal would leave it: of a line that was written over, only the last version."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return [line for line in lines if line.strip()]


def todos(layout: TextLayout, items: Sequence[Todo]) -> list[Row]:
    rows = []
    for item in items:
        mark, colour, style = _STEPS[item.status]
        rows += layout.wrap((item.text, style), words(MARGIN, (f"{mark} ", colour)))
    return rows


def receipt(layout: TextLayout, result: Result, seconds: float | None, *, undone: bool) -> list[Row]:
    """What closes a turn. One that changed nothing gets a single quiet line."""
    facts = " · ".join([*([] if seconds is None else [duration(seconds)]), *spending(result.usage)])
    if not result.receipt:
        if result.usage.prompt:
            return layout.wrap((facts, "dim"))
        return []
    verdict, *lines = describe(result.receipt)
    if verdict.tone == "plain" and not lines:
        return layout.wrap((" · ".join(filter(None, [verdict.text, facts])), "dim"))
    tone = "dim" if verdict.tone == "plain" else verdict.tone
    bar = words(("▎ ", tone))
    headline = words((result.receipt.verdict, tone), verdict.text.removeprefix(result.receipt.verdict))
    headline.stylize("strong", 0, len(result.receipt.verdict))
    if undone:
        headline = words(("undone · ", "doubt"), headline)
    status = re.search(r"` exited \d+$", headline.plain)
    if status:  # A long command gives way, so that its status stays on its row.
        rows = [layout.line(bar, headline[: status.start()], end=status[0])]
    else:
        rows = layout.wrap(headline, bar, bar)
    for line in lines:
        label = line.text[:10]
        if label.strip() in ("check", "ran"):
            rows += _check(layout, line, words(bar, (label, "dim")), words(bar, " " * len(label)))
            continue
        body = words((line.text[10:], "" if line.tone == "plain" else line.tone))
        body.highlight_regex(r"  (?P<good>\+\d+) (?P<bad>-\d+)$")
        rows += layout.wrap(body, words(bar, (label, "dim")), words(bar, " " * len(label)))
    return rows + (layout.wrap((facts, "dim"), bar, bar) if facts else [])


def _check(layout: TextLayout, line: ReceiptLine, lead: Text, indent: Text) -> list[Row]:
    """A long command gives way, so that its status stays on its row."""
    style = "" if line.tone == "plain" else line.tone
    if lead.cell_len + cell_len(line.text[10:]) <= layout.width:
        return layout.wrap((line.text[10:], style), lead)
    command, _, outcome = line.text[10:].partition("  ")
    status, _, tests = outcome.partition(": ")
    rows = [layout.line(lead, (command, style), end=(f"  {status}", style))]
    if tests:
        rows += layout.wrap((tests, style), indent, indent)
    return rows
