"""`/permissions`."""

from tenon.core.details import Plain, Table, as_text
from tenon.core.effects import Run
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import name_some, one_line
from tenon.engine import Session
from tenon.engine.approval import acting_models
from tenon.engine.commands import Output
from tenon.features.permissions.arguments import CheckCommand, ListRules, PermissionsArgs, RemoveRule
from tenon.features.permissions.modes import MEANINGS
from tenon.policy.rulebook import KINDS, SAVED

_GRANTS = ("allow_write", "allow_process", "allow_external", "allow_mcp", "allow_agents")
_VERDICTS = {"allow": "It runs unasked", "ask": "It asks first", "deny": "It is refused"}


async def permissions(session: Session, args: PermissionsArgs) -> Output:
    if isinstance(args, ListRules):
        return _listing(session)
    if isinstance(args, RemoveRule):
        return _remove(session, args.rule)
    if isinstance(args, CheckCommand):
        return await _check(session, args.command)
    kind = next(kind for kind in KINDS if kind == args.__struct_config__.tag)
    session.gate.book.add(kind, [args.rule], SAVED)
    return f"Saved for this project: {kind} {args.rule}"


def _listing(session: Session) -> Shown:
    gate = session.gate
    rules = [rule for kind in KINDS for rule in gate.book.rules if rule.kind == kind]
    flags = [f"--{name.replace('_', '-')}" for name in _GRANTS if getattr(gate.settings, name)]
    facts = [
        ["mode", f"{gate.mode}: {MEANINGS[gate.mode]}"],
        ["granted", " ".join(flags)],
        ["sandbox", (gate.missing_sandbox() or "on") if gate.wants_sandbox else "off"],
        ["writes in", ", ".join([gate.places.root, *gate.places.writable])],
        ["also reads", ", ".join(gate.places.readable)],
        ["confirm", ", ".join(sorted(gate.confirm))],
        ["project", "trusted" if session.config.trusted else "not trusted"],
    ]
    table = Table(["Kind", "Rule", "From"], [[rule.kind, rule.text, rule.source] for rule in rules])
    lines = [
        *(f"{name:<12}{value}" for name, value in facts if value),
        "",
        as_text(table) if rules else "No rules. Add one with `/permissions allow Bash(git *)`.",
        *gate.book.problems,
    ]
    data = {"mode": gate.mode, "rules": [{"kind": r.kind, "rule": r.text, "source": r.source} for r in rules]}
    return Shown(Plain("\n".join(lines)), data)


def _remove(session: Session, text: str) -> str:
    book = session.gate.book
    removed = book.remove(text)
    files = ", ".join(dict.fromkeys(rule.source for rule in book.rules if rule.text == text))
    if removed:
        return f"Removed {text}." + (f" It is also in {files}." if files else "")
    if files:
        raise UsageError(f"{text} is in {files}; remove it there")
    raise UsageError(f"there is no rule {one_line(text)}; /permissions lists them")


async def _check(session: Session, command: str) -> Shown:
    run = Run(command, session.workspace.shell.cwd)
    ruling = await session.gate.decide([run], "bash", models=acting_models(session))
    text = _VERDICTS[ruling.decision] + (f": {ruling.reason}." if ruling.concerns else ".")
    if ruling.sandboxed and ruling.decision != "deny":
        text += " It runs in the sandbox."
    if ruling.rules:
        text += f" To allow it: {name_some(ruling.rules)}"
    return Shown(Plain(text), {"decision": ruling.decision, "reason": ruling.reason, "rules": ruling.rules})
