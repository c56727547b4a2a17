"""Who may ask: a request needs this run's token, this server's own Host, and no Origin but its own.

The token is new in every run. The side panel is paired once all the same: it keeps `key`, and derives each run's
token from the public `challenge`. So the key is never sent to whatever else may hold the port while Tenon is down.
"""

import hmac
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tenon.frontends.web.messages import refusal
from tenon.store.database import Database

EXTENSION = "chrome-extension://pelbchkhoncejkjgajaejelfkpjojfoa"
"""The side panel's origin, which follows from `key` in its manifest."""
_KEY = "web.pairing"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    f"base-uri 'none'; form-action 'none'; frame-ancestors {EXTENSION}; "
    "require-trusted-types-for 'script'; trusted-types dompurify"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Access:
    def __init__(self, db: Database, port: int, *, unpair: bool = False) -> None:
        with db.transaction():
            known = db.get(_KEY, str)
            self.key = known if known and not unpair else secrets.token_hex(32)
            db.put(_KEY, self.key)
        self.challenge = secrets.token_hex(16)
        self.token = hmac.new(self.key.encode(), f"{port} {self.challenge}".encode(), "sha256").hexdigest()[:40]
        self.url = f"http://127.0.0.1:{port}/#token={self.token}"
        self._hosts = [name if port == 80 else f"{name}:{port}" for name in ("127.0.0.1", "localhost")]

    def objection(self, path: str, headers: Headers) -> tuple[int, str] | None:
        """The page's own files hold nothing private, and need no token."""
        if (host := headers.get("host", "").lower()) not in self._hosts:
            return 403, f"this server answers only as {self._hosts[0]}"
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "this server answers only its own page"
        if path == "/" or path.startswith("/static/"):
            return None
        if not hmac.compare_digest(headers.get("authorization", "").encode(), f"Bearer {self.token}".encode()):
            return 401, "the token is missing or out of date; open the address that `tenon web` printed"
        return None


class Guard:
    """Stands before every route, and gives every response the security headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
            await send(message)

        objection = self._access.objection(scope["path"], Headers(scope=scope))
        await (refusal(*objection) if objection else self._app)(scope, receive, stamped)
