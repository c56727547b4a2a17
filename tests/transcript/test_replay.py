"""What was shown live is a function of the log."""

import asyncio
import random
import threading

import pytest
from msgspec.structs import replace

from tenon.core.events import Answer, Entered, Opened, Queue, Replied, Result, Shown, TextDelta, Undone
from tenon.core.messages import Attachment, Image
from tenon.core.records import Lasting
from tenon.evidence.undone import undone_turns
from tenon.frontends.common.sender import Sender
from tenon.transcript.export import as_markdown
from tenon.transcript.replay import replay
from tests.support.mocks.client import png
from tests.support.project import until
from tests.support.scripted import Failure, Reply, bash, call, use, write


def lasting(events):
    """Deltas are joined, and those of a text that its own `Replied` follows at once are left out."""
    kept = []
    for event in events:
        last = kept[-1] if kept else None
        if isinstance(event, TextDelta) and not event.agent:
            if isinstance(last, TextDelta) and last.reasoning == event.reasoning:
                event = replace(event, text=kept.pop().text + event.text)
            kept.append(event)
        elif isinstance(event, Replied):
            if last == TextDelta(event.text):
                kept.pop()
            kept += [event] if event.text else []
        elif isinstance(event, Lasting):
            kept.append(replace(event, data=None) if isinstance(event, Shown) else event)
    return kept


async def cut_into_a_reply(project, session, *, words, command, stop):
    """Run a turn whose reply pauses after its reasoning and these words, for a command, a stop or both."""
    go = threading.Event()

    def pieces():
        yield from words
        go.wait(60)
        yield "the rest."

    project.model.steps.clear()
    project.model.will(Reply(pieces(), reasoning="Half a thought "))
    start = len(project.events)
    turn = asyncio.create_task(session.prompt("Think."))
    last = TextDelta(words[-1]) if words else TextDelta("Half a thought ", reasoning=True)
    try:
        await until(lambda: last in project.events[start:])
        if command:
            await session.prompt(command)
        if stop:
            session.interrupt()
            await turn
    finally:
        go.set()
    await turn


def random_turn(chance, number):
    """A prompt, its attachments, and the model's replies."""
    name = f"f{number}.txt"
    return chance.choice(
        [
            ("Explain @a.txt", [], [Reply(["It is ", "short."], reasoning="Hmm.")]),
            ("See these", [Image("image/png", png().data, "shot.png"), Attachment("log", "boom")], ["Seen."]),
            ("Write it", [], [[call("read", path="a.txt"), write(name, "x\n")], "Written.", "Not run."]),
            ("Run it", [], [bash(f"echo y > {name}; exit 3"), "It failed.", "Yes."]),
            ("Ask a helper", [], [use("task", prompt="Look."), bash("cat a.txt"), "Found.", "It found it."]),
            ("Fail", [], [Failure(400, "no")]),
            ("!echo out; exit 2", [], []),
            ("/compact", [], ["A summary."]),
            *((command, [], []) for command in ("/undo", "/redo", "/status", "/bogus", "/checkpoint", "/mode default")),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
async def test_the_replayed_events_equal_the_live_ones(project, model, seed):
    chance = random.Random(seed)
    project.write("a.txt", "alpha\n")
    answers = [chance.choice([Answer("once"), Answer("once", "mind it"), Answer("no", "not that")]) for _ in range(50)]
    async with project.session(answers=answers, mode="default", verify=chance.choice([None, "true"])) as session:
        project.events.clear()
        await session.prompt("Start.")
        for number in range(8):
            if chance.random() < 0.25:
                words, command = chance.choice([[], ["First ", "words, "]]), chance.choice([None, "/status"])
                await cut_into_a_reply(project, session, words=words, command=command, stop=chance.random() < 0.5)
            text, parts, replies = random_turn(chance, number)
            model.steps.clear()
            model.will(*replies)
            await session.prompt(text, parts)
    live = list(project.events)
    async with project.session(latest=True) as session:
        assert lasting(replay(session.log)) == lasting(live)
        assert undone_turns(session.log) == [Undone([]), *(e for e in live if isinstance(e, Undone))][-1]


@pytest.mark.parametrize("words", [[], ["First ", "words, "]])
@pytest.mark.parametrize(("command", "stop"), [(None, True), ("/status", True), ("/status", False)])
async def test_a_reply_that_is_cut_into_replays_as_it_was_shown(project, model, words, command, stop):
    async with project.session() as session:
        project.events.clear()
        await cut_into_a_reply(project, session, words=words, command=command, stop=stop)
        assert lasting(replay(session.log)) == lasting(project.events)
        assert project.seen(Result)[-1].seconds > 0
    async with project.session(latest=True) as session:
        await session.prompt("Go on.")
    assert not stop or "Half a thought" not in str(model.requests[-1])


@pytest.mark.parametrize("command", ["/rewind 1", "/restore here", "/retry", "/fork"])
async def test_a_command_that_moves_the_conversation_keeps_its_line(project, command):
    async with project.session() as session:
        for text in "first", "/checkpoint here", "second":
            await session.prompt(text)
        project.events.clear()
        await session.prompt(command)
        live = lasting(project.events)
        assert live[0] == Entered(command) and lasting(replay(session.log))[-len(live) :] == live


async def test_a_turn_that_a_crash_ended_has_no_duration(project):
    async with project.session() as session:
        await session.prompt("first")
        session.recorder.begin_turn("second")
    async with project.session(latest=True) as session:
        assert [e.seconds is None for e in replay(session.log) if isinstance(e, Result)] == [False, True]


async def test_a_rewind_takes_its_prompts_out_of_the_transcript(project):
    async with project.session() as session:
        for text in "first", "second", "/rewind 1":
            await session.prompt(text)
        assert "first" in as_markdown(session.log) and "## You\n\nsecond" not in as_markdown(session.log)


async def test_an_export_is_whole_and_follows_an_undo_from_outside(project, model):
    project.write("crash.log", "boom\n")
    model.will(write("a.txt", "x\n"))
    async with project.session(answers=[Answer("once", "keep it short")], mode="default") as session:
        await session.prompt("Why? @crash.log", [Image("image/png", png().data, "shot.png")])
        await session.prompt("!echo $((6*7))-failed; exit 3")
    assert project.tenon("undo").returncode == 0
    text = project.tenon("sessions", "show", session.id).stdout
    for words in "boom", "shot.png", "data:image/png", "keep it short", "42-failed", "exit 3", "since undone":
        assert words in text
    assert text.count("boom") == 1


async def test_what_may_be_erased_later_is_not_kept(project):
    async with project.session() as session:
        for text in "Start.", "/remember The vault is under the stairs", "/memory", "/sessions list":
            await session.prompt(text)
        assert "stairs" not in str(list(session.log.dump()))


async def test_a_waiting_message_outlasts_a_restart_and_never_starts_by_itself(project, model):
    model.will(bash("touch began; sleep 100"))
    async with project.session() as session:
        sender = Sender(session)
        sender.send("Work.")
        await until(lambda: project.read("began") is not None)
        sender.send("steer it", [Attachment("log", "boom")])
        sender.send("afterwards", later=True)
        sender.send("never mind")
        sender.take_back(session.queue.messages[-1].id)
        session.interrupt()
        await sender.finished()
    project.events.clear()
    async with project.session(latest=True) as session:
        sender = Sender(session)
        sender.send("Something else.")
        await sender.finished()
        waiting = [(each.text, each.attachments, each.held) for each in project.seen(Queue)[-1].messages]
        assert waiting == [("steer it", ["log"], True), ("afterwards", [], True)]
        assert not any(words in model.seen + as_markdown(session.log) for words in ("steer it", "afterwards", "mind"))


async def test_what_is_typed_behind_clear_goes_to_the_new_conversation(project, model):
    async with project.session() as session:
        sender = Sender(session)
        for text in "old words", "/clear", "new words":
            sender.send(text, later=True)
        await asyncio.wait_for(sender.finished(), 30)
        assert project.seen(Opened) and "new words" in model.seen and "old words" not in model.seen


async def test_a_conversation_keeps_its_model_and_mode_unless_it_is_told_otherwise(project, model, monkeypatch):
    project.config('model = "configured"\nmode = "auto-edit"\n')
    async with project.session(mode="default") as session:
        await session.prompt("Start.")
        await session.prompt("/mode plan")
    unset = {"latest": True, "model": None, "mode": None, "base_url": None}
    async with project.session(**unset) as session:
        assert (session.model_name, session.gate.mode) == ("scripted", "plan")
        assert (await session.prompt("Go on.")).status == "done"
    monkeypatch.setenv("TENON_MODE", "yolo")
    async with project.session(**unset | {"model": "other", "base_url": model.url}) as session:
        await session.prompt("Go on.")
        assert (session.model_name, session.gate.mode) == ("other", "yolo")
    monkeypatch.delenv("TENON_MODE")
    async with project.session(**unset) as session:
        assert session.gate.mode == "auto-edit" and "was in yolo mode" in project.notices
