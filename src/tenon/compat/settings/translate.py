"""What the keys of Claude Code's settings mean in Tenon's own."""

import json
import os
import re
from typing import Any

from tenon.compat.settings.format import SettingsFile
from tenon.compat.tool_names import CLAUDE_MODES
from tenon.config.settings import Config
from tenon.policy.settings import PolicySettings
from tenon.policy.settings_file import place_of

_OWN_VARIABLE = r"(ANTHROPIC|CLAUDE_CODE)_"
"""These set up Claude Code itself, and may hold its login."""


def supplement(config: Config, files: list[SettingsFile]) -> None:
    deciding = _file_with_mode(files)
    for file in files:
        config.problems += file.problems
        data = _restrictions(config, file)
        if file.standing == "trusted":
            _add_rights(config, file, data)
        mode = CLAUDE_MODES.get(file.settings.permissions.default_mode)
        yields_to_own = file.standing == "user" and config.source("mode") != "default"
        if file is deciding and mode and config.is_stricter(mode) and not yields_to_own:
            data["mode"] = mode
        config.supplement(file.path, data)


def _file_with_mode(files: list[SettingsFile]) -> SettingsFile | None:
    """The strongest file that sets a mode. One that may not widen counts only if it asks for `plan`, or is alone."""
    setting = [file for file in files if file.settings.permissions.default_mode]
    counting = [file for file in setting if file.may_widen or file.settings.permissions.default_mode == "plan"]
    if counting:
        return counting[-1]
    return setting[-1] if setting else None


def _restrictions(config: Config, file: SettingsFile) -> dict[str, Any]:
    permissions = file.settings.permissions
    sandbox = file.settings.sandbox
    deny = _strings(config, file, "deny", permissions.deny)
    deny += file.settings.tool_blacklist
    deny += [f"Read({_as_rule_path(file, path)})" for path in sandbox.filesystem.deny_read]
    deny += [f"Edit({_as_rule_path(file, path)})" for path in sandbox.filesystem.deny_write]
    deny += [f"WebFetch(domain:{_without_port(host)})" for host in sandbox.network.denied_domains]
    if sandbox.enabled and not sandbox.allow_unsandboxed_commands:
        deny.append("Bash(dangerouslyDisableSandbox:true)")

    disabled_modes = []
    if permissions.disable_bypass_permissions_mode:
        disabled_modes.append("yolo")
    if permissions.disable_auto_mode or file.settings.disable_auto_mode:
        disabled_modes.append("auto")

    data: dict[str, Any] = {
        "permissions": {"deny": deny, "ask": _strings(config, file, "ask", permissions.ask)},
        "disable_modes": disabled_modes,
    }
    if sandbox.enabled:
        data["sandbox"] = True
    return data


def _add_rights(config: Config, file: SettingsFile, data: dict[str, Any]) -> None:
    """The user's own file was written to widen another program, so only a trusted project's widens Tenon."""
    settings = file.settings
    data["permissions"]["allow"] = _strings(config, file, "allow", settings.permissions.allow)
    folders = [*settings.permissions.additional_directories, *settings.sandbox.filesystem.allow_write]
    data["write_roots"] = [str(file.folder / os.path.expanduser(folder)) for folder in folders if folder]
    data["allowed_hosts"] = settings.sandbox.network.allowed_domains


def _strings(config: Config, file: SettingsFile, kind: str, rules: list[object]) -> list[str]:
    for rule in rules:
        if not isinstance(rule, str):
            place = place_of(file.path, f'"{kind}"')
            config.problems.append(f"{place}: one of the {kind} rules is left out: a rule is a string")
    return [rule for rule in rules if isinstance(rule, str)]


def _as_rule_path(file: SettingsFile, path: str) -> str:
    """In the sandbox's lists one slash starts an absolute path, and a relative one starts beside the settings."""
    if path.startswith("~"):
        return path if path.startswith("~/") else "~/"
    base = file.path.parent if file.standing == "user" else file.folder
    return "//" + os.path.normpath(base / path).lstrip("/")


def _without_port(host: str) -> str:
    return re.sub(r"(?<=[^:]):\d+$", "", host).strip("[]")


def variables(files: list[SettingsFile]) -> dict[str, str]:
    """What `env` adds to the environment of commands, hooks and servers."""
    found = {}
    for file in files:
        for name, value in file.settings.env.items():
            if file.may_widen and _is_usable(name, value):
                found[name] = value if isinstance(value, str) else json.dumps(value)
    return found


def _is_usable(name: str, value: object) -> bool:
    if re.match(_OWN_VARIABLE, name) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return False
    return isinstance(value, str | int | float) and "\0" not in str(value)


def ignored_keys(config: Config, file: SettingsFile) -> list[str]:
    """The keys of a file that have no effect, some of them with the reason."""
    settings = file.settings
    permissions = settings.permissions
    keys = list(file.ignored)
    keys += [f"env.{name}" for name, value in settings.env.items() if not _is_usable(name, value)]
    mode = CLAUDE_MODES.get(permissions.default_mode)
    if permissions.default_mode and mode != config.read(PolicySettings).mode:
        keys.append("permissions.defaultMode (it can only lower the mode, and --mode beats it)")
    if file.standing == "user":
        rights = {
            "permissions.allow (`tenon import` copies it)": permissions.allow,
            "permissions.additionalDirectories": permissions.additional_directories,
            "sandbox.filesystem.allowWrite": settings.sandbox.filesystem.allow_write,
            "sandbox.network.allowedDomains": settings.sandbox.network.allowed_domains,
        }
        keys += [key for key, value in rights.items() if value]
    return keys
