"""Everything that the extensions added. A session shares it with its children."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from tenon.config.flags import Additions, SettingFlag
from tenon.core.errors import UsageError
from tenon.core.messages import UserPart
from tenon.core.model import Model
from tenon.core.synonyms import our_tool
from tenon.core.text import did_you_mean
from tenon.core.tools import Tool
from tenon.engine.commands import Command

T = TypeVar("T")


class ToolSource(Protocol):
    """Tools that are not known at start-up, such as an MCP server's."""

    def describe(self) -> str:
        """A line for the description of `use`. It must not wait for anything."""

    async def find(self, name: str) -> Tool[Any] | None: ...

    async def all(self) -> Sequence[Tool[Any]]: ...


class Registry(Struct):
    """`Extension` checks the types of what goes in, so that this need not know sessions and actions."""

    tools: dict[str, Tool[Any]] = {}
    tool_sources: list[ToolSource] = []
    added_commands: dict[str, Command] = {}
    postponed: list[Callable[[], None]] = []
    """The `setup` of each feature that has nothing to add until a command is looked for."""
    flags: list[SettingFlag] = []
    providers: dict[str, Callable[[str], Model]] = {}
    mentions: dict[str, Callable[[Any, str], Awaitable[Sequence[UserPart]]]] = {}
    on_start: list[Callable[[Any], Awaitable[None]]] = []
    hooks: dict[object, list[Any]] = {}
    """By `HookPoint`."""
    services: dict[object, Any] = {}
    """By the type under which they were provided."""
    known: list[str] = []
    """The ids of all features and plugins, whether or not they are `loaded`."""
    loaded: list[str] = []
    warnings: list[str] = []

    def tool(self, name: str) -> Tool[Any] | None:
        return self.tools.get(name) or self.tools.get(name.lower()) or self.tools.get(our_tool(name))

    def catch_up(self) -> None:
        """Set up the features that were postponed."""
        while self.postponed:
            self.postponed.pop(0)()

    @property
    def commands(self) -> dict[str, Command]:
        self.catch_up()
        return self.added_commands

    def command(self, name: str) -> Command | None:
        self.catch_up()
        return self.added_command(name)

    def added_command(self, name: str) -> Command | None:
        """By name or alias, among those that are there so far."""
        for key in (name, name.lower()):
            if key in self.added_commands:
                return self.added_commands[key]
            for command in self.added_commands.values():
                if key in command.aliases:
                    return command
        return None

    def require_command(self, name: str) -> Command:
        found = self.command(name)
        if found is None:
            hint = did_you_mean(f"/{name}", [f"/{known}" for known in self.commands])
            raise UsageError(f"there is no command /{name}.{hint} /help lists them.")
        return found

    def additions(self) -> Additions:
        subcommands = {name: command.help for name, command in self.commands.items() if command.subcommand}
        return Additions(list(self.flags), subcommands)

    def service(self, kind: Callable[..., T]) -> T | None:
        """What a feature provided under this type, or None if that feature is off."""
        return self.services.get(kind)
