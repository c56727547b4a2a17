"""The keys of Claude Code's settings that Tenon honours, and reading one such file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from tenon.config.settings import is_misplaced_restriction
from tenon.core.text import did_you_mean, one_line
from tenon.policy import jsonc
from tenon.policy.settings_file import place_of

Standing = Literal["user", "trusted", "untrusted"]

_RESTRICTIONS = ("deny", "ask")


class PermissionKeys(Struct, rename="camel"):
    allow: list[object] = []
    ask: list[object] = []
    deny: list[object] = []
    default_mode: str = ""
    additional_directories: list[str] = []
    disable_bypass_permissions_mode: str | bool = False
    disable_auto_mode: str | bool = False

    def __post_init__(self) -> None:
        self.default_mode = self.default_mode.strip().lower()


class FilesystemKeys(Struct, rename="camel"):
    allow_write: list[str] = []
    deny_write: list[str] = []
    deny_read: list[str] = []


class NetworkKeys(Struct, rename="camel"):
    allowed_domains: list[str] = []
    denied_domains: list[str] = []


class SandboxKeys(Struct, rename="camel"):
    enabled: bool = False
    allow_unsandboxed_commands: bool = True
    filesystem: FilesystemKeys = field(default_factory=FilesystemKeys)
    network: NetworkKeys = field(default_factory=NetworkKeys)


class ServerPattern(Struct, rename="camel"):
    server_name: str = ""
    server_command: list[str] = []
    server_url: str = ""


class ClaudeSettings(Struct, rename="camel"):
    schema: object = field(default=None, name="$schema")
    permissions: PermissionKeys = field(default_factory=PermissionKeys)
    disable_auto_mode: str | bool = False
    sandbox: SandboxKeys = field(default_factory=SandboxKeys)
    env: dict[str, object] = {}
    hooks: object = None
    """A hook that is wrong spoils only itself, so these are checked one by one."""
    disable_all_hooks: bool | None = None
    enable_all_project_mcp_servers: bool | None = None
    enabled_mcpjson_servers: list[str] = []
    disabled_mcpjson_servers: list[str] = []
    allowed_mcp_servers: list[ServerPattern] | None = None
    denied_mcp_servers: list[ServerPattern] = []
    disable_skill_shell_execution: bool = False
    skill_overrides: dict[str, str] = {}
    tool_blacklist: list[str] = []
    """aegiscode adds this one to the format."""


class SettingsFile(Struct, frozen=True):
    path: Path
    standing: Standing
    folder: Path
    """The folder that it configures."""
    settings: ClaudeSettings
    ignored: list[str]
    """The keys that Tenon has no use for."""
    problems: list[str]
    """Restrictions that are miswritten, each with its place."""

    @property
    def may_widen(self) -> bool:
        """Whether it may run programs and give rights, and not only restrict."""
        return self.standing != "untrusted"


def read_settings_file(path: Path, standing: Standing, folder: Path) -> SettingsFile:
    """Raises UsageError if it cannot be read, since going on would drop its restrictions."""
    data = jsonc.read_value(path)
    problems: list[str] = []
    if isinstance(data, dict):
        rules = _restrictions(path, data, problems)
        data = _without_nulls(_in_their_case(data, ClaudeSettings()))
        if isinstance(data.setdefault("permissions", {}), dict):
            data["permissions"] |= rules
    settings = jsonc.convert(path, data, ClaudeSettings)
    return SettingsFile(path, standing, folder, settings, list(_unknown_keys(data, settings)), problems)


def _restrictions(path: Path, data: dict[str, Any], problems: list[str]) -> dict[str, list[object]]:
    """Every deny and ask rule, also those under a key that is repeated, misplaced or in another letter case."""

    def report(key: str, cause: str) -> None:
        place = place_of(path, f'"{key}"')
        problems.append(f'{place}: "{one_line(key)}" {cause}')

    entries = []
    for key, value in _pairs(data):
        if is_misplaced_restriction(key):
            report(key, 'is misplaced, though its restrictions hold; write "permissions": {"deny": [...]}')
        if key.lower() in _RESTRICTIONS:
            entries.append((key.lower(), value))
        elif key.lower() in ("permission", "permissions") and isinstance(value, dict):
            entries += _pairs(value)
            for repeated in _repeated(value):
                report(repeated, "is given twice; the restrictions of both hold, but keep one")
    if "permissions" in _repeated(data):
        report("permissions", "is given twice; the restrictions of both hold, but keep one")

    rules: dict[str, list[object]] = {kind: [] for kind in _RESTRICTIONS}
    for key, value in entries:
        kind = key.strip().lower()
        if kind in _RESTRICTIONS and value is not None:
            jsonc.convert(path, {"permissions": {kind: value}}, ClaudeSettings)  # it must be a list
            rules[kind] += value
            if kind != key:
                report(key, f'is read as "{kind}"; write it so')
        elif key not in PermissionKeys.__struct_encode_fields__ and isinstance(value, list) and value:
            hint = did_you_mean(key, list(PermissionKeys.__struct_encode_fields__))
            report(key, f"is no list of rules, so these never match.{hint}")
    return rules


def _in_their_case(data: dict[str, Any], known: Struct) -> dict[str, Any]:
    """A known key counts in any letter case, unless it is also given as it should be."""
    defaults = {field.encode_name: getattr(known, field.name) for field in msgspec.structs.fields(known)}
    spellings = {key.lower(): key for key in defaults if key not in data}
    table = {}
    for given, value in data.items():
        key = spellings.get(given.lower(), given)
        if isinstance(value, dict) and isinstance(defaults.get(key), Struct):
            table[key] = _in_their_case(value, defaults[key])
        else:
            table[key] = value
    return table


def _pairs(table: dict[str, Any]) -> list[tuple[str, Any]]:
    if isinstance(table, jsonc.RepeatedKeys):
        return table.pairs
    return list(table.items())


def _repeated(table: dict[str, Any]) -> list[str]:
    seen = set()
    repeated: dict[str, None] = {}
    for key, _ in _pairs(table):
        if key in seen:
            repeated[key] = None
        seen.add(key)
    return list(repeated)


def _without_nulls(table: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """A null says no more than a missing key."""
    kept = {}
    for key, value in table.items():
        if isinstance(value, dict) and depth:
            kept[key] = _without_nulls(value, depth - 1)
        elif value is not None:
            kept[key] = value
    return kept


def _unknown_keys(data: dict[str, Any], settings: Struct) -> Iterator[str]:
    known = {field.encode_name: getattr(settings, field.name) for field in msgspec.structs.fields(settings)}
    for key, value in data.items():
        if key not in known and key.strip().lower() not in (*_RESTRICTIONS, "permission", "permissions"):
            yield key
        elif isinstance(known.get(key), Struct):
            yield from (f"{key}.{inner}" for inner in _unknown_keys(value, known[key]))
