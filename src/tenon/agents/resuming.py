"""Going on with whatever was interrupted: a turn, or the work of a command that knows how to resume."""

from collections.abc import Callable

from tenon.core.records import TurnEnd, TurnStart
from tenon.engine import Extension, Session
from tenon.engine.hooks import HookPoint

Resumer = Callable[[Session, int], str | None]
"""Gets the `seq` of the last turn's start. Returns the command that goes on with it, if that turn was its own."""

_RESUMERS = HookPoint[Resumer]("resumers")


def offer_to_resume(api: Extension, resumer: Resumer) -> None:
    api.registry.hooks.setdefault(_RESUMERS, []).append(resumer)


def command_that_goes_on(session: Session) -> str | None:
    """None if the last turn came to its end."""
    start = session.log.last(TurnStart)
    if start is None:
        return None
    for resumer in _RESUMERS.of(session):
        command = resumer(session, start.seq)
        if command:
            return command
    end = session.log.last(TurnEnd)
    has_ended = end and end.seq > start.seq and end.entry.status in ("done", "failed", "blocked")
    return None if has_ended else "/retry"
