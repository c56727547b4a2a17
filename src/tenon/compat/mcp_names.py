"""The names in `mcp__SERVER__TOOL`. They are spelled as other agents spell them, so that their rules carry over."""

import re


def plain_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def server_name(name: str) -> str:
    """It holds no `__`, or a rule for one server could cover another."""
    return re.sub("_+", "_", plain_name(name)).strip("_")


def tool_name(server: str, tool: str = "*") -> str:
    """The name by which a rule means one tool of a server. A `*` for either part means all."""
    server_part = server if server == "*" else server_name(server)
    tool_part = tool if tool == "*" else plain_name(tool)
    return f"mcp__{server_part}__{tool_part}"
