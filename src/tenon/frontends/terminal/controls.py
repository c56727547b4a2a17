"""What each key does. Editing keys that are not named here are prompt_toolkit's Emacs or vi ones."""

import time
from collections.abc import Callable
from functools import partial

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, emacs_mode, vi_mode, vi_navigation_mode
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.key_binding.vi_state import InputMode
from prompt_toolkit.keys import Keys

from tenon.core.events import Answer
from tenon.engine.commands import split_command
from tenon.frontends.terminal.dialog import NOTICE_SECONDS, PAUSE_SECONDS, Dialog
from tenon.frontends.terminal.draft import PromptInput, clean_paste
from tenon.frontends.terminal.driver import Driver, Message
from tenon.frontends.terminal.images import clipboard_image
from tenon.frontends.terminal.keyboard import ESC
from tenon.frontends.terminal.menu import Menu
from tenon.policy.settings import Mode

QUIT_SECONDS = 2.0
"""A second Ctrl+C within this time leaves."""
REWIND_SECONDS = 0.8
"""A second Esc within this time rewinds."""
EXPECT_SECONDS = 2.0
"""A question that comes this soon after a command or an answer finds the user still looking."""
KEYS = (
    ("Enter", "send; during a turn, steer it"),
    ("Tab", "complete; during a turn, queue for after it"),
    ("Alt+Enter", "new line; also Ctrl+J, or \\ and Enter"),
    ("Esc", "interrupt"),
    ("Esc Esc", "go back to an earlier prompt"),
    ("Shift+Tab", "next mode"),
    ("Ctrl+R", "search what you typed before"),
    ("Ctrl+G", "write in $EDITOR"),
    ("Ctrl+V", "attach the image on the clipboard"),
    ("Ctrl+B", "send the running command to the background"),
    ("Ctrl+O", "show what was folded"),
    ("Ctrl+C", "clear the line, then interrupt, then leave"),
    ("/  @  !", "a command, a file, a shell command"),
)
_CYCLE: tuple[Mode, ...] = ("default", "auto-edit", "auto", "plan")


class Controls:
    def __init__(self, driver: Driver, draft: PromptInput, unfold: Callable[[], None]) -> None:
        self._driver = driver
        self._draft = draft
        self._unfold = unfold
        self.dialog: Dialog | None = None
        self._typed_at = self._pressed_at = self._quit_until = self._rewind_until = 0.0
        self._expecting = False
        """The last key sent a command or an answer, so a question that follows is no surprise."""
        self._sent = False
        self._modes = _CYCLE

    @property
    def asking(self) -> Dialog | None:
        """The open question, once it may have the keys."""
        dialog = self.dialog
        if dialog and dialog.question.optional and self._draft.buffer.text:
            return None
        if dialog and not dialog.armed:
            calm = time.monotonic() >= max(dialog.opened + NOTICE_SECONDS, self._typed_at + PAUSE_SECONDS)
            dialog.armed = calm or (self._expecting and not dialog.takes_one_key)
        return dialog if dialog and dialog.armed else None

    @property
    def buffer(self) -> Buffer:
        if self.asking:
            return self.asking.buffer
        return self._draft.buffer

    @property
    def menu(self) -> Menu:
        if self.asking:
            return self.asking.menu
        return self._draft.offer.menu

    @property
    def expects_question(self) -> bool:
        return self._expecting and time.monotonic() < self._pressed_at + EXPECT_SECONDS

    @property
    def quitting(self) -> bool:
        return time.monotonic() < self._quit_until

    def pressed(self) -> None:
        """Call after every key."""
        self._pressed_at = time.monotonic()
        self._yield_to_the_prompt()
        if not self._sent:
            self._expecting = False
        if not (self.dialog and self.dialog.armed) and (self.dialog or not self._sent):
            self._typed_at = time.monotonic()
        self._sent = False

    def _yield_to_the_prompt(self) -> None:
        """What is typed at an optional question is the start of a prompt."""
        dialog = self.dialog
        if dialog and dialog.question.optional and (dialog.buffer.text or self._draft.buffer.text):
            self._draft.buffer.insert_text(dialog.buffer.text)
            self._answer(Answer())

    def bindings(self) -> KeyBindings:
        keys = KeyBindings()
        drafting = Condition(lambda: not self.asking)
        actions: dict[tuple[str, ...], Callable[[], object]] = {
            ("enter",): self._enter,
            ("tab",): self._tab,
            ("s-tab",): self._next_mode,
            (ESC,): self._escape,
            ("c-c",): self._cancel,
            (Keys.SIGINT,): self._cancel,
            ("c-d",): self._delete_or_leave,
            ("c-j",): self._new_line,
            ("c-v",): self._paste_image,
            ("up",): self._up,
            ("c-p",): self._up,
            ("down",): self._down,
            ("c-n",): self._down,
            ("c-g",): self._edit,
            ("c-x", "c-e"): self._edit,
            ("c-o",): self._unfold,
            ("c-b",): self._background_or_left,
        }
        for sequence, action in actions.items():
            keys.add(*sequence)(_handler(action))
        keys.add("escape", "enter", filter=emacs_mode)(_handler(self._new_line))
        keys.add("escape", Keys.Any, filter=emacs_mode)(_handler(lambda: None))  # An unknown Alt key types nothing.
        keys.add("c-r", filter=drafting)(_handler(self._draft.search))
        keys.add("backspace", filter=drafting)(_handler(self._draft.backspace))
        for number in range(1, 10):
            numbered = Condition(partial(self._is_a_choice, number))
            keys.add(str(number), filter=numbered)(_handler(partial(self._choose, number)))
        keys.add(Keys.BracketedPaste)(self._paste)
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys

    def _background_or_left(self) -> None:
        session = self._driver.session
        if not (session and session.workspace.shell.send_to_background()):
            self.buffer.cursor_left()

    def _is_a_choice(self, number: int) -> bool:
        dialog = self.asking
        return dialog is not None and dialog.takes_one_key and number <= len(dialog.question.choices)

    def _choose(self, number: int) -> None:
        if self.dialog:
            self._answer(Answer(self.dialog.question.choices[number - 1].id))

    def _enter(self) -> None:
        draft = self._draft
        if self.buffer.document.char_before_cursor == "\\" and self.buffer.cursor_position > 0:
            self.buffer.delete_before_cursor()
            self._new_line()
        elif self.asking:
            answer = self.asking.answer()
            if answer:
                self._answer(answer)
        elif draft.searching and not self.menu.chosen:
            draft.close_menu()
        elif not self.menu.chosen or draft.complete():
            self._send()

    def _send(self, *, later: bool = False) -> None:
        if self._draft.buffer.text.strip():
            message = self._draft.take()
            get_app().vi_state.input_mode = InputMode.INSERT
            self._sent = True
            self._expecting = bool(split_command(message.text)) and not self._driver.busy
            self._driver.send(message, later=later)

    def _answer(self, answer: Answer) -> None:
        dialog = self.dialog
        if dialog:
            self._sent = True
            self._expecting = dialog.question.kind != "approval"
            self.dialog = None
            self._driver.answer(dialog.question, answer)

    def _tab(self) -> None:
        if self.asking:
            self.menu.move(1)
        elif self.menu.options:
            self._draft.complete()
        elif self._driver.busy:
            self._send(later=True)

    def _new_line(self) -> None:
        self.buffer.insert_text("\n")

    def _paste(self, event: KeyPressEvent) -> None:
        if self.asking and not self.asking.question.optional:
            self.buffer.insert_text(clean_paste(event.data))
        else:
            self._draft.paste(event.data)

    def _paste_image(self) -> None:
        async def attach() -> None:
            self._draft.add_image(await clipboard_image())

        if not self.asking:
            get_app().create_background_task(attach())

    def _up(self) -> None:
        if self.menu.options:
            self.menu.move(-1)
        elif self.asking or self.buffer.text or not self._driver.take_back_last():
            self.buffer.auto_up()
            self._draft.close_menu()

    def _down(self) -> None:
        if self.menu.options:
            self.menu.move(1)
        else:
            self.buffer.auto_down()
            self._draft.close_menu()

    def _edit(self) -> None:
        if not self.asking:
            self._draft.replace(self._draft.unfolded(self.buffer.text))
        if not self.asking or self.asking.question.kind != "secret":
            self.buffer.open_in_editor()

    def _next_mode(self) -> None:
        """`yolo` joins the cycle only once the user has chosen it by name."""
        session = self._driver.session
        if self.dialog or self.menu.options:  # The status line is hidden, so the change would be unseen.
            self.menu.move(-1)
            return
        if not session:
            return
        self._quit_until = 0.0
        if session.gate.mode not in self._modes:
            self._modes += (session.gate.mode,)
        modes = [mode for mode in self._modes if mode not in session.gate.settings.disable_modes]
        session.gate.mode = modes[(modes.index(session.gate.mode) + 1) % len(modes)]
        session.refresh()

    def _escape(self) -> None:
        if self.asking and self.asking.question.kind != "approval":
            self._answer(Answer())
        elif not self.asking and (self.menu.options or self._draft.searching):
            self._draft.close_menu()
        elif self._leaves_insert_mode():
            get_app().key_processor.feed(KeyPress(Keys.Escape, "\x1b"), first=True)
        elif self._driver.busy or self.dialog or self.buffer.text:
            self._driver.interrupt()
        elif time.monotonic() < self._rewind_until:
            self._rewind_until = 0.0
            self._sent = self._expecting = True
            self._driver.send(Message("/rewind"))
        else:
            self._rewind_until = time.monotonic() + REWIND_SECONDS

    def _leaves_insert_mode(self) -> bool:
        """With vi's keys, Esc is the editor's while there is text to edit."""
        return vi_mode() and not vi_navigation_mode() and bool(self.buffer.text) and not self.asking

    def _cancel(self) -> None:
        if self.buffer.text or self._draft.searching:
            self.buffer.text = ""  # Ctrl+_ brings it back
            get_app().vi_state.input_mode = InputMode.INSERT
            self._draft.close_menu()
        elif self.quitting:
            self._driver.leave()
        else:
            self._quit_until = time.monotonic() + QUIT_SECONDS
            self._driver.interrupt()
            if not self._driver.busy:
                self._answer(Answer())

    def _delete_or_leave(self) -> None:
        if self.buffer.text:
            self.buffer.delete()
        else:
            self._driver.leave()


def _handler(action: Callable[[], object]) -> Callable[[KeyPressEvent], None]:
    def handle(_event: KeyPressEvent) -> None:
        action()

    return handle
