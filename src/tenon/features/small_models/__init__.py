"""The text dialect: work with a model that can write code and cannot call tools.

Tenon does the looking and the testing, and asks the model one small question at a time. Its code comes back as `edit`
and `write` calls, so permissions, undo and the receipt work as they do for any model. `strategy` is the place to start.
"""

from collections.abc import Awaitable, Callable

from tenon.core.errors import ModelError
from tenon.core.messages import Assistant
from tenon.engine import Extension, Session
from tenon.providers.repetition import Endless

MAX_BROKEN_CALLS = 3
"""Replies in a row whose calls cannot be read, before a local model that has never made a good one is given up on."""


class _NativeCalls:
    broken = 0
    have_worked = False


def setup(api: Extension) -> None:
    api.around_model(_step)


async def _step(session: Session, ask_natively: Callable[[], Awaitable[Assistant]]) -> Assistant:
    if session.model.info.dialect == "native":
        reply = await _native_step(session, ask_natively)
        if reply:
            return reply
    from tenon.features.small_models.strategy import next_step

    return await next_step(session)


async def _native_step(session: Session, ask: Callable[[], Awaitable[Assistant]]) -> Assistant | None:
    """None if the model has just been moved to the text dialect."""
    info = session.model.info
    calls = session.state(_NativeCalls)
    may_fall_back = (info.free or info.unpriced_nearby) and not (info.dialect_is_chosen or calls.have_worked)
    try:
        reply = await ask()
    except ModelError as error:
        if info.dialect == "text":  # Its server refuses tools.
            return None
        calls.broken += error.kind == "bad_call"
        is_hopeless = calls.broken >= MAX_BROKEN_CALLS or (isinstance(error, Endless) and info.free)
        if not (may_fall_back and is_hopeless):
            raise
    else:
        calls.have_worked |= any(not call.fault for call in reply.calls)
        calls.broken += bool(reply.calls)
        if calls.have_worked or not (may_fall_back and reply.calls) or calls.broken < MAX_BROKEN_CALLS:
            return reply
    info.dialect = "text"
    session.notify(f"{info.name} keeps failing to call tools, so Tenon goes on in the text dialect", "warning")
    return None
