import asyncio

import pytest

from tenon.core.errors import LimitReached
from tenon.core.model import ModelInfo, Usage
from tenon.engine.requests import complete
from tenon.providers import prices
from tenon.providers.settings import ModelSettings
from tenon.store.database import Database
from tests.support.scripted import Reply, bash

PRICED = "[models.scripted]\ninput_price = 10.0\noutput_price = 100.0\ncache_read_price = 1.0\n"


def greedy(request):
    """A reply that uses every token that it is allowed."""
    cap = request.get("max_completion_tokens") or request["max_tokens"]
    return Reply(
        calls=[bash("true")] if request.get("tools") else (), usage={"prompt_tokens": 30, "completion_tokens": cap}
    )


async def test_an_unknown_cost_is_not_zero(project):
    assert (await project.turn()).usage.cost_usd is None


async def test_cached_tokens_are_charged_once(project):
    project.config(PRICED)
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}}
    result = await project.turn(Reply(["Hi."], usage=usage))
    assert result.usage == Usage(100, 900, 0, 10, pytest.approx(0.001 + 0.0009 + 0.001))


async def test_the_providers_own_figure_comes_first(project):
    project.config(PRICED)
    result = await project.turn(Reply(["Hi."], usage={"prompt_tokens": 1000, "completion_tokens": 10, "cost": 0.5}))
    assert result.usage.cost_usd == 0.5


async def test_a_budget_lowers_the_output_cap_and_then_stops_the_turn(project, model):
    project.config(PRICED + "max_output = 8192\n")
    model.otherwise = greedy
    result = await project.turn(budget=1)
    assert result.exit_code == 5 and len(model.requests) == 2 and 0.9 < result.usage.cost_usd <= 1


async def test_text_of_one_token_for_each_byte_stays_within_the_budget(project, model):
    def dense(request):
        prompt = sum(len(message["content"]) for message in request["messages"])
        return Reply(["Hi."], usage=greedy(request).usage | {"prompt_tokens": prompt})

    project.config(PRICED + "max_output = 8192\n")
    model.otherwise = dense
    async with project.session(budget=1) as session:
        await complete(session, "7" * 50_000, purpose="test")
        assert 0.99 < session.host.meter.spent <= 1


async def test_parallel_requests_share_one_budget(project, model):
    project.config(PRICED + "max_output = 8192\n")
    model.otherwise = greedy
    async with project.session(budget=2) as session:
        asked = [complete(session, "Hi.", purpose="test") for _ in range(8)]
        outcomes = await asyncio.gather(*asked, return_exceptions=True)
        assert 1.9 < session.host.meter.spent <= 2
    assert sum(isinstance(outcome, LimitReached) for outcome in outcomes) == 5


async def test_a_budget_without_a_price_gives_the_lines_to_add(project, model):
    result = await project.turn(budget=1)
    assert result.exit_code == 2 and '[models."scripted"]\ninput_price' in result.error and not model.requests


def test_the_table_prices_long_prompts_higher_and_is_asked_once(tmp_path):
    db, info = Database(tmp_path / "db"), ModelInfo("anthropic/claude-sonnet-4-5", "anthropic", "claude-sonnet-4-5")
    assert not prices.listing(db, ModelSettings(), info, quick=True).tiers
    listing = prices.listing(db, ModelSettings(), info)
    assert listing.cost(Usage(input=400_000)) > 4 * listing.cost(Usage(input=100_000)) > 0
    assert prices.listing(db, ModelSettings(), info, quick=True) == listing
