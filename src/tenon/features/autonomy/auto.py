"""`/auto`: one turn, which the model cannot end while its receipt says that the work is not proven."""

from pathlib import Path

from tenon.core.errors import LimitReached, UsageError
from tenon.core.languages import is_test
from tenon.core.messages import Entry, User, note
from tenon.core.receipt import Receipt
from tenon.core.text import one_line
from tenon.engine import Session, Turn
from tenon.evidence.receipt import receipt_of
from tenon.features.autonomy.state import AutoRun

STEPS = 25
MAX_REMINDERS = 2
"""For work that is only unproven, as it stays where there is nothing to test. A failing check gets every step."""
_RESUME = "/auto goes on from here"


class AutoTask(Entry, frozen=True, tag="auto"):
    task: str
    finished: bool = False


async def auto(session: Session, args: str) -> None:
    turn = session.current_turn
    if session.gate.mode == "plan":
        raise UsageError("/auto changes files, which plan mode forbids; choose another mode first")
    task = args or _unfinished(session)
    session.open_model()  # with no model, nothing should be logged
    turn.state(AutoRun).resumed = not args
    turn.max_steps = STEPS if session.config.source("max_steps") == "default" else session.settings.max_steps
    turn.verify = session.settings.verify_command
    turn.begin()
    session.log.append(AutoTask(task))
    session.tell(Path(__file__).with_suffix(".md").read_text("utf-8").strip().format(steps=turn.max_steps))
    try:
        await turn.submit(args or f"Go on from where you stopped. The task: {task}", typed=bool(args))
    except LimitReached as error:
        if turn.steps >= turn.max_steps:
            cause = f"stopped at the limit of {turn.steps:,} steps"
        else:
            cause = str(error)
        raise LimitReached(f"{cause}; {_RESUME} (with `tenon run`, add --continue)") from None
    if turn.status == "done":
        session.log.append(AutoTask(task, finished=True))


def _unfinished(session: Session) -> str:
    latest = session.log.last(AutoTask)
    if not latest:
        raise UsageError("usage: /auto TASK. To go on with an earlier one from `tenon run`, add --continue")
    if latest.entry.finished:
        raise UsageError(f"“{one_line(latest.entry.task)}” is finished; give /auto a new task")
    return latest.entry.task


async def what_is_left(turn: Turn) -> User | None:
    """Asked when the model says that it is done, and after the verify command, if there is one, has passed."""
    run = turn.state(AutoRun)
    receipt = await receipt_of(turn.session)
    if _is_finished(receipt, run) or turn.status == "blocked":  # Nobody can approve the commands that would prove it.
        return None
    reason = receipt.reason or "no test was run"
    if receipt.verdict == "failed" or receipt.failing_before:
        request = f"Not done: {reason}. Fix the cause, and run it again."
    elif run.reminders == MAX_REMINDERS:
        return None
    elif receipt.weakened:
        run.reminders = MAX_REMINDERS
        request = f"You weakened tests: {'; '.join(receipt.weakened)}. Restore them, unless the task asks for that."
    elif receipt.verdict == "tested":
        run.reminders = MAX_REMINDERS
        request = f"Not proven: {reason}. Add a test that fails without your change, or say why there can be none."
    else:
        run.reminders += 1
        request = f"Not proven: {reason}. Run the tests, or say why there can be none."
    turn.session.notify(f"not done yet: {reason}")
    return note(request)


def _is_finished(receipt: Receipt, run: AutoRun) -> bool:
    """Whether the verdict is as good as more work could make it."""
    if receipt.verdict == "unchanged":
        return not (run.resumed or receipt.failing_before)
    if receipt.verdict == "tested":
        only_tests = all(is_test(file.path) for file in receipt.files)
        return only_tests or bool(receipt.obstacle or receipt.expectations)
    return receipt.verdict == "verified" or receipt.routine
