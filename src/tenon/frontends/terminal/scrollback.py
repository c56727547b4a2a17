"""The scrollback. Finished rows are written once, above the live area, in the same write as its next frame."""

import io
import os
import sys
from collections.abc import Iterable
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.renderer import print_formatted_text

from tenon.core.text import printable
from tenon.frontends.terminal.theme import colour_depth

Row = StyleAndTextTuples
"""One line of the screen, no wider than the screen."""
_BEGIN_FRAME = "\x1b[?2026h"
_END_FRAME = "\x1b[?2026l"
_ASCII = str.maketrans("›✓✗•·─━−│▎…○●↳↑↓⋮⠋⠙⠹⠸⠼⠴⠦⠧", ">+x*--=-||~o*>^v:|/-\\|/-\\")


class Display(Vt100_Output):
    """Output that can hold a whole frame back, so that the terminal never shows half of one."""

    def __init__(self) -> None:
        super().__init__(sys.stdout, _size, os.environ.get("TERM"), colour_depth(), enable_bell=False, enable_cpr=False)
        self.in_frame = False
        self._unicode = sys.stdout.encoding.lower().startswith("utf")

    def disable_bracketed_paste(self) -> None:
        if not self.in_frame:  # a paste may begin at any moment
            super().disable_bracketed_paste()

    def erase_down(self) -> None:
        """From the start of a row. Erasing from the screen's very first cell would make tmux keep it as history."""
        self.write_raw("\x1b[K\x1b[C\x1b[J\r")

    def flush(self) -> None:
        if self.in_frame:
            return
        if not self._unicode:
            self._buffer = [text.translate(_ASCII) for text in self._buffer]
        try:
            super().flush()
        except OSError:  # the terminal has hung up, and the session must still close
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _size() -> Size:
    try:
        columns, rows = os.get_terminal_size(1)
    except OSError:
        columns = rows = 0
    return Size(rows or 24, columns or 80)


class Scrollback:
    def __init__(self, app: Application[Any], display: Display) -> None:
        self._app = app
        self._display = display
        self._waiting: list[Row] = []
        self._kind = ""
        app.before_render += self._begin_frame
        app.after_render += self._end_frame

    def add(self, rows: Iterable[Row], kind: str = "") -> None:
        """A blank row goes before them, unless they have a `kind` and it is that of the rows above."""
        rows = list(rows)
        if rows:
            self._waiting += rows if self.joins(kind) else [[], *rows]
            self._kind = kind
            self._app.invalidate()

    @property
    def waiting(self) -> int:
        """How many rows are not written yet."""
        return len(self._waiting)

    def withdraw(self, start: int, *, keep: int, marker: Row) -> list[Row]:
        """Of the waiting rows from `start` on, leave the last `keep`. Returns the others, for which `marker` stands."""
        earlier = self._waiting[start:-keep]
        if earlier:
            self._waiting[start:-keep] = [[], marker]
        return earlier

    def joins(self, kind: str) -> bool:
        return bool(kind) and kind == self._kind

    def end_block(self, kind: str) -> None:
        """The next rows start a block of their own, even if they are of this kind."""
        if self.joins(kind):
            self._kind = ""

    def flush(self) -> None:
        """Write what is waiting, where the cursor is."""
        rows = self._waiting
        self._waiting = []
        print_formatted_text(
            self._display, [part for row in rows for part in (*row, ("", "\n"))], self._app.renderer.style
        )

    def _begin_frame(self, app: Application[Any]) -> None:
        if self._waiting:
            self._display.in_frame = True
            self._display.write_raw(_BEGIN_FRAME)
            app.renderer.erase()
            self.flush()

    def _end_frame(self, app: Application[Any]) -> None:
        if self._display.in_frame:
            self._display.in_frame = False
            self._display.write_raw(_END_FRAME)
            if app.is_done:
                self._display.disable_bracketed_paste()
            self._display.flush()


class RedirectedOutput(io.TextIOBase):
    """Stands in for stdout and stderr, so that `--verbose` or a plugin's `print` cannot tear the live area."""

    def __init__(self, scrollback: Scrollback) -> None:
        self._scrollback = scrollback
        self._partial = ""

    def write(self, text: str) -> int:
        *lines, self._partial = (self._partial + text).split("\n")
        self._scrollback.add(([("class:dim", printable(line))] for line in lines), "stray")
        return len(text)
