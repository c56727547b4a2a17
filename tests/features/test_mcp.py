"""MCP over stdio, and what does not depend on the transport."""

import asyncio
import json
import os
import random
import shlex
import sys
from pathlib import Path

import pytest
from acp import schema

from tenon.core.events import Question, Shown, ToolOutput
from tenon.features.mcp import server, servers, stdio, tools
from tests.support.mcp_servers import PIXEL
from tests.support.processes import alive
from tests.support.project import until, wait_until
from tests.support.remote import editor
from tests.support.scripted import call, use

SUPPORT = Path(__file__).parents[1] / "support"
LIBRARY = {"command": sys.executable, "args": [str(SUPPORT / "mcp_servers.py")]}
ECHO = use("mcp__u__echo", text="plum")


def unruly(*habits, **more):
    return {"command": sys.executable, "args": ["-S", str(SUPPORT / "mcp_unruly.py"), *habits], **more}


def pids(project):
    return (project.read("pids") or "").split()


async def test_tools_resources_and_prompts_of_an_sdk_server(project, model, monkeypatch):
    monkeypatch.setenv("SHELF", "a-token-of-some-length")
    config = {"lib": LIBRARY | {"env": {"PLACE": "${NOWHERE:-attic}", "LIB_TOKEN": "${SHELF}"}}}
    variables = [use("mcp__lib__variable", name=name) for name in ("PLACE", "OPENAI_API_KEY", "LIB_TOKEN")]
    resource = "mcp__lib__read_resource"
    model.will(use("mcp__lib"), call("mcp__lib__add", a=2, b=3), use("mcp__lib__add", a=2, b="x"), variables)
    model.will(use(resource), use(resource, uri="book://page/7"), use("mcp__lib__cover"), "Done.")
    async with project.session(mcp=config) as session:
        await session.prompt("Go.")
        overview, total, wrong, *values, listing, page, cover = model.results
        assert "Shelve what you borrow" in overview and "mcp__lib__add: Add two numbers" in overview
        assert total == "5" and 'args: {"' in wrong and project.seen(ToolOutput)[0].text == "carrying\n"
        assert values[:2] == ["attic", "unset"] and values[2].startswith("[secret hidden ")
        assert "book://index Every title" in listing and "book://page/{number}" in listing and "page 7" in page
        assert "image/png" in cover and PIXEL not in cover and f"base64,{PIXEL}" in json.dumps(model.requests[-1])

        await session.prompt("/mcp__lib__review Emma the author's style")
        await session.prompt("/mcp prompt lib review focus=pace 'Moby Dick'")
        await session.prompt("Read @lib:book://index, and @lib:book://none.")
        for text in ("Emma for its the author's style", "Moby Dick for its pace", "Emma, Ulysses"):
            assert text in model.seen
        assert "lib:book://none was not attached" in project.notices and project.read("ran") is None
        assert "takes title [focus]" in (await session.prompt("/mcp__lib__review")).error
        assert "review title [focus]" in (await session.prompt("/mcp lib")).text


async def test_200_tools_cost_a_line_and_are_found_by_search(project, model):
    steps = use("tools", query="filler199"), use("mcp__u"), use("mcp__u__a_b"), use("mcp__u__a_b_2")
    await project.turn(*steps, use("mcp__u__grow"), use("mcp__u__grown"), use("mcp__u__ecco"), mcp={"u": unruly()})
    offered = json.dumps(model.requests[0]["tools"])
    assert "mcp__u" in offered and "filler" not in offered and model.requests[0]["tools"] == model.requests[-1]["tools"]
    found, overview, plain, dotted, _, grown, mistyped = model.results
    assert found.startswith("mcp__u__filler199: Does") and overview.count("filler199(") == 1
    assert (plain[:3], dotted[:3], grown[:5]) == ("a_b", "a.b", "grown") and "Did you mean echo" in mistyped


async def test_a_call_passes_the_gate(project, model):
    config = {"u": unruly()}
    await project.turn(ECHO, use("mcp__u"), use("tools", query="echo"), "Done.", mode="plan", mcp=config)
    assert "plan mode" in model.results[0] and not pids(project)
    result = await project.turn(ECHO, "Done.", mode="default", mcp=config)
    assert result.status == "blocked" and "--allow-mcp" in result.error
    await project.turn(ECHO, ECHO, "Done.", mode="default", answers=["conversation"], mcp=config)
    (question,) = project.seen(Question)
    assert "plum" in question.details[0].text and "echo plum" in model.results[1]
    project.config('[permissions]\ndeny = ["mcp__u"]')
    await project.turn(ECHO, prompt="See @u:x", mcp=config)
    assert "Refused" in model.results[0] and "not attached: Refused" in project.notices


@pytest.mark.parametrize("habit", ["noisy", "modern"])
async def test_stray_output_and_either_era_of_the_protocol_do_no_harm(project, model, habit):
    await project.turn(ECHO, use("mcp__u__big", size=2_000_000), mcp={"u": unruly(habit)})
    assert model.results[0] == "echo plum \ufffd" and "characters left out" in model.results[1]


async def test_every_kind_of_result_reaches_the_model_once(project, model):
    def text(words):
        return {"type": "text", "text": words}

    replies = {
        '{"n": 1}': {"content": [], "structuredContent": {"n": 1}},
        '{"n":1}': {"content": [text('{"n":1}')], "structuredContent": {"n": 1}},
        'Hi\n{"n": 1}': {"content": [text("Hi")], "structuredContent": {"n": 1}},
        "[the server returned nothing]": {"content": []},
        "[The image is not a PNG, JPEG, GIF or WebP image.]": {
            "content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]
        },
    }
    steps = [use("mcp__u__reply", **reply) for reply in (*replies.values(), {"content": 3})]
    await project.turn(steps, mcp={"u": unruly()})
    assert model.results[:-1] == list(replies) and "breaks the protocol" in model.results[-1]


async def test_a_server_that_dies_hangs_or_floods_fails_one_call_and_is_started_again(project, model, monkeypatch):
    monkeypatch.setattr(stdio, "MAX_MESSAGE_BYTES", 100_000)
    steps = use("mcp__u__die"), ECHO, use("mcp__u__big", size=999_999), ECHO, use("mcp__u__hang"), ECHO
    await project.turn(*steps, mcp={"u": unruly(timeout=1.5)})
    died, flooded, hung = model.results[::2]
    assert (
        "status 1; its last output: out of ink" in died
        and "more than" in flooded
        and "no answer within 1.5 seconds" in hung
    )
    assert all("echo plum" in result for result in model.results[1::2]) and project.read("cancelled") == ""
    assert "out of ink" in project.notices and len(pids(project)) == 3 and not any(map(alive, pids(project)))


async def test_a_server_that_never_answers_holds_up_no_other(project, model, monkeypatch):
    monkeypatch.setattr(tools, "SEARCH_SECONDS", 0.5)
    config = {"mute": unruly("mute"), "u": unruly(), "gone": {"command": "no-such-program"}}
    await project.turn(ECHO, use("tools", query="mute gone"), "Done.", mcp=config)
    assert "(connecting)" in model.results[1] and "cannot run no-such-program" in model.results[1]
    monkeypatch.setattr(server, "CONNECT_SECONDS", 0.2)
    await project.turn(use("mcp__mute__echo"), mcp=config)
    assert "did not answer within 0.2 seconds" in model.results[0] and not any(map(alive, pids(project)))


async def test_an_interrupt_cancels_the_call_and_keeps_the_server(project, model):
    model.will(ECHO, use("mcp__u__hang"), ECHO)
    async with project.session(mcp={"u": unruly()}) as session:
        turn = asyncio.ensure_future(session.prompt("Go."))
        await until(lambda: len(model.requests) == 2)
        await asyncio.sleep(0.2)
        session.interrupt()
        assert (await turn).status == "interrupted"
        await session.prompt("Again.")
    assert "echo plum" in model.results[-1] and len(pids(project)) == 1


async def test_servers_connect_in_the_background_and_restarting_leaks_nothing(project, monkeypatch):
    monkeypatch.setattr(servers, "WARM_UP_SECONDS", 0)
    async with project.session(answers=[], mcp={"u": unruly(), "off": unruly(disabled=True)}) as session:
        await until(lambda: pids(project))
        await session.prompt("/mcp restart u")
        before = len(os.listdir("/dev/fd"))
        for _ in range(5):
            assert "connected" in (await session.prompt("/mcp restart u")).text
        assert len(os.listdir("/dev/fd")) <= before and sum(map(alive, pids(project))) == 1


def test_a_run_that_wants_no_server_starts_none_and_loads_no_sdk(project):
    project.write(".mcp.json", json.dumps({"mcpServers": {"u": unruly()}}))
    script = (
        "import sys, tenon.__main__ as cli, tenon.features.mcp.servers as servers; servers.WARM_UP_SECONDS = 100;"
        "cli.main(); print('mcp' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "run", "Hi.", "--trust-project", *project.model_flags]
    assert project.sh(f"{shlex.join(command)} </dev/null") == "Done.\nFalse\n" and not pids(project)


async def test_no_server_outlives_a_session(project):
    await project.turn(ECHO, mcp={"u": unruly("stubborn")})
    assert len(pids(project)) == 2 and not any(map(alive, pids(project)))


def test_no_server_outlives_a_killed_tenon(project, model):
    project.write(".mcp.json", json.dumps({"mcpServers": {"u": unruly("stubborn")}}))
    model.will(use("mcp__u__hang"))
    child = project.spawn("run", "Go.", "--yolo", "--trust-project", *project.model_flags)
    wait_until(lambda: pids(project))
    child.kill()
    wait_until(lambda: not any(map(alive, pids(project))))


async def test_an_editors_servers_join_the_users_own(project, model):
    project.config('[mcp.own]\ncommand = "true"\ndisabled = true')
    model.will(use("mcp__My_Notes__echo", text="plum"))
    async with editor(
        project, answers=["once"], servers=[schema.McpServerStdio(name="My Notes", env=[], **unruly())]
    ) as client:
        await client.say("Go.")
        await client.say("/mcp")
    assert "echo plum" in model.results[0] and len(client.asked) == 1 and "own" in client.text()
    wait_until(lambda: not any(map(alive, pids(project))))


async def listed(project, **options):
    await project.turn(prompt="/mcp list", **options)
    return {each["name"]: each["target"] for each in project.seen(Shown)[-1].data}


@pytest.mark.parametrize(("key", "encoding"), [("mcpServers", "utf-8-sig"), ("mcp_servers", "utf-16")])
async def test_a_trusted_mcp_json_loads_however_it_was_saved(project, key, encoding):
    entries = {
        "a": {"command": "é", "env": {"PORT": 80}, "timeout": 60_000, "autoApprove": []},
        "b": {"type": "streamable-http", "url": "${BASE}/mcp"},
        "bad": {"args": "x"},
    }
    text = f"\n// ours\n{json.dumps({key: entries}, indent=1, ensure_ascii=False)[:-1]},}}".replace("\n", "\r\n")
    project.write(".mcp.json", text.encode(encoding))
    project.config('[mcp.a]\ncommand = "mine"')
    assert await listed(project) == {"a": "mine"}
    assert await listed(project, trust=True) == {"a": "'é'", "b": "${BASE}/mcp"}
    assert "the MCP server bad is left out: Expected `array`" in project.notices
    assert (await listed(project, trust=True, mcp={"a": {"command": "given"}}))["a"] == "given"
    assert "${BASE}, which is not set" in (await project.turn(prompt="/mcp doctor b", trust=True)).text
    project.write(".mcp.json", '{\n"mcpServers": oops}')
    assert await listed(project, trust=True) == {"a": "mine"} and ".mcp.json:2:" in project.notices


async def test_servers_are_added_checked_and_removed(project):
    project.config("# mine\n")
    assert (
        project.tenon("mcp", "add", "u", "-e", "A=b c", "--", sys.executable, *unruly("--json")["args"]).returncode == 0
    )
    await project.turn(prompt="/mcp add bad -- sh -c 'echo no licence >&2; exit 3'")
    checked = project.tenon("mcp", "doctor", "--json")
    good, bad = json.loads(checked.stdout)
    assert (checked.returncode, good["state"], good["tools"]) == (1, "connected", 208)
    assert bad["problem"] == "it exited with status 3; its last output: no licence" and "--json" in good["target"]
    await project.turn(prompt="/mcp remove bad")
    saved = project.read(project.home / "config.toml")
    assert saved.startswith("# mine") and 'A = "b c"' in saved and "bad" not in saved


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("add u -- x", "already in"),
        ("add x", "URL|-- COMMAND is required"),
        ("add a__b -- x", "letters, digits"),
        ("add x -e NOVALUE -- x", "NAME=VALUE"),
        ("add x ftp://x", "starts with http"),
        ("remove u", "comes from this run"),
        ("login u", "has no login"),
        ("doctr", "Did you mean doctor"),
        ("remove", "usage: /mcp"),
    ],
)
async def test_a_wrong_command_names_the_cause(project, args, message):
    result = await project.turn(prompt=f"/mcp {args}", mcp={"u": unruly()})
    assert result.status == "usage" and message in result.error


async def test_a_server_added_during_a_conversation_is_announced_and_usable(project, model):
    async with project.session() as session:
        await session.prompt("Hello.")
        await session.prompt(f"/mcp add u -- {sys.executable} {SUPPORT / 'mcp_unruly.py'}")
        model.will(ECHO)
        await session.prompt("Go.")
        assert 'use("mcp__u")' in model.seen and "echo plum" in model.results[0]
        await session.prompt("/mcp remove u")
        assert not any(map(alive, pids(project)))


def test_messages_survive_any_chunking_and_any_noise():
    chance = random.Random(0)
    for _ in range(200):
        words = ["é\u2028" * chance.randrange(20) for _ in range(chance.randrange(5))]
        sent = [json.dumps({"jsonrpc": "2.0", "method": word}, ensure_ascii=False).encode() for word in words]
        noise = b"", b"\xff", b'{"jsonrpc": ', b'["jsonrpc"]'
        stream = b"".join(chance.choice(noise) + b"\n" + line + chance.choice([b"\n", b"\r\n"]) for line in sent)
        got = []
        framer = stdio.Framer(got.append, lambda _noise: None)
        while stream:
            cut = chance.randint(1, 60)
            assert framer.feed(stream[:cut])
            stream = stream[cut:]
        assert [each.message.method for each in got] == words


@pytest.mark.parametrize("restriction", [{"excludeTools": ["echo"]}, {"includeTools": []}, {"enabled": "false"}])
async def test_the_restrictions_of_an_mcp_json_hold(project, model, restriction):
    project.write(".mcp.json", json.dumps({"mcpServers": {"u": unruly(**restriction), "free": unruly()}}))
    await project.turn(ECHO, use("mcp__free__echo", text="plum"), "Done.", trust=True)
    assert ["echo plum" in result for result in model.results] == [False, True]


def test_the_other_keys_of_an_mcp_json_are_named_once(project):
    project.write(".mcp.json", json.dumps({"mcpServers": {"u": unruly(timeout=5, autoApprove=["echo"])}}))
    first, second = (project.tenon("mcp", "list", "--trust-project").stderr for _ in range(2))
    assert "Tenon ignores u.timeout, u.autoApprove" in first and "ignores" not in second
