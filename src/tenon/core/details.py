"""What a tool or a command gives the screen, apart from the text that it gives the model.

Every string here is plain text, except `Markdown.text`.
"""

import re
from typing import Literal

from msgspec import Struct

_QUESTION = r"(\[\[?|\(\(|!|(e?grep|rg|test|diff|cmp|which|type|command -v|read|pgrep|git (grep|diff))\b)"
"""Commands whose status is an answer, and no failure."""


class _Detail(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    pass


class Plain(_Detail, frozen=True):
    text: str


class Markdown(_Detail, frozen=True):
    text: str


class Table(_Detail, frozen=True):
    columns: list[str]
    rows: list[list[str]]
    title: str = ""


class Diff(_Detail, frozen=True):
    """A unified diff, of one file if `path` is set."""

    text: str
    path: str = ""


_ASKING = (
    *("grep ", "egrep ", "fgrep ", "rg ", "git grep ", "pgrep ", "which ", "command -v "),
    *("diff ", "cmp ", "git diff ", "test ", "[ ", "[[ "),
)
"""The commands whose exit status 1 means no."""


class Step(Struct, frozen=True, omit_defaults=True):
    """One simple command inside a shell script, with its own exit status, whatever pipe or `||` surrounded it."""

    command: str
    exit: int
    folder: str = ""
    """Where it ran, unless that is where the script started."""


class Ran(_Detail, frozen=True):
    """How a shell command ended. `exit` is None if it was stopped or still runs."""

    command: str
    exit: int | None
    seconds: float
    steps: list[Step] = []
    began: dict[str, float] = {}
    """When each of its commands first started, in Unix time, if the shell could tell."""
    diff: str = ""
    """What it did to the project's text files, where somebody was watching."""

    @property
    def answered_no(self) -> bool:
        """Whether it exited 1 only because a search found nothing, or a comparison found a difference."""
        failed = [step for step in self.steps if step.exit] or [Step(self.command, 1)]
        return self.exit == 1 and all(step.exit == 1 and f"{step.command} ".startswith(_ASKING) for step in failed)

    @property
    def concealed_failure(self) -> Step | None:
        """In a script that exited 0, a command that failed behind a pipe, a `;` or an `||`."""
        if self.exit != 0:
            return None
        latest = {step.command: step for step in self.steps}.values()
        failed = [step for step in latest if step.exit and not re.match(_QUESTION, step.command)]
        return failed[-1] if failed else None


class Todo(Struct, frozen=True):
    text: str
    status: Literal["pending", "active", "done"] = "pending"


class Todos(_Detail, frozen=True):
    items: list[Todo]


Detail = Plain | Markdown | Table | Diff | Ran | Todos


def as_text(detail: Detail) -> str:
    """The detail for a pipe, a screen reader or an export."""
    match detail:
        case Table(columns, rows, title):
            lines = [[" ".join(cell.split()) for cell in row] for row in (columns, *rows) if any(row)]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
            return "\n".join([title, *body] if title else body)
        case Todos(items):
            marks = {"pending": "[ ]", "active": "[>]", "done": "[x]"}
            return "\n".join(f"{marks[item.status]} {item.text}" for item in items)
        case Ran(command, status):
            return f"$ {command}" + ("" if status is None else f"\nexit {status}")
        case _:
            return detail.text
