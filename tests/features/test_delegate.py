import asyncio
import itertools
import json
import os
import random

import pytest

from tenon.core.events import Question, ToolOutput
from tenon.features.delegate import run
from tenon.features.delegate.programs import PROGRAMS, ProgramReport
from tests.support.project import KEY, until
from tests.support.stand_ins import StandIns

WORK = {
    "claude": """
emit(type="system", subtype="init")
emit(type="assistant", message={"content": [{"type": "text", "text": "Looking."},
                                            {"type": "tool_use", "name": "Write", "input": {"file_path": "a.txt"}}]})
emit(type="assistant", message={"content": [{"type": "text", "text": "All done."}]})
emit(type="result", subtype="success", is_error=False, result="All done.", permission_denials=[])
""",
    "codex": """
emit(type="error", message="Reconnecting... 1/5")
emit(type="item.completed", item={"type": "agent_message", "text": "Looking."})
emit(type="item.completed", item={"type": "file_change", "changes": [{"path": "a.txt", "kind": "update"}]})
emit(type="item.completed", item={"type": "agent_message", "text": "All done."})
emit(type="turn.completed", usage={})
""",
    "gemini": """
emit(type="message", role="user", content="The task")
emit(type="message", role="assistant", content="Looking.", delta=True)
emit(type="tool_use", tool_name="write_file", parameters={"file_path": "a.txt"})
emit(type="message", role="assistant", content="All ", delta=True)
emit(type="message", role="assistant", content="done.", delta=True)
emit(type="result", status="success")
""",
}
EDIT = "open('a.txt', 'w').write('theirs')\n"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    return StandIns(tmp_path / "bin", monkeypatch)


def streamed(project):
    return "".join(event.text for event in project.seen(ToolOutput))


@pytest.mark.parametrize("name", WORK)
async def test_the_named_program_does_the_task_with_a_receipt_and_undo(project, programs, name):
    project.write("a.txt", "mine")
    for each, script in WORK.items():
        programs.add(each, EDIT + script)
    task = "--help; it's $(touch x)\n  on two lines"
    result = await project.turn(prompt=f"/subagent {name.title()} {task}")
    (call,) = programs.calls
    assert (call["name"], call["stdin"], call["cwd"]) == (name, task, str(project.root))
    assert KEY not in json.dumps(call) and not project.model.requests
    assert (result.status, result.text, result.receipt.verdict) == ("done", "All done.", "unverified")
    assert [file.path for file in result.receipt.files] == ["a.txt"]
    assert streamed(project).startswith("Looking.\n· ") and "a.txt\nAll done." in streamed(project)
    await project.turn(prompt="/undo", latest=True)
    assert project.read("a.txt") == "mine"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mode": "default"}, ["default", "read-only", "default"]),
        ({"mode": "default", "allow_write": True}, ["acceptEdits", "workspace-write", "auto_edit"]),
        ({"mode": "auto-edit"}, ["acceptEdits", "workspace-write", "auto_edit"]),
        ({"mode": "yolo"}, ["bypassPermissions", "danger-full-access", "yolo"]),
    ],
)
async def test_the_mode_becomes_the_programs_own(project, programs, settings, expected):
    async with project.session(allow_agents=True, **settings) as session:
        for name in WORK:
            programs.add(name)
            await session.prompt(f"/delegate {name} Look.")
    assert [call["args"][-1] for call in programs.calls] == expected


async def test_it_passes_the_gate(project, programs):
    programs.add("codex")
    prompt = "/delegate codex Look."
    result = await project.turn(prompt=prompt, mode="auto-edit")
    assert result.status == "blocked" and "--allow-agents" in result.error
    assert (await project.turn(prompt=prompt, mode="plan", allow_agents=True)).status == "blocked"
    assert (await project.turn(prompt=prompt, mode="default", answers=["no"])).status == "blocked"
    assert "--sandbox read-only" in project.seen(Question)[-1].details[0].text
    project.config('[permissions]\ndeny = ["Delegate(codex)"]')
    assert (await project.turn(prompt=prompt)).status == "blocked"
    assert not programs.calls


async def test_an_untrusted_projects_hooks_are_kept_from_claude(project, programs):
    programs.add("claude")
    project.write(".claude/settings.json", "{}")
    for trust in (False, True):
        await project.turn(prompt="/delegate claude Look.", trust=trust)
    assert ["--setting-sources" in call["args"] for call in programs.calls] == [True, False]


async def test_no_other_program_stands_in_for_a_missing_one(project, programs, monkeypatch):
    programs.add("codex")
    project.write("bin/claude", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{programs.folder}")
    for prompt, cause in (
        ("claude Go", "not on PATH"),
        ("codx Go", "Did you mean codex"),
        ("codex", "usage"),
        ("", "usage"),
    ):
        result = await project.turn(prompt=f"/delegate {prompt}")
        assert result.status == "usage" and cause in result.error
    assert not programs.calls


@pytest.mark.parametrize(
    ("name", "script", "status", "cause"),
    [
        ("claude", "emit(type='result', is_error=True, result='Not logged in')", "error", "Not logged in"),
        ("claude", "emit(type='result', permission_denials=[{'tool_name': 'Bash'}])", "blocked", "Bash"),
        ("codex", "emit(type='turn.failed', error={'message': 'Usage limit'}); sys.exit(1)", "error", "Usage limit"),
        ("gemini", "sys.stderr.write('\\x1b[31mBad input'); sys.exit(42)", "error", "(exit 42): Bad input"),
    ],
)
async def test_a_failure_gives_its_cause_and_keeps_the_receipt(project, programs, name, script, status, cause):
    programs.add(name, EDIT + script)
    result = await project.turn(prompt=f"/delegate {name} Go")
    assert result.status == status and cause in result.error and result.receipt.files


async def test_the_verify_command_judges_the_work(project, programs):
    programs.add("codex", EDIT + WORK["codex"])
    assert (await project.turn(prompt="/delegate codex Go", verify="test -f a.txt")).receipt.verdict == "tested"
    assert (await project.turn(prompt="/delegate codex Go", verify="test -f b.txt")).status == "failed"


async def test_output_streams_and_an_interrupt_ends_the_program(project, programs):
    programs.add("claude", EDIT + "print('\\x1b]0;title\\x07plain words', flush=True); time.sleep(60)")
    async with project.session() as session:
        turn = asyncio.create_task(session.prompt("/delegate claude Go"))
        await until(lambda: streamed(project) == "plain words\n")
        session.interrupt()
        result = await turn
    assert result.status == "interrupted" and result.receipt.files
    with pytest.raises(ProcessLookupError):
        os.kill(programs.calls[0]["pid"], 0)


def test_lines_are_the_same_wherever_the_stream_is_cut(monkeypatch):
    monkeypatch.setattr(run, "MAX_LINE_BYTES", 20)
    rng, data = random.Random(8), b"one\r\n\n" + b"x" * 50 + "\nétwo\n".encode()
    for _ in range(100):
        got = []
        lines = run._Lines(got.append, lambda got=got: got.append(None))
        cuts = [0, *sorted(rng.sample(range(len(data)), 6)), len(data)]
        for start, end in itertools.pairwise(cuts):
            lines.feed(data[start:end])
        assert got == [b"one\r", None, "étwo".encode()]


def test_events_of_another_shape_say_nothing():
    shown = []
    account = ProgramReport(shown.append)
    for program in PROGRAMS.values():
        for kind in ("assistant", "item.completed", "message", "tool_use", "new"):
            for junk in (None, 1, [], {"content": [1, {}]}, {"type": "agent_message"}):
                program.read({"type": kind, "message": junk, "item": junk, "content": junk}, account)
    assert not shown and not account.error


def test_codex_shows_its_other_tools_and_an_edit_that_failed():
    shown = []
    for kind, item in (
        ("item.started", {"type": "mcp_tool_call", "server": "docs", "tool": "find", "arguments": {"q": "retry"}}),
        ("item.completed", {"type": "web_search", "query": "backoff"}),
        ("item.completed", {"type": "file_change", "changes": [{"path": "a.txt", "kind": "add"}], "status": "failed"}),
    ):
        PROGRAMS["codex"].read({"type": kind, "item": item}, ProgramReport(shown.append))
    assert shown == ["· docs find retry\n", "· search backoff\n", "· edit a.txt\n", "· failed: edit a.txt\n"]


async def test_command_output_streams_once_and_what_failed_or_was_declined_is_told(project, programs):
    script = """
run = {"type": "command_execution", "id": "1", "command": "make"}
emit(type="item.updated", item=run | {"aggregated_output": "one\\n"})
emit(type="item.completed", item=run | {"aggregated_output": "one\\ntwo\\n", "status": "failed"})
emit(type="item.completed", item=run | {"id": "2", "command": "deploy", "status": "declined"})
emit(type="turn.completed", usage={})
"""
    programs.add("codex", script)
    result = await project.turn(prompt="/delegate codex Build it")
    assert "· run make\none\ntwo\n· failed: run make" in streamed(project)
    assert "failed: run make" in project.notices
    assert result.status == "blocked" and "run deploy" in result.error
