"""HTTP for a model's service: direct requests go through a small client of its own, and proxied ones through httpx2."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from tenon.providers.http import Response
from tenon.providers.proxies import proxy_for


class _Client(Protocol):
    def open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AbstractAsyncContextManager[Response]: ...

    async def close(self) -> None: ...


class Transport:
    """Keeps connections for reuse. It follows no redirect, so a key goes only where it was meant to."""

    def __init__(self) -> None:
        self._clients: dict[str | None, _Client] = {}

    def open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AbstractAsyncContextManager[Response]:
        """Leaving the block early closes the socket, which tells the server to stop. The caller sets the deadline."""
        proxy = proxy_for(url)
        if proxy not in self._clients:
            self._clients[proxy] = _new_client(proxy)
        return self._clients[proxy].open(method, url, headers, body)

    async def close(self) -> None:
        while self._clients:
            _, client = self._clients.popitem()
            await client.close()


def _new_client(proxy: str | None) -> _Client:
    if proxy:
        from tenon.providers.webclient import WebClient

        return WebClient(proxy)
    from tenon.providers.pool import Pool

    return Pool()
