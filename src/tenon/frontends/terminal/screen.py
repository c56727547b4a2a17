"""The inline screen: finished rows go to the scrollback, and only a few rows around the editor are ever redrawn."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.enums import EditingMode
from prompt_toolkit.filters import Condition, vi_navigation_mode
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding.vi_state import InputMode
from prompt_toolkit.layout import Dimension, HSplit, Layout, Window
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor
from prompt_toolkit.styles import DynamicStyle, Style

from tenon.config.flags import Invocation
from tenon.config.logfile import log_path
from tenon.config.settings import tenon_home
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Answered, Event, Notice, Question, Result, Shown, Status
from tenon.core.text import one_line, printable
from tenon.engine import Session
from tenon.engine.commands import split_command
from tenon.features.basics import ScreenSettings
from tenon.features.basics.themes import Palette, palette_of
from tenon.frontends.terminal import local_server, theme
from tenon.frontends.terminal.attention import LONG_TURN_SECONDS, Attention
from tenon.frontends.terminal.controls import KEYS, Controls
from tenon.frontends.terminal.dialog import Dialog
from tenon.frontends.terminal.draft import PromptInput
from tenon.frontends.terminal.driver import Driver, Message
from tenon.frontends.terminal.keyboard import Keyboard
from tenon.frontends.terminal.layout import MARGIN, TextLayout
from tenon.frontends.terminal.scrollback import Display, RedirectedOutput, Row, Scrollback
from tenon.frontends.terminal.status import SERVER_DOWN, header, status_line
from tenon.frontends.terminal.transcript import Transcript
from tenon.frontends.terminal.tty import ENDING_SIGNALS, EarlyPrompt, clipboard_sequence, clipboard_text
from tenon.frontends.terminal.widgets import Editor, Rows

FRAME_SECONDS = 1 / 60
TICK_SECONDS = 0.1
ESCAPE_SECONDS = 0.04
"""How long the rest of an escape sequence may take before its first byte counts as Esc."""
WAITING_ROWS = 3
log = logging.getLogger(__name__)


def run_screen(invocation: Invocation, early: EarlyPrompt) -> int:
    return asyncio.run(_run(invocation, early))


async def _run(invocation: Invocation, early: EarlyPrompt) -> int:
    return await Screen(invocation, early).run()


class Screen:
    def __init__(self, invocation: Invocation, early: EarlyPrompt) -> None:
        self._invocation = invocation
        self._early = early
        self._display = Display()
        self._keyboard = Keyboard()
        self._layout = TextLayout(lambda: self._display.get_size().columns)
        self._above = Rows()
        self._below = Rows()
        self._attention = Attention(self._display.write_raw)
        self._looks: tuple[ScreenSettings, bool] | None = None
        self._style = Style([])
        self._app: Application[None] = Application(
            style=DynamicStyle(lambda: self._style),
            include_default_pygments_style=False,
            erase_when_done=True,
            min_redraw_interval=FRAME_SECONDS,
            terminal_size_polling_interval=None,
            input=self._keyboard,
            output=self._display,
        )
        self._app.ttimeoutlen = ESCAPE_SECONDS
        self._app.before_render += lambda _: self._compose()
        self._scrollback = Scrollback(self._app, self._display)
        self._transcript = Transcript(self._layout, self._scrollback)
        self._driver = Driver(invocation, self)
        self._draft = PromptInput(self._app.invalidate)
        self._controls = Controls(self._driver, self._draft, self._transcript.unfold)
        self._lay_out()
        self._status: Status | None = None
        self._server_down: bool | None = None
        """None until it has been looked at."""
        self._look_again = asyncio.Event()
        self._faults: set[str] = set()
        self._drawing: asyncio.Task[None] | None = None
        self._exit_code = 0

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._fault)
        for number in ENDING_SIGNALS:
            loop.add_signal_handler(number, self._signalled, number)
        with redirect_stdout(RedirectedOutput(self._scrollback)), redirect_stderr(RedirectedOutput(self._scrollback)):
            try:
                await self._driver.run()
            finally:
                if self._drawing:
                    self._scrollback.add(self._layout.wrap((text, "dim")) if (text := self._driver.farewell) else [])
                    self._drawing.cancel()
                    with suppress(asyncio.CancelledError):
                        await self._drawing
        return self._exit_code

    def _take_over(self) -> None:
        """The early prompt stays until there is something to show."""
        if not self._drawing:
            self._keyboard.take_over(self._early.hand_over())
            self._drawing = asyncio.create_task(self._draw())
        self._follow_settings()

    async def _draw(self) -> None:
        ticking = asyncio.gather(self._tick(), self._watch_server())
        try:
            with suppress(EOFError):  # the terminal has hung up
                await self._app.run_async(set_exception_handler=False)
        finally:
            ticking.cancel()
            self._attention.restore_title()
            self._display.flush()
            self._driver.leave()

    async def _tick(self) -> None:
        moving = False
        while True:
            await asyncio.sleep(TICK_SECONDS)
            was = moving
            moving = self._transcript.activity.moving or self._controls.quitting
            if was or moving or self._controls.dialog:
                self._app.invalidate()

    async def _watch_server(self) -> None:
        while True:
            self._look_again.clear()
            session = self._driver.session
            if session and self._status and not self._driver.busy:
                down = await local_server.is_down(session)
                if down != self._server_down:
                    self._server_down = down
                    self._app.invalidate()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look_again.wait(), local_server.LOOK_SECONDS)

    def _signalled(self, number: int) -> None:
        self._exit_code = 128 + number
        self._driver.leave()

    def _fault(self, _loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """A fault in a key's handler or in drawing never ends a turn, and is reported once."""
        error = context.get("exception")
        where = log_path(tenon_home())
        if isinstance(error, TenonError):
            text = str(error)
        else:
            text = f"Tenon hit a bug: {error!r}. The details are in {where}"
        if text not in self._faults:
            self._faults.add(text)
            log.error("%s", context["message"], exc_info=error)
            if error:
                self._transcript.show(Notice(text, "error"))

    # The Driver's View

    def introduce(self, session: Session) -> None:
        self._take_over()
        self._draft.attach(session)
        if self._invocation.banner:
            self._scrollback.end_block("line")
            self._scrollback.add(header(self._layout, session), "line")

    def show(self, event: Event) -> None:
        self._take_over()
        began = self._transcript.activity.began
        self._transcript.show(event)
        match event:
            case Result() if began and time.monotonic() - began >= LONG_TURN_SECONDS and event.status != "interrupted":
                self._attention.call(event.error or (event.receipt and event.receipt.verdict) or "done")
            case Status(agent=None):
                self._status = event
                self._look_again.set()
            case Question():
                self._controls.dialog = Dialog(event, self._layout, self._scrollback, self._transcript)
                self._app.vi_state.input_mode = InputMode.INSERT
                is_expected = event.kind != "approval" and self._controls.expects_question
                if self._driver.has_started and not is_expected:
                    self._attention.call(event.text)
            case Answered():
                self._controls.dialog = None
            case Shown(data=data) if text := clipboard_text(data):
                self._display.write_raw(clipboard_sequence(text))
        self._app.invalidate()

    def replay(self, events: Iterable[Event]) -> None:
        self._transcript.replay(events)

    def give_back(self, messages: list[Message]) -> None:
        self._draft.take_back(messages)

    def rest(self) -> None:
        """Once the prompt is drawn, load what the first reply will need."""
        loop = asyncio.get_running_loop()
        loop.call_later(TICK_SECONDS, lambda: loop.run_in_executor(None, import_module, f"{__package__}.markdown"))

    def _follow_settings(self) -> None:
        session = self._driver.session
        if session:
            settings = session.config.read(ScreenSettings)
        else:
            settings = ScreenSettings()
        looks = settings, theme.is_light(self._keyboard.light_background)
        if looks == self._looks:
            return
        self._looks = looks
        self._transcript.fold_thoughts = settings.thinking == "fold"
        self._attention.how = settings.notify
        self._app.editing_mode = EditingMode(settings.keymap.upper())
        try:
            self._use(palette_of(settings.theme, settings.themes, light=looks[1]))
        except UsageError as error:
            self._use(palette_of("auto", {}, light=looks[1]))
            self._transcript.show(Notice(str(error), "warning"))

    def _use(self, palette: Palette) -> None:
        self._style = Style.from_dict(theme.editor_styles(palette))
        self._layout.use(palette)

    # The live area

    def _lay_out(self) -> None:
        controls = self._controls
        secret = Condition(lambda: bool(controls.asking and controls.asking.question.kind == "secret"))
        processors = [ConditionalProcessor(PasswordProcessor(), secret), AfterInput(self._placeholder)]
        editor = Window(
            Editor(lambda: controls.buffer, input_processors=processors, include_default_input_processors=False),
            height=lambda: Dimension(min=1, max=self._editor_rows),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda line, wrap: [("class:chosen", MARGIN if line or wrap else self._mark)],
        )
        above, below = (Window(rows, dont_extend_height=True) for rows in (self._above, self._below))
        self._app.layout = Layout(HSplit([above, editor, below]), editor)
        self._app.key_bindings = controls.bindings()
        self._app.key_processor.after_key_press += lambda _: controls.pressed()

    @property
    def _editor_rows(self) -> int:
        return max(self._display.get_size().rows // 3, 1)

    @property
    def _mark(self) -> str:
        asking = self._controls.asking
        if asking and asking.question.choices:
            return MARGIN
        return ": " if vi_navigation_mode() else "> "

    def _placeholder(self) -> StyleAndTextTuples:
        asking = self._controls.asking
        if self._controls.buffer.text:
            return [("class:dim", self._usage())]
        if asking:
            text = one_line(printable(asking.placeholder))
        elif self._draft.searching:
            text = "search what you typed before"
        else:
            if self._driver.busy:
                text = ""
            else:
                text = "Ask anything · / commands · @ files · ? keys"
        return [("class:dim", text if len(text) < self._layout.width - len(MARGIN) else "")]

    def _usage(self) -> str:
        """A command's arguments, while none is typed."""
        text = self._controls.buffer.text
        if text.endswith(" ") and not self._controls.asking:
            parsed = split_command(text)
        else:
            parsed = None
        session = self._driver.session
        command = parsed and not parsed[1] and session and session.registry.command(parsed[0])
        if command:
            return one_line(printable(command.usage), max(self._layout.width - len(text) - 3, 1))
        return ""

    def _compose(self) -> None:
        """The live area stays shorter than the screen, or redrawing it would scroll."""
        if self._app.is_done:
            return
        self._follow_settings()
        self._follow_state()
        controls = self._controls
        activity = self._transcript.activity
        scrollback = self._scrollback
        document = controls.buffer.document
        editor = min(document.line_count + len(document.text) // self._layout.width, self._editor_rows)
        room = max(self._display.get_size().rows - editor - 2, 2)
        self._below.rows = below = self._footer(room)
        room = max(room - len(below), 1)
        dialog = controls.dialog
        if dialog:
            above = dialog.rows(room - 1)
        else:
            above = self._transcript.preview()
            work = activity.work()
            summary = activity.summary()
            above += work if not work or scrollback.joins("line") else [[], *work]
            above += [*([[], *summary] if summary else []), *self._waiting(), []]
        self._above.rows = above[-room:]

    def _follow_state(self) -> None:
        session = self._driver.session
        state = "working" if self._driver.busy else ""
        if self._controls.dialog:
            state = "needs you"
        self._attention.set_title(session.root.name if session else "", state)

    @property
    def _state(self) -> str:
        if self._driver.busy:
            return "working"
        if self._server_down is None:
            return ""
        return SERVER_DOWN if self._server_down else "ready"

    def _waiting(self) -> list[Row]:
        waiting = self._driver.waiting
        rows = [
            self._layout.line(MARGIN, (f"{how}: ", "dim"), one_line(text, 200), end=(" · ↑ edits it", "dim"))
            for how, text in waiting[:WAITING_ROWS]
        ]
        if len(waiting) > WAITING_ROWS:
            rows.append(self._layout.line(MARGIN, (f"and {len(waiting) - WAITING_ROWS} more", "dim")))
        return rows

    def _footer(self, room: int) -> list[Row]:
        layout = self._layout
        controls = self._controls
        busy = self._driver.busy
        if not controls.asking and (menu := controls.menu.rows(layout, room * 2 // 3)):
            return menu
        if controls.quitting:
            hint = "Ctrl+C again leaves"
        elif controls.dialog:
            hint = controls.dialog.hint
        elif controls.buffer.text == "?":
            keys = [layout.line(MARGIN, (f"{key:<11}", "literal"), (does, "dim")) for key, does in KEYS]
            status = [status_line(layout, self._status, self._state)] if self._status else []
            return keys[: room - 2] + status  # Shift+Tab works here, so the mode stays in view.
        elif self._status:
            typing = busy and controls.buffer.text
            hints = [layout.line(MARGIN, ("Enter steers the next step · Tab queues for after the turn", "dim"))]
            return [*(hints if typing else [[]]), status_line(layout, self._status, self._state)]
        else:
            hint = ""
        return [[], layout.line(MARGIN, (hint, "dim"))]
