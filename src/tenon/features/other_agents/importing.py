"""`tenon import`: show what other agents are set up with, and copy what the user accepts to their config."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import Any

from tenon.compat.importing import AGENTS
from tenon.compat.importing.setting import Setting
from tenon.compat.mcp_names import server_name
from tenon.core.details import Table
from tenon.core.errors import UsageError
from tenon.core.events import Choice, Question, Shown
from tenon.core.text import did_you_mean, plural
from tenon.engine import Session
from tenon.policy.rulebook import why_no_tool
from tenon.policy.rules import tool_key
from tenon.policy.settings import PolicySettings

_RESTRICTIONS = ("deny", "ask")
_SET_ALREADY = "set already"
_SECRET_NAME = r"(?i)(auth|authorization|key|token|secret|pass|passwd|password|passphrase|pwd|cookie|credentials?)$"
_REFERENCE = r"((?:Bearer|Basic|Token) )?\$(?:\{(\w+)(:-)?\}|([A-Z_][A-Z0-9_]*))"
_YES_OR_NO = [Choice("yes", "Copy it"), Choice("no", "Leave it")]


async def import_settings(session: Session, agents: list[str], *, accepted: bool) -> Shown:
    """Nothing that is set already is replaced."""
    for agent in agents:
        if agent.lower() not in AGENTS:
            raise UsageError(f"{agent} is not one of {', '.join(AGENTS)}.{did_you_mean(agent, list(AGENTS))}")
    rows = []
    for agent in [name.lower() for name in agents] or AGENTS:
        for setting, outcome in await _import_agent(session, agent, accepted=accepted):
            is_private = setting.kind == "server" and _has_key_in_command(session, setting.server)
            rows.append([agent, setting.kind, setting.name if is_private else _described(setting), outcome])
    title = _title(session, agents, [row[-1] for row in rows], accepted=accepted)
    columns = ["agent", "kind", "setting", "outcome"]
    return Shown(Table(columns if rows else [], rows, title), [dict(zip(columns, row, strict=True)) for row in rows])


async def _import_agent(session: Session, agent: str, *, accepted: bool) -> list[tuple[Setting, str]]:
    """Each setting with its outcome. Restrictions go first, so that nothing is copied which one should have held."""
    settings = _settings_of(session, agent)
    obstacles = [_obstacle(session, setting) for setting in settings]
    new = [setting for setting, obstacle in zip(settings, obstacles, strict=True) if not obstacle]
    chosen = new if accepted else await _choose(session, agent, new)

    outcomes = []
    unrestricted = [tool for setting in settings for tool in setting.restricts]
    pending = sorted(zip(settings, obstacles, strict=True), key=lambda pair: pair[0].kind not in _RESTRICTIONS)
    for setting, obstacle in pending:
        if obstacle or setting not in chosen:
            outcome = obstacle or "not copied"
        else:
            outcome = _copy_within(session, setting, unrestricted)
        if setting.kind in _RESTRICTIONS and outcome not in ("copied", _SET_ALREADY):
            unrestricted.append(setting.name)
        outcomes.append((setting, outcome))
    return outcomes


def _copy_within(session: Session, setting: Setting, unrestricted: list[str]) -> str:
    """`unrestricted` are the tools, or the rules about them, whose restriction could not be copied."""
    if setting.kind == "allow" and any(_overlap(setting.name, lost) for lost in unrestricted):
        return "not copied, because a restriction on that tool cannot be"
    if setting.kind == "server" and any(_overlap(f"mcp__{setting.name}", lost) for lost in unrestricted):
        outcome = _copy(session, Setting("server", setting.name, setting.server | {"disabled": True}))
        if outcome.startswith("copied"):
            outcome += "; a restriction on it cannot be copied, so write that yourself before you remove `disabled`"
        return outcome
    return _copy(session, setting)


def _overlap(rule: str, other: str) -> bool:
    """Whether two rules may be about one tool, or about one MCP server."""
    first, second = _subject(rule), _subject(other)
    return fnmatchcase(first, second) or fnmatchcase(second, first)


def _subject(rule: str) -> str:
    tool = tool_key(re.split(r"[^\w*.-]", rule.strip())[0])
    return "__".join(tool.split("__")[:2])


def _title(session: Session, agents: list[str], outcomes: list[str], *, accepted: bool) -> str:
    copied = sum(outcome.startswith("copied") for outcome in outcomes)
    if not outcomes:
        return f"Found no MCP server, permission or model of {', '.join(agents or AGENTS)}."
    if not (copied or accepted or session.channel.interactive):
        return "Nothing is copied yet. Add --yes to copy these, with an agent's name for only its own."
    return f"Copied {plural(copied, 'setting')} to {session.config.files[0].path}, for the next start."


def _settings_of(session: Session, agent: str) -> list[Setting]:
    """One file that cannot be read takes all of that agent's, since it may hold a restriction on the rest."""
    try:
        settings = list(AGENTS[agent](session.root))
    except UsageError as error:
        session.notify(f"nothing of {agent} is copied: {error}", "warning")
        session.current_turn.mark("error")
        return []
    return [_without_secrets(session, each) if each.kind == "server" else each for each in settings]


def _without_secrets(session: Session, setting: Setting) -> Setting:
    """A key stays where it is. The copy takes it from a variable."""
    name = setting.name
    server = {key: value for key, value in setting.server.items() if value or key == "enabled_tools"}
    for table in ("env", "headers"):
        if isinstance(server.get(table), dict):
            server[table] = {key: _value(session, name, key, str(value)) for key, value in server[table].items()}
    return Setting("server", name, server)


def _value(session: Session, server: str, key: str, value: str) -> str:
    """Each server gets variables of its own, so that none is given another's key."""
    reference = re.fullmatch(_REFERENCE, value)
    if reference:
        return f"{reference[1] or ''}${{{reference[2] or reference[4]}}}"
    if not (re.search(_SECRET_NAME, key) or session.db.secrets.find(value, wary=True)):
        return value
    variable = key if key.upper().startswith(f"{server.upper()}_") else f"{server}_{key}"
    return "${" + re.sub(r"\W", "_", variable).upper() + "}"


def _has_key_in_command(session: Session, server: dict[str, Any]) -> bool:
    command = _command_of(server)
    flags = re.findall(r"(?:^|[ ?&])-*([\w-]+)=(?!'?\$)|(?:^| )--([\w-]+) (?!'?[$-])", command)
    is_named_so = any(re.search(_SECRET_NAME, joined or apart) for joined, apart in flags)
    return is_named_so or bool(session.db.secrets.find(command, wary=True))


def _obstacle(session: Session, setting: Setting) -> str:
    """Why it is not copied."""
    own = session.config.files[0]
    if setting.kind == "note":
        return "cannot be copied"
    if setting.kind == "model":
        return "a model is set already" if "model" in own.data else ""
    if setting.kind == "server":
        if _has_key_in_command(session, setting.server):
            return "its command holds a key; add it with `tenon mcp add`"
        taken = [server_name(name).lower() for name in own.data.get("mcp", {})]
        return _SET_ALREADY if setting.name.lower() in taken else ""
    if setting.name in getattr(own.read(PolicySettings).permissions, setting.kind):
        return _SET_ALREADY
    try:
        rule = session.gate.book.parse(setting.kind, setting.name, str(own.path))
    except UsageError as error:
        return str(error)
    return why_no_tool(rule, session.registry.tools) or ""


async def _choose(session: Session, agent: str, settings: list[Setting]) -> list[Setting]:
    """Whatever else is taken, the restrictions that go with it are taken too."""
    if not (settings and session.channel.interactive):
        return []
    listing = Table(["", ""], [[setting.kind, _described(setting)] for setting in settings])
    choices = [Choice("all", "Copy them all"), Choice("some", "Choose one by one"), Choice("none", "Copy none")]
    answer = await session.ask(Question("choice", f"Copy these from {agent}?", choices, [listing], one_key=True))
    if answer.choice != "some":
        return settings if answer.choice == "all" else []
    chosen = []
    for setting in settings:
        question = Question("choice", f"{setting.kind} {_described(setting)}", _YES_OR_NO, one_key=True)
        if setting.kind in _RESTRICTIONS or (await session.ask(question)).choice == "yes":
            chosen.append(setting)
    return chosen


def _copy(session: Session, setting: Setting) -> str:
    config = session.config
    obstacle = _obstacle(session, setting)  # An earlier one may have set the same.
    if obstacle:
        return obstacle
    try:
        if setting.kind == "model":
            config.save(["model"], setting.name)
        elif setting.kind == "server":
            config.save(["mcp", setting.name], setting.server)
        else:
            rules = getattr(config.files[0].read(PolicySettings).permissions, setting.kind)
            config.save(["permissions", setting.kind], [*rules, setting.name])
    except UsageError as error:
        return str(error)
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", str(setting.server)))
    outcome = "copied, turned off" if setting.server.get("disabled") else "copied"
    return f"{outcome}; it needs {', '.join(variables)} to be exported" if variables else outcome


def _described(setting: Setting) -> str:
    if setting.kind == "server":
        return f"{setting.name}: {_command_of(setting.server)}"
    return setting.name


def _command_of(server: dict[str, Any]) -> str:
    arguments = server.get("args", [])
    words = [server.get("command", ""), *(arguments if isinstance(arguments, list) else [arguments])]
    return str(server.get("url") or shlex.join(map(str, words)))
