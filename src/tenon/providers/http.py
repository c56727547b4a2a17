"""What both HTTP clients share: their error, their response and their limits. Importing this costs nothing."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from urllib.parse import urlsplit

from tenon.core.address import Address, read_address
from tenon.core.version import __version__

CONNECT_SECONDS = 30
"""For each of a host's addresses, and as much again for a proxy's tunnel and for TLS."""
IDLE_SECONDS = 30
"""How long an unused connection is kept. A router or a VPN may drop an older one and tell neither end."""
MAX_BODY_BYTES = 32 * 2**20
MAX_STREAM_BYTES = 256 * 2**20
DEFAULT_HEADERS = {"user-agent": f"tenon/{__version__}", "accept-encoding": "identity"}
FORBIDDEN_HEADER = "a header holds characters that HTTP forbids"
"""Said in place of the libraries' own words, which would show the header, and that may be a key."""


class NetworkError(Exception):
    """No usable answer came. If not `connected`, the server was never reached. No retry mends a `permanent` one."""

    def __init__(self, message: str, *, connected: bool = True, permanent: bool = False) -> None:
        super().__init__(message)
        self.connected = connected
        self.permanent = permanent


class Response:
    """An answer whose body is still to be read. Header names are in lower case."""

    def __init__(self, status: int, headers: dict[str, str], read_chunk: Callable[[], Awaitable[bytes]]) -> None:
        self.status = status
        self.headers = headers
        self._read_chunk = read_chunk

    async def chunks(self, limit: int = MAX_STREAM_BYTES) -> AsyncGenerator[bytes, None]:
        size = 0
        while chunk := await self._read_chunk():
            size += len(chunk)
            if size > limit:
                raise NetworkError(f"the answer is larger than {limit:,} bytes", permanent=True)
            yield chunk

    async def read(self, limit: int = MAX_BODY_BYTES) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])


def address_of(url: str) -> Address:
    try:
        return read_address(url)
    except ValueError as error:
        raise NetworkError(f"the URL is not a web address; {error}", permanent=True) from None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    if host in ("localhost", "::1", "0.0.0.0"):
        return True
    return host.startswith("127.") and host.replace(".", "").isdigit()


def reason_for(error: OSError) -> str:
    if error.strerror:
        return error.strerror
    if str(error):
        return str(error)
    if isinstance(error, TimeoutError):
        return "it timed out"
    return "it was reset"
