"""The arguments of `read`, `write` and `edit`."""

from msgspec import Struct

from tenon.workspace.textfile import Edit


class ReadArgs(Struct, frozen=True):
    path: str
    offset: int = 1
    limit: int | None = None


class WriteArgs(Struct, frozen=True):
    path: str
    content: str


class EditArgs(Struct, frozen=True):
    path: str
    edits: list[Edit]


class PatchArgs(Struct, frozen=True):
    input: str
