"""The forms of `/plugins`."""

from typing import Annotated, Literal

from msgspec import Struct

from tenon.core.arguments import Flag, Positional


class ListPlugins(Struct, frozen=True, tag="list"):
    pass


class CheckPlugins(Struct, frozen=True, tag="doctor"):
    pass


class InstallPlugin(Struct, frozen=True, tag="install"):
    source: Annotated[str, Positional("SOURCE")]
    names: Annotated[list[str], Positional("NAME")] = []
    ref: Annotated[str, Flag("REF")] = ""
    yes: bool = False


class Marketplaces(Struct, frozen=True, tag="marketplace"):
    verb: Literal["list", "add"] = "list"
    source: str = ""


class RemovePlugin(Struct, frozen=True, tag="remove"):
    id: str


PluginsArgs = ListPlugins | CheckPlugins | InstallPlugin | Marketplaces | RemovePlugin
