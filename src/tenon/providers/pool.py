"""The client for direct requests to a model's service. It loads in a seventh of the time that httpx2 takes."""

import asyncio
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any

from tenon.core.address import Address
from tenon.providers import http
from tenon.providers.connection import HttpConnection
from tenon.providers.http import NetworkError, Response, reason_for
from tenon.providers.tls import tls_context

IDLE_CONNECTIONS = 8
KEEPALIVE_SECONDS = 30
"""How often TCP probes a silent connection, which keeps routers from forgetting it while a model thinks."""


class Pool:
    """Opens connections, and keeps them for the next request."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, str], list[HttpConnection]] = {}
        self._closed = False

    @asynccontextmanager
    async def open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator[Response]:
        server = http.address_of(url)
        idle = self._idle.setdefault((server.scheme, server.authority), [])
        while idle and not idle[-1].is_reusable():
            idle.pop().close()
        connection = idle.pop() if idle else await self._connect(server)
        fields = {"host": server.authority, **http.DEFAULT_HEADERS}
        fields.update((name.lower(), value.strip(" \t")) for name, value in headers.items())
        try:
            yield await connection.request(method, server.target, fields, body)
        finally:
            if not self._closed and len(idle) < IDLE_CONNECTIONS and connection.recycle():
                idle.append(connection)
            else:
                connection.close()

    async def close(self) -> None:
        self._closed = True
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    async def _connect(self, server: Address) -> HttpConnection:
        context = self._tls if server.scheme == "https" else None
        try:
            reader, writer = await asyncio.open_connection(sock=await _dial(server))
        except OSError as error:
            raise NetworkError(reason_for(error), connected=False) from None
        connection = HttpConnection(reader, writer)
        try:
            if context:
                await connection.start_tls(context, server.host)
        except BaseException:
            connection.close()
            raise
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = tls_context()
        context.set_alpn_protocols(["http/1.1"])
        return context


async def _dial(address: Address) -> socket.socket:
    """Connect in a daemon thread. One of the loop's own would hold up the program's exit during a slow name lookup."""
    result: Future[socket.socket] = Future()

    def dial() -> None:
        try:
            host: Any = address.host.encode()  # It is ASCII already, and text would load the IDNA codec.
            dialled = socket.create_connection((host, address.port), http.CONNECT_SECONDS)
            _keep_alive(dialled)
        except OSError as error:
            with suppress(InvalidStateError):
                result.set_exception(error)
            return
        try:
            result.set_result(dialled)
        except InvalidStateError:  # the request was cancelled meanwhile
            dialled.close()

    threading.Thread(target=dial, name="dial", daemon=True).start()
    return await asyncio.wrap_future(result)


def _keep_alive(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # Linux has the first, and macOS the second
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEPALIVE_SECONDS)
