"""What a plugin would run, and what is wrong with it, for the user to see before it is installed."""

import re
import shlex
from pathlib import Path

from tenon.compat.documents import read_document
from tenon.compat.hooks import HookSource, ignored_hook_keys, parse_hooks
from tenon.compat.plugins.installed import Contents
from tenon.compat.prompt_files import INLINE_COMMAND
from tenon.core.errors import UsageError


class Review:
    def __init__(self, folder: Path, contents: Contents) -> None:
        self.runs: list[str] = []
        self.problems: list[str] = []
        self._folder = folder
        for table in contents.hooks:
            self._add_hooks(table, Path(contents.name))
        for name, server in contents.servers.items():
            self.runs.append(f"MCP server {name}: {_described(server)}")
        for path in (*contents.skills.values(), *contents.commands.values(), *contents.agents.values()):
            try:
                self._add_document(path)
            except UsageError as error:
                self.problems.append(str(error).replace(f"{folder}/", ""))

    def _add_hooks(self, table: object, declared_in: Path) -> None:
        for hook in parse_hooks(table, HookSource(declared_in, self._folder, {}), self.problems.append):
            if not hook.unsupported:
                self.runs.append(f"{hook.event} hook: {hook.command}")
        self.problems += (f"{declared_in}: Tenon ignores {key}" for key in dict.fromkeys(ignored_hook_keys(table)))

    def _add_document(self, path: str) -> None:
        document = read_document(self._folder / path)
        if document.value("hooks"):
            self._add_hooks(document.value("hooks"), Path(path))
        for inline, block in re.findall(INLINE_COMMAND, document.body):
            self.runs.append(f"{path}, as the mode allows: {(inline or block).strip()}")
        allowed = document.words("allowed-tools")
        if allowed:
            self.runs.append(f"{path}, unasked when you call it: {', '.join(allowed)}")


def _described(server: object) -> str:
    """With its variables and headers, since those choose code too, or send a key away."""
    if not isinstance(server, dict):
        return str(server)
    arguments = server.get("args", [])
    if not isinstance(arguments, list):
        arguments = [arguments]
    target = server.get("url") or shlex.join(map(str, [server.get("command", ""), *arguments]))
    return " ".join([str(target), *(f"{key}={server[key]}" for key in ("env", "headers", "cwd") if server.get(key))])
