import json

from tenon.core.events import Opened, Shown
from tests.support.scripted import bash


async def test_conversations_are_listed_shown_exported_and_deleted(project):
    await project.turn(bash("echo '```'"), "Echoed.", prompt="Echo a fence.", session="fence")
    async with project.session() as session:
        assert "Echo a fence." in (await session.prompt("/sessions")).text
        assert [row["name"] for row in project.seen(Shown)[-1].data] == ["fence"]
        shown = (await session.prompt("/sessions show fence")).text
        assert "Echoed." in shown and "````\nbash echo" in shown
        target = project.root / "out.json"
        await session.prompt(f"/sessions export fence {target}")
        assert "result" in [row["entry"]["kind"] for row in json.loads(target.read_text())["entries"]]
        assert "exists" in (await session.prompt(f"/sessions export fence {target}")).error
        await session.prompt("/sessions delete fence")
        assert "no conversation" in (await session.prompt("/sessions show fence")).error
        assert session.db.value("SELECT count(*) FROM entries") == 0


async def test_save_clear_load_and_fork(project, model):
    async with project.session(answers=[lambda question: question.choices[0].id]) as session:
        await session.prompt("The port is 8443.")
        await session.prompt("/save ports")
        await session.prompt("/clear")
        await session.prompt("Fresh.")
        assert "8443" not in model.seen
        await session.prompt("/load")
        await session.prompt("/fork copy")
        await session.prompt("Only in the copy.")
        assert "8443" in model.seen
        await session.prompt("/load ports")
        await session.prompt("Back.")
        assert "8443" in model.seen and "Only in the copy." not in model.seen
    assert len(project.seen(Opened)) == 4


async def test_a_conversation_follows_a_renamed_project(project, model):
    async with project.session() as session:
        await session.prompt("The port is 8443.")
    project.root = project.root.rename(project.root.with_name("renamed"))
    await project.turn(resume=session.id)
    await project.turn(latest=True)
    assert "8443" in model.seen
