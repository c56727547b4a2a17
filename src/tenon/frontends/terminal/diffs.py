"""A unified diff as rows, with line numbers, syntax colour and the changed words marked."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from rich.text import Text

from tenon.core.details import Diff
from tenon.frontends.terminal.code import Highlighter
from tenon.frontends.terminal.layout import MARGIN, TAB, TextLayout, words
from tenon.frontends.terminal.scrollback import Row
from tenon.frontends.terminal.wording import spelled_out

MAX_COLOURED_LINES = 3000
MAX_MARKED_CHARACTERS = 400
LEAST_ALIKE = 0.5
"""Two lines that share less than this are different lines, and no word of them is marked."""

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_WORD = re.compile(r"\w+|\s+|.")
_QUOTES = '"""'
_STYLES = {"+": ("added", "good"), "-": ("removed", "bad"), " ": ("", "")}
"""The background of a line, and the colour of its sign."""


class _Line(NamedTuple):
    sign: str
    number: int
    code: Text


def diff_rows(layout: TextLayout, detail: Diff, *, named: bool = True) -> list[Row]:
    """`named` puts each file's name above its changes."""
    lines = [spelled_out(line.removesuffix("\r")) for line in detail.text.removesuffix("\n").split("\n")]
    drawing = _Drawing(layout, lines, detail.path)
    if named and detail.path:
        drawing.rows += layout.wrap((detail.path, "strong"))
    for _ in lines:
        drawing.add_next()
    drawing.end_run()
    return drawing.rows


class _Drawing:
    def __init__(self, layout: TextLayout, lines: list[str], path: str) -> None:
        self.rows: list[Row] = []
        self._layout = layout
        self._lines = lines
        self._at = 0
        self._has_path = bool(path)
        self._path = path
        self._coloured = len(lines) <= MAX_COLOURED_LINES
        hunks = filter(None, map(_HUNK.match, lines))
        last_line = max((max(int(hunk[1]), int(hunk[3])) + int(hunk[4] or 1) for hunk in hunks), default=0)
        self._digits = len(str(last_line))
        self._band = min(max(map(len, lines)), layout.width - len(MARGIN) - self._digits - 3)
        self._old = self._old_left = self._new = self._new_left = 0
        self._old_code = self._new_code = Highlighter("")
        self._run: list[_Line] = []
        """Changed lines in a row, which wait to be compared with each other."""
        self._name = ""
        self._titled = False
        self._follows_hunk = False

    def add_next(self) -> None:
        line = self._lines[self._at]
        self._at += 1
        sign = line[:1] or " "
        if (self._old_left > 0 or self._new_left > 0) and sign in "+- ":
            self._add_code(sign, line[1:].expandtabs(TAB))
            return
        self.end_run()
        hunk = _HUNK.match(line)
        if hunk:
            self._begin_hunk(hunk)
        else:
            self._add_header(line)

    def end_run(self) -> None:
        removed = [line.code for line in self._run if line.sign == "-"]
        added = [line.code for line in self._run if line.sign == "+"]
        if self._coloured:
            for old, new in zip(removed, added, strict=False):
                _mark_words(old, new)
        for line in self._run:
            self._draw(line)
        self._run = []

    def _add_code(self, sign: str, code: str) -> None:
        if sign != "+":
            line = _Line(sign, self._old, self._old_code.next_line(code))
            self._old += 1
            self._old_left -= 1
        if sign != "-":
            line = _Line(sign, self._new, self._new_code.next_line(code))
            self._new += 1
            self._new_left -= 1
        self._run.append(line)
        if sign == " ":
            self.end_run()

    def _draw(self, line: _Line) -> None:
        background, colour = _STYLES[line.sign]
        code = line.code
        if background:
            code.pad_right(self._band - code.cell_len)
            code.stylize_before(background)
        sign = words((f"{line.sign} ", colour))
        sign.stylize_before(background)
        lead = words(MARGIN, (f"{line.number:>{self._digits}} ", "dim"), sign)
        self.rows += self._layout.wrap(code, lead, words(MARGIN, " " * (self._digits + 1), ("  ", background)))

    def _begin_hunk(self, hunk: re.Match[str]) -> None:
        if self._follows_hunk:
            self.rows.append(self._layout.line(MARGIN, (f"{'⋮':>{self._digits}}", "faint")))
        elif self._name and not self._has_path:
            self.rows += _heading(self._layout, self.rows, self._name)
        self._old, self._old_left, self._new, self._new_left = (int(number or 1) for number in hunk.groups())
        language = self._path.rpartition("/")[2].rpartition(".")[2] if self._coloured else ""
        self._old_code = Highlighter(language)
        self._new_code = Highlighter(language)
        if _starts_in_a_docstring(self._lines[self._at : self._at + self._new_left]):
            self._old_code.next_line(_QUOTES)
            self._new_code.next_line(_QUOTES)
        self._name = ""
        self._titled = False
        self._follows_hunk = True

    def _add_header(self, line: str) -> None:
        if line.startswith("diff --git "):
            if not self._has_path:
                name = line.rpartition(" b/")[2] or line.removeprefix("diff --git ")
                self.rows += _heading(self._layout, self.rows, name)
            self._titled = True
            self._follows_hunk = False
        elif line.startswith(("--- ", "+++ ")):
            if line[4:] != "/dev/null":
                self._path = re.sub("^[ab]/", "", line[4:])
                self._name = "" if self._titled else self._path
            self._follows_hunk = False
        elif line.startswith("# "):
            self.rows += _heading(self._layout, self.rows, line[2:], "chosen")
        elif line and not line.startswith("index "):
            self.rows += self._layout.wrap((line, {"+": "good", "-": "bad"}.get(line[0], "dim")))


def _heading(layout: TextLayout, above: list[Row], text: str, style: str = "strong") -> list[Row]:
    return [*([[]] if above else []), *layout.wrap((text, style))]


def _starts_in_a_docstring(hunk: list[str]) -> bool:
    """Whether its first triple quote closes a string. Taken for an opening one, it would colour code as text."""
    before = ""
    for line in hunk:
        code = line[1:].strip()
        if _QUOTES in code:
            before = code.removesuffix(_QUOTES).strip() or before
            return code.count(_QUOTES) == 1 and code.endswith(_QUOTES) and not re.search(r"[:=(,]\s*[rfb]*$", before)
        before = code or before
    return False


def _mark_words(old: Text, new: Text) -> None:
    if max(len(old), len(new)) > MAX_MARKED_CHARACTERS:
        return
    before = _WORD.findall(old.plain)
    after = _WORD.findall(new.plain)
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < LEAST_ALIKE:
        return
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change != "equal":
            old.stylize("removed_word", _length(before[:old_start]), _length(before[:old_end]))
            new.stylize("added_word", _length(after[:new_start]), _length(after[:new_end]))


def _length(pieces: list[str]) -> int:
    return sum(map(len, pieces))
