"""What an agent is, from `--agents`, config, Markdown files (Claude Code's too) or the built-in ones beside this."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tenon.agents.children import AgentSettings
from tenon.compat.documents import Document, markdown_files, read_document, shown
from tenon.compat.folders import Origin, find_documents
from tenon.compat.front_matter import field_key
from tenon.compat.tool_names import CLAUDE_MODES, our_name
from tenon.config.settings import Config, Settings
from tenon.core.errors import UsageError
from tenon.core.other_agents import CLAUDE_AGENTS
from tenon.core.text import did_you_mean, one_line
from tenon.engine import Session
from tenon.engine.role import Role
from tenon.policy.rulebook import name_key
from tenon.policy.settings import MODES, Mode
from tenon.providers.settings import ModelSettings

MAX_NAME = 64
BUILT_IN = "built in"
_CLAUDE_MODEL = r"(?i)(sonnet|opus|haiku|fable|opusplan|default|best)(\[\w+\])?"
_MODES: dict[str, Mode] = {**{mode: mode for mode in MODES}, **CLAUDE_MODES}
_SOURCES = {"flag": "--agents", "environment": "TENON_AGENTS"}


class Agent(Struct, frozen=True):
    role: Role
    description: str = ""
    model: str | None = None
    mode: Mode | None = None
    """The most that it may do. Its parent's mode still caps it."""
    max_steps: int | None = None
    source: str = BUILT_IN
    skills: tuple[str, ...] = ()
    """It starts with these loaded."""
    hooks: object = None
    isolated: bool = False
    """It always works in a copy of the project."""
    origin: Origin | None = None
    ignored: tuple[str, ...] = ()
    """What its definition says that has no effect."""

    @property
    def name(self) -> str:
        return self.role.name

    @property
    def writes(self) -> bool:
        return self.mode != "plan" and any(map(self.role.may_call, ("write", "edit", "bash", "task")))


class _Fields(Struct, frozen=True, rename="camel"):
    prompt: Annotated[str, Meta(pattern=r"\S")]
    description: str = ""
    tools: list[str] | str | None = None
    disallowed_tools: list[str] | str = []
    model: str = ""
    permission_mode: str = ""
    max_turns: Annotated[int, Meta(gt=0)] | None = None
    skills: list[str] | str = []
    hooks: object = None
    isolation: str = ""


_KEYS = {field_key(key): key for key in _Fields.__struct_encode_fields__}


def find_agent(session: Session, name: str) -> Agent:
    """Raises UsageError, which names the agents that there are."""
    agents, problems = load_agents(session.config)
    wanted = name_key(name) if name.strip() else "general"
    built_in = {theirs.lower(): ours for theirs, ours in CLAUDE_AGENTS.items()}
    of_plugins = [key for key in agents if key.partition(":")[2] == wanted]
    for key in (wanted, built_in.get(wanted), *of_plugins):
        if key in agents:
            return agents[key]
    hint = did_you_mean(name, list(agents))
    raise UsageError(
        "\n".join([f"there is no agent {one_line(name)!r}.{hint} Agents: {', '.join(agents)}.", *problems])
    )


def load_agents(config: Config) -> tuple[dict[str, Agent], list[str]]:
    """Every agent by the key of its name, and what is wrong with the files that were passed over."""
    agents, problems = own_agents(config)
    for path in markdown_files(Path(__file__).parent):
        agents.setdefault(path.stem, _from_file(config, Origin(path, path.stem, "user"), BUILT_IN, problems))
    return agents, problems


def own_agents(config: Config) -> tuple[dict[str, Agent], list[str]]:
    """Those of the user, of a trusted project and of plugins. The first of a name counts."""
    agents = {name_key(agent.name): agent for agent in _from_settings(config)}
    problems: list[str] = []
    for origin in find_documents(config, "agents", problems.append):
        try:
            agent = _from_file(config, origin, shown(origin.path, config.root), problems)
        except UsageError as error:
            problems.append(str(error))
            continue
        agents.setdefault(name_key(agent.name), agent)
    return agents, problems


def _from_settings(config: Config) -> Iterator[Agent]:
    table = config.read(AgentSettings).agents
    where = config.source("agents")
    source = _SOURCES.get(str(where), str(where))
    if isinstance(table, str):
        try:
            table = msgspec.json.decode(table, type=dict[str, Any])
        except msgspec.DecodeError as error:
            example = '{"NAME": {"description": "...", "prompt": "..."}}'
            raise UsageError(f"{source}: {error}; write it as {example}") from None
    for name, fields in table.items():
        origin = Origin(Path(source), name, "user", {"CLAUDE_PROJECT_DIR": str(config.root)})
        yield _agent(config, name, fields, origin, source, f"{source}: {one_line(name)}")


def _from_file(config: Config, origin: Origin, source: str, problems: list[str]) -> Agent:
    path = origin.path
    document = read_document(path, "utf-8" if source == BUILT_IN else config.read(Settings).encoding)
    if document.warning:
        problems.append(document.warning)
    if not document.body.strip():
        raise UsageError(f"{path}:{document.body_line}: the agent has no prompt; write it below the header")
    fields: dict[str, Any] = {field.name: None for field in document.other_fields(["name", "readonly", *_KEYS])}
    for key in ("description", "model", "permissionMode", "maxTurns", "isolation"):
        if document.text(key):
            fields[key] = document.text(key)
    for key in ("tools", "disallowedTools", "skills"):
        if document.text(key):
            fields[key] = document.words(key)
    _add_foreign_restrictions(document, fields)
    fields["hooks"] = document.value("hooks")
    fields["prompt"] = document.body
    for name, value in origin.variables.items():
        fields["prompt"] = fields["prompt"].replace(f"${{{name}}}", value)
    name = document.text("name") or path.stem
    return _agent(config, name, fields, origin, source, f"{path}:1")


def _add_foreign_restrictions(document: Document, fields: dict[str, Any]) -> None:
    """`readonly: true`, and a `permission` for each tool. One that is denied in part is denied as a whole."""
    permission = document.value("permission")
    if isinstance(permission, dict):
        del fields[document.fields["permission"].name]
        denied = [tool for tool, rule in permission.items() if "deny" in str(rule).lower()]
        if "edit" in denied:
            denied.append("write")
        fields["disallowedTools"] = [*fields.get("disallowedTools", []), *denied]
        asks = any("ask" in str(rule).lower() for rule in permission.values())
        if asks and fields.get("permissionMode", "").lower() != "plan":
            fields["permissionMode"] = "default"
    if document.flag("readonly", False):
        fields["permissionMode"] = "plan"


def _agent(config: Config, name: str, given: object, origin: Origin, source: str, place: str) -> Agent:
    ignored = []
    if isinstance(given, dict):
        ignored = [key for key in given if field_key(key) not in _KEYS]
        given = {_KEYS[field_key(key)]: value for key, value in given.items() if key not in ignored}
    try:
        fields = msgspec.convert(given, _Fields, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{place}: {error}") from None
    if not (0 < len(name.strip()) <= MAX_NAME and name.isprintable()):
        raise UsageError(f"{place}: a name needs 1 to {MAX_NAME} printable characters")
    mode = fields.permission_mode.lower()
    if mode and mode not in _MODES:
        raise UsageError(f"{place}: permissionMode is {one_line(mode)!r}; write one of {', '.join(MODES)}")

    model = _model(config, fields.model.strip(), origin)
    if model is None and fields.model.strip().lower() not in ("", "inherit"):
        ignored.append(f"model: {fields.model.strip()} (it is not under [aliases], so the parent's is used)")
    tools = None
    if fields.tools is not None:
        tools = _tools(_listed(fields.tools))
        ignored += [f"the brackets of {tool}" for tool in _listed(fields.tools) if "(" in tool]
    # Tenon edits a notebook with `edit`, which must stay for the other files.
    denied = [tool for tool in _listed(fields.disallowed_tools) if tool.lower() != "notebookedit"]
    role = Role(origin.qualified(name.strip()), fields.prompt.strip(), tools, _tools(denied))
    if len(denied) < len(_listed(fields.disallowed_tools)) and role.may_call("edit"):
        ignored.append("disallowedTools: NotebookEdit (deny Edit(*.ipynb) in your rules)")
    return Agent(
        role=role,
        description=fields.description,
        model=model,
        mode=_MODES.get(mode),
        max_steps=fields.max_turns,
        source=source,
        skills=tuple(_listed(fields.skills)),
        hooks=fields.hooks,
        isolated=fields.isolation != "",
        origin=origin,
        ignored=tuple(ignored),
    )


def _model(config: Config, name: str, origin: Origin) -> str | None:
    """None is the parent's model. A bare name in a file for another agent means that vendor's model, not ours."""
    settings = config.read(ModelSettings)
    for spelling in (name, name.lower()):
        if spelling in settings.aliases or spelling in settings.models:
            return spelling
    if name.lower() in ("", "inherit") or re.fullmatch(_CLAUDE_MODEL, name):
        return None
    is_ours = not origin.path.name.lower().endswith(".md") or ".tenon" in origin.path.parts
    is_ours = (is_ours or origin.path.is_relative_to(config.home)) and not origin.plugin
    return name if "/" in name or is_ours else None


def _listed(names: list[str] | str) -> list[str]:
    if isinstance(names, str):
        names = names.split(",")
    return [name.strip() for name in names if name.strip()]


def _tools(names: list[str]) -> frozenset[str]:
    ours = {our_name(name) for name in names}
    servers = {f"{name}__*" for name in ours if name.startswith("mcp__") and name.count("__") == 1}
    return frozenset(ours | servers)
