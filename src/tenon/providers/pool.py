"""Opening connections, directly or through a proxy, and keeping them for the next request."""

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import cached_property

from tenon import __version__
from tenon.core.address import Address, read_address
from tenon.providers.connection import Connection, reason_for
from tenon.providers.http import NetworkError
from tenon.providers.proxies import login_for, proxy_for

CONNECT_SECONDS = 30
"""For each of a host's addresses, and as much again for a proxy's tunnel and for TLS."""
IDLE_CONNECTIONS = 8
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")
_PROXY = "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY"
_HEADERS = {"user-agent": f"tenon/{__version__}", "accept-encoding": "identity"}


class Pool:
    def __init__(self) -> None:
        self._idle: dict[tuple[str, str | None], list[Connection]] = {}

    @asynccontextmanager
    async def lend(self, url: str, may_reach: Callable[[str], bool] | None) -> AsyncIterator[tuple[Connection, str]]:
        """A connection that leads to the URL, and what to ask it for."""
        server, proxy = _address(url, "the URL"), proxy_for(url)
        origin = f"{server.scheme}://{server.authority}"
        idle = self._idle.setdefault((origin, proxy), [])
        while idle and idle[-1].dropped:
            idle.pop().close()
        connection = idle.pop() if idle else await self._connect(server, proxy, may_reach)
        try:
            yield connection, origin + server.target if proxy and server.scheme == "http" else server.target
        finally:
            if idle is self._idle.get((origin, proxy)) and len(idle) < IDLE_CONNECTIONS and connection.recycle():
                idle.append(connection)
            else:
                connection.close()

    def close(self) -> None:
        while self._idle:
            for connection in self._idle.popitem()[1]:
                connection.close()

    async def _connect(self, server: Address, proxy: str | None, may_reach: Callable[[str], bool] | None) -> Connection:
        if proxy and proxy.lower().startswith("socks"):
            raise NetworkError(f"{_PROXY} is a SOCKS proxy, which Tenon cannot use; name an HTTP one", lasting=True)
        first = _address(proxy, _PROXY) if proxy else server
        try:
            with ExitStack() as on_failure:
                dialled = on_failure.enter_context(await _dial(first))
                if may_reach and not proxy and not may_reach(address := dialled.getpeername()[0]):
                    raise NetworkError(f"it leads to {address}, which this request may not reach", lasting=True)
                connection = Connection(*await asyncio.open_connection(sock=dialled))
                on_failure.callback(connection.close)
                async with asyncio.timeout(CONNECT_SECONDS):
                    await self._greet(connection, first, server, proxy)
                on_failure.pop_all()
                return connection
        except OSError as error:
            cause = f"the proxy failed ({reason_for(error)})" if proxy else reason_for(error)
            raise NetworkError(cause, connected=False) from None

    async def _greet(self, connection: Connection, first: Address, server: Address, proxy: str | None) -> None:
        """A proxy reads a plain request and passes it on. For TLS it opens a tunnel, and only that gets its login."""
        connection.headers = {"host": server.authority, **_HEADERS}
        if first.scheme == "https":
            await connection.secure(self._tls, first.host)
        if proxy and server.scheme == "http":
            connection.headers |= login_for(proxy)
        elif proxy:
            headers = {"host": server.host_and_port, **login_for(proxy)}
            status, _ = await connection.request("CONNECT", server.host_and_port, headers)
            if status >= 300:
                raise ConnectionError(f"it answered with status {status}")
            await connection.secure(self._tls, server.host)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        name = next(filter(os.environ.get, CA_VARIABLES), None)
        try:
            context = ssl.create_default_context(cafile=name and os.environ[name])
        except OSError as error:
            cause = f"the certificate file that {name} names cannot be used ({reason_for(error)})"
            raise NetworkError(cause, lasting=True) from None
        context.set_alpn_protocols(["http/1.1"])
        return context


def _address(url: str, name: str) -> Address:
    try:
        return read_address(url)
    except ValueError as error:
        raise NetworkError(f"{name} is not a web address; {error}", lasting=True) from None


async def _dial(address: Address) -> socket.socket:
    """In a daemon thread, because one of the loop's own would hold up the program's exit during a slow name lookup."""
    result: Future[socket.socket] = Future()

    def dial() -> None:
        with suppress(InvalidStateError), ExitStack() as if_cancelled:
            try:
                dialled = socket.create_connection((address.host, address.port), CONNECT_SECONDS)
            except OSError as error:
                result.set_exception(error)
            else:
                result.set_result(if_cancelled.enter_context(dialled))
                if_cancelled.pop_all()

    threading.Thread(target=dial, name="dial", daemon=True).start()
    return await asyncio.wrap_future(result)
