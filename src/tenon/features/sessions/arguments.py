"""The forms of `/sessions` and `/queue`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tenon.core.arguments import Flag, Positional

LISTED = 50

Format = Annotated[Literal["md", "json"] | None, Flag()]


class ListSessions(Struct, frozen=True, tag="list"):
    all: bool = False
    limit: Annotated[int, Meta(ge=1), Flag("N")] = LISTED


class ShowSession(Struct, frozen=True, tag="show"):
    id: str
    format: Format = None


class ExportSession(Struct, frozen=True, tag="export"):
    id: str
    file: str = ""
    format: Format = None


class DeleteSessions(Struct, frozen=True, tag="delete"):
    ids: Annotated[list[str], Positional("ID")]


class RecoverSessions(Struct, frozen=True, tag="recover"):
    ids: Annotated[list[str], Positional("ID")] = []


SessionsArgs = ListSessions | ShowSession | ExportSession | DeleteSessions | RecoverSessions


class ListQueued(Struct, frozen=True, tag="list"):
    pass


class RemoveQueued(Struct, frozen=True, tag="remove"):
    which: Annotated[str, Positional("N | all")] = ""
