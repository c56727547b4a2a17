"""Running one program as one action, so that the gate, the receipt and undo all cover it."""

import shlex
from collections.abc import Callable
from functools import partial

import msgspec

from tenon.agents.takeover import take_turn, verify_if_due
from tenon.core.details import Markdown
from tenon.core.effects import Delegate
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Shown
from tenon.core.messages import Attachment, UserPart
from tenon.core.tasks import uninterrupted
from tenon.core.text import clip, decode, name_some, one_line, printable, well_formed
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.features.delegate.programs import PROGRAMS, ProgramReport
from tenon.policy.settings import Mode
from tenon.policy.trust import needs_trust
from tenon.workspace.child import Child, Pipe
from tenon.workspace.process import find_program, readable, why_not_started

MAX_SECONDS = 8 * 3600
MAX_LINE_BYTES = 32 << 20
ERROR_BYTES = 2_000
"""How much of the end of its stderr is kept."""


async def delegate(session: Session, name: str, task: str) -> None:
    path = find_program(name, outside=session.root)
    if not path:
        raise UsageError(
            f"{name} is not on PATH. Install it with `npm install -g {PROGRAMS[name].package}`, and log in"
        )
    await take_turn(session, task, partial(_delegate, session, name, path))


async def _delegate(session: Session, name: str, path: str, task: str, parts: list[UserPart]) -> Shown:
    attached = [part.render() for part in parts if isinstance(part, Attachment)]
    if len(attached) < len(parts):
        session.notify(f"images are not passed to {name}; name their paths in the task", "warning")
    prompt = "\n\n".join([task, *attached])
    argv = [path, *_arguments(session, name)]
    args = {"command": shlex.join(argv), "task": task}
    action = Action(session, "delegate", f"{name}: {one_line(task, 160)}", [Delegate(name)], args=args)
    account = ProgramReport(lambda text: action.output(printable(text)))
    outcome = await perform(action, partial(_run, session, name, argv, prompt, account))
    if account.failed:
        session.notify(f"these calls of {name} failed: {name_some(list(dict.fromkeys(account.failed)))}", "warning")
    if account.refused:
        tools = ", ".join(dict.fromkeys(account.refused))
        session.current_turn.refused.append(f"{name}: {tools}")
        session.current_turn.mark(
            "blocked", f"{name} could not ask, and went without: {tools}; a freer --mode allows more"
        )
    if outcome.status == "ok":
        await verify_if_due(session)
    else:
        session.current_turn.mark("error", outcome.text)
    return Shown(Markdown(well_formed(account.answer) or f"{name} gave no answer."))


def _arguments(session: Session, name: str) -> list[str]:
    """Also says where Tenon's own safeguards end."""
    program = PROGRAMS[name]
    gate = session.gate
    mode: Mode = "auto-edit" if gate.mode == "default" and gate.settings.allow_write else gate.mode
    if mode == "default":
        session.notify(
            f"{name} cannot ask you before an edit or a command, so it goes without; mode auto-edit lets it edit"
        )
    if session.settings.budget is not None:
        session.notify(f"what {name} spends is outside Tenon's budget", "warning")
    if gate.wants_sandbox:
        session.notify(f"{name} runs under its own safeguards, outside Tenon's sandbox", "warning")
    untrusted = not session.config.trusted and needs_trust(session.root, session.home)
    return [*program.arguments, program.mode_flag, program.modes[mode], *(program.untrusting if untrusted else ())]


async def _run(session: Session, name: str, argv: list[str], prompt: str, account: ProgramReport) -> Outcome:
    errors = bytearray()

    def on_line(line: bytes) -> None:
        try:
            PROGRAMS[name].read(msgspec.json.decode(line, type=dict), account)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            account.says(f"{decode(line).text.rstrip()}\n", more=True)

    def on_error(chunk: bytes) -> None:
        errors[:] = (errors + chunk)[-ERROR_BYTES:]

    lines = _Lines(on_line, lambda: session.notify(f"{name} printed a line too long to show", "warning"))
    # No provider's key, so that it uses its own login; and no pane, whose state is Tenon's to report.
    env = {key: value for key, value in session.workspace.shell.environment.items() if not key.startswith("HERDR_")}
    try:
        with readable(prompt.encode()) as stdin:
            child = Child(argv, cwd=session.root, env=env, stdin=stdin, stdout=Pipe(lines.feed), stderr=Pipe(on_error))
    except (OSError, ValueError) as error:
        raise TenonError(f"cannot run {name}: {why_not_started(error, argv[0])}") from None
    try:
        status = await child.wait(MAX_SECONDS)
    finally:
        await uninterrupted(child.end())
    lines.feed(b"\n")
    if status == 0 and not account.error:
        return Outcome(account.answer, summary="done")
    if status is None:
        ending = f"stopped after {MAX_SECONDS // 3600} hours"
    else:
        ending = f"exit {status}"
    cause = account.error or decode(bytes(errors)).text.strip() or "it gave no reason"
    step = f"Run `{name}` here yourself, to check that it is logged in and trusts this folder."
    return Outcome(f"{name} failed ({ending}): {printable(clip(cause, ERROR_BYTES))}\n{step}", "error", ending)


class _Lines:
    """Cuts a stream into lines, and drops those past MAX_LINE_BYTES."""

    def __init__(self, on_line: Callable[[bytes], None], on_dropped: Callable[[], None]) -> None:
        self._on_line = on_line
        self._on_dropped = on_dropped
        self._held = bytearray()

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = self._held + end
            self._held = bytearray()
            if len(line) > MAX_LINE_BYTES:
                self._on_dropped()
            elif line.strip():
                self._on_line(bytes(line))
        if len(self._held) <= MAX_LINE_BYTES:
            self._held += rest
