import gc
import json
import re

import pytest

from tenon.core.events import Shown
from tenon.core.messages import ToolResult
from tests.support.scripted import Failure, Reply, call, use

INSTRUCTION = "Survey the tables. Never touch vendor/zlib."
NOTES = "## Goal\nSurvey.\n## Open work\nMore tables."


def serve(project, window, steps, *, summary=NOTES, says_window=True, talk=""):
    """A model that reads tables, on a server that refuses what does not fit its window."""
    for n in range(7):
        project.write(f"t{n}.txt", "".join(f"table {n} row {row} has a value\n" for row in range(120)))
    left = iter(range(steps))

    def answer(request):
        if (tokens := len(json.dumps(request)) // 4) > window:
            said = f"maximum context length is {window} tokens. You sent {tokens}" if says_window else "too long"
            return Failure(400, f"This model's {said}.", "context_length_exceeded")
        if not request.get("tools"):
            return summary
        n = next(left, None)
        return "Finished." if n is None else Reply([talk], [call("read", path=f"t{n % 7}.txt")])

    project.model.otherwise = answer


async def test_old_output_is_hidden_first_and_stays_readable(project, model):
    serve(project, 16_000, 16)
    result = await project.turn(prompt=INSTRUCTION, context_window=16_000)
    assert result.text == "Finished." and all(request.get("tools") for request in model.requests)
    assert project.notices.count("hid old tool output") == 1
    hidden = int(re.search(r'"id": (\d+)', model.results[0])[1])
    await project.turn(use("output", id=hidden), "Read.", latest=True)
    assert "table 0 row 119" in model.results[-1]


@pytest.mark.parametrize("says_window", [True, False])
async def test_the_window_is_learned_from_the_server(project, model, says_window):
    serve(project, 12_000, 40, says_window=says_window, talk="Thinking aloud. " * 100)
    assert (await project.turn(prompt=INSTRUCTION)).text == "Finished."
    assert INSTRUCTION in model.seen and NOTES in model.seen


@pytest.mark.parametrize("summary", ["", Failure(400, "I will not"), Reply(["No."], finish="content_filter")])
async def test_without_a_usable_summary_the_steps_are_listed(project, model, summary):
    serve(project, 12_000, 30, summary=summary, talk="Thinking aloud. " * 100)
    assert (await project.turn(prompt=INSTRUCTION, context_window=12_000)).text == "Finished."
    assert INSTRUCTION in model.seen and "## Latest steps" in model.seen


async def test_a_bad_key_during_a_summary_is_not_retried(project, model):
    serve(project, 12_000, 30, summary=Failure(401, "Incorrect API key"), talk="Thinking aloud. " * 100)
    assert (await project.turn(context_window=12_000)).status == "error"
    assert sum(not request.get("tools") for request in model.requests) == 1


async def test_parallel_results_past_the_window_do_not_end_the_conversation(project, model):
    serve(project, 6000, 0)
    result = await project.turn([call("read", path=f"t{n}.txt") for n in range(7)], context_window=6000)
    assert result.text == "Finished." and "Hidden" in model.results[0] and "table 6 row 3" in model.results[-1]


async def test_a_prompt_past_the_window_is_refused_and_the_next_one_works(project, model):
    serve(project, 8000, 0)
    async with project.session(context_window=8000) as session:
        assert "attach less" in (await session.prompt("word " * 9000)).error
        assert (await session.prompt("Never mind.")).text == "Finished."


async def test_compact_drop_and_context(project, model):
    project.write("big.txt", "plum " * 2000)
    async with project.session(context_window=50_000) as session:
        model.will("Long answer. " * 300)
        await session.prompt("No commits. See @big.txt")
        await session.prompt("/context")
        assert project.seen(Shown)[-1].data["parts"]["attachments"] > 2000
        await session.prompt("/drop")
        await session.prompt("Next.")
        assert "plum" not in model.seen and "Long answer." in model.seen
        model.will(NOTES)
        await session.prompt("/compact the tables")
        assert "the tables" in model.seen
        await session.prompt("Go on.")
    assert "No commits." in model.seen and NOTES in model.seen and "Long answer." not in model.seen


async def test_two_thousand_steps_keep_the_instruction_and_hold_no_more_in_memory(project, model):
    serve(project, 16_000, 2000)
    answer, alive = model.otherwise, []

    def counting(request):
        model.requests[:-1] = []
        project.events.clear()
        if next(ticks) % 500 == 250:
            alive.append(sum(isinstance(o, ToolResult) for o in gc.get_objects()))
        return answer(request)

    ticks, model.otherwise = iter(range(10_000)), counting
    async with project.session(context_window=16_000) as session:
        assert (await session.prompt(INSTRUCTION)).text == "Finished."
        assert sum(1 for _ in session.log.read(ToolResult)) == 2000
    assert INSTRUCTION in model.seen and len(alive) >= 4 and max(alive) < 400
