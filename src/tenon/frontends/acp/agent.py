"""The protocol's requests, each turned into a Session's command. The SDK refuses the methods that are not here."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema
from acp.connection import StreamDirection, StreamEvent
from msgspec.structs import replace

from tenon.app import open_session
from tenon.config.flags import Options
from tenon.config.settings import tenon_home
from tenon.core.errors import TenonError, UsageError
from tenon.core.version import __version__
from tenon.frontends.acp import threads
from tenon.frontends.acp.content import Block, Server, mcp_settings, read_prompt
from tenon.frontends.acp.link import EditorLink
from tenon.frontends.acp.options import config_options, modes
from tenon.store import conversations
from tenon.store.database import Database

MAX_SESSIONS = 64
MAX_LISTED = 1000


class AcpAgent:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._links: dict[str, EditorLink] = {}

    def on_connect(self, client: Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """An editor drops the updates of a session that it does not know, so they follow the response that names it."""
        match event.direction, event.message:
            case StreamDirection.OUTGOING, {"result": {"sessionId": id}} if id in self._links:
                self._links[id].release()

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="tenon", title="Tenon", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Server] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        link = await self._open(cwd, mcp_servers, None)
        session = link.session
        return schema.NewSessionResponse(
            session_id=link.id, modes=modes(session), config_options=config_options(session)
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Server] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        if session_id in self._links:
            await self.close_session(session_id)
        link = await self._open(cwd, mcp_servers, session_id)
        link.release()
        await link.sent()
        return schema.LoadSessionResponse(modes=modes(link.session), config_options=config_options(link.session))

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with _explained(), closing(Database(tenon_home() / "tenon.db")) as db:
            found = conversations.recent(db, Path(cwd).resolve() if cwd else None, MAX_LISTED)
            return schema.ListSessionsResponse(sessions=[_info(each, threads.thread_of(db, each.id)) for each in found])

    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> schema.PromptResponse:
        link = self._link(session_id)
        with _explained():
            result = await link.session.prompt(*read_prompt(prompt))
        await link.sent()
        if result.status in ("error", "usage"):
            raise RequestError(-32603, result.error or result.text)
        if result.status == "interrupted":
            return schema.PromptResponse(stop_reason="cancelled")
        return schema.PromptResponse(stop_reason="max_turn_requests" if result.status == "limit" else "end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        self._link(session_id).session.interrupt()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._link(session_id).session
        if config_id not in ("mode", "model") or not value:
            raise RequestError(-32602, f"cannot set {config_id} to {value!r}; choose one of the offered values")
        error = (await session.prompt(f"/{config_id} {value}")).error
        if error:
            raise RequestError(-32602, error)
        return schema.SetSessionConfigOptionResponse(config_options=config_options(session))

    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._links.pop(self._link(session_id).id).close()

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()))

    def _link(self, session_id: str) -> EditorLink:
        if session_id not in self._links:
            raise RequestError(-32602, f"session {session_id} is not open; load it first")
        return self._links[session_id]

    async def _open(self, cwd: str, servers: Sequence[Server] | None, thread: str | None) -> EditorLink:
        with _explained():
            if len(self._links) >= MAX_SESSIONS:
                raise UsageError(f"{MAX_SESSIONS} conversations are open already; close one")
            settings = self._options.settings | mcp_settings(servers or ()) | {"session": None}
            with closing(Database(tenon_home() / "tenon.db")) as db:
                resume = thread and threads.conversation_of(db, thread)
            for other in [link for link in self._links.values() if link.session.id == resume]:
                await self.close_session(other.id)
            options = replace(self._options, cwd=Path(cwd), settings=settings, resume=resume, latest=False, fork=False)
            session = open_session(options, interactive=True)
            link = EditorLink(self._client, session, thread or session.id)
            try:
                session.log.store()  # the editor may load it before it has any entry
                await session.start()
            except BaseException:
                await link.close()
                raise
        self._links[link.id] = link
        return link


def _info(conversation: conversations.Conversation, thread: str) -> schema.SessionInfo:
    return schema.SessionInfo(
        session_id=thread,
        cwd=conversation.project,
        title=conversation.name or conversation.title,
        updated_at=datetime.fromtimestamp(conversation.updated, UTC).isoformat(),
    )


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK reports any other exception as a bare "Internal error"."""
    try:
        yield
    except (TenonError, OSError) as error:
        raise RequestError(-32602 if isinstance(error, UsageError) else -32603, str(error)) from None
