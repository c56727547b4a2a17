import asyncio
import json
import subprocess
from pathlib import Path

import pytest
from acp import RequestError, schema

from tests.support.project import until
from tests.support.remote import editor
from tests.support.scripted import Failure, Reply, bash, edit, use, write


async def test_a_turn_streams_asks_with_a_diff_and_loads_again(project, model):
    path = str(project.write("a.py", "x = 1\ny = 2\n"))
    plan = use("todo", items=[{"text": "Change x", "status": "active"}])
    model.will(plan, edit("a.py", "x = 1", "x = 5"), Reply(["All ", "set."], reasoning="Hmm."))
    async with editor(project, answers=["once"]) as first:
        assert await first.say("Change x.") == "end_turn"
    call, options = first.asked[0]
    diff = next(content for content in call.content if content.type == "diff")
    assert (diff.path, diff.old_text, diff.new_text) == (path, "x = 1\ny = 2\n", "x = 5\ny = 2\n")
    assert {"allow_once", "allow_always", "reject_once"} == {option.kind for option in options}
    started = first.seen("tool_call")[-1]
    assert (started.tool_call_id, started.kind, started.locations[0].path) == (call.tool_call_id, "edit", path)
    assert first.seen("plan")[0].entries[0].status == "in_progress" and first.text("agent_thought_chunk") == "Hmm."
    assert "undo" in [command.name for command in first.seen("available_commands_update")[0].available_commands]

    async with editor(project, load=first.id) as second:
        assert second.text("user_message_chunk") == "Change x." and second.text() == first.text()
        assert second.text().count("All set.") == 1 and "receipt: unverified" in second.text()
        assert second.seen("tool_call_update")[-1].content == [diff]
        assert [s.session_id for s in (await second.agent.list_sessions(cwd=str(project.root))).sessions] == [first.id]


async def test_a_plan_is_edited_as_a_file_and_carried_out(project, model):
    def rewrite(call):
        Path(call.locations[0].path).write_bytes(b"\xef\xbb\xbf1. Write b\r\n")
        return "once"

    model.will("## Plan\n1. Write a", write("b.txt", "x"))
    async with editor(project, "--mode", "plan", answers=["edit", rewrite, "default", "once"]) as client:
        assert await client.say("Plan it.") == "end_turn"
    assert [entry.content for entry in client.seen("plan")[0].entries] == ["Write b"]
    assert client.seen("current_mode_update")[0].current_mode_id == "default"
    assert project.read("b.txt") == "x" and not list((project.home / "drafts").iterdir())


async def test_modes_refusals_attachments_and_errors(project, model):
    model.will(write("no.txt", "x"), "Fine.", write("yes.txt", "x"), "Fine.", Failure(401, "bad key"))
    async with editor(project, answers=[None]) as client:
        buffer = schema.TextResourceContents(uri="file:///a%20b.py", text="unsaved @cmd:'touch ran'")
        await client.say("Look at", schema.EmbeddedResourceContentBlock(resource=buffer))
        assert "/a b.py" in model.seen and "unsaved" in model.seen
        await client.agent.set_session_mode(session_id=client.id, mode_id="auto-edit")
        await client.say("Again.")
        assert [project.read(name) for name in ("no.txt", "ran", "yes.txt")] == [None, None, "x"]
        assert client.seen("current_mode_update")[0].current_mode_id == "auto-edit"
        with pytest.raises(RequestError, match="key"):
            await client.say("Once more.")
        with pytest.raises(RequestError, match="not a PNG"):
            await client.say("See.", schema.ImageContentBlock(mime_type="image/svg+xml", data="PHN2Zy8+"))
        with pytest.raises(RequestError, match="not a folder"):
            await client.agent.new_session(cwd=str(project.root / "missing"), mcp_servers=[])


async def test_live_output_stays_text_and_cancelling_stops_the_command(project, model):
    model.will(bash("echo '```![x](y)'; sleep 100"))
    async with editor(project, "--yolo") as client:
        turn = asyncio.ensure_future(client.say("Work."))
        await until(lambda: client.seen("tool_call_update"))
        assert client.seen("tool_call_update")[0].content[0].content.text.strip() == "````\n```![x](y)\n````"
        await client.agent.cancel(session_id=client.id)
        assert await turn == "cancelled" and client.seen("tool_call_update")[-1].status == "failed"


def test_no_update_comes_before_the_response_that_names_its_session(project):
    child = project.spawn("acp", *project.model_flags, stdin=subprocess.PIPE)
    params = {"cwd": str(project.root), "mcpServers": []}
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": params}), file=child.stdin, flush=True
    )
    response, update = (json.loads(child.stdout.readline()) for _ in range(2))
    assert response["result"]["sessionId"] == update["params"]["sessionId"]
    assert update["params"]["update"]["availableCommands"]


async def test_a_shell_command_shows_its_output_and_status_without_the_notes_for_the_model(project):
    async with editor(project) as client:
        await client.say("!cd /; echo $((6*7)); false")
        assert "42\nexit 1" in client.text() and "[now in" not in client.text()


async def test_a_model_is_picked_and_a_thread_follows_clear(project, model):
    project.config('[aliases]\nquick = "small"\n')
    project.write("a.txt", "alpha\n")
    async with editor(project) as first:
        changed = await first.agent.set_config_option(config_id="model", session_id=first.id, value="quick")
        assert [(option.id, option.current_value) for option in changed.config_options][1] == ("model", "quick")
        for text in "old words", "/clear", "new words @a.txt":
            await first.say(text)
    assert model.requests[-1]["model"] == "small"
    async with editor(project, load=first.id) as second:
        said = second.text("user_message_chunk")
        assert "new words" in said and "alpha" in said and "old words" not in said
        old = (await second.agent.list_sessions(cwd=str(project.root))).sessions[-1]
    async with editor(project, load=old.session_id) as third:
        assert "old words" in third.text("user_message_chunk")


async def test_a_held_message_can_be_taken_back(project, model):
    async with project.session() as session:
        await session.prompt("Start.")
        for text in "one thing", "another thing", "a third thing":
            session.queue.add(text)
    async with editor(project, load=session.id) as first:
        assert "Not sent: one thing\n/queue remove" in first.text()
        with pytest.raises(RequestError, match="no waiting message 4"):
            await first.say("/queue remove 4")
        for text in "/queue", "/queue remove 1", "/queue remove":
            await first.say(text)
        assert "not sent" in first.text() and "Taken back: one thing" in first.text()
    async with editor(project, load=session.id) as second:
        assert second.text().count(" thing") == 1 and "Not sent: another thing" in second.text()
