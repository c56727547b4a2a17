"""The live area: what is happening now. None of it reaches the scrollback."""

import time
from collections import Counter

from msgspec import Struct

from tenon.core.details import Todo, Todos
from tenon.core.events import (
    Event,
    Progress,
    Result,
    Status,
    TextDelta,
    ToolFinished,
    ToolOutput,
    ToolStarted,
)
from tenon.core.text import plural
from tenon.frontends.terminal.blocks import output_lines, todos
from tenon.frontends.terminal.layout import MARGIN, TextLayout, words
from tenon.frontends.terminal.scrollback import Row
from tenon.frontends.terminal.wording import duration

OUTPUT_LINES = 6
OUTPUT_CHARACTERS = 4000
TODO_LINES = 5
BAR = 16
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧"


class _Call(Struct):
    name: str
    title: str
    output: str = ""


class Activity:
    def __init__(self, layout: TextLayout) -> None:
        self._layout = layout
        self.began: float | None = None
        """When the turn in progress began."""
        self.plan: list[Todo] = []
        self.calls: dict[str, _Call] = {}
        self._agents: dict[str, str] = {}
        """What each running subagent is doing."""
        self._agent_calls: Counter[str] = Counter()
        self._progress: tuple[Progress, float] | None = None
        self._thinking = False

    @property
    def moving(self) -> bool:
        return self.began is not None or bool(self._agents)

    def note(self, event: Event) -> None:
        if event.agent:
            self._note_agent(event.agent, event)
            return
        if not isinstance(event, Status):
            self._progress = None
            if isinstance(event, Progress) and not (event.total and event.done == event.total):
                self._progress = event, time.monotonic()
            self._thinking = isinstance(event, TextDelta) and event.reasoning
        match event:
            case Status(busy=True) if self.began is None:
                self.began = time.monotonic()
            case ToolStarted(id, name, title):
                self.calls[id] = _Call(name, title)
            case ToolOutput(id, text) if call := self.calls.get(id):
                call.output = (call.output + text)[-OUTPUT_CHARACTERS:]
            case ToolFinished(id, detail=detail):
                self.calls.pop(id, None)
                self.plan = detail.items if isinstance(detail, Todos) else self.plan
            case Result():
                self.began = None
                self.plan = []
                self.calls.clear()

    def _note_agent(self, agent: str, event: Event) -> None:
        match event:
            case Status(busy=False):
                self._agents.pop(agent, None)
                del self._agent_calls[agent]
            case Status():
                self._agents.setdefault(agent, "starting")
            case ToolStarted(_, name, title):
                self._agents[agent] = f"{name} {title}"
                self._agent_calls[agent] += 1
                if self._progress and not self._progress[0].total:  # it was about getting the subagent started
                    self._progress = None
            case TextDelta(reasoning=reasoning):
                self._agents[agent] = "thinking" if reasoning else "writing"
            case Progress(text):
                self._agents[agent] = text

    def work(self) -> list[Row]:
        """The calls in progress with the end of their output, and one row for each subagent."""
        layout = self._layout
        rows = []
        for call in self.calls.values():
            rows.append(layout.line(("● ", "accent"), (call.name, "strong"), f" {call.title}"))
            rows += [layout.line(MARGIN, (line, "dim")) for line in output_lines(call.output)[-OUTPUT_LINES:]]
        for agent, doing in self._agents.items():
            calls = self._agent_calls[agent]
            if calls:
                count = f" · {plural(calls, 'call')}"
            else:
                count = ""
            rows.append(layout.line(MARGIN, ("↳ ", "accent"), agent, (f"  {doing}", "dim"), end=(count, "dim")))
        return rows

    def summary(self) -> list[Row]:
        """The spinner's row, and the part of the plan that is in hand."""
        if self.began is None:
            return []
        now = time.monotonic()
        if self._progress:
            doing = self._progress[0].text
            extent = self._extent(*self._progress)
        else:
            doing = "Thinking" if self._thinking else "Working"
            extent = ""
        done = sum(item.status == "done" for item in self.plan)
        facts = [
            *([duration(now - self.began)] if now - self.began >= 1 else []),
            *([f"{done} of {len(self.plan)} done"] if self.plan else []),
            "Esc interrupts",
        ]
        spinner = _SPINNER[int(now * 10) % len(_SPINNER)]
        first = next((number for number, item in enumerate(self.plan) if item.status != "done"), len(self.plan))
        start = max(min(first - 1, len(self.plan) - TODO_LINES), 0)
        ending = words(extent, (f"  {' · '.join(facts)}", "dim"))
        return [
            self._layout.line((f"{spinner} ", "accent"), doing, end=ending),
            *todos(self._layout, self.plan[start : start + TODO_LINES]),
        ]

    @staticmethod
    def _extent(progress: Progress, since: float) -> str:
        """How far it has got, in words that follow its text."""
        if progress.total:
            share = min((progress.done or 0) / progress.total, 1)
            return f" {'━' * int(share * BAR):─<{BAR}} {share:.0%}"
        if progress.done:
            return f", {plural(progress.done, 'line')}"
        if progress.seconds and (left := since + progress.seconds - time.monotonic()) >= 1:
            return f" ({duration(left)} left)"
        return ""
