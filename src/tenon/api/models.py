"""The user's models, for a plugin."""

import time
from collections.abc import Sequence

from msgspec import Struct

from tenon.core.messages import Assistant, Text, User, UserPart
from tenon.core.model import ModelInfo, Request
from tenon.core.records import Spend
from tenon.core.tokens import tokens_of
from tenon.engine import Session
from tenon.engine.requests import complete
from tenon.providers import catalog
from tenon.providers.endpoint import expand
from tenon.providers.settings import ModelSettings

CACHE_SECONDS = 300
"""How long a service is taken to keep a prompt in its cache."""


class Prices(Struct, frozen=True):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class ModelFacts(Struct, frozen=True):
    """What is known of one model."""

    info: ModelInfo
    context_window: int | None
    prices: Prices | None
    cached: bool
    """It took the last step a moment ago, so its service should still have the conversation in its cache."""


class Models:
    """The models that the user has connected. Every request is metered, and counts against the budget."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def current(self) -> str | None:
        """The name of this turn's model, if one is chosen."""
        return self._session.current_model_name

    @property
    def has_budget(self) -> bool:
        """Whether the user has set a budget. A model without a price cannot be used under one."""
        return self._session.top.settings.budget is not None

    def connected(self) -> list[str]:
        """The full name of each model that is ready for use, with the user's own choice first."""
        session = self._session
        names = [session.model_name, *catalog.connected(session.config.read(ModelSettings), session.home)]
        return list(dict.fromkeys(self.full_name(name) for name in names if name))

    def full_name(self, name: str) -> str:
        """The name that an alias stands for."""
        return expand(name, self._session.config.read(ModelSettings))

    def info(self, name: str) -> ModelInfo:
        """Raises `UsageError` if there is no such model, or if it lacks a key."""
        return self._session.host.model(name).info

    def facts(self, name: str, prompt_tokens: int = 0) -> ModelFacts:
        """The model's window, and its prices for a prompt of this size."""
        model = self._session.host.model(name)
        listing = self._session.listing(model)
        rates = listing.rates(prompt_tokens)
        if rates:
            prices = Prices(rates.input, rates.output, rates.cache_read, rates.cache_write)
        else:
            prices = None
        return ModelFacts(model.info, listing.context_window, prices, model.info.name == self._cached_model())

    def tokens(self, parts: Sequence[UserPart] | None = None) -> int:
        """About how many tokens the parts take, or without any, the conversation so far."""
        if parts is None:
            return self._session.history.tokens
        return tokens_of(User(list(parts)))

    async def complete(
        self,
        instructions: str,
        prompt: str,
        parts: Sequence[UserPart] = (),
        *,
        model: str | None = None,
        max_output: int | None = None,
    ) -> Assistant:
        """One request with no tools, outside the conversation."""
        request = Request(instructions, [User([*parts, Text(prompt)])], max_output=max_output)
        return await complete(self._session, request, purpose="subagent", model=model)

    def _cached_model(self) -> str | None:
        for _, when, spend in self._session.log.read(Spend, backwards=True):
            if time.time() - when > CACHE_SECONDS:
                break
            if spend.purpose == "step":
                return spend.model
        return None
