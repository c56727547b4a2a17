import asyncio
import json
import random
import threading

import pytest

from tenon.agents.children import running
from tenon.bundled.panels import sources, votes
from tenon.core.events import Shown
from tenon.core.replies import json_in
from tests.support.pages import serving
from tests.support.project import until
from tests.support.scripted import Failure, bash, call, content_of, use, write
from tests.support.several import FROM_CONFIG, asked, connect, steps_done

DOWN = Failure(400, "this model is retired")


def panel(project, chair=DOWN, **replies):
    """Each model gives its reply, and `chair` answers the requests that offer no tools."""
    connect(project, **dict.fromkeys(replies, 1))

    def answer(request):
        step = replies[request["model"]] if request.get("tools") else chair
        return step(request) if callable(step) else step

    project.model.otherwise = answer


async def run(project, prompt, **options):
    return await project.turn(prompt=prompt, **FROM_CONFIG, **options)


async def test_a_council_answers_at_once_and_shows_the_majority_the_count_and_the_dissent(project):
    together = threading.Barrier(4, timeout=30)

    def when_all_are_asked(step):
        return lambda _: (together.wait(), step)[1]

    replies = {"a": "Spaces align.\nANSWER: spaces", "b": "Tabs adapt.\n**Answer:** Tabs", "c": "ANSWER: four blanks"}
    panel(project, '{"groups": [[1, 3], [2]]}', **{k: when_all_are_asked(v) for k, v in {**replies, "d": DOWN}.items()})
    result = await run(project, "/council Tabs or spaces, what's best?")
    majority, dissent, failed = result.text.split("## ")[1:]
    assert result.status == "done" and result.usage.cost_usd > 0
    assert "spaces — 2 of 3 (`a`, `c`)" in majority and "Spaces align." in majority
    assert "Tabs — 1 of 3 (`b`)" in dissent and "Tabs adapt." in dissent
    assert "`d`" in failed and "retired" in failed


async def test_a_chair_cannot_invent_votes(project):
    panel(project, '{"groups": [[1, 1, 1], [2]]}', a="ANSWER: red", b="ANSWER: blue")
    assert "## No majority" in (await run(project, "/council Which colour?")).text
    assert "compared by their wording" in project.notices


async def test_members_read_but_never_write_and_the_answer_can_be_followed_up(project):
    project.write("a.py", "LIMIT = 41\n")
    project.write("notes.txt", "mind the limit\n")
    tries = [call("read", path="a.py"), write("x", ""), bash("touch y")]
    panel(project, a=lambda request: "ANSWER: 41" if steps_done(request) else tries, b="It is 41.")
    assert "## Unanimous" in (await run(project, "/council What is the limit in @notes.txt ?")).text
    everything = json.dumps(project.model.requests)
    assert "LIMIT = 41" in everything and all("mind the limit" in asked(r) for r in project.model.requests)
    assert project.read("x") is None and project.read("y") is None
    await project.turn("Yes.", prompt="Sure?", latest=True, **FROM_CONFIG)
    assert "2 of 2" in project.model.seen
    await run(project, "/council And is that right?", latest=True)
    assert "User: Sure?" in asked(project.model.requests[-1])


async def test_a_council_in_which_everyone_fails_is_an_error_and_a_spent_budget_is_a_limit(project):
    panel(project, a=DOWN, b="")
    result = await run(project, "/council Why?")
    assert result.status == "error" and "retired" in result.error
    assert (await run(project, "/council Why?", budget=1e-7)).status == "limit"


async def test_small_models_get_the_bare_question(project):
    connect(project, **{"one-1b": 1, "two-1b": 1})
    project.model.will("The capital of France is Paris. It is large.", "Paris")
    result = await run(project, "/council What is the capital of France?")
    assert "2 of 2" in result.text and project.seen(Shown)[-1].data["majority"] == "Paris"
    assert [asked(request) for request in project.model.requests] == ["What is the capital of France?"] * 2


async def test_an_interrupt_stops_every_member(project):
    release = threading.Event()
    panel(project, a=lambda _: release.wait(30) and "Late.", b=lambda _: release.wait(30) and "Late.")
    async with project.session(**FROM_CONFIG) as session:
        turn = asyncio.create_task(session.prompt("/debate Tabs"))
        await until(lambda: len(project.model.requests) == 2)
        session.interrupt()
        assert (await turn).status == "interrupted" and not running(session)
    release.set()


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("/council", "usage: /council"),
        ("/council Why?", "--models a,a,a"),
        ("/council Why? --models a,nope", "unknown model 'nope'"),
        (f"/council Why? --models {'a,' * 17}", "at most 16"),
        ("/db Tabs --rounds 0", "from 1 to 10"),
        ("/debate --round 2 Tabs", "Did you mean --rounds?"),
        ("/research", "usage: /research"),
    ],
)
async def test_wrong_usage_costs_nothing(project, prompt, cause):
    panel(project, a="Never.")
    result = await run(project, prompt)
    assert result.status == "usage" and cause in result.error and not project.model.requests


async def test_each_round_of_a_debate_sees_the_last_and_a_failed_member_drops_out(project):
    def speaker(request):
        return f"{request['model']} said {asked(request).partition('This is ')[2][:7]}"

    summary = "## Agreed\n\nOne.\n\n## Not agreed\n\nTwo."
    panel(project, summary, a=speaker, b=speaker, c=lambda r: DOWN if "round 2 of" in asked(r) else speaker(r), d="No.")
    result = await run(project, "/debate --models a, b,c Tabs or spaces --rounds=3")
    *rounds, last = project.model.requests
    assert sorted(request["model"] for request in rounds) == list("aaabbbcc")
    assert "said round" not in asked(rounds[0])
    assert all(f"{who} said round 2" in asked(rounds[-1]) for who in "ab")
    assert all(text in asked(last) for text in ("a said round 3", "b said round 3", "c said round 1"))
    assert result.text.startswith(summary) and "`c`" in result.text


async def test_one_model_debates_itself_and_a_failed_summary_loses_nothing(project):
    panel(project, a=lambda request: "Against." if "different one" in asked(request) else "For.")
    result = await run(project, "/debate Tabs --rounds 1")
    assert all(text in result.text for text in ("could not be summed up", "For.", "Against."))


async def test_research_cites_only_what_was_opened(project):
    project.write("a.py", "LIMIT = 41\n")
    project.write("b.py", "LIMIT = 42\n")

    def researcher(request):
        if "Your part: doomed" in asked(request):
            return DOWN
        tries = [call("read", path="./a.py"), call("read", path="gone.py"), call("search", pattern="LIMIT")]
        return "It is 41." if steps_done(request) else [*tries, call("read", path="."), write("x", "")]

    def chair(request):
        if "Split the question" in content_of(request["messages"][0]):
            return '```json\n{"parts": ["the code", "doomed"]}\n```'
        return "41 [S1], not 42 (b.py:1) [S2]; see https://example.invalid/x.\n\n## Uncertain\n\nThe unit."

    panel(project, chair, a=researcher)
    result = await run(project, "/research What is the limit?")
    assert "It is 41." in project.model.seen
    assert project.seen(Shown)[-1].data == {"sources": ["a.py"], "struck": ["b.py", "S2", "https://example.invalid/x"]}
    assert "b.py" not in result.text and "example.invalid" not in result.text
    assert all(text in result.text for text in ("41 [S1]", "## Uncertain", "- [S1] `a.py`", "`researcher 2`"))
    assert project.read("x") is None


async def test_a_researcher_reaches_the_web_through_the_gate(project):
    with serving({"/doc": (200, {"Content-Type": "text/html"}, b"<p>The limit is 41.</p>")}) as site:
        fetches = [use("web_fetch", url=f"{site}/{name}") for name in ("doc", "gone")]
        answer = f"41, by {site}/doc and {site}/gone."
        panel(project, answer, a=lambda request: "Notes." if steps_done(request) else fetches)
        result = await run(project, "/research What is the limit?", mode="default")
        assert result.status == "blocked" and "cites nothing that was opened" in result.text
        with (project.home / "config.toml").open("a") as config:
            config.write('[permissions]\nallow = ["WebFetch(domain:127.0.0.1)"]\n')
        await run(project, "/research What is the limit?", mode="default")
    assert project.seen(Shown)[-1].data == {"sources": [f"{site}/doc"], "struck": [f"{site}/gone"]}


def test_citations_are_matched_as_people_write_them_and_code_is_left_alone():
    known = ["src/a.py", "https://x.test/wiki/A_(b)/"]
    kept = "`a.py:3-4`, ./src/a.py:9, [A](https://x.test/wiki/A_(b)#top), `http://localhost:1`\n```\nb.py:1 [S9]\n```"
    assert sources.check(kept, known) == sources.CheckedAnswer(kept, [0, 1], [])
    checked = sources.check("[B](https://x.test/b) [S0, S2] <https://y.test>", known)
    assert checked.text == f"B {sources.STRUCK} [S2] {sources.STRUCK}"


@pytest.mark.parametrize(
    ("question", "one", "other", "same"),
    [
        ("What is 7 times 8?", "56", "7 times 8 is **56**.", True),
        ("What is 7 times 8?", "56", "7 * 8 = 56", True),
        ("Which code means Not Found?", "404", 'The code that means "Not Found" is 404.', True),
        ("Which code means Not Found?", "404", "The code meaning Not Found is 404 Not Found.", True),
        ("Which code means Not Found?", "404", "The code is not 404.", False),
        ("Which command creates a copy?", "git clone", "A command to create a copy is `git clone`.", True),
        ("What is x?", "x = 1", "x != 1", False),
        ("Is it safe?", "Yes", "yes, because of the lock", True),
        ("Is it safe or not?", "safe", "not safe", False),
        ("Tabs or spaces?", "tabs, clearly", "spaces, clearly", False),
        ("Tabs or spaces?", "tabs", "spaces or tabs", False),
        ("Which language?", "C", "C++", False),
        ("What is x?", "1", "-1", False),
        ("Which option?", "A", "The", False),
    ],
)
def test_wording_joins_only_answers_that_surely_agree(question, one, other, same):
    assert (len(votes.group([one, other], question)) == 1) == same


def test_every_member_is_counted_once_whatever_is_said():
    rng, pieces = random.Random(8), ["ANSWER:", "yes", "no", "**", "\n", "the", "1.", "é", "`", "?"]
    for _ in range(300):
        cast = [votes.vote_of(" ".join(rng.choices(pieces, k=rng.randint(1, 6)))) for _ in range(5)]
        groups = votes.group(cast, rng.choice(pieces))
        sets = [rng.choices([1, 2, 3, True, "1"], k=rng.randrange(3)) for _ in range(rng.randrange(3))]
        assert sorted(index for group in votes.joined(groups, sets) or groups for index in group) == list(range(5))


def test_json_is_found_among_words():
    rng, noise = random.Random(8), ["{", "}", "```json\n", "words ", '{"a": 1} ', "[", "\r\n"]
    for _ in range(200):
        value = {"k": [{"x": "".join(rng.choices(noise, k=3))}]}
        assert json_in("".join(rng.choices(noise, k=4)) + json.dumps(value) + "\n```} Done.") == value
    assert json_in('{"a": ' * 5000) is None
