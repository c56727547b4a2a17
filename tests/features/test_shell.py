import json
import re

import pytest

from tenon.core.events import Status, ToolOutput
from tenon.workspace import output
from tests.support.processes import alive
from tests.support.project import KEY, until, wait_until
from tests.support.scripted import bash, use


async def test_the_model_gets_output_and_status_and_the_screen_gets_it_live(project, model):
    await project.turn(bash("echo out; echo err >&2; exit 3"), bash(" "), bash("true", timeout=-1))
    assert model.results[:2] == ["out\nerr\n[exit 3]", "The command is empty."]
    assert "above 0" in model.results[2]
    assert "".join(event.text for event in project.seen(ToolOutput)) == "out\nerr\n"


async def test_a_key_that_a_command_prints_is_hidden(project, model):
    project.write("notes", KEY)
    await project.turn(bash("cat notes"))
    assert KEY not in json.dumps(model.requests) + repr(project.events)


async def test_a_job_is_listed_read_and_stopped(project, model):
    server = "echo $$ >pid; echo one; until [ -e go ]; do sleep 0.02; done; echo two; touch said; sleep 60"
    await project.turn(
        bash(server, background=True),
        bash("touch go; until [ -e said ]; do sleep 0.02; done"),
        use("job"),
        use("job", id=1, stop=True),
        use("job", id=7),
    )
    started, _, listed, stopped, unknown = model.results
    assert re.findall("one|two", started + stopped) == ["one", "two"]
    assert listed.startswith("1: running") and "job 1: stopped" in stopped and "no job 7" in unknown
    assert not alive(project.read("pid"))
    assert "1 job" in [status.badges.get("jobs") for status in project.seen(Status)]


async def test_waiting_for_a_job_gives_its_status(project, model):
    await project.turn(bash("sleep 0.5; exit 4", background=True), use("job", id=1, wait=30))
    assert "job 1: exit 4" in model.results[1]


async def test_only_so_many_jobs_run_at_once(project, model):
    await project.turn(
        bash("sleep 60", background=True), bash("sleep 61", background=True), bash("sleep 62 &"), max_jobs=1
    )
    assert "No more than 1" in model.results[1]
    assert "ended what was left running" in model.results[2]


async def test_the_model_and_the_user_hear_of_a_job_that_ends(project, model):
    model.will(bash("until [ -e go ]; do sleep 0.02; done; exit 2", background=True))
    async with project.session() as session:
        await session.prompt("Start it.")
        project.write("go")
        await until(lambda: "job 1 ended (exit 2)" in project.notices)
        await session.prompt("And now?")
    assert "Background job 1 ended (exit 2)" in model.seen


async def test_a_jobs_log_is_capped(project, model, monkeypatch):
    monkeypatch.setattr(output, "MAX_SAVED_BYTES", 1024**2)
    await project.turn(bash("yes | head -c 5000000", background=True), use("job", id=1, wait=30))
    assert [path.stat().st_size for path in (project.home / "output").iterdir()] == [1024**2]


async def test_the_user_runs_a_command_without_approval_and_the_model_sees_it(project, model):
    async with project.session(mode="default") as session:
        assert (await session.prompt("!touch made; echo $((6 * 7))")).text == "42"
        assert (await session.prompt("!")).status == "usage"
        await session.prompt("What did it say?")
    assert project.read("made") == "" and "\n42" in model.seen


async def test_the_user_lists_reads_and_stops_jobs(project):
    async with project.session() as session:
        assert (await session.prompt("/jobs")).text == "No background jobs."
        await session.prompt("!echo begun; sleep 60 &")
        assert "running" in (await session.prompt("/jobs")).text
        assert "begun" in (await session.prompt("/jobs 1")).text
        assert "Stopped job 1" in (await session.prompt("/jobs stop all")).text
        assert (await session.prompt("/jobs 9")).status == "usage"


@pytest.mark.parametrize("background", [False, True])
def test_no_process_outlives_a_killed_tenon(project, model, background):
    stubborn = "trap '' TERM; set -m; sleep 60 & echo $$ $! >pids; wait"
    model.will(bash(stubborn, background=background), bash("sleep 60"))
    tenon = project.spawn("run", "Go.", "--yolo", *project.model_flags)
    wait_until(lambda: project.read("pids"))
    tenon.kill()
    wait_until(lambda: not any(map(alive, project.read("pids").split())))
