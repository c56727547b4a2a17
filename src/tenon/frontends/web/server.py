"""The socket, the application and their lifetime."""

import errno
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tenon.config.flags import Options
from tenon.core.errors import TenonError, UsageError
from tenon.frontends.common.signals import on_stop_signal
from tenon.frontends.web.access import Guard, WebAccess
from tenon.frontends.web.chat import Chat
from tenon.frontends.web.dashboard import Dashboard
from tenon.frontends.web.hub import Hub
from tenon.frontends.web.memory import MemoryRoutes
from tenon.frontends.web.messages import explain, reply

STATIC = Path(__file__).with_name("static")
SHUTDOWN_SECONDS = 3


class PortInUseError(UsageError):
    pass


async def serve(options: Options, port: int, *, browse: bool) -> None:
    """Returns when a signal asks it to stop."""
    with closing(_listen(port)) as listener:
        hub = Hub(options)
        try:
            access = WebAccess(hub.base_session.db, listener.getsockname()[1], partial(_announce, hub))
            config = uvicorn.Config(
                Guard(_application(hub, access), access),
                log_config=None,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            )
            server = _Server(config)

            def stop() -> None:
                server.should_exit = True
                hub.stop()

            on_stop_signal(stop)
            print(f"Serving {hub.base_session.root}. Keep the address private. Ctrl-C stops.", file=sys.stderr)
            if browse:  # a text browser would not return until it is closed
                threading.Thread(target=webbrowser.open, args=(access.url,), daemon=True).start()
            await server.serve([listener])
        finally:
            await hub.close()


def _announce(hub: Hub, access: WebAccess) -> None:
    if hub.secrets:
        print("The pairing was ended, so the address is a new one.", file=sys.stderr)
    hub.secrets += access.token, access.key
    for live in hub.open:
        live.session.host.secrets.add(hub.secrets)
    print(access.url, flush=True)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        kind = PortInUseError if error.errno == errno.EADDRINUSE else UsageError
        raise kind(f"cannot serve on port {port}: {cause}. Choose another with --port, or 0 for any") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def _application(hub: Hub, access: WebAccess) -> Starlette:
    page = (STATIC / "index.html").read_text("utf-8").replace("{challenge}", access.challenge)

    async def index(_request: Request) -> Response:
        return HTMLResponse(page)

    async def pairing(_request: Request) -> Response:
        return reply({"key": access.key})

    api = [
        *Chat(hub).routes,
        *Dashboard(hub).routes,
        *MemoryRoutes(hub).routes,
        Route("/pairing", pairing),
    ]
    routes = [Route("/", index), Mount("/api", routes=api), Mount("/static", StaticFiles(directory=STATIC))]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((TenonError, OSError, HTTPException), explain))


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again once it has stopped, before the sessions are closed."""
        yield
