import random

import pytest

from tenon.config.flags import Options
from tenon.core.errors import UsageError
from tenon.core.events import Replied, TextDelta, ToolFinished, ToolOutput
from tenon.frontends.web import feed, hub
from tenon.frontends.web.feed import Feed
from tests.support.scripted import write
from tests.support.web import EXTENSION, Tab, Web


def read_text(events):
    """The replies as a page puts them together."""
    replies, partial = [], ""
    for event in events:
        if event["type"] == "delta":
            partial += event["text"]
        elif event["type"] == "reply":
            replies, partial = [*replies, event["text"]], ""
    return replies, partial


async def test_followers_that_ask_at_any_moment_lose_nothing_and_double_nothing(project):
    chance = random.Random(1)
    async with project.session() as session:
        events, followers = Feed(session), [{"cursor": "", "events": []} for _ in range(5)]
        replies, partial = [], ""
        for number in range(600):
            if chance.random() < 0.1:
                session.emit(Replied(partial))
                replies, partial = [*replies, partial], ""
            else:
                session.emit(TextDelta(f"{number} "))
                partial += f"{number} "
            follower = chance.choice(followers)
            batch = events.after("" if chance.random() < 0.05 else follower["cursor"])
            follower.update(batch, events=([] if batch["reset"] else follower["events"]) + batch["events"])
            assert read_text(follower["events"]) == (replies, partial)
        for cursor in "other.3", f"{events.id}.", f"{events.id}.99999", f"{events.id}.{'9' * 5000}":
            assert events.after(cursor)["reset"]


async def test_a_feed_stays_small(project, monkeypatch):
    async with project.session() as session:
        events = Feed(session)
        for number in range(5000):
            session.emit(ToolOutput("c1", f"\x1b[32m{number:>99}\x1b[0m\n"))
        output = "".join(event["text"] for event in events.after("")["events"] if event["type"] == "tool_output")
        assert output.endswith(" 4999\n") and len(output) < 2 * feed.MAX_LIVE_CHARACTERS
        session.emit(ToolFinished("c1", "bash", "", "ok", "", "all of it"))
        assert [event["type"] for event in events.after("")["events"]] == ["queue", "undone", "status", "tool_end"]

        monkeypatch.setattr(feed, "MAX_EVENTS", 0)
        monkeypatch.setattr(feed, "REPLAYED_TURNS", 1)
        await session.prompt("One")
        cursor = events.after("")["cursor"]
        await session.prompt("Two")
        batch = events.after(cursor)
        assert batch["reset"] and batch["earlier"] and batch["events"][0]["text"] == "Two"


def test_a_second_tab_sees_the_question_answers_it_and_follows_a_change_of_conversation(web, project):
    project.model.will(write("a.txt", "A"))
    first = web.chat()
    first.send("prompt", text="Write it")
    question = first.until("question")
    second = Tab(web, first.id)
    assert second.until("question") == question
    assert web.call("GET", "/sessions")["sessions"][0]["state"] == "waiting"
    assert "at work" in web.refusal("DELETE", f"/sessions/{first.id}")
    second.send("answer", id=question["id"], choice="once")
    assert first.until("result") == second.until("result")
    assert project.read("a.txt") == "A"

    old = first.id
    first.say("/clear")
    assert second.poll()["reset"] and second.id == first.id != old
    assert not Tab(web, old).poll()["open"]


def test_a_conversation_passes_between_a_terminal_and_the_page(web, project):
    project.tenon("run", "From the terminal", *project.model_flags)
    reader = Tab(web, web.call("GET", "/sessions")["sessions"][0]["id"])
    assert reader.until("prompt")["text"] == "From the terminal"

    tab = web.chat(resume=reader.id)
    tab.until("result")
    tab.say(f"From the page, whose token is {web.token}")
    assert "From the terminal" in project.model.seen and web.token not in project.model.seen
    assert "open in another Tenon" in project.tenon("run", "Too soon", "--continue", *project.model_flags).stderr

    web.call("POST", f"/sessions/{tab.id}/close")
    assert project.tenon("run", "Back again", "--continue", *project.model_flags).returncode == 0
    assert not reader.poll()["open"]
    assert [event["text"] for event in reader.events if event["type"] == "prompt"][2] == "Back again"


def test_trust_is_asked_for_in_the_page_and_the_flag_covers_only_its_own_project(project, tmp_path):
    other = tmp_path.resolve() / "other"
    for root in project.root, other:
        project.write(root / ".tenon/config.toml", 'mode = "yolo"')
    project.tenon("run", "Elsewhere", "--cwd", str(other), *project.model_flags)
    web = Web(project, "--trust-project")
    assert web.chat().until("status")["mode"] == "yolo"

    wanted = {"resume": web.call("GET", "/sessions")["sessions"][0]["id"]}
    question = web.call("POST", "/sessions", wanted)["question"]
    assert str(other) in question["text"]
    assert "question" in web.call("POST", "/sessions", wanted | {"answer": {"id": "stale", "choice": "once"}})
    assert web.chat(**wanted, answer={"id": question["id"], "choice": "no"}).until("status")["mode"] == "default"

    wanted["fork"] = True
    assert "id" in web.call("POST", "/sessions", wanted)
    project.write(other / ".tenon/config.toml", 'mode = "plan"')
    answer = {"id": web.call("POST", "/sessions", wanted)["question"]["id"], "choice": "once"}
    assert web.chat(**wanted, answer=answer).until("status")["mode"] == "plan"


async def test_idle_conversations_make_room_and_busy_ones_do_not(project, monkeypatch):
    monkeypatch.setattr(hub, "MAX_OPEN", 2)
    place = hub.Hub(Options(project.root, {"model": "scripted", "base_url": project.model.url}))
    try:
        spoken, _empty = [await place.start(None, False, None) for _ in range(2)]
        await spoken.session.prompt("Hello")
        third = await place.start(None, False, None)
        assert place.open == [spoken, third]
        for live in place.open:
            await live.session.workspace.shell.start("sleep 60")
        with pytest.raises(UsageError, match="at work already"):
            await place.start(None, False, None)
    finally:
        await place.close()


def test_attached_files_are_read_as_people_save_them(web):
    def attach(data):
        return web.call("POST", "/attachments?name=f", data)["attachments"][0]

    for data in "é\nb\n".encode(), "é\r\nb\r\n".encode("utf-8-sig"), "é\r\nb\r\n".encode("utf-16"):
        assert attach(data)["text"] == "é\nb\n"
    picture = (EXTENSION / "icon.png").read_bytes()
    assert attach(picture)["media_type"] == "image/png"
    for data, cause in {picture[:40]: "damaged", b"\0\1": "neither", b"caf\xe9": "UTF-8", b"a" * 2**20: "@"}.items():
        assert cause in web.refusal("POST", "/attachments?name=f", data)
