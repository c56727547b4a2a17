"""Routes for browsing and editing memory. Each returns the data that `/memory` would show."""

from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tenon.core.errors import ToolError, UsageError
from tenon.engine import Session
from tenon.frontends.web.hub import Hub
from tenon.frontends.web.messages import read_body, read_query, reply
from tenon.memory.requests import (
    AddFact,
    EditFact,
    ForgetFacts,
    ListFacts,
    MemoryRequest,
    MemoryService,
)
from tenon.store.memory_schema import Kind

MAX_FACTS = 10_000


class _Wanted(Struct, frozen=True):
    q: str = ""
    scope: Literal["project", "user", "all"] = "project"
    limit: Annotated[int, Meta(ge=1, le=MAX_FACTS)] = 100
    replaced: bool = False


class _Fact(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    kind: Kind = "fact"
    scope: Literal["project", "user"] = "project"


class MemoryRoutes:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes = [
            Route("/memory", self._list),
            Route("/memory", self._add, methods=["POST"]),
            Route("/memory/{id}", self._edit, methods=["PUT"]),
            Route("/memory/{id}", self._forget, methods=["DELETE"]),
        ]

    async def _list(self, request: Request) -> Response:
        wanted = read_query(request, _Wanted)
        scope = None if wanted.scope == "project" else wanted.scope
        listing = ListFacts(scope, replaced=wanted.replaced, limit=wanted.limit, having=wanted.q)
        async with self._session(request) as session:
            return reply({"facts": await _ask(session, listing), "project": str(session.root)})

    async def _add(self, request: Request) -> Response:
        fact = await read_body(request, _Fact)
        return await self._change(request, AddFact(fact.text, user=fact.scope == "user", kind=fact.kind))

    async def _edit(self, request: Request) -> Response:
        fact = await read_body(request, _Fact)
        return await self._change(request, EditFact(request.path_params["id"], fact.text, fact.kind))

    async def _forget(self, request: Request) -> Response:
        return await self._change(request, ForgetFacts([request.path_params["id"]]))

    async def _change(self, request: Request, change: MemoryRequest) -> Response:
        async with self._session(request) as session:
            return reply(await _ask(session, change))

    def _session(self, request: Request) -> AbstractAsyncContextManager[Session]:
        return self._hub.in_project_of(request.query_params.get("conversation"))


async def _ask(session: Session, request: MemoryRequest) -> Any:
    memory = session.registry.service(MemoryService)
    if memory is None:
        raise UsageError("memory is turned off, by --disable-plugin or by `disable_plugins` in config.toml")
    try:
        shown = await memory(session, request)
    except ToolError as error:
        raise UsageError(str(error)) from None
    return session.masked(shown.data)
