from tenon.core.details import Todo, Todos
from tenon.core.events import ToolFinished
from tenon.core.records import Compaction
from tests.support.scripted import use

PLAN = [{"text": "Find it", "status": "done"}, {"text": "Mend the kiln"}]


async def test_the_plan_is_shown_and_survives_a_resume(project, model):
    await project.turn(use("todo", items=PLAN), use("todo", items=[{"text": " "}]))
    assert project.seen(ToolFinished)[0].detail == Todos([Todo("Find it", "done"), Todo("Mend the kiln")])
    assert model.results[0] == "1 of 2 done." and "Give at most" in model.results[1]
    assert "Mend the kiln" in (await project.turn(prompt="/todo", latest=True)).text


async def test_an_open_plan_is_given_back_once_after_a_compaction(project, model):
    model.will(use("todo", items=PLAN))
    async with project.session() as session:
        await session.prompt("Plan.")
        session.history.compact(Compaction("So far, little.", keep_from=session.log.head + 1))
        await session.prompt("Go on.")
        await session.prompt("And on.")
    assert model.seen.count("Mend the kiln") == 1
