"""The one HTTP transport: urllib3 in a worker thread, behind an async interface that cancels at once.

urllib3 is imported by the first request, so importing this module costs nothing.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenon.providers.sockets import Pools

MAX_BODY_BYTES = 32 * 2**20


class NetworkError(Exception):
    """No usable answer came. If not `connected`, the server was never reached. Waiting cannot fix a `lasting` one."""

    def __init__(self, message: str, *, connected: bool = True, lasting: bool = False) -> None:
        super().__init__(message)
        self.connected = connected
        self.lasting = lasting


Head = tuple[int, dict[str, str]]
Arrival = Head | bytes | NetworkError
"""The head comes first, then the body in pieces; an empty piece ends it."""


class Response:
    """Header names are in lower case."""

    def __init__(self, head: Head, arrivals: asyncio.Queue[Arrival]) -> None:
        self.status, self.headers = head
        self._arrivals = arrivals

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        while arrival := await self._arrivals.get():
            if isinstance(arrival, NetworkError):
                raise arrival
            assert isinstance(arrival, bytes)
            yield arrival

    async def read(self, limit: int = MAX_BODY_BYTES) -> bytes:
        body = bytearray()
        async for chunk in self.chunks():
            body += chunk
            if len(body) > limit:
                raise NetworkError(f"the answer is larger than {limit:,} bytes", lasting=True)
        return bytes(body)


class Http:
    """Keeps connections for reuse. It follows no redirect, so a key goes only where it was meant to."""

    def __init__(self) -> None:
        self._pools: Pools | None = None

    @contextlib.asynccontextmanager
    async def open(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        may_reach: Callable[[str], bool] | None = None,
    ) -> AsyncIterator[Response]:
        """Leaving the block early closes the socket, which tells the server to stop. The caller sets the deadline.

        `may_reach` gets the IP address of a new direct connection, before anything is sent on it.
        """
        from tenon.providers.sockets import Exchange, Pools

        self._pools = self._pools or Pools()
        loop = asyncio.get_running_loop()
        arrivals: asyncio.Queue[Arrival] = asyncio.Queue()

        def deliver(arrival: Arrival) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody is listening
                loop.call_soon_threadsafe(arrivals.put_nowait, arrival)

        exchange = Exchange(self._pools, method, url, headers, body, deliver, may_reach)
        exchange.start()
        try:
            head = await arrivals.get()
            if isinstance(head, NetworkError):
                raise head
            assert isinstance(head, tuple)
            yield Response(head, arrivals)
        finally:
            exchange.abort()

    def close(self) -> None:
        if self._pools:
            self._pools.close()
