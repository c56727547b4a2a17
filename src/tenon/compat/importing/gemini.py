"""Gemini CLI's `settings.json`, its list of servers that are turned off, and its policies."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from tenon.compat.importing.section import Section, read_json, read_toml
from tenon.compat.importing.setting import CHOOSE_A_MODE, Setting, model_of, servers
from tenon.compat.mcp_names import plain_name, tool_name
from tenon.core.errors import UsageError
from tenon.core.other_agents import GEMINI
from tenon.policy.rules import Kind

_THEIR_NAMES = {
    "Bash": "run_shell_command ShellTool",
    "Read": "read_file read_many_files list_directory ReadFileTool ReadManyFilesTool LSTool",
    "Edit": "write_file replace WriteFileTool EditTool",
    "Grep": "grep_search search_file_content glob GrepTool GlobTool",
    "WebFetch": "web_fetch WebFetchTool",
    "WebSearch": "google_web_search WebSearchTool",
    "Skill": "activate_skill",
    "TodoWrite": "write_todos",
    "AskUserQuestion": "ask_user",
    "remember": "save_memory",
}
_TOOLS = {theirs.lower(): ours for ours, names in _THEIR_NAMES.items() for theirs in names.split()}
_TOOL_LISTS: tuple[tuple[Kind, str, str], ...] = (
    ("allow", "allowed", "allowedTools"),
    ("ask", "confirmationRequired", "confirmationRequired"),
    ("deny", "exclude", "excludeTools"),
)
"""Each kind of rule, with its key under `tools`, and the key at the top of older files."""
_DECISIONS: dict[str, Kind] = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
_ARGUMENT_CONDITIONS = ("argsPattern", "commandRegex", "toolAnnotations")
_OTHER_CONDITIONS = ("modes", "interactive", "subagent")


def settings(_root: Path) -> Iterator[Setting]:
    folder = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / GEMINI.name
    file = read_json(folder / "settings.json")
    declared = file.section("mcpServers").data
    yield from servers(declared, _turned_off(file, declared))

    tools = file.section("tools")
    for kind, key, older_key in _TOOL_LISTS:
        for tool in (*tools.strings(key), *file.strings(older_key)):
            name, _, prefix = tool.strip().removesuffix(")").partition("(")
            yield _rule(kind, _tool(name, declared), prefix)
    if tools.get("core") is not None or file.get("coreTools"):
        yield from _outside_core([*tools.strings("core"), *file.strings("coreTools")])
    for path in sorted(folder.glob("policies/*.toml")):
        for policy in read_toml(path).sections("rule"):
            yield from _policy(policy, declared)
    if file.strings("policyPaths"):
        yield Setting("note", "the policies in policyPaths: copy their rules by hand", restricts=("*",))

    mode = file.section("general").text("defaultApprovalMode")
    if mode:
        yield Setting("note", f"defaultApprovalMode = {mode}: {CHOOSE_A_MODE}")
    if file.section("security").get("disableYoloMode"):
        yield Setting("note", 'disableYoloMode: set disable_modes = ["yolo"]')
    model = file.section("model").text("name") if isinstance(file.get("model"), dict) else file.text("model")
    yield from model_of("google", "gemini-", model)


def _turned_off(file: Section, declared: Collection[str]) -> list[str]:
    lists = file.section("mcp")
    allowed = [_folded(name) for name in (*lists.strings("allowed"), *file.strings("allowMCPServers"))]
    excluded = [_folded(name) for name in (*lists.strings("excluded"), *file.strings("excludeMCPServers"))]
    states = read_json(file.path.with_name("mcp-server-enablement.json"))
    excluded += [_folded(name) for name in states.data if states.section(name).is_off("enabled")]
    return [name for name in declared if _folded(name) in excluded or (allowed and _folded(name) not in allowed)]


def _folded(name: str) -> str:
    return name.strip().lower()


def _tool(name: str, server_names: Collection[str]) -> str:
    """Our name. An MCP tool's is `mcp_SERVER_TOOL`, `SERVER__TOOL` in older files, or the tool's name alone."""
    if name.lower() in _TOOLS:
        return _TOOLS[name.lower()]
    if name == "*":
        return name
    for server in (*sorted(server_names, key=len, reverse=True), "*"):
        for start in (f"mcp_{server}_", f"mcp_{plain_name(server)}_", f"{server}__"):
            if name.startswith(start):
                return tool_name(server, name.removeprefix(start))
    return tool_name("*", "*" if name == "mcp_*" else name)


def _rule(kind: Kind, tool: str, prefix: str) -> Setting:
    """`run_shell_command(git)` means every command that starts so."""
    if prefix.strip():
        return Setting(kind, f"{tool}({prefix.strip()} *)")
    return Setting(kind, tool)


def _outside_core(core: list[str]) -> Iterator[Setting]:
    """Only the built-in tools in this list may run."""
    listed = {_TOOLS.get(_folded(tool.partition("(")[0])) for tool in core}
    yield from (Setting("deny", tool) for tool in _THEIR_NAMES if tool not in listed)
    if any("(" in tool for tool in core):
        yield Setting("note", "the only commands that tools.core lets run: Tenon asks instead", restricts=("Bash",))


def _policy(policy: Section, server_names: Collection[str]) -> Iterator[Setting]:
    """A restriction holds here in every mode and at any priority. A right with a condition is not copied."""
    kind = _DECISIONS.get(policy.text("decision").lower())
    if kind is None:
        raise UsageError(f"{policy.path}: a rule's decision is not one of {', '.join(_DECISIONS)}; correct it")
    prefixes = policy.strings("commandPrefix")
    names = policy.strings("toolName")
    if policy.text("mcpName"):
        tools = [tool_name(policy.text("mcpName"), name) for name in names or ["*"]]
    elif prefixes or policy.get("commandRegex"):
        tools = ["Bash"]
    else:
        tools = [_tool(name, server_names) for name in names or ["*"]]

    keys = (*_ARGUMENT_CONDITIONS, *_OTHER_CONDITIONS) if kind == "allow" else _ARGUMENT_CONDITIONS
    conditions = [key for key in keys if policy.get(key) not in (None, [])]
    if conditions:
        cause = f"{kind} {', '.join(tools)} in {policy.path.name}: Tenon's rules have no {', '.join(conditions)}"
        yield Setting("note", cause, restricts=() if kind == "allow" else tuple(tools))
    else:
        yield from (_rule(kind, tool, prefix) for tool in tools for prefix in prefixes or [""])
