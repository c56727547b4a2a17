"""What every wire format shares: send the request, watch the stream, and yield its parts."""

import asyncio
import itertools
import math
import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import ClassVar
from urllib.parse import urljoin

import msgspec
from msgspec.structs import replace

from tenon.core.errors import ModelError
from tenon.core.messages import Assistant, Attachment, Image, Message, Text, ToolResult
from tenon.core.model import Estimate, ModelInfo, Part, Remark, Request, Usage
from tenon.core.text import encode_json
from tenon.providers import failures
from tenon.providers.endpoint import Endpoint
from tenon.providers.facts import ModelData, table_ids, table_row
from tenon.providers.formats.adjusting import MAX_ADJUSTMENTS, Adjuster
from tenon.providers.formats.draft import PartialReply
from tenon.providers.framing import Framing, Json, ServerSentEvents, parse
from tenon.providers.http import NetworkError, Response, is_loopback
from tenon.providers.offers import Offer, keep_offers, kept_offers, read_offers
from tenon.providers.rounds import Rounds
from tenon.providers.transport import Transport

FIRST_TOKEN_SECONDS = 600
STALL_SECONDS = 180
CALL_STALL_SECONDS = 900
"""While a call is being written. A service may send nothing of a long file until it has all of it."""
SILENT_TOKENS_PER_SECOND = 100
"""What a model probably produced, and was paid for, during a stall in a call."""
OWN_MACHINE_FACTOR = 4
"""A laptop reads a long prompt slowly, and its server may hold back a tool call until it is whole."""
CLOSE_SECONDS = 0.25
"""How long the body's end may trail the last event. Reading to the end keeps the connection for the next request."""
QUERY_SECONDS = 20
LEARN_SECONDS = 3
"""How long a first request waits for the service's list, when Tenon's table lacks the model."""
MAX_BYTES_PER_TOKEN = 8
_WRONG_SHAPE = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


class WireModel(ABC):
    framing: ClassVar[Callable[[], Framing]] = ServerSentEvents
    optional: ClassVar[dict[str, tuple[str, ...]]] = {}
    """Fields that a request can do without, each with the words by which a server's refusal names it.

    A refused field is left out from then on; `body` must do that itself for a nested one, written `outer.inner`.
    """
    announces_calls: ClassVar[bool] = True
    """False if a call arrives whole, so that any silence may be the writing of one."""
    reports_cache: ClassVar[bool] = True

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.origin = "/".join(filter(None, (endpoint.api_mode, endpoint.provider, endpoint.id)))
        config = endpoint.config
        free = endpoint.is_free(endpoint.id)
        facts = endpoint.facts
        self.info = ModelInfo(endpoint.name, endpoint.provider, endpoint.id, config.context_window, free=free)
        self.info.max_output = facts.max_output
        self.info.reports_cache = self.reports_cache
        self.info.edit_tool = facts.edit_tool or "edit"
        self.info.unpriced_nearby = is_loopback(endpoint.base_url) and config.input_price is None
        self.http = Transport()
        self._adjuster = Adjuster(facts, self.info, self.optional)
        self.refused_fields = self._adjuster.refused_fields
        self._rounds = Rounds(self._encode_round)
        self._prepared = False
        self._warned_of_cut = False

    @property
    def facts(self) -> ModelData:
        return self._adjuster.facts

    @abstractmethod
    def path(self) -> str: ...

    @abstractmethod
    def body(self, request: Request, history: list[msgspec.Raw]) -> Json:
        """The request, given its messages in encoded form. Fields that are None are not sent."""

    @abstractmethod
    def encode_reply(self, reply: Assistant) -> list[Json]: ...

    @abstractmethod
    def encode_input(self, results: list[ToolResult], content: list[str | Image]) -> list[Json]:
        """Everything between two replies: the results of the calls, then what the user and Tenon said."""

    @abstractmethod
    def reader(self, draft: PartialReply) -> Callable[[Json], None]:
        """A function that adds each event of one stream to `draft`."""

    async def authorize(self, method: str, url: str, body: bytes | None) -> dict[str, str]:
        key = self.endpoint.key
        if key is None:
            return {}
        if self.endpoint.preset.key_header:
            return {self.endpoint.preset.key_header: key.value}
        return {"authorization": f"Bearer {key.value}"}

    async def learn(self) -> None:
        """Ask the service, once, about what the first request depends on."""
        if not self._prepared:
            await self.prepare()
            self._prepared = True

    async def prepare(self) -> None:
        endpoint = self.endpoint
        if endpoint.preset.window_path and not endpoint.config.context_window:
            self.info.context_window = await self._served_window() or self.info.context_window
        elif not self.info.free:
            listed = next((offer.facts for offer in await self._known_offers() if offer.id == endpoint.id), None)
            if listed:
                self._adjuster.facts = self.facts.updated(listed)
                self.info.context_window = self.info.context_window or listed.context_window
                self.info.max_output = endpoint.config.max_output or self.facts.max_output
                self.info.prices = self.info.prices or listed.prices

    async def list_models(self, seconds: float) -> list[Offer]:
        if not self.endpoint.preset.lists_models:
            return [Offer(model_id) for model_id in table_ids(self.endpoint.provider)]
        url = self.endpoint.models_url
        offers = read_offers(await self.query(url, seconds=seconds))
        if not is_loopback(url):
            keep_offers(self.endpoint.home, url, offers)
        return offers

    async def _known_offers(self) -> list[Offer]:
        """The service's list as it was last read. It is read now only for a model of which too little is known."""
        endpoint = self.endpoint
        kept = kept_offers(endpoint.home, endpoint.models_url)
        if kept is not None:
            return kept
        described = endpoint.config.context_window or endpoint.config.like
        if described or table_row(endpoint.provider, endpoint.id) or endpoint.api_mode == "bedrock":
            return []
        try:
            return await self.list_models(LEARN_SECONDS)
        except ModelError:  # many gateways have no list, and the request itself reports any real trouble
            return []

    async def _served_window(self) -> int | None:
        """The window that a local server was started with, which is often far below the model's own."""
        endpoint = self.endpoint
        root = endpoint.base_url.partition("?")[0].removesuffix("/v1")
        try:
            answer = await self.query(urljoin(f"{root}/", endpoint.preset.window_path.lstrip("/")))
        except ModelError as error:
            if error.kind == "network":
                raise
            return None
        listed: Json = next((entry for entry in answer.get("data") or () if entry.get("id") == endpoint.id), {})
        llama = answer.get("default_generation_settings") or {}
        window: int | None = llama.get("n_ctx") or listed.get("max_model_len") or listed.get("loaded_context_length")
        return window

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        await self.learn()
        adjuster = self._adjuster
        request = adjuster.fitted(request)
        for adjustments in itertools.count():
            while adjuster.remarks:
                yield adjuster.remarks.pop(0)
            sent = self._fields(request)
            body = encode_json(sent)
            draft = PartialReply()
            try:
                async with aclosing(self._exchange(body, request, draft)) as parts:
                    async for part in parts:
                        yield part
                break
            except ModelError as error:
                if draft.progress or draft.usage:
                    yield _estimate(draft)
                if error.kind == "too_long" and not error.window and self.info.free:
                    error.window = self.info.context_window
                may_adjust = not draft.progress and adjustments < MAX_ADJUSTMENTS
                adjusted = may_adjust and isinstance(error, failures.Rejection) and adjuster.after(error, request, sent)
                if not adjusted:
                    raise
                request = adjusted
                self._rounds.forget()
        if draft.usage:
            yield draft.usage
            if self._looks_cut(draft.usage.prompt, body):
                yield Remark(
                    f"The server read only {draft.usage.prompt:,} tokens of about {len(body) // 4:,}, so it may be"
                    " cutting the prompt. Raise its context size, or set context_window to match.",
                    warning=True,
                )
        yield self._reply(draft)

    def _fields(self, request: Request) -> Json:
        fields = self.body(request, self._rounds(request.messages))
        return {name: value for name, value in fields.items() if value is not None and name not in self.refused_fields}

    async def query(self, url: str, payload: Json | None = None, seconds: float = QUERY_SECONDS) -> Json:
        """One plain JSON request to the same service: a GET, or a POST of `payload`."""
        method, body = ("GET", None) if payload is None else ("POST", encode_json(payload))
        try:
            async with asyncio.timeout(seconds), AsyncExitStack() as stack:
                answer = parse(await (await self.send(stack, method, url, body)).read())
        except TimeoutError:
            raise failures.from_network(self.endpoint, NetworkError("it timed out", connected=False)) from None
        except NetworkError as error:
            raise failures.from_network(self.endpoint, error) from None
        except ValueError:
            raise self._wrong_format() from None
        if isinstance(answer, dict):
            return answer
        return {"data": answer}

    async def send(
        self, stack: AsyncExitStack, method: str, url: str, body: bytes | None, conversation: str = ""
    ) -> Response:
        """A successful response, open for as long as `stack` is."""
        preset = self.endpoint.preset
        headers = {"content-type": "application/json", **preset.headers, **await self.authorize(method, url, body)}
        for name, variable in preset.header_variables.items():
            if os.environ.get(variable, "").strip():
                headers[name] = os.environ[variable].strip()
        if preset.session_header:
            headers[preset.session_header] = conversation or "tenon"
        headers |= {name.lower(): value for name, value in self.endpoint.config.headers.items()}
        response = await stack.enter_async_context(self.http.open(method, url, headers, body))
        if response.status >= 300:
            raise failures.from_response(self.endpoint, response.status, response.headers, await response.read())
        if "html" in response.headers.get("content-type", ""):
            raise self._wrong_format()
        return response

    async def close(self) -> None:
        await self.http.close()

    async def _exchange(self, body: bytes, request: Request, draft: PartialReply) -> AsyncGenerator[Part, None]:
        """Only the model's progress moves the deadline, so keep-alives cannot hold a dead stream open."""
        framing = type(self).framing()
        read = self.reader(draft)
        clock = asyncio.get_running_loop().time
        patience = self._patience(FIRST_TOKEN_SECONDS)
        deadline = clock() + patience
        chunk = b"start"
        try:
            async with AsyncExitStack() as stack:
                async with asyncio.timeout_at(deadline):
                    url = self.endpoint.url(self.path())
                    response = await self.send(stack, "POST", url, body, request.conversation)
                chunks = await stack.enter_async_context(aclosing(response.chunks()))
                while chunk:
                    async with asyncio.timeout_at(deadline):
                        chunk = await anext(chunks, b"")
                    progress = draft.progress
                    closed = draft.closed
                    self._read_chunk(framing, read, chunk)
                    deltas = draft.deltas
                    draft.deltas = []
                    for delta in deltas:
                        yield delta
                    if draft.in_call and draft.progress != progress:
                        yield _estimate(draft)
                    if draft.progress != progress or draft.closed != closed:
                        patience = self._patience_within(draft)
                        deadline = clock() + patience
            broken = NetworkError("the stream ended early")
        except TimeoutError:
            if draft.stop is not None:
                return
            if draft.in_call:
                most = request.max_output or self.info.max_output or math.inf
                draft.characters += 4 * int(min(patience * SILENT_TOKENS_PER_SECOND, most))
            raise failures.Stalled(self.endpoint, patience) from None
        except NetworkError as error:
            broken = error
        if draft.stop is None:
            raise failures.from_network(self.endpoint, broken)

    def _patience_within(self, draft: PartialReply) -> float:
        if draft.closed:
            return CLOSE_SECONDS
        if draft.stop is None and (draft.in_call or not self.announces_calls):
            return self._patience(CALL_STALL_SECONDS)
        return self._patience(STALL_SECONDS)

    def _read_chunk(self, framing: Framing, read: Callable[[Json], None], chunk: bytes) -> None:
        try:
            for event in framing.feed(chunk):
                if event.get("error") or "error" in (event.get("type"), event.get("object")):
                    raise failures.rejection(self.endpoint, event)
                read(event)
        except _WRONG_SHAPE as error:
            raise self._wrong_format() from error

    def _reply(self, draft: PartialReply) -> Assistant:
        """Nothing of a reply that the service would not let stand gets any further, its calls least of all."""
        if draft.stop == "refusal":
            raise failures.stopped(self.endpoint, draft.why_stopped)
        if draft.stop == "unusable":
            raise failures.rejection(self.endpoint, f"the model's reply was unusable ({draft.why_stopped})")
        if draft.stop == "full":
            filled = draft.usage and draft.usage.prompt + draft.usage.output
            raise failures.window_filled(self.endpoint, filled or None)
        try:
            return draft.reply(self.origin)
        except _WRONG_SHAPE as error:
            raise self._wrong_format() from error

    def _encode_round(self, messages: Sequence[Message], position: int) -> list[msgspec.Raw]:
        items: list[Json] = []
        results: list[ToolResult] = []
        content: list[str | Image] = []
        for message in messages:
            if isinstance(message, Assistant):
                items += self.encode_reply(message)
            elif isinstance(message, ToolResult):
                results.append(message)
            else:
                content += map(_content, message.parts)
        return [msgspec.Raw(encode_json(item)) for item in items + self.encode_input(results, content)]

    def _patience(self, seconds: float) -> float:
        slow = self.info.free or is_loopback(self.endpoint.base_url)
        return self.endpoint.config.stall_timeout or seconds * (OWN_MACHINE_FACTOR if slow else 1)

    def _looks_cut(self, tokens: int, body: bytes) -> bool:
        """Some servers drop the start of a long prompt and say nothing. Only their token count gives it away."""
        if self._warned_of_cut or tokens < 1000 or len(body) < tokens * MAX_BYTES_PER_TOKEN:
            return False
        self._warned_of_cut = True
        return self.endpoint.api_mode in ("chat", "ollama") and b'"image_url":' not in body and b'"images":' not in body

    def _wrong_format(self) -> ModelError:
        what = f"{self.endpoint.label} did not answer in the `{self.endpoint.api_mode}` format"
        return ModelError("refused", f"{what}. Check --api-mode and the base URL, which often ends in /v1.")


def _estimate(draft: PartialReply) -> Estimate:
    """Services report the prompt's tokens early, if at all, and the reply's only at its end."""
    usage = draft.usage or Usage()
    return Estimate(replace(usage, output=max(usage.output, draft.characters // 4)))


def base64(image: Image) -> str:
    return b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64(image)}"


def result_images(results: list[ToolResult]) -> list[str | Image]:
    """For formats whose results hold only text: the images, to be sent as the user's next message."""
    parts: list[str | Image] = []
    for result in results:
        if result.images:
            parts += [f"Images from `{result.name}` ({result.call_id}):", *result.images]
    return parts


def _content(part: Text | Image | Attachment) -> str | Image:
    if isinstance(part, Image):
        return part
    if isinstance(part, Text):
        return part.text
    return part.render()
