import asyncio
import random
import threading

import pytest

from tenon.bundled.router.record import HALF_LIFE_SECONDS
from tenon.bundled.router.settings import TIERS
from tenon.bundled.router.tiers import tier_of
from tenon.core.events import Shown, Status
from tests.support import several
from tests.support.project import until
from tests.support.scripted import Failure, Reply, bash, write

SIMPLE, MEDIUM, COMPLEX = "What does a.py do?", "Fix the parser.", "Redesign the storage layer for concurrency."


def connect(project, more="", **prices):
    several.connect(project, more, first="router = true", **prices or {"top": 15, "mid": 4, "cheap": 0.4})


async def taker(project, prompt, *steps, **options):
    """The model that a prompt went to."""
    await project.turn(*steps, prompt=prompt, **several.FROM_CONFIG, **options)
    return project.model.requests[-1]["model"]


@pytest.mark.parametrize(
    ("prompt", "tier"),
    [
        ("Where is the config loaded?", "simple"),
        ("FIX THE TYPO IN README.md", "simple"),
        ("What is a deadlock?", "medium"),
        ("Why does the login test fail?", "medium"),
        ("Add a --json flag to the export command", "medium"),
        ("修复登录错误", "medium"),
        ("Find the root cause of the flaky upload test and fix it", "complex"),
        ("Update a.py, b.py, c.py and d.py to the new API", "complex"),
        ("Please:\r\n1. one\r\n2. two\r\n3. three\r\n4. four", "complex"),
        ("word " * 300, "complex"),
    ],
)
def test_prompts_are_sorted_by_their_words_and_size(prompt, tier):
    assert tier_of(prompt) == tier


def test_attachments_and_earlier_work_never_lower_a_tier():
    assert tier_of("Explain this", 50_000) == "medium"
    assert tier_of("yes, go ahead", previous="complex") == "complex"
    assert tier_of(SIMPLE, previous="complex") == "simple"
    rng, pieces = random.Random(8), ["what", "ok", "fix", "typo", "redesign", "a.py", "\n- ", "é", "?", "x" * 500]
    for _ in range(300):
        prompt = " ".join(rng.choices(pieces, k=rng.randrange(8)))
        assert TIERS.index(tier_of(prompt, 50_000, rng.choice(TIERS))) >= TIERS.index(tier_of(prompt))


async def test_the_cheapest_model_that_is_good_enough_takes_each_tier(project):
    connect(project)
    assert [await taker(project, prompt) for prompt in (SIMPLE, MEDIUM, COMPLEX)] == ["cheap", "mid", "top"]
    assert len(project.model.requests) == 3
    assert "router: simple → cheap (the cheapest that is good enough)" in project.notices
    assert await taker(project, "go on", latest=True) == "top"
    assert await taker(project, SIMPLE, router=False) == "top"


async def test_it_moves_away_from_a_model_whose_turns_fail_and_tries_it_again_later(project):
    connect(project)
    for number in range(2):
        assert await taker(project, MEDIUM, write("a.py", f"x = {number}\n"), verify="false") == "mid"
    assert await taker(project, MEDIUM) == "top"
    assert await taker(project, SIMPLE) == "cheap"
    await project.turn(prompt="/router stats", **several.FROM_CONFIG)
    stats = project.seen(Shown)[-1].data
    (mid,) = (row for row in stats if (row["tier"], row["model"]) == ("medium", "mid"))
    assert mid["turns"] == 2 and mid["score"] < 0.6
    async with project.session() as session:
        session.db.run("UPDATE router_records SET updated = updated - ?", HALF_LIFE_SECONDS)
    assert await taker(project, MEDIUM) == "mid"


async def test_errors_and_interrupts_count_against_a_model(project):
    connect(project)
    assert await taker(project, SIMPLE, Failure(400, "no")) == "cheap"
    release = threading.Event()
    project.model.will(lambda _: release.wait(30) and "Late.")
    async with project.session(**several.FROM_CONFIG) as session:
        turn = asyncio.create_task(session.prompt(SIMPLE))
        await until(lambda: len(project.model.requests) == 2)
        session.interrupt()
        assert (await turn).status == "interrupted"
    release.set()
    assert project.model.requests[-1]["model"] == "cheap"
    assert await taker(project, SIMPLE) == "mid"


async def test_a_missing_approval_is_not_the_models_fault(project):
    connect(project)
    for _ in range(3):
        assert await taker(project, MEDIUM, bash("touch x"), mode="default") == "mid"


async def test_verified_turns_earn_a_cheap_model_a_harder_tier(project):
    connect(project)
    for number in range(2):
        verify = f"test -f {number}.py"
        assert await taker(project, f"@cheap {MEDIUM}", write(f"{number}.py", "x = 1\n"), verify=verify) == "cheap"
    assert await taker(project, MEDIUM) == "cheap"


async def test_a_warm_cache_outweighs_a_small_saving(project):
    connect(project, top=15, mid=5)
    long = Reply(["Done."], usage={"prompt_tokens": 100_000, "completion_tokens": 10})
    project.model.will(long)
    async with project.session(**several.FROM_CONFIG) as session:
        await session.prompt(COMPLEX)
        await session.prompt(SIMPLE)
        assert "by losing the prompt cache" in project.notices
        session.db.run("UPDATE entries SET time = time - 3600")
        await session.prompt(SIMPLE)
    assert [request["model"] for request in project.model.requests] == ["top", "top", "mid"]


async def test_a_model_that_is_too_small_for_the_prompt_or_for_tools_is_passed_over(project):
    tiny = f'[models.tinyllama]\nbase_url = "{project.model.url}"\ninput_price = 0\noutput_price = 0\n'
    connect(project, f"context_window = 4000\n{tiny}")
    assert await taker(project, SIMPLE) == "cheap"
    assert await taker(project, f"What is {'x' * 15_000}?") == "mid"


async def test_model_pins_until_the_router_is_on_again(project):
    connect(project)
    async with project.session(**several.FROM_CONFIG) as session:
        for command, model, badge in (("/model mid", "mid", None), ("/router ON", "cheap", "cheap (auto)")):
            await session.prompt(command)
            await session.prompt(SIMPLE)
            assert project.model.requests[-1]["model"] == model
            assert project.seen(Status)[-1].badges.get("router") == badge
        assert "Prompts go to mid" in (await session.prompt("/router off")).text


async def test_a_tier_can_be_given_to_a_model_for_good(project):
    connect(project)
    async with project.session(**several.FROM_CONFIG) as session:
        assert "not one of simple, medium, complex" in (await session.prompt("/router set hard top")).error
        assert "unknown model" in (await session.prompt("/router set simple nope")).error
        assert "usage" in (await session.prompt("/router maybe")).error
        await session.prompt("/router set Simple top")
    assert await taker(project, SIMPLE) == "top"
    await project.turn(prompt="/router set simple auto")
    assert await taker(project, SIMPLE) == "cheap"
