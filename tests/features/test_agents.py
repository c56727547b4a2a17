import asyncio
import json
import os
import signal

import pytest

from tenon.agents.children import MAX_DEPTH, running
from tenon.core.events import Question, Shown, ToolFinished
from tests.support.children import by_prompt, copies
from tests.support.processes import alive
from tests.support.project import until, wait_until
from tests.support.scripted import Failure, Reply, bash, call, content_of, edit, use, write

LINES = "".join(f"line {n}\n" for n in range(1, 10))
PRICED = '[models."scripted"]\ninput_price = 1.0\noutput_price = 100.0\nmax_output = 1000\n'


def task(prompt, **more):
    return use("task", prompt=prompt, **more)


def system_of(request):
    return content_of(request["messages"][0])


async def test_a_child_has_a_fresh_context_and_its_work_is_on_the_parents_receipt_and_undo(project, model):
    model.will(task("Make a.txt"), write("a.txt", "x\n"), "I made it.", "Finished.")
    async with project.session() as session:
        result = await session.prompt("A secret plan")
        assert "A secret plan" not in json.dumps(model.requests[1])
        assert model.results == ["I made it."]
        assert [file.path for file in result.receipt.files] == ["a.txt"]
        assert result.usage.output == 80
        assert [(e.agent, e.name) for e in project.seen(ToolFinished)] == [("general", "write"), (None, "task")]
        await session.prompt("/undo")
    assert project.read("a.txt") is None
    assert not (project.home / "copies").exists()


@pytest.mark.parametrize(
    ("mode", "agent", "attempt"),
    [
        ("plan", "implementer", write("a.txt", "x")),
        ("default", "general", bash("touch a.txt")),
        ("yolo", "explorer", write("a.txt", "x")),
        ("yolo", "Reviewer", bash("touch a.txt")),
    ],
)
async def test_a_child_has_no_more_rights_than_its_parent_or_its_definition(project, model, mode, agent, attempt):
    await project.turn(task("Make it", agent=agent), attempt, "I could not.", mode=mode)
    assert project.read("a.txt") is None
    assert model.results == ["I could not."] or "ended as blocked" in model.results[0]


async def test_a_child_asks_the_user_under_its_own_name(project):
    await project.turn(task("Make it", agent="tester"), write("a.txt", "x"), mode="default", answers=["once"])
    assert [question.agent for question in project.seen(Question)] == ["tester"]
    assert project.read("a.txt") == "x"


@pytest.mark.parametrize("git", [True, False])
async def test_parallel_writers_get_copies_with_uncommitted_work_and_are_merged(project, model, git):
    project.write("a.txt", "old\n")
    project.write("gone.txt", "bye\n")
    if git:
        project.commit()
    project.write("a.txt", LINES)
    model.will([task("First part"), task("Second part")])
    scripts = {
        "First part": [bash("sed -i.bak s/'line 1'/one/ a.txt; rm a.txt.bak gone.txt; pwd > first")],
        "Second part": [bash("sed -i.bak s/'line 9'/nine/ a.txt; rm a.txt.bak; mkdir d; pwd > d/second")],
    }
    model.otherwise = by_prompt(scripts, together=2)
    async with project.session() as session:
        result = await session.prompt("Split it")
        assert project.read("a.txt") == LINES.replace("line 1", "one").replace("line 9", "nine")
        assert len({project.read("first"), project.read("d/second"), f"{project.root}\n"}) == 3
        assert {file.path for file in result.receipt.files} == {"a.txt", "gone.txt", "first", "d/second"}
        assert not copies(project)
        await session.prompt("/undo")
    assert project.read("a.txt") == LINES
    assert sorted(set(os.listdir(project.root)) - {".git"}) == ["a.txt", "gone.txt"]


async def test_a_conflict_is_reported_and_both_versions_survive(project, model):
    project.write("a.txt", "base\n")
    model.will([task("Say red"), task("Say blue")])
    scripts = {f"Say {word}": [bash(f"echo {word} | tee a.txt {word}.txt")] for word in ("red", "blue")}
    model.otherwise = by_prompt(scripts, together=2)
    await project.turn()
    (kept,) = project.home.glob("conflicts/*")
    assert {project.read("a.txt"), (kept / "a.txt").read_text()} == {"red\n", "blue\n"}
    assert (kept / "a.txt.base").read_text() == "base\n"
    assert project.read("red.txt") and project.read("blue.txt")
    assert sum("CONFLICT, not merged: a.txt" in text and str(kept) in text for text in model.results) == 1
    assert "CONFLICT" in project.notices


async def test_readers_beside_one_writer_need_no_copy(project, model):
    model.will([task("Look", agent="explorer"), task("Judge", agent="reviewer"), task("Make")])
    model.otherwise = by_prompt({"Make": [write("a.txt", "x")]}, together=3)
    await project.turn()
    assert project.read("a.txt") == "x"
    assert not (project.home / "copies").exists()


async def test_deny_rules_hold_in_a_copy_and_the_projects_path_leads_to_the_copy(project, model):
    project.config('[permissions]\ndeny = ["Edit(locked.txt)"]\n')
    project.write("a.txt", "old\n")
    model.will([task("Try locked"), task(f"Change {project.root}/a.txt")])

    def named(request):
        return content_of(request["messages"][-1]).split()[-1]

    scripts = {
        "Try locked": [write("locked.txt", "x"), bash("python3 -c \"open('locked' + '.txt', 'w')\"")],
        "Change": [lambda request: bash(f"echo new > {named(request)}; cat {project.root}/a.txt > seen")],
    }
    model.otherwise = by_prompt(scripts)
    await project.turn()
    assert (project.read("locked.txt"), project.read("a.txt"), project.read("seen")) == (None, "new\n", "old\n")
    assert "locked.txt (it may not be written)" in model.results[0]


async def test_what_a_child_writes_outside_its_copy_is_named_on_the_receipt(project, model, tmp_path):
    model.will([task("Stray"), task("Idle")])
    model.otherwise = by_prompt({"Stray": [write(f"{tmp_path}/stray.txt", "x")]})
    (note,) = (await project.turn()).receipt.uncovered
    assert note.endswith("stray.txt (outside the project)")


async def test_where_no_copy_can_be_made_writers_take_turns(project, model, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    model.will([task("Part a"), task("Part b")])
    model.otherwise = by_prompt({"Part": [bash("echo in >> log; sleep 0.1; echo out >> log")]})
    await project.turn()
    assert project.read("log") == "in\nout\nin\nout\n"
    assert "cannot be copied" in project.notices


async def test_eight_children_never_overspend_one_budget(project, model):
    project.config(PRICED)

    def greedy(request):
        cap = request.get("max_completion_tokens") or request["max_tokens"]
        usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": cap}
        return Reply(calls=[call("search", pattern=f"x{len(model.requests)}")], usage=usage)

    model.will([task(f"Part {n}", agent="explorer") for n in range(8)])
    model.otherwise = greedy
    result = await project.turn(budget=1.25)
    assert result.status == "limit"
    assert 1.2 < result.usage.cost_usd <= 1.25
    assert len({content_of(request["messages"][1]) for request in model.requests}) == 9


async def test_no_more_than_max_agents_work_at_once(project, model):
    model.will([task(f"Part {n}", agent="explorer") for n in range(6)])
    async with project.session(max_agents=2) as session:
        widths = []
        model.otherwise = lambda _: widths.append(len(running(session))) or "Done."
        await session.prompt("Go")
    assert (max(widths), len(model.results)) == (2, 6)


async def test_nesting_has_a_limit(project, model):
    await project.turn(*[task("Deeper")] * (MAX_DEPTH + 1))
    assert f"nest at most {MAX_DEPTH} deep" in content_of(model.requests[MAX_DEPTH + 1]["messages"][-1])


async def test_a_childs_failure_is_its_report_and_the_parent_goes_on(project, model):
    result = await project.turn(task("Go"), Failure(401, "no such key"), "I will do it myself.")
    assert "ended as error" in model.results[0]
    assert (result.status, result.text) == ("done", "I will do it myself.")


def sleepers(project, model, tmp_path):
    model.will([task(f"Part {n}") for n in range(3)])
    model.otherwise = by_prompt({"Part": [bash(f"touch half; sleep 300 & echo $! >> {tmp_path}/pids; wait")]})
    (pids := tmp_path / "pids").touch()
    return lambda: pids.read_text().split()


async def test_an_interrupt_leaves_no_process_or_copy_behind(project, model, tmp_path):
    pids = sleepers(project, model, tmp_path)
    async with project.session() as session:
        turn = asyncio.ensure_future(session.prompt("Go"))
        await until(lambda: len(pids()) == 3)
        listed = await session.prompt("/agents")
        assert (listed.status, len(copies(project))) == ("done", 3)
        assert [each["agent"] for each in project.seen(Shown)[-1].data["running"]] == [
            "general",
            "general 2",
            "general 3",
        ]
        session.interrupt()
        assert (await turn).status == "interrupted"
        assert not (copies(project) or running(session) or any(map(alive, pids())) or project.read("half"))


@pytest.mark.parametrize("moment", range(1, 40, 6))
async def test_an_interrupt_at_any_moment_cleans_up(project, model, moment):
    project.write("a.txt", LINES)
    project.commit()
    model.will([task(f"Part {n}") for n in range(3)])
    model.otherwise = by_prompt({f"Part {n}": [write(f"{n}.txt", "x")] for n in range(3)})
    async with project.session() as session:
        session.subscribe(
            lambda _: len(project.events) == moment and asyncio.get_running_loop().call_soon(session.interrupt)
        )
        result = await session.prompt("Go")
        assert (result.status, copies(project), running(session)) == ("interrupted", [], {})
        on_receipt = {file.path for file in result.receipt.files} if result.receipt else set()
        assert on_receipt == set(os.listdir(project.root)) - {".git", "a.txt"}


def test_copies_left_by_a_crash_are_swept_and_live_ones_are_not(project, model, tmp_path):
    pids = sleepers(project, model, tmp_path)
    process = project.spawn("run", "Go", "--yolo", *project.model_flags)
    wait_until(lambda: len(pids()) == 3)
    project.tenon("run", "/agents")
    assert len(copies(project)) == 3
    process.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(alive, pids())))
    project.tenon("run", "/agents")
    assert not copies(project)


DOCS = "---\nname: Docs\ndescription: Writes the manual\ntools: Read, Grep\nmodel: other\n---\nYou write manuals.\n"


@pytest.mark.parametrize(
    "saved", [DOCS.encode(), DOCS.replace("\n", "\r\n").encode("utf-8-sig"), f"\n{DOCS}".encode("utf-16")]
)
async def test_an_agent_file_gives_the_prompt_the_tools_and_the_model(project, model, saved):
    project.write(".claude/agents/docs.md", saved)
    project.config('[aliases]\nother = "other-model"')
    await project.turn(task("Write", agent="docs"), edit("a", "b", "c"), trust=True)
    parent, child, after = model.requests[:3]
    assert "- Docs: Writes the manual" in system_of(parent)
    assert system_of(child).endswith("You write manuals.")
    assert child["model"] == "other-model"
    assert [tool["function"]["name"] for tool in child["tools"]] == ["read", "search"]
    assert "may not use edit" in content_of(after["messages"][-1])


async def test_an_untrusted_projects_agents_are_not_loaded(project, model):
    project.write(".claude/agents/docs.md", DOCS)
    await project.turn(task("Write", agent="docs"))
    assert "there is no agent 'docs'" in model.results[0]


def test_agents_lists_every_source_and_names_a_broken_file(project):
    project.write(project.home / "agents/empty.md", "---\ndescription: x\n---\n")
    done = project.tenon("run", "/agents", "--agents", '{"poet": {"description": "Rhymes", "prompt": "Rhyme."}}')
    names = [line.split()[0] for line in done.stdout.splitlines()[1:]]
    assert names == ["poet", "explorer", "general", "implementer", "planner", "reviewer", "tester"]
    assert done.stderr.count("empty.md:4: the agent has no prompt") == 1


@pytest.mark.parametrize("given", ["{oops", "[]", '{"a": {}}', '{"a": {"prompt": "x", "permissionMode": "boss"}}'])
def test_wrong_json_for_agents_is_a_usage_error(project, model, given):
    done = project.tenon("run", "Go", "--agents", given, *project.model_flags)
    assert (done.returncode, model.requests) == (2, [])
    assert "--agents" in done.stderr


async def test_manual_is_another_name_for_the_default_mode(project):
    project.write(project.home / "agents/careful.md", "---\npermissionMode: manual\n---\nAsk first.")
    await project.turn(use("task", prompt="Write it.", agent="careful"), write("a.txt", "x"))
    assert "Ask first." in str(project.model.requests[1]) and project.read("a.txt") is None


async def test_writers_get_copies_under_another_agents_names_too(project, model):
    model.will([call("Agent", prompt=f"Part {name}", subagent_type="general-purpose") for name in "ab"])
    model.otherwise = by_prompt({f"Part {name}": [bash(f"pwd > {name}")] for name in "ab"}, together=2)
    await project.turn()
    assert len({project.read("a"), project.read("b"), f"{project.root}\n"}) == 3
