"""Tables, diffs, task lists and receipts as rows."""

import re
from collections.abc import Sequence

from rich import box
from rich.text import Text

from tenon.core.details import Diff, Table, Todo
from tenon.core.events import Result
from tenon.core.receipt import describe
from tenon.frontends.terminal.page import Row
from tenon.frontends.terminal.pen import MARGIN, TAB, Pen, words
from tenon.frontends.terminal.wording import duration, spelled_out, spending

NARROWEST_COLUMN = 12
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_RULED = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")
_STEPS = {"done": ("✓", "good", "dim"), "active": ("●", "accent", "strong"), "pending": ("○", "dim", "")}


def grid(pen: Pen, head: Sequence[Text], body: Sequence[Sequence[Text]], right: Sequence[bool] = ()) -> list[Row]:
    """Columns, or one field to a line where the window is too narrow for them."""
    from rich.table import Table as RichTable

    widths = [max(cell.cell_len for cell in column) for column in zip(head, *body, strict=True)]
    least = [min(width, NARROWEST_COLUMN * (2 if len(head) == 2 else 1)) + 3 for width in widths]
    if len(head) > 1 and sum(least) > pen.width:
        rows: list[Row] = []
        for cells in body:
            fields = [
                words((name.plain, "dim"), " " if name else "", cell)
                for name, cell in zip(head, cells, strict=True)
                if cell
            ]
            rows += [[], *(row for field in fields for row in pen.wrap(field, MARGIN, MARGIN * 2))]
        return rows[1:]
    table = RichTable(
        box=_RULED, show_header=any(head), show_edge=False, pad_edge=False, header_style="strong", border_style="faint"
    )
    for number, name in enumerate(head):
        table.add_column(name, overflow="fold", justify="right" if right and right[number] else "left")
    for cells in body:
        table.add_row(*cells)
    return pen.draw(table)


def table(pen: Pen, detail: Table) -> list[Row]:
    """With no names for its columns, the first column holds labels."""
    count = max(map(len, (detail.columns, *detail.rows)))
    head, *body = (
        [words(cell) for cell in (*row, *[""] * (count - len(row)))] for row in (detail.columns, *detail.rows)
    )
    if count > 1 and not any(detail.columns):
        for cells in body:
            cells[0].stylize("literal")
    title = pen.wrap((detail.title, "strong")) if detail.title else []
    return title + (grid(pen, head, body) if count else [])


def diff(pen: Pen, detail: Diff, *, named: bool = True) -> list[Row]:
    """A unified diff with line numbers. `named` puts each file's name above its changes."""
    lines = detail.text.removesuffix("\n").split("\n")
    lines = [spelled_out(line.removesuffix("\r")) for line in lines]
    hunks = [found for line in lines if (found := _HUNK.match(line))]
    digits = len(str(max((max(int(h[1]), int(h[3])) + int(h[4] or 1) for h in hunks), default=0)))
    band = min(max(map(len, lines)), pen.width - len(MARGIN) - digits - 3)
    rows = pen.wrap((detail.path, "strong")) if named and detail.path else []
    old = new = old_left = new_left = 0
    name, titled, follows_hunk = "", False, False
    for line in lines:
        sign = line[:1] or " "
        if (old_left > 0 or new_left > 0) and sign in "+- ":
            style = {"+": "added", "-": "removed"}.get(sign, "")
            body = Text(line[1:].expandtabs(TAB))
            if style:
                body.pad_right(band - body.cell_len)
            lead = words(MARGIN, (f"{old if sign == '-' else new:>{digits}} ", "dim"), (f"{sign} ", style))
            rows += pen.wrap((body.plain, style), lead, words(MARGIN, " " * (digits + 1), ("  ", style)))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif hunk := _HUNK.match(line):
            if follows_hunk:
                rows.append(pen.line(MARGIN, (f"{'⋮':>{digits}}", "faint")))
            elif name and not detail.path:
                rows += _heading(pen, rows, name)
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            name, titled, follows_hunk = "", False, True
        elif line.startswith("diff --git "):
            if not detail.path:
                rows += _heading(pen, rows, line.rpartition(" b/")[2] or line.removeprefix("diff --git "))
            titled, follows_hunk = True, False
        elif line.startswith(("--- ", "+++ ")):
            if not titled and line[4:] != "/dev/null":
                name = re.sub("^[ab]/", "", line[4:])
            follows_hunk = False
        elif line.startswith("# "):
            rows += _heading(pen, rows, line[2:], "chosen")
        elif line and not line.startswith("index "):
            rows += pen.wrap((line, {"+": "good", "-": "bad"}.get(sign, "dim")))
    return rows


def _heading(pen: Pen, above: list[Row], text: str, style: str = "strong") -> list[Row]:
    return [*([[]] if above else []), *pen.wrap((text, style))]


def output_lines(text: str) -> list[str]:
    """A command's output as a terminal would leave it: of a line that was written over, only the last version."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return [line for line in lines if line.strip()]


def todos(pen: Pen, items: Sequence[Todo]) -> list[Row]:
    rows = []
    for item in items:
        mark, colour, style = _STEPS[item.status]
        rows += pen.wrap((item.text, style), words(MARGIN, (f"{mark} ", colour)))
    return rows


def receipt(pen: Pen, result: Result, seconds: float | None) -> list[Row]:
    """What closes a turn. One that changed nothing gets a single quiet line."""
    facts = " · ".join([*([] if seconds is None else [duration(seconds)]), *spending(result.usage)])
    if not result.receipt:
        return pen.wrap((facts, "dim")) if result.usage.prompt else []
    verdict, *lines = describe(result.receipt)
    if verdict.tone == "plain" and not lines:
        return pen.wrap((" · ".join(filter(None, [verdict.text, facts])), "dim"))
    tone = "dim" if verdict.tone == "plain" else verdict.tone
    bar = words(("▎ ", tone))
    headline = words((result.receipt.verdict, tone), verdict.text.removeprefix(result.receipt.verdict))
    headline.stylize("strong", 0, len(result.receipt.verdict))
    rows = pen.wrap(headline, bar, bar)
    for line in lines:
        label, body = line.text[:10], words((line.text[10:], "" if line.tone == "plain" else line.tone))
        body.highlight_regex(r"  (?P<good>\+\d+) (?P<bad>-\d+)$")
        rows += pen.wrap(body, words(bar, (label, "dim")), words(bar, " " * len(label)))
    return rows + (pen.wrap((facts, "dim"), bar, bar) if facts else [])
