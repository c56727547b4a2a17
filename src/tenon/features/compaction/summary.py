"""The text that stands in for the start of a conversation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from tenon.core.details import Diff, Ran, as_text
from tenon.core.errors import ModelError
from tenon.core.messages import Assistant, Attachment, Message, Text, ToolResult, User
from tenon.core.model import Request
from tenon.core.text import at_most, clip, one_line
from tenon.engine import Session
from tenon.engine.requests import complete
from tenon.workspace.files import Seen

CHARACTERS_PER_TOKEN = 3
INSTRUCTIONS_SHARE = 0.2
NOTES_SHARE = 0.1
CHUNK_SHARE = 0.4
"""Of the window: the user's own words, the notes, and the transcript in one request for notes."""
MAX_NOTES_TOKENS = 4000
MAX_CHUNKS = 8
MAX_FILES_IN_HAND = 30
_OPENING = "The start of this conversation was removed to save room. Go on with the latest request."
_NOTES = "\n\n# Notes on the work so far\n"


async def summarise(session: Session, window: int, cut: int, keep_from: int, focus: str) -> str:
    """The user's words are copied by the program. Only the notes are the model's."""
    history = session.history
    removed = [message for seq, message in zip(history.seqs[:cut], history.messages, strict=False) if seq]
    earlier = history.compaction.summary.rpartition(_NOTES)[2]
    room = int(window * CHARACTERS_PER_TOKEN / history.scale)
    limit = min(int(room * NOTES_SHARE), MAX_NOTES_TOKENS * CHARACTERS_PER_TOKEN)
    transcript = "\n\n".join(_lines(removed))
    notes = await _notes_by_model(session, earlier, transcript, focus, int(room * CHUNK_SHARE), limit)
    if not notes or len(notes) >= len(earlier) + len(transcript):
        session.notify("The model gave no usable summary, so Tenon listed the steps itself.", "warning")
        notes = _notes_by_rule(earlier, removed)
    instructions = _instructions(session, keep_from, int(room * INSTRUCTIONS_SHARE))
    return f"{_OPENING}\n\n{instructions}{_files_in_hand(session, keep_from)}{_NOTES}{clip(notes, limit)}"


def _files_in_hand(session: Session, keep_from: int) -> str:
    paths = dict.fromkeys(seen.path for _, _, seen in session.log.read(Seen, before=keep_from, backwards=True))
    names = [session.workspace.files.name(Path(path)) for path in paths]
    if not names:
        return ""
    return f"\n\n# Files that you read or wrote, latest first\n{', '.join(at_most(names, MAX_FILES_IN_HAND))}"


def _instructions(session: Session, keep_from: int, room: int) -> str:
    """What the user typed. Where not all fits, the latest and the first come before the rest, short before long."""
    said = {seq: m.text for seq, _, m in session.log.read(User, before=keep_from) if m.source != "tenon" and m.text}
    ends = [max(said), min(said)] if said else []
    kept: dict[int, str] = {}
    for seq in dict.fromkeys([*ends, *sorted(said, key=lambda seq: len(said[seq]))]):
        pointer = f'\n[use("output", {{"id": {seq}}}) shows all of this message]'
        if len(said[seq]) <= room:
            kept[seq] = said[seq]
        elif seq in ends:
            kept[seq] = clip(said[seq], max(room // 2, 200)) + pointer
        room -= len(kept.get(seq, "")) + 16
    lines = ["# What the user said, word for word, oldest first", "Their constraints still hold."]
    lines += (f"<user>\n{kept[seq]}\n</user>" for seq in sorted(kept))
    missing = [seq for seq in said if seq not in kept]
    if missing:
        lines.append(
            f'[{len(missing)} more did not fit. use("output", {{"id": N}}) shows one; the last: {missing[-20:]}]'
        )
    return "\n".join(lines)


async def _notes_by_model(session: Session, notes: str, transcript: str, focus: str, chunk: int, limit: int) -> str:
    """Fold the transcript into the notes, a chunk at a time. Empty if the model cannot."""
    system = Path(__file__).with_name("summary.md").read_text("utf-8")
    transcript = clip(transcript, chunk * MAX_CHUNKS - 100)
    for start in range(0, len(transcript), chunk):
        parts = [Attachment("earlier notes", clip(notes, limit))] if notes else []
        parts.append(Attachment("transcript", transcript[start : start + chunk]))
        ask = f"Write the notes, in at most {limit // 8} words." + (f" Give most room to: {focus}" if focus else "")
        try:
            reply = await complete(session, Request(system, [User([*parts, Text(ask)])]), purpose="summary")
        except ModelError as error:
            if error.kind not in ("too_long", "refused", "stopped"):
                raise
            return ""
        notes = reply.text.strip()
        if not notes:
            break
    return notes


def _notes_by_rule(earlier: str, removed: Sequence[Message]) -> str:
    """The last resort, which needs no model."""
    results = [message for message in removed if isinstance(message, ToolResult)]
    changed = dict.fromkeys(r.title for r in results if isinstance(r.detail, Diff))
    commands = [result.detail for result in results if isinstance(result.detail, Ran)]
    replies = [message.text for message in removed if isinstance(message, Assistant) and message.text.strip()]
    sections = {
        "Files": ", ".join(changed),
        "Latest steps": "\n".join(f"- {r.name} {one_line(r.title)}: {r.status}" for r in results[-15:]),
        "Latest reply": clip(replies[-1], 600) if replies else "",
        "Last command": clip(as_text(commands[-1]), 300) if commands else "",
    }
    return "\n".join(filter(None, [earlier, *(text and f"## {title}\n{text}" for title, text in sections.items())]))


def _lines(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        match message:
            case User(parts, source):
                yield f"{'Tenon' if source == 'tenon' else 'User'}: {clip(message.text, 4000)}"
                yield from (f"Attached {p.label}: {clip(p.text, 600)}" for p in parts if isinstance(p, Attachment))
            case Assistant():
                if message.text:
                    yield f"Agent: {clip(message.text, 4000)}"
                yield from (f"Call {c.name} {clip(msgspec.json.encode(c.args).decode(), 600)}" for c in message.calls)
            case ToolResult(text=text, status=status):
                yield f"Result ({status}): {clip(text, 900)}"
