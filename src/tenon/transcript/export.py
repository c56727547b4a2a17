"""A conversation as a document: Markdown for people, and JSON with every entry for programs."""

import time
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from tenon.core.details import Diff, Markdown, Ran, as_text
from tenon.core.events import Attached, Entered, Event, Notice, Prompted, Replied, Result, Shown, ToolFinished
from tenon.core.receipt import describe
from tenon.core.text import fenced, printable
from tenon.evidence.undone import undone_turns
from tenon.store.conversations import Conversation
from tenon.store.log import Log
from tenon.transcript.replay import find_image, replay
from tenon.transcript.wire import SCHEMA, to_json


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def about(c: Conversation) -> dict[str, Any]:
    created, updated = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(t)) for t in (c.created, c.updated))
    return {"id": c.id, "name": c.name, "title": c.title, "project": c.project, "created": created, "updated": updated}


def as_data(log: Log) -> dict[str, Any]:
    return {"schema": SCHEMA, **about(log.conversation), "entries": list(log.dump())}


def as_json(log: Log) -> str:
    return msgspec.json.format(to_json(as_data(log)))


def as_markdown(log: Log) -> str:
    return printable("\n\n".join(filter(None, _blocks(log))))


def _blocks(log: Log) -> Iterator[str]:
    conversation = log.conversation
    yield f"# Conversation {conversation.id}"
    yield fenced(f"{conversation.name or conversation.title}\n{conversation.project}\n{when(conversation.created)}")
    undone = undone_turns(log).turns
    entered = ""
    speaker = ""
    for event in _without_mentions_reads(replay(log)):
        if isinstance(event, Entered):
            entered = event.text
        for block in _of_event(log, event, entered, undone):
            now = "You" if isinstance(event, Entered | Prompted) and not event.agent else "Tenon"
            if now != speaker:
                yield f"## {now}"
            speaker = now
            yield block


def _without_mentions_reads(events: Iterable[Event]) -> Iterator[Event]:
    """A mention is read by a call, whose output then follows as an attachment. Only the attachment is written."""
    calls: list[ToolFinished] = []
    for event in events:
        if isinstance(event, ToolFinished):
            calls.append(event)
            continue
        attached = set(event.attachments) if isinstance(event, Prompted) else set()
        for call in calls:
            if not (call.id.startswith("action_") and attached & {call.title, f"$ {call.title}"}):
                yield call
        calls = []
        yield event
    yield from calls


def _of_event(log: Log, event: Event, entered: str, undone: list[int]) -> Iterator[str]:
    match event:
        case ToolFinished():
            yield from _call(event)
        case Notice(text, level):
            yield fenced(": ".join(filter(None, [event.agent, level if level != "info" else "", text])))
        case _ if event.agent:
            pass  # A subagent's words come back as the result of the call that started it.
        case Entered(text):
            yield text
        case Prompted(text, _, steer, contents):
            if steer or text != entered:
                yield text
            for attachment in contents:
                yield _attachment(log, attachment)
        case Replied(text) if text.strip():
            yield text.strip()
        case Shown(Markdown(text)):
            yield text.strip()
        case Shown(detail) if not entered.startswith("!"):  # The call before it has the output.
            yield fenced(as_text(detail), "diff" if isinstance(detail, Diff) else "")
        case Result(status, _, _, receipt, error, turn) if turn or error:
            head = f"turn {status}, and since undone" if turn in undone else f"turn {status}"
            lines = [line.text for line in describe(receipt)] if receipt else []
            yield fenced("\n".join(filter(None, [head, error, *lines])))


def _call(call: ToolFinished) -> Iterator[str]:
    detail = call.detail
    subject = detail.command if isinstance(detail, Ran) else call.title
    head = " ".join(filter(None, [call.agent and f"{call.agent}:", call.name, subject]))
    status = ", ".join(filter(None, [call.status if call.status != "ok" else "", call.summary]))
    if status:
        head += f" ({status})"
    if isinstance(detail, Diff):
        yield fenced(f"{head}\n{detail.text}", "diff")
    else:
        yield fenced(f"{head}\n{call.output}")
    if isinstance(detail, Ran) and detail.diff:
        yield fenced(detail.diff, "diff")


def _attachment(log: Log, attachment: Attached) -> str:
    block = fenced(f"attached {attachment.label}\n{attachment.text}")
    image = attachment.image and find_image(log, attachment.image)
    if not image:
        return block
    return f"{block}\n\n![](data:{image.media_type};base64,{b64encode(image.data).decode()})"
