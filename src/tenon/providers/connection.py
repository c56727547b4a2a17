"""One direct HTTP/1.1 connection: llhttp parses the answer, and asyncio carries the bytes."""

import asyncio
import re
import select
import ssl
import time
from collections.abc import Mapping

import httptools

from tenon.core.text import readable_text
from tenon.providers import http, tls
from tenon.providers.http import NetworkError, Response, reason_for

MAX_HEAD_BYTES = 256 * 1024
_READ_BYTES = 2**16


class _Answer:
    """One response as it arrives. The parser calls the methods that start with `on_`."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self.chunks: list[bytes] = []
        self.is_complete = False
        self.keeps_connection = False
        self.parser = httptools.HttpResponseParser(self)
        self.parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)

    @property
    def ends_with_connection(self) -> bool:
        return bool(self.status) and not {"content-length", "transfer-encoding"} & self.headers.keys()

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise ValueError("the server said more than was asked")
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Later ones are trailers.
            self.headers[name.decode().lower()] = readable_text(value).strip()

    def on_headers_complete(self) -> None:
        if self.parser.get_status_code() >= 200:  # and not, say, 103 Early Hints
            self.status = self.parser.get_status_code()

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.is_complete = bool(self.status)
        self.keeps_connection = self.is_complete and self.parser.should_keep_alive()


class HttpConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._answer = _Answer()
        self._idle_since = 0.0

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        try:
            async with asyncio.timeout(http.CONNECT_SECONDS):
                await self._writer.start_tls(context, server_hostname=host.rstrip("."))
        except ssl.SSLCertVerificationError as error:
            raise tls.untrusted(error) from None
        except OSError as error:
            raise NetworkError(f"the TLS handshake with {host} failed ({reason_for(error)})") from None

    async def request(self, method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        """The answer is awaited while the body goes out, because a server may refuse a body before it has all."""
        self._answer = answer = _Answer()
        self._writer.write(_head(method, target, headers, body) + (body or b""))
        received = 0
        while not answer.status:
            if received > MAX_HEAD_BYTES:
                raise NetworkError(f"the connection broke (the headers are longer than {MAX_HEAD_BYTES:,} bytes)")
            received += await self._receive()
        return Response(answer.status, answer.headers, self._read_chunk)

    def recycle(self) -> bool:
        """Whether it can take another request, because the last one was sent and answered in full."""
        if not self._answer.keeps_connection or self._dropped():
            return False
        self._idle_since = time.time()  # unlike the monotonic clock, this one runs on while a laptop sleeps
        return not self._writer.transport.get_write_buffer_size()

    def is_reusable(self) -> bool:
        return time.time() - self._idle_since < http.IDLE_SECONDS and not self._dropped()

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read_chunk(self) -> bytes:
        answer = self._answer
        while not (answer.chunks or answer.is_complete):
            await self._receive()
        chunk = b"".join(answer.chunks)
        answer.chunks.clear()
        return chunk

    async def _receive(self) -> int:
        """Parse what comes next, and return its size."""
        answer = self._answer
        try:
            data = await self._reader.read(_READ_BYTES)
        except OSError as error:
            raise NetworkError(f"the connection broke ({reason_for(error)})") from None
        if not data:
            if not answer.ends_with_connection:
                raise NetworkError("the connection broke (the server hung up)")
            answer.is_complete = True
        try:
            answer.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            answer.keeps_connection = False
            if not answer.is_complete:
                raise NetworkError(f"the connection broke (the answer is not HTTP: {error})") from None
        return len(data)

    def _dropped(self) -> bool:
        """Between requests, the only thing that a server has to say is that it has hung up."""
        socket = self._writer.get_extra_info("socket")
        if self._writer.is_closing() or not socket:
            return True
        poll = select.poll()
        poll.register(socket, select.POLLIN)
        return bool(poll.poll(0))


def _head(method: str, target: str, headers: Mapping[str, str], body: bytes | None) -> bytes:
    fields = dict(headers)
    if body is not None:
        fields["content-length"] = str(len(body))
    is_valid = all(re.fullmatch("[!-9;-~]+", name) for name in fields) and re.fullmatch("[!-~]+", target)
    if not (is_valid and re.fullmatch("[\t -~\x80-\xff]*", "".join(fields.values()))):
        raise NetworkError(http.FORBIDDEN_HEADER, permanent=True)
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")
