"""The two kinds of control that the live area is made of."""

from collections.abc import Callable
from typing import Any

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.layout import BufferControl, UIContent, UIControl

from tenon.frontends.terminal.scrollback import Row


class Rows(UIControl):
    """Rows that already fit the screen."""

    def __init__(self) -> None:
        self.rows: list[Row] = []

    def preferred_height(self, *_sizes: Any, **_options: Any) -> int:
        return len(self.rows)

    def create_content(self, width: int, height: int) -> UIContent:
        rows = self.rows[-height:]
        return UIContent(rows.__getitem__, len(rows), show_cursor=False)


class Editor(BufferControl):
    """Edits whichever buffer has the keys: the draft, or an answer."""

    def __init__(self, current: Callable[[], Buffer], **options: Any) -> None:
        self._current = current
        super().__init__(**options)

    buffer = property(lambda self: self._current(), lambda _self, _buffer: None)
