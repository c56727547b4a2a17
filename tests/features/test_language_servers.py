"""Against real servers. They lie on TEST_SERVERS_PATH, so that no other test starts one."""

import os
import sys

import pytest

from tenon.core.events import Notice
from tenon.features.language_servers import watching
from tests.support.scripted import edit, use, write

pytestmark = pytest.mark.system

PYTHON = {
    "shapes.py": "def area(side: int) -> int:\n    return side * side\n",
    "main.py": "from shapes import area\n\nold: int = 'wrong before'\nprint('é😀', area(2))\n",
}
PROJECTS = {
    "pyright": (PYTHON, edit("shapes.py", "side: int", "side: int, depth: int"), "main.py:4"),
    "ty": (PYTHON, edit("shapes.py", "side: int", "side: int, depth: int"), "main.py:4"),
    "typescript": (
        {
            "shapes.ts": "export function area(side: number) {\n  return side * side;\n}\n",
            "main.ts": "import { area } from './shapes';\n\nconst old: number = 'wrong before';\n['é😀', area(2)];\n",
            "tsconfig.json": "{}",
        },
        edit("shapes.ts", "side: number", "side: number, depth: number"),
        "main.ts:4",
    ),
    "gopls": (
        {
            "shapes.go": "package main\n\nfunc area(side int) int { return side * side }\n",
            "main.go": 'package main\n\nfunc main() {\n\tprintln("é😀", area(2))\n}\n',
            "go.mod": "module shapes\n\ngo 1.19\n",
        },
        edit("shapes.go", "side int", "side, depth int"),
        "main.go:4",
    ),
}


def prepare(project, monkeypatch, server):
    monkeypatch.setenv("PATH", f"{os.environ.get('TEST_SERVERS_PATH', '')}:{os.environ['PATH']}")
    monkeypatch.setattr(watching, "WAIT_SECONDS", 90)
    project.config("[language_servers.pyright]\ncommand = []\n" if server == "ty" else "")
    files, change, place = PROJECTS[server]
    for name, text in files.items():
        project.write(name, text)
    return change, place


@pytest.mark.parametrize("server", PROJECTS)
async def test_the_model_gets_the_errors_that_it_caused_in_another_file(project, model, monkeypatch, server):
    change, place = prepare(project, monkeypatch, server)
    await project.turn(change, test_reminder=False)
    report = model.seen.partition("new errors after your edits:\n")[2].splitlines()
    assert [line.partition(": ")[0] for line in report] == [place], project.notices


@pytest.mark.parametrize("server", PROJECTS)
async def test_a_symbol_is_described_and_renamed_and_undo_takes_that_back(project, model, monkeypatch, server):
    _, place = prepare(project, monkeypatch, server)
    name = place.partition(":")[0]
    before = project.read(name)
    await project.turn(use("symbol", name="area"), use("rename_symbol", name="area", to="surface"))
    assert "Defined at shapes." in model.results[0] and f"{place}: " in model.results[0]
    assert project.read(name) == before.replace("area", "surface")
    await project.turn(prompt="/undo")
    assert project.read(name) == before


async def test_a_qualified_name_renames_only_that_member(project, model, monkeypatch):
    prepare(project, monkeypatch, "ty")
    source = "class Box:\n    def size(self): ...\n\n\nclass Bag:\n    def size(self): ...\n\n\nBag.size(Bag())\n"
    project.write("things.py", source)
    await project.turn(use("rename_symbol", name="Bag.size", to="volume"))
    assert project.read("things.py") == source.replace("size", "volume").replace("volume", "size", 1), model.results


async def test_an_error_that_the_same_reply_mends_is_never_reported(project, model, monkeypatch):
    change, _ = prepare(project, monkeypatch, "ty")
    await project.turn([change, edit("main.py", "area(2)", "area(2, 3)")])
    assert "new errors" not in model.seen and not project.notices


async def test_a_rename_goes_through_the_gate(project, model, monkeypatch):
    prepare(project, monkeypatch, "ty")
    await project.turn(use("rename_symbol", name="area", to="surface"), mode="default")
    assert "Refused" in model.results[0] and project.read("shapes.py") == PYTHON["shapes.py"]


async def test_a_slow_server_holds_up_no_step_and_its_findings_follow(project, model, monkeypatch):
    change, _ = prepare(project, monkeypatch, "ty")
    monkeypatch.setattr(watching, "WAIT_SECONDS", 0)
    async with project.session() as session:
        model.will(change)
        await session.prompt("Add a depth.")
        assert "new errors" not in model.seen
        await session.state(watching.Unchecked).task
        await session.prompt("Go on.")
    assert "main.py:4" in model.seen


async def test_a_dead_server_is_reported_once(project):
    project.config(
        f'[language_servers.mine]\ncommand = ["{sys.executable}", "-c", ""]\nlanguages = {{ py = "python" }}'
    )
    result = await project.turn(write("a.py", "one = 1\n"), write("b.py", "two = 2\n"))
    assert result.status == "done"
    assert sum("mine is not working" in notice.text for notice in project.seen(Notice)) == 1


async def test_no_server_starts_in_a_project_that_waits_for_trust(project, model, monkeypatch):
    prepare(project, monkeypatch, "ty")
    project.write(".tenon/config.toml", "max_steps = 9\n")
    await project.turn(use("symbol", name="area"))
    assert "No language server" in model.results[0]
