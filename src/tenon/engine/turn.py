"""Runs one prompt or command, from the user's words to its result. It is the agent that the loop drives."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec.structs import replace

from tenon.config.logfile import log_path
from tenon.core.details import Plain, as_text
from tenon.core.errors import LimitReached, Refused, TenonError, UsageError
from tenon.core.events import Prompted, Replied, Result, Shown, ToolFinished, TurnStatus
from tenon.core.loop import run_turn
from tenon.core.messages import Assistant, Text, ToolCall, ToolResult, User, UserPart
from tenon.core.model import Request
from tenon.core.records import TurnEnd
from tenon.engine import calls, endings, hooks, resolving
from tenon.engine.commands import split_command
from tenon.engine.hooks import Draft, Stopped, Turn
from tenon.engine.prefix import build_prefix
from tenon.engine.requests import Exchange
from tenon.engine.session import Session
from tenon.providers.settings import ModelSettings

log = logging.getLogger(__name__)


class TurnRunner(Turn):
    def __init__(self, session: Session, text: str, parts: Sequence[UserPart], typed: bool) -> None:
        super().__init__(text, parts, typed)
        self.session = session
        self._cut_off: list[str] = []
        """The text of the replies in a row that the output limit has ended."""
        self._worked = False

    async def run(self) -> Result:
        self.task = asyncio.ensure_future(self._work())
        try:
            await self.task
        except asyncio.CancelledError:
            self.mark("interrupted")
        except Exception as error:
            self._failed(error)
        try:
            await self._finish()
        except Exception as error:
            self._failed(error)
        caller = asyncio.current_task()
        if caller and caller.cancelling():
            raise asyncio.CancelledError
        return self.result

    async def _work(self) -> None:
        command = split_command(self.text) if self.typed else None
        self.session.host.secrets.source.refresh(quick=not (command or self.parts or "@" in self.text))
        if command:
            await self._run_command(*command)
        else:
            await self.submit(self.text, typed=self.typed)

    async def _run_command(self, name: str, arguments: str) -> None:
        session = self.session
        if not session.registry.command(name):
            for hook in hooks.ON_UNKNOWN_COMMAND.of(session):
                await hook(session)
        command = session.registry.require_command(name)
        output = await command.run(session, arguments)
        if output is None:
            return
        if isinstance(output, str):
            output = Plain(output)
        if not isinstance(output, Shown):
            output = Shown(output)
        self.answer = as_text(output.detail)
        session.emit(replace(output, final=True), keep=not command.private)

    async def submit(
        self, text: str, *, typed: bool = False, run: Callable[[Session, User], Awaitable[str]] | None = None
    ) -> str:
        draft = Draft(text, self.parts, typed, run=run)
        self.parts = []
        message = await self._compose(draft)
        if not message.parts:
            raise UsageError("the prompt is empty; say what Tenon should do")
        if draft.run:
            self.begin()
            self.answer = await draft.run(self.session, message)
            return self.answer
        return await self.converse(message)

    async def _compose(self, draft: Draft) -> User:
        said = draft.text
        for hook in hooks.ON_PROMPT.of(self.session):
            await hook(self.session, draft)
        self.session.emit(Prompted.of(said, draft.parts, steer=draft.steer))
        words = [Text(draft.text)] if draft.text.strip() else []
        return self.session.masked(User([*words, *draft.parts], source="steer" if draft.steer else "prompt"))

    async def converse(self, message: User | None) -> str:
        session = self.session
        session.open_model()  # first, since a model that cannot be opened should leave nothing in the log
        self.begin()
        if not session.history.prefix:
            session.history.freeze(await build_prefix(session))
        self._flush_notes()
        if message:
            session.history.add(message)
        self.conversing = True
        try:
            await run_turn(self)
        finally:
            self.conversing = False
        return self.answer

    def begin(self) -> None:
        if self.start is None:
            self.start = self.session.recorder.begin_turn(self.text)

    # What the loop calls

    async def ask_model(self) -> Assistant:
        session = self.session
        self._count_step()
        await self._take_steering()
        self._flush_notes()
        for hook in hooks.BEFORE_STEP.of(session):
            await hook(session)
        ask = partial(hooks.wrapped, hooks.AROUND_MODEL.of(session), session, self._request)
        reply = session.history.add_reply(await endings.usable_reply(session, ask, worked=self._worked))
        session.emit(Replied(reply.text), keep=False)
        if reply.calls:
            self._cut_off.clear()
        session.refresh()
        return reply

    def _count_step(self) -> None:
        """A subagent's step counts for the user's turn too."""
        limits = {
            session.turn: session.turn.max_steps or session.settings.max_steps
            for session in (self.session, self.session.top)
            if session.turn
        }
        for turn, limit in limits.items():
            if turn.steps >= limit:
                raise LimitReached(f"stopped at the limit of {limit:,} steps; raise it with --max-steps, or continue")
        for turn in limits:
            turn.steps += 1

    async def _take_steering(self) -> None:
        queue = self.session.queue
        for message in queue.steering:
            if message not in queue.messages:  # It was taken back while the one before it was composed.
                continue
            try:
                self.session.tell(await self._compose(Draft(message.text, list(message.parts), typed=True, steer=True)))
            except TenonError as error:
                self.session.notify(f"your message was not sent: {error}", "error")
            queue.take(message.id)  # Only now, so that an interrupt meanwhile does not lose it.

    async def _request(self) -> Assistant:
        self._flush_notes()
        session = self.session
        history = session.history
        assert history.prefix
        request = Request(
            history.prefix.system,
            tuple(history.messages),
            history.prefix.tools,
            max_output=self.max_output,
            effort=session.config.read(ModelSettings).effort,
            temperature=session.role.temperature,
            conversation=session.id,
        )
        exchange = Exchange(session, session.model, "subagent" if session.parent else "step", shown=True)
        try:
            reply = await exchange.send(request, history.counted, history.tokens - history.counted)
        except asyncio.CancelledError:
            session.recorder.keep_stream()  # Its reasoning is unsigned, so it stays out of the history.
            self.answer = "".join(exchange.streamed)
            if self.answer.strip():
                history.add(Assistant([Text(self.answer)], stop="interrupted"))
            session.emit(Replied(self.answer), keep=False)
            raise
        if exchange.prompt_tokens:
            history.measured(exchange.prompt_tokens)
        return reply

    def group_of(self, call: ToolCall) -> str | None:
        return resolving.group_of(self.session, call)

    def run_call(self, call: ToolCall) -> Awaitable[ToolResult]:
        return calls.run_call(self.session, call)

    def record(self, result: ToolResult) -> None:
        self._worked = self._worked or result.status == "ok"
        self.session.history.add(result)
        self.session.emit(ToolFinished.of(result), keep=False)

    async def has_more_to_say(self, reply: Assistant) -> bool:
        self.answer = "".join([*self._cut_off, reply.text])
        if reply.stop == "length":
            self._cut_off.append(reply.text)
            if len(self._cut_off) > endings.MAX_ASKED_AGAIN:
                raise endings.cut_off_too_often(self.session)
            self.session.notify("the reply was cut off at the output limit, so the model is asked to go on", "warning")
            self.session.tell(endings.GO_ON)
            return True
        self._cut_off.clear()
        for hook in hooks.BEFORE_END.of(self.session):
            if self.session.queue.steering:
                break
            feedback = await hook(self, reply)
            if feedback:
                self.session.tell(feedback)
                return True
        return bool(self.session.queue.steering)

    # The end of the turn

    async def _finish(self) -> None:
        session = self.session
        if session.turn is not self:
            return
        if self.start is None:
            self._flush_notes()
            return
        for result in session.history.close_calls("the turn was interrupted"):
            session.emit(ToolFinished.of(result), keep=False)
        for hook in hooks.AFTER_TURN.of(session):
            try:
                await hook(self)
            except Exception as error:
                self._failed(error)
        self._flush_notes()
        self.seconds = session.recorder.end_turn(TurnEnd(self.status, self.receipt, self.error, self.answer))

    def _flush_notes(self) -> None:
        while self.notes:
            self.session.history.add(self.notes.pop(0))

    def _failed(self, error: Exception) -> None:
        if isinstance(error, TenonError | OSError | Stopped):
            log.info("the turn ended: %s", error)
            self.mark(_status_of(error), str(error))
        else:
            log.error("the turn crashed", exc_info=error)
            self.mark("error", f"Tenon hit a bug: {error!r}. The details are in {log_path(self.session.home)}")


def _status_of(error: Exception) -> TurnStatus:
    match error:
        case Stopped():
            return error.status
        case UsageError():
            return "usage"
        case LimitReached():
            return "limit"
        case Refused():
            return "blocked"
    return "error"
