"""Routes over all conversations: search, folders and notes, export, and what was spent."""

import asyncio
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from typing import IO, Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tenon.core.errors import UsageError
from tenon.frontends.web.hub import Hub
from tenon.frontends.web.messages import read_body, read_query, reply
from tenon.memory.conversations import index_more
from tenon.store import conversations, spending
from tenon.store.database import Database
from tenon.store.filing import ConversationSearch, Filed, Filter
from tenon.store.log import Log
from tenon.transcript import export as transcript

MAX_PAGE = 200
MAX_DAYS = 366
INDEX_SECONDS = 0.5
"""A search first indexes new messages for this long. If some are left it says so, and the page asks again."""
_PIECE_BYTES = 2**20
T = TypeVar("T")


class _Page(Filter, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 50
    offset: Annotated[int, Meta(ge=0)] = 0


class _Selection(Struct, frozen=True, forbid_unknown_fields=True):
    ids: list[str] = []
    matching: Filter | None = None
    but: list[str] = []

    def find(self, db: Database) -> list[str]:
        if self.matching:
            found = [filed.conversation.id for filed in ConversationSearch(db).find(self.matching)[1]]
            return [id for id in found if id not in self.but]
        if not self.ids:
            raise UsageError("no conversation is chosen; give `ids` or `matching`")
        return list(dict.fromkeys(self.ids))


class _Filing(_Selection, frozen=True):
    folder: str | None = None
    note: str | None = None
    note_was: str | None = None


class _Export(_Selection, frozen=True):
    format: Literal["md", "json"] = "md"


class _Period(Struct, frozen=True):
    days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] = 30


class Dashboard:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.routes = [
            Route("/sessions", self._list),
            Route("/sessions", self._file, methods=["PATCH"]),
            Route("/sessions/{id}", self._delete, methods=["DELETE"]),
            Route("/folders", self._folders),
            Route("/export", self._export, methods=["POST"]),
            Route("/spending", self._spending),
        ]

    async def _aside(self, work: Callable[[Database], T]) -> T:
        """In a thread with a connection of its own, so that no conversation waits for it."""

        def run() -> T:
            with closing(Database(self._hub.base_session.db.path)) as db:
                return work(db)

        return await asyncio.to_thread(run)

    async def _list(self, request: Request) -> Response:
        page = read_query(request, _Page)

        def search(db: Database) -> tuple[bool, int, list[Filed]]:
            indexing = bool(page.q.strip())
            deadline = time.monotonic() + INDEX_SECONDS
            while indexing and time.monotonic() < deadline:
                indexing = index_more(db)
            return indexing, *ConversationSearch(db).find(page, page.limit, page.offset)

        indexing, total, found = await self._aside(search)
        return reply({"sessions": list(map(self._row, found)), "total": total, "indexing": indexing})

    def _row(self, filed: Filed) -> dict[str, Any]:
        live = self._hub.live(filed.conversation.id)
        state = live and ("waiting" if live.session.channel.question else "working" if live.session.turn else "open")
        more = {"folder": filed.folder, "note": filed.note, "excerpt": filed.excerpt, "hit": filed.hit, "state": state}
        return transcript.about(filed.conversation) | more

    async def _folders(self, _request: Request) -> Response:
        def count(db: Database) -> dict[str, Any]:
            search = ConversationSearch(db)
            return {"folders": list(search.folders().items()), "projects": list(search.projects().items())}

        return reply(await self._aside(count))

    async def _file(self, request: Request) -> Response:
        given = await read_body(request, _Filing)

        def file(db: Database) -> None:
            search = ConversationSearch(db)
            ids = given.find(db)
            with db.transaction():
                if given.note_was is not None:
                    search.require_note(ids, given.note_was)
                search.file(ids, folder=given.folder, note=given.note)

        await self._aside(file)
        return reply({})

    async def _delete(self, request: Request) -> Response:
        found = self._hub.stored(request.path_params["id"])
        live = self._hub.live(found.id)
        if live:
            if not live.idle:
                raise UsageError("this conversation is at work; stop it first")
            await self._hub.release(live)
        await self._aside(lambda db: conversations.delete(db, found))
        return reply({})

    async def _export(self, request: Request) -> Response:
        given = await read_body(request, _Export)
        root = self._hub.base_session.root
        if given.format == "json":
            render = transcript.as_json
        else:
            render = transcript.as_markdown
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it is closed once it has been sent

        def pack(db: Database) -> None:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                for id in given.find(db):
                    log = Log(db, conversations.find(db, root, id))
                    archive.writestr(f"tenon-{log.id}.{given.format}", render(log) + "\n")

        try:
            await self._aside(pack)
        except BaseException:
            file.close()
            raise
        return StreamingResponse(_pieces(file), media_type="application/zip")

    async def _spending(self, request: Request) -> Response:
        """The days are this machine's, and end with today."""
        today = date.today()
        days = [today - timedelta(back) for back in reversed(range(read_query(request, _Period).days))]
        since = time.mktime(days[0].timetuple())
        by_day, by_model = await asyncio.gather(
            self._aside(lambda db: spending.totals(db, "day", since)),
            self._aside(lambda db: spending.totals(db, "model", since)),
        )
        lacks_deleted = conversations.last_deleted_spend(self._hub.base_session.db) >= since
        return reply({"days": days, "by_day": by_day, "by_model": by_model, "lacks_deleted": lacks_deleted})


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while piece := file.read(_PIECE_BYTES):
            yield piece
