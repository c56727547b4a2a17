"""What the user set up for other agents, in Tenon's terms. Only the keys named here are looked at, and no login is.

section   reading another agent's file, key by key
setting   what can be copied, and the MCP servers and rules that all agents write alike

Each of the other modules reads one agent's files.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from tenon.compat.importing import aegiscode, aizen, claude, codex, gemini
from tenon.compat.importing.setting import Setting

AGENTS: dict[str, Callable[[Path], Iterator[Setting]]] = {
    "claude": claude.settings,
    "codex": codex.settings,
    "gemini": gemini.settings,
    "aizen": aizen.settings,
    "aegiscode": aegiscode.settings,
}
"""Each takes the project's folder, and raises UsageError for a file that it cannot read."""
