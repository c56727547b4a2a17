"""Moving the project over entries of the journal: asking what is in doubt, making the change, and recording it."""

import os
from collections.abc import Sequence

from msgspec import Struct

from tenon.core.details import Plain
from tenon.core.errors import TenonError
from tenon.core.events import Choice, Question
from tenon.core.text import plural
from tenon.engine import Session
from tenon.evidence.changes import is_folder
from tenon.evidence.journal import JournalEntry, Kept, PeriodOutcome
from tenon.evidence.observer import observer_of
from tenon.evidence.records import Observed
from tenon.evidence.undone import undone_turns
from tenon.features.undo.arguments import MoveArgs
from tenon.features.undo.plan import Plan
from tenon.features.undo.planning import make_plan
from tenon.features.undo.records import news_key
from tenon.features.undo.report import UndoReport, listed, printable
from tenon.features.undo.repositories import RepositoryMove, remove_repository, write_repository
from tenon.workspace.gitstate.commands import GitError
from tenon.workspace.snapshots import Change, Snapshots


class Move(Struct, frozen=True):
    """Take back `back`, then apply `forward`. Both run from the oldest entry to the newest."""

    back: Sequence[JournalEntry] = ()
    forward: Sequence[JournalEntry] = ()
    kept: Kept = Kept()
    """What the undo of `forward` found in its way."""
    repeatable: bool = False
    """The move counts as made only once it is complete, so that the same command never goes on to an earlier turn."""


async def entries_of(session: Session) -> list[JournalEntry]:
    """This conversation's, with those that it inherited as a fork. Before its first turn, the whole project's."""
    observer = observer_of(session)
    await observer.end_abandoned()
    entries = observer.journal.entries()
    if not session.log.head:
        return entries
    inherited = {logged.entry.span for logged in session.log.read(Observed, every_branch=True)}
    return [entry for entry in entries if entry.conversation == session.id or entry.id in inherited]


async def make_move(session: Session, move: Move, options: MoveArgs) -> UndoReport:
    """On a conflict nothing changes, unless the user says what to do."""
    _require_ended(move.back)
    plan, force = await _decide(session, move, options)
    skipped = plan.unsure | plan.obstacles
    if not force:
        skipped = plan.conflicts | skipped
    changes = [change for change in plan.changes if change.path not in skipped]
    repositories = [repository for repository in plan.repositories if repository.path not in skipped]

    failed: dict[str, str] = {}
    if not options.dry_run:
        failed = await _apply_and_record(session, move, plan, changes, repositories, options)
    folders = {change.path for change in plan.changes if is_folder(change)}
    report = UndoReport(
        files=_verbs(session, [change for change in changes if change.path not in failed], dry_run=options.dry_run),
        skipped=printable(
            {path: why for path, why in skipped.items() if path not in folders or path not in plan.unsure}
        ),
        failed=printable(failed),
        uncovered=plan.uncovered,
        dry_run=options.dry_run,
        git=[line for repository in repositories if repository.path not in failed for line in repository.lines],
    )
    if report.changed and not options.dry_run:
        _tell_models(session, [*move.back, *move.forward], report)
        session.emit(undone_turns(session.log))
    return report


def _require_ended(entries: Sequence[JournalEntry]) -> None:
    for entry in entries:
        if entry.after is None:
            where = f"conversation {entry.conversation}"
            raise TenonError(f"`{entry.title}` has not ended; wait for it, or use /undo in {where}")


async def _decide(session: Session, move: Move, options: MoveArgs) -> tuple[Plan, bool]:
    """The plan, and whether to replace what conflicts. After a question it is made again, as time has passed."""

    async def plan_now(everything: bool) -> Plan:
        return await make_plan(observer_of(session), move.back, move.forward, move.kept, everything=everything)

    everything = options.all or options.force
    plan = await plan_now(everything)
    if options.on_conflict or options.dry_run:
        return plan, options.force
    if plan.unsure and session.channel.interactive:
        everything = await _ask_about_unsure(session, plan.unsure)
        plan = await plan_now(everything)
    problems = plan.conflicts | plan.obstacles
    if not problems:
        return plan, False
    if session.channel.interactive:
        choice = await _ask_about_conflicts(session, problems)
    else:
        choice = None
    if choice in ("skip", "force"):
        plan = await plan_now(everything)
        return plan, choice == "force"
    advice = "Add --skip to leave those paths as they are"
    if plan.conflicts.keys() - plan.obstacles.keys():
        advice += ", or --force to replace them"
    raise TenonError(
        f"nothing was changed, because of {plural(len(problems), 'conflict')}:\n{_listing(problems)}\n{advice}."
    )


async def _ask_about_unsure(session: Session, unsure: dict[str, str]) -> bool:
    choices = [Choice("leave", "Leave these as they are"), Choice("all", "Take them back too")]
    question = Question("choice", "These changes may be your own.", choices, [Plain(_listing(unsure))])
    return (await session.ask(question)).choice == "all"


async def _ask_about_conflicts(session: Session, problems: dict[str, str]) -> str | None:
    choices = [
        Choice("cancel", "Change nothing"),
        Choice("skip", "Leave these as they are, and do the rest"),
        Choice("force", "Replace them, keeping a copy where that is possible"),
    ]
    question = Question("choice", "Changing these could lose work.", choices, [Plain(_listing(problems))])
    return (await session.ask(question)).choice


async def _apply_and_record(
    session: Session,
    move: Move,
    plan: Plan,
    changes: list[Change],
    repositories: list[RepositoryMove],
    options: MoveArgs,
) -> dict[str, str]:
    """Returns the paths that failed, with the cause."""
    snapshots = observer_of(session).snapshots
    await snapshots.check({change.path: change.after for change in changes})
    touched = {change.path for change in changes} | {repository.path for repository in repositories}
    forced = touched & plan.conflicts.keys()
    advice = ""
    if forced:
        # The record comes first: whatever happens next, what is about to be replaced can be brought back.
        _record(session, move, plan, touched)
        if move.back:
            failed = await _apply(snapshots, changes, repositories)
        else:
            failed = await _redo_by_force(session, move.forward[-1], forced, changes, repositories)
    else:
        # The record comes last: after a kill, the same command goes on here and does not take back an earlier turn.
        failed = await _apply(snapshots, changes, repositories)
        is_hollow = not touched and bool(plan.uncovered or plan.unsure)
        if options.skip or not move.repeatable or not (failed or is_hollow):
            _record(session, move, plan, touched)
        else:
            advice = "; run this again once the cause is gone, or add --skip to go on without"
    if failed and session.turn:
        session.turn.mark("error", f"{plural(len(failed), 'path')} could not be restored{advice}")
    return failed


async def _apply(snapshots: Snapshots, changes: list[Change], repositories: list[RepositoryMove]) -> dict[str, str]:
    """An inner repository may keep its data in an outer one, so it goes first and comes last."""
    failed = {}
    outermost_first = sorted(repositories, key=lambda each: len(os.path.normpath(snapshots.root / each.path)))
    for repository in reversed(outermost_first):
        try:
            remove_repository(snapshots, repository)
        except OSError as error:
            failed[repository.path] = str(error)
    failed |= await snapshots.restore({change.path: change.after for change in changes})
    for repository in outermost_first:
        try:
            if repository.path not in failed:
                await write_repository(snapshots, repository)
        except (GitError, OSError) as error:
            failed[repository.path] = str(error)
    return failed


async def _redo_by_force(
    session: Session, last: JournalEntry, forced: set[str], changes: list[Change], repositories: list[RepositoryMove]
) -> dict[str, str]:
    """A forced redo replaces the user's own version, so that is a step of its own, which undo takes back."""
    observer = observer_of(session)
    files = [change.path for change in changes if change.path in forced]
    dot_gits = [repository.path for repository in repositories if repository.path in forced]
    before = await observer.snapshots.capture_paths(files, dot_gits)
    conversation = session.id if session.log.head else last.conversation
    # No TurnStart has this `seq`, so the step stands alone, just after the turn that was redone.
    id = observer.journal.begin(conversation, last.turn + 1, last.id, "redo --force", before, paths=sorted(forced))
    failed = await _apply(observer.snapshots, changes, repositories)
    observer.journal.end(id, await observer.snapshots.capture_paths(files, dot_gits), PeriodOutcome())
    return failed


def _record(session: Session, move: Move, plan: Plan, touched: set[str]) -> None:
    journal = observer_of(session).journal
    in_doubt = (plan.conflicts | plan.obstacles | plan.unsure).keys()
    with session.db.transaction():
        journal.bring_back(move.forward)
        if move.back:
            replaced = sorted((in_doubt | plan.saved_late) & touched)
            journal.take_back(move.back, Kept(plan.present, replaced, sorted(in_doubt - touched)))


def _verbs(session: Session, changes: Sequence[Change], *, dry_run: bool) -> dict[str, str]:
    """A folder is named only if nothing in it is, and not if it stayed because it holds something else."""
    parents = {os.path.dirname(change.path) for change in changes}
    verbs = {}
    for change in changes:
        verb = "restored" if change.after else "removed"
        if not is_folder(change):
            verbs[change.path] = verb
        elif change.path not in parents and (dry_run or change.after or not (session.root / change.path).exists()):
            verbs[change.path + "/"] = verb
    return printable(verbs)


def _tell_models(session: Session, entries: Sequence[JournalEntry], report: UndoReport) -> None:
    changed = [f"{verb} {path}" for path, verb in report.files.items()] + [f"git: {line}" for line in report.git]
    news = "\n".join(["The user used undo or redo, so these files changed:", *listed(changed)])
    if session.log.head:
        session.tell(news)
        return
    for key in {news_key(entry.conversation) for entry in entries}:
        earlier = session.db.get(key, str) or ""
        session.db.put(key, f"{earlier}\n{news}".strip())


def _listing(causes: dict[str, str]) -> str:
    return "\n".join(listed([f"{path}: {why}" for path, why in printable(causes).items()]))
