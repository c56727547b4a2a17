"""All of a session's servers, as one source of tools. Until one is wanted, neither it nor the SDK is loaded."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from tenon.core.errors import ToolError
from tenon.core.messages import Assistant, UserPart
from tenon.core.tools import Tool
from tenon.engine import Action, Session
from tenon.features.mcp.settings import Declared, declared_servers

if TYPE_CHECKING:
    from tenon.features.mcp.server import Server

WARM_UP_SECONDS = 1.0
"""How long the prompt, or the first request, has the processor to itself before the servers are started."""


class Servers:
    session: Session

    def __init__(self) -> None:
        self.by_name: dict[str, Declared] = {}
        self._servers: dict[str, Server] = {}
        self._warming: asyncio.Task[None] | None = None

    async def open(self, session: Session) -> None:
        self.session = session
        session.cleanup.push_async_callback(self._close)
        await self.reload()
        if session.channel.interactive and self.enabled:
            self._warming = asyncio.create_task(self._warm_up(only_if_idle=True))

    async def warm_up_during(self, _session: Session, request: Callable[[], Awaitable[Assistant]]) -> Assistant:
        if self.enabled and not self._warming:
            self._warming = asyncio.create_task(self._warm_up())
        return await request()

    async def reload(self) -> None:
        """Follow the config as it is now."""
        before = self.by_name
        mentions = self.session.registry.mentions
        self.by_name = declared_servers(self.session.config, partial(self.session.notify, level="warning"))
        self._name_ignored_keys()
        for name, declared in before.items():
            mentions.pop(f"{name.lower()}:", None)
            if declared != self.by_name.get(name) and name in self._servers:
                await self._servers.pop(name).stop()
        for name in self.enabled:
            mentions[f"{name.lower()}:"] = partial(self._attach_resource, name)

    def _name_ignored_keys(self) -> None:
        for name in self.enabled:
            declared = self.by_name[name]
            if declared.ignored:
                from tenon.compat.ignored import name_once

                name_once(self.session, declared.source, (f"{name}.{key}" for key in declared.ignored))

    @property
    def enabled(self) -> list[str]:
        return [name for name, declared in self.by_name.items() if not declared.config.disabled]

    def __getitem__(self, name: str) -> "Server":
        from tenon.features.mcp.prompts import offer_prompts
        from tenon.features.mcp.server import Server

        if name not in self._servers:
            server = Server(name, self.by_name[name], self.session, lambda: self._sdk)
            server.on_change = partial(offer_prompts, server)
            self._servers[name] = server
        return self._servers[name]

    async def _attach_resource(self, name: str, session: Session, word: str) -> list[UserPart]:
        from tenon.features.mcp.prompts import attach_resource

        return await attach_resource(self[name], session, word)

    # The ToolSource

    def describe(self) -> str:
        names = ", ".join(f"mcp__{name}" for name in self.enabled)
        return names and f"MCP servers (call one to see its tools): {names}"

    async def find(self, name: str) -> Tool[Action] | None:
        prefix, _, rest = name.partition("__")
        wanted, _, tool = rest.partition("__")
        known = next((each for each in self.enabled if each.lower() == wanted.lower()), None)
        if prefix != "mcp" or not known:
            return None
        from tenon.features.mcp.tools import find

        return await find(self[known], tool)

    async def all(self) -> list[Tool[Action]]:
        from tenon.features.mcp.tools import listed

        groups = await asyncio.gather(*(listed(self[name]) for name in self.enabled))
        return [tool for group in groups for tool in group]

    @cached_property
    def _sdk(self) -> "asyncio.Future[object]":
        """The SDK takes about a second to import, which must not freeze the screen."""
        return asyncio.ensure_future(asyncio.to_thread(import_module, f"{__package__}.connection"))

    async def _warm_up(self, *, only_if_idle: bool = False) -> None:
        async def connect(server: "Server") -> None:
            with suppress(ToolError):  # the server has reported it
                await server.connected()

        await asyncio.sleep(WARM_UP_SECONDS)
        turn = self.session.turn
        if self.session.gate.mode == "plan" or (only_if_idle and turn and not turn.steps):
            self._warming = None
            return
        await asyncio.gather(*(connect(self[name]) for name in self.enabled if self[name].state == "not started"))

    async def _close(self) -> None:
        if self._warming:
            self._warming.cancel()
        await asyncio.gather(*(server.stop() for server in self._servers.values()))
