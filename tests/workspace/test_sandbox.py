import asyncio
import shlex
import socket
import sys
from pathlib import Path

import pytest

from tenon.core.errors import ToolError
from tenon.workspace import bubblewrap
from tenon.workspace.seatbelt import Seatbelt
from tests.support.processes import open_shell
from tests.support.project import until

PYTHON = shlex.quote(sys.executable)
system = pytest.mark.system


@pytest.fixture
async def shell(project):
    project.commit()
    async with open_shell(project) as shell:
        yield shell


async def inside(shell, command):
    return await shell.run(command, sandboxed=True)


def connect(port):
    return f"echo >/dev/tcp/127.0.0.1/{port}"


@system
async def test_the_project_is_writable_and_git_and_the_rest_are_not(shell, project):
    assert (await inside(shell, "touch new; git status --short")).text == "?? new"
    for command in ("touch .git/hooks/pre-commit", "git add new", "mv .git old", "touch ~/made"):
        stopped = await inside(shell, command)
        assert stopped.ran.exit and "unsandboxed=true" in stopped.text, command
    assert not (Path.home() / "made").exists()


@system
async def test_a_nested_repository_and_a_worktree_are_guarded_too(project):
    project.commit()
    project.sh("git worktree add -q ../tree; git init -q ../tree/nested")
    project.root = project.root.parent / "tree"
    async with open_shell(project) as shell:
        assert (await inside(shell, "git branch --show-current")).text == "tree"
        for command in ("git branch other", "touch nested/.git/x", "echo >.git"):
            assert (await inside(shell, command)).ran.exit, command


@system
async def test_a_write_root_is_writable(project):
    (project.root.parent / "other").mkdir()
    async with open_shell(project, write_roots=["../other"]) as shell:
        await inside(shell, "echo hi >../other/file")
    assert project.read("../other/file") == "hi\n"


@system
async def test_temporary_files_and_caches_are_private(shell, project, tmp_path):
    project.write(Path.home() / ".cache/old")
    await inside(shell, f'echo kept >/tmp/{tmp_path.name}; mkdir -p "${{XDG_CACHE_HOME:-$HOME/.cache}}/new"')
    assert (await inside(shell, f"cat /tmp/{tmp_path.name}")).text == "kept"
    assert not Path("/tmp", tmp_path.name).exists() and not (Path.home() / ".cache/new").exists()
    await shell.close()
    assert not list((project.home / "sandbox").iterdir())


@system
async def test_credentials_are_hidden(shell, project, monkeypatch):
    for path in (Path.home() / ".ssh/id_test", Path.home() / ".netrc", project.home / "credentials.json"):
        project.write(path, "made-up-value")
    monkeypatch.setenv("SOME_TOKEN", "made-up-value")
    command = "cat ~/.ssh/id_test ~/.netrc $TENON_HOME/credentials.json; env"
    assert (await shell.run(command)).text.count("made-up-value") == 4
    assert "made-up-value" not in (await inside(shell, command)).text


@system
async def test_a_server_outside_cannot_be_reached(shell):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = connect(server.getsockname()[1])
        assert (await shell.run(command)).ran.exit == 0
        assert "has no network" in (await inside(shell, command)).text


@system
async def test_one_conversations_commands_share_a_loopback(shell, project):
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); time.sleep(60)"
    job = await shell.start(f'{PYTHON} -c "{serve}" >port', sandboxed=True)
    await until(lambda: project.read("port"))
    command = connect(int(project.read("port")))
    assert (await inside(shell, command)).ran.exit == 0
    async with open_shell(project) as another:
        assert (await inside(another, command)).ran.exit
    await job.end()
    assert (await inside(shell, command)).ran.exit


@system
async def test_a_child_left_behind_goes_on_as_a_job(shell, project):
    assert "job 1" in (await inside(shell, "(until [ -e go ]; do sleep 0.02; done; touch done) &")).text
    project.write("go")
    await until(lambda: project.read("done") is not None)


@system
async def test_state_and_statuses_work_inside_and_variables_stay_there(shell, project):
    await inside(shell, "mkdir sub; cd sub; export A=1")
    finished = await inside(shell, "echo $PWD $A; false | cat")
    assert finished.text.startswith(f"{project.root}/sub 1")
    assert [step.exit for step in finished.ran.steps] == [0, 1, 0]
    assert (await shell.run("echo ${A-none}")).text == "none"


@system
@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        (f"{PYTHON} -m pytest -q", {"test_a.py": "def test_a(tmp_path): (tmp_path / 'a').touch()"}, "1 passed"),
        (
            "npm test",
            {
                "package.json": '{"scripts": {"test": "node --test"}}',
                "a.test.js": "require('node:test')('a', () => {})",
            },
            "pass 1",
        ),
        (
            "cargo test",
            {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"', "src/lib.rs": "#[test]\nfn a() {}"},
            "1 passed",
        ),
    ],
    ids=["pytest", "npm", "cargo"],
)
async def test_the_usual_test_runners_work(shell, project, command, files, expected):
    for name, content in files.items():
        project.write(name, content)
    finished = await inside(shell, command)
    assert finished.ran.exit == 0 and expected in finished.text, finished.text


async def test_without_a_sandbox_the_command_does_not_run(shell, project, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", "/nowhere")
    assert "not installed" in bubblewrap.problem()
    with pytest.raises(ToolError, match="sandbox could not start"):
        await inside(shell, "echo >made")
    assert project.read("made") is None


def test_the_seatbelt_profile_denies_git_after_it_allows_the_project(project):
    project.commit()
    argv, _, _ = Seatbelt(project.root, project.home, []).wrap(["true"], project.root, {}, None)
    names = {path: name[2:] for name, _, path in (arg.partition("=") for arg in argv if arg.startswith("-DP"))}
    allowed = argv[2].index(f'file-write* (subpath (param "{names[str(project.root)]}"')
    assert argv[2].index(f'(deny file-write* (subpath (param "{names[str(project.root / ".git")]}"') > allowed
    assert str(project.root) not in argv[2]


@system
async def test_a_sandbox_that_is_closing_does_not_become_a_job(shell):
    async def several():
        return {(await inside(shell, "echo a")).text for _ in range(25)}

    assert await asyncio.gather(*(several() for _ in range(4))) == [{"a"}] * 4
