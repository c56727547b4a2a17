"""The one HTTP transport. Its connections are imported by the first request, so importing this module costs nothing."""

import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenon.providers.connection import Connection
    from tenon.providers.pool import Pool

MAX_BODY_BYTES = 32 * 2**20
MAX_STREAM_BYTES = 256 * 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS + 32
_UNPACKED_BYTES = 2**16


class NetworkError(Exception):
    """No usable answer came. If not `connected`, the server was never reached. Waiting cannot fix a `lasting` one."""

    def __init__(self, message: str, *, connected: bool = True, lasting: bool = False) -> None:
        super().__init__(message)
        self.connected = connected
        self.lasting = lasting


class _Unpacker:
    """A packed body may be several members in a row, with padding after each."""

    def __init__(self) -> None:
        self.member: zlib._Decompress | None = None
        """The one that has begun and not ended."""

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data := data if self.member else data.lstrip(b"\0\r\n "):
            member = self.member or zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                chunk = member.decompress(data, _UNPACKED_BYTES)
            except zlib.error as error:
                raise NetworkError(f"the compressed answer is damaged ({error})") from None
            self.member, data = (None, member.unused_data) if member.eof else (member, member.unconsumed_tail)
            if chunk:
                yield chunk


class Response:
    """Header names are in lower case."""

    def __init__(self, status: int, headers: dict[str, str], connection: "Connection") -> None:
        self.status, self.headers = status, headers
        self._connection = connection

    async def chunks(self, limit: int = MAX_STREAM_BYTES) -> AsyncGenerator[bytes, None]:
        """No compression is asked for, but a site that stores its pages packed sends them so."""
        packed = self.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        unpacker, size = _Unpacker(), 0
        while received := await self._connection.read_body():
            for chunk in unpacker.feed(received) if packed else [received]:
                if (size := size + len(chunk)) > limit:
                    raise NetworkError(f"the answer is larger than {limit:,} bytes", lasting=True)
                yield chunk
        if unpacker.member:
            raise NetworkError("the compressed answer is cut off")

    async def read(self, limit: int = MAX_BODY_BYTES) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])


class Http:
    """Keeps connections for reuse. It follows no redirect, so a key goes only where it was meant to."""

    def __init__(self) -> None:
        self._pool: Pool | None = None

    @asynccontextmanager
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
        from tenon.providers.pool import Pool

        self._pool = self._pool or Pool()
        async with self._pool.lend(url, may_reach) as (connection, target):
            yield Response(*await connection.request(method, target, headers, body), connection)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
