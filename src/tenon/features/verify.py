"""The verify command: the turn is not done until it passes."""

from typing import Annotated

from msgspec import Struct

from tenon.core.arguments import FreeText
from tenon.core.details import Plain
from tenon.core.errors import UsageError
from tenon.core.messages import Assistant, Attachment, Text, User, note
from tenon.core.text import one_line
from tenon.engine import Extension, Session, Turn
from tenon.engine.commands import Output
from tenon.evidence import VerifySettings, gather_evidence, has_evidence

MAX_REPAIRS = 3


class _Repairs:
    count = 0


class _Reminder:
    given = False


class VerifyArgs(Struct, frozen=True):
    command: Annotated[str, FreeText("COMMAND | off")] = ""


def setup(api: Extension) -> None:
    gather_evidence(api)
    api.settings(VerifySettings)
    api.before_end(before_end)
    api.command("verify", "Run the verify command, or set one for every turn", verify, group="work")


async def before_end(turn: Turn, _reply: Assistant) -> User | None:
    if turn.verify or turn.session.settings.verify_command:
        return await _require_pass(turn)
    return await _remind(turn)


async def _require_pass(turn: Turn) -> User | None:
    from tenon.evidence.verify import has_just_passed, is_due, run_verify, verify_command

    command = verify_command(turn.session)
    repairs = turn.state(_Repairs)
    has_run_it = turn.session.model.info.dialect == "text"
    if has_run_it and (turn.status == "failed" or has_just_passed(turn.session, command)):
        return None
    if not (turn.verify or repairs.count or await is_due(turn.session)):
        return None
    status, output = await run_verify(turn.session, command)
    if status and (turn.verify or repairs.count < MAX_REPAIRS):
        repairs.count += 1
        request = f"The verify command failed (exit {status}). Fix the cause; do not weaken the tests."
        return User([Text(request), Attachment(f"verify: {command}", output)], source="tenon")
    repairs.count = 0
    if status:
        turn.mark("failed", f"`{one_line(command)}` still fails (exit {status}) after {MAX_REPAIRS} tries to fix it")
    return None


async def _remind(turn: Turn) -> User | None:
    """Tell the model, once, that it changed source and ran nothing. A subagent leaves that to whoever started it."""
    session = turn.session
    reminder = turn.state(_Reminder)
    if reminder.given or session.parent or turn.status != "done":
        return None
    if not (session.config.read(VerifySettings).test_reminder and has_evidence(session)):
        return None
    from tenon.evidence.reminder import reminder_to_test

    text = await reminder_to_test(session)
    if text is None:
        return None
    reminder.given = True
    session.notify("not done yet: source changed and no test was run")
    return note(text)


async def verify(session: Session, args: VerifyArgs) -> Output:
    if args.command.lower() == "off":
        session.config.set("verify", "")
        session.tell("There is no verify command any more.")
        return "No verify command runs from now on."
    if args.command:
        session.config.set("verify", args.command)
        session.tell(f"Verify command: {args.command}")
        return f"From now on `{args.command}` must pass before a turn is done. /verify runs it now."
    command = session.settings.verify_command
    if not command:
        raise UsageError("there is no verify command; set one with `/verify COMMAND`, --verify, or verify in config")
    from tenon.evidence.verify import run_verify

    status, output = await run_verify(session, command)
    if status and session.turn:
        session.turn.mark("failed")
    return Plain(output)
