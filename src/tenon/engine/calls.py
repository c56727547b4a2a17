"""The one path of a tool call: resolve, rewrite, declare effects, guard, authorise, snapshot, run, record."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from typing import Any

from tenon.core.effects import Fetch, Read, Write, only_reads
from tenon.core.errors import LimitReached, Refused, TenonError, ToolError
from tenon.core.events import ToolFinished, ToolStarted
from tenon.core.messages import ToolCall, ToolResult
from tenon.core.records import CallStart
from tenon.core.secrets import masks_in
from tenon.core.text import clip, one_line
from tenon.core.tools import Outcome, Tool
from tenon.engine import hooks
from tenon.engine.actions import Action
from tenon.engine.approval import authorize
from tenon.engine.resolving import declare, resolve
from tenon.engine.session import Session

RESULT_SLACK = 1000
"""Room past `Session.result_limit` for a tool's own notes, before we cut its result ourselves."""
Work = Callable[[], Awaitable[Outcome]]
log = logging.getLogger(__name__)
_own_actions = itertools.count(1)


async def run_call(session: Session, call: ToolCall) -> ToolResult:
    """Take one of the model's calls to its result. A failure is a result too, unless it ends the whole turn."""
    action = Action(session, call.name, "", (), call.id, call.args, kind="tool")
    try:
        try:
            # 1. Resolve the call to a tool and its arguments.
            tool = await resolve(action, call)
            # 2. The masks of what the user typed become values again, and hooks may rewrite the arguments.
            action.args = session.host.secrets.unmask(action.args)
            for rewrite in hooks.BEFORE_TOOL.of(session):
                await rewrite(action)
            # 3. The tool declares the effects of the final arguments.
            args = declare(tool, action)
        finally:
            _announce(action)
        # 4. Guards see those effects, and let the call go on to steps 5 to 7.
        work = partial(perform, action, partial(_run_tool, tool, args, action))
        outcome = await hooks.wrapped(hooks.AROUND_TOOL.of(session), action, work)
    except Exception as error:
        outcome = _failure(action, error)
    # 8. Hooks may add to the outcome, and it is recorded as the call's result.
    for hook in hooks.AFTER_TOOL.of(session):
        try:
            outcome = await hook(action, outcome)
        except (TenonError, OSError) as error:  # the work is done, and its result must not be lost
            outcome = outcome.noting(_failure(action, error).text)
    return _result(action, outcome)


async def perform(action: Action, work: Work) -> Outcome:
    """Authorise, observe and run a tool call, or a feature's own work within a turn. It may raise `Refused`."""
    if not action.id:
        return await _perform_in_view(action, work)
    session = action.session
    # 5. The gate authorises the effects, and asks the user if it must.
    await authorize(action)
    if session.owner.turn and not only_reads(action.effects):
        session.owner.turn.begin()
    # 6. Observers take their snapshots, before the work and after it.
    async with AsyncExitStack() as observers:
        observers.enter_context(_learning_secrets(action))
        for observe in hooks.DURING_ACTION.of(session):
            await observers.enter_async_context(observe(action))
        # 7. The work runs.
        action.outcome = await hooks.wrapped(hooks.AROUND_ACTION.of(session), action, work)
    return action.outcome


@contextmanager
def _learning_secrets(action: Action) -> Iterator[None]:
    """The scanner learns what secret files hold before the work, which may print it, and after, as it may be new."""
    source = action.session.host.secrets.source
    source.refresh()
    for effect in action.effects:
        if isinstance(effect, Read | Write):
            source.inspect(effect.path)
    yield
    if not only_reads(action.effects):
        source.refresh(quick=True)


async def _run_tool(tool: Tool[Action], args: Any, action: Action) -> Outcome:
    action.session.log.append(CallStart(action.id))
    try:
        _refuse_masks(action)
        outcome = await tool.run(args, action)
    except Exception as error:
        return _failure(action, error)
    if isinstance(outcome, str):
        outcome = Outcome(outcome)
    ignored = tool.ignored(action.args)
    if ignored:
        return outcome.noting(f"[{tool.name} has no argument {', '.join(ignored)}]")
    return outcome


def _refuse_masks(action: Action) -> None:
    """A program would write a mask where the real value belongs. A file that is saved is checked by `Action.write`."""
    masks = masks_in(action.args)
    if masks and not all(isinstance(effect, Read | Write | Fetch) for effect in action.effects):
        raise ToolError(f"Not run: {masks[0]} only stands for a secret. Leave it where it is, or use edit.")


def _announce(action: Action) -> None:
    paths = [str(effect.path) for effect in action.effects if isinstance(effect, Read | Write)]
    action.session.emit(ToolStarted(action.id, action.name, action.title, action.args, paths))


def _failure(action: Action, error: Exception) -> Outcome:
    """A tool's failure is the model's to deal with, unless it ends the whole turn."""
    if isinstance(error, LimitReached | hooks.Stopped):
        raise error
    if not isinstance(error, TenonError | OSError):
        log.error("a tool crashed", exc_info=error)
        error = ToolError(f"The tool crashed: {error!r}")
    text = str(error)
    if isinstance(error, Refused):
        return Outcome(text, "refused", one_line(error.reason, 400), note_lines=text.count("\n") + 1)
    return Outcome(text, "error", one_line(text, 160))


def _result(action: Action, outcome: Outcome) -> ToolResult:
    session = action.session
    log.info("%s %s: %s", action.name, action.title, outcome.status)
    for note in action.notes:
        outcome = outcome.noting(note)
    outcome = session.masked(outcome)  # before the cut, which could leave half of a secret
    text = clip(outcome.text, session.result_limit + RESULT_SLACK)
    summary = outcome.summary
    if outcome.status == "refused":
        summary = summary or one_line(text, 160)
        _note_refusal(action)
    read_only = outcome.is_answer and session.gate.only_looks(action.effects)
    shown = action.title, summary, outcome.detail, outcome.note_lines, read_only
    return ToolResult(action.id, action.name, text, outcome.status, outcome.images, *shown)


async def _perform_in_view(action: Action, work: Work) -> Outcome:
    """An action that is not a tool call gets an id, and is shown like one."""
    action.id = f"action_{next(_own_actions)}"
    action.session.emit(ToolStarted(action.id, action.name, action.title, action.args))
    finished = partial(ToolFinished, action.id, action.name, action.title)
    end = finished("uncertain", "interrupted", "")
    try:
        outcome = await perform(action, work)
        end = finished(outcome.status, outcome.summary, outcome.text, outcome.detail, outcome.note_lines)
        return outcome
    except asyncio.CancelledError:
        end = finished("uncertain", "interrupted", action.session.history.interrupted_output.pop(action.id, ""))
        raise
    except Refused as refusal:
        end = finished("refused", one_line(refusal.reason, 400), "")
        _note_refusal(action)
        raise
    except Exception as error:
        end = finished("error", one_line(str(error), 160), "")
        raise
    finally:
        action.session.emit(end)


def _note_refusal(action: Action) -> None:
    """The receipt lists what was refused, for a subagent and for those that it works for."""
    session = action.session
    for turn in {session.turn, session.owner.turn, session.top.turn}:
        if turn:
            turn.refused.append(f"{action.name} {action.title}".strip())
