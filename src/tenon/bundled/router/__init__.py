"""The router: each prompt goes to the cheapest connected model that is good enough for it.

tiers    sorts a prompt into simple, medium or complex
record   what each model has shown in each tier
choice   weighs ability, price and the prompt cache
routing  does so for a turn, and learns from how it ends
"""

import asyncio
from typing import Literal

from msgspec import Struct

from tenon import Draft, Event, Extension, Session, Shown, Status, Turn
from tenon.bundled.router.settings import RouterSettings, Tier

AFTER = ("models", "autonomy", "receipt")
"""`@model` and `--best` settle a prompt before the router does, and the router learns from the receipt."""
BADGE = "(auto)"


class Show(Struct, frozen=True):
    what: Literal["on", "off", "stats"] | None = None


class Set(Struct, frozen=True, tag="set"):
    tier: Tier
    model: str


class _Routing:
    """The tier of a turn whose outcome the router waits for."""

    tier: Tier | None = None


class _Latest:
    model: str | None = None


def setup(api: Extension) -> None:
    api.flag("--router", "send each prompt to the cheapest model that is good enough")
    api.settings(RouterSettings)
    api.command(
        "router", "Send each prompt to the cheapest model that is good enough", _router, anytime=True, group="models"
    )
    api.on_start(_keep_badge)
    api.on_prompt(_on_prompt)
    api.after_turn(_after_turn)


async def _router(session: Session, args: Show | Set) -> str | Shown:
    from tenon.bundled.router import command

    if isinstance(args, Set):
        return command.fix_model(session, args.tier, args.model)
    if args.what == "stats":
        return command.stats(session)
    if args.what:
        session.set("router", args.what == "on")
    if args.what == "off":
        return f"The router is off. Prompts go to {session.models.current or 'the model that you pick with /model'}."
    return command.choices(session)


async def _keep_badge(session: Session) -> None:
    """Other commands change the setting too, such as `/model`."""

    def follow(event: Event) -> None:
        if isinstance(event, Status) and session.settings(RouterSettings).router != ("router" in event.badges):
            asyncio.get_running_loop().call_soon(_show_badge, session)

    _show_badge(session)
    session.subscribe(follow)


def _show_badge(session: Session) -> None:
    """It stands in the place of the model's name, so it names the model that had the latest turn."""
    if session.settings(RouterSettings).router:
        session.badge("router", f"{session.state(_Latest).model or 'any model'} {BADGE}")
    else:
        session.badge("router", None)


async def _on_prompt(session: Session, draft: Draft) -> None:
    if session.is_subagent or draft.steer or draft.run or not session.settings(RouterSettings).router:
        return
    from tenon.bundled.router.routing import route

    session.turn.state(_Routing).tier = route(session, draft)
    session.state(_Latest).model = session.turn.model_name or session.models.current
    _show_badge(session)


async def _after_turn(turn: Turn) -> None:
    tier = turn.state(_Routing).tier
    if tier:
        from tenon.bundled.router.routing import learn

        learn(turn, tier)
