"""A list to choose from, for completions, history and questions alike."""

from collections.abc import Sequence

from msgspec import Struct

from tenon.frontends.terminal.layout import MARGIN, TextLayout
from tenon.frontends.terminal.scrollback import Row

VISIBLE = 8
VISIBLE_IN_GROUPS = 13
"""The daily commands and their heading."""
WIDEST_LABEL = 28


class Option(Struct, frozen=True):
    label: str
    value: str | None
    note: str = ""
    group: str = ""


class Menu:
    def __init__(self, options: Sequence[Option] = (), index: int | None = 0) -> None:
        self.options = options
        self.index = index if options else None
        """None until the user picks one, where no option is sure enough to be taken by Enter."""

    @property
    def chosen(self) -> Option | None:
        if self.index is None:
            return None
        return self.options[self.index]

    def move(self, step: int) -> None:
        if self.options:
            self.index = (min(step, 0) if self.index is None else self.index + step) % len(self.options)

    def rows(self, layout: TextLayout, room: int, *, whole: bool = False) -> list[Row]:
        """At most `room` rows. `whole` wraps the chosen option instead of cutting it short."""
        lines = self._lines()
        most = VISIBLE if len(lines) == len(self.options) else VISIBLE_IN_GROUPS
        if len(lines) <= min(room, most + 1):
            count = len(lines)
        else:
            count = max(min(room - 1, most), 1)
        middle = 0 if self.index is None else lines.index(self.index)
        start = max(min(middle - count // 2, len(lines) - count), 0)
        shown = lines[start : start + count]
        column = min(max((len(option.label) for option in self.options if option.note), default=0), WIDEST_LABEL)
        rows: list[Row] = []
        for line in shown:
            if isinstance(line, str):
                rows.append(layout.line(MARGIN, (line, "strong")))
                continue
            option = self.options[line]
            mark, style = ("› ", "chosen") if line == self.index else (MARGIN, "")
            if whole and style:
                rows += layout.wrap((option.label, style), (mark, style))[: max(room - count, 1)]
            else:
                rows.append(layout.line((mark + option.label.ljust(column), style), (f"  {option.note}", "dim")))
        if count < len(lines) and room > 1:
            rows.append(layout.line(MARGIN, (self._place(shown), "dim")))
        return rows

    def _lines(self) -> list[str | int]:
        """Each option's index, with a heading wherever a group begins."""
        lines: list[str | int] = []
        group = ""
        for index, option in enumerate(self.options):
            if option.group != group:
                group = option.group
                lines.append(group)
            lines.append(index)
        return lines

    def _place(self, shown: list[str | int]) -> str:
        total = len(self.options)
        if self.index is None:
            return f"{total - sum(isinstance(line, int) for line in shown)} more"
        return f"{self.index + 1} of {total}"
