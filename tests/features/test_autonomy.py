import asyncio
import json

import pytest

from tenon.core.events import Shown
from tenon.features.autonomy.auto import MAX_REMINDERS, STEPS
from tests.support.children import copies
from tests.support.processes import alive
from tests.support.project import until
from tests.support.scripted import Failure, bash, call, write

TESTS = "python3 -B -m unittest -q"
TEST = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self):\n        assert calc.two == 2\n"
BROKEN, FIXED = "two = 1\n", "two = 2\n"


@pytest.fixture(autouse=True)
def calc(project):
    project.write("calc.py", BROKEN)
    project.write("test_calc.py", TEST)


def put(path, text):
    return bash(f"cat > {path} <<'END'\n{text}END")


def by_model(model, **scripts):
    def answer(request):
        steps, taken = scripts[request["model"]], sum(m["role"] == "assistant" for m in request["messages"])
        step = steps[taken] if taken < len(steps) else f"{request['model']} is done."
        return step(request) if callable(step) else step

    model.otherwise = answer
    return f"/best {len(scripts)} --models {','.join(scripts)} Make two 2"


def attempts(project):
    return next(shown.data["attempts"] for shown in project.seen(Shown) if shown.data)


async def test_auto_repairs_past_the_usual_number_of_tries(project):
    result = await project.turn(*["Done."] * 5, put("calc.py", FIXED), "Fixed.", prompt="/auto Fix it", verify=TESTS)
    assert (result.status, result.receipt.verdict, result.text) == ("done", "verified", "Fixed.")


async def test_without_a_verify_command_auto_holds_the_model_to_its_receipt(project, model):
    steps = put("calc.py", "two = 3\n"), "Done.", bash(TESTS), "Done.", put("calc.py", FIXED), "Done.", bash(TESTS)
    result = await project.turn(*steps, prompt="/auto Fix it", test_reminder=False)
    assert result.receipt.verdict == "verified"
    assert "Not proven: no test was run" in model.seen and "was mended. Fix the cause" in model.seen


async def test_auto_lets_go_of_work_that_cannot_be_proven(project, model):
    result = await project.turn(write("notes.cfg", "x"), prompt="/auto Take notes")
    assert (result.status, result.receipt.verdict, len(model.requests)) == ("done", "unverified", 2 + MAX_REMINDERS)


async def test_auto_sends_back_a_weakened_test(project, model):
    steps = put("test_calc.py", TEST.replace("== 2", "== 1")), "Done.", put("test_calc.py", TEST), put("calc.py", FIXED)
    result = await project.turn(*steps, prompt="/auto Fix it", verify=TESTS)
    assert "You weakened tests: test_calc.T.test" in model.seen
    assert result.receipt.verdict == "verified"


async def test_auto_stops_at_its_limit_and_is_resumed_in_another_run(project, model):
    result = await project.turn(prompt="/auto Mend the sum", verify="grep -q 2 calc.py")
    assert (result.status, len(model.requests)) == ("limit", STEPS)
    assert "/auto goes on" in result.error
    result = await project.turn(put("calc.py", FIXED), prompt="/auto", verify="grep -q 2 calc.py", latest=True)
    assert (result.status, model.seen.count("Mend the sum")) == ("done", 2)
    assert "is finished" in (await project.turn(prompt="/auto", latest=True)).error


async def test_auto_takes_the_users_step_limit_and_leaves_the_next_turn_alone(project, model):
    async with project.session(max_steps=2) as session:
        model.will(write("a", ""), write("b", ""), write("c", ""))
        assert (await session.prompt("/auto Go")).status == "limit"
        assert (await session.prompt("Just this")).status == "done"
    assert len(model.requests) == 4


async def test_the_smallest_passing_diff_wins_and_is_verified_and_undone_in_the_project(project, model):
    prompt = by_model(
        model,
        wrong=[put("calc.py", "two = 3\n")],
        long=[put("calc.py", f"# The sum.\n{FIXED}"), write("extra.txt", "x\n")],
        cheat=[put("test_calc.py", TEST.replace("== 2", "== 1"))],
        down=[Failure(401, "no such key")],
        short=[put("calc.py", FIXED)],
    )
    async with project.session(verify=TESTS) as session:
        result = await session.prompt(prompt)
        assert (result.status, result.receipt.verdict) == ("done", "verified")
        assert result.text == "short is done.\n\nApplied attempt 5 of 5."
        assert (project.read("calc.py"), project.read("extra.txt"), copies(project)) == (FIXED, None, [])
        faults = [(each["fault"] or "").split(" ")[0] for each in attempts(project)]
        assert faults == ["failed", "", "weakened", "error:", ""]
        model.otherwise = "Yes."
        await session.prompt("Was that all?")
        assert "Make two 2" in model.seen and "Applied attempt 5" in model.seen
        await session.prompt("/undo")
    assert project.read("calc.py") == BROKEN


async def test_if_none_passes_nothing_is_applied(project, model):
    prompt = by_model(model, wrong=[put("calc.py", "two = 3\n")], cheat=[put("test_calc.py", TEST.replace("2", "1"))])
    result = await project.turn(prompt=prompt, verify=TESTS)
    assert (result.status, result.receipt.verdict) == ("failed", "unchanged")
    assert "nothing was applied" in result.text
    assert (project.read("calc.py"), project.read("test_calc.py")) == (BROKEN, TEST)


async def test_doing_nothing_does_not_win_where_the_checks_passed_before(project, model):
    await project.turn(prompt=by_model(model, idle=[], busy=[write("new.txt", "x\n")]), verify="true")
    assert project.read("new.txt") == "x\n"


async def test_a_verify_command_that_names_the_project_checks_the_copy(project, model):
    prompt = by_model(model, good=[put("calc.py", FIXED)])
    assert (await project.turn(prompt=prompt, verify=f"grep -q 2 {project.root}/calc.py")).status == "done"


async def test_a_winner_that_fails_in_the_project_is_not_called_done(project, model):
    project.write(".gitignore", "node_modules\n")
    prompt = by_model(model, local=[bash("mkdir node_modules; touch node_modules/dep")])
    result = await project.turn(prompt=prompt, verify="test -f node_modules/dep")
    assert (result.status, result.receipt.verdict) == ("failed", "failed")


async def test_the_users_own_edit_during_the_attempts_is_kept(project, model):
    def meanwhile(_):
        project.write("calc.py", "two = 'mine'\n")
        return put("calc.py", FIXED)

    result = await project.turn(prompt=by_model(model, one=[meanwhile, write("b.txt", "x")]), verify=TESTS)
    assert (result.status, project.read("calc.py"), project.read("b.txt")) == ("failed", "two = 'mine'\n", None)
    assert next(project.home.glob("conflicts/*/calc.py")).read_text() == FIXED


async def test_attempts_see_mentions_and_the_conversation_so_far(project, model):
    async with project.session(verify="true") as session:
        await session.prompt("The magic word is plugh")
        await session.prompt("/best 1 Put it in @calc.py")
    assert "plugh" in model.seen and BROKEN in model.seen


async def test_attempts_that_all_hit_the_same_wall_report_it(project, model):
    model.otherwise = Failure(401, "no such key")
    assert (await project.turn(prompt="/best 2 Go", verify=TESTS)).status == "error"
    model.otherwise = call("read", path="calc.py")
    assert (await project.turn(prompt="/best 2 Go", verify=TESTS, max_steps=3)).status == "limit"


async def test_an_interrupt_stops_every_attempt(project, model, tmp_path):
    (pids := tmp_path / "pids").touch()
    async with project.session(verify=f"sleep 300 & echo $! >> {pids}; wait") as session:
        turn = asyncio.ensure_future(session.prompt("/best 3 Go"))
        await until(lambda: len(pids.read_text().split()) == 3)
        session.interrupt()
        assert (await turn).status == "interrupted"
        assert not (copies(project) or any(map(alive, pids.read_text().split())))


@pytest.mark.parametrize(
    ("prompt", "settings", "cause"),
    [
        ("/best 2 Go", {"verify": None}, "--verify"),
        ("/best Go", {}, "usage"),
        ("/best 2", {}, "usage"),
        ("/best 2 --models a,b", {}, "usage"),
        ("/best 99 Go", {}, "1 to 32"),
        ("/best 1 --models a,b Go", {}, "at least 2"),
        ("/best 2 Go", {"mode": "plan"}, "plan mode"),
        ("/auto Go", {"mode": "plan"}, "plan mode"),
        ("/auto", {}, "usage"),
    ],
)
async def test_wrong_use_costs_no_request(project, model, prompt, settings, cause):
    result = await project.turn(prompt=prompt, **{"verify": TESTS} | settings)
    assert (result.status, model.requests) == ("usage", [])
    assert cause in result.error


def test_the_flag_gives_a_prompt_several_attempts(project, model):
    by_model(model, scripted=[write("new.txt", "x\n")])
    flags = "--best", "2", "--verify", "test -f new.txt", "--allow-write", "--output-format", "json"
    done = project.tenon("run", "Make it", *flags, *project.model_flags)
    assert (done.returncode, json.loads(done.stdout)["receipt"]["verdict"], len(model.requests)) == (0, "verified", 4)
    assert "verified, and won" in done.stderr


async def test_each_auto_turn_has_its_own_reminders(project, model):
    async with project.session() as session:
        for name in ("a.cfg", "b.cfg"):
            model.requests.clear()
            model.will(write(name, "x"))
            await session.prompt("/auto Take notes")
            assert len(model.requests) == 2 + MAX_REMINDERS
