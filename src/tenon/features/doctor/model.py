"""The chosen model, end to end: it must call a tool, and then accept the result."""

import time
from contextlib import aclosing

from msgspec.structs import replace

from tenon.core.errors import ModelError, TenonError
from tenon.core.events import Progress
from tenon.core.messages import Text, ToolResult, User
from tenon.core.model import Request, ToolSpec
from tenon.engine import Session
from tenon.engine.requests import complete
from tenon.features.doctor.checks import Diagnosis
from tenon.providers import catalog, discovery
from tenon.providers.names import resolve
from tenon.providers.settings import ModelSettings

MIN_WINDOW = 8_192
MAX_OUTPUT = 2_048
MAX_PLAIN_OUTPUT = 32
_SYSTEM = "You are checking that a connection works. Be brief."
_PING = ToolSpec(
    "ping",
    "Check the connection.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)


async def model(session: Session, fix: bool) -> Diagnosis:
    try:
        return await _try(session)
    except ModelError as error:
        if not (fix and error.kind == "no_access" and await _pull(session)):
            raise
    finding = await _try(session)
    return Diagnosis("fixed" if finding.status == "ok" else finding.status, f"Pulled it. {finding.detail}")


async def _try(session: Session) -> Diagnosis:
    chosen = session.model
    began = time.monotonic()
    info = chosen.info
    session.emit(Progress(f"Asking {info.name}"))
    if info.dialect == "native" and await _calls_a_tool(session):
        outcome = "called a tool and took its result"
    elif info.dialect == "native":
        raise TenonError(f"{info.name} answers, but did not call the tool. Try --dialect text, or another model.")
    else:
        hello = Request(_SYSTEM, [User([Text("Say hello.")])], max_output=MAX_PLAIN_OUTPUT)
        if not (await complete(session, hello, purpose="doctor")).parts:
            raise TenonError(f"{info.name} gave an empty answer. Check the model and its chat template.")
        outcome = "answered, and uses the text dialect in place of tool calls,"
    seconds = time.monotonic() - began
    listing = session.listing(chosen)
    window = listing.context_window
    detail = f"{info.name} {outcome} in {seconds:.1f} s. Window: {f'{window:,} tokens' if window else 'unknown'}."
    if window and window < MIN_WINDOW and info.dialect == "native":
        return Diagnosis("warning", f"{detail} That is too small to work in: serve at least {MIN_WINDOW:,}.")
    return Diagnosis("ok", detail if listing.tiers else f"{detail} Price: unknown.")


async def _calls_a_tool(session: Session) -> bool:
    prompt = User([Text('Call the ping tool with the word "hello", then say what it returned.')])
    effort = session.config.read(ModelSettings).effort
    request = Request(_SYSTEM, [prompt], [_PING], max_output=MAX_OUTPUT, effort=effort)
    try:
        reply = await complete(session, request, purpose="doctor")
    except ModelError:
        if session.model.info.dialect == "text":  # Its server refuses tools.
            return False
        raise
    if not any(c.name == _PING.name and not c.fault for c in reply.calls):
        return False
    results = [ToolResult(call.id, call.name, "pong") for call in reply.calls]
    await complete(session, replace(request, messages=[prompt, reply, *results]), purpose="doctor")
    return True


async def _pull(session: Session) -> bool:
    """Whether the model is Ollama's, which then has downloaded it."""
    name = session.model.info.name
    settings = session.config.read(ModelSettings)
    if catalog.is_embedded(name, settings) or name.partition("/")[0] in session.registry.providers:
        return False
    endpoint = resolve(name, settings, session.home)
    if endpoint.api_mode != "ollama":
        return False
    async with aclosing(discovery.pull(endpoint)) as steps:
        async for step in steps:
            session.emit(Progress(step.text, step.done, step.total))
    session.host.reconnect()
    return True
