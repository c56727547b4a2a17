"""What an action will do, declared before it runs. The gate, the preview, undo and parallelism all work from this."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct


class Read(Struct, frozen=True):
    """Reads this file or folder. The path is absolute, with links not yet resolved."""

    path: Path


class Write(Struct, frozen=True):
    """Creates, changes or deletes this file. The path is absolute, with links not yet resolved."""

    path: Path
    diff: str = ""


class Run(Struct, frozen=True):
    """Runs a shell command."""

    command: str
    cwd: Path
    background: bool = False
    unsandboxed: bool = False


class Fetch(Struct, frozen=True):
    """Reaches the web: this URL, or a search service if `search` is set."""

    url: str
    search: bool = False


class Mcp(Struct, frozen=True):
    """Calls a tool of an MCP server."""

    server: str
    tool: str


class Delegate(Struct, frozen=True):
    """Runs, or sends a message to, another agent program."""

    program: str


class Unknown(Struct, frozen=True):
    """Runs a plugin's code that declares no effects, and so may do anything."""

    tool: str


Effect = Read | Write | Run | Fetch | Mcp | Delegate | Unknown


def only_reads(effects: Iterable[Effect]) -> bool:
    return all(isinstance(effect, Read | Fetch) for effect in effects)
