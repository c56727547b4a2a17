"""`--no-tui`: whole lines in and whole lines out, with no cursor movement, for screen readers and scripts."""

import asyncio
import os
import signal
import termios
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from tenon.config.flags import Invocation
from tenon.core.details import Diff, Todos, as_text
from tenon.core.errors import UsageError
from tenon.core.events import (
    Answer,
    Answered,
    Entered,
    Event,
    Notice,
    Progress,
    Prompted,
    Question,
    Replied,
    Result,
    Shown,
    ToolFinished,
    Undone,
)
from tenon.core.receipt import as_lines
from tenon.core.text import printable
from tenon.core.version import __version__
from tenon.engine import Session
from tenon.frontends.common import plain_questions
from tenon.frontends.terminal import wording
from tenon.frontends.terminal.driver import Driver, Message
from tenon.frontends.terminal.tty import ENDING_SIGNALS, clipboard_sequence, clipboard_text, without

NOTICE_SECONDS = 0.5
"""A line that a person ends sooner than this after an approval appears was not meant for it."""
Incoming = asyncio.Queue[str | None]
"""Lines of input, and None at its end."""


def run_plain(invocation: Invocation) -> int:
    return asyncio.run(Lines(invocation).run())


class Lines:
    """A person's lines are taken as they come. A pipe's are taken one at a time, as Tenon is ready for them."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._attended = os.isatty(0)
        self._question: Question | None = None
        self._asked_at = 0.0
        self._wanted = asyncio.Event()
        self._modes = ExitStack()
        self._said: set[str] = set()
        self._last_call: ToolFinished | None = None
        self._progress = ""
        self._undone: list[int] = []
        self._exit_code = 0

    async def run(self) -> int:
        self._driver = driver = Driver(self._invocation, self, attended=self._attended)
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, *ENDING_SIGNALS):
            loop.add_signal_handler(number, self._signalled, number)
        lines: Incoming = asyncio.Queue()
        threading.Thread(target=_read_lines, args=(loop, lines), daemon=True).start()
        reading = asyncio.create_task(self._read(lines))
        reading.add_done_callback(lambda _: driver.leave())
        with self._modes:
            await driver.run()
        if not reading.cancel():
            reading.result()
        if self._attended:
            self._write(driver.farewell)
        return self._exit_code or (0 if self._attended else driver.last_failure)

    def _signalled(self, number: int) -> None:
        if number == signal.SIGINT and self._attended and self._driver.busy:
            self._driver.interrupt()
        else:
            self._exit_code = 128 + number
            self._driver.leave()

    async def _read(self, lines: Incoming) -> None:
        while (line := await lines.get()) is not None:
            if "\0" in line:
                raise UsageError("the input is binary or UTF-16; pipe it in as UTF-8")
            if not self._attended and not line.strip():
                continue
            while not await self._take(line):
                pass
        while not self._attended:
            await self._wanted.wait()
            if not self._question:
                break
            self._answer(Answer())

    async def _take(self, line: str) -> bool:
        """False if the line must wait: a pipe had no answer for a question, and this is its next prompt."""
        if not self._attended:
            await self._wanted.wait()
        question = self._question
        sudden = self._attended and time.monotonic() < self._asked_at + NOTICE_SECONDS
        if not question or (sudden and question.kind == "approval"):
            if line.strip():
                self._wanted.clear()
                self._driver.send(Message(line.strip()))
            elif not question and not self._driver.busy:
                self._prompt()
            return True
        answer = plain_questions.read_answer(question, line)
        if answer and question.kind == "approval" and answer.text and answer.choice != "no":
            answer = None  # "always run the tests" is not a yes
        if answer or not self._attended:
            self._answer(answer or Answer())
            return answer is not None
        self._write(plain_questions.ASK_AGAIN)
        self._prompt()
        return True

    def _answer(self, answer: Answer) -> None:
        question = self._question
        self._question = None
        self._wanted.clear()
        if question:
            self._driver.answer(question, answer)

    def introduce(self, session: Session) -> None:
        if self._invocation.banner:
            self._report(", ".join([f"Tenon {__version__} in {wording.project(session)}", *wording.setting(session)]))

    def replay(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Undone):
                self._undone = event.turns
            elif self._attended and isinstance(event, Entered | Prompted):
                self._echo(event)
            self.show(event)

    def give_back(self, messages: list[Message]) -> None:
        for message in messages:
            self._write(f"Not sent: {message.text}")

    def _echo(self, event: Entered | Prompted) -> None:
        if not event.agent and (isinstance(event, Entered) or event.steer):
            self._report(f"> {event.text}")

    def rest(self) -> None:
        self._wanted.set()
        self._prompt()

    def show(self, event: Event) -> None:
        who = f"{event.agent}: " if event.agent else ""
        match event:
            case Question():
                self._question = event
                self._asked_at = time.monotonic()
                self._wanted.set()
                if event.kind == "secret" and self._attended:
                    self._modes.enter_context(without(termios.ECHO))
                self._write(wording.spelled_out(who + plain_questions.wording(event)))
                self._prompt()
            case Answered():
                self._question = None
                self._modes.close()
            case Notice(text, "info"):
                self._report(who + text)
            case Notice(text, level):
                self._write(f"{level}: {who}{text}")
            case ToolFinished(_, name, title, _, summary, _, detail):
                self._last_call = event
                status = event.shown_status + (summary and f", {summary}")
                self._report(f"{who}{name} {title}".rstrip() + f": {status}")
                self._report(as_text(detail) if isinstance(detail, Diff | Todos) and not who else "")
            case Progress(text) if text != self._progress:
                self._progress = text
                self._report(who + text)
            case Shown(detail, data):
                self._command_output(as_text(detail))
                copied = clipboard_text(data)
                if copied and os.isatty(1):
                    print(clipboard_sequence(copied), end="", flush=True)
            case _ if who:
                pass
            case Entered() | Prompted():
                self._prompted(event)
            case Replied(text, discarded=False):
                self._say(text)
            case Result():
                self._result(event)

    def _prompted(self, event: Entered | Prompted) -> None:
        if not self._attended:
            self._echo(event)
        if isinstance(event, Prompted) and event.attachments:
            self._report(wording.attached(event))

    def _result(self, result: Result) -> None:
        if result.status == "done" and result.text.strip() not in self._said:
            self._write(result.text)
        self._said.clear()
        if result.error or result.status == "interrupted":
            self._write(f"error: {result.error}" if result.error else "Interrupted.")
        if result.receipt:
            label = "receipt, since undone" if result.turn in self._undone else "receipt"
            self._report(f"{label}: {as_lines(result.receipt)}")

    def _command_output(self, text: str) -> None:
        """A `!command` returns what the model got, whose notes stay off the screen."""
        call = self._last_call
        if not call or call.text != text:
            self._say(text)
            return
        self._said.add(text.strip())
        self._write(call.output)
        if self._invocation.quiet and call.status != "ok":  # The call's own line, which has the status, was left out.
            self._write(call.summary)

    def _say(self, text: str) -> None:
        self._said.add(text.strip())
        self._write(text)

    def _report(self, text: str) -> None:
        if not self._invocation.quiet:
            self._write(text)

    def _prompt(self) -> None:
        if self._attended:
            self._write("> ", end="")

    def _write(self, text: str, end: str = "\n") -> None:
        try:
            if text.strip():
                print(printable(text).strip("\n"), end=end, flush=True)
        except OSError:  # nobody is reading any more
            self._driver.leave()


def _read_lines(loop: asyncio.AbstractEventLoop, lines: Incoming) -> None:
    """In a thread, because a file cannot be waited on. A trailing backslash joins a line to the next."""
    with suppress(RuntimeError):  # Tenon has ended
        held = ""
        with suppress(OSError), open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stdin:
            for data in stdin:
                line = held + data.rstrip("\n")
                held = ""
                if line.endswith("\\"):
                    held = line[:-1] + "\n"
                else:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
        for last in (held, None) if held else (None,):
            loop.call_soon_threadsafe(lines.put_nowait, last)
