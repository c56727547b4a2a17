import asyncio
import datetime
import ipaddress
import itertools
import socket
import ssl
import time

import pytest

from tenon.core.errors import ModelError
from tenon.core.model import Request
from tenon.providers import framing, sockets
from tests.support.mocks import Chat
from tests.support.mocks.chat import chunk
from tests.support.mocks.client import ask, model_at, user
from tests.support.mocks.server import Http


async def test_closing_the_stream_hangs_up(serve):
    mock = serve(Chat)
    mock.will(Http(200, (time.sleep(0.01) or chunk({"content": "x"}) for _ in itertools.count())))
    stream = model_at(mock).stream(Request("", [user("Hello")]))
    await anext(stream)
    await stream.aclose()
    assert mock.dropped.wait(30)


async def test_cancelling_hangs_up_before_the_server_has_answered(serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        task = asyncio.create_task(ask(model_at(serve(Chat), base_url=f"http://127.0.0.1:{silent.getsockname()[1]}")))
        connection, _ = await asyncio.to_thread(silent.accept)
        with connection:
            connection.settimeout(30)
            task.cancel()
            await asyncio.wait([task])
            assert b"".join(iter(lambda: connection.recv(2**16), b"")).startswith(b"POST /chat/completions")


async def test_an_endless_event_is_refused(serve, monkeypatch):
    monkeypatch.setattr(framing, "MAX_EVENT_BYTES", 10_000)
    mock = serve(Chat)
    mock.will(Http(200, [b"data: ", *[b"x" * 4096] * 10]))
    with pytest.raises(ModelError, match="larger than 10,000 bytes"):
        await ask(model_at(mock))


async def test_a_private_authority_is_trusted_only_when_named(serve, tmp_path, monkeypatch):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate, pem = builder.add_extension(address, False).sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "server.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)

    mock = serve(Chat, tls=context)
    with pytest.raises(ModelError, match=r"not trusted.*SSL_CERT_FILE"):
        await ask(model_at(mock))
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    assert (await ask(model_at(mock))).reply.text == "Done."


@pytest.fixture
def proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv


def test_the_environment_chooses_the_proxy(proxies):
    proxies("HTTPS_PROXY", "proxy.invalid:3128")
    proxies("NO_PROXY", ".inside.invalid")
    assert sockets.proxy_for("https://api.invalid/v1") == "http://proxy.invalid:3128"
    assert sockets.proxy_for("https://a.inside.invalid") is sockets.proxy_for("https://localhost:1") is None


async def test_a_request_goes_through_the_proxy_with_its_login(serve, proxies, closed_url, monkeypatch):
    proxy = serve(Chat)
    proxies("HTTP_PROXY", proxy.url.replace("//", "//me:p%40ss@").removesuffix("/v1"))
    monkeypatch.setattr(sockets, "is_loopback", lambda url: False)
    await ask(model_at(proxy, base_url=f"{closed_url}/v1"))
    seen = proxy.requests[0]
    assert (seen.path, seen.headers["proxy-authorization"]) == (
        f"{closed_url}/v1/chat/completions",
        "Basic bWU6cEBzcw==",
    )
