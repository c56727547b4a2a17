"""Whose each change is. What changed while a command ran is the agent's, unless something here says otherwise."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from tenon.evidence.checks import Script
from tenon.evidence.journal import Attribution, Journal, JournalEntry, Origin
from tenon.evidence.knowledge import knowledge
from tenon.workspace.gitstate.state import changed_in_index, describe
from tenon.workspace.snapshots import Change, Snapshots
from tenon.workspace.snapshots.coverage import scope_of
from tenon.workspace.snapshots.databases import is_database_part

SILENT_SECONDS = 5.0
"""A conversation that has given no sign of life for this long is taken to have been killed."""
_CLOCK_SLACK = 0.05


class Circumstances(Struct, frozen=True):
    """What was going on between two snapshots of the whole project."""

    id: int
    """Their entry in the journal."""
    before: str
    """The first of them."""
    conversation: str
    began: float
    turn_began: float
    targets: Collection[str]
    """What the running commands named for writing."""
    runs_git: bool
    read_script: Callable[[], Script]
    """It is called only for a change that the command does not account for by naming it."""
    is_verify: bool
    earlier_by_products: Collection[str]

    @property
    def script(self) -> Script:
        return self.read_script()

    @property
    def runs_checks(self) -> bool:
        return self.is_verify or bool(self.script.checks)

    @property
    def runs_tests(self) -> bool:
        return self.is_verify or any(check.kind.tests for check in self.script.checks)


class _OtherConversations:
    """What other conversations did at the same time, by absolute path."""

    def __init__(self, journal: Journal, entries: Iterable[JournalEntry], scope: Path, began: float) -> None:
        self._finished: dict[str, Attribution] = {}
        self._named: set[str] = set()
        self._busy_folders: set[str] = set()
        for entry in entries:
            if entry.after is not None:
                for path, attribution in journal.attributions(entry.id).items():
                    if attribution.origin != "other":
                        self._finished[_absolute(entry.project, path)] = attribution
            elif (entry.alive or 0) > began - SILENT_SECONDS:
                self._named |= {_absolute(entry.project, path) for path in (*entry.paths, *entry.targets)}
                folder = scope_of(Path(entry.project))
                if not entry.paths and folder.is_relative_to(scope):
                    self._busy_folders.add(str(folder))

    def origin(self, path: str, content: bytes, *, is_named: bool) -> Origin | None:
        """None if no other conversation can have had a hand in this change. `is_named` says that ours names it."""
        theirs = self._finished.get(path)
        if theirs and theirs.origin == "by-product":
            return None if is_named else "by-product"
        if theirs:
            is_only_theirs = theirs.content == content and theirs.origin != "overlap" and not is_named
            return "other" if is_only_theirs else "overlap"
        if _is_within(path, self._named):
            return "overlap" if is_named else "other"
        if _is_within(path, self._busy_folders) and not is_named:
            return "overlap"
        return None


async def attribute(
    snapshots: Snapshots, journal: Journal, changes: Sequence[Change], during: Circumstances
) -> dict[str, Attribution]:
    """The origin of each of these changes, which include those of git."""
    root = str(snapshots.root)
    concurrent = journal.concurrent(during.id, during.began)
    foreign = [entry for entry in concurrent if entry.conversation != during.conversation]
    others = _OtherConversations(journal, foreign, snapshots.scope, during.began)
    declared = {path for entry in concurrent if entry.conversation == during.conversation for path in entry.paths}
    housekeeping, checked_out = await _examine_git(snapshots, changes, during)
    named = _named_paths(changes, during) | declared | checked_out
    held_open = _written_by_other_processes(root, [change for change in changes if change.path not in named])
    moved_in = await _moved_in(snapshots, changes, during)

    attributions = {}
    for change in changes:
        is_named = change.path in named
        origin: Origin | None
        if change.path in housekeeping or _is_by_product(change, during, is_named=is_named):
            origin = "by-product"
        elif change.path in held_open:
            origin = "other"
        else:
            origin = others.origin(_absolute(root, change.path), change.content, is_named=is_named)
        if origin is None:
            origin = _own_origin(change, during, is_named=is_named, is_moved_in=change.path in moved_in)
        attributions[change.path] = Attribution(origin, change.content)
    return attributions


def _own_origin(change: Change, during: Circumstances, *, is_named: bool, is_moved_in: bool) -> Origin:
    if not is_named and during.runs_tests:
        written = change.after.mtime / 1e9 if change.after else 0
        before_the_tests = during.script.works and during.began - _CLOCK_SLACK < written < during.script.tests_began
        if not before_the_tests:
            return "test run"
    return "moved in" if is_moved_in else "agent"


def _named_paths(changes: Iterable[Change], during: Circumstances) -> set[str]:
    """The changed paths that a command named, those below them, and the folders that lead to them."""
    if during.is_verify:
        return set()
    targets = set(during.targets)
    above = {str(parent) for target in targets for parent in Path(target).parents}
    named = set()
    for change in changes:
        if change.path in above or _is_within(change.path, targets) or (change.is_git and during.runs_git):
            named.add(change.path)
    return named


async def _examine_git(
    snapshots: Snapshots, changes: Iterable[Change], during: Circumstances
) -> tuple[set[str], set[str]]:
    """The repositories in which nothing of note changed, and the files that the agent's git checked out."""
    housekeeping = set()
    checked_out = set()
    # If git runs only after the tests, then what it stages may be what the user typed during them.
    git_ran_first = during.runs_git and all(check.after_work for check in during.script.checks)
    for change in changes:
        if not change.is_git or not change.reversible:
            continue
        old = await snapshots.git_state(change.before)
        new = await snapshots.git_state(change.after)
        if not describe(old, new):
            housekeeping.add(change.path)
        elif git_ran_first and new:
            staged = changed_in_index(old.index if old else b"", new.index)
            work_tree = snapshots.root / os.path.dirname(change.path)
            checked_out |= {os.path.relpath(work_tree / os.fsdecode(path), snapshots.root) for path in staged}
    return housekeeping, checked_out


def _is_by_product(change: Change, during: Circumstances, *, is_named: bool) -> bool:
    """Whether a check wrote this as a cache or a new report. Whatever it does to any other file that existed counts."""
    known = knowledge()
    is_plain_edit = is_named and change.before and not re.search(known.artifacts, change.path)
    if change.is_git or is_plain_edit or not during.runs_checks:
        return False
    if change.path in during.earlier_by_products and not is_named:
        return True
    if re.search(known.artifacts, change.path) or (change.generated and not is_named):
        return True
    if change.before:
        return False
    if re.search(known.sources, change.path) and not change.ignored:
        return False
    if is_named:
        return os.path.basename(change.path) in during.script.logs
    return change.ignored or during.is_verify or not during.script.works


def _written_by_other_processes(root: str, changes: Iterable[Change]) -> set[str]:
    """The files, such as a server's log, that grew while only someone else's process held them open for writing.

    A database is not among them, because the agent's command may well have written to it too.
    """
    grown = {_absolute(root, change.path): change.path for change in changes if _only_grew(change)}
    if not grown:
        return set()
    from tenon.workspace.openfiles import written_by_others

    return {grown[path] for path in written_by_others(grown) if not is_database_part(path)}


def _only_grew(change: Change) -> bool:
    was = change.before
    now = change.after
    if now is None or now.kind != "file":
        return False
    return was is None or (was.inode == now.inode and was.size <= now.size)


async def _moved_in(snapshots: Snapshots, changes: Sequence[Change], during: Circumstances) -> set[str]:
    """The files that are older than the turn, although their content was nowhere in the snapshot before."""
    vanished = {change.before.inode for change in changes if change.before}
    arrived = {}
    for change in changes:
        if change.after and change.after.inode not in vanished and _is_older(snapshots.root, change, during.turn_began):
            arrived[change.path] = change.after.key
    if not arrived:
        return set()
    held = {change.after.key for change in await snapshots.diff("", during.before) if change.after}
    return {path for path, key in arrived.items() if not key or key not in held}


def _is_older(root: Path, change: Change, turn_began: float) -> bool:
    now = change.after
    moment = turn_began - _CLOCK_SLACK
    if now is None or now.kind != "file" or now.shared or now.mtime > moment * 1e9:
        return False
    from tenon.workspace.birthtime import birth_time

    born = birth_time(_absolute(str(root), change.path))
    return born is not None and born < moment


def _is_within(path: str, folders: Collection[str]) -> bool:
    """Whether a path is one of these, or lies below one."""
    while folders and path not in ("", "/"):
        if path in folders:
            return True
        path = os.path.dirname(path)
    return False


def _absolute(root: str, path: str) -> str:
    return os.path.normpath(os.path.join(root, path))
