"""Styled text into rows that fit the screen. Outside text is never markup, and loses its escape codes here."""

import io
from collections.abc import Callable
from functools import cache

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from tenon.core.text import printable
from tenon.features.basics.themes import Palette
from tenon.frontends.terminal import theme
from tenon.frontends.terminal.scrollback import Row

MARGIN = "  "
TAB = 4
LEAST_BEFORE_END = 24
Part = str | tuple[str, str] | Text


def words(*parts: Part) -> Text:
    """Plain strings, `(string, style)` pairs and Texts as one Text."""
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        else:
            string, style = (part, None) if isinstance(part, str) else part
            text.append(printable(string), style)
    return text


class TextLayout:
    def __init__(self, columns: Callable[[], int]) -> None:
        self._columns = columns
        self._console = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False, tab_size=TAB)

    def use(self, palette: Palette) -> None:
        self._console.push_theme(Theme(theme.styles(palette)), inherit=False)

    @property
    def width(self) -> int:
        """The last column stays empty, because terminals disagree about what writing to it does."""
        return max(self._columns() - 1, 2)

    @property
    def room_for_end(self) -> int:
        """How long the `end` of a line may be, and still be shown whole."""
        return max(self.width - LEAST_BEFORE_END, self.width // 2)

    def wrap(self, body: Part, first: Part = MARGIN, rest: Part | None = None) -> list[Row]:
        """`body` in as many rows as it needs. `first` starts the first row, and `rest` or spaces start the others."""
        text = words(body)
        lead = words(first)
        indent = Text(" " * lead.cell_len) if rest is None else words(rest)
        room = self.width - max(lead.cell_len, indent.cell_len)
        if room < 2:
            lead = Text()
            indent = Text()
            room = self.width
        if text.cell_len <= room and "\n" not in text.plain and "\t" not in text.plain:
            return [self._row(lead + text)]
        lines = text.wrap(self._console, room, overflow="fold", tab_size=TAB)
        return [self._row((indent if number else lead) + line) for number, line in enumerate(lines)]

    def line(self, *parts: Part, end: Part = "") -> Row:
        """One row. It is cut short if need be, but so that `end` stays."""
        text, ending = words(*parts), words(end)
        for piece in (text, ending):
            piece.plain = piece.plain.replace("\n", " ")
            piece.expand_tabs(TAB)
        ending.truncate(max(self.room_for_end, self.width - text.cell_len), overflow="ellipsis")
        text.truncate(self.width - ending.cell_len, overflow="ellipsis")
        return self._row(text + ending)

    def draw(self, renderable: RenderableType, margin: str = MARGIN) -> list[Row]:
        options = self._console.options.update(width=max(self.width - cell_len(margin), 1))
        lines = self._console.render_lines(renderable, options, pad=False)
        return [_trimmed([Segment(margin), *line]) for line in lines]

    def _row(self, text: Text) -> Row:
        return _trimmed(list(text.render(self._console)))


def _trimmed(segments: list[Segment]) -> Row:
    """Without padding at the end, which would be copied with the text and wrap when the window shrinks."""
    while segments and not (segments[-1].style and segments[-1].style.bgcolor):
        text, style, _ = segments.pop()
        if text.strip():
            segments.append(Segment(text.rstrip(), style))
            break
    return [(_translated(style) if style else "", text) for text, style, _ in segments]


@cache
def _translated(style: Style) -> str:
    parts = [name for name in ("bold", "italic", "underline", "strike") if getattr(style, name)]
    for prefix, colour in (("", style.color), ("bg:", style.bgcolor)):
        if colour:
            parts.append(prefix + colour.get_truecolor().hex)
    return " ".join(parts)
