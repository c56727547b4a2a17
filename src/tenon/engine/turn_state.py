"""What is known of the turn in progress. This is all that a Session sees of it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from tenon.core.events import EXIT_CODES, Result, TurnStatus
from tenon.core.messages import User, UserPart
from tenon.core.model import Usage
from tenon.core.receipt import Receipt

T = TypeVar("T")


class Instances(dict[Callable[[], Any], Any]):
    """What features keep in memory: one instance of each class, made on first use."""

    def __call__(self, kind: Callable[[], T]) -> T:
        if kind not in self:
            self[kind] = kind()
        value: T = self[kind]
        return value


class TurnState(ABC):
    def __init__(self, text: str, parts: Sequence[UserPart], typed: bool) -> None:
        self.text = text
        self.parts = list(parts)
        self.typed = typed
        self.start: int | None = None
        """The `seq` of its TurnStart. A command that does no work never gets one, nor a receipt."""
        self.seconds: float | None = None
        self.status: TurnStatus = "done"
        self.error: str | None = None
        self.answer = ""
        self.receipt: Receipt | None = None
        self.steps = 0
        self.refused: list[str] = []
        self.usages: list[Usage] = []
        self.notes: list[User] = []
        """Messages for the model that wait until every call has its result."""
        self.conversing = False
        self.task: asyncio.Task[Any] | None = None
        self.state = Instances()
        """`turn.state(SomeClass)` is this turn's one instance of the class."""

        # These replace the settings, for this turn only.
        self.model_name: str | None = None
        self.max_output: int | None = None
        self.max_steps: int | None = None
        self.verify: str | None = None
        """Its repairs go on until the step limit."""

    @property
    def result(self) -> Result:
        usage = Usage.total(self.usages)
        return Result(self.status, self.answer, usage, self.receipt, self.error, self.start, self.seconds)

    def mark(self, status: TurnStatus, error: str | None = None) -> None:
        """Note that a status applies. The gravest one is the turn's."""
        order = list(EXIT_CODES)
        if order.index(status) < order.index(self.status):
            self.status = status
            self.error = error

    def interrupt(self) -> None:
        if self.task and not self.task.cancelling():  # a second cancel would cut its cleaning up short
            self.task.cancel()

    async def skippable(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Do work that an interrupt ends without ending the turn. None means that it was skipped."""
        outer = self.task
        self.task = inner = asyncio.create_task(work)
        try:
            return await inner
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if caller and caller.cancelling():
                raise
            return None
        finally:
            self.task = outer

    @abstractmethod
    def begin(self) -> None:
        """Log the start of the turn, unless that has been done."""

    @abstractmethod
    async def run(self) -> Result:
        """Do the whole turn. It raises nothing but a cancellation of its caller."""

    @abstractmethod
    async def submit(self, text: str, *, typed: bool = False, run: Any = None) -> str:
        """Treat `text` as a prompt, with whatever was attached to this turn, and return the answer."""

    @abstractmethod
    async def converse(self, message: User | None) -> str:
        """Run the loop until the model is done, and return its answer. With no message, it goes on from the log."""
