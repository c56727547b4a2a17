"""Bytes from the terminal as keys, with a lone Esc, an unmarked paste and the terminal's own replies told apart."""

import asyncio
import re
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from prompt_toolkit.application import get_app
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from tenon.frontends.terminal.tty import READ_BYTES

ESC = Keys.F24
"""Esc on its own. Under its real name it would have to wait, because it also starts every Alt key."""
ENTER_SECONDS = 0.012
"""An Enter with text this close on both sides of it was pasted."""
PASTE_SECONDS = 0.15
"""A paste without markers has ended after this much silence."""
_START = "\x1b[200~"
_END = "\x1b[201~"
_BACKGROUND = re.compile(r"\x1b\]11;rgba?:" + r"([\da-fA-F]{2})[\da-fA-F]*/?" * 3 + r"\w*(?:\x07|\x1b\\)")
_SHIFT_ENTER = re.compile(r"\x1b\[(?:27;2;13~|13;2u)")
_SEQUENCE = re.compile(
    r"""(?sx)
    (?P<paste> \x1b\[200~ .*? (?:\x1b\[201~ | \Z) )
    | \x1b\[M [^\x1b]{3} | \x1b\[\[[A-E] | \x1b\[ [0-?]* [ -/]* [@-~] | \x1bO [0-9]* [@-~]
    | \x1b[\]P_^] [^\x07\x1b]* (?:\x07 | \x1b\\)
    """
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|O[0-9]*|[\]P_^][^\x07\x1b\r]{0,200}\x1b?)?\Z")
_CARRY_DATA = (Keys.BracketedPaste, Keys.CPRResponse, Keys.Vt100MouseEvent)
_SECOND_LINE = re.compile(r"[\r\n][^\r\n]")
_CONTROL_KEY = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f]")


class Keyboard(Vt100Input):
    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self.light_background: bool | None = None
        self._early = ""
        self._unfinished = ""
        """The start of an escape sequence, until its end shows whether it is a key."""
        self._held: list[str] = []
        self._pasting = False
        self._in_markers = False
        self._due = self._heard = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._ready: Callable[[], None] = lambda: None

    def take_over(self, keys: str) -> None:
        """Begin with what the early prompt read."""
        self._early = _BACKGROUND.sub(self._note_background, keys)

    def attach(self, input_ready_callback: Callable[[], None]) -> AbstractContextManager[None]:
        self._ready = input_ready_callback
        if self._early:
            asyncio.get_running_loop().call_soon(input_ready_callback)
        return super().attach(input_ready_callback)

    def read_keys(self) -> list[KeyPress]:
        early = self._early
        self._early = ""
        data = _BACKGROUND.sub(self._note_background, early + self.stdin_reader.read(READ_BYTES))
        if data:
            now = time.monotonic()
            typed = not ("\r" in data or "\n" in data) or (len(data) == 1 and now > self._heard + ENTER_SECONDS)
            self._heard = now
            if not self._held and (self._in_markers or typed):
                return self._parse(data)
            self._pasting = self._pasting or bool(_SECOND_LINE.search("".join(self._held[-1:])[-1:] + data))
            self._held.append(data)
            self._due = now + (PASTE_SECONDS if self._pasting else ENTER_SECONDS)
        if not self._held:
            return []
        if self._timer:
            self._timer.cancel()
        wait = self._due - time.monotonic()
        if wait > 0:
            self._timer = asyncio.get_running_loop().call_later(wait, self._ready)
            return []
        text = "".join(self._held)
        pasted = self._pasting
        self._held = []
        self._pasting = False
        if pasted and not _CONTROL_KEY.search(text):
            return [KeyPress(Keys.BracketedPaste, text)]
        return self._parse(text)

    def flush_keys(self) -> list[KeyPress]:
        unfinished = self._unfinished
        self._unfinished = ""
        if unfinished == "\x1b" or self._in_markers:
            self.vt100_parser.feed(unfinished)
        return [KeyPress(ESC, "") if press.key == Keys.Escape else press for press in super().flush_keys()]

    def _parse(self, text: str) -> list[KeyPress]:
        text = self._unfinished + text
        tail = _UNFINISHED.search(text, max(len(text) - 300, 0))
        self._unfinished = tail[0] if tail else ""
        text = text.removesuffix(self._unfinished)
        opening = _START if self._in_markers else ""
        known = _SEQUENCE.sub(_if_known, _SHIFT_ENTER.sub("\n", opening + text))
        self.vt100_parser.feed(known.removeprefix(opening))
        keys = list(map(_without_sequence, self._buffer))
        self._buffer = []
        if _START in text or any(press.key == Keys.BracketedPaste for press in keys):
            self._in_markers = text.rfind(_START) > text.rfind(_END)
        return keys

    def _note_background(self, reply: re.Match[str]) -> str:
        red, green, blue = (int(part, 16) for part in reply.groups())
        self.light_background = 0.3 * red + 0.6 * green + 0.1 * blue > 128
        get_app().invalidate()
        return ""


def _without_sequence(press: KeyPress) -> KeyPress:
    """The editor types the data of any key that nothing is bound to, such as Ctrl+Page Up."""
    if len(press.data) > 1 and press.data.startswith("\x1b") and press.key not in _CARRY_DATA:
        return KeyPress(press.key, "")
    return press


def _if_known(sequence: re.Match[str]) -> str:
    """Any other would be typed, such as a report of the focus or a key in the kitty protocol."""
    if sequence["paste"] or sequence[0] in ANSI_SEQUENCES:
        return sequence[0]
    return ""
