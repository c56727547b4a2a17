import subprocess
import sys

import pytest

from tenon.core.events import Answer
from tests.support.scripted import use

ANSWER = "Run:\n```sh\nls\n```\nthen\n~~~python\nprint(1)\nprint(2)\n~~~\n"


async def test_help_lists_every_command_and_explains_one(project):
    async with project.session() as session:
        listing = (await session.prompt("/?")).text
        assert all(command.help in listing for command in session.registry.commands.values())
        assert "/copy [list | N]" in (await session.prompt("/h /cp")).text
        assert "Did you mean /version?" in (await session.prompt("/help verison")).error


@pytest.mark.parametrize("short", ["?", "h", "cls", "st", "tok", "v", "m", "t", "cp", "settings"])
async def test_short_forms_exist(project, short):
    async with project.session() as session:
        assert session.registry.command(short)


async def test_status_shows_what_was_spent(project):
    async with project.session(context_window=50_000) as session:
        await session.prompt("hello")
        text = (await session.prompt("/status")).text
    assert all(fact in text for fact in ("scripted", "yolo", session.id, "of 50,000 tokens", "20 out"))


async def test_config_saves_a_value_keeps_comments_and_takes_effect(project):
    file = project.config("# mine\nmax_steps = 9\n")
    async with project.session() as session:
        await session.prompt("/config verify make test")
        await session.prompt("/settings Max-Steps = 12")
        assert (session.settings.verify, session.settings.max_steps) == ("make test", 12)
        assert "your config" in (await session.prompt("/config verify")).text
        await session.prompt("/config unset verify")
        assert session.settings.verify is None
    assert file.read_text() == "# mine\nmax_steps = 12\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("/config max_step 3", "Did you mean max_steps?"),
        ("/config max_steps many", "'many' is not valid"),
        ("/theme pink", "auto, dark, light"),
    ],
)
async def test_a_wrong_setting_is_refused_and_nothing_is_saved(project, command, cause):
    result = await project.turn(prompt=command)
    assert result.status == "usage" and cause in result.error
    assert not (project.home / "config.toml").exists()


async def test_config_never_shows_what_a_table_holds(project):
    project.config('[models."mine"]\nbase_url = "http://127.0.0.1:1/hidden-token"\n')
    text = (await project.turn(prompt="/config")).text
    assert "mine" in text and "hidden-token" not in text
    await project.turn(prompt="/config index.max_file_kb 5")
    assert "max_file_kb = 5" in (await project.turn(prompt="/config index")).text


async def test_copy_numbers_code_blocks_and_gives_one_to_the_clipboard_program(project, monkeypatch):
    program = project.write("../bin/wl-copy", f"#!/bin/sh\ncat > {project.root}/clipboard\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent.resolve()), prepend=":")
    monkeypatch.setenv("WAYLAND_DISPLAY", "test")
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    project.model.will(ANSWER)
    async with project.session() as session:
        assert "no answer to copy" in (await session.prompt("/copy")).error
        await session.prompt("how?")
        assert "2  python    2 lines" in (await session.prompt("/copy list")).text
        assert "has 2 code blocks" in (await session.prompt("/copy 3")).error
        await session.prompt("/copy 2")
        assert project.read("clipboard") == "print(1)\nprint(2)"
        await session.prompt("/copy")
        assert project.read("clipboard") == ANSWER.strip()


@pytest.mark.parametrize(
    ("answers", "told"), [(None, "Nobody is here"), ([Answer()], "chose not to answer"), (["2"], "answered: b")]
)
async def test_ask_user_always_lets_the_model_go_on(project, answers, told):
    result = await project.turn(use("ask_user", question="Which?", choices=["a", "b"]), answers=answers)
    assert result.status == "done" and told in project.model.results[0]


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
def test_output_that_cannot_be_written_is_a_plain_error(project, redirection):
    command = f"{sys.executable} -m tenon run Hello {' '.join(project.model_flags)} {redirection}"
    done = subprocess.run(command, shell=True, cwd=project.root, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert done.returncode and b"output" in done.stderr and b"Traceback" not in done.stderr


async def test_copy_gives_wsls_clipboard_utf_16(project, monkeypatch):
    program = project.write("../bin/clip.exe", f"#!/bin/sh\ncat > {project.root}/clipboard\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent.resolve()), prepend=":")
    monkeypatch.setenv("WSL_DISTRO_NAME", "Debian")
    project.model.will("Déjà vu.")
    async with project.session() as session:
        await session.prompt("Say it.")
        assert (await session.prompt("/copy")).error is None
    assert (project.root / "clipboard").read_text("utf-16") == "Déjà vu."
