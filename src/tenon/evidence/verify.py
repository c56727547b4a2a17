"""The verify command: when it is due, and running it in any session, the user's or a subagent's."""

from pathlib import Path
from typing import NamedTuple

from tenon.core.effects import Run
from tenon.core.text import one_line
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.evidence import VerifySettings, has_evidence
from tenon.evidence.checks import status_of
from tenon.evidence.records import Observed
from tenon.evidence.reports import read_report
from tenon.evidence.work import work_of

MAX_OUTPUT = 12_000


class Verified(NamedTuple):
    exit: int
    output: str


class _Passed:
    at: tuple[str, int] | None = None


def verify_command(session: Session) -> str:
    """The one that this turn must pass, if there is one."""
    if "verify" not in session.registry.loaded:
        return ""
    return session.current_turn.verify or session.settings.verify_command


def has_just_passed(session: Session, command: str) -> bool:
    """Whether the command passed in this turn, and nothing has been done since."""
    return session.current_turn.state(_Passed).at == (command, _last_observed(session))


def _last_observed(session: Session) -> int:
    latest = session.owner.log.last(Observed)
    return latest.seq if latest else 0


async def is_due(session: Session) -> bool:
    """A verify command from a config file waits for a change. One that was given for this run does not."""
    if not isinstance(session.config.source("verify"), Path):
        return True
    return has_evidence(session) and (await work_of(session)).changed


async def run_verify(session: Session, command: str, *, users_own: bool = True) -> Verified:
    """It starts afresh, so nothing that the model exported or where it went can sway it.

    A command that was detected, or that a model chose, may need an approval, and verifies only by running tests.
    """
    is_configured = command == session.settings.verify_command
    folder = folder_of_verify(session) if is_configured else session.root
    action = Action(session, "check", one_line(command, 200), [Run(command, folder)])
    if users_own:
        action.name = "verify"
        action.kind = "verify"
        action.asked_by = "user"
    status = 0

    async def work() -> Outcome:
        nonlocal status
        timeout = session.config.read(VerifySettings).verify_timeout
        finished = await action.run(command, timeout=timeout, isolated=True, folder=folder, limit=MAX_OUTPUT)
        status = status_of(finished.ran, read_report(finished.text))
        return Outcome(finished.text, "error" if status else "ok", finished.summary, finished.ran)

    outcome = await perform(action, work)
    if session.turn and not status:
        session.turn.state(_Passed).at = command, _last_observed(session)
    return Verified(status, outcome.text)


def folder_of_verify(session: Session) -> Path:
    """The command in a project's config runs beside that config, wherever in the project Tenon was started."""
    is_copy = session.root != session.config.root
    if is_copy:
        return session.root
    return session.config.folder_of("verify")


def shell_action(session: Session, command: str, folder: Path) -> Action:
    """The command as the model would run it, for asking the gate what it would say."""
    return Action(session, "bash", command, [Run(command, folder)], args={"command": command}, kind="tool")
