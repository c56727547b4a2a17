"""One HTTP/1.1 connection: h11 speaks the protocol, and asyncio carries the bytes."""

import asyncio
import select
import ssl
from collections.abc import Mapping

import h11

from tenon.providers.http import NetworkError

MAX_HEAD_BYTES = 256 * 1024
_READ_BYTES = 2**16


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.headers: dict[str, str] = {}
        """Sent with every request, unless it has its own of that name."""
        self._reader, self._writer = reader, writer
        self._protocol = h11.Connection(h11.CLIENT, MAX_HEAD_BYTES)

    async def secure(self, context: ssl.SSLContext, host: str) -> None:
        """Begin afresh inside TLS: at once, or when a proxy has opened a tunnel."""
        try:
            await self._writer.start_tls(context, server_hostname=host.rstrip("."))
        except ssl.SSLCertVerificationError as error:
            advice = "set SSL_CERT_FILE to the certificate of the authority that signed it"
            cause = f"its certificate is not trusted ({error.verify_message}); {advice}"
            raise NetworkError(cause, lasting=True) from None
        except OSError as error:
            raise NetworkError(f"the TLS handshake with {host} failed ({reason_for(error)})") from None
        self._protocol = h11.Connection(h11.CLIENT, MAX_HEAD_BYTES)

    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> tuple[int, dict[str, str]]:
        """The answer's status and headers. It is awaited while the body goes out, as a server may refuse that early."""
        fields = self.headers | {name.lower(): value.strip(" \t") for name, value in headers.items()}
        if body is not None:
            fields["content-length"] = str(len(body))
        try:
            encoded = [(name.encode(), value.encode("latin-1")) for name, value in fields.items()]
            events = (
                h11.Request(method=method, target=target, headers=encoded),
                h11.Data(body or b""),
                h11.EndOfMessage(),
            )
            self._writer.write(b"".join(self._protocol.send(event) or b"" for event in events))
        except (h11.LocalProtocolError, UnicodeError):  # their text would show the header, which may be a key
            raise NetworkError("a header holds characters that HTTP forbids", lasting=True) from None
        while not isinstance(head := await self._next_event(), h11.Response):
            pass  # such as 103 Early Hints
        return head.status_code, {name.decode(): value.decode(errors="replace") for name, value in head.headers}

    async def read_body(self) -> bytes:
        """Its next piece, which is empty at its end."""
        event = await self._next_event()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    def recycle(self) -> bool:
        """Get ready for another request, if the last one was sent and answered in full."""
        finished = self._protocol.our_state is self._protocol.their_state is h11.DONE
        if not finished or self._protocol.trailing_data[0] or self.dropped:
            return False
        self._protocol.start_next_cycle()
        return not self._writer.transport.get_write_buffer_size()

    @property
    def dropped(self) -> bool:
        """Between requests, the only thing that a server has to say is that it has hung up."""
        if self._writer.is_closing() or not (socket := self._writer.get_extra_info("socket")):
            return True
        poll = select.poll()
        poll.register(socket, select.POLLIN)
        return bool(poll.poll(0))

    def close(self) -> None:
        self._writer.transport.abort()

    async def _next_event(self) -> object:
        try:
            while (event := self._protocol.next_event()) is h11.NEED_DATA:
                self._protocol.receive_data(await self._reader.read(_READ_BYTES))
        except h11.RemoteProtocolError as error:
            cause = "the server hung up" if self._protocol.trailing_data[1] else f"the answer is not HTTP: {error}"
            raise NetworkError(f"the connection broke ({cause[:200]})") from None
        except OSError as error:
            raise NetworkError(f"the connection broke ({reason_for(error)})") from None
        return event


def reason_for(error: OSError) -> str:
    return error.strerror or str(error) or ("it timed out" if isinstance(error, TimeoutError) else "it was reset")
