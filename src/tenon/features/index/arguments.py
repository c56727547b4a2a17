"""The arguments of the index's tools and commands."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from tenon.core.arguments import Flag, Positional

RESULTS = 10
CANDIDATES = 300
"""How many hits each way of searching offers for ranking, and so the most that a search can show."""


class SearchArgs(Struct, frozen=True):
    query: Annotated[list[str], Positional("QUERY", prose=True)]
    path: Annotated[str, Flag()] = ""
    limit: Annotated[int, Meta(ge=1, le=CANDIDATES), Flag("N")] = RESULTS
    semantic: bool = False


class _IndexVerb(Struct, frozen=True):
    advice: ClassVar = "It works on the current folder; --cwd FOLDER names another."


class BuildOptions(_IndexVerb, frozen=True):
    ext: Annotated[list[str], Flag("LIST")] = []
    semantic: bool = False


class ReindexArgs(BuildOptions, frozen=True):
    folder: str = ""


class IndexStatus(_IndexVerb, frozen=True, tag="status"):
    pass


class BuildIndex(BuildOptions, frozen=True, tag="build"):
    pass


class WatchIndex(BuildOptions, frozen=True, tag="watch"):
    pass


class ConfigureIndex(Struct, frozen=True, tag="config"):
    key: str = ""
    values: Annotated[list[str], Positional("VALUE")] = []


class PruneIndex(_IndexVerb, frozen=True, tag="prune"):
    pass


class ClearIndex(_IndexVerb, frozen=True, tag="clear"):
    pass


IndexArgs = IndexStatus | BuildIndex | WatchIndex | ConfigureIndex | PruneIndex | ClearIndex


class OutlineArgs(Struct, frozen=True):
    path: str = ""
    name: Annotated[str, Flag()] = ""
    tokens: Annotated[int, Meta(ge=100), Flag("N")] = 2000


class CodeSearchArgs(Struct, frozen=True):
    query: str
    path: str = ""
