"""One live connection, through the official SDK. Everything that can go wrong in it becomes a ToolError."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

import httpx2
from mcp import Client, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from tenon.compat.mcp_names import plain_name
from tenon.core.errors import ToolError
from tenon.core.text import one_line
from tenon.core.tools import Outcome
from tenon.core.version import __version__
from tenon.features.mcp import content
from tenon.features.mcp.attempt import ConnectionAttempt, SessionLost
from tenon.features.mcp.remote import http_transport
from tenon.features.mcp.settings import ServerConfig
from tenon.features.mcp.stdio import stdio_transport

MAX_PAGES = 200
LIST_SECONDS = 30
T = TypeVar("T")


@asynccontextmanager
async def connect(config: ServerConfig, attempt: ConnectionAttempt) -> AsyncIterator["Connection"]:
    def client(mode: str) -> Client:
        transport = (http_transport if config.url else stdio_transport)(config, attempt)
        us = types.Implementation(name="tenon", version=__version__)
        return Client(transport, client_info=us, mode=mode, cache=None, validate_tool_results=False)

    try:
        async with AsyncExitStack() as stack:
            # Many older servers exit or hang unless the handshake comes first, so only a refusal leads to discovery.
            try:
                opened = await stack.enter_async_context(client("legacy"))
            except Exception as error:
                if not isinstance(cause := _innermost(error), MCPError) or isinstance(cause, ConnectionClosedError):
                    raise
                attempt.fault = ""
                attempt.ended.clear()
                opened = await stack.enter_async_context(client("auto"))
            connection = Connection(attempt.name, opened, attempt, config)
            await connection.refresh()
            yield connection
    except Exception as error:
        raise ToolError(explain(error, attempt.name, attempt)) from error


class Connection:
    def __init__(self, name: str, client: Client, attempt: ConnectionAttempt, config: ServerConfig) -> None:
        self._name = name
        self._client = client
        self._link = attempt
        self._timeout = config.timeout
        self._offers_tool = config.offers
        self.tools: dict[str, types.Tool] = {}
        """By the name that follows `mcp__SERVER__`."""
        self.prompts: dict[str, types.Prompt] = {}
        self.instructions = client.instructions or ""
        self.has_resources = client.server_capabilities.resources is not None
        info = client.server_info
        self.about = f"{f'{info.name} {info.version}'.strip() + ', ' if info else ''}protocol {client.protocol_version}"

    async def refresh(self) -> None:
        offers = self._client.server_capabilities
        if offers.tools is not None:
            tools = _by_plain_name(await self._pages(self._client.list_tools, "tools"))
            self.tools = {name: tool for name, tool in tools.items() if self._offers_tool(tool.name)}
        if offers.prompts is not None:
            self.prompts = _by_plain_name(await self._pages(self._client.list_prompts, "prompts"))

    async def call(self, tool: str, args: dict[str, Any], show: Callable[[str], None]) -> Outcome:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            show(f"{message or f'{progress:g}' + (f' of {total:g}' if total else '')}\n")

        result = await self._send(self._client.call_tool(tool, args, progress_callback=report), self._timeout)
        return content.outcome(result.content, result.structured_content, failed=result.is_error)

    async def resources(self) -> list[list[str]]:
        """The address and the description of each resource, and of each template for one."""
        if not self.has_resources:
            return []
        fixed = await self._pages(self._client.list_resources, "resources")
        templates = await self._pages(self._client.list_resource_templates, "resource_templates")
        rows = [(each.uri, each) for each in fixed] + [(each.uri_template, each) for each in templates]
        return [[str(uri), one_line(each.description or each.name, 100)] for uri, each in rows]

    async def read(self, uri: str) -> Outcome:
        return content.outcome((await self._send(self._client.read_resource(uri), self._timeout)).contents)

    async def prompt(self, name: str, args: dict[str, str]) -> Outcome:
        result = await self._send(self._client.get_prompt(name, args), self._timeout)
        return content.outcome([message.content for message in result.messages])

    async def _pages(self, list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
        async def page(cursor: str | None) -> Any:
            try:
                return await list_page(cursor=cursor)
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND or isinstance(error, SessionNotFoundError):
                    raise
                return None  # servers often announce more than they serve

        items: list[Any] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            result = await self._send(page(cursors[-1]), LIST_SECONDS)
            if result is None:
                return items
            items += getattr(result, field)
            if not result.next_cursor or result.next_cursor in cursors:
                return items
            cursors.append(result.next_cursor)
        raise ToolError(f"{self._name} lists more than {MAX_PAGES} pages of {field}, which is the limit")

    async def _send(self, request: Awaitable[T], seconds: float) -> T:
        try:
            async with asyncio.timeout(seconds):
                return await request
        except TimeoutError:
            raise ToolError(f"{self._name} gave no answer within {seconds:g} seconds, and may still act") from None
        except SessionNotFoundError as error:
            self._link.fault = ""
            self._link.ended.set()
            raise SessionLost(f"{self._name} refused the session: {error}") from None
        except Exception as error:
            cause = explain(error, self._name, self._link)
            if isinstance(error, ConnectionClosedError):
                self._link.fault = cause
                self._link.ended.set()
                cause = f"the connection to {self._name} ended before its answer: {self._link.with_output(cause)}"
            raise ToolError(cause) from error


def explain(error: BaseException, name: str, attempt: ConnectionAttempt) -> str:
    error = _innermost(error)
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = error.__cause__
    match error:
        case ToolError():
            return str(error)
        case AuthorizationRequiredError():
            return f"its login has expired or is not enough; run `tenon mcp login {name}`"
        case OAuthError():
            return f"the login failed: {error}" + (f" ({error.description})" if error.description else "")
        case httpx2.RequestError():
            while deeper := error.__cause__ or error.__context__:
                error = _innermost(deeper)
            return f"its URL cannot be reached ({str(error) or type(error).__name__})"
        case ValidationError():
            first = error.errors()[0]
            return f"its answer breaks the protocol at {'.'.join(map(str, first['loc']))}: {first['msg']}"
        case MCPError() if attempt.fault and not isinstance(error, ConnectionClosedError):
            return f"{attempt.fault} ({one_line(str(error), 300)})"
    return attempt.fault or str(error) or type(error).__name__


def _innermost(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return _innermost(error.exceptions[0])
    return error


def _by_plain_name(items: list[Any]) -> dict[str, Any]:
    """Where cleaning makes two names alike, the one that needed none keeps it, whatever their order."""
    named: dict[str, Any] = {}
    for name, item in sorted({i.name: i for i in items}.items(), key=lambda p: (plain_name(p[0]) != p[0], p[0])):
        choices = (f"{plain_name(name)}{f'_{n}' if n > 1 else ''}" for n in itertools.count(1))
        named[next(choice for choice in choices if choice not in named)] = item
    return named
