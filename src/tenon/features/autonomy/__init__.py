"""Work that the checks judge: `/auto` repairs until they pass, and `/best` lets them pick among several attempts."""

from typing import Annotated

from msgspec import Meta, Struct

from tenon.agents.resuming import offer_to_resume
from tenon.core.arguments import Flag, FreeText, Positional
from tenon.core.messages import Assistant, User
from tenon.engine import Draft, Extension, Session, Turn
from tenon.features.autonomy.state import AutoRun

AFTER = ("verify",)
"""`/auto` judges the work once the verify command has passed."""
MAX_ATTEMPTS = 32


class BestSettings(Struct, frozen=True):
    best: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = 1
    """How many attempts each prompt gets."""
    best_models: list[str] = []
    """The models that the attempts take in turn."""


class AutoArgs(Struct, frozen=True):
    task: Annotated[str, FreeText()] = ""


class BestArgs(Struct, frozen=True, kw_only=True):
    attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS), Positional("N")]
    models: Annotated[list[str], Flag("A,B", commas=True)] = []
    task: Annotated[str, FreeText(flags_after=True)]


def setup(api: Extension) -> None:
    api.flag("--best", "make N attempts, and keep the one that passes --verify", metavar="N")
    api.settings(BestSettings)
    api.on_prompt(_several_attempts)
    api.before_end(_hold_to_the_checks)
    offer_to_resume(api, _resume_auto)
    api.command(
        "auto", "Plan, act and repair until the checks pass; with no task, go on with the last", _auto, group="work"
    )
    api.command(
        "best", "Make N attempts in copies, and keep the one that passes the verify command", _best, group="work"
    )


async def _several_attempts(session: Session, draft: Draft) -> None:
    settings = session.config.read(BestSettings)
    if settings.best > 1 and not (session.parent or draft.steer or draft.run or _is_auto(session)):
        from tenon.agents.takeover import answering
        from tenon.features.autonomy.best import Contest

        draft.run = answering(Contest(session, settings.best, settings.best_models).run)


def _resume_auto(session: Session, turn: int) -> str | None:
    from tenon.features.autonomy.auto import AutoTask

    latest = session.log.last(AutoTask)
    return "/auto" if latest and latest.seq > turn and not latest.entry.finished else None


def _is_auto(session: Session) -> bool:
    return session.turn is not None and AutoRun in session.turn.state


async def _hold_to_the_checks(turn: Turn, _reply: Assistant) -> User | None:
    if not _is_auto(turn.session):
        return None
    from tenon.features.autonomy.auto import what_is_left

    return await what_is_left(turn)


async def _auto(session: Session, args: AutoArgs) -> None:
    from tenon.features.autonomy.auto import auto

    await auto(session, args.task)


async def _best(session: Session, args: BestArgs) -> None:
    from tenon.agents.takeover import take_turn
    from tenon.features.autonomy.best import Contest

    models = args.models or session.config.read(BestSettings).best_models
    await take_turn(session, args.task, Contest(session, args.attempts, models).run)
