"""Saying when the user is needed: in the window's title, and with a bell or a notification."""

import os
from collections.abc import Callable

from tenon.core.text import one_line, printable

LONG_TURN_SECONDS = 20
"""The user has probably looked away from a turn that took longer."""

_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b[23;2t"


class Attention:
    def __init__(self, write: Callable[[str], None]) -> None:
        self.how = "bell"
        """The `notify` setting."""
        self._write = write
        self._title = ""
        self._has_window = os.environ.get("TERM") != "linux"

    def set_title(self, project: str, state: str) -> None:
        title = _text(" · ".join(filter(None, [state, project, "Tenon"])))
        if title != self._title and self._has_window:
            self._write(f"{'' if self._title else _SAVE_TITLE}\x1b]2;{title}\a")
            self._title = title

    def restore_title(self) -> None:
        if self._title:
            self._write(f"\x1b]2;\a{_RESTORE_TITLE}")  # A terminal that saved none is left with an empty one.

    def call(self, text: str) -> None:
        if self.how == "desktop" and self._has_window:
            self._write(_notification(_text(text)))
        if self.how != "off":
            self._write("\a")


def _notification(text: str) -> str:
    """The terminal shows it, so it reaches the desk at which the user sits, over SSH too."""
    if "VTE_VERSION" in os.environ or os.environ.get("TERM", "").startswith(("foot", "rxvt")):
        sequence = f"\x1b]777;notify;Tenon;{text}\a"
    else:
        sequence = f"\x1b]9;Tenon: {text}\a"
    if "TMUX" in os.environ:
        return f"\x1bPtmux;\x1b{sequence}\x1b\\"
    return sequence


def _text(text: str) -> str:
    return one_line(printable(text), 120)
