"""Connecting to a provider, and choosing the model: for good, for this session, or for one turn."""

import os
from collections.abc import Awaitable, Callable, Iterable
from typing import Annotated, get_args

from msgspec import Struct

from tenon.core.arguments import FreeText, Positional
from tenon.core.errors import ModelError
from tenon.core.messages import Assistant
from tenon.core.model import Effort
from tenon.engine import Draft, Extension, Session
from tenon.engine.commands import Output
from tenon.features.models.arguments import ConnectArgs, ModelArgs, ModelsArgs
from tenon.features.models.last_prompt import LastPrompt
from tenon.providers import catalog
from tenon.providers.names import looks_like_a_model
from tenon.providers.presets import PRESETS
from tenon.providers.settings import ModelSettings


class EffortArgs(Struct, frozen=True):
    level: Annotated[str, Positional("LEVEL | default")] = ""


class RetryArgs(Struct, frozen=True):
    model: Annotated[str, FreeText(unquote=True)] = ""


class SetupArgs(Struct, frozen=True):
    file: Annotated[str, Positional("FILE | -")] = ""


def setup(api: Extension) -> None:
    api.command(
        "model",
        "Switch the model, or list, add or remove models",
        _model,
        complete=_ready,
        aliases=("m",),
        group="daily",
    )
    api.command(
        "models",
        "List the models that are ready, or those that a provider offers",
        _models,
        complete=lambda _: PRESETS,
        group="models",
        subcommand=True,
    )
    api.command(
        "connect",
        "Add, replace or remove a provider's key, and pick a model",
        _connect,
        private=True,
        complete=lambda _: PRESETS,
        group="models",
        subcommand=True,
    )
    api.command(
        "effort",
        "Show or set how hard the model thinks",
        _effort,
        complete=lambda _: get_args(Effort),
        anytime=True,
        group="models",
    )
    api.command(
        "retry", "Try the last turn again, with another model if you name one", _retry, complete=_ready, group="models"
    )
    api.command("setup", "Write a commented config file", _setup, group="settings", subcommand=True)
    api.on_prompt(_on_prompt)
    api.around_model(_suggest_nearest)


def _ready(session: Session) -> Iterable[str]:
    return catalog.connected(session.config.read(ModelSettings), session.home)


async def _on_prompt(session: Session, draft: Draft) -> None:
    if draft.typed and session.turn and draft.text.lstrip().startswith("@"):
        word, *rest = draft.text.split(maxsplit=1)
        if _names_a_model(session, word[1:]):
            session.host.model(word[1:])  # one that cannot be used ends the turn, and says why
            session.turn.model_name = word[1:]
            draft.text = "".join(rest)
            session.refresh()
    if not draft.steer:
        last = session.state(LastPrompt)
        last.turn = session.turn
        last.text = draft.text
        last.parts = list(draft.parts)
        last.typed = draft.typed


def _names_a_model(session: Session, name: str) -> bool:
    """`@NAME` picks the turn's model. But `@path`, `@claude` and `@openai/codex` start prompts too."""
    settings = session.config.read(ModelSettings)
    if name in settings.aliases or name in settings.models:
        return True
    return looks_like_a_model(name) and not os.path.lexists(session.root / name)


async def _suggest_nearest(session: Session, proceed: Callable[[], Awaitable[Assistant]]) -> Assistant:
    try:
        return await proceed()
    except ModelError as error:
        if error.kind != "no_access":
            raise
        from tenon.features.models.listing import nearest_offered

        raise ModelError(error.kind, f"{error}{await nearest_offered(session, session.model.info.name)}") from None


async def _model(session: Session, args: ModelArgs) -> Output:
    from tenon.features.models.choose import model

    return await model(session, args)


async def _models(session: Session, args: ModelsArgs) -> Output:
    from tenon.features.models.choose import models

    return await models(session, args)


async def _connect(session: Session, args: ConnectArgs) -> Output:
    from tenon.features.models.connect import connect

    return await connect(session, args)


async def _effort(session: Session, args: EffortArgs) -> Output:
    from tenon.features.models.choose import effort

    return await effort(session, args.level)


async def _retry(session: Session, args: RetryArgs) -> None:
    from tenon.features.models.retry import retry

    await retry(session, args.model)


async def _setup(session: Session, args: SetupArgs) -> Output:
    from tenon.features.models.saved import write_config

    return await write_config(session, args.file)
