"""MCP over HTTP, against the official SDK's server."""

import asyncio
import socket
import stat
import threading
import urllib.request
import webbrowser

import pytest
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from starlette.responses import Response

from tenon.features.mcp import remote
from tests.support.mcp_servers import Authority, library, listening
from tests.support.project import until
from tests.support.scripted import use

ADD = use("mcp__lib__add", a=2, b=3)


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_headers_are_sent_and_a_refusal_says_what_to_check(project, model, monkeypatch, kind):
    def guarded(_url):
        inner = library().sse_app(sse_path="/mcp") if kind == "sse" else library().streamable_http_app()

        async def app(scope, receive, send):
            allowed = scope["type"] != "http" or (b"authorization", b"Bearer right") in scope["headers"]
            await (inner if allowed else Response(status_code=401))(scope, receive, send)

        return app

    with listening(guarded) as (url, _):
        config = {"lib": {"type": kind, "url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${LIB}"}}}
        for token, expected in ("right", "5"), ("wrong", "401; check its Authorization"), ("a\nb", "line break"):
            monkeypatch.setenv("LIB", token)
            await project.turn(ADD, "Done.", mcp=config)
            assert model.results[0] == expected or (token != "right" and expected in model.results[0])


async def test_a_call_after_the_server_restarted_connects_again(project, model):
    model.will(ADD, "Done.", ADD)
    with listening(lambda _url: library().streamable_http_app()) as (url, restart):
        async with project.session(mcp={"lib": {"url": f"{url}/mcp"}}) as session:
            await session.prompt("Go.")
            restart()
            await session.prompt("Again.")
    assert model.results == ["5", "5"] and not project.notices


async def test_the_end_of_an_sse_stream_is_noticed_before_the_next_call(project, model):
    hang_up = threading.Event()

    def closable(_url):
        inner = library().sse_app()

        async def app(scope, receive, send):
            serving = asyncio.ensure_future(inner(scope, receive, send))
            await until(lambda: serving.done() or (scope.get("method") == "GET" and hang_up.is_set()), 100)
            serving.cancel()

        return app

    model.will(ADD, "Done.", ADD)
    with listening(closable) as (url, _):
        async with project.session(mcp={"lib": {"type": "sse", "url": f"{url}/sse"}}) as session:
            await session.prompt("Go.")
            hang_up.set()
            await until(lambda: "closed the connection" in project.notices)
            hang_up.clear()
            await session.prompt("Again.")
    assert model.results == ["5", "5"]


async def test_a_wrong_address_and_a_huge_answer_are_named(project, model, monkeypatch):
    with listening(lambda _url: library().streamable_http_app(json_response=True)) as (url, _), socket.socket() as shut:
        shut.bind(("127.0.0.1", 0))
        addresses = {"lib": f"{url}/mcp", "lost": f"{url}/x", "shut": f"http://127.0.0.1:{shut.getsockname()[1]}"}
        monkeypatch.setattr(remote, "MAX_MESSAGE_BYTES", 600)
        result = await project.turn(prompt="/mcp doctor", mcp={name: {"url": at} for name, at in addresses.items()})
    _, huge, lost, closed = result.text.splitlines()
    assert "a message of more than" in huge and "404; check its `url`" in lost and "cannot be reached" in closed


async def test_a_login_is_saved_refreshed_and_given_up(project, model, monkeypatch):
    authority, opened = Authority(), []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or urllib.request.urlopen(url).close())

    def app(url):
        registration = ClientRegistrationOptions(enabled=True)
        places = {"issuer_url": url, "resource_server_url": f"{url}/mcp"}
        auth = AuthSettings(**places, client_registration_options=registration, validate_token_resource=True)
        return library(auth=auth, auth_server_provider=authority).streamable_http_app()

    async def added():
        await project.turn(ADD, "Done.")
        return model.results[0]

    with listening(app) as (url, _):
        await project.turn(prompt=f"/mcp add lib {url}/mcp")
        assert "run `tenon mcp login lib`" in await added() and not opened
        assert (await project.turn(prompt="/mcp login lib")).text == "Logged in to lib, which has 3 tools."
        assert await added() == "5" and opened[0] in project.notices
        assert [stat.S_IMODE(path.stat().st_mode) for path in (project.home / "mcp").iterdir()] == [0o600]
        authority.access.clear()
        assert await added() == "5"
        assert (await project.turn(prompt="/mcp logout lib")).text == "Logged out of lib."
        assert "run `tenon mcp login lib`" in await added() and len(opened) == 1
