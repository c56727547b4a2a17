"""An open question. Letters never answer it by themselves: they filter its choices or spell out a reply."""

import time

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document

from tenon.core.details import Diff, Plain
from tenon.core.events import Answer, Question
from tenon.frontends.terminal.menu import Menu, Option
from tenon.frontends.terminal.page import Page, Row
from tenon.frontends.terminal.pen import Pen, words
from tenon.frontends.terminal.transcript import Transcript
from tenon.frontends.terminal.wording import spelled_out

NOTICE_SECONDS = 0.35
"""A question that the user did not ask for takes no keys until it has been in view for this long..."""
PAUSE_SECONDS = 0.8
"""...and until typing has paused for this long."""
_SHORT = {"y": "once", "yes": "once", "n": "no", "no": "no"}


class Dialog:
    def __init__(self, question: Question, pen: Pen, page: Page, transcript: Transcript) -> None:
        self.question = question
        self._pen, self._page, self._transcript = pen, page, transcript
        self.opened = time.monotonic()
        self.armed = False
        self.buffer = Buffer(document=Document(question.default if question.kind == "edit" else ""))
        self.buffer.on_text_changed += lambda _: self._narrow()
        self._subject: tuple[int, list[Row]] | None = None
        self._spilled = False
        self._narrow()

    def _narrow(self) -> None:
        question, typed = self.question, self.buffer.text.strip()
        ids = [choice.id for choice in question.choices]
        digits = len(str(len(ids)))
        options = [Option(f"{n:>{digits}}. {spelled_out(c.label)}", c.id) for n, c in enumerate(question.choices, 1)]
        named = {str(number): id for number, id in enumerate(ids, 1)} | {"": question.default or "".join(ids[:1])}
        if question.kind == "approval":
            named |= _SHORT
        meant = named.get(typed.lower(), "")
        if not typed or meant in ids:
            self.menu = Menu(options, ids.index(meant) if meant in ids else 0)
        elif question.kind == "approval":
            self.menu = Menu([Option("No, and tell the model this", "no")])
        else:
            options = [option for option in options if all(w in option.label.lower() for w in typed.lower().split())]
            self.menu = Menu(options + ([Option("Answer as typed", None)] if question.other and ids else []))

    def answer(self) -> Answer | None:
        """What Enter means now, if anything."""
        question, typed = self.question, self.buffer.text.strip()
        if not question.choices:
            return Answer(text=typed if question.kind == "edit" else typed or question.default)
        if not (chosen := self.menu.chosen):
            return None
        spelled = chosen.value is None or (question.kind == "approval" and len(self.menu.options) == 1)
        return Answer(chosen.value, typed if spelled else "")

    def rows(self, room: int) -> list[Row]:
        """What does not fit in `room` is printed to the scrollback, so that none of it is approved unseen."""
        pen = self._pen
        if not self._subject or self._subject[0] != pen.width:
            self._subject = pen.width, self._describe()
        subject, least = self._subject[1], min(len(self.menu.options), 5)
        if not self._spilled and len(subject) + least > room:
            self._spilled = True
            self._page.add(subject)
            if any(isinstance(detail, Diff) for detail in self.question.details):
                self._transcript.diff_seen = self.question.call
        subject = [] if self._spilled else [[], *subject]
        menu = self.menu.rows(pen, max(room - len(subject), 1), whole=True)
        if not self.armed:
            menu = [pen.line(("".join(part[1] for part in row), "dim")) for row in menu]
        return subject + menu

    def _describe(self) -> list[Row]:
        pen, question = self._pen, self.question
        rows: list[Row] = []
        for detail in question.details:
            if isinstance(detail, Plain):
                rows += pen.wrap((spelled_out(detail.text), "literal" if question.kind == "approval" else ""))
            else:
                rows += self._transcript.detail(detail)
        first, _, more = spelled_out(question.text.strip()).partition("\n")
        asked = words((f"{question.agent}: " if question.agent else "", "dim"), (first, "strong"), more and f"\n{more}")
        return [*rows, *([[]] if rows else []), *pen.wrap(asked, ("? ", "chosen"))]

    @property
    def placeholder(self) -> str:
        question = self.question
        if question.kind == "approval":
            return "or say what to do instead"
        if question.choices:
            return "or type your own answer" if question.other else "type to filter"
        return question.default if question.kind == "text" else ""

    @property
    def hint(self) -> str:
        if not self.armed:
            return "Waiting for a pause in your typing"
        if self.question.kind == "approval":
            return "Enter confirms · ↑↓ choose · Esc interrupts"
        if self.question.kind == "edit":
            return "Enter accepts · Alt+Enter new line · Ctrl+G editor · Esc cancels"
        return "Enter confirms · ↑↓ choose · Esc cancels" if self.question.choices else "Enter confirms · Esc cancels"
