"""A Model turns a request into a stream of parts."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from tenon.core.messages import Assistant, Message

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Dialect = Literal["native", "text"]
EditTool = Literal["edit", "apply_patch"]


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class Request(Struct, frozen=True):
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    allow_calls: bool = True
    """False keeps `tools` in the prefix and forbids their use, as a summary needs."""
    max_output: int | None = None
    effort: Effort | None = None
    temperature: float | None = None
    conversation: str = ""
    """A stable id, for the services that route or cache by one."""


class Usage(Struct, frozen=True):
    """Token counts that never overlap. An unknown cost is None, never 0."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cost_usd: float | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @classmethod
    def total(cls, usages: Sequence["Usage"]) -> "Usage":
        """The sum. Its cost is known only if every cost is."""
        costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
        return cls(
            sum(usage.input for usage in usages),
            sum(usage.cache_read for usage in usages),
            sum(usage.cache_write for usage in usages),
            sum(usage.output for usage in usages),
            sum(costs) if costs and len(costs) == len(usages) else None,
        )


class Rates(Struct, frozen=True):
    """USD per million tokens, for a prompt of more than `above` tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = -1


class Estimate(Struct, frozen=True):
    """What the request has probably used so far. It is charged if the reply breaks off before its `Usage`."""

    usage: Usage


class Delta(Struct, frozen=True):
    """A piece of the reply, for the screen. The final `Assistant` holds the whole."""

    text: str
    reasoning: bool = False


class Waiting(Struct, frozen=True):
    """Why nothing arrives yet: a download (`done` of `total` bytes), a load, or `seconds` until a retry."""

    text: str
    seconds: float | None = None
    done: int | None = None
    total: int | None = None


class Restart(Struct, frozen=True):
    """The deltas so far are void, because the request is sent again."""

    retry: bool = True
    """False if the stream goes on with other work, which would be lost if it were closed and begun anew."""


class Remark(Struct, frozen=True):
    """Something that the user should know about this model or request."""

    text: str
    warning: bool = False


Part = Delta | Waiting | Restart | Remark | Estimate | Usage | Assistant


class ModelInfo(Struct):
    """What is known of a model. A model fills in what it learns from its server."""

    name: str
    """As the user would type it, such as `anthropic/claude-sonnet-5-6`."""
    provider: str = ""
    id: str = ""
    """As the service knows it."""
    context_window: int | None = None
    max_output: int | None = None
    dialect: Dialect = "native"
    free: bool = False
    """It runs on the user's own machine, so a request costs nothing."""
    unpriced_nearby: bool = False
    """It is served on loopback and has no price, so time matters more than an exact count of tokens."""
    prices: tuple[Rates, ...] | None = None
    """As its service states them."""
    edit_tool: EditTool = "edit"
    """The tool for changing files that it was trained on."""
    reports_cache: bool = True
    """False if its wire format has no field for cached tokens."""
    dialect_is_chosen: bool = False
    """The user set the dialect, so Tenon never changes it."""


class Model(Protocol):
    info: ModelInfo

    def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        """Yield one `Usage` for each attempt that was counted, and one `Assistant` last; or raise `ModelError`.

        Cancelling or closing the stream stops the request.
        """

    async def close(self) -> None:
        """Release connections and processes."""
