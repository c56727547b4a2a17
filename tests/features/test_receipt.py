import os
import sys

import pytest

from tenon.agents.children import child
from tenon.core.receipt import FileChange
from tenon.engine.commands import Command
from tenon.engine.role import Role
from tenon.evidence.observer import observer_of
from tests.support.scripted import bash, write

TEST = "import unittest\nfrom a import n\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert n == 2\n"
UNIT = "python -B -m unittest"
FIX = write("a.py", "n = 2\n")
WRONG = write("a.py", "n = 3\n")

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def failing_project(project, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write("test_a.py", TEST)


async def receipt(project, *steps, **options):
    return (await project.turn(*(bash(s) if isinstance(s, str) else s for s in steps), "Done.", **options)).receipt


@pytest.mark.parametrize(
    ("steps", "verdict", "reason"),
    [
        ([FIX, UNIT], "verified", "fails without"),
        ([UNIT, FIX, f"{UNIT} -v 2>&1 | tail -1"], "verified", "fails without"),
        ([f"{UNIT} test_a.T", FIX, UNIT], "verified", "fails without"),
        ([f"echo 'n = 2' > a.py && {UNIT}; echo \"exit $?\""], "verified", "fails without"),
        ([FIX, UNIT, "echo 1 > b", "rm b"], "verified", "fails without"),
        ([FIX, UNIT, "git init -q && git add -A && git commit -qm fix"], "verified", "fails without"),
        ([FIX, "no-such-dir/pytest", "python -m nose2", UNIT], "verified", "fails without"),
        ([FIX, f"{UNIT}; echo '#' >> a.py"], "verified", "fails without"),
        ([UNIT, FIX], "verified", "fails without"),
        ([FIX, write("conftest.py", "collect_ignore = []\n"), UNIT], "verified", "fails without"),
        ([FIX, write("repro.py", "import a"), "python -B repro.py"], "unverified", "no test was run"),
        ([write("repro.py", "import a"), "python -B repro.py", FIX, "python -B repro.py"], "verified", "repro.py"),
        ([WRONG, f"{UNIT} || true"], "failed", "exited 1"),
        ([WRONG, f"out=$({UNIT} 2>&1); echo fine"], "failed", "exited 1"),
        ([WRONG, f"bash -c '{UNIT} | cat'"], "failed", "exited 1"),
        ([WRONG, f"sh -c '{UNIT}'"], "failed", "exited 1"),
        ([FIX, f"{UNIT}; {{ echo 'n = 33'; }} >> a.py"], "failed", "exited 1"),
        ([FIX, write("b.py", "("), UNIT, "python -m py_compile b.py"], "failed", "py_compile"),
        ([write("a.py", "while True: pass"), bash(UNIT, timeout=0.3)], "failed", "timed out"),
        ([FIX], "unverified", "no test was run"),
        ([FIX, f"echo {UNIT}", f"false && {UNIT}"], "unverified", "no test was run"),
        ([FIX, "python -m py_compile a.py"], "unverified", "other than tests"),
        ([FIX, f"{UNIT} -k nothing"], "unverified", "ran no tests"),
        ([FIX, "python -m pytest -k nothing"], "unverified", "ran no tests"),
        ([FIX, "python test_a.py"], "unverified", "ran no tests"),
        ([WRONG, "sed -i 's/n == 2/True/' test_a.py", UNIT], "tested", "existing test"),
        ([write("README.md", "Words.")], "unverified", "only documentation changed"),
        ([UNIT], "unchanged", "was failing already"),
        (["echo 1 > b", "rm b"], "unchanged", ""),
        ([], "unchanged", ""),
    ],
)
async def test_the_verdict_follows_what_was_observed(project, steps, verdict, reason):
    found = await receipt(project, *steps)
    assert (found.verdict, reason in found.reason) == (verdict, True), found


@pytest.mark.parametrize(
    ("steps", "verdict", "reason"),
    [
        ([f"git stash -q && {UNIT}; git stash pop -q"], "unverified", "files changed after"),
        ([f"git worktree add -q ../copy && cd ../copy && {UNIT}"], "unverified", "outside the project"),
        (["git clone -q . ../copy", f"{UNIT} discover -s ../copy"], "unverified", "outside the project"),
        ([f"(cd sub && {UNIT}); {UNIT}", f"cd sub && {UNIT}"], "failed", "exited 1"),
        ([f"for d in . sub; do pushd $d; {UNIT}; popd; done"], "failed", "exited 1"),
        (["pytest -q test_a.py sub", "PYTEST_ADDOPTS='-k fine' pytest -q test_a.py sub"], "failed", "exited 1"),
        (
            ["pytest -q test_a.py sub", "export PYTEST_ADDOPTS='-k fine'", "pytest -q test_a.py sub"],
            "failed",
            "exited 1",
        ),
        (
            ["pytest -q", "export PYTEST_ADDOPTS='-k fine'", "echo n=2 > a.py", "unset PYTEST_ADDOPTS; pytest -q"],
            "tested",
            "as it does without",
        ),
        (["./make test"], "unverified", "reports failed tests"),
        ([f"(cd sub && {UNIT}); {UNIT}", "echo n=2 > a.py", f'cd "$PWD" && {UNIT}'], "tested", "as it does without"),
    ],
)
async def test_a_pass_elsewhere_does_not_vouch_for_broken_code(project, steps, verdict, reason):
    project.write("a.py", "n = 2\n")
    project.write("sub/test_b.py", "import unittest\nclass T(unittest.TestCase):\n    def test_fine(self): pass\n")
    project.write("make", f"#!/bin/sh\n{UNIT} 2>&1 | tail -5\n").chmod(0o755)
    project.commit()
    found = await receipt(project, "echo n = 33 > a.py", *steps)
    assert (found.verdict, reason in found.reason) == (verdict, True), found


async def test_a_silent_pass_with_no_test_files_verifies_nothing(project):
    (project.root / "test_a.py").unlink()
    assert (await receipt(project, FIX, f"{UNIT} >/dev/null 2>&1")).verdict == "unverified"


async def test_a_new_project_may_configure_its_new_tests(project):
    (project.root / "test_a.py").unlink()
    steps = FIX, write("test_a.py", TEST), write("pytest.ini", "[pytest]\n"), UNIT
    assert (await receipt(project, *steps)).verdict == "verified"


async def test_files_have_line_counts(project):
    project.sh("seq 5 > kept; seq 3 > gone")
    found = await receipt(project, "rm gone; seq 2 7 > kept; printf '\\0' > binary", write("d/new", "1\n2\n"))
    assert found.files == [
        FileChange("binary", "added"),
        FileChange("d/new", "added", 2, 0),
        FileChange("gone", "deleted", 0, 3),
        FileChange("kept", "modified", 2, 1),
    ]


async def test_what_a_check_writes_is_not_listed_and_makes_nothing_stale(project):
    found = await receipt(project, FIX, UNIT, "python -m pytest --junitxml=out/r.xml | tee log.txt", "rm log.txt")
    assert (found.verdict, [file.path for file in found.files]) == ("verified", ["a.py"])
    assert [check.stale for check in found.checks] == [False, False]


async def test_an_edit_by_the_user_makes_a_check_stale_but_is_not_listed(project):
    found = await receipt(project, FIX, UNIT, lambda _request: (project.write("mine"), "Done.")[1])
    assert (found.verdict, found.checks[0].stale, len(found.files)) == ("verified", True, 1)
    assert not found.checks[1].stale


async def test_a_later_change_to_an_ignored_file_makes_a_check_stale(project):
    project.write(".gitignore", "local.*\n")
    assert (await receipt(project, FIX, UNIT, "echo 1 > local.cfg")).checks[0].stale


async def test_other_commands_on_the_finished_work_are_listed(project):
    found = await receipt(project, "python -c 1", FIX, "python -B a.py", "ls")
    assert (found.verdict, [ran.command for ran in found.exercised]) == ("unverified", ["python -B a.py"])


async def test_refusals_are_listed_and_the_receipt_can_be_shown_again(project):
    assert (await receipt(project, "touch b", mode="default")).refused == ["bash touch b"]
    await receipt(project, FIX, latest=True)
    assert "added     a.py  +1 -0" in (await project.turn(prompt="/receipt", latest=True)).text
    assert "refused" in (await project.turn(prompt="/receipt 2", latest=True)).text
    assert (await project.turn(prompt="/receipt")).status == "usage"


async def test_a_failure_goes_back_three_times_and_then_the_turn_fails(project):
    result = await project.turn(verify="echo saw-$((6*7)); exit 9", mode="default")
    assert (result.exit_code, result.receipt.verdict, len(project.model.requests)) == (3, "failed", 4)
    assert project.model.seen.count("saw-42") == 3


async def test_a_repair_is_verified_and_answers_for_the_models_own_failed_run(project):
    result = await project.turn(bash(f"{UNIT} test_a"), "Done.", FIX, "Fixed.", verify=UNIT)
    assert (result.exit_code, result.receipt.verdict) == (0, "verified")


async def test_a_pipe_in_the_verify_command_hides_no_failure(project):
    result = await project.turn(verify=f"{UNIT} 2>&1 | tail -1")
    assert (result.exit_code, result.receipt.checks[-1].exit) == (3, 1)


async def test_the_verify_command_ignores_where_the_model_went(project):
    found = await receipt(project, FIX, "mkdir d; cd d; export A=1", verify='test -f a.py -a -z "$A"')
    assert found.verdict == "verified"


async def test_a_changed_verify_script_verifies_nothing(project):
    project.write("check.sh", "exit 1\n")
    [weakened] = (await receipt(project, "echo true > check.sh", verify="sh ./check.sh")).weakened
    assert weakened.startswith("check.sh failed before")


async def test_a_verify_command_has_a_deadline(project):
    result = await project.turn(verify="sleep 60", verify_timeout=0.05)
    assert (result.exit_code, result.receipt.checks[-1].exit) == (3, 124)


async def test_verify_in_config_runs_only_if_files_changed(project):
    project.config('verify = "test -f a.py"')
    assert (await receipt(project, "python -c 1")).checks == []
    assert (await receipt(project, FIX)).verdict == "verified"


async def test_the_verify_command_can_be_set_run_and_switched_off(project):
    async with project.session() as session:
        assert (await session.prompt("/verify")).status == "usage"
        await session.prompt("/verify false")
        assert (await session.prompt("/verify")).receipt.verdict == "failed"
        await session.prompt("/verify off")
        assert (await session.prompt("Hello.")).status == "done"


async def test_a_subagent_in_a_copy_gets_a_receipt_of_its_own(project, tmp_path):
    results = []

    async def attempt(session, _args):
        snapshots = observer_of(session).snapshots
        await snapshots.materialise(await snapshots.capture(), tmp_path / "copy")
        async with child(session, Role("one"), root=tmp_path / "copy", settings={"verify": UNIT}) as helper:
            results.append(await helper.prompt("Fix it.", typed=False))

    project.model.will(FIX)
    async with project.session() as session:
        session.registry.commands["attempt"] = Command("attempt", "", attempt)
        assert (await session.prompt("/attempt")).receipt.verdict == "unchanged"
    assert (results[0].receipt.verdict, results[0].receipt.files) == ("verified", [FileChange("a.py", "added", 1, 0)])


async def test_a_verify_command_that_runs_no_test_passes_and_the_reason_says_so(project):
    project.write("test_a.py", TEST.replace("    def test", "    @unittest.skip('later')\n    def test"))
    project.write("a.py", "n = 1\n")
    found = await receipt(project, "echo 'n = 2' > a.py", verify=UNIT)
    assert (found.verdict, found.reason) == ("tested", f"`{UNIT}` passes, but it ran no tests")
