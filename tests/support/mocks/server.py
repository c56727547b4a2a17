"""What the mocks share: the server, the script, and the rules that several services have in common."""

import base64
import hashlib
import itertools
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

KEY = "dummy-key-for-the-mocks"
FRESH, CACHED, OUTPUT = 100, 900, 40
"""The tokens that every reply reports, each in its format's own way."""


class Say(NamedTuple):
    """A reply. Each call is a name and its arguments."""

    text: str = ""
    calls: tuple = ()
    reasoning: str = ""
    capped: bool = False


class Http(NamedTuple):
    """A response sent as it is. `body` is JSON, or an iterable of bytes; `cut` drops the connection at its end."""

    status: int = 200
    body: object = ()
    headers: dict = {}
    cut: bool = False


class Seen(NamedTuple):
    path: str
    headers: dict
    body: dict | None
    raw: bytes
    port: int


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def need(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def need_only(value, *allowed):
    need(not (extra := set(value) - set(allowed)), f"unknown fields {sorted(extra)}")


def need_text(text):
    need(isinstance(text, str) and text.strip(), "text must not be blank")


def need_png(data):
    image = base64.b64decode(data)
    need(image.startswith(b"\x89PNG"), "could not process the image")
    need(max(int.from_bytes(image[16:20]), int.from_bytes(image[20:24])) <= 8000, "a side of the image is too long")


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def sse(event, named=False):
    data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
    return (f"event: {event['type']}\n" if named else "").encode() + f"data: {data}\n\n".encode()


class Mock(ThreadingHTTPServer):
    """Each step is a Say or an Http. A format gives `route`, `check`, `stream`, `error` and `listing`."""

    daemon_threads = True
    provider = model = mode = prefix = ""
    content_type = "text/event-stream"

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{self.prefix}"
        self.name = f"{self.provider}/{self.model}"
        self.key = KEY
        self.models = [self.model]
        self.steps, self.requests, self.refusals = [], [], []
        self.pages = {}
        """Answers to other paths."""
        self.ids = itertools.count(1)
        self.dropped = threading.Event()
        """Set when the client hangs up during a response."""
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def will(self, *steps):
        self.steps += steps

    @property
    def body(self):
        return self.requests[-1].body

    def sign(self, text):
        return base64.b64encode(hashlib.sha256(f"{self.mode} {self.name} {text}".encode()).digest()[:18]).decode()

    def authorized(self, seen):
        return seen.headers.get("authorization") == f"Bearer {self.key}"

    def asked_for(self, seen):
        return seen.body.get("model")

    def error(self, status, message):
        return Http(status, {"error": {"message": message, "type": "invalid_request_error"}})

    def listing(self, seen):
        need(seen.path == f"{self.prefix}/models", "no such route", 404)
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]}

    def respond(self, seen):
        try:
            need(self.key is None or self.authorized(seen), "the key is not valid", 401)
            if seen.path in self.pages:
                return Http(200, self.pages[seen.path])
            if not self.route(seen.path):
                return self.aside(seen)
            self.requests.append(seen)
            need(self.asked_for(seen) in self.models, f"model {self.asked_for(seen)!r} not found", 404)
            need(b"\\ud" not in seen.raw.lower().replace(b"\\\\", b""), "the body has a lone surrogate")
            self.check(seen.body, seen)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return self.error(refusal.status, str(refusal))
        step = self.steps.pop(0) if self.steps else Say("Done.")
        return Http(200, self.stream(step)) if isinstance(step, Say) else step

    def aside(self, seen):
        return Http(200, self.listing(seen))

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.path, headers, json.loads(raw) if raw else None, raw, self.client_address[1])
        status, body, extra, cut = self.server.respond(seen)
        whole = isinstance(body, dict)
        self.send_response(status)
        kind = "application/json" if whole else self.server.content_type
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **extra}.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            for chunk in [json.dumps(body).encode()] if whole else body:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"" if cut else b"0\r\n\r\n")
        except OSError:
            self.server.dropped.set()
            cut = True
        self.close_connection = cut

    do_GET = do_POST
