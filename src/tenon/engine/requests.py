"""Sending one request to a model. Every request passes here, so every request is metered."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress

from msgspec.structs import replace

from tenon.core.errors import ModelError
from tenon.core.events import Progress, Replied, TextDelta
from tenon.core.messages import Assistant, Text, User
from tenon.core.model import Delta, Estimate, Model, Remark, Request, Restart, Usage, Waiting
from tenon.core.records import Spend
from tenon.core.text import map_text, well_formed
from tenon.core.tokens import BYTES_PER_TOKEN, prefix_tokens, text_tokens, tokens_of
from tenon.engine.session import Session
from tenon.providers.catalog import ServedModel

SILENCE_SECONDS = 15
"""How often a wait for the model is reported."""
log = logging.getLogger(__name__)

Enough = Callable[[str, str], Assistant | None]
"""Gets the text so far and its next piece. If it returns a reply, the model is stopped and that reply stands."""


class Exchange:
    """One request and its reply. `streamed` holds the text so far, for when the exchange is interrupted."""

    def __init__(
        self, session: Session, model: Model, purpose: str, *, shown: bool, enough: Enough | None = None
    ) -> None:
        self.streamed: list[str] = []
        self.prompt_tokens = 0
        """As the service counted them, if it did."""
        self._session = session
        self._model = model
        self._purpose = purpose
        self._shown = shown
        self._enough = enough
        self._began = 0.0
        self._unreported = Usage()
        """What this try has probably used, until the service says."""
        self._heard = 0.0

    async def send(self, request: Request, counted: int, estimated: int) -> Assistant:
        """The prompt is `counted` tokens that the service has counted before, and about `estimated` more."""
        session = self._session
        info = self._model.info
        worst = counted + int(estimated * BYTES_PER_TOKEN)  # however dense the text, a token is at least one byte
        while True:
            budget = session.top.settings.budget
            if budget is not None and isinstance(self._model, ServedModel):
                with suppress(ModelError):  # the request reports it, after its retries
                    await self._model.learn()  # the service may state the price
            listing = session.listing(self._model, quick=budget is None)
            async with session.host.meter.reserve(budget, info, listing, worst, request.max_output) as cap:
                log.debug("%s request to %s, about %d tokens", self._purpose, info.name, counted + estimated)
                reply = await self._attempt(replace(request, max_output=cap), counted + estimated, budget)
                if reply:
                    session.host.secrets.note_written(reply)
                    return map_text(reply, well_formed)

    async def _attempt(self, request: Request, size: int, budget: float | None) -> Assistant | None:
        """None means that a failed try was charged, and the retry must fit the budget anew."""
        session = self._session
        reply = None
        charged = False
        self._began = self._heard = time.monotonic()
        silences = asyncio.create_task(self._report_silences())
        try:
            async with aclosing(self._model.stream(request)) as parts:
                async for part in parts:
                    self._heard = time.monotonic()
                    match part:
                        case Delta():
                            reply = self._early_reply(part)
                            if reply:
                                break
                            self._delta(part)
                        case Waiting(text, seconds, done, total):
                            self._heard += seconds or 0
                            session.emit(Progress(text, done, total, seconds))
                        case Estimate(usage):
                            self._unreported = usage
                        case Remark(text, warning):
                            session.notify(text, "warning" if warning else "info")
                        case Usage():
                            self.prompt_tokens = part.prompt
                            charged = True
                            self._charge(part)
                        case Restart(retry):
                            charged = self._charge_unreported(size) or charged
                            self._discard()
                            if retry and charged and budget is not None and session.host.meter.usage.cost_usd:
                                return None
                            charged = False
                        case Assistant():
                            reply = part
                            self._unreported = Usage(output=0 if charged else tokens_of(part))
        except ModelError:
            self._discard()
            raise
        finally:
            silences.cancel()
            self._charge_unreported(size)
        if reply is None:
            raise ModelError("network", f"{self._model.info.name} ended its stream without a reply; try again")
        return reply

    async def _report_silences(self) -> None:
        while True:
            await asyncio.sleep(SILENCE_SECONDS)
            silent = time.monotonic() - self._heard
            if silent >= SILENCE_SECONDS:
                self._session.emit(Progress(f"Waiting for {self._model.info.name}, silent for {silent:.0f} s"))

    def _early_reply(self, delta: Delta) -> Assistant | None:
        if self._enough is None or delta.reasoning:
            return None
        return self._enough("".join(self.streamed), delta.text)

    def _delta(self, delta: Delta) -> None:
        output = self._unreported.output + max(1, text_tokens(delta.text))
        self._unreported = replace(self._unreported, output=output)
        if not delta.reasoning:
            self.streamed.append(delta.text)
        if self._shown:
            self._session.emit(TextDelta(delta.text, delta.reasoning))

    def _discard(self) -> None:
        if self._shown:
            self._session.emit(Replied("", discarded=True))
        self.streamed.clear()

    def _charge_unreported(self, prompt_tokens: int) -> bool:
        """A reply that broke off, or came with no usage, was still paid for."""
        usage = self._unreported
        if usage == Usage():
            return False
        self._charge(usage if usage.prompt else replace(usage, input=prompt_tokens), estimated=True)
        return True

    def _charge(self, usage: Usage, *, estimated: bool = False) -> None:
        session = self._session
        began = self._began
        self._unreported = Usage()
        self._began = time.monotonic()
        if usage.cost_usd is None:
            usage = replace(usage, cost_usd=session.listing(self._model).cost(usage))
        session.host.meter.add(usage)
        spend = Spend(self._model.info.name, self._purpose, usage, round(self._began - began, 3), estimated)
        session.top.log.append(spend)
        turn = session.top.turn
        if turn:
            turn.usages.append(usage)
        if session.parent and session.turn:
            session.turn.usages.append(usage)


async def complete(
    session: Session,
    prompt: str | Request,
    *,
    purpose: str,
    system: str = "You are a careful assistant to a programmer.",
    model: str | None = None,
    shown: bool = False,
) -> Assistant:
    """One request outside the conversation: a summary, a commit message, a panel's answer."""
    if isinstance(prompt, str):
        request = Request(system, [User([Text(prompt)])])
    else:
        request = prompt
    system, messages = session.masked((request.system, list(request.messages)))
    request = replace(request, system=system, messages=messages, conversation=session.id)
    size = prefix_tokens(request.system, request.tools) + sum(map(tokens_of, request.messages))
    chosen = session.host.model(model) if model else session.model
    reply = await Exchange(session, chosen, purpose, shown=shown).send(request, 0, size)
    if shown:
        session.emit(Replied(reply.text))
    session.refresh()
    return reply
