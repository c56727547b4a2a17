import json

from tenon.core.events import Shown
from tests.support.scripted import Reply, bash

PRICED = "[models.scripted]\ninput_price = 1000.0\noutput_price = 0.0\n"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 250}}


async def test_usage_covers_the_conversation_and_stats_cover_them_all(project):
    project.config(PRICED)
    for latest in (False, False, True):
        await project.turn(Reply(["Hi."], usage=USAGE), latest=latest)
    text = (await project.turn(prompt="/tokens", latest=True)).text
    assert "$2.00" in text and "500 (25% of all input)" in text
    await project.turn(prompt="/fork", latest=True)
    assert "$3.00" in (await project.turn(prompt="/stats --days 2")).text
    stats = project.seen(Shown)[-1].data
    assert [(row["key"], row["requests"], row["cost_usd"]) for row in stats["by_model"]] == [("scripted", 3, 3.0)]
    assert stats["by_project"][0]["key"] == str(project.root)


async def test_a_budget_can_be_set_and_lifted(project, model):
    project.config(PRICED)
    async with project.session() as session:
        assert (await session.prompt("/budget lots")).status == "usage"
        await session.prompt("/budget $0.01")
        assert (await session.prompt("Hi.")).status == "limit" and not model.requests
        await session.prompt("/budget off")
        assert (await session.prompt("Hi.")).status == "done"


async def test_a_mistyped_budget_is_named_before_a_missing_price(project):
    assert "'lots' is not valid" in (await project.turn(prompt="/budget lots")).error
    assert "needs a price" in (await project.turn(prompt="/budget 1")).error


async def test_telemetry_holds_counts_and_no_content(project, tmp_path):
    await project.turn(bash("echo plum"), prompt="Say plum.", telemetry=str(tmp_path / "t.jsonl"))
    text = (tmp_path / "t.jsonl").read_text()
    tool, turn = map(json.loads, text.splitlines())
    assert (tool["tool"], turn["status"], turn["usage"]["output"]) == ("bash", "done", 40) and "plum" not in text
