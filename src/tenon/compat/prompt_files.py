"""What skills and templates share: a document's header shapes the turn, and its text becomes a prompt."""

import re

from tenon.compat.arguments import Arguments
from tenon.compat.documents import Document
from tenon.compat.folders import Origin
from tenon.compat.ignored import name_once
from tenon.compat.services import add_declared_hooks
from tenon.compat.settings import settings_files
from tenon.core.errors import UsageError
from tenon.core.messages import Attachment
from tenon.core.text import one_line
from tenon.engine import Session
from tenon.engine.direct import run_command
from tenon.policy.rulebook import TURN, why_no_tool
from tenon.providers.settings import ModelSettings

MAX_COMMANDS = 32
HONOURED_KEYS = (
    *("name", "description", "when_to_use", "argument-hint", "arguments", "model", "hooks"),
    *("allowed-tools", "disallowed-tools", "user-invocable", "disable-model-invocation"),
    *("license", "compatibility", "metadata", "version"),
)

INLINE_COMMAND = r"(?m)(?<![^\s(])!`([^`\n]+)`|^```!\n((?:.*\n)*?)```$"


async def adopt(session: Session, document: Document, origin: Origin, label: str) -> None:
    """The user typed this document's command: the turn gets its restrictions, its tools and its model."""
    await restrict(session, document, origin)
    known = session.config.read(ModelSettings)
    model = document.text("model")
    if "/" in model or model in known.aliases or model in known.models:
        session.current_turn.model_name = model
    elif model not in ("", "inherit"):
        session.notify(f"{label} asks for the model {model}, which is not under [aliases]; using the current one")
    grant_tools(session, document, origin, label)


async def restrict(session: Session, document: Document, origin: Origin) -> None:
    """Deny what `disallowed-tools` names until the turn ends, and start the document's hooks.

    Raises UsageError for a fault in that list, since going on would drop a restriction.
    """
    rules = _rules(session, document, origin, "disallowed-tools")
    book = session.gate.book
    try:
        book.add("deny", rules, TURN)
    except UsageError as error:
        raise UsageError(f"{document.place('disallowed-tools')}: {error}") from None
    for rule in rules:
        cause = why_no_tool(book.parse("deny", rule, TURN), session.registry.tools)
        if cause:
            session.notify(f"{document.place('disallowed-tools')}: {rule} never matches: {cause}", "warning")

    ignored = [field.name for field in document.other_fields(HONOURED_KEYS)]
    hooks = document.value("hooks")
    if hooks and origin.scope == "kb":
        ignored.append("hooks (nobody has approved a knowledge base's programs)")
    elif hooks:
        await add_declared_hooks(session, hooks, origin)
    name_once(session, document.path, ignored)


def grant_tools(session: Session, document: Document, origin: Origin, label: str) -> None:
    """Let what `allowed-tools` names run unasked until the turn ends. A list with a fault in it grants nothing."""
    try:
        rules = _rules(session, document, origin, "allowed-tools")
    except UsageError as error:
        session.notify(f"{error}. So {label} is allowed no tools", "warning")
        return
    try:
        session.gate.allow_for_turn(rules)
    except UsageError as error:
        session.notify(f"{document.place('allowed-tools')}: {error}. So {label} is allowed no tools", "warning")
        return
    if rules and session.gate.mode not in ("plan", "yolo"):
        session.notify(f"{label} allows, for this turn: {', '.join(rules)}")


async def expand(session: Session, document: Document, origin: Origin, args: str) -> tuple[str, list[Attachment]]:
    """The body with its arguments, and the output of each of its !`commands`, which pass the gate.

    Output is kept apart from the text, so that nothing in it can become a mention.
    """
    arguments = _arguments(session, document, origin, args)
    body = document.body.strip()
    matches = list(re.finditer(INLINE_COMMAND, body))
    if len(matches) > MAX_COMMANDS:
        raise UsageError(f"{document.path}: runs more than {MAX_COMMANDS} commands; join them in a script")

    text = ""
    outputs = []
    position = 0
    for match in matches:
        written = match[1] or match[2]
        command = arguments.fill(written.strip(), for_shell=True)
        outputs.append(Attachment(f"$ {one_line(command, 200)}", await _output(session, command), untrusted=True))
        text += f"{arguments.fill(body[position : match.start()])}[see the output of command {len(outputs)}]"
        position = match.end()
    text += arguments.fill(body[position:])
    if args and not arguments.used:
        text += f"\n\nARGUMENTS: {args}"
    return text, outputs


async def _output(session: Session, command: str) -> str:
    for file in settings_files(session.config):
        if file.settings.disable_skill_shell_execution:
            return f"[not run: {file.path} sets disableSkillShellExecution]"
    outcome = await run_command(session, command, asked_by="model")
    return outcome.text


def _rules(session: Session, document: Document, origin: Origin, key: str) -> list[str]:
    words = document.words(key)
    if not words:
        return []
    arguments = _arguments(session, document, origin, "")
    return [arguments.fill(rule) for rule in words]


def _arguments(session: Session, document: Document, origin: Origin, raw: str) -> Arguments:
    variables = {**origin.variables, "CLAUDE_SKILL_DIR": str(document.path.parent), "CLAUDE_SESSION_ID": session.id}
    if variables.get("CLAUDE_PROJECT_DIR") == str(session.top.root):
        variables["CLAUDE_PROJECT_DIR"] = str(session.root)  # a subagent may work in a copy
    names = document.value("arguments")
    if isinstance(names, list) and all(isinstance(each, dict) for each in names):
        return Arguments(raw, document.body, [str(each.get("name")) for each in names], variables)
    words = document.words("arguments")
    return Arguments(raw, document.body, words if words else [], variables)
