"""Routes that open a conversation, follow it and command it."""

import asyncio
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tenon.core.command_groups import in_order
from tenon.core.errors import UsageError
from tenon.core.events import Event, Question
from tenon.core.images import image_type
from tenon.core.messages import Attachment, Image
from tenon.core.text import decode, one_line
from tenon.evidence.undone import undone_turns
from tenon.frontends.common.remote import AnswerCommand, parse_command
from tenon.frontends.web.feed import history, translate
from tenon.frontends.web.hub import Hub
from tenon.frontends.web.messages import read_body, read_bytes, read_query, reply
from tenon.policy.settings import MODES
from tenon.store.log import Log
from tenon.store.queue import MessageQueue
from tenon.transcript.export import about
from tenon.transcript.replay import find_image
from tenon.workspace.images import attached_image
from tenon.workspace.textfile import TextFile

WAIT_SECONDS = 20
LOOK_SECONDS = 0.5
"""How often a conversation that is not open here is looked at, for what a terminal has added."""
MAX_TEXT_BYTES = 1_000_000


class _Opening(Struct, frozen=True, forbid_unknown_fields=True):
    resume: str | None = None
    fork: bool = False
    answer: AnswerCommand | None = None


class _Following(Struct, frozen=True):
    after: str = ""
    wait: bool = True


class _Earlier(Struct, frozen=True):
    before: Annotated[int, Meta(ge=1, lt=2**62)]


class _Paths(Struct, frozen=True):
    q: Annotated[str, Meta(max_length=200)] = ""


class Chat:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes = [
            Route("/sessions", self._open, methods=["POST"]),
            Route("/sessions/{id}/events", self._events),
            Route("/sessions/{id}/earlier", self._earlier),
            Route("/sessions/{id}/images/{digest}", self._image),
            Route("/sessions/{id}/paths", self._paths),
            Route("/sessions/{id}/commands", self._offers),
            Route("/sessions/{id}/commands", self._command, methods=["POST"]),
            Route("/sessions/{id}/close", self._close, methods=["POST"]),
            Route("/attachments", self._attach, methods=["POST"]),
        ]

    async def _open(self, request: Request) -> Response:
        given = await read_body(request, _Opening)
        opened = await self._hub.start(given.resume, given.fork, given.answer)
        return reply({"question": opened} if isinstance(opened, Question) else {"id": opened.session.id})

    async def _close(self, request: Request) -> Response:
        await self._hub.release(self._hub.use(request.path_params["id"]))
        return reply({})

    async def _events(self, request: Request) -> Response:
        """What came after the cursor. If nothing has, it waits a while."""
        id = request.path_params["id"]
        given = read_query(request, _Following)
        cursor = given.after
        deadline = asyncio.get_running_loop().time() + WAIT_SECONDS * given.wait
        while not self._hub.stopping:
            left = deadline - asyncio.get_running_loop().time()
            live = self._hub.live(id, cursor)
            if live:
                await live.feed.wait(cursor, left)
                if live in self._hub.open:
                    conversation = about(live.session.log.conversation)
                    return reply({"conversation": conversation, "open": True, **live.feed.after(cursor)})
                id = live.session.id
            elif (batch := self._from_log(id, cursor))["reset"] or left <= 0:
                return reply(batch)
            else:
                await asyncio.sleep(LOOK_SECONDS)
        raise HTTPException(503, "Tenon is stopping")

    def _log(self, id: str) -> Log:
        return Log(self._hub.base_session.db, self._hub.stored(id))

    def _from_log(self, id: str, cursor: str) -> dict[str, Any]:
        log = self._log(id)
        now = f"log.{log.head}"
        earlier, replayed = history(log)
        batch = {"conversation": about(log.conversation), "open": False, "cursor": now, "earlier": earlier}
        if cursor == now:
            return batch | {"reset": False, "events": []}
        events = [*replayed, undone_turns(log), MessageQueue(log).state]
        return batch | {"reset": True, "events": _translated(events, log)}

    async def _earlier(self, request: Request) -> Response:
        log = self._log(request.path_params["id"])
        earlier, events = history(log, read_query(request, _Earlier).before)
        return reply({"earlier": earlier, "events": _translated(events, log)})

    async def _image(self, request: Request) -> Response:
        image = find_image(self._log(request.path_params["id"]), request.path_params["digest"])
        if not image:
            raise HTTPException(404, "the conversation does not hold that image")
        return reply(image)

    async def _paths(self, request: Request) -> Response:
        paths = self._hub.use(request.path_params["id"]).paths
        if paths.is_stale:
            await paths.refresh()
        return reply({"paths": paths.search(read_query(request, _Paths).q)})

    async def _offers(self, request: Request) -> Response:
        commands = self._hub.use(request.path_params["id"]).session.registry.commands
        offered = [{"name": c.name, "usage": c.usage, "help": c.help} for c in in_order(commands.values())]
        return reply({"commands": offered, "modes": MODES})

    async def _command(self, request: Request) -> Response:
        command = parse_command(await read_bytes(request))
        live = self._hub.use(request.path_params["id"])
        taken = live.remote.send(command)
        if taken:
            return reply({"text": taken.text, "attachments": taken.parts})
        return reply({}, 202)

    async def _attach(self, request: Request) -> Response:
        """A file's bytes as the attachments of a prompt."""
        name = one_line(request.query_params.get("name") or "file", 200)
        data = await read_bytes(request)
        return reply({"attachments": [_attachment(name, data, self._hub.base_session.settings.encoding)]})


def _translated(events: Iterable[Event], log: Log) -> list[dict[str, Any]]:
    return [translate(event, log.id, seq) for seq, event in enumerate(events, 1)]


def _attachment(name: str, data: bytes, encoding: str) -> Attachment | Image:
    if image_type(data):
        return attached_image(data, name)
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(f"{name} is over {MAX_TEXT_BYTES:,} bytes. Put it in the project, and mention it with @.")
    file = TextFile(data, encoding)
    if file.binary:
        raise UsageError(f"{name} is neither text nor a PNG, JPEG, GIF or WebP image.")
    if not decode(data, encoding).clean:
        raise UsageError(f"{name} is not valid {encoding}. Save it as UTF-8, or change the `encoding` setting.")
    return Attachment(name, file.text)
