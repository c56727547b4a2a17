"""What the conformance suite asks of a model. A probe returns None if it passed, and otherwise what went wrong.

Those words are always Tenon's own, so that the table holds nothing that the model or its service said.
"""

import asyncio
import struct
import zlib
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

import msgspec

from tenon.core.messages import Assistant, Image, Message, Text, ToolResult, User
from tenon.core.model import Delta, Model, Part, Request, ToolSpec
from tenon.core.use import USE, USE_SCHEMA
from tenon.engine import Session
from tenon.engine.requests import Exchange, complete
from tenon.providers.settings import ModelSettings

MAX_OUTPUT = 16_000
"""Tokens for one reply, reasoning included."""
LONG_WRITE_LINES = 300
CACHED_LINES = 450
"""They make a prompt of over 4,096 tokens, the most that any service needs before it caches."""
CACHE_PAUSE_SECONDS = 2
SHORT_PROMPT_TOKENS = 300
_SYSTEM = "You are checking that a connection works. Do exactly as asked, and be brief."


class CannotTell(Exception):
    """The probe has no way to observe what it checks, which says nothing against the model."""


def _spec(name: str, description: str, *arguments: str) -> ToolSpec:
    properties = {argument: {"type": "string"} for argument in arguments}
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": list(arguments)})


_TOOLS = (
    _spec("read", "Read a file.", "path"),
    _spec("write", "Create a file.", "path", "content"),
    ToolSpec(USE, "Call another tool:\nweather(city) the weather in a city", USE_SCHEMA),
)


async def parallel_calls(session: Session) -> str | None:
    prompt = _user("Read a.txt and b.txt, with two calls in this one reply.")
    reply = await _ask(session, prompt)
    if len(reply.calls) < 2:
        return f"it made {len(reply.calls)} of 2 calls in one reply"
    await _ask(session, prompt, reply, *_results(reply, "Hello."))
    return None


async def call_through_use(session: Session) -> str | None:
    reply = await _ask(session, _user("Get the weather in Oslo."))
    calls = [call for call in reply.calls if call.name == USE]
    if not calls:
        return "it did not call `use`"
    if "oslo" not in str(calls[0].args).lower():
        return "the call came without its arguments"
    return None


async def long_write(session: Session) -> str | None:
    task = f"Write numbers.txt in one call. It has {LONG_WRITE_LINES} lines: `line 1`, `line 2` and so on. Omit none."
    reply = await _ask(session, _user(task))
    if not reply.calls:
        return "it made no call"
    if reply.calls[0].fault:
        return "the call was cut off, or was not valid JSON"
    lines = len(str(reply.calls[0].args.get("content", "")).splitlines())
    if lines < LONG_WRITE_LINES:
        return f"it wrote {lines} of {LONG_WRITE_LINES} lines"
    return None


async def image(session: Session) -> str | None:
    reply = await _ask(session, User([_green_square(), Text("Name this image's colour in one word. Call no tool.")]))
    if "green" not in reply.text.lower():
        return "it did not name the image's colour"
    return None


async def cache_hit(session: Session) -> str | None:
    if not session.model.info.reports_cache:
        raise CannotTell("this wire format does not report cached tokens")
    notes = "".join(f"\nNote {number}: the shelf holds {number * 7} boxes." for number in range(CACHED_LINES))
    prompt = _user("Say OK. Call no tool.")
    reply = await _ask(session, prompt, system=_SYSTEM + notes)
    await asyncio.sleep(CACHE_PAUSE_SECONDS)  # some services fill their cache after the reply
    await _ask(session, prompt, reply, prompt, system=_SYSTEM + notes)
    if not session.current_turn.usages[-1].cache_read:
        return "the service reported no cached tokens for the second request"
    return None


async def resume(session: Session) -> str | None:
    """The conversation is stored as the log stores it, and goes on over a new connection."""
    prompt = _user("Read code.txt, then tell me the number in it.")
    reply = await _ask(session, prompt)
    if not reply.calls:
        return "it made no call to resume from"
    stored = msgspec.json.encode([prompt, reply, *_results(reply, "The number is 4821.")])
    session.host.reconnect()
    answer = await _ask(session, *msgspec.json.decode(stored, type=list[Message]))
    if "4821" not in answer.text:
        return "its answer did not use the stored result"
    return None


async def interrupt(session: Session) -> str | None:
    prompt = _user("Count from 1 to 300 in words. Call no tool.")
    exchange = Exchange(session, _StopsAtFirstWord(session.model), "doctor", shown=False)
    await exchange.send(_request(session, [prompt], _SYSTEM), 0, SHORT_PROMPT_TOKENS)
    if not exchange.streamed:
        return "nothing was streamed, so there was nothing to interrupt"
    cut = Assistant([Text("One, two,")], stop="interrupted")
    if not (await _ask(session, prompt, cut, _user("Stop counting, and say OK."))).text.strip():
        return "it gave no answer after the interrupt"
    return None


class _StopsAtFirstWord:
    """Hangs up in the middle of a reply, as an interrupt does."""

    def __init__(self, model: Model) -> None:
        self.info = model.info
        self.close = model.close
        self._model = model

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        async with aclosing(self._model.stream(request)) as parts:
            async for part in parts:
                yield part
                if isinstance(part, Delta) and not part.reasoning:
                    yield Assistant([Text(part.text)], stop="interrupted")
                    return


async def _ask(session: Session, *messages: Message, system: str = _SYSTEM) -> Assistant:
    return await complete(session, _request(session, messages, system), purpose="doctor")


def _request(session: Session, messages: Sequence[Message], system: str) -> Request:
    return Request(system, messages, _TOOLS, max_output=MAX_OUTPUT, effort=session.config.read(ModelSettings).effort)


def _user(text: str) -> User:
    return User([Text(text)])


def _results(reply: Assistant, text: str) -> Sequence[ToolResult]:
    return [ToolResult(call.id, call.name, text) for call in reply.calls]


def _green_square(side: int = 64) -> Image:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + b"\0\xc0\0" * side) * side))
    return Image("image/png", b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
