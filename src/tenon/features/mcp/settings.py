"""Which servers there are: the `mcp` table of config, and a trusted project's `.mcp.json`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tenon.compat.mcp_names import server_name
from tenon.compat.plugins.installed import enabled_plugins
from tenon.compat.settings import settings_files
from tenon.config.settings import Config
from tenon.core.errors import ToolError, UsageError
from tenon.core.other_agents import MCP_FILE

CALL_SECONDS = 600
MAX_SERVERS = 100
SECRET_NAME = r"(?i)(auth|authorization|key|token|secret|password)$"

_VARIABLE = r"\$\{(?:env:)?(?P<name>\w+)(?::-(?P<default>[^}]*))?\}"

Warn = Callable[[str], None]


class ServerConfig(Struct, frozen=True, omit_defaults=True):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: Literal["stdio", "http", "sse"] | None = None
    """Only `sse`, the older HTTP transport, needs saying."""
    timeout: Annotated[float, Meta(gt=0)] = CALL_SECONDS
    disabled: bool = False
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []

    def offers(self, tool: str) -> bool:
        """Whether the tool, by the server's own name for it, may be listed and called."""
        if tool.casefold() in (name.strip().casefold() for name in self.disabled_tools):
            return False
        return self.enabled_tools is None or tool in self.enabled_tools

    def resolved(self, variables: dict[str, str] | None = None) -> "ServerConfig":
        """With each `${NAME}` and `${NAME:-default}` filled in. Raises ToolError if no server can come of it.

        `variables` beat Tenon's environment, and a server that is a program gets them too.
        """
        if bool(self.command) == bool(self.url):
            raise ToolError("its settings need either a `command` or a `url`")
        given = {} if variables is None else variables

        def fill(text: str) -> str:
            return re.sub(_VARIABLE, lambda match: _value(match, given), text)

        ready = replace(
            self,
            command=os.path.expanduser(fill(self.command).strip()),
            args=[fill(arg) for arg in self.args],
            env=given | {name: fill(value) for name, value in self.env.items()},
            cwd=os.path.expanduser(fill(self.cwd)),
            url=fill(self.url).strip(),
            headers={name: fill(value).strip() for name, value in self.headers.items()},
        )
        if self.url and not re.match(r"(?i)https?://[^/]", ready.url):
            raise ToolError("its `url` must start with http:// or https://")
        for name, value in ready.headers.items():
            if not re.fullmatch(r"[!-9;-~]+", name) or not re.fullmatch(r"[ -~]*", value):
                raise ToolError(f"its header {name!r} holds a line break or another character that HTTP forbids")
        return ready


def _value(match: re.Match[str], variables: dict[str, str]) -> str:
    name = match["name"]
    value = variables.get(name, os.environ.get(name))
    if value:
        return value
    if match["default"] is not None:
        return match["default"]
    if value is None:
        raise ToolError(f"its settings use ${{{name}}}, which is not set; export it and start Tenon again")
    return ""


class McpSettings(Struct, frozen=True):
    mcp: dict[str, ServerConfig] = {}


class Declared(Struct, frozen=True):
    config: ServerConfig
    source: str
    folder: Path | None = None
    """The project folder that it starts in, if that is not the one that Tenon works in."""
    variables: dict[str, str] = {}
    ignored: list[str] = []
    """The keys of another agent's entry that Tenon has no use for."""


def declared_servers(config: Config, warn: Warn) -> dict[str, Declared]:
    """`.mcp.json` beats the user's own file, unless that turns the server off, and loses to all other config."""
    found = _plugin_servers(config, warn) | _project_servers(config, warn)
    files = list(config.each(McpSettings))
    own = files[0][1].mcp
    for name, server in config.read(McpSettings).mcp.items():
        if name in found and not server.disabled and server == own.get(name):
            continue
        path = next((path for path, settings in reversed(files) if name in settings.mcp), None)
        if path is None:
            found[name] = Declared(server, "this run")
        else:
            found[name] = Declared(server, str(path), config.folder_of_file(path))
    if found:
        found = _with_settings(config, found)

    servers: dict[str, Declared] = {}
    for name, declared in found.items():
        plain = server_name(name)
        if plain.lower() in ("", *map(str.lower, servers)):
            advice = "give it a distinct name of letters and digits"
            warn(f"{declared.source}: the MCP server {name!r} is left out; {advice}")
        elif len(servers) == MAX_SERVERS:
            warn(f"only the first {MAX_SERVERS} MCP servers are used; remove some")
            break
        else:
            servers[plain] = declared
    return servers


def _with_settings(config: Config, servers: dict[str, Declared]) -> dict[str, Declared]:
    """Other agents' settings add variables, and turn servers off."""
    from tenon.compat.mcp_servers import file_that_disables
    from tenon.compat.settings.translate import variables

    files = settings_files(config)
    changed = {}
    for name, declared in servers.items():
        server = declared.config
        source = declared.source
        command = [server.command, *server.args]
        disabling = file_that_disables(files, name, command, server.url, of_project=source.endswith(MCP_FILE))
        if disabling:
            server = replace(server, disabled=True)
            source = str(disabling)
        folder = config.root if declared.folder is None else declared.folder
        given = {**variables(files), "CLAUDE_PROJECT_DIR": str(folder), **declared.variables}
        changed[name] = Declared(server, source, folder, given, declared.ignored)
    return changed


def _plugin_servers(config: Config, warn: Warn) -> dict[str, Declared]:
    """They are named as Claude Code names them, so that a plugin's rules and hooks match their tools."""
    found = {}
    for plugin in enabled_plugins(config):
        for name, server in _checked(plugin.record.contents.servers, plugin.files, warn).items():
            found[f"plugin_{plugin.name}_{name}"] = Declared(
                server, f"the plugin {plugin.name}", None, plugin.variables
            )
    return found


def _project_servers(config: Config, warn: Warn) -> dict[str, Declared]:
    found = {}
    for folder in config.trusted_folders:
        path = folder.find(MCP_FILE)
        if path is None:
            continue
        from tenon.compat.mcp_servers import ignored_server_keys, read_servers, translate_server

        try:
            entries = read_servers(path)
        except UsageError as error:
            warn(f"{error}. Its MCP servers are left out")
            continue
        translated = {name: translate_server(entry) for name, entry in entries.items()}
        for name, server in _checked(translated, path, warn).items():
            found[name] = Declared(server, str(path), folder.path, ignored=ignored_server_keys(entries[name]))
    return found


def _checked(entries: dict[str, Any], path: Path, warn: Warn) -> dict[str, ServerConfig]:
    servers = {}
    for name, entry in entries.items():
        try:
            servers[name] = msgspec.convert(entry, ServerConfig)
        except msgspec.ValidationError as error:
            warn(f"{path}: the MCP server {name} is left out: {error}")
    return servers
