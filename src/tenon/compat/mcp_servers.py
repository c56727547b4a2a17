"""MCP servers as other agents declare them, and as their settings turn them off."""

import json
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tenon.compat.front_matter import field_key
from tenon.compat.settings.format import ServerPattern, SettingsFile
from tenon.core.errors import UsageError
from tenon.policy import jsonc

_SPELLINGS = {
    "command": "command",
    "args": "args",
    "env": "env",
    "cwd": "cwd",
    "url": "url serverUrl httpUrl",
    "headers": "headers http_headers",
    "type": "type",
    "disabled": "disabled",
    "enabled_tools": "enabled_tools includeTools",
    "disabled_tools": "disabled_tools excludeTools",
    "timeout": "tool_timeout_sec",
    "enabled": "enabled",
    "env_http_headers": "env_http_headers",
    "bearer_token_env_var": "bearer_token_env_var",
}
"""The keys of a server, each as other agents spell it. Their `timeout` is not read: they disagree on the unit."""
_KEYS = {field_key(theirs): ours for ours, spellings in _SPELLINGS.items() for theirs in spellings.split()}


class _ServersFile(Struct):
    camel_case: dict[str, Any] | None = msgspec.field(default=None, name="mcpServers")
    mcp_servers: dict[str, Any] | None = None


def read_servers(path: Path) -> dict[str, Any]:
    """The entries of a `.mcp.json`, as they are written."""
    file = jsonc.read(path, _ServersFile)
    tables = [table for table in (file.mcp_servers, file.camel_case) if table is not None]
    if not tables:
        raise UsageError(f'{path}:1: there is no "mcpServers" key')
    return {name: entry for table in tables for name, entry in table.items()}


def ignored_server_keys(entry: Any) -> list[str]:
    if not isinstance(entry, dict):
        return []
    return [key for key, value in entry.items() if field_key(key) not in _KEYS and value not in (None, [], {})]


def translate_server(entry: Any) -> Any:
    """Another agent's entry in Tenon's terms. A value of the wrong type stays, for the caller to report."""
    if not isinstance(entry, dict):
        return entry
    ours = _with_our_keys(entry)
    kind = ours.get("type")
    if isinstance(kind, str):
        ours["type"] = "http" if "http" in kind.lower() else kind.strip().lower()
    env = ours.get("env")
    if isinstance(env, dict):
        ours["env"] = {name: json.dumps(v) if isinstance(v, int | float) else v for name, v in env.items()}
    if ours.pop("enabled", True) is not True:
        ours["disabled"] = True

    variables = ours.pop("env_http_headers", None)
    headers = {header: f"${{{name}}}" for header, name in variables.items()} if isinstance(variables, dict) else {}
    if "bearer_token_env_var" in ours:
        headers["Authorization"] = f"Bearer ${{{ours.pop('bearer_token_env_var')}}}"
    if headers and isinstance(ours.setdefault("headers", {}), dict):
        ours["headers"] = ours["headers"] | headers
    return ours


def _with_our_keys(entry: dict[str, Any]) -> dict[str, Any]:
    """Keys match whatever their case, hyphens or underscores. Two lists of disabled tools add up."""
    ours: dict[str, Any] = {}
    for given, value in entry.items():
        key = _KEYS.get(field_key(given))
        if key is None or value is None:
            continue
        if key == "disabled_tools" and key in ours:
            ours[key] = [*_as_list(ours[key]), *_as_list(value)]
        else:
            ours[key] = value
    return ours


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def file_that_disables(
    files: list[SettingsFile], name: str, command: list[str], url: str, *, of_project: bool
) -> Path | None:
    """The settings file that keeps a server off, if one does. `of_project` says that it comes from `.mcp.json`."""
    for file in files:
        if of_project and _folded(name) in map(_folded, file.settings.disabled_mcpjson_servers):
            return file.path
        if any(_matches(pattern, name, command, url) for pattern in file.settings.denied_mcp_servers):
            return file.path

    listing = [file for file in files if file.settings.allowed_mcp_servers is not None]
    counting = [file for file in listing if file.may_widen]
    allowed = [pattern for file in counting or listing for pattern in file.settings.allowed_mcp_servers or ()]
    if listing and not any(_matches(pattern, name, command, url) for pattern in allowed):
        return listing[-1].path
    if of_project:
        return _file_without_approval(files, name)
    return None


def _file_without_approval(files: list[SettingsFile], name: str) -> Path | None:
    """Where the project's settings list the servers that are enabled, the others stay off."""
    counting = [file for file in files if file.may_widen]
    if any(file.settings.enable_all_project_mcp_servers for file in counting):
        return None
    if any(name in file.settings.enabled_mcpjson_servers for file in counting):
        return None
    listing = [file for file in counting if file.standing == "trusted" and file.settings.enabled_mcpjson_servers]
    return listing[-1].path if listing else None


def _folded(name: str) -> str:
    return name.strip().casefold()


def _matches(pattern: ServerPattern, name: str, command: list[str], url: str) -> bool:
    if pattern.server_name:
        return _folded(pattern.server_name) == _folded(name)
    if pattern.server_command:
        return pattern.server_command == command
    return bool(url) and fnmatchcase(url.lower(), pattern.server_url.lower())
