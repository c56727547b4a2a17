"""What the screen and the plain lines share: opening the Session, and deciding where each line of input goes."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from tenon.app import open_session
from tenon.config.flags import Invocation
from tenon.core.errors import TenonError
from tenon.core.events import Answer, Answered, Entered, Event, Notice, Opened, Prompted, Question, Result
from tenon.core.messages import UserPart
from tenon.engine import Session
from tenon.engine.commands import split_command
from tenon.frontends.common.sender import Sender
from tenon.frontends.terminal import wording
from tenon.project.trusting import ask_trust
from tenon.store.queue import QueuedMessage

REPLAYED_TURNS = 3
_LEAVING = ("exit", "quit", "q")


class Message(Struct, frozen=True):
    text: str
    parts: list[UserPart] = []
    shown: str = ""
    """As it stood in the editor, with its pastes folded."""

    @property
    def label(self) -> str:
        return self.shown or self.text


class View(Protocol):
    def introduce(self, session: Session) -> None:
        """Show the header of the conversation that is now open."""

    def show(self, event: Event) -> None: ...

    def replay(self, events: Iterable[Event]) -> None: ...

    def give_back(self, messages: list[Message]) -> None:
        """These were not sent, and no longer wait."""

    def rest(self) -> None:
        """Nothing is running or waiting any more."""


class Driver:
    def __init__(self, invocation: Invocation, view: View, *, attended: bool = True) -> None:
        """Unless it is `attended` by a person, nothing is asked at the start."""
        self._invocation = invocation
        self._view = view
        self._attended = attended
        self.session: Session | None = None
        """None until the question of trust is settled."""
        self._sender: Sender | None = None
        """None until the questions of the start are answered."""
        self._early: list[Message] = []
        self._labels: dict[str, str] = {}
        """How messages with folded pastes stood in the editor, by their text."""
        self._held_before: set[str] = set()
        """The messages that an earlier run left. They stay in the queue until the user takes them."""
        self._asked = False
        """Whether the latest command asked anything."""
        self.last_failure = 0
        self._conversation = ""
        self._trust: asyncio.Future[Answer] = asyncio.Future()
        self._left = asyncio.Event()
        text = " ".join(invocation.args).strip()
        if text:
            self._early.append(Message(text))

    @property
    def busy(self) -> bool:
        return bool(self.session and self.session.turn)

    @property
    def has_started(self) -> bool:
        return self._sender is not None

    @property
    def waiting(self) -> list[tuple[str, str]]:
        """How each message waits, and its words."""
        rows = [("queued", message.label) for message in self._early]
        for message in self.session.queue.state.messages if self.session else ():
            how = "steering" if message.steers else "queued"
            text = " ".join([self._labels.get(message.text, message.text), *message.attachments])
            rows.append(("not sent" if message.held else how, text))
        return rows

    async def run(self) -> None:
        """Until `leave`. The session is closed when this returns."""
        serving = asyncio.create_task(self._serve())
        serving.add_done_callback(lambda _: self.leave())
        try:
            await self._left.wait()
        finally:
            self.leave()
            serving.cancel()
            try:
                with suppress(asyncio.CancelledError):
                    await serving
            finally:
                if self._sender:
                    await self._sender.close()
                elif self.session:
                    await self.session.close()

    def leave(self) -> None:
        self._left.set()

    @property
    def farewell(self) -> str:
        session = self.session
        if session and session.log.stored:
            worktree = self._invocation.options.worktree
            flags = f" --worktree {worktree}" if worktree else ""
            return f"To go on with this conversation: tenon resume {session.id}{flags}"
        return ""

    def send(self, message: Message, *, later: bool = False) -> None:
        parsed = split_command(message.text)
        if message.label != message.text:
            self._labels[message.text] = message.label
        if (parsed[0] if parsed else message.text).lower() in _LEAVING:
            self.leave()
        elif not self._sender:
            self._early.append(message)
        else:
            try:
                self._sender.send(message.text, message.parts, later=later)
            except TenonError as error:
                self._view.show(Notice(str(error), "error"))
                self._view.give_back([message])

    def take_back_last(self) -> bool:
        """Whether any message waited."""
        if self._early:
            self._view.give_back([self._early.pop()])
        elif self.session and self.session.queue.messages:
            self._take_back(self.session, self.session.queue.messages[-1:])
        else:
            return False
        return True

    def answer(self, question: Question, answer: Answer) -> None:
        if self.session:
            self.session.answer(question.id, answer)
        else:
            self._trust.set_result(answer)
            self._view.show(Answered(question.id))

    def interrupt(self) -> None:
        """Stop the turn. What waits behind it may no longer make sense, so it is given back instead of run."""
        if self.session:
            self.session.interrupt()
        self._view.give_back(self._early)
        self._early = []

    def _take_back(self, session: Session, messages: list[QueuedMessage]) -> None:
        for message in messages:
            session.queue.take(message.id)
        self._view.give_back([Message(each.text, each.parts, self._labels.get(each.text, "")) for each in messages])

    async def _serve(self) -> None:
        session = await self._open()
        self._sender = Sender(session, self._view.rest)
        early = self._early
        self._early = []
        for message in early:
            self.send(message, later=True)
        if not early:
            self._view.rest()
        await self._left.wait()

    async def _open(self) -> Session:
        options = self._invocation.options
        if self._attended:
            options = await ask_trust(options, self._ask_trust)
        self.session = session = open_session(options, interactive=True)
        session.subscribe(lambda event: self._relay(session, event))
        self._view.introduce(session)
        await session.start()
        self._enter(session)
        session.refresh()
        if self._attended:
            await self._ask_first_questions(session)
        return session

    async def _ask_first_questions(self, session: Session) -> None:
        options = self._invocation.options
        if self._invocation.subcommand == "resume" and options.resume is None and not options.latest:
            await session.prompt("/resume")
        while not session.model_name and session.registry.command("connect"):
            result = await session.prompt("/connect")
            if not (result.error and self._asked):  # A failure that no answer caused would only come again.
                break
        has_mode = session.config.source("mode") != "default" or session.log.head  # A resumed one keeps its own.
        if not has_mode and session.registry.command("mode"):
            await session.prompt("/mode --choose")

    async def _ask_trust(self, question: Question) -> Answer:
        self._view.show(question)
        return await self._trust

    def _enter(self, session: Session) -> None:
        """Finish the header, and show what the conversation holds."""
        self._conversation = session.id
        if self._invocation.banner and (notes := wording.notes(session)):
            self._view.show(Notice("\n".join(notes)))
        self._held_before = {message.id for message in session.queue.messages}
        if session.log.head:
            self._replay(session)

    def _replay(self, session: Session) -> None:
        from tenon.evidence.undone import undone_turns
        from tenon.transcript.replay import replay, start_of_last

        start = start_of_last(session.log, REPLAYED_TURNS)
        if start:
            self._view.show(Notice(f"These are the last {REPLAYED_TURNS} turns; /export writes them all."))
        self._view.replay(chain([undone_turns(session.log)], replay(session.log, start=start)))

    def _relay(self, session: Session, event: Event) -> None:
        match event:
            case Opened(conversation):
                if conversation != self._conversation:  # after a rewind, the command says where it went
                    self._view.introduce(session)
                    self._enter(session)
            case Entered(text):
                self._asked = False
                if self._sender:  # The commands of the start were not typed.
                    self._view.show(Entered(self._labels.get(text, text)))
            case Prompted(text) if text in self._labels:
                self._view.show(replace(event, text=self._labels[text]))
            case Result():
                self._view.show(event)
                self._ended(session, event)
            case _:
                self._asked = self._asked or isinstance(event, Question)
                self._view.show(event)

    def _ended(self, session: Session, result: Result) -> None:
        if self._sender:
            self.last_failure = result.exit_code or self.last_failure
        if not self._left.is_set():
            held = [each for each in session.queue.messages if each.held and each.id not in self._held_before]
            self._take_back(session, held)
