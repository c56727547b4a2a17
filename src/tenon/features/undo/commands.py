"""`/undo` and `/redo`."""

from collections.abc import Iterable, Sequence

from tenon.core.errors import TenonError
from tenon.core.events import Shown
from tenon.core.records import TurnStart
from tenon.core.text import one_line
from tenon.engine import Session
from tenon.evidence.changes import describe_git, net
from tenon.evidence.journal import JournalEntry
from tenon.evidence.observer import observer_of
from tenon.features.undo.arguments import RedoArgs, UndoArgs
from tenon.features.undo.moves import Move, entries_of, make_move
from tenon.features.undo.report import UndoReport
from tenon.features.undo.summary import summarise
from tenon.store import conversations
from tenon.store.log import Log


async def undo(session: Session, options: UndoArgs) -> Shown:
    applied = [entry for entry in await entries_of(session) if not entry.undone]
    if options.turn is not None:
        if not session.log.head:
            raise TenonError("--turn counts within one conversation; add --resume ID")
        applied = [entry for entry in applied if entry.turn == options.turn]
        if not applied:
            raise TenonError("that turn has been undone already, or changed nothing")
    entries, passed_over = await _last_change(session, applied, by_step=options.step)
    back = sorted(entries + passed_over, key=lambda entry: entry.id)
    report = await make_move(session, Move(back, repeatable=True), options)
    name = _name(session, entries, by_step=options.step)
    if report.failed:
        return report.shown(f"Undid a part of {name}.")
    if report.changed:
        return report.shown(f"Undid {name}.", *_notes(report, entries, options))
    if options.skip:
        return report.shown(f"Passed over {name}, and restored nothing.")
    if not report.uncovered and not report.skipped:
        return report.shown(f"Nothing is left of {name}, so nothing was restored.")
    if session.turn and not options.dry_run:
        session.turn.mark("error")
    advice = "Add --skip to pass over it, so that the next undo takes back what came before."
    if report.skipped and not options.force:
        return report.shown(f"Nothing was restored for {name}.", "Add --all to take back what was kept.", advice)
    return report.shown(f"Nothing can be restored for {name}.", advice)


async def redo(session: Session, options: RedoArgs) -> Shown:
    every = await entries_of(session)
    latest = max((entry.undone or 0 for entry in every), default=0)
    if not latest:
        raise TenonError("there is nothing to redo")
    undone = [entry for entry in every if entry.undone == latest]
    entries = undone
    if options.step:
        entries = _groups(undone, by_step=True)[0]
    kept = observer_of(session).journal.kept(latest)
    if kept.paths and entries != undone:
        raise TenonError("that undo met conflicts, so it can be redone only as a whole; leave out --step")
    report = await make_move(session, Move(forward=entries, kept=kept, repeatable=True), options)
    turn = [entry for entry in every if (entry.conversation, entry.turn) == (entries[0].conversation, entries[0].turn)]
    is_one_step = len(_groups(entries, by_step=True)) == 1 and len(entries) < len(turn)
    return report.shown(f"Redid {_name(session, entries, by_step=options.step or is_one_step)}.")


async def _last_change(
    session: Session, applied: Sequence[JournalEntry], *, by_step: bool
) -> tuple[list[JournalEntry], list[JournalEntry]]:
    """The entries of the last turn or step that changed anything, and the later ones, which ended as they began."""
    passed_over: list[JournalEntry] = []
    for entries in _groups(reversed(applied), by_step=by_step):
        if await _changed_anything(session, entries):
            return entries, passed_over
        passed_over += entries
    if session.log.head:
        where = "in this conversation"
    else:
        where = f"in {session.root}"
    raise TenonError(f"there is nothing to undo {where}")


async def _changed_anything(session: Session, entries: Sequence[JournalEntry]) -> bool:
    if any(entry.after is None for entry in entries):
        return True
    observer = observer_of(session)
    summary = await summarise(observer, entries)
    if summary.files or summary.uncovered:
        return True
    for changes in summary.repositories.values():
        for change in net(changes).values():
            lines, _ = await describe_git(observer.snapshots, change)
            if lines:
                return True
    return False


def _groups(entries: Iterable[JournalEntry], *, by_step: bool) -> list[list[JournalEntry]]:
    """Each turn's or step's entries, oldest first, in the order in which the groups first appear."""
    groups: dict[tuple[str, int, int], list[JournalEntry]] = {}
    for entry in entries:
        step = entry.step if by_step else 0
        groups.setdefault((entry.conversation, entry.turn, step), []).append(entry)
    return [sorted(group, key=lambda entry: entry.id) for group in groups.values()]


def _notes(report: UndoReport, entries: Sequence[JournalEntry], options: UndoArgs) -> list[str]:
    notes = ["Redo brings this back."]
    if not all(entry.paths for entry in entries):
        notes = ["Redo brings this back, along with any edit that you saved while a command ran."]
    if report.skipped and not options.on_conflict:
        notes.append("To take back what was kept too, redo and then undo with --force.")
    return notes


def _name(session: Session, entries: Sequence[JournalEntry], *, by_step: bool) -> str:
    first = entries[0]
    last = entries[-1]
    log = Log(session.db, conversations.find(session.db, session.root, first.conversation))
    start = next(log.read(TurnStart, after=first.turn - 1, before=first.turn + 1, every_branch=True), None)
    if by_step or not start:
        return f"`{first.title}`"
    name = f"the turn “{one_line(start.entry.prompt, 60)}”"
    if (first.conversation, first.turn) != (last.conversation, last.turn):
        return f"{name} and what followed"
    return name
