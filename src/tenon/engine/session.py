"""A Session takes commands (prompt, steer, interrupt, answer) and emits events. Every frontend drives one."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Literal, TypeVar

from msgspec.structs import replace

from tenon.config.settings import Config, Settings
from tenon.core.details import Detail
from tenon.core.errors import UsageError
from tenon.core.events import Answer, Entered, Event, Notice, Opened, Question, Result, Shown, Status
from tenon.core.messages import User, UserPart, note
from tenon.core.model import Model
from tenon.engine.channel import Channel, Listener
from tenon.engine.commands import Command, split_command
from tenon.engine.history import History
from tenon.engine.host import Host
from tenon.engine.role import Role
from tenon.engine.turn_state import Instances, TurnState
from tenon.policy.gate import Gate
from tenon.providers import catalog, credentials, prices
from tenon.providers.settings import ModelSettings
from tenon.store.log import Log
from tenon.store.queue import MessageQueue
from tenon.store.recorder import Recorder
from tenon.workspace.project import Workspace
from tenon.workspace.saved_output import SavedOutputs
from tenon.workspace.shell import ShellSettings

T = TypeVar("T")
RESULT_CHARACTERS = (2_000, 50_000)
"""The least and the most that one tool result may hold. Between them, it gets about a seventh of the window."""


class Session:
    def __init__(
        self,
        host: Host,
        config: Config,
        log: Log,
        gate: Gate,
        channel: Channel,
        root: Path,
        new_turn: Callable[["Session", str, Sequence[UserPart], bool], TurnState],
        parent: "Session | None" = None,
        role: Role | None = None,
    ) -> None:
        self.host = host
        self.registry = host.registry
        self.db = host.db
        self.config = config
        self.home = config.home
        self.root = root
        self.log = log
        self.history = History(log)
        self.recorder = Recorder(log)
        self.queue = MessageQueue(log, self.emit)
        self.gate = gate
        self.channel = channel
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.role = role or Role()
        self.top: Session = parent.top if parent else self
        """The user's own session, whose budget and step limit this one spends."""
        self.owner: Session = parent.owner if parent and parent.root == root else self
        """The outermost session in the same folder. Its receipt and its undo cover this one's work."""
        models = config.read(ModelSettings)
        self.model_name = catalog.default_model(models)
        outputs = SavedOutputs(self.home, host.secrets, lambda: self.top.id)
        keys = credentials.key_variables(models)
        self.workspace = Workspace(root, self.home, self.settings.encoding, config.read(ShellSettings), keys, outputs)
        self._connect_workspace()
        self.turn: TurnState | None = None
        self.badges: dict[str, str] = {}
        """Features' parts of the status line. Call `refresh` after a change."""
        self.cleanup = AsyncExitStack()
        """Unwound when the session closes."""
        self.cleanup.push_async_callback(self._release)
        self.state = Instances()
        """`session.state(SomeClass)` is this conversation's one instance of the class, kept in memory only."""
        self.resources = Instances()
        """Like `state`, for what outlives a change of conversation, such as a watcher or a server."""
        self._new_turn = new_turn
        self._started = False
        self._one_turn = asyncio.Lock()

    # What a frontend sends

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with each event from now on. Returns the function that stops that."""
        return self.channel.subscribe(listener)

    async def start(self) -> None:
        """Call once, after subscribing."""
        problems = self.config.warnings()
        if problems:
            self.registry.catch_up()  # An unknown key may belong to a postponed feature.
            problems = self.config.warnings()
        for warning in (*self.registry.warnings, *problems):
            self.notify(warning, "warning")
        self._recover()
        for hook in self.registry.on_start:
            await hook(self)
        if self.queue.messages:
            self.emit(self.queue.state)
        self._started = True

    async def prompt(self, text: str, parts: Sequence[UserPart] = (), *, typed: bool = True) -> Result:
        """Run a prompt or a slash command, after the turn in progress. Text that was not `typed` is only text.

        A command marked `anytime` does not wait; its output is emitted, and its result is only returned.
        """
        turn = self._new_turn(self, text, parts, typed)
        if not self.parent:
            self.host.secrets.note_typed(text, command=typed and split_command(text) is not None)
        command = self.command_in(text) if typed else None
        keep = not (command and command.private)
        if self.turn and command and command.anytime:
            self.emit(Entered(text), keep=keep)
            result = self.masked(await turn.run())
            if result.error:
                self.notify(result.error, "error")
            self.refresh()
            return result
        async with self._one_turn:
            self.turn = turn
            self.emit(Entered(text), keep=keep)
            self.refresh()
            try:
                await turn.run()
            finally:
                self.turn = None
                if turn.status == "interrupted":
                    self.queue.hold()
                if not self.parent:
                    self.gate.book.end_turn()
                self.refresh()
                self.emit(turn.result, keep=keep and turn.start is None)
            return self.masked(turn.result)

    def command_in(self, text: str) -> Command | None:
        parsed = split_command(text)
        return self.registry.command(parsed[0]) if parsed else None

    def steer(self, text: str, parts: Sequence[UserPart] = ()) -> bool:
        """Put these words before the model at its next step. False if it has no next step: use `prompt`."""
        if not (self.turn and self.turn.conversing):
            return False
        self.host.secrets.note_typed(text, command=False)
        self.queue.add(text, parts, steers=True)
        return True

    def interrupt(self) -> None:
        if self.turn:
            self.turn.interrupt()

    def answer(self, id: str, answer: Answer) -> None:
        self.channel.answer(id, answer)

    async def close(self) -> None:
        self.interrupt()
        async with self._one_turn:
            await self.cleanup.aclose()

    def _connect_workspace(self) -> None:
        shell = self.workspace.shell
        if self.parent:
            shell.variables |= self.parent.workspace.shell.variables
            shell.outside = self.parent.workspace.shell.outside
        shell.on_obstacle = lambda words: self.notify(words.partition(". ")[0], "warning")
        self.gate.places.scratch = self.workspace.files.tmp = str(shell.outside.tmp)
        self.workspace.redirect = self.gate.shared_tmp

    async def _release(self) -> None:
        await self.workspace.close()
        self.log.release()
        if not self.parent:
            await self.host.close()

    # What a feature uses

    @property
    def id(self) -> str:
        return self.log.id

    @property
    def settings(self) -> Settings:
        return self.config.read(Settings)

    @property
    def current_turn(self) -> TurnState:
        """The turn in progress, for a command or a hook, which always runs in one."""
        if self.turn is None:
            raise UsageError("this works only during a turn")
        return self.turn

    @property
    def current_model_name(self) -> str | None:
        if self.turn and self.turn.model_name:
            return self.turn.model_name
        return self.model_name

    @property
    def model(self) -> Model:
        """The model of this turn."""
        return self.open_model()

    def open_model(self) -> Model:
        """Raises UsageError if no model is chosen, or if it cannot be opened."""
        name = self.current_model_name
        if not name:
            raise UsageError("no model is chosen: run `tenon connect`, or pass --model PROVIDER/NAME or --model local")
        return self.host.model(name)

    def listing(self, model: Model, *, quick: bool = False) -> prices.PriceEntry:
        """A model's price and context window."""
        return prices.listing(self.db, self.config.read(ModelSettings), model.info, quick=quick)

    @property
    def window(self) -> int | None:
        try:
            return self.listing(self.model, quick=True).context_window
        except UsageError:
            return None

    @property
    def result_limit(self) -> int:
        """How many characters one tool result may hold."""
        least, most = RESULT_CHARACTERS
        return max(least, min(most, (self.window or most * 2) // 2))

    def masked(self, value: T) -> T:
        """`value` as it may leave Tenon. The log, events and requests are masked with no need to call this."""
        return self.host.secrets.scrub(value)

    def emit(self, event: Event, *, keep: bool = True) -> None:
        """Tell the frontends. Without `keep` it stays out of the transcript, as when the log holds it already."""
        event = self.masked(event)
        if self.parent:
            if isinstance(event, Result | Opened | Entered):
                return
            event = replace(event, agent=self.role.label)
            keep = True
        top = self.top
        if top._started and self.channel is top.channel:
            top.recorder.add(event, keep=keep)
        if top.turn is None or top.turn.start:
            top.recorder.flush()
        self.channel.emit(event)

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.emit(Notice(text, level))

    def show(self, detail: Detail) -> None:
        self.emit(Shown(detail))

    async def ask(self, question: Question) -> Answer:
        """Wait for the user. Raises UsageError unless `channel.interactive`."""
        return await self.channel.ask(replace(self.masked(question), agent=self.role.label or None))

    def tell(self, message: str | User) -> None:
        """Append a note for the model, as soon as no call is waiting for its result."""
        if isinstance(message, str):
            message = note(message)
        if self.turn:
            self.turn.notes.append(message)
        else:
            self.history.add(message)

    def status(self) -> Status:
        return Status(
            bool(self.turn),
            self.current_model_name,
            self.gate.mode,
            self.history.tokens,
            self.window,
            self.host.meter.usage,
            self.top.settings.budget,
            dict(self.badges),
        )

    def refresh(self) -> None:
        self.emit(self.status())

    def open(self, log: Log) -> None:
        """Go on in another conversation, or in this one after `log.rewind`."""
        if log.id != self.id and not self.parent:
            self.gate.book.end_conversation()
        if log is not self.log:
            if log.stored:
                log.claim()
            self.log.release()
            self._carry_queue_to(log)
        self.log = log
        self.history = History(log)
        self.recorder.move_to(log)
        self.state.clear()
        self.emit(Opened(log.id))
        self._recover()
        self.emit(self.queue.state)

    def _carry_queue_to(self, log: Log) -> None:
        """What was typed behind `/clear` or `/resume` was meant for the next conversation."""
        earlier = self.queue
        self.queue = MessageQueue(log, self.emit)
        for message in earlier.due:
            earlier.take(message.id)
            self.queue.add(message.text, message.parts)

    def _recover(self) -> None:
        damaged = sorted(self.log.unreadable)
        if damaged:
            self.notify(f"entries {damaged[:10]} of this conversation are damaged and were left out", "warning")
        for result in self.history.recover():
            if result.status == "uncertain":
                self.notify(f"Tenon stopped during {result.name} {result.title}; its outcome is uncertain", "warning")
