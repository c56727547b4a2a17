"""What Tenon observed of the work, whoever did it. The receipt and undo both rest on this.

Everything that goes through `perform` is observed: give an action its true effects, and return a command's
`Ran` as the outcome's detail. The evidence belongs to `session.owner`, so a subagent's work is its parent's.

observer   takes snapshots around each action
attribution  decides whose each change is
journal    keeps them for undo, across conversations and restarts
work       a turn's net effect on the files
verify     runs the verify command
receipt    writes a turn's receipt, and `prove` that of any change. Both go through these, in order:

  checks, runners, reports   which commands were checks, and what their output says
  timeline, runs             which files each run saw, and what runs say side by side
  edits, weakening           the change, split into source and tests, and the tests that it took away
  experiment, lab            running the checks on the old source and the old tests
  verdict                    the rules
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated

from msgspec import Meta, Struct

from tenon.core.effects import only_reads
from tenon.core.messages import Assistant
from tenon.core.receipt import Receipt, Requirement
from tenon.engine import Action, Extension, Session, Turn
from tenon.engine.hooks import DURING_ACTION
from tenon.engine.turn_state import TurnState
from tenon.evidence.records import Observed

PREPARE_AFTER_SECONDS = 0.1


class VerifySettings(Struct, frozen=True):
    verify_timeout: Annotated[float, Meta(gt=0, le=86_400)] = 900
    experiment: bool = True
    experiment_timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300
    test_reminder: bool = True
    require: Requirement | None = None


def gather_evidence(api: Extension) -> None:
    """Each feature that needs evidence calls this, so that none depends on another being switched on."""
    if _observe not in api.registry.hooks.get(DURING_ACTION, ()):
        api.during_action(_observe)
        api.around_model(_prepare_while_waiting)
        api.after_turn(_end_turn)


def has_evidence(session: Session) -> bool:
    """Whether anything was observed in this turn. If not, nothing more need be loaded."""
    owner = session.owner
    latest = owner.log.last(Observed)
    return bool(latest and owner.turn and owner.turn.start and latest.seq > owner.turn.start)


def enforce(turn: TurnState, receipt: Receipt, required: Requirement) -> None:
    """Fail the turn if its verdict is less than was required."""
    if not receipt.meets(required):
        turn.mark("failed", f"the verdict is {receipt.verdict}, and {required} is required")


async def _prepare_while_waiting(session: Session, ask: Callable[[], Awaitable[Assistant]]) -> Assistant:
    """The first look at a large project takes seconds, and so does a model's reply."""
    preparation = asyncio.create_task(_prepare(session))
    try:
        return await ask()
    finally:
        preparation.cancel()


async def _prepare(session: Session) -> None:
    await asyncio.sleep(PREPARE_AFTER_SECONDS)
    await session.host.secrets.source.prepare()
    if session.gate.mode != "plan":
        from tenon.evidence.observer import observer_of

        observer_of(session).prepare()


async def _end_turn(turn: Turn) -> None:
    if turn.session is turn.session.owner and has_evidence(turn.session):
        from tenon.evidence.observer import observer_of

        await observer_of(turn.session).end_turn()


def _observe(action: Action) -> AbstractAsyncContextManager[None]:
    if only_reads(action.effects) and action.kind != "health":  # a health check is evidence even if it is only a URL
        return nullcontext()
    from tenon.evidence.footprint import footprint_of

    footprint = footprint_of(action)
    if footprint is None:
        return nullcontext()
    from tenon.evidence.observer import observer_of

    return observer_of(action.session).observe(action, footprint)
