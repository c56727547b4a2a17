import base64
import hashlib
import json
from pathlib import Path

from tenon.frontends.common.remote import MAX_COMMAND_BYTES
from tenon.frontends.web.access import EXTENSION
from tenon.frontends.web.chat import Chat
from tenon.frontends.web.dashboard import Dashboard
from tenon.frontends.web.memory import MemoryRoutes
from tests.support.web import Web

ROUTES = [
    (method, "/api" + route.path.replace("{id}", "abc"))
    for route in (*Chat(None).routes, *Dashboard(None).routes, *MemoryRoutes(None).routes)
    for method in route.methods - {"HEAD"}
] + [("GET", "/api/pairing")]


def test_every_route_needs_the_token_and_its_own_host_and_origin(web):
    for method, path in ROUTES:
        for token in "", "Bearer wrong", "Bearer é", f"Bearer {web.token[:-1]}":
            assert web.request(method, path, Authorization=token).status == 401, path
        for host in "example.invalid", f"example.invalid:{web.port}", "127.0.0.1:1":
            assert web.request(method, path, Host=host).status == 403, path
        for origin in "http://example.invalid", "null", "http://127.0.0.1:1", EXTENSION:
            assert web.request(method, path, Origin=origin).status == 403, path
    assert web.request("GET", "/api/sessions", Origin=web.origin).json()["total"] == 0
    assert web.request("GET", "/api/sessions", Host=f"localhost:{web.port}").status == 200
    assert web.request("GET", "/", Host="example.invalid").status == 403

    page = web.request("GET", "/", Authorization="")
    policy = page.headers["Content-Security-Policy"]
    assert page.status == 200 and web.token not in page.data.decode()
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert web.request("GET", "/static/%2e%2e/access.py", Authorization="").status == 404


def test_bad_requests_are_explained_and_the_server_goes_on(web, project):
    tab = web.chat()
    commands = f"/sessions/{tab.id}/commands"
    assert "not a command" in web.refusal("POST", commands, b"{")
    assert "is not open" in web.refusal("POST", commands, {"type": "answer", "id": "q9"})
    assert "bytes" in web.refusal("POST", commands, b" " * (MAX_COMMAND_BYTES + 1))
    assert "continue it first" in web.refusal("POST", "/sessions/abc/commands", {"type": "interrupt"})
    assert "no such conversation" in web.refusal("GET", "/sessions/abc/events")
    assert "limit" in web.refusal("GET", "/sessions?limit=0")
    assert "days" in web.refusal("GET", "/spending?days=many")
    assert "no conversation is chosen" in web.refusal("POST", "/export", {})
    assert tab.say("Hello")["text"] == "Done."

    second = project.tenon("web", "--no-open", "--port", str(web.port))
    assert second.returncode == 2 and "already in use" in second.stderr and "--port" in second.stderr


def test_the_extension_is_the_origin_that_may_frame_the_page_and_asks_for_little(project):
    manifest = json.loads(Path(project.tenon("web", "--extension").stdout.strip(), "manifest.json").read_text())
    digits = hashlib.sha256(base64.b64decode(manifest["key"])).hexdigest()[:32]
    assert "chrome-extension://" + "".join(chr(ord("a") + int(digit, 16)) for digit in digits) == EXTENSION
    assert manifest["permissions"] == ["activeTab", "scripting", "sidePanel"]
    assert not {"host_permissions", "content_scripts"} & set(manifest)


def test_unpairing_shuts_out_a_client_of_a_running_server(project):
    running = Web(project)
    assert running.request("GET", "/api/sessions").status != 401
    assert project.tenon("web", "--unpair", "--no-open", "--port", str(running.port)).returncode == 0
    assert running.request("GET", "/api/sessions").status == 401
