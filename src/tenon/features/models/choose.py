"""`/model`, `/models` and `/effort`."""

import shlex
from typing import get_args

from tenon.core.errors import UsageError
from tenon.core.events import Choice, Question
from tenon.core.model import Effort
from tenon.features.models import LastPrompt, listing, saved
from tenon.providers.settings import ModelSettings
from tenon.runtime.commands import Output, words
from tenon.runtime.session import Session


async def models(session: Session, args: str) -> Output:
    match words(args):
        case ["add", *rest]:
            return saved.add(session, shlex.join(rest))
        case ["remove", name]:
            return saved.remove(session, name)
        case ["default", name]:
            switch(session, name)
            return saved.make_default(session, name)
        case ["remove" | "default" as verb, *_]:
            raise UsageError(f"name one model, as in `/model {verb} NAME`")
        case ["list", *rest] | [*rest]:
            return await listing.show(session, rest)
    return None


async def model(session: Session, args: str) -> Output:
    first = next(iter(args.split()), "")
    if first in ("list", "add", "remove", "default") or not (first or session.channel.interactive):
        return await models(session, args)
    if not (name := args.strip("\"'") or await _pick(session)):
        return None
    switch(session, name)
    if hint := await listing.nearest_offered(session, name):
        session.notify(f"Its service does not list {name}.{hint}", "warning")
    return f"Now using {listing.describe(session, name).label}. `/model default {name}` keeps it for later."


async def _pick(session: Session) -> str:
    if not (rows := listing.ready(session)):
        raise UsageError("no model is ready; /connect adds one")
    choices = [Choice(row.name, row.label) for row in rows]
    text = "Which model? You can also type PROVIDER/NAME."
    answer = await session.ask(Question("choice", text, choices, default=rows[0].name, other=True))
    return answer.choice or answer.text.strip()


def switch(session: Session, name: str) -> None:
    """A name that cannot be used changes nothing. The user's choice also turns the router off."""
    session.host.model(name)
    session.model_name = name
    session.config.set("router", False)
    if turn := session.state(LastPrompt).turn:
        turn.model_name = None
    session.refresh()


async def effort(session: Session, level: str) -> str:
    if level:
        session.config.set("effort", None if level.lower() == "default" else level)
    now = session.config.read(ModelSettings).effort or "the model's default"
    return f"Effort is {now}." + ("" if level else f" The levels are {', '.join(get_args(Effort))} and default.")
