"""What is known of a model without asking its service: its family's rules, and its row in Tenon's table."""

import re
from functools import cache
from typing import Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from tenon.core.model import Dialect, EditTool, Effort, Rates
from tenon.providers.presets import DATA
from tenon.providers.settings import ApiMode, ReasoningContent

_SOLE_HOSTS = ("anthropic", "openai", "google", "xai")
"""Makers whose models have the same limits behind any gateway. Open weights are served with all sorts of limits."""


class ModelData(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A row of data about a model. None means that this source does not say."""

    maker: str | None = None
    """The provider that makes it."""
    api_mode: ApiMode | None = None
    context_window: int | None = None
    max_output: int | None = None
    prices: tuple[Rates, ...] | None = None
    """One for each tier, the cheapest first."""
    efforts: tuple[Effort, ...] | None = None
    """The levels that it takes. With none, it cannot be told how hard to think."""
    default_effort: Effort | None = None
    """What an agent's step asks for when the user has not chosen, for a model that would otherwise not reason."""
    thinking: Literal["adaptive", "budget", "level", "switch"] | None = None
    """How effort is asked for: as Claude's adaptive thinking, as a number of tokens, by name, or as on and off."""
    cache: bool | None = None
    """It caches a prompt only where the request marks it."""
    edit_tool: EditTool | None = None
    """The tool for changing files that it was trained on."""
    dialect: Dialect | None = None
    takes_temperature: bool | None = None
    reasoning_content: ReasoningContent | None = None
    signed_calls: bool | None = None
    """It refuses a history in which a tool call has no signature."""
    claude_fields: bool | None = None
    """Through Bedrock, it takes Anthropic's fields for thinking, streamed arguments and failed results."""
    bedrock_effort: Literal["reasoning.effort", "reasoning_effort"] | None = None

    def updated(self, other: "ModelData") -> "ModelData":
        """These facts, with those that `other` states in their place."""
        values = {name: getattr(other, name) for name in ModelData.__struct_fields__}
        return replace(self, **{name: value for name, value in values.items() if value is not None})


class _Family(ModelData, frozen=True, kw_only=True):
    match: str
    variant: str = ""
    """What the whole id must hold besides, such as the tag that tells a family's smallest models."""
    providers: tuple[str, ...] = ()
    """The only providers for which the rule holds, if it does not hold for all."""


@cache
def facts_of(provider: str, model_id: str) -> ModelData:
    """`provider` is empty for a server that is known only by its URL."""
    family = family_of(provider, model_id)
    row = table_row(provider, model_id)
    if row is None:
        row = _borrowed_row(provider, model_id)
    if row is None and family.maker in _SOLE_HOSTS:
        row = _borrowed_row(family.maker, model_id)
    return family.updated(row) if row else family


def family_of(provider: str, model_id: str) -> ModelData:
    name = plain_name(model_id)
    facts = ModelData()
    for family in _families():
        applies = not family.providers or provider in family.providers
        if applies and re.search(family.match, name) and re.search(family.variant, model_id.lower()):
            facts = facts.updated(family)
    return facts


def table_row(provider: str, model_id: str) -> ModelData | None:
    row = _rows(provider).get(model_id)
    return None if row is None else msgspec.json.decode(row, type=ModelData)


def table_ids(provider: str) -> list[str]:
    return list(_rows(provider))


def id_at(provider: str, model_id: str) -> str | None:
    """The id under which the table has this model at a provider, however another provider spells it."""
    if model_id in _rows(provider):
        return model_id
    return _by_plain_name(provider).get(plain_name(model_id))


def plain_name(model_id: str) -> str:
    """A model's name without what gateways add to it: a maker, a region, a date, a version or a variant."""
    name = model_id.lower().rpartition("/")[2]
    name = re.sub(r"^([a-z-]+\.)+(?=[a-z])", "", name)
    name = re.split("[:@]", name)[0]
    name = re.sub(r"(-20\d\d-?\d\d-?\d\d)?(-v1)?$", "", name, count=1)
    return name.replace(".", "-")


def _borrowed_row(provider: str, model_id: str) -> ModelData | None:
    """The row of the same model under another id. Its price and its format belong to that id alone."""
    other_id = id_at(provider, model_id)
    row = table_row(provider, other_id) if other_id else None
    return replace(row, prices=None, api_mode=None) if row else None


@cache
def _families() -> list[_Family]:
    return msgspec.toml.decode((DATA / "families.toml").read_bytes(), type=dict[str, list[_Family]])["family"]


@cache
def _table() -> dict[str, Raw]:
    """data/models.json, which scripts/models writes. Only the rows that are asked for are ever decoded."""
    return msgspec.json.decode((DATA / "models.json").read_bytes(), type=dict[str, Raw])


@cache
def _rows(provider: str) -> dict[str, Raw]:
    if not provider or provider not in _table():
        return {}
    return msgspec.json.decode(_table()[provider], type=dict[str, Raw])


@cache
def _by_plain_name(provider: str) -> dict[str, str]:
    """Where several ids have one plain name, the shortest stands for it."""
    longest_first = sorted(_rows(provider), key=len, reverse=True)
    return {plain_name(model_id): model_id for model_id in longest_first}
