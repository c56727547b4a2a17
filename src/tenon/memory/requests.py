"""What a user can ask of memory: the forms of `/memory`, which the web page uses too."""

from typing import Annotated, ClassVar, Literal, Protocol

from msgspec import Meta, Struct

from tenon.core.arguments import Flag, FreeText, OneOf, Positional
from tenon.core.events import Shown
from tenon.engine import Session
from tenon.store.memory_schema import Kind

Scope = Annotated[Literal["user", "all"] | None, OneOf()]
"""Whose facts: the user's own, or every project's. Unset, it is this project's and the user's."""
KindFlag = Annotated[Kind | None, Flag("KIND")]
Limit = Annotated[int, Meta(ge=1, lt=2**31), Flag("N")]
Words = Annotated[str, FreeText(flags_after=True, unquote=True)]

LISTED = 50
FOUND = 10
_NO_WORDS = "`memory search` finds facts, and `memory forget` erases one."


class ListFacts(Struct, frozen=True, tag="list"):
    advice: ClassVar = _NO_WORDS
    scope: Scope = None
    kind: KindFlag = None
    replaced: bool = False
    limit: Limit = LISTED
    having: Annotated[str, Flag("WORDS")] = ""
    """Only the facts in which each of these starts a word."""


class SearchFacts(Struct, frozen=True, tag="search"):
    query: Words
    scope: Scope = None
    semantic: bool = False
    limit: Limit = FOUND


class ShowFact(Struct, frozen=True, tag="show"):
    id: str
    scope: Scope = None


class AddFact(Struct, frozen=True, tag="add"):
    text: Words
    user: bool = False
    kind: KindFlag = None
    topic: Annotated[str, Flag()] = ""


class EditFact(Struct, frozen=True, tag="edit"):
    id: str
    text: Words
    kind: KindFlag = None


class ForgetFacts(Struct, frozen=True, tag="forget"):
    keys: Annotated[list[str], Positional("ID|PATH_OR_URL")]
    scope: Scope = None
    yes: bool = False


class CountFacts(Struct, frozen=True, tag="stats"):
    advice: ClassVar = _NO_WORDS
    scope: Scope = None


class ClearFacts(Struct, frozen=True, tag="clear"):
    advice: ClassVar = _NO_WORDS
    scope: Scope = None
    kind: KindFlag = None
    yes: bool = False


class LoadDocument(Struct, frozen=True, tag="load"):
    source: Annotated[str, FreeText("PATH_OR_URL", flags_after=True, unquote=True)]
    user: bool = False


class ExportFacts(Struct, frozen=True, tag="export"):
    file: Words = ""
    scope: Scope = None


MemoryRequest = (
    ListFacts
    | SearchFacts
    | ShowFact
    | AddFact
    | EditFact
    | ForgetFacts
    | CountFacts
    | ClearFacts
    | LoadDocument
    | ExportFacts
)


class MemoryService(Protocol):
    """What the memory feature provides."""

    async def __call__(self, session: Session, request: MemoryRequest, /) -> Shown: ...
