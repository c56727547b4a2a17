"""The Claude Code plugins under `$TENON_HOME/claude-plugins`.

Each has a folder with its `files`, and a record of what the user was shown and accepted. Only that is loaded.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from tenon.config.settings import Config, Settings
from tenon.core.errors import UsageError

FOLDER = "claude-plugins"
RECORD = "installed.json"


class Contents(Struct):
    """What a plugin adds. Each document is a path within its files, by the name that the path gives it."""

    name: str
    description: str = ""
    skills: dict[str, str] = {}
    commands: dict[str, str] = {}
    agents: dict[str, str] = {}
    hooks: list[dict[str, Any]] = []
    """Tables of hooks by event."""
    servers: dict[str, Any] = {}
    options: dict[str, str] = {}
    """The defaults of its `userConfig`, each by the variable that replaces it."""


class Record(Struct):
    contents: Contents
    source: str
    """What was given to `install`."""
    commit: str = ""


class InstalledPlugin(NamedTuple):
    folder: Path
    record: Record

    @property
    def name(self) -> str:
        return self.record.contents.name

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def variables(self) -> dict[str, str]:
        """What its documents, hooks and servers may refer to."""
        data = self.folder.parent / ".data" / self.name
        options = {name: os.environ.get(name, default) for name, default in self.record.contents.options.items()}
        return {**options, "CLAUDE_PLUGIN_ROOT": str(self.files), "CLAUDE_PLUGIN_DATA": str(data)}


def installed_plugins(home: Path, problems: list[str] | None = None) -> list[InstalledPlugin]:
    """By name. One whose record is damaged is left out, and named in `problems`."""
    if not os.path.isdir(home / FOLDER):
        return []
    from tenon.policy import jsonc

    plugins = []
    for folder in sorted((home / FOLDER).glob("[!.]*/")):
        try:
            plugins.append(InstalledPlugin(folder, jsonc.read(folder / RECORD, Record)))
        except UsageError as error:
            if problems is not None:
                problems.append(f"{error}. Install the plugin {folder.name} again")
    return plugins


def enabled_plugins(config: Config) -> list[InstalledPlugin]:
    disabled = config.read(Settings).disable_plugins
    return [plugin for plugin in installed_plugins(config.home) if plugin.name not in disabled]
