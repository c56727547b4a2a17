"""Events as rows of the scrollback."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from tenon.core.details import Detail, Diff, Markdown, Plain, Ran, Table, Todos, as_text
from tenon.core.events import (
    Entered,
    Event,
    Notice,
    Prompted,
    Question,
    Replied,
    Result,
    Shown,
    TextDelta,
    ToolFinished,
    Undone,
)
from tenon.core.text import plural
from tenon.engine.commands import split_command
from tenon.frontends.terminal import blocks
from tenon.frontends.terminal.activity import Activity
from tenon.frontends.terminal.calls import call_rows, looks_row, script_rows
from tenon.frontends.terminal.layout import MARGIN, TextLayout
from tenon.frontends.terminal.scrollback import Row, Scrollback
from tenon.frontends.terminal.wording import attached, duration

if TYPE_CHECKING:
    from tenon.frontends.terminal.markdown import MarkdownStream

PROMPT_ROWS = 20
SCRIPT_ROWS = 10
REPLAYED_ROWS = 80
REPLAYED_OUTPUT_ROWS = 10
"""How much of a command's output a resume shows, so that one `/help` cannot push the turns out of view."""
DIFF_ROWS = 60
OUTPUT_ROWS = {"ok": 3, "error": 10}
"""How much of the end of a command's output stays on the screen."""
THOUGHT_CHARACTERS = 400
"""How much of folded reasoning shows while it streams."""
FOLDS = 100
_LEVELS = {"info": (MARGIN, "dim"), "warning": ("! ", "doubt"), "error": ("✗ ", "bad")}


class Transcript:
    def __init__(self, layout: TextLayout, scrollback: Scrollback) -> None:
        self._layout = layout
        self._scrollback = scrollback
        self.activity = Activity(layout)
        self.fold_thoughts = False
        self.diff_seen: str | None = None
        """The call whose diff an approval has already put in the scrollback."""
        self._stream: MarkdownStream | None = None
        self._thought: list[str] = []
        self._thought_began = 0.0
        self._streamed = False
        self._replies: set[str] = set()
        self._output_text = ""
        self._replaying = False
        self._own_command = False
        """A `!command` runs."""
        self._attaching = False
        """A prompt's mentions are being read. One row will name them all."""
        self._looks: list[ToolFinished] = []
        """The latest calls, which only read, and will share a row."""
        self._undone: list[int] = []
        self._folds: deque[tuple[str, Callable[[], list[Row]]]] = deque(maxlen=FOLDS)

    def replay(self, events: Iterable[Event]) -> None:
        """Show stored events, of whose rows only the last stay in view."""
        start = self._scrollback.waiting
        live = self.activity  # It times the command that asked for the replay, and no stored turn.
        self.activity = Activity(self._layout)
        self._replaying = True
        try:
            for event in events:
                self.show(event)
        finally:
            self.activity = live
            self._replaying = self._own_command = self._attaching = False
        self._end_looks()
        earlier = self._scrollback.withdraw(start, keep=REPLAYED_ROWS, marker=self._more("earlier rows"))
        if earlier:
            self._folds.append(("Earlier in this conversation", lambda: earlier))

    def show(self, event: Event) -> None:
        if _interrupts_looking(event):
            self._end_looks()
        match event:
            case Undone(turns):
                self._undone = turns
            case ToolFinished():
                self._call(event)
            case Notice(text, level) if not event.agent or level != "info":
                mark, style = _LEVELS[level]
                text = f"{event.agent}: {text}" if event.agent else text
                self._scrollback.add(self._layout.wrap((text, style), (mark, style)), "line")
            case Shown():
                self._shown(event)
            case _ if event.agent:
                pass
            case Entered(text):
                self._entered(text)
            case Prompted():
                self._prompted(event)
            case TextDelta(text, reasoning):
                (self._think if reasoning else self._say)(text)
            case Replied():
                self._replied(event)
            case Result():
                self._result(event)
        self.activity.note(event)

    def detail(self, detail: Detail) -> list[Row]:
        match detail:
            case Markdown(text):
                return self._markdown(text)
            case Table():
                return blocks.table(self._layout, detail)
            case Diff():
                return self._diff(detail)
            case Todos(items):
                return blocks.todos(self._layout, items)
        text = as_text(detail).strip("\n")
        if text:
            return self._layout.wrap(text)
        return []

    def preview(self) -> list[Row]:
        """The end of the reply, or the row of the latest reads, which may still change."""
        if self._looks:
            rows = self._looks_rows()
            kind = "line"
        elif self._stream:
            rows = self._stream.preview()
            kind = "thought" if self._thought else "reply"
        else:
            tail = " ".join("".join(self._thought[-THOUGHT_CHARACTERS:])[-THOUGHT_CHARACTERS:].split())
            rows = self._layout.wrap((tail, "thought"))[-2:] if tail else []
            kind = ""
        if not rows or self._scrollback.joins(kind):
            return rows
        return [[], *rows]

    def unfold(self) -> None:
        """Print the latest thing that was cut short, then the one before it, and so on."""
        self._end_looks()
        if self._folds:
            title, rows = self._folds.pop()
            self._scrollback.add([self._layout.line(MARGIN, (title, "strong")), *rows()])
        else:
            self._scrollback.add(self._layout.wrap(("Nothing more is folded.", "dim")))

    def _shown(self, shown: Shown) -> None:
        text = as_text(shown.detail)
        if shown.final and text.strip() in self._replies:
            return
        if text != self._output_text or not self._own_command:  # Its call has shown that, without the model's notes.
            self._scrollback.add(self._command_output(self.detail(shown.detail)))
        self._output_text = text

    def _command_output(self, rows: list[Row]) -> list[Row]:
        if self._replaying:
            return self._folded(rows, REPLAYED_OUTPUT_ROWS, "the command's output")
        return rows

    def _entered(self, text: str) -> None:
        """A slash command may be entered during a turn, so it says nothing about that turn."""
        is_shell = text.startswith("!")
        if is_shell or not split_command(text):
            self._own_command = is_shell
            self._attaching = not is_shell
        self._prompt(text)

    def _prompt(self, text: str) -> None:
        if text.strip():
            rows = self._layout.wrap((text, "strong"), ("> ", "chosen"))
            self._scrollback.add(self._folded(rows, PROMPT_ROWS, "your message"))

    def _prompted(self, prompt: Prompted) -> None:
        layout = self._layout
        self._attaching = False
        if prompt.steer:
            self._prompt(prompt.text)
        texts = [f"{each.label}\n{each.text}" for each in prompt.contents if each.text]
        if texts:
            self._folds.append(("Attached", lambda: layout.wrap("\n\n".join(texts))))
        if prompt.attachments:
            hint = " · Ctrl+O shows it" if texts else ""
            self._scrollback.add(layout.wrap((attached(prompt) + hint, "dim")), "line")

    def _diff(self, diff: Diff, *, named: bool = True) -> list[Row]:
        from tenon.frontends.terminal.diffs import diff_rows  # Its lexers would slow the start.

        return diff_rows(self._layout, diff, named=named)

    def _open_stream(self, style: str = "") -> "MarkdownStream":
        from tenon.frontends.terminal.markdown import MarkdownStream  # its parsers would slow the start

        return MarkdownStream(self._layout, style)

    def _markdown(self, text: str, style: str = "") -> list[Row]:
        stream = self._open_stream(style)
        return stream.feed(text) + stream.finish()

    def _think(self, text: str) -> None:
        if not self._thought:
            self._end_stream()
            self._thought_began = time.monotonic()
            self._stream = None if self.fold_thoughts else self._open_stream("thought")
        self._thought.append(text)
        if self._stream:
            self._scrollback.add(self._stream.feed(text), "thought")

    def _say(self, text: str) -> None:
        if self._thought or not self._stream:
            self._end_stream()
        self._stream = self._stream or self._open_stream()
        self._streamed = True
        self._scrollback.add(self._stream.feed(text), "reply")

    def _end_stream(self) -> None:
        if self._stream:
            self._scrollback.add(self._stream.finish(), "thought" if self._thought else "reply")
            self._scrollback.end_block("reply")
        elif thought := "".join(self._thought).strip():
            seconds = time.monotonic() - self._thought_began
            label = f"Thought for {duration(seconds)}" if seconds >= 1 else "Thought"
            self._scrollback.add([self._layout.line(MARGIN, (label, "thought"), (" · Ctrl+O shows it", "dim"))], "line")
            self._folds.append((label, lambda: self._markdown(thought, "thought")))
        self._stream = None
        self._thought = []

    def _replied(self, reply: Replied) -> None:
        self._attaching = False
        self._end_stream()
        if not reply.discarded:
            self._replies.add(reply.text.strip())
            if not self._streamed and reply.text:
                self._scrollback.add(self._markdown(reply.text))
        elif self._streamed:
            self.show(Notice("The reply above broke off and does not count.", "warning"))
        self._streamed = False

    def _call(self, call: ToolFinished) -> None:
        """A subagent's reading passes in the live area; what it changed, ran or was refused is kept."""
        detail = call.detail
        is_passing = call.agent and call.status != "refused" and (call.read_only or not isinstance(detail, Diff | Ran))
        if isinstance(detail, Todos) or is_passing or (self._attaching and call.status == "ok"):
            return
        if call.read_only:
            self._looks.append(call)
            return
        self._end_looks()
        self._add_call(call)

    def _add_call(self, call: ToolFinished) -> None:
        detail = call.detail
        title = f"{call.name} {call.title}"
        rows = call_rows(self._layout, call)
        changes: list[Row] = []
        if call.agent:
            pass
        elif self._own_command:
            self._output_text = call.text
            rows += self._command_output(self.detail(Plain(call.output)))
        elif isinstance(detail, Ran):
            rows += self._folded(script_rows(self._layout, call), SCRIPT_ROWS, title)
            rows += self._output(call.output, OUTPUT_ROWS.get(call.shown_status, 0), title)
        elif isinstance(detail, Diff) and call.id != self.diff_seen:
            changes = self._diff(detail, named=False)
        elif isinstance(detail, Markdown | Plain | Table):
            rows += self._folded(self.detail(detail), DIFF_ROWS, title)
        if isinstance(detail, Ran) and detail.diff and not call.agent:
            changes = self._diff(Diff(detail.diff))
        self._scrollback.add(rows + self._folded(changes, DIFF_ROWS, title), "line")
        if changes:
            self._scrollback.end_block("line")

    def _looks_rows(self) -> list[Row]:
        if len(self._looks) == 1:
            return call_rows(self._layout, self._looks[0])
        return [looks_row(self._layout, self._looks)]

    def _end_looks(self) -> None:
        looks = self._looks
        if len(looks) == 1:
            self._add_call(looks[0])
        elif looks:
            self._scrollback.add(self._looks_rows(), "line")
            self._folds.append(("Looked at", lambda: [row for call in looks for row in self._unfolded_look(call)]))
        self._looks = []

    def _unfolded_look(self, call: ToolFinished) -> list[Row]:
        rows = call_rows(self._layout, call)
        lines = blocks.output_lines(call.output)
        if lines and isinstance(call.detail, Ran):
            rows += self._layout.wrap(("\n".join(lines), "dim"))
        return rows

    def _output(self, text: str, limit: int, title: str) -> list[Row]:
        layout = self._layout
        lines = blocks.output_lines(text)
        rows = [layout.line(MARGIN, (line, "dim")) for line in lines[max(len(lines) - limit - 1, 0) :]]
        if lines:
            self._folds.append((title, lambda: layout.wrap("\n".join(lines))))
        if len(lines) > limit + 1:
            rows[0] = self._more(plural(len(lines) - limit, "earlier line"))
        return rows

    def _folded(self, rows: list[Row], limit: int, title: str) -> list[Row]:
        if len(rows) <= limit + 1:
            return rows
        self._folds.append((f"The rest of {title}", lambda: rows[limit:]))
        return [*rows[:limit], self._more(plural(len(rows) - limit, "more line"))]

    def _more(self, what: str) -> Row:
        return self._layout.line(MARGIN, (f"… {what} · Ctrl+O shows them", "dim"))

    def _result(self, result: Result) -> None:
        self._end_stream()
        if result.status == "done" and result.text != self._output_text and result.text.strip() not in self._replies:
            self._scrollback.add(self._markdown(result.text) if result.text else [])  # a panel's or a pipeline's answer
        self._scrollback.add(blocks.todos(self._layout, self.activity.plan))
        if result.error:
            self.show(Notice(result.error, "warning" if result.status in ("blocked", "limit") else "error"))
        elif result.status == "interrupted":
            self.show(Notice("Interrupted.", "warning"))
        self._scrollback.add(blocks.receipt(self._layout, result, result.seconds, undone=result.turn in self._undone))
        self._replies = set()
        self._output_text = ""
        self._streamed = self._own_command = self._attaching = False


def _interrupts_looking(event: Event) -> bool:
    """Whether it puts something on the screen, so that reads before and after it cannot share a row."""
    if isinstance(event, Replied | TextDelta):
        return bool(event.text.strip()) and not event.agent
    return isinstance(event, Entered | Prompted | Notice | Shown | Question | Result)
