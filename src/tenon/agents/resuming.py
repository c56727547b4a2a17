"""Going on with whatever was interrupted: a turn, or the work of a command that knows how to resume."""

import shlex
from collections.abc import Callable

from tenon.core.records import TurnEnd, TurnStart
from tenon.engine import Extension, Session
from tenon.engine.hooks import HookPoint

Resumer = Callable[[Session, int], str | None]
"""Gets the `seq` of the last turn's start. Returns the command that goes on with it, if that turn was its own."""

KEPT_FLAGS = ("verify", "require", "budget")
"""Work that goes on is held to what it was held to before."""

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


def keep_flags(session: Session) -> None:
    """Call this before a run. They stay out of the log, since a log that came from elsewhere must run no command."""
    config = session.config
    given = {key: config.flag(key) for key in KEPT_FLAGS if config.source(key) == "flag"}
    if given or _kept_flags(session):
        session.db.put(_key(session), session.masked(given))


def restore_flags(session: Session) -> None:
    """Those of the run that was interrupted, unless this one has its own."""
    for key, value in _kept_flags(session).items():
        if session.config.source(key) not in ("flag", "environment"):
            session.config.set(key, value)
            session.registry.warnings.append(f"going on with --{key} {shlex.quote(str(value))}, as before")


def _kept_flags(session: Session) -> dict[str, object]:
    if not session.log.stored:
        return {}
    return session.db.get(_key(session), dict[str, object]) or {}


def _key(session: Session) -> str:
    return f"flags:{session.id}"
