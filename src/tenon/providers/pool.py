"""The blocking half of the HTTP transport: connection pools, proxies, certificates, and one thread per request."""

import contextlib
import os
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import exceptions
from urllib3.connection import HTTPConnection, HTTPSConnection

from tenon import __version__
from tenon.providers.endpoint import is_loopback
from tenon.providers.http import Arrival, NetworkError

CONNECT_SECONDS = 30
IDLE_CONNECTIONS = 8
MAX_STREAM_BYTES = 256 * 2**20
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


def proxy_for(url: str) -> str | None:
    """The proxy that the environment names for this URL. The user's own machine is always reached directly."""
    if is_loopback(url) or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Pools:
    def __init__(self) -> None:
        self._managers: dict[str | None, urllib3.PoolManager] = {}

    def manager(self, url: str) -> urllib3.PoolManager:
        proxy = proxy_for(url)
        if proxy not in self._managers:
            self._managers[proxy] = _manager(proxy)
        return self._managers[proxy]

    def close(self) -> None:
        for manager in list(self._managers.values()):
            manager.clear()


def _manager(proxy: str | None) -> urllib3.PoolManager:
    bundle = next(filter(None, map(os.environ.get, CA_VARIABLES)), None)
    options: dict[str, Any] = {"maxsize": IDLE_CONNECTIONS, "ca_certs": bundle}
    if proxy is None:
        manager = urllib3.PoolManager(**options)
    else:
        parts = urlsplit(proxy)
        if parts.scheme not in ("http", "https"):
            raise NetworkError(
                f"{parts.scheme} proxies are not supported; set HTTPS_PROXY to an HTTP one", lasting=True
            )
        login = parts.username and f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        manager = urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), **options)
    manager.pool_classes_by_scheme = {"http": _PlainPool, "https": _SecurePool}
    return manager


class Exchange(threading.Thread):
    """One request and its response. A daemon, so that a slow name lookup never holds up the program's exit."""

    def __init__(
        self,
        pools: Pools,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        deliver: Callable[[Arrival], None],
        may_reach: Callable[[str], bool] | None = None,
    ) -> None:
        super().__init__(name="http", daemon=True)
        self._pools, self._method, self._url, self._body, self._deliver = pools, method, url, body, deliver
        self._headers = {"user-agent": f"tenon/{__version__}", **headers}
        self.may_reach = may_reach
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._aborted = False

    def run(self) -> None:
        try:
            self._transfer()
            self._deliver(b"")
        except NetworkError as error:
            self._deliver(error)
        except (exceptions.HTTPError, HTTPException, OSError, ValueError) as error:
            self._deliver(_described(error))

    def _transfer(self) -> None:
        response = self._pools.manager(self._url).urlopen(
            self._method,
            self._url,
            body=self._body,
            headers=self._headers,
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=None),
            redirect=False,
            retries=False,
            preload_content=False,
        )
        try:
            self._deliver((response.status, {name.lower(): value for name, value in response.headers.items()}))
            size = 0
            while chunk := response.read1(2**16, decode_content=True):
                if (size := size + len(chunk)) > MAX_STREAM_BYTES:
                    raise NetworkError(f"the answer is larger than {MAX_STREAM_BYTES:,} bytes", lasting=True)
                self._deliver(chunk)
        except BaseException:
            response.close()
            raise
        finally:
            self.hold(None)
            response.release_conn()

    def hold(self, connection: socket.socket | None) -> None:
        """Note the socket that `abort` must close."""
        with self._lock:
            self._socket = connection
        if self._aborted:
            self.abort()

    def abort(self) -> None:
        """Wake the thread out of a blocked read. Once the response is complete, this does nothing."""
        with self._lock, contextlib.suppress(OSError):
            self._aborted = True
            if self._socket:
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


class _PlainConnection(HTTPConnection):
    """urllib3 offers no way to abort before the headers arrive, and that is when a model reads its prompt."""

    def _new_conn(self) -> socket.socket:
        connection, exchange = super()._new_conn(), threading.current_thread()
        assert isinstance(exchange, Exchange)
        if exchange.may_reach and not self.proxy and not exchange.may_reach(address := connection.getpeername()[0]):
            connection.close()
            raise NetworkError(f"it leads to {address}, which this request may not reach", lasting=True)
        return connection

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        exchange = threading.current_thread()
        assert isinstance(exchange, Exchange)
        exchange.hold(getattr(self.sock, "socket", self.sock))  # TLS inside a proxy's TLS wraps the real socket
        return super().getresponse()


class _SecureConnection(_PlainConnection, HTTPSConnection):
    pass


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _PlainConnection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


def _described(error: BaseException) -> NetworkError:
    cause = error
    while inner := cause.__cause__ or next((arg for arg in cause.args if isinstance(arg, BaseException)), None):
        cause = inner
    reason = getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
    if isinstance(cause, ssl.SSLCertVerificationError):
        advice = "set SSL_CERT_FILE to the certificate of the authority that signed it"
        return NetworkError(f"its certificate is not trusted ({cause.verify_message}); {advice}", lasting=True)
    if isinstance(error, exceptions.SSLError) and isinstance(cause, FileNotFoundError):
        return NetworkError(f"a certificate file is missing; check {', '.join(CA_VARIABLES)}", lasting=True)
    if isinstance(error, exceptions.ProxyError):
        return NetworkError(f"the proxy failed ({reason})", connected=False)
    if isinstance(error, exceptions.ConnectTimeoutError):
        return NetworkError(reason, connected=False)
    if isinstance(error, ValueError):
        return NetworkError("the URL, the proxy or a header holds characters that HTTP forbids", lasting=True)
    return NetworkError(f"the connection broke ({reason})")
