"""Requests to the model: one for an attempt at a change, or plain chat for a question."""

import asyncio
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from tenon.core.events import Replied
from tenon.core.messages import Assistant, Message, Text, User
from tenon.core.model import Request
from tenon.core.text import clip, fenced
from tenon.core.tokens import tokens_of
from tenon.engine import Session
from tenon.engine.requests import Enough, Exchange
from tenon.features.small_models.attempts import Attempt
from tenon.features.small_models.job import Assignment
from tenon.features.small_models.merge import Unchanged, Unusable
from tenon.features.small_models.syntax import language_of
from tenon.providers.dialect.fences import CodeBlock, fences
from tenon.providers.dialect.plain import as_chat
from tenon.providers.dialect.rescue import rescue
from tenon.providers.repetition import Endless
from tenon.providers.settings import ModelSettings

MIN_SENTENCE_WORDS = 10
PROSE_AFTER_OLD_CODE = 400
"""A model may quote the old code and explain it before it gives the new. After this many characters, it has none."""
DEFAULT_WINDOW = 8192
CHARS_PER_TOKEN = 3


def room_of(session: Session) -> int:
    """Characters of prompt: a third of the window, which leaves the reply room to repeat them."""
    return (session.window or DEFAULT_WINDOW) // 3 * CHARS_PER_TOKEN


async def ask(session: Session, job: Assignment, attempt: Attempt) -> Assistant:
    """On the user's own machine the answer ends with its code, since what follows only costs time."""
    earlier = _recent(job, room_of(session) // 4) if attempt.follows_conversation else []
    question = User([Text("\n\n".join(filter(None, [job.rules, attempt.prompt]))), *job.images])
    info = session.model.info
    enough = _Stopper(attempt, at_code=info.free or info.unpriced_nearby)
    try:
        return await _send(session, [*as_chat(earlier), question], attempt.temperature, enough)
    except Endless:  # It is one attempt that failed.
        return Assistant([], stop="length")


async def answer(session: Session, job: Assignment, since: Sequence[Message]) -> Assistant:
    """Plain chat: the question, the files that it names, and as much of the conversation as fits.

    `since` is what has followed the question, such as calls that the model made after all, and their results.
    """
    room = 2 * room_of(session) - len(job.task) - len(job.rules)
    sources = [(path, f"{path}\n{fenced(text, language_of(path))}") for path, text in job.files.items()]
    sources += [(item.label, item.render()) for item in job.attachments if item.path not in job.versions]
    sources += [(path, f"{path}: {problem}") for path, problem in job.unreadable.items()]
    shown = []
    for place, (label, text) in enumerate(sorted(sources, key=lambda source: len(source[1]))):
        share = max(room, 0) // (len(sources) - place)
        if len(text) > share:
            session.notify(f"{label} is too long for {session.model.info.name}, which sees only a part", "warning")
        shown.append(clip(text, share))
        room -= len(shown[-1])
    question = User([Text("\n\n".join(filter(None, [job.rules, *shown, job.task])))])
    messages: list[Message] = [*as_chat([*_recent(job, room), question, *since])]
    last = messages[-1]
    if job.images and isinstance(last, User):
        messages[-1] = User([*last.parts, *job.images])
    return await _send(session, messages, 0, None)


async def _send(session: Session, messages: list[Message], temperature: float, enough: Enough | None) -> Assistant:
    request = Request(
        "",
        session.masked(messages),
        max_output=session.current_turn.max_output,
        effort=session.config.read(ModelSettings).effort,
        temperature=max(temperature, session.role.temperature or 0) if enough else session.role.temperature,
        conversation=session.id,
    )
    exchange = Exchange(session, session.model, "subagent" if session.parent else "step", shown=True, enough=enough)
    try:
        reply = await exchange.send(request, 0, sum(map(tokens_of, messages)))
    except asyncio.CancelledError:
        session.emit(Replied("", discarded=True))
        raise
    tools = session.history.prefix.tools if session.history.prefix else []
    return rescue(reply, replace(request, tools=tools)) or reply


def _recent(job: Assignment, room: int) -> list[Message]:
    """The words of the latest earlier turns, from a message of the user's on."""
    kept: list[Message] = []
    for message in reversed(job.earlier):
        if isinstance(message, Assistant) or (isinstance(message, User) and message.source != "tenon"):
            room -= len(message.text)
            if room < 0:
                break
            kept.append(type(message)([Text(message.text)]))
    while kept and isinstance(kept[-1], Assistant):
        kept.pop()
    return kept[::-1]


class _Stopper:
    """Ends a reply that is too long or repeats itself. With `at_code`, it also ends one that has given its answer."""

    def __init__(self, attempt: Attempt, *, at_code: bool) -> None:
        self._attempt = attempt
        self._at_code = at_code and attempt.one_block
        self._closed_blocks = 0
        self._has_repeated = False
        self._end: int | None = None
        """The length at which the reply has nothing more to give."""

    def __call__(self, before: str, piece: str) -> Assistant | None:
        if self._end is not None and len(before) >= self._end and piece.strip():
            return Assistant([Text(before)])
        text = before + piece
        if len(text) > self._attempt.max_chars or ("\n" in piece and _goes_in_circles(text)):
            return Assistant([Text(text)], stop="length")
        if self._at_code and "`" in piece:
            self._read_blocks(text)
        return None

    def _read_blocks(self, text: str) -> None:
        blocks = fences(text)
        if blocks and not blocks[-1].closed:
            self._end = None
        elif len(blocks) > self._closed_blocks:
            self._closed_blocks = len(blocks)
            if self._outcome(blocks) == "usable":
                self._end = len(text)
            elif self._outcome(blocks[-1:]) == "unchanged":
                may_be_quotation = self._attempt.shows_old_code and not self._has_repeated
                self._has_repeated = True
                self._end = len(text) + (PROSE_AFTER_OLD_CODE if may_be_quotation else 0)

    def _outcome(self, blocks: list[CodeBlock]) -> Literal["usable", "unchanged", "unusable"]:
        try:
            return "usable" if self._attempt.apply(blocks) else "unusable"
        except Unchanged:
            return "unchanged"
        except Unusable:
            return "unusable"


def _goes_in_circles(text: str) -> bool:
    """Whether a whole sentence of prose has come again. Code may repeat a line for good reason."""
    pieces = text.split("```")
    if len(pieces) % 2 == 0:
        return False
    lines = pieces[-1].split("\n")[:-1]
    sentences = [line for line in lines if line[:1].isupper() and len(line.split()) >= MIN_SENTENCE_WORDS]
    return len(set(sentences)) < len(sentences)
