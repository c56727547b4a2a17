"""`/checkpoint`, `/restore` and `/rewind`: going back in the files, the conversation, or both.

Nothing is erased: a rewind starts a branch in the log, and leaves a checkpoint at the place that it left.
"""

import os
from collections.abc import Sequence
from itertools import count, islice
from typing import cast

from tenon.core.details import Table
from tenon.core.errors import UsageError
from tenon.core.events import Choice, Question, Shown
from tenon.core.messages import Attachment, Image, Text, User, UserPart
from tenon.core.records import TurnEnd, TurnStart
from tenon.core.text import did_you_mean, one_line, plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.evidence.journal import JournalEntry, Kept
from tenon.evidence.observer import observer_of
from tenon.features.undo.arguments import Part, RestoreArgs, RewindArgs
from tenon.features.undo.moves import Move, entries_of, make_move
from tenon.features.undo.records import Checkpoint
from tenon.store.log import Logged
from tenon.transcript.export import when

MAX_NAME = 80
MAX_OFFERED = 30
WAY_BACK = "previous"
_SUBJECTS = {
    "files": "The files are",
    "conversation": "The conversation is",
    "both": "The files and the conversation are",
}


async def checkpoint(session: Session, name: str) -> str:
    name = " ".join(name.split())
    if len(name) > MAX_NAME or name.startswith("-"):
        raise UsageError(f"a checkpoint's name has at most {MAX_NAME} characters, and does not start with a dash")
    taken = _checkpoints(session)
    if not name:
        name = next(str(number) for number in count(1) if str(number) not in taken)
    session.log.append(Checkpoint(name, _applied(await _own_entries(session))))
    done = "moved here" if name.casefold() in taken else "saved"
    return f"Checkpoint {name} {done}. `/restore {name}` comes back to it."


async def restore(session: Session, options: RestoreArgs) -> Output:
    known = _checkpoints(session)
    if not known:
        raise UsageError("this conversation has no checkpoint; /checkpoint makes one, and /rewind needs none")
    if options.list:
        rows = [[point.entry.name, when(point.time)] for point in known.values()]
        return Shown(Table(["Checkpoint", "Saved"], rows), [{"name": name, "saved": saved} for name, saved in rows])
    name = " ".join(options.name.split())
    if not name and session.channel.interactive:
        choices = [Choice(key, f"{when(known[key].time)}  {known[key].entry.name}") for key in reversed(known)]
        answer = await session.ask(Question("choice", "Go back to which checkpoint?", choices))
        if not answer.choice:
            return None
        name = answer.choice
    if not name:
        name = next((key for key in reversed(known) if key != WAY_BACK), WAY_BACK)
    point = known.get(name.casefold())
    if not point:
        raise UsageError(
            f"there is no checkpoint {name!r}.{did_you_mean(name, list(known))} `/restore --list` lists them."
        )
    entries = await _own_entries(session)
    then = set(point.entry.applied)
    back = [entry for entry in entries if not entry.undone and entry.id not in then]
    forward = [entry for entry in entries if entry.undone and entry.id in then]
    return await _go(session, point.seq, back, forward, options, f"at checkpoint {point.entry.name}")


async def rewind(session: Session, options: RewindArgs) -> Output:
    is_chosen = options.turns is None and session.channel.interactive
    if is_chosen and not await _choose(session, options):
        return None
    turns = 1 if options.turns is None else options.turns
    starts = list(session.log.read(TurnStart, backwards=True))
    if not 0 < turns <= len(starts):
        raise UsageError(f"cannot go back {plural(turns, 'turn')}: this conversation has {len(starts):,}")
    start = starts[turns - 1]
    back = [entry for entry in await _own_entries(session) if not entry.undone and entry.turn >= start.seq]
    parts = _attached_to(session, start)
    where = f"to before “{one_line(start.entry.prompt, 60)}”"
    output = await _go(session, start.seq - 1, back, [], options, where)
    if is_chosen and options.only != "files" and not options.dry_run:
        session.queue.add(start.entry.prompt, parts, held=True)  # A frontend puts it back in the prompt.
    return output


def _attached_to(session: Session, start: Logged[TurnStart]) -> list[UserPart]:
    """What came with that prompt, apart from what its mentions will attach again."""
    for logged in session.log.read(User, TurnEnd, after=start.seq):
        message = logged.entry
        if not isinstance(message, User):
            break
        if message.source == "prompt":
            return [part for part in message.parts if not isinstance(part, Text) and not _is_mentioned(part, start)]
    return []


def _is_mentioned(part: Image | Attachment, start: Logged[TurnStart]) -> bool:
    name = part.name if isinstance(part, Image) else part.label.removeprefix("$ ")
    return "@" in start.entry.prompt and os.path.basename(name.rstrip("/")) in start.entry.prompt


async def _choose(session: Session, options: RewindArgs) -> bool:
    """Ask for what the arguments leave open. False if the user changed their mind."""
    starts = islice(session.log.read(TurnStart, backwards=True), MAX_OFFERED)
    prompts = [Choice(str(number), one_line(start.entry.prompt)) for number, start in enumerate(starts, 1)]
    if not prompts:
        return True
    answer = await session.ask(Question("choice", "Go back to before which prompt?", prompts))
    if not answer.choice:
        return False
    options.turns = int(answer.choice)
    if not options.only:
        parts = [
            Choice("both", "Files and conversation"),
            Choice("files", "Files"),
            Choice("conversation", "Conversation"),
        ]
        answer = await session.ask(Question("choice", "What should go back?", parts))
        options.only = cast(Part | None, answer.choice)
    return bool(options.only)


async def _go(
    session: Session,
    seq: int,
    back: Sequence[JournalEntry],
    forward: Sequence[JournalEntry],
    options: RestoreArgs | RewindArgs,
    where: str,
) -> Output:
    """The files go first, so that a conflict leaves the conversation where it is too."""
    here = Checkpoint(WAY_BACK, _applied(await _own_entries(session)))
    if options.only == "conversation":
        back = ()
        forward = ()
    report = await make_move(session, Move(back, forward, _kept(session, forward)), options)
    heading = f"{_SUBJECTS[options.only or 'both']} back {where}."
    if not options.dry_run:
        session.log.append(here)
        if options.only != "files":
            if session.turn:
                session.turn.notes.clear()  # In the conversation that goes on, those changes were never made.
            session.log.rewind(seq)
            session.open(session.log)
        if options.only == "conversation":
            session.tell("The user rewound the conversation but not the files, which may hold later changes.")
    return report.shown(heading, f"`/restore {WAY_BACK}` returns to where you were.")


def _kept(session: Session, forward: Sequence[JournalEntry]) -> Kept:
    """What the first undo of these entries replaced by force, so that the way back leads to it."""
    return observer_of(session).journal.kept(min((entry.undone or 0 for entry in forward), default=0))


def _checkpoints(session: Session) -> dict[str, Logged[Checkpoint]]:
    """By name, the latest last."""
    known: dict[str, Logged[Checkpoint]] = {}
    for point in session.log.read(Checkpoint, every_branch=True):
        known.pop(point.entry.name.casefold(), None)
        known[point.entry.name.casefold()] = point
    return known


async def _own_entries(session: Session) -> list[JournalEntry]:
    if session.log.head:
        return await entries_of(session)
    return []


def _applied(entries: Sequence[JournalEntry]) -> list[int]:
    return [entry.id for entry in entries if not entry.undone]
