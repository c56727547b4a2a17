"""The receipt for anybody's change: the difference between a revision and the working tree, with no model."""

from msgspec.structs import replace

from tenon.core.details import Ran
from tenon.core.effects import Run
from tenon.core.errors import TenonError, UsageError
from tenon.core.receipt import FileChange, Receipt
from tenon.core.text import decode, one_line
from tenon.engine import Action, Session
from tenon.engine.approval import authorize, runs_unasked
from tenon.evidence import VerifySettings
from tenon.evidence.bystanders import prose_among
from tenon.evidence.checks import NOT_RUNNABLE, read_script
from tenon.evidence.edits import FileEdit, data_of, sort_edits
from tenon.evidence.experiment import examine
from tenon.evidence.files import MAX_COUNTED_BYTES, Versions, kind_of_change, lines_changed
from tenon.evidence.findings import Findings
from tenon.evidence.hunks import find_unheld
from tenon.evidence.lab import Lab
from tenon.evidence.observed_runs import run_of, whole_run_of
from tenon.evidence.receipt import receipt_from
from tenon.evidence.records import Observed
from tenon.evidence.reminder import test_command
from tenon.evidence.reports import read_report
from tenon.evidence.revision import files_changed_since
from tenon.evidence.runs import CheckRun
from tenon.evidence.turn_edits import test_scripts_in
from tenon.evidence.verify import folder_of_verify, shell_action


async def receipt_since(session: Session, revision: str, *, each: bool = False, untracked: bool = True) -> Receipt:
    """The check is the verify command, or else the project's test command."""
    verify = session.settings.verify_command
    command = verify or test_command(session)
    if not command:
        raise UsageError("this project has no test command that Tenon knows; give one with --verify COMMAND")
    files = await files_changed_since(session.root, revision, untracked=untracked)
    prose = await prose_among(session.root, [file.path for file in files], [command])
    edits = sort_edits(session.root, files, prose=prose, scripts=set(test_scripts_in([command])))
    if files or verify:
        runs = await _run_check(session, command, is_verify=bool(verify))
    else:
        runs = []
    found = Findings(edits, runs, changed=bool(files))
    if files and len(prose) == len(files):
        found.routine = "only documentation changed"
    lab = Lab(session, edits, seconds=session.config.read(VerifySettings).verify_timeout)
    await examine(found, lab)
    receipt = receipt_from(found, list(map(_listed, files)))
    checks = [*found.passes, *found.near_passes]
    if not (each and checks and edits.source) or found.failed:
        return receipt
    unheld = await find_unheld(checks[0], lab)
    reason = "; ".join(filter(None, [receipt.reason, unheld.unfinished]))
    return replace(receipt, unheld=unheld.parts, reason=reason)


async def may_prove_unasked(session: Session) -> bool:
    """For a command that proves by the way: whether there is a check that needs no approval."""
    if session.settings.verify_command:
        return True
    command = test_command(session)
    return bool(command) and await runs_unasked(shell_action(session, command, session.root))


async def _run_check(session: Session, command: str, *, is_verify: bool) -> list[CheckRun]:
    """It is no turn's work, so it passes the gate but is not logged."""
    folder = folder_of_verify(session) if is_verify else session.root
    action = Action(session, "verify", one_line(command, 200), [Run(command, folder)], asked_by="user", kind="verify")
    await authorize(action)
    timeout = session.config.read(VerifySettings).verify_timeout
    finished = await action.run(command, timeout=timeout, isolated=True, folder=folder)
    entry = Observed(0, action.name, ran=finished.ran, role="verify", folder=str(folder))
    entry = replace(entry, report=read_report(finished.text))
    script = read_script(entry)
    if is_verify or not script.checks:
        _require_runnable(finished.ran, finished.text, is_verify=is_verify)
        return [whole_run_of(entry, finished.ran)]
    return [replace(run_of(found, entry, script, session.root, []), isolated=True) for found in script.checks]


def _require_runnable(ran: Ran, output: str, *, is_verify: bool) -> None:
    if not is_verify and (ran.exit in NOT_RUNNABLE or read_report(output).missing):
        raise TenonError(f"`{ran.command}` cannot run: {one_line(output, 200)}. Give a command with --verify")


def _listed(file: FileEdit) -> FileChange:
    change = kind_of_change(was=bool(file.old), now=bool(file.new))
    old = data_of(file.old)
    new = data_of(file.new)
    if any(b"\0" in data or len(data) > MAX_COUNTED_BYTES for data in (old, new)):
        return FileChange(file.path, change)
    added, removed = lines_changed(Versions(decode(old).text, decode(new).text))
    return FileChange(file.path, change, added, removed)
