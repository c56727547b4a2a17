"""What a plugin's folder holds, by its `plugin.json`, its marketplace's entry and the standard layout."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenon.compat.folders import Kind, documents_in
from tenon.compat.mcp_servers import ignored_server_keys, translate_server
from tenon.compat.plugins.installed import Contents
from tenon.core.errors import UsageError
from tenon.core.text import map_text
from tenon.policy import jsonc

MANIFEST = ".claude-plugin/plugin.json"

_COMPONENTS = ("skills", "commands", "agents", "hooks", "mcpServers")
_DESCRIPTIVE = """
    $schema name displayName version description author homepage repository license keywords category tags source strict
    userConfig
""".split()  # noqa: SIM905
_UNUSED_PARTS = (".lsp.json", "bin", "monitors", "output-styles", "settings.json", "themes", "workflows")
_DEFAULT_FILES = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}


def looks_like_a_plugin(folder: Path) -> bool:
    """The manifest is optional. A Python package may have folders of these names too."""
    if (folder / MANIFEST).is_file():
        return True
    is_package = (folder / "pyproject.toml").exists() or (folder / "setup.py").exists()
    parts = ("skills", "commands", "agents", "SKILL.md", *_DEFAULT_FILES.values())
    return not is_package and any((folder / part).exists() for part in parts)


class PluginManifest:
    def __init__(self, folder: Path, entry: dict[str, Any], name: str) -> None:
        """`entry` is the marketplace's, and `name` is for a plugin that gives itself none."""
        self._folder = folder
        self._entry = entry
        own = jsonc.read(folder / MANIFEST, dict[str, Any]) if (folder / MANIFEST).is_file() else {}
        self._declarations = [entry] if entry.get("strict") is False else [own, entry]
        self._keys = own | entry
        self._name = str(self._keys.get("name") or name)
        self.ignored = [key for key in self._keys if key not in (*_COMPONENTS, *_DESCRIPTIVE)]
        self.ignored += [part for part in _UNUSED_PARTS if (folder / part).exists()]

    def contents(self) -> Contents:
        if not re.fullmatch(r"\w[\w.-]{0,63}", self._name):
            raise UsageError(f"{self._name!r} cannot name a plugin; its manifest needs a name of letters and hyphens")
        hooks = [table.get("hooks", table) for table in self._tables("hooks")]
        if not all(isinstance(table, dict) for table in hooks):
            raise UsageError(f"{self._name}: hooks is not a table of events")
        servers: dict[str, Any] = {}
        for table in self._tables("mcpServers"):
            entries = table.get("mcpServers", table)
            if not isinstance(entries, dict):
                raise UsageError(f"{self._name}: mcpServers is not a table of servers")
            for name, entry in entries.items():
                servers[name] = translate_server(entry)
                self.ignored += (f"mcpServers.{name}.{key}" for key in ignored_server_keys(entry))
        return Contents(
            self._name,
            str(self._keys.get("description", "")),
            skills=dict(self._documents("skills")),
            commands=dict(self._documents("commands")),
            agents=dict(self._documents("agents")),
            hooks=map_text(hooks, _options_as_variables),
            servers=map_text(servers, _options_as_variables),
            options={name: str(option["default"]) for name, option in self.options.items() if "default" in option},
        )

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """Its `userConfig`, by the variable that sets each."""
        declared = self._keys.get("userConfig")
        if not isinstance(declared, dict):
            return {}
        return {_variable(key): option for key, option in declared.items() if isinstance(option, dict)}

    def _declared(self, key: str) -> list[Any]:
        values = [declaration[key] for declaration in self._declarations if key in declaration]
        return [item for value in values for item in (value if isinstance(value, list) else [value])]

    def _paths(self, declared: list[Any], key: str) -> Iterator[Path]:
        for path in declared:
            place = Path(os.path.normpath(self._folder / str(path)))
            if isinstance(path, str) and place.is_relative_to(self._folder) and place.exists():
                yield place
            else:
                self.ignored.append(f"{key}: {path} (the plugin has no such path)")

    def _documents(self, kind: Kind) -> Iterator[tuple[str, str]]:
        """Declared paths replace the usual folder. Those of skills add to it, unless plugins share one folder."""
        declared = self._declared(kind)
        shares_folder = self._entry.get("source") in (".", "./")
        places = list(self._paths(declared, kind))
        if (self._folder / kind).is_dir() and (not declared or (kind == "skills" and not shares_folder)):
            places.insert(0, self._folder / kind)
        elif kind == "skills" and not declared and (self._folder / "SKILL.md").is_file():
            places = [self._folder]
        for place in places:
            found = documents_in(place, kind) if place.is_dir() else [(place.stem, place)]
            for name, path in found:
                is_root_skill = kind == "skills" and path.parent == self._folder
                yield self._name if is_root_skill else name, str(path.relative_to(self._folder))

    def _tables(self, key: str) -> list[dict[str, Any]]:
        """Those in the usual file, in the files that are named, and those written in place."""
        declared = self._declared(key)
        files = list(self._paths([each for each in declared if not isinstance(each, dict)], key))
        if (self._folder / _DEFAULT_FILES[key]).is_file():
            files.insert(0, self._folder / _DEFAULT_FILES[key])
        tables = [jsonc.read(file, dict[str, Any]) for file in dict.fromkeys(files)]
        return tables + [each for each in declared if isinstance(each, dict)]


def _variable(option: str) -> str:
    return f"CLAUDE_PLUGIN_OPTION_{option.upper()}"


def _options_as_variables(text: str) -> str:
    return re.sub(r"\$\{user_config\.(\w+)\}", lambda option: f"${{{_variable(option[1])}}}", text)
