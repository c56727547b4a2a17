import asyncio
import threading

import pytest

from tenon.agents.children import child
from tenon.core.errors import UsageError
from tenon.core.events import TextDelta, ToolFinished
from tenon.engine.role import Role
from tests.support.project import KEY, until
from tests.support.scripted import Failure, Reply, bash, call, use, write


async def test_each_request_extends_the_last_across_a_resume(project, model):
    await project.turn(bash("echo 1"), write("a.txt", "x"), "Noted.")
    await project.turn(call("read", path="a.txt"), latest=True)
    assert len(model.requests) == 5
    for old, new in zip(model.requests, model.requests[1:], strict=False):
        assert new["tools"] == old["tools"] and new["messages"][: len(old["messages"])] == old["messages"]


async def test_a_wrong_call_is_the_models_to_mend(project, model):
    result = await project.turn([call("reed", path="a"), call("read"), use("tools", query="todo"), call("use")])
    unknown, wrong, found, bare = model.results
    assert "Did you mean read?" in unknown and '"properties"' in wrong and "todo:" in found and "Wrong" in bare
    assert result.status == "done"


async def test_the_step_limit_ends_the_turn(project, model):
    result = await project.turn(*(bash(f"echo {n}") for n in range(9)), max_steps=3)
    assert (result.exit_code, len(model.requests)) == (5, 3) and "--max-steps" in result.error


async def test_the_same_failing_call_is_pointed_out_and_then_stopped(project, model):
    model.otherwise = call("read", path="missing.txt")
    result = await project.turn()
    assert (result.status, len(model.requests)) == ("limit", 5)
    assert ["failed" in text and "times" in text for text in model.results] == [False, False, True, True]


async def test_a_failing_check_between_changes_is_no_repetition(project):
    steps = [step for n in range(6) for step in (bash("false"), write(f"{n}.txt", "x"))]
    assert (await project.turn(*steps)).status == "done"


async def test_steering_reaches_the_next_step(project, model):
    async with project.session() as session:
        assert not session.steer("too early")
        model.will(bash("touch began; while [ ! -e go ]; do sleep 0.01; done"))
        turn = asyncio.create_task(session.prompt("Work."))
        await until((project.root / "began").exists)
        assert session.steer("Use tabs.")
        project.write("go")
        await turn
    assert [m["role"] for m in model.requests[-1]["messages"][-2:]] == ["tool", "user"] and "Use tabs." in model.seen


async def test_an_interrupt_keeps_the_conversation(project, model):
    async with project.session() as session:
        model.will([bash("touch began; sleep 60"), bash("touch never")])
        turn = asyncio.create_task(session.prompt("Work."))
        await until((project.root / "began").exists)
        session.interrupt()
        assert (await turn).exit_code == 130
        assert (await session.prompt("Go on.")).status == "done"
    assert "uncertain" in model.results[0] and "Not run" in model.results[1] and project.read("never") is None


async def test_an_interrupted_reply_keeps_its_text_and_is_charged(project, model):
    done = threading.Event()

    def slowly():
        yield "The first half of a long answer"
        done.wait(20)

    async with project.session() as session:
        model.will(Reply(slowly()))
        turn = asyncio.create_task(session.prompt("Talk."))
        await until(lambda: project.seen(TextDelta))
        session.interrupt()
        result = await turn
        done.set()
        await session.prompt("Go on.")
    assert result.usage.output > 0 and "The first half" in model.seen


async def test_a_key_reaches_neither_the_model_nor_the_disk(project, model):
    project.write("notes.txt", f"key: {KEY}")
    await project.turn(
        call("read", path="notes.txt"), Failure(401, f"bad key {KEY}"), prompt=f"Is {KEY} valid?", log_level="debug"
    )
    assert KEY not in model.seen and KEY not in repr(project.events)
    stored = [project.home / "tenon.db", project.home / "logs/tenon.log"]
    assert not any(KEY.encode() in path.read_bytes() for path in stored)


async def test_commands_count_only_when_typed(project, model):
    async with project.session() as session:
        assert "Did you mean /usage?" in (await session.prompt("/usgae")).error
        assert not model.requests
        await session.prompt("/usage", typed=False)
        await session.prompt("/etc/hosts looks wrong")
    assert len(model.requests) == 2


async def test_a_conversation_in_use_can_only_be_forked(project):
    async with project.session(session="work") as session:
        await session.prompt("Hello.")
        with pytest.raises(UsageError, match="--fork"):
            await project.turn(session="work")


async def test_a_child_has_only_its_own_tools_and_spends_its_parents_meter(project, model):
    async with project.session() as session:
        model.will(bash("touch x"), "Could not.")
        async with child(session, Role("reader", "Only read.", frozenset({"read"}))) as reader:
            assert (await reader.prompt("Look.", typed=False)).text == "Could not."
        assert session.status().usage.output == 40
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["read"]
    assert project.read("x") is None and {event.agent for event in project.seen(ToolFinished)} == {"reader"}
