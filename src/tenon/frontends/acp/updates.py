"""A Session's events as the protocol's updates."""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from acp import schema

from tenon.core.details import Detail, Diff, Markdown, Ran, Todos, as_text
from tenon.core.events import (
    Attached,
    Entered,
    Event,
    Notice,
    Progress,
    Prompted,
    Queue,
    Replied,
    Result,
    Shown,
    Status,
    TextDelta,
    ToolFinished,
    ToolOutput,
    ToolStarted,
    Undone,
)
from tenon.core.receipt import describe
from tenon.core.text import printable
from tenon.engine import Session
from tenon.frontends.acp.options import config_options
from tenon.transcript.replay import find_image

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent

LIVE_CHARACTERS = 4_000
LIVE_SECONDS = 0.2
"""An update replaces a call's whole content, so live output is sent as a bounded tail, and not too often."""
_KINDS: dict[str, Literal["read", "edit", "search", "execute", "fetch", "think"]] = {
    "read": "read",
    "outline": "read",
    "write": "edit",
    "edit": "edit",
    "apply_patch": "edit",
    "rename_symbol": "edit",
    "bash": "execute",
    "verify": "execute",
    "search": "search",
    "code_search": "search",
    "web_fetch": "fetch",
    "web_search": "fetch",
    "todo": "think",
}
_STEPS: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "active": "in_progress",
    "done": "completed",
}


class Translator:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._mode: str = session.gate.mode
        self._model = session.model_name
        self._undone: list[int] = []
        self._waiting: set[str] = set()
        self._streamed = False
        self._progress = ""
        self._last_call: ToolFinished | None = None
        self._running: dict[str, tuple[str, float]] = {}
        """For each call that has started, the tail of its output and when that was last sent."""

    @staticmethod
    def call_id(id: str, agent: str | None) -> str:
        return f"{agent}:{id}" if agent else id

    def commands(self) -> Update:
        return schema.AvailableCommandsUpdate(
            available_commands=[
                schema.AvailableCommand(
                    name=name,
                    description=command.help,
                    input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.usage))
                    if command.usage
                    else None,
                )
                for name, command in self._session.registry.commands.items()
                if name != "!"
            ]
        )

    def updates(self, event: Event, *, replayed: bool) -> Iterator[Update]:
        match event:
            case ToolStarted():
                yield self._start(event)
            case ToolOutput():
                yield from self._output(event)
            case ToolFinished():
                yield from self._finish(event)
            case Notice(text, level):
                yield _message(_verbatim(text if level == "info" else f"{level}: {text}"))
            case _ if event.agent:
                pass  # a subagent's own words come back as the result of the call that started it
            case Entered() | Prompted() | Queue() | Undone():
                yield from self._users_part(event, replayed=replayed)
            case TextDelta(text, reasoning=True):
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text))
            case TextDelta(text):
                self._streamed = True
                yield _message(text)
            case Replied():
                yield from self._end_of_reply(event)
            case Progress(text) if text != self._progress:
                self._progress = text
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{text}\n"))
            case Shown(Todos() as todos, final=False):
                yield _plan(todos)
            case Shown(detail):
                yield self._shown(detail)
            case Status():
                yield from self._status(event)
            case Result():
                yield from self._end_of_turn(event, replayed=replayed)

    def _shown(self, detail: Detail) -> Update:
        if isinstance(detail, Markdown):
            return _message(f"{detail.text}\n\n")
        text = as_text(detail)
        call = self._last_call
        if call and call.text == text:  # A `!command` gives what the model got, with the notes meant for it.
            text = "\n".join(filter(None, [call.output, call.summary]))
        return _message(_verbatim(text))

    def _users_part(self, event: Event, *, replayed: bool) -> Iterator[Update]:
        """The editor shows what it sends itself, so that is given only in a replay."""
        match event:
            case Entered(text) if replayed:
                yield _users(text)
            case Prompted(text, _, steer, contents) if replayed:
                if steer:
                    yield _users(text)
                yield from map(self._attachment, contents)
            case Queue(messages):
                for message in messages:
                    if message.id not in self._waiting:
                        self._waiting.add(message.id)
                        yield _message(_verbatim(f"Not sent: {message.text}\n/queue remove takes it back."))
            case Undone(turns):
                self._undone = turns

    def _attachment(self, attached: Attached) -> Update:
        image = attached.image and find_image(self._session.log, attached.image)
        if not image:
            return _users(_verbatim(f"{attached.label}\n{attached.text}"))
        block = schema.ImageContentBlock(mime_type=image.media_type, data=b64encode(image.data).decode())
        return schema.UserMessageChunk(content=block)

    def _end_of_reply(self, reply: Replied) -> Iterator[Update]:
        if reply.discarded and self._streamed:
            yield _message(_verbatim("That reply broke off, and is void."))
        elif reply.text:
            yield _message("\n\n" if self._streamed else f"{reply.text}\n\n")
        self._streamed = False

    def _end_of_turn(self, result: Result, *, replayed: bool) -> Iterator[Update]:
        if result.receipt:
            lines = [line.text for line in describe(result.receipt)]
        else:
            lines = []
        if lines:
            label = "receipt, since undone" if result.turn in self._undone else "receipt"
            lines[0] = f"{label}: {lines[0]}"
        is_requests_error = not replayed and result.status in ("error", "usage")
        if result.error and not is_requests_error:
            lines.append(result.error)
        if lines:
            yield _message(_verbatim("\n".join(lines)))

    def _status(self, status: Status) -> Iterator[Update]:
        if (status.mode, self._session.model_name) != (self._mode, self._model):
            self._model = self._session.model_name
            yield schema.ConfigOptionUpdate(config_options=config_options(self._session))
        if status.mode != self._mode:
            self._mode = status.mode
            yield schema.CurrentModeUpdate(current_mode_id=status.mode)
        if status.context_window:
            spent = status.usage.cost_usd
            cost = None if spent is None else schema.Cost(amount=spent, currency="USD")
            yield schema.UsageUpdate(used=status.context_used, size=status.context_window, cost=cost)

    def _start(self, call: ToolStarted) -> Update:
        id = self.call_id(call.id, call.agent)
        self._running[id] = "", 0.0
        return schema.ToolCallStart(
            tool_call_id=id,
            title=" ".join(filter(None, (call.agent and f"{call.agent}:", call.name, call.title))),
            kind=_KINDS.get(call.name, "other"),
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path) for path in dict.fromkeys(call.paths)],
            raw_input=call.args,
        )

    def _output(self, output: ToolOutput) -> Iterator[Update]:
        id = self.call_id(output.id, output.agent)
        now = time.monotonic()
        if id in self._running:
            tail, sent = self._running[id]
            tail = (tail + output.text)[-LIVE_CHARACTERS:]
            due = now - sent >= LIVE_SECONDS
            self._running[id] = tail, now if due else sent
            if due:
                yield schema.ToolCallProgress(tool_call_id=id, content=[text_content(tail)])

    def _finish(self, call: ToolFinished) -> Iterator[Update]:
        id = self.call_id(call.id, call.agent)
        root = self._session.root
        if id not in self._running:
            yield self._start(ToolStarted(call.id, call.name, call.title, agent=call.agent))
        del self._running[id]
        self._last_call = call
        if isinstance(call.detail, Diff) and call.detail.path:
            diff = call.detail
        else:
            diff = None
        yield schema.ToolCallProgress(
            tool_call_id=id,
            status="completed" if call.shown_status == "ok" else "failed",
            content=list(contents(diff, root)) if diff else [text_content(_output_of(call))],
            locations=[schema.ToolCallLocation(path=str(root / diff.path), line=_first_line(diff))] if diff else None,
        )
        if isinstance(call.detail, Todos) and not call.agent:
            yield _plan(call.detail)


def _output_of(call: ToolFinished) -> str:
    if isinstance(call.detail, Ran):
        return "\n".join(filter(None, [call.output, call.summary if call.status != "ok" else "", call.detail.diff]))
    return call.output or call.summary


def _users(text: str) -> Update:
    return schema.UserMessageChunk(content=schema.TextContentBlock(text=text))


def _plan(todos: Todos) -> Update:
    entries = [
        schema.PlanEntry(content=item.text, priority="medium", status=_STEPS[item.status]) for item in todos.items
    ]
    return schema.AgentPlanUpdate(entries=entries)


def contents(detail: Detail, root: Path) -> list[Content]:
    """The protocol's diffs are old and new text, so each hunk of one file's diff becomes one."""
    if not (isinstance(detail, Diff) and detail.path):
        return [text_content(as_text(detail))]
    header, *hunks = re.split(r"(?m)^@@.*\n", detail.text)
    return [
        schema.FileEditToolCallContent(
            path=str(root / detail.path),
            old_text=None if "--- /dev/null" in header else _side(hunk, "-"),
            new_text=_side(hunk, "+"),
        )
        for hunk in hunks
    ]


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line[:1] in (" ", sign))


def _first_line(diff: Diff) -> int | None:
    start = re.search(r"(?m)^@@ -\S+ \+(\d+)", diff.text)
    return int(start[1]) if start else None


def text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=_verbatim(text)))


def _message(markdown: str) -> Update:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=markdown))


def _verbatim(text: str) -> str:
    """Editors draw all text as Markdown, so plain text goes in a fence that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"\n{fence}\n{printable(text).rstrip()}\n{fence}\n\n"
