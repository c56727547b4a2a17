"""What sets a subagent apart from the user's own session."""

from fnmatch import fnmatchcase

from msgspec import Struct


class Role(Struct, frozen=True):
    name: str = ""
    """Its label on the screen."""
    instructions: str = ""
    """Joins the system prompt."""
    tools: frozenset[str] | None = None
    """The only tools that it may call, as names or patterns such as `mcp__docs__*`."""

    def may_call(self, tool: str) -> bool:
        return self.tools is None or any(fnmatchcase(tool, pattern) for pattern in self.tools)
