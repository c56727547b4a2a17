"""Progress and the receipt, on stderr."""

import os
import sys
import time

from tenon.core.details import as_text
from tenon.core.events import (
    Event,
    Notice,
    Progress,
    Replied,
    Result,
    Shown,
    TextDelta,
    ToolFinished,
    ToolOutput,
    ToolStarted,
)
from tenon.core.receipt import as_lines
from tenon.core.text import one_line, printable
from tenon.engine.meter import dollars

PROGRESS_SECONDS = 5
"""Between the lines of one progress report, where stderr is not a terminal."""
_MARKS = {"ok": "✓", "error": "✗", "refused": "✗", "uncertain": "?"}


class Reporter:
    """On a terminal, one line at the bottom shows what is streaming. `quiet` keeps only warnings and errors."""

    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._terminal = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._live = ""
        self._said = ""
        self._progress = "", 0.0

    def __call__(self, event: Event) -> None:
        who = f"[{event.agent}] " if event.agent else ""
        match event:
            case Notice(text, "warning" | "error" as level):
                self._line(f"tenon: {who}{level}: {text}")
            case Result():
                self._result(event)
            case _ if self._quiet:
                pass
            case Notice(text):
                self._line(who + text)
            case Shown(detail):
                self._line(as_text(detail))
            case Progress():
                self._report(event)
            case TextDelta(text) | ToolOutput(_, text):
                self._draw((self._live + text)[-400:])
            case Replied(text) if not who:
                self._said = text.strip()
            case ToolStarted(_, name, title):
                if self._said:  # a reply that is followed by work was not the answer
                    self._line(self._said)
                    self._said = ""
                self._draw(f"{who}{name} {title} ")
            case ToolFinished(_, name, title, _, summary):
                call = f"{who}{_MARKS[event.shown_status]} {name} {one_line(title, 100)}".rstrip()
                self._line(f"{call} · {summary}" if summary else call)

    def _report(self, progress: Progress) -> None:
        text = progress.text
        if progress.total:
            share = min(1, (progress.done or 0) / progress.total)
            text += f" [{'#' * int(share * 20):<20}] {share:.0%}"
        if self._terminal and progress.total:
            self._draw(text)
        elif progress.text != self._progress[0] or time.monotonic() > self._progress[1] + PROGRESS_SECONDS:
            self._progress = progress.text, time.monotonic()
            self._line(text)

    def _result(self, result: Result) -> None:
        self.clear()
        if result.receipt and not self._quiet:
            self._line(f"receipt: {as_lines(result.receipt)}")
            usage = result.usage
            if usage.prompt:
                self._line(f"  {'tokens':<10}{usage.prompt:,} in, {usage.output:,} out, cost {dollars(usage.cost_usd)}")
        if result.error or result.status == "interrupted":
            self._line(f"tenon: {result.error or 'interrupted'}")

    def _draw(self, text: str) -> None:
        if self._terminal:
            self._live = text
            width = max(os.get_terminal_size(2).columns - 1, 20)
            tail = " ".join(printable(text).split())
            sys.stderr.write(f"\r\x1b[K{tail[-(width if tail.isascii() else width // 2) :]}")
            sys.stderr.flush()

    def clear(self) -> None:
        if self._live:
            self._draw("")

    def _line(self, text: str) -> None:
        self.clear()
        print(printable(text), file=sys.stderr, flush=True)
