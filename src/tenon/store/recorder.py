"""Keeps what the user is shown in the log, so that the conversation reads the same tomorrow."""

import logging
from functools import partial

from msgspec.structs import replace

from tenon.core.errors import TenonError
from tenon.core.events import Event, Replied, Shown
from tenon.core.records import Displayed, Lasting
from tenon.core.text import clip, map_text
from tenon.store.log import Log

MAX_KEPT_CHARACTERS = 100_000
"""Of one text, such as a command's output. The middle of a longer one is left out, with a line that says so."""


class Recorder:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._held: list[Lasting] = []

    def add(self, event: Event) -> None:
        """Hold it until `flush`. What opens a turn must follow that turn's start, so that a rewind takes it too."""
        if isinstance(event, Replied) and (event.discarded or not event.text):
            return
        if isinstance(event, Shown):
            event = replace(event, data=None)
        if isinstance(event, Lasting):
            self._held.append(event)

    def flush(self) -> None:
        """Commands alone do not start a conversation, so nothing is kept in an empty log."""
        events = self._held
        self._held = []
        try:
            for event in events if self._log.head else ():
                self._log.append(Displayed(map_text(event, partial(clip, limit=MAX_KEPT_CHARACTERS))))
        except TenonError as error:  # The turn's own writes report it, and that report must still be shown.
            logging.getLogger(__name__).warning("the transcript was not kept: %s", error)
