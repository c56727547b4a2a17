"""What the user set up for other agents, in Tenon's terms. Only the keys named here are looked at, and no login is."""

import ast
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from tenon.compat.documents import read_plain
from tenon.compat.mcp_servers import translate_server
from tenon.core.errors import UsageError
from tenon.core.other_agents import AEGISCODE, CLAUDE, CLAUDE_STATE_FILE, CODEX, GEMINI
from tenon.policy import jsonc

MAX_STATE_BYTES = 100_000_000
"""Claude Code keeps its servers in a file that also grows with its history."""

_CODEX_DECISIONS: dict[str, Literal["allow", "ask", "deny"]] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
_GEMINI_TOOLS = {
    "run_shell_command": "Bash",
    "shelltool": "Bash",
    "read_file": "Read",
    "write_file": "Edit",
    "replace": "Edit",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
}


class Setting(Struct, frozen=True):
    kind: Literal["model", "server", "allow", "ask", "deny", "note"]
    name: str
    """A model, a server's name, a rule, or what cannot be copied."""
    server: dict[str, Any] = {}


def _claude(root: Path) -> Iterator[Setting]:
    state = _json(Path.home() / CLAUDE_STATE_FILE)
    yield from _servers(_at(state, "mcpServers"))
    yield from _servers(_at(state, "projects", str(root), "mcpServers"))
    settings = _json(Path.home() / CLAUDE.name / "settings.json")
    yield from _rules(settings, ("allow",))  # Its deny and ask rules hold where they are.
    model = str(settings.get("model", "")).partition("[")[0]
    if model:
        yield Setting("model", f"anthropic/{model}" if model.startswith("claude-") else "anthropic")


def _codex(_root: Path) -> Iterator[Setting]:
    folder = Path(os.environ.get("CODEX_HOME") or Path.home() / CODEX.name)
    config = _toml(folder / "config.toml")
    yield from _servers(_at(config, "mcp_servers"))
    for path in sorted(folder.glob("rules/*.rules")):
        yield from _prefix_rules(path)
    if "model" in config:
        yield Setting("model", f"{config.get('model_provider', 'openai')}/{config['model']}")
    for key in ("approval_policy", "sandbox_mode"):
        if key in config:
            yield Setting("note", f"{key} = {config[key]}: choose a mode with /mode --choose")


def _gemini(_root: Path) -> Iterator[Setting]:
    settings = _json(Path.home() / GEMINI.name / "settings.json")
    excluded = _strings(_at(settings, "mcp").get("excluded"))
    yield from _servers({name: each for name, each in _at(settings, "mcpServers").items() if name not in excluded})
    tools = _at(settings, "tools")
    for tool in _strings(tools.get("allowed", settings.get("allowedTools"))):
        yield Setting("allow", _gemini_rule(tool))
    for tool in _strings(tools.get("exclude", settings.get("excludeTools"))):
        yield Setting("deny", _gemini_rule(tool))
    if tools.get("core", settings.get("coreTools")):
        yield Setting("note", "the list of core tools: add deny rules for the others")
    model = _at(settings, "model").get("name") or settings.get("model")
    if isinstance(model, str):
        yield Setting("model", f"google/{model}" if model.startswith("gemini-") else "google")


def _aizen(_root: Path) -> Iterator[Setting]:
    config = _json(Path.home() / ".aizen_config.json")
    yield from _servers(_at(config, "mcp_servers"))
    url = str(config.get("API_BASE_URL", "openrouter.ai"))
    if "openrouter.ai" not in url:
        yield Setting("note", f"the server {url}: add it with `tenon connect URL`")
    elif "DEFAULT_MODEL" in config:
        yield Setting("model", f"openrouter/{config['DEFAULT_MODEL']}")


def _aegiscode(_root: Path) -> Iterator[Setting]:
    config = _json(Path.home() / AEGISCODE.name / "config.json")
    if config.get("mcpEnabled") is not False:
        yield from _servers(_at(config, "mcpServers"))
    yield from _rules(config, ("deny", "ask", "allow"))
    models = [each for each in config.get("models") or () if isinstance(each, dict)]
    current = next((each for each in models if each.get("id") == config.get("currentModelId")), _at(config, "default"))
    if "model" in current:
        yield Setting("model", str(current["model"]))


AGENTS: dict[str, Callable[[Path], Iterator[Setting]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "aizen": _aizen,
    "aegiscode": _aegiscode,
}
"""Each takes the project's folder, and raises UsageError for a file that it cannot read."""


def _servers(table: dict[str, Any]) -> Iterator[Setting]:
    for given, entry in table.items():
        name = re.sub(r"[^A-Za-z0-9-]+", "_", given).strip("_")
        if not isinstance(entry, dict):
            yield Setting("note", f"the MCP server {name}: it is not a table")
            continue
        server = translate_server(entry)
        headers = {header: f"${{{variable}}}" for header, variable in _at(server, "env_http_headers").items()}
        if "bearer_token_env_var" in server:
            headers["Authorization"] = f"Bearer ${{{server['bearer_token_env_var']}}}"
        if headers:
            server["headers"] = _at(server, "headers") | headers
        for tool in _strings(server.get("disabled_tools", server.get("excludeTools"))):
            yield Setting("deny", f"mcp__{name}__{re.sub('[^A-Za-z0-9-]', '_', tool)}")
        if "enabled_tools" in server or "includeTools" in server:
            server["disabled"] = True
            yield Setting("note", f"the list of {name}'s tools: the server is turned off until you deny the others")
        yield Setting("server", name, server)


def _rules(settings: dict[str, Any], kinds: tuple[Literal["allow", "ask", "deny"], ...]) -> Iterator[Setting]:
    for kind in kinds:
        yield from (Setting(kind, rule) for rule in _strings(_at(settings, "permissions").get(kind)))


def _prefix_rules(path: Path) -> Iterator[Setting]:
    """Codex writes `prefix_rule(pattern=["git", "push"], decision="prompt")`. A word may be a list of choices."""
    try:
        calls = [node for node in ast.walk(ast.parse(read_plain(path).body)) if isinstance(node, ast.Call)]
        for call in calls:
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            choices = [word if isinstance(word, list) else [word] for word in given["pattern"]]
            for words in product(*choices):
                yield Setting(_CODEX_DECISIONS[given.get("decision", "allow")], f"Bash({shlex.join(words)} *)")
    except (SyntaxError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: holds more than plain prefix rules ({error!r}); copy them by hand") from None


def _gemini_rule(tool: str) -> str:
    """`run_shell_command(git)` means every command that starts so."""
    name, prefix = re.findall(r"(?s)([^(]*)\(?(.*?)\)?\Z", tool.strip())[0]
    ours = _GEMINI_TOOLS.get(name.lower(), name)
    return f"{ours}({prefix} *)" if prefix else ours


def _json(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    return jsonc.read(path, dict[str, Any], MAX_STATE_BYTES)


def _toml(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        return tomllib.loads(read_plain(path).body)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: {error}") from None


def _at(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The table at these keys, or an empty one."""
    for key in keys:
        value = table.get(key)
        table = value if isinstance(value, dict) else {}
    return table


def _strings(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]
