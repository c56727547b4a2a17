"""The conversations that are open in this server. Any other can be read, and stays free for a terminal."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace
from starlette.exceptions import HTTPException

from tenon.app import open_session
from tenon.config.flags import Options
from tenon.core.errors import UsageError
from tenon.core.events import Question
from tenon.engine import Session
from tenon.frontends.common.completion import PathIndex
from tenon.frontends.common.remote import AnswerCommand, Remote
from tenon.frontends.web.feed import Feed
from tenon.frontends.web.trusting import Trusting
from tenon.store import conversations
from tenon.store.conversations import Conversation

MAX_OPEN = 16
"""To open one more, the idle one that was used longest ago is closed."""


class Live:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.remote = Remote(session)
        self.feed = Feed(session)
        self.paths = PathIndex(session.root)

    @property
    def idle(self) -> bool:
        return not (self.session.turn or any(job.running for job in self.session.workspace.shell.jobs.all()))


class Hub:
    def __init__(self, options: Options) -> None:
        self._first: Options | None = options
        """`--continue`, `--resume` and `--session` choose the first conversation only."""
        self._options = replace(
            options, settings=options.settings | {"session": None}, resume=None, latest=False, fork=False
        )
        self.base_session = open_session(self._options)
        """Never started and never stored. It runs the commands that belong to no conversation."""
        self.secrets: list[str] = []
        self.stopping = False
        self.open: list[Live] = []
        """The one that was used last comes last."""
        self._trusting = Trusting(self.base_session.home)
        self._opening = asyncio.Lock()

    def live(self, id: str, cursor: str = "") -> Live | None:
        """A cursor leads to its feed even after a command such as /clear has moved it to another conversation."""
        following = (live for live in self.open if cursor.startswith(f"{live.feed.id}."))
        return next(following, None) or next((live for live in self.open if live.session.id == id), None)

    def use(self, id: str) -> Live:
        live = self.live(id)
        if not live:
            raise HTTPException(409, "this conversation is not open here; continue it first")
        self.open.remove(live)
        self.open.append(live)
        return live

    def stored(self, id: str) -> Conversation:
        try:
            return conversations.find(self.base_session.db, self.base_session.root, id)
        except UsageError:
            raise HTTPException(404, "there is no such conversation; it was deleted, or never had a message") from None

    @asynccontextmanager
    async def in_project_of(self, id: str | None) -> AsyncIterator[Session]:
        """A session that works where this conversation does. With none, or a deleted one, it is the server's own."""
        session = self.base_session
        live = self.live(id or "")
        if live:
            session = live.session
        elif id:
            with suppress(HTTPException, UsageError):
                options = self._choose(id, fork=False)
                session = open_session(replace(options, resume=None))
        try:
            yield session
        finally:
            if not live and session is not self.base_session:
                await session.close()

    async def start(self, resume: str | None, fork: bool, answer: AnswerCommand | None) -> Live | Question:
        """A question about trust comes back first, if there is one. Call again with its id and the answer."""
        async with self._opening:
            if resume and not fork and (live := self.live(resume)):
                return live
            options = await self._trusting.settle(self._choose(resume, fork), answer)
            if isinstance(options, Question):
                return options
            await self._make_room()
            self._first = None
            live = Live(open_session(options, interactive=True))
            live.session.host.secrets.add(self.secrets)
            try:
                await live.session.start()
            except BaseException:
                await live.remote.close()
                raise
            live.session.refresh()
            self.open.append(live)
            return live

    def _choose(self, resume: str | None, fork: bool) -> Options:
        if not resume:
            return replace(self._first or self._options, cwd=self.base_session.root)
        found = self.stored(resume)
        options = replace(self._options, cwd=Path(found.project), resume=found.id, fork=fork)
        if options.cwd == self.base_session.root:
            return options
        if not os.path.isdir(found.project):
            raise UsageError(
                f"{found.project} no longer exists; run `tenon resume {found.id}` where the project is now"
            )
        settings = {key: value for key, value in options.settings.items() if key != "verify"}
        return replace(options, settings=settings, trust_project=False)  # those flags spoke of another project

    async def _make_room(self) -> None:
        if len(self.open) >= MAX_OPEN:
            idle = [live for live in self.open if live.idle]
            if not idle:
                raise UsageError(f"{MAX_OPEN} conversations are at work already; stop one, or wait for it")
            await self.release(min(idle, key=lambda live: live.session.log.stored))  # an empty one goes first

    async def release(self, live: Live) -> None:
        self.open.remove(live)
        try:
            await live.remote.close()
        finally:
            live.feed.wake()

    def stop(self) -> None:
        """Let the requests that wait for events return."""
        self.stopping = True
        for live in self.open:
            live.feed.wake()

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, tuple(self.open)))
        await self.base_session.close()
