import pytest

from tenon.core.events import Shown
from tenon.core.tokens import text_tokens
from tenon.memory.store import Memory
from tests.support.project import KEY
from tests.support.scripted import bash, use, write


async def data(project, command, **options):
    result = await project.turn(prompt=command, **options)
    assert result.status == "done", result.error
    return project.seen(Shown)[-1].data


async def texts(project, command="/memory", **options):
    return [fact["text"] for fact in await data(project, command, **options)]


def system(request):
    return request["messages"][0]["content"]


async def test_what_the_model_saves_is_shown_and_opens_the_next_conversation(project, model):
    result = await project.turn(use("remember", fact="Invoices are stored in cents.", kind="decision"), mode="plan")
    assert result.status == "done" and "Invoices are stored in cents." in project.notices
    await project.turn(prompt="How are invoices stored?")
    assert "Invoices are stored in cents." in system(model.requests[-1])
    (fact,) = await data(project, "/memory")
    assert (fact["kind"], fact["scope"], fact["source"].split()[0]) == ("decision", "project", "conversation")


async def test_only_the_users_own_facts_reach_another_project(project, model):
    await project.turn(prompt="/remember The app's name is Wombat.")
    await project.turn(prompt="/remember --user I don't like emoji.")
    project.root = project.root.with_name("other")
    project.root.mkdir()
    await project.turn(use("recall", query="app name Wombat"))
    assert "I don't like emoji." in model.seen and "name is Wombat" not in model.seen


async def test_the_model_can_replace_a_fact_by_its_id(project, model):
    old = await data(project, "/remember Sessions are kept in Redis.")
    await project.turn(use("remember", fact="Sessions are kept in Postgres."))
    assert old["id"] in model.results[0]
    await project.turn(use("remember", fact="Sessions are kept in Postgres.", topic=old["id"]))
    assert await texts(project) == ["Sessions are kept in Postgres."]


async def test_the_opening_is_bounded_and_holds_the_most_relevant(project, model):
    await project.turn(prompt="/remember Refunds go through the ledger.")
    async with project.session() as session:
        for number in range(300):
            Memory(session.db).save(f"Filler number {number} " + "word " * 30, kind=("fact", "preference")[number % 2])
        await session.prompt("How do refunds work?")
    briefing = system(model.requests[-1]).partition("Memory from earlier")[2]
    assert "Refunds go through the ledger." in briefing and 1000 < text_tokens(briefing) <= 1500


async def test_later_facts_are_appended_once_and_the_prefix_holds(project, model):
    async with project.session() as session:
        await session.prompt("Hello.")
        await session.prompt("/remember Refunds go through the ledger.")
        id = project.seen(Shown)[-1].data["id"]
        await session.prompt("Go on.")
    await project.turn(prompt="And refunds?", latest=True)
    assert model.seen.count("Refunds go through the ledger.") == 1
    await project.turn(prompt=f"/forget {id}")
    await project.turn(prompt="Now?", latest=True)
    assert f"[{id}] no longer holds" in model.seen
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after["messages"][: len(before["messages"])] == before["messages"]


async def test_a_fact_about_a_file_is_flagged_once_it_changes(project, model):
    project.write("src/tax.py", "RATE = 19\n")
    await project.turn(prompt="/remember The rate lives in `src/tax.py`.")
    project.write("src/tax.py", "RATE = 19\n")
    assert not (await data(project, "/memory"))[0]["stale"]
    project.write("src/tax.py", "RATE = 21\n")
    await project.turn(prompt="What is the rate?")
    assert "stale: src/tax.py changed since" in model.seen


async def test_only_a_verified_turn_is_stored_as_proven(project, model):
    await project.turn(write("a.txt", "1"), "All tests pass!", prompt="Add the first file.")
    await project.turn(use("remember", fact="The tests pass.", kind="outcome"))
    await project.turn(write("b.txt", "1"), "It cures colds.", prompt="Add the second file.", verify="test -f b.txt")
    proven, claim = await data(project, "/memory")
    assert claim["evidence"] is None and "unverified claim" in (await project.turn(prompt="/memory")).text
    assert proven["text"] == "Request: Add the second file. → changed b.txt"
    assert [check.command for check in proven["evidence"].checks] == ["test -f b.txt"]


@pytest.mark.parametrize("secret", [KEY, "the password is hunter2"])
async def test_secrets_are_refused(project, model, secret):
    assert "looks like a secret" in (await project.turn(prompt=f"/remember Note that {secret}")).error
    await project.turn(use("remember", fact=f"Note that {secret}"))
    assert "looks like a secret" in model.results[0] and await texts(project) == []


async def test_recall_finds_past_conversations_until_they_are_deleted(project, model):
    await project.turn(bash("echo zebra-in-output"), "We chose retryWithBackoff.", prompt="What about zebras?")
    (first,) = await data(project, "/sessions")
    await project.turn(use("recall", query="backoff"), use("recall", query="output"))
    assert "We chose retryWithBackoff." in model.results[0] and "zebra-in" not in model.results[1]
    await project.turn(prompt=f"/sessions delete {first['id']}")
    await project.turn(use("recall", query="backoff"))
    assert "Nothing was found" in model.results[0]


async def test_clear_asks_first_and_spares_the_users_facts(project):
    await project.turn(prompt="/remember One.")
    await project.turn(prompt="/remember --user Two.")
    assert "--yes" in (await project.turn(prompt="/memory clear")).error
    await project.turn(prompt="/memory clear", answers=["no"])
    assert (await data(project, "/memory stats"))["facts"] == 2
    await project.turn(prompt="/memory clear", answers=["yes"])
    assert await texts(project) == ["Two."]


async def test_an_edit_keeps_the_old_words_as_history(project):
    old = await data(project, "/remember Tabs are fine.")
    await project.turn(prompt=f"/memory edit {old['id'][:5]} Tabs aren't fine.")
    assert await texts(project, "/memory search tab") == ["Tabs aren't fine."]
    assert "replaced by" in (await project.turn(prompt=f"/memory show {old['id']}")).text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("/remember", "TEXT is required"),
        ("/remember " + "x" * 2001, "over the limit"),
        ("/remember --kind wish Ponies.", "not one of preference"),
        ("/forget", "ID|PATH_OR_URL is required"),
        ("/forget abcdef", "no fact has the id"),
        ("/memory serch x", "Did you mean search"),
        ("/memory clear abcdef --yes", "too many arguments"),
        ("/memory --limit 0", "--limit takes"),
    ],
    ids=lambda value: value[:24],
)
async def test_wrong_use_is_explained(project, command, message):
    result = await project.turn(prompt=command)
    assert result.status == "usage" and message in result.error


@pytest.mark.system
async def test_semantic_search_finds_a_fact_that_shares_no_word(project):
    for fact in "Invoices are stored in cents.", "The mascot is a wombat.", "Deploys happen on Tuesdays.":
        await project.turn(prompt=f"/remember {fact}")
    assert await texts(project, "/memory search how is money represented") == []
    assert await texts(project, "/memory search how is money represented", semantic=True) == [
        "Invoices are stored in cents."
    ]
    assert (await texts(project, "/memory search --semantic wombat"))[0] == "The mascot is a wombat."


@pytest.mark.parametrize("text", ['Say "hi" in C:\\src\\x', "Run pytest -q --no-cov", "It's --user's\nown"])
async def test_a_fact_is_saved_as_it_was_typed(project, text):
    async with project.session() as session:
        for command in (f"/remember {text}", f"/memory add --topic 'a b' {text} --kind decision"):
            said = (await session.prompt(command)).text
            assert said.endswith(f"]: {text}")
        id = said.partition("[")[2][:10]
        assert id in (await session.prompt(f"/memory search {text} --limit 1")).text
        assert (await session.prompt(f"/memory edit {id} {text} too")).text.endswith(f"]: {text} too")


async def test_a_flag_is_neither_saved_as_a_fact_nor_passed_over(project):
    async with project.session() as session:
        for command in (
            "/remember --help",
            "/memory add --usr Tabs",
            "/memory add --all x",
            "/memory export --kind fact",
        ):
            assert (await session.prompt(command)).status == "usage"
        assert "Nothing is remembered" in (await session.prompt("/memory")).text


async def test_a_fact_replaces_only_a_related_one_and_says_so(project):
    for fact in ("The server is nginx.", "The server is slow.", "The deploy target is staging."):
        await project.turn(prompt=f"/remember {fact}")
    assert "staging" in (await project.turn(prompt="/remember The deploy target is production.")).text
    listed = (await project.turn(prompt="/memory list")).text
    assert [word in listed for word in ("nginx", "slow", "staging", "production")] == [True, True, False, True]
