"""What a tool or a command gives the screen, apart from the text that it gives the model.

Every string here is plain text, except `Markdown.text`.
"""

from typing import Literal

from msgspec import Struct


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


class Step(Struct, frozen=True):
    """One simple command inside a shell script, with its own exit status, whatever pipe or `||` surrounded it."""

    command: str
    exit: int


class Ran(_Detail, frozen=True):
    """How a shell command ended. `exit` is None if it was stopped or still runs."""

    command: str
    exit: int | None
    seconds: float
    steps: list[Step] = []


class Todo(Struct, frozen=True):
    text: str
    status: Literal["pending", "active", "done"] = "pending"


class Todos(_Detail, frozen=True):
    items: list[Todo]


Detail = Plain | Markdown | Table | Diff | Ran | Todos
