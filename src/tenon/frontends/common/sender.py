"""Where a user's message goes: into a turn of its own, into the running turn, or into the queue."""

import asyncio
from collections.abc import Callable, Sequence

from tenon.core.errors import UsageError
from tenon.core.events import Event, Result
from tenon.core.messages import UserPart
from tenon.engine import Session
from tenon.engine.commands import split_command
from tenon.store.queue import MAX_WAITING, QueuedMessage

Callback = Callable[[], None]


def _nothing() -> None:
    pass


class Sender:
    """Nothing here makes its caller wait for a turn. `done` is called once a message has been dealt with."""

    def __init__(self, session: Session, on_rest: Callback = _nothing) -> None:
        self._session = session
        self._on_rest = on_rest
        self._running: set[asyncio.Task[Result]] = set()
        self._when_done: dict[str, Callback] = {}
        self._closed = False
        session.subscribe(self._hear)

    @property
    def busy(self) -> bool:
        return bool(self._running or self._session.turn)

    def send(
        self, text: str, parts: Sequence[UserPart] = (), done: Callback = _nothing, *, later: bool = False
    ) -> None:
        """During a turn, words steer it unless they are for `later`, and a command waits unless it need not."""
        session = self._session
        command = session.command_in(text)
        is_command = split_command(text) is not None
        if not self.busy or (session.turn and command and command.anytime):
            self.start(text, parts, done)
        elif not (later or is_command) and session.steer(text, parts):
            done()
        else:
            session.host.secrets.note_typed(text, command=is_command)
            self._when_done[session.queue.add(text, parts).id] = done

    def start(self, text: str, parts: Sequence[UserPart], done: Callback = _nothing, *, typed: bool = True) -> None:
        """Give it a turn of its own, after the one in progress."""
        if len(self._running) >= MAX_WAITING:
            raise UsageError(f"{MAX_WAITING} prompts are waiting already; wait for a result")
        task = asyncio.create_task(self._session.prompt(text, parts, typed=typed))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        task.add_done_callback(lambda _: done())
        task.add_done_callback(lambda _: self._go_on())

    def take_back(self, id: str) -> QueuedMessage | None:
        self._when_done.pop(id, _nothing)()
        return self._session.queue.take(id)

    async def finished(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def close(self) -> None:
        """End what runs, and close the session. The queue stays with the conversation."""
        self._closed = True
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._session.close()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Result) and not self._running:  # Somebody else started that turn.
            asyncio.get_running_loop().call_soon(self._go_on)

    def _go_on(self) -> None:
        if self.busy or self._closed:
            return
        queue = self._session.queue
        if queue.due:
            message = queue.due[0]
            queue.take(message.id)
            self.start(message.text, message.parts, self._when_done.pop(message.id, _nothing))
            return
        while self._when_done:  # These are held.
            self._when_done.popitem()[1]()
        self._on_rest()
