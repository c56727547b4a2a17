"""Where commands are confined, /tmp is private to them. A path that the user types still means the machine's."""

import tempfile
from pathlib import Path

import pytest

from tests.support.scripted import bash


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        yield Path(name)


@pytest.mark.parametrize("command", ["/export", "/memory export"])
async def test_an_export_outlasts_the_sandbox(project, model, folder, command):
    model.will(bash(f"mkdir -p {folder} && touch {folder}/out.md"), "Done.")
    async with project.session(mode="auto") as session:
        await session.prompt("Hello.")
        assert (await session.prompt(f"{command} {folder}/out.md")).status == "done"
    assert (folder / "out.md").read_text()


async def test_a_mention_finds_the_machines_file_or_else_the_sandboxes(project, model, folder):
    (folder / "mine.txt").write_text("plum")
    model.will(bash(f"mkdir -p {folder} && printf 'dam%s' son > {folder}/made.txt"), "Done.")
    async with project.session(mode="auto") as session:
        await session.prompt("Hello.")
        await session.prompt(f"Compare @{folder}/mine.txt and @{folder}/made.txt")
    assert "plum" in str(model.requests[-1]) and "damson" in str(model.requests[-1])


async def test_commands_that_read_a_path_find_it(project, folder):
    (folder / "plum").mkdir()
    (folder / "plum/SKILL.md").write_text("---\nname: plum\ndescription: Picks plums.\n---\nPick.\n")
    assert (await project.turn(prompt=f"/skills validate {folder}/plum", mode="auto")).status == "done"
