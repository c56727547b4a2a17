"""A turn's net effect on the project's files and on git, apart from by-products and from what others did."""

import os
from collections.abc import Iterable

from msgspec import Struct

from tenon.engine import Session
from tenon.evidence.changes import DOUBTS, describe_git, is_folder, name_uncovered, net
from tenon.evidence.checks import Script, read_script
from tenon.evidence.journal import Origin
from tenon.evidence.observer import observer_of
from tenon.evidence.records import Observed
from tenon.workspace.snapshots import Change, Snapshots


class ObservedStep(Struct, frozen=True):
    """One entry of the log, with what its command did."""

    entry: Observed
    script: Script
    changes: list[Change]
    """To files and folders, without by-products and what others did."""

    @property
    def only_checks(self) -> bool:
        return self.entry.role == "verify" or (bool(self.script.checks) and not self.script.works)

    @property
    def edits(self) -> list[Change]:
        """The changes that can alter what a check finds. A server's log cannot, nor can a test's own database."""
        files = [change for change in self.changes if not is_folder(change)]
        if self.entry.from_job or self.only_checks:
            return [change for change in files if not change.ignored]
        return files


class Work(Struct, frozen=True):
    """What a turn has done so far."""

    steps: list[ObservedStep]
    changes: list[Change]
    """To files and folders, each from its first state to its last."""
    by_products: frozenset[str]
    """The paths that changed but are no part of the work: caches, new reports, and other processes' files."""
    notes: dict[str, str] = {}
    """By path, why a listed change may not be the agent's, such as `during a test run`."""
    git: list[str] = []
    """What changed in git, a line for each ref, the index and the stash."""
    uncovered: list[str] = []
    """What undo cannot take back, each with the cause."""

    @property
    def files(self) -> list[Change]:
        """What the receipt lists. Sealed folders and ignored files that were not saved are only in `uncovered`."""
        files = []
        for change in self.changes:
            is_sealed = any(node.is_sealed_folder for node in change.nodes)
            if not is_folder(change) and not is_sealed and (change.reversible or not change.ignored):
                files.append(change)
        return files

    @property
    def folders(self) -> list[Change]:
        """The changed folders that no changed path inside them stands for."""
        parents = {os.path.dirname(change.path) for change in self.changes}
        return [change for change in self.changes if is_folder(change) and change.path not in parents]

    @property
    def incomplete(self) -> bool:
        """Whether something other than a check ran with no snapshot."""
        return any(step.entry.blind and not step.only_checks for step in self.steps)

    @property
    def changed_files(self) -> bool:
        """Whether any file in the project changed, or may have."""
        return self.incomplete or any(not is_folder(change) for change in self.changes)

    @property
    def changed(self) -> bool:
        """Whether anything changed at all: a file, a folder, git, or a named path outside the project."""
        outside = any(step.entry.outside for step in self.steps)
        return self.incomplete or outside or bool(self.changes or self.git)


async def work_of(session: Session, *, since: int | None = None) -> Work:
    """So far, in the turn that the session's owner is in, or `since` an entry of its log."""
    owner = session.owner
    observer = observer_of(owner)
    await observer.settle()
    if since is None:
        if owner.turn and owner.turn.start:
            since = owner.turn.start
        else:
            since = owner.log.head
    steps = []
    history: list[tuple[Change, Origin]] = []
    for _, _, entry in list(owner.log.read(Observed, after=since)):
        attributed = await observer.changes_of(entry.span, entry.before, entry.after)
        origins = [(change, attribution.origin) for change, attribution in attributed]
        own = [change for change, origin in origins if _is_listed(origin) and not change.is_git]
        steps.append(ObservedStep(entry, read_script(entry), own))
        history += origins
    return await _sum_up(observer.snapshots, steps, history)


async def _sum_up(snapshots: Snapshots, steps: list[ObservedStep], history: list[tuple[Change, Origin]]) -> Work:
    listed = {change.path for change, origin in history if _is_listed(origin)}
    total = net(change for change, origin in history if change.path in listed and origin != "other")
    notes = {change.path: DOUBTS[origin] for change, origin in history if origin in DOUBTS}
    changes = [change for change in total.values() if not change.is_git]
    uncovered = name_uncovered(changes)
    for change, origin in history:
        if change.is_git and _is_listed(origin):
            uncovered += (await describe_git(snapshots, change))[1]
    git = await _git_lines(snapshots, total.values(), notes)
    uncovered += [note for step in steps for note in step.entry.uncovered]
    by_products = frozenset(change.path for change, origin in history if not _is_listed(origin)) - total.keys()
    return Work(steps, changes, frozenset(by_products), notes, git, list(dict.fromkeys(uncovered)))


async def _git_lines(snapshots: Snapshots, changes: Iterable[Change], notes: dict[str, str]) -> list[str]:
    git = []
    for change in changes:
        if change.is_git:
            lines, _ = await describe_git(snapshots, change)
            note = f" ({notes[change.path]})" if change.path in notes else ""
            git += [line + note for line in lines]
    return git


def _is_listed(origin: Origin) -> bool:
    return origin not in ("other", "by-product")
