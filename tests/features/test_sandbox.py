"""The sandbox in a conversation: its network, its servers, its /tmp, and plan mode. Every server is the test's own."""

import os
import re
import shlex
import socket
import sys
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tenon.core.events import Question
from tenon.features.sandbox import hosts
from tenon.features.sandbox.addresses import covers, unnamed_private
from tests.support.scripted import bash, call, use, write

PYTHON = shlex.quote(sys.executable)
system = pytest.mark.system


@contextmanager
def server():
    """Yields its port, and the list of what it was asked for."""
    asked = []

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"a page")

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running.server_port, asked
        running.shutdown()


@pytest.fixture
def page(project):
    project.write("get.py", "import sys, urllib.request\nprint(urllib.request.urlopen(sys.argv[1]).read().decode())")
    with server() as running:
        yield running


def get(url, **options):
    return bash(f"{PYTHON} get.py {url}", **options)


@system
async def test_headless_a_refusal_names_the_flag_that_grants_the_host(project, model, page):
    port, asked = page
    result = await project.turn(get(f"http://127.0.0.1:{port}/"), mode="auto")
    assert (result.status, asked) == ("blocked", []) and f"--allow-host localhost:{port}" in result.error
    model.will(get(f"http://127.0.0.1:{port}/"))
    done = project.tenon("run", "Go", "--mode=auto", f"--allow-host=localhost:{port}", *project.model_flags)
    assert (done.returncode, asked) == (0, ["/"])


@system
@pytest.mark.parametrize(("answer", "questions"), [("once", 3), ("conversation", 2), ("always", 1)])
async def test_an_answer_holds_for_as_long_as_it_says(project, page, answer, questions):
    port, asked = page
    fetch = get(f"http://localhost:{port}/")
    await project.turn(fetch, fetch, "Done.", mode="auto", answers=[answer] * 2)
    await project.turn(fetch, "Done.", mode="auto", answers=["once"])
    assert (len(project.seen(Question)), len(asked)) == (questions, 3)


@system
async def test_no_keeps_the_host_shut_and_a_deny_rule_asks_nobody(project, model, page):
    port, asked = page
    await project.turn(get(f"http://localhost:{port}/"), "Done.", mode="auto", answers=["no"])
    assert "the user refused" in model.results[0]
    project.config(f'allowed_hosts = ["localhost"]\n[permissions]\ndeny = ["Connect(localhost:{port})"]')
    await project.turn(get(f"http://localhost:{port}/"), "Done.", mode="auto", answers=[])
    assert "a deny rule covers" in model.results[0] and not asked


@system
async def test_another_machine_is_reached_through_the_users_proxy(project, model, page, monkeypatch):
    async def known_to_the_proxy_alone(*_args, **_options):
        return []

    port, asked = page
    monkeypatch.setattr(hosts, "_resolve", known_to_the_proxy_alone)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{port}")
    steps = get("http://index.invalid/simple"), get("http://other.invalid/")
    await project.turn(*steps, mode="auto", allowed_hosts=["index.invalid"])
    assert (model.results[0], asked) == ("a page", ["http://index.invalid/simple"])


@system
async def test_one_answer_can_open_all_the_hosts_of_the_users_package_managers(project, page, monkeypatch):
    with server() as (other, _):
        monkeypatch.setenv("PIP_INDEX_URL", f"http://localhost:{page[0]}/simple")
        project.write(Path.home() / ".npmrc", f"registry=http://localhost:{other}/\n")
        steps = get(f"http://localhost:{page[0]}/"), get(f"http://localhost:{other}/")
        await project.turn(*steps, mode="auto", answers=["conversation"])
    [question] = project.seen(Question)
    assert f"localhost:{other}" in question.choices[1].label and project.model.results == ["a page"] * 2


@pytest.mark.parametrize(
    "address", ["10.0.0.5", "192.168.1.1", "169.254.0.9", "127.0.0.1", "fe80::1", "::ffff:10.0.0.5"]
)
def test_a_private_address_needs_a_grant_that_names_it(address):
    assert unnamed_private([address], 443, ["*", "*.corp.invalid", "build.corp.invalid"]) == [address]
    assert unnamed_private([address], 443, [address]) == []


def test_a_grant_covers_its_host_and_port_and_no_other():
    assert covers("*.a.invalid", "x.a.invalid", 443) and covers("127.0.0.1:80", "localhost", 80)
    assert not covers("a.invalid:443", "a.invalid", 22) and not covers("a.invalid", "a.invalid.b.invalid", 443)


def test_a_host_that_is_written_as_an_address_is_refused(project):
    done = project.tenon("run", "Go", "--allow-host", "https://a.invalid/x", *project.model_flags)
    assert done.returncode == 2 and "HOST:PORT" in done.stderr


@system
async def test_the_user_and_the_model_can_both_open_a_dev_server(project, model, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write("hello.txt", "hello")
    seen = []

    def visit(_request):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/hello.txt") as response:
            seen.append(response.read())
        return "Done."

    serve = bash(f"{PYTHON} -m http.server {port} --bind 127.0.0.1", background=True)
    wait = bash(f"until (: >/dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.02; done")
    await project.turn(serve, wait, use("job", id=1), get(f"http://127.0.0.1:{port}/hello.txt"), visit, mode="auto")
    assert (model.results[3], seen) == ("hello", [b"hello"])
    assert f"http://localhost:{port}" in project.notices and f"http://localhost:{port}" in model.results[2]


@system
async def test_file_tools_share_the_sandboxs_tmp(project, model, tmp_path):
    path = f"/tmp/{tmp_path.name}.py"
    steps = write(path, "print(6 * 7)\n"), bash(f"{PYTHON} {path} > {path}.out"), call("read", path=f"{path}.out")
    result = await project.turn(*steps, mode="auto")
    assert (result.status, result.receipt.verdict, Path(path).exists()) == ("done", "unchanged", False)
    assert "42" in model.results[2] and "sandbox" not in model.results[0]


@system
async def test_the_model_knows_its_limits_from_the_start_and_after_a_change_of_mode(project, model):
    await project.turn("Hello.", mode="auto")
    assert model.seen.count("Commands run in a sandbox") == 1
    async with project.session(mode="default") as session:
        await session.prompt("Hello.")
        assert "sandbox." not in str(model.requests[-1]["messages"])
        await session.prompt("/mode auto")
        await session.prompt("Again.")
    assert "Commands run in a sandbox" in str(model.requests[-1]["messages"][1:])


@system
async def test_plan_mode_runs_commands_that_change_nothing_see_no_secret_and_reach_no_saved_host(project, model, page):
    port, asked = page
    project.config('allowed_hosts = ["localhost"]\n[permissions]\ndeny = ["Read(vault/**)", "Read(~/diary)"]')
    project.sh("mkdir vault; echo short | tee vault/a .env ~/diary")
    project.write("probe.sh", "echo probed; cat vault/a .env ~/diary; touch made")
    await project.turn(bash("sh probe.sh"), get(f"http://localhost:{port}/"), mode="plan")
    assert "probed" in model.results[0] and "short" not in model.results[0]
    assert (project.read("made"), asked) == (None, [])


@system
async def test_a_command_outside_never_takes_the_machines_tmp_for_the_sandboxs(project, model, tmp_path):
    project.commit()
    path = f"/tmp/{tmp_path.name}-{os.getpid()}"

    def by_its_real_path(_request):
        real = re.search(r"yours is (\S+)\.", model.results[-1])[1]
        return bash(f"cat {real}", unsandboxed=True)

    worktree = bash(f"git worktree add {path}")
    outside = bash(f"cat {path}.md", unsandboxed=True)
    await project.turn(worktree, write(f"{path}.md", "mine"), outside, by_its_real_path, mode="auto", answers=["once"])
    assert "Choose a folder in the project" in model.results[0] and not Path(path).exists()
    assert model.results[3] == "mine" and len(project.seen(Question)) == 1


@system
async def test_the_users_own_paths_mean_the_machines_tmp_and_the_model_is_told_of_it(project, model, tmp_path):
    path = Path(f"/tmp/{tmp_path.name}-{os.getpid()}.json")
    try:
        await project.turn(prompt=f"/memory export {path}", mode="auto")
        assert path.exists()
        await project.turn(call("read", path=str(path)), mode="auto")
    finally:
        path.unlink(missing_ok=True)
    assert "The machine's own /tmp has it" in model.results[0]
