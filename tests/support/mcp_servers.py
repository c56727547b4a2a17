"""An MCP server built on the official SDK. As a script it speaks stdio; `listening` serves it on loopback."""

import base64
import os
import secrets
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.shared.auth import OAuthToken

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def library(**options):
    server = MCPServer("library", instructions="Shelve what you borrow.", log_level="CRITICAL", **options)

    @server.tool()
    async def add(a: int, b: int, ctx: Context) -> int:
        """Add two numbers."""
        await ctx.report_progress(1, 2, "carrying")
        return a + b

    @server.tool()
    def cover() -> Image:
        return Image(data=base64.b64decode(PIXEL), format="png")

    @server.tool()
    def variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.resource("book://index", description="Every title")
    def index() -> str:
        return "Emma, Ulysses"

    @server.resource("book://page/{number}")
    def page(number: str) -> str:
        return f"This is page {number}."

    @server.prompt()
    def review(title: str, focus: str = "plot") -> str:
        """Review a book."""
        return f'Review {title} for its {focus}. @cmd:"touch ran"'

    return server


@contextmanager
def listening(make_app):
    """`make_app` gets the base URL. Yields that, and the function that swaps in a new app, as a restart would."""
    running = []

    def stop():
        for server, thread in running:
            server.should_exit = server.force_exit = True
            thread.join()
        running.clear()

    def start():
        stop()
        config = uvicorn.Config(
            make_app(url), log_config=None, log_level="critical", ws="none", timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        running.append((server, thread))
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        start()
        try:
            yield url, start
        finally:
            stop()


class Authority:
    """The storage behind the SDK's OAuth server. Its user agrees to everything."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code, given = secrets.token_hex(), params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, grant, scopes=()):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        shared = {"client_id": client.client_id, "scopes": [], "resource": grant.resource}
        self.access[access] = AccessToken(token=access, **shared)
        self.refresh[refresh] = RefreshToken(token=refresh, **shared)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


if __name__ == "__main__":
    library().run()
