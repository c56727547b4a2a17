"""Codex's `config.toml`, and the files under its `rules`."""

import ast
import os
import shlex
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from tenon.compat.importing.section import Section, read_source, read_toml
from tenon.compat.importing.setting import CHOOSE_A_MODE, Setting, model_at, servers
from tenon.compat.mcp_names import tool_name
from tenon.core.errors import UsageError
from tenon.core.other_agents import CODEX
from tenon.policy.rules import Kind

_DECISIONS: dict[str, Kind] = {"allow": "allow", "prompt": "ask", "forbidden": "deny", "deny": "deny"}
_BUILT_IN_PROVIDERS = ("openai", "ollama", "lmstudio")


def settings(_root: Path) -> Iterator[Setting]:
    folder = Path(os.environ.get("CODEX_HOME") or Path.home() / CODEX.name)
    config = read_toml(folder / "config.toml")
    if config.text("profile"):
        profile = config.section("profiles").section(config.text("profile"))
        config = Section(config.path, config.data | profile.data)

    declared = config.section("mcp_servers")
    yield from servers(declared.data)
    for name, entry in declared.data.items():
        if isinstance(entry, dict):
            yield from _approvals(name, declared.section(name))
    for path in sorted(folder.glob("rules/*.rules")):
        yield from _rules(path)
    if config.get("web_search") == "disabled":
        yield Setting("deny", "WebSearch")
    if config.text("model"):
        yield _model(config)
    for key in ("approval_policy", "sandbox_mode"):
        if config.get(key):
            yield Setting("note", f"{key} = {config.get(key)}: {CHOOSE_A_MODE}")


def _approvals(name: str, server: Section) -> Iterator[Setting]:
    if server.text("default_tools_approval_mode") == "prompt":
        yield Setting("ask", tool_name(name))
    tools = server.section("tools")
    for tool in tools.data:
        if tools.section(tool).text("approval_mode") == "prompt":
            yield Setting("ask", tool_name(name, tool))


def _model(config: Section) -> Setting:
    model = config.text("model")
    provider = config.text("model_provider") or "openai"
    url = config.section("model_providers").section(provider).text("base_url")
    if provider in _BUILT_IN_PROVIDERS and not url:
        return Setting("model", f"{provider}/{model}")
    return model_at(model, url)


def _rules(path: Path) -> Iterator[Setting]:
    """The file is a program. Only plain calls are understood, since a condition or a loop changes what they mean."""
    try:
        statements = ast.parse(read_source(path)).body
    except SyntaxError as error:
        raise UsageError(f"{path}:{error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise UsageError(f"{path}:1: nested too deeply") from None
    for statement in statements:
        try:
            yield from _rule(*_call(statement))
        except (ValueError, KeyError, TypeError):
            cause = "this is no plain prefix_rule or network_rule; write it as one, or copy the settings by hand"
            raise UsageError(f"{path}:{statement.lineno}: {cause}") from None


def _call(statement: ast.stmt) -> tuple[str, dict[str | None, Any]]:
    match statement:
        case ast.Expr(ast.Call(ast.Name(function), [], keywords)):
            return function, {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
    raise ValueError


def _rule(function: str, given: dict[str | None, Any]) -> Iterator[Setting]:
    """As in `prefix_rule(pattern=["git", "push"], decision="prompt")`, where a word may be a list of choices."""
    kind = _DECISIONS[given.get("decision", "allow")]
    if function == "prefix_rule" and isinstance(given["pattern"], list) and given["pattern"]:
        choices = [word if isinstance(word, list) else [word] for word in given["pattern"]]
        for words in product(*choices):
            if kind == "allow" and any("*" in word for word in words):
                yield Setting("note", f"allowing {shlex.join(words)}: here its * would match any text")
            else:
                yield Setting(kind, f"Bash({shlex.join(words)} *)")
    elif function == "network_rule":
        yield Setting(kind, f"WebFetch(domain:{given['host']})")
    elif function == "host_executable":
        yield Setting("note", f"the paths that host_executable gives for {given['name']}")
    else:
        raise ValueError
