import os
import random
import subprocess

import pytest

from tenon.workspace import bash, running, tracing
from tests.support.processes import open_shell


@pytest.fixture
async def shell(project, monkeypatch):
    """`t N` is a program that exits with N."""
    project.write("bin/t", "#!/bin/sh\nexit $1\n").chmod(0o755)
    async with open_shell(project) as shell:
        await shell.run("export PATH=$PWD/bin:$PATH")
        yield shell


async def statuses(shell, script):
    steps = (await shell.run(script)).ran.steps
    return [(step.command.split()[1], step.exit) for step in steps if step.command.startswith("t ")]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("t 3", [3]),
        ("t 3 2>&1 | tail -5", [3]),
        ("t 3 || true", [3]),
        ("t 1 | t 2 | t 0; t 4", [1, 2, 0, 4]),
        ("t 1 && t 2; t 3", [1, 3]),
        ("! t 1", [1]),
        ("if t 1; then t 2; else t 3; fi", [1, 3]),
        ("(cd / && t 3) | cat", [3]),
        ("{ t 1; t 2; } 2>&1 | cat", [1, 2]),
        ("out=$(t 3); echo done", [3]),
        ("f() { t 3 | cat; }; f; t 0", [3, 0]),
        ("bash -c 't 3 | cat'; t 0", [3, 0]),
        ("set -euo pipefail; t 0; t 3 | cat; t 4", [0, 3]),
        ("t 3; exit 0", [3]),
        ("trap 'echo bye' EXIT; t 3", [3]),
        ("time t 3 | cat", [3]),
        ("t 3 <<EOF | cat\nt 4\nEOF", [3]),
        ("exec 3>&1 4>log; t 3 | t 0 | cat; t 1", [3, 0, 1]),
        ("echo t 3", []),
    ],
)
async def test_each_command_gets_its_own_status(shell, script, expected):
    assert await statuses(shell, script) == [(str(status), status) for status in expected]


async def test_no_status_is_ever_wrong_in_random_scripts(shell):
    generator = random.Random(7)
    numbers = iter(range(10_000))

    def script(depth):
        if not depth or generator.random() < 0.25:
            return f"t {generator.choice([0, 0, 1, 2, 3])} {next(numbers)}"
        shapes = "A; B,A && B,A || B,A | B,( A ),{ A; },{ A; } | B,if A; then B; fi,x=$( A ),for i in 1; do A; done"
        return generator.choice(shapes.split(",")).replace("A", script(depth - 1)).replace("B", script(depth - 1))

    seen = 0
    for text in (script(3) for _ in range(120)):
        found = await statuses(shell, text)
        assert all(int(asked) == status for asked, status in found), text
        seen += len(found)
    assert seen > 150


async def test_a_failure_that_a_pipe_hides_is_told(shell):
    finished = await shell.run("t 2 | tail -1")
    assert finished.ran.exit == 0
    assert finished.text == "[in a pipeline, `t 2` exited with 2]"
    assert finished.summary == "t 2 exited 2"


async def test_a_reader_that_stops_early_is_no_failure(shell):
    assert (await shell.run("yes | head -1")).text == "y"


async def test_a_command_that_was_cut_short_or_not_waited_for_has_no_status(shell):
    assert [step.command for step in (await shell.run("true; sleep 60", timeout=1)).ran.steps] == ["true"]
    assert ("3", 0) not in await statuses(shell, "t 3 & true; wait")


async def test_tracing_is_invisible(shell):
    script = "false | true; echo ${PIPESTATUS[@]}; : word; echo $_; false; echo $?; set -x; : traced"
    assert (await shell.run(script)).text.startswith("1 0\nword\n1\n+ : traced\n[in a pipeline")


async def test_a_long_loop_is_followed_only_so_far_and_says_so(shell, monkeypatch):
    for module in (running, tracing):
        monkeypatch.setattr(module, "MAX_TRACED_COMMANDS", 20)
    assert "not followed past 20 commands" in (await shell.run("for i in {1..50}; do :; done; export A=1")).text
    assert (await shell.run("echo $A")).text == "1"


@pytest.mark.parametrize(
    "script",
    [
        "t 3",
        "bin/t 0 'a; b' \"c | d\" {e,f} * ~",
        "no-such-program x",
        "echo é",
        "false",
        "sh -c 'kill -9 $$'",
        "env",
        "setsid false",
    ],
)
async def test_a_lone_command_gets_untraced_what_the_trace_would_give(shell, monkeypatch, script):
    assert tracing.is_lone(script, {})
    untraced = (await shell.run(script)).ran
    monkeypatch.setattr(running, "is_lone", lambda *_: False)
    traced = (await shell.run(script)).ran
    assert (untraced.exit, untraced.steps) == (traced.exit, traced.steps)


def test_nothing_that_may_change_the_shell_is_taken_for_a_lone_command():
    words = subprocess.check_output(["bash", "-c", "compgen -b -k"], text=True).split()
    assert {word for word in words if tracing.is_lone(f"{word} x", {})} == {
        "echo",
        "false",
        "pwd",
        "test",
        "true",
        "type",
    }
    assert not any(tracing.is_lone(script, {}) for script in ("A=1", "t ${A:=1}", 't "$(t 1)"', "'cd' x", "t\ncd x"))
    assert not any(tracing.is_lone("up", {name: "x"}) for name in ("BASH_ENV", "BASH_FUNC_up%%"))


async def test_strict_mode_and_control_characters_survive_tracing(shell):
    assert (await shell.run("set -euo pipefail; export A=$'a\\001\\177'\necho hello")).text == "hello"
    assert (await shell.run('echo "${#A}"; true')).text == "3"


def test_an_old_bash_is_passed_over_only_for_a_newer_one(tmp_path, monkeypatch):
    old = tmp_path / "bash"
    old.write_text("#!/bin/sh\necho 'GNU bash, version 3.2.57(1)-release'\n")
    old.chmod(0o755)
    usual = bash.find_bash()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert bash.find_bash() == (str(old) if bash.is_old(usual) else usual)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(bash, "_PACKAGE_MANAGERS", ())
    assert bash.find_bash() == str(old)


async def test_subshells_of_one_pipeline_keep_their_order_whichever_starts_first(shell):
    for _ in range(30):
        assert sorted(await statuses(shell, "{ t 1; } | { t 2; } | { t 3; }")) == [("1", 1), ("2", 2), ("3", 3)]
