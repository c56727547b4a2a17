"""aegiscode's `config.json`, the `settings.json` that overrides it, and the `permissions.json` of version 6."""

import os
from collections.abc import Iterator
from pathlib import Path

from tenon.compat.importing.section import Section, read_json
from tenon.compat.importing.setting import CHOOSE_A_MODE, Setting, model_at, respelled_rule, rules, servers
from tenon.core.other_agents import AEGISCODE


def settings(_root: Path) -> Iterator[Setting]:
    folder = Path(os.environ.get("AEGISCODE_HOME") or Path.home() / AEGISCODE.name)
    config = read_json(folder / "config.json")
    overrides = read_json(folder / "settings.json")
    permissions = read_json(folder / "permissions.json")

    declared = config.section("mcpServers").data | overrides.section("mcpServers").data
    is_off = config.is_off("mcpEnabled") or overrides.is_off("mcpEnabled")
    yield from servers(declared, declared if is_off else ())
    yield from rules(permissions, ("deny", "ask", "allow"), declared)
    for file in (config, overrides):
        yield from rules(file.section("permissions"), ("deny", "ask", "allow"), declared)
        yield from (Setting("deny", respelled_rule(tool, declared)) for tool in file.strings("toolBlacklist"))
        if file.strings("toolWhitelist"):
            yield Setting("note", "toolWhitelist: add deny rules for the other tools", restricts=("*",))
        if file.text("defaultPermissionMode"):
            yield Setting("note", f"defaultPermissionMode = {file.text('defaultPermissionMode')}: {CHOOSE_A_MODE}")
    if permissions.text("defaultMode") == "deny":
        yield Setting("note", f"defaultMode = deny: {CHOOSE_A_MODE}", restricts=("mcp__*",))
    yield from _model(config)


def _model(config: Section) -> Iterator[Setting]:
    chosen = config.text("currentModelId") or config.text("model")
    listed = [*config.sections("models"), *config.sections("customModels")]
    matching = [entry for entry in listed if chosen and entry.text("id") == chosen]
    entry = next((each for each in (*matching, config.section("default"), config) if each.text("model")), None)
    if entry is None:
        return
    model = entry.text("model")
    model_class = config.text("modelClass") if entry is config else ""
    if entry.text("baseURL"):
        yield model_at(model, entry.text("baseURL"))
    elif model_class == "byok":
        yield Setting("model", model.replace(":", "/", 1))
    elif model_class:
        yield Setting("note", f"the model {model} of aegiscode's cloud: choose another with `tenon connect`")
    else:
        yield Setting("model", model)
