"""The message being written, with its folded pastes, its completions and the search through history."""

import re
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from tenon.core.errors import TenonError
from tenon.core.messages import Image, Text, UserPart
from tenon.core.text import one_line, plural, printable, well_formed
from tenon.engine import Session
from tenon.engine.commands import split_command
from tenon.frontends.common.completion import MAX_OPTIONS
from tenon.frontends.terminal.completion import Completer, Suggestions
from tenon.frontends.terminal.driver import Message
from tenon.frontends.terminal.images import dropped_images
from tenon.frontends.terminal.menu import Menu, Option
from tenon.frontends.terminal.recall import Recall

PASTE_LINES = 8
PASTE_CHARACTERS = 1000
"""A larger paste is folded."""
_FOLDED = re.compile(r"\[paste \d+: [\d,]+ \w+\]")
_ATTACHED = re.compile(r"\[(?:image|attachment) \d+\]")


def clean_paste(text: str) -> str:
    return printable(text.replace("\r\n", "\n").replace("\r", "\n"))


class PromptInput:
    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self._session: Session | None = None
        self.buffer = Buffer(tempfile_suffix=".md")
        self.searching = False
        self._completer = Completer(self._files_listed)
        self._pastes: dict[str, str] = {}
        self._attached: dict[str, UserPart] = {}
        """By the label that stands for each in the text."""
        self._offer: tuple[str, Suggestions] | None = None

    def attach(self, session: Session) -> None:
        if not self._session:
            self._session = session
            self.buffer.history = Recall(session)
            self.buffer.reset(self.buffer.document)

    @property
    def offer(self) -> Suggestions:
        """Worked out when it is needed, so a burst of keys costs one search."""
        before = self.buffer.document.text_before_cursor
        if not self._session:
            return Suggestions(Menu())
        if not self._offer or self._offer[0] != before:
            self._offer = before, self._search() if self.searching else self._completer.offer(self._session, before)
        return self._offer[1]

    def _files_listed(self) -> None:
        if self._offer and not self._offer[1].menu.options:
            self._offer = None
        self._redraw()

    def _search(self) -> Suggestions:
        wanted = self.buffer.text.lower().split()
        earlier = dict.fromkeys(reversed(self.buffer.history.get_strings()))
        found = [text for text in earlier if all(word in text.lower() for word in wanted)][:MAX_OPTIONS]
        return Suggestions(Menu([Option(one_line(text, 200), text) for text in found]))

    def search(self) -> None:
        if self.searching:
            self.offer.menu.move(1)
        else:
            self.searching = True
            self._offer = None

    def close_menu(self) -> None:
        """Until the text next changes."""
        self.searching = False
        self._offer = (self.buffer.document.text_before_cursor, Suggestions(Menu()))

    def complete(self) -> bool:
        """Take the chosen option, or the first. True if the result is a command that can be sent as it is."""
        offer = self.offer
        value = (offer.menu.chosen or offer.menu.options[0]).value or ""
        if self.searching:
            self.replace(value)
        else:
            self.buffer.delete_before_cursor(offer.length)
            self.buffer.insert_text(value)
        return value in offer.runs

    def replace(self, text: str) -> None:
        self.buffer.document = Document(text)
        self.close_menu()

    def paste(self, text: str) -> None:
        text = clean_paste(text)
        paths = dropped_images(text)
        if paths and self.buffer.document.char_before_cursor != "@" and not split_command(self.buffer.text):
            self.buffer.insert_text("".join(f'@"{path}" ' for path in paths))
        else:
            self.buffer.insert_text(self._fold(text))

    def add_image(self, image: Image) -> None:
        self.buffer.insert_text(f"{self._label(image)} ")

    def _label(self, part: UserPart) -> str:
        kind = "image" if isinstance(part, Image) else "attachment"
        label = f"[{kind} {len(self._attached) + 1}]"
        self._attached[label] = part
        return label

    def _fold(self, text: str) -> str:
        lines = len(text.splitlines())
        if lines <= PASTE_LINES and len(text) <= PASTE_CHARACTERS:
            return text
        if lines > 1:
            size = plural(lines, "line")
        else:
            size = plural(len(text), "character")
        self._pastes[label := f"[paste {len(self._pastes) + 1}: {size}]"] = text
        return label

    def backspace(self) -> None:
        before = self.buffer.document.text_before_cursor
        label = before[before.rfind("[") :]
        self.buffer.delete_before_cursor(len(label) if label in self._pastes or label in self._attached else 1)

    def unfolded(self, text: str) -> str:
        return _FOLDED.sub(lambda label: self._pastes.get(label[0], label[0]), text)

    def take(self) -> Message:
        """Empty the editor. A paste that could pass for a mention or a command is sent beside the typed words."""
        text = well_formed(self.buffer.text)
        typed = text.strip()
        whole = self.unfolded(text)
        if self.buffer.history.get_strings()[-1:] != [whole]:
            with suppress(TenonError):  # a database that cannot be written is the turn's to report
                self.buffer.history.append_string(whole)
        self.buffer.reset()
        pasted = {label: self._pastes[label] for label in _FOLDED.findall(typed) if label in self._pastes}
        parts = [self._attached[label] for label in _ATTACHED.findall(typed) if label in self._attached]
        if not split_command(typed) and (split_command(whole) or any("@" in text for text in pasted.values())):
            return Message(typed, [*(Text(f"{label}\n{text}") for label, text in pasted.items()), *parts])
        return Message(whole.strip(), parts, shown=typed)

    def take_back(self, messages: list[Message]) -> None:
        if messages:
            self.replace("\n".join(filter(None, [*map(self._as_typed, messages), self.buffer.text])))

    def _as_typed(self, message: Message) -> str:
        """With a label for each attachment. Those from another run or another frontend get new ones."""
        unknown = [part for part in message.parts if part not in self._attached.values()]
        text = message.label
        if any(not isinstance(part, Text) for part in unknown):
            text = _ATTACHED.sub("", text).strip()
        for part in unknown:
            if isinstance(part, Text):
                label, _, pasted = part.text.partition("\n")
                self._pastes[label] = pasted
            else:
                text += f" {self._label(part)}"
        return text
