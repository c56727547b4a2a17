"""Failures that Tenon expects. Each message names the cause and the next step, and is shown with no traceback."""

from typing import Literal

ModelErrorKind = Literal[
    "bad_key",
    "no_credit",
    "no_access",
    "iam",
    "rate_limit",
    "overload",
    "too_long",
    "network",
    "no_tools",
    "refused",  # the service would not take the request
    "stopped",  # it took the request, and the reply was refused, filtered or endless
    "bad_call",  # the model made a tool call that the service could not read
]


class TenonError(Exception):
    """Something failed. It ends a turn with exit status 1; inside a tool it becomes the tool's result."""


class UsageError(TenonError):
    """A wrong flag, setting or argument: exit status 2."""


class LimitReached(TenonError):
    """The budget or the step limit ends the turn: exit status 5."""


class ToolError(TenonError):
    """A tool could not do what was asked. The message is written for the model."""


class Refused(ToolError):
    """The gate, a hook or the user said no. `advice` is for the model alone."""

    def __init__(self, reason: str = "", advice: str = "") -> None:
        super().__init__(f"{reason} {advice}".strip())
        self.reason = reason


class ModelError(TenonError):
    """The model service failed. `window` is the context size that a `too_long` error revealed."""

    def __init__(
        self, kind: ModelErrorKind, message: str, *, retry_after: float | None = None, window: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.window = window

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed a little later."""
        return self.kind in ("rate_limit", "overload", "network", "bad_call")
