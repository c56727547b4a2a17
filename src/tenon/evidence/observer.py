"""Snapshots around each action.

A file tool is observed at the paths that it declares. While any code runs, be it a command or a background job of this
turn, the whole project is observed in periods that follow each other without a gap, so that overlapping work is
recorded once and in order. What changes while nothing runs is the user's, and is never recorded.
"""

import asyncio
import shlex
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.details import Ran, Step
from tenon.core.errors import TenonError
from tenon.core.text import one_line
from tenon.engine import Action, Session
from tenon.evidence.attribution import Circumstances, attribute
from tenon.evidence.checks import Script, read_script, selecting_among
from tenon.evidence.footprint import Footprint
from tenon.evidence.journal import Attribution, Journal, PeriodOutcome
from tenon.evidence.outside import OutsidePaths
from tenon.evidence.records import Observed
from tenon.evidence.reports import read_report
from tenon.project.slow import shown_if_slow
from tenon.store import conversations
from tenon.workspace.jobs import Job
from tenon.workspace.snapshots import Change, SnapshotError, Snapshots
from tenon.workspace.snapshots.coverage import is_cache, why_uncovered

HEARTBEAT_SECONDS = 0.25


class _Slot:
    observer: "Observer | None" = None


def observer_of(session: Session) -> "Observer":
    """One for each folder that is worked in. It outlives a change of conversation, as its watcher should."""
    owner = session.owner
    slot = owner.resources(_Slot)
    if slot.observer is None:
        slot.observer = Observer(owner)
        owner.cleanup.callback(slot.observer.close)
    return slot.observer


class _Period(Struct, frozen=True):
    """An entry of the journal that has begun and not ended. With no `paths` it is of the whole project."""

    id: int
    before: str
    began: float
    paths: Sequence[str] = ()
    footprints: Sequence[Footprint] = ()
    """Those of the actions that were running code when it began."""


class _TurnSoFar(Struct):
    seq: int = 0
    began: float = 0.0
    conversation: str = ""
    step: int = 0
    title: str = ""
    jobs: list[Job] = []
    by_products: set[str] = set()
    changes: dict[int, list[tuple[Change, Attribution]]] = {}
    """By journal entry, so that no receipt has to compare the snapshots again."""


class Observer:
    """Records what the actions of one session, and of its subagents in the same folder, do to the project."""

    def __init__(self, owner: Session) -> None:
        self._owner = owner
        self.journal = Journal(owner.db, owner.root)
        beside = observer_of(owner.parent).snapshots if owner.parent else None
        self.snapshots: Snapshots = Snapshots(
            owner.root, owner.home, beside=beside, protected=self.journal.protected_snapshots
        )
        self._lock = asyncio.Lock()
        self._turn = _TurnSoFar()
        self._period: _Period | None = None
        """The period of the whole project, while code runs."""
        self._running: list[Footprint] = []
        self._named: list[str] = []
        """What the running commands name, and snapshots therefore save whole."""
        self._made_outside: set[str] = set()
        self._failure = ""
        self._last_capture_began = 0.0
        self._heartbeat: asyncio.TimerHandle | None = None
        self._preparation: asyncio.Future[None] | None = None
        self._is_prepared = False

    @asynccontextmanager
    async def observe(self, action: Action, footprint: Footprint) -> AsyncIterator[None]:
        shell = action.session.workspace.shell
        earlier_jobs = shell.jobs.running()
        selecting = selecting_among(shell.carried) if action.kind == "tool" else []
        async with self._lock:
            declared = await self._before(action, footprint)
        outside = OutsidePaths(footprint.outside)
        try:
            yield
        finally:
            if footprint.runs_code:
                self._turn.jobs += [job for job in shell.jobs.running() if job not in earlier_jobs]
            try:
                await self._lock.acquire()
            finally:
                # No sooner, or whoever holds the lock would leave it without a period.
                self._running = [other for other in self._running if other is not footprint]
            try:
                await self._after(action, footprint, declared, outside, selecting)
            finally:
                self._lock.release()

    def prepare(self) -> None:
        """Begin the first snapshot of the whole project, unless one has been taken or work is under way."""
        if not (self._is_prepared or self._preparation or self._lock.locked()):
            self._preparation = asyncio.ensure_future(self._prepare())

    async def _prepare(self) -> None:
        with suppress(SnapshotError):  # If it was not just abandoned, the snapshot that is needed will say so.
            await self.snapshots.prepare()
            self._is_prepared = True
        self._preparation = None

    async def settle(self) -> None:
        """Record what background jobs have done so far."""
        async with self._lock:
            busy = self._is_busy()
            snapshot = await self._cut()
            if snapshot and busy:
                self._period = self._begin(snapshot)

    async def changes_of(self, entry: int, before: str, after: str) -> list[tuple[Change, Attribution]]:
        """What changed during an entry of the journal, git included, and where each change came from."""
        if entry in self._turn.changes:
            return self._turn.changes[entry]
        changes = await self.snapshots.diff(before, after, git=True)
        attributions = self.journal.attributions(entry)
        return [(change, attributions.get(change.path, Attribution("agent"))) for change in changes]

    async def end_turn(self) -> None:
        """From here on, nothing can tell a job's changes from the user's."""
        async with self._lock:
            jobs = [job for job in self._turn.jobs if job.running]
            self._turn.jobs = []
            await self._cut([f"what job {job.id} changes from now on ({one_line(job.command, 40)})" for job in jobs])

    async def end_abandoned(self) -> None:
        """End the entries during which Tenon was killed. `alive` stays, to tell later changes from theirs."""
        db = self._owner.db
        for entry in self.journal.unended():
            lock = conversations.lock_of(db, conversations.find(db, self._owner.root, entry.conversation))
            if entry.conversation != self._owner.id and not lock.acquire():
                continue
            lock.release()
            with suppress(SnapshotError):  # It stays open, and undo says so.
                after = await self._capture(entry.paths)
                changed = await self.snapshots.diff(entry.before, after, git=True)
                self.journal.end(entry.id, after, PeriodOutcome(None if changed else {}), alive=entry.alive)

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
        if self._preparation:
            self._preparation.cancel()
        self.snapshots.close()

    async def _before(self, action: Action, footprint: Footprint) -> _Period | None:
        """Take the snapshots that come before an action. Returns the period of the paths that it declares."""
        if not self._turn.seq:
            await self.end_abandoned()
        busy = self._is_busy()
        if not busy:
            self._named = []
        self._named += await self._paths_to_save(footprint)
        snapshot = await self._cut()
        self._start_step(action)
        declared = None
        if footprint.paths:
            declared = self._begin(await self._try_capture(footprint.paths), footprint.paths)
        if footprint.runs_code or busy:
            snapshot = snapshot or await self._try_capture(())
        if footprint.runs_code:
            self._running.append(footprint)
        if footprint.runs_code or busy:
            self._period = self._begin(snapshot)
        return declared

    async def _after(
        self,
        action: Action,
        footprint: Footprint,
        declared: _Period | None,
        outside: OutsidePaths,
        selecting: list[str],
    ) -> None:
        """Take the snapshots that come after an action, and record it."""
        self._made_outside.update(outside.created())
        destroyed = [path for path in outside.destroyed() if path not in self._made_outside]
        entry = Observed(self._turn.seq, action.name, outside=[self._mask(path) for path in outside.changed()])
        if declared:
            await self._end(declared, replace(entry, whole=False), destroyed)
            entry = Observed(self._turn.seq, action.name)
            destroyed = []
        entry = self._with_command(entry, action, footprint, selecting)
        period = self._period
        self._period = None
        if period:
            # Work that ends while the snapshot is taken may have written behind it, so it needs the next period too.
            busy = self._is_busy()
            snapshot = await self._end(period, entry, destroyed)
            if busy:
                self._period = self._begin(snapshot)
            await self._show_diff(action, period)
        elif entry.outside:
            id = self.journal.begin(self._owner.id, self._turn.seq, self._turn.step, self._turn.title, "")
            self._record(id, entry, {}, destroyed)
        elif entry.ran:
            self._owner.log.append(entry)

    async def _show_diff(self, action: Action, period: _Period) -> None:
        """Add a command's changes to its outcome, if somebody is there to see them."""
        outcome = action.outcome
        changes = self._turn.changes.get(period.id)
        if changes and outcome and isinstance(outcome.detail, Ran) and action.session.channel.interactive:
            from tenon.evidence.command_diff import command_diff

            diff = await command_diff(self._owner, self.snapshots, changes)
            action.outcome = replace(outcome, detail=replace(outcome.detail, diff=diff))

    def _is_busy(self) -> bool:
        return bool(self._running) or any(job.running for job in self._turn.jobs)

    async def _paths_to_save(self, footprint: Footprint) -> list[str]:
        """The paths that a command names, as far as they are small enough to be saved whole."""
        root = self.snapshots.root

        def is_wanted(path: str) -> bool:
            is_project = set(path.split("/")) <= {".", ".."}
            return not is_project and not is_cache(root / path) and why_uncovered(root, root / path) is None

        named = list(dict.fromkeys([*footprint.targets, *footprint.mentions]))
        if any((root / path).is_dir() for path in named):
            return await asyncio.to_thread(lambda: list(filter(is_wanted, named)))
        return list(filter(is_wanted, named))

    def _start_step(self, action: Action) -> None:
        owner = self._owner
        owner.log.store()
        seq = owner.log.head + 1
        if owner.turn and owner.turn.start:
            seq = owner.turn.start
        is_new_turn = (seq, owner.id) != (self._turn.seq, self._turn.conversation)
        if is_new_turn:
            self._turn = _TurnSoFar(seq, time.time(), conversation=owner.id, jobs=self._turn.jobs)
            if not owner.parent:
                self.journal.drop_idle(owner.id)
                self.snapshots.in_use.clear()
        if is_new_turn or action.kind != "verify":  # To `undo --step`, verifying is part of the step before.
            self._turn.step = owner.log.head + 1
            self._turn.title = self._mask(one_line(f"{action.name} {action.title}"))

    def _with_command(self, entry: Observed, action: Action, footprint: Footprint, selecting: list[str]) -> Observed:
        """The entry with what a receipt needs to know of the action's command, if it ran one."""
        outcome = action.outcome
        if outcome is None or not isinstance(outcome.detail, Ran):
            return replace(entry, role=action.kind)
        run = footprint.run
        return replace(
            entry,
            ran=outcome.detail,
            role=action.kind,
            folder=str(run.cwd if run else self._owner.root),
            background=bool(run and run.background),
            targets=footprint.targets,
            selecting=selecting,
            report=read_report(outcome.text),
        )

    async def _cut(self, uncovered: Sequence[str] = ()) -> str:
        """End the period in which other work was running, if there is one. Returns its last snapshot."""
        period = self._period
        self._period = None
        if period is None:
            return ""
        return await self._end(period, Observed(self._turn.seq, "job", uncovered=list(uncovered), from_job=True))

    def _begin(self, snapshot: str, paths: Sequence[str] = ()) -> _Period:
        """Begin a period. `snapshot` is empty if it could not be taken."""
        turn = self._turn
        targets = [target for footprint in self._running for target in footprint.targets]
        id = self.journal.begin(self._owner.id, turn.seq, turn.step, turn.title, snapshot, paths=paths, targets=targets)
        if not paths and not self._heartbeat:
            self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)
        return _Period(id, snapshot, self._last_capture_began, paths, tuple(self._running))

    def _beat(self) -> None:
        self._heartbeat = None
        if self._period:
            with suppress(TenonError):  # A missed beat only makes undo after a crash more careful.
                self.journal.beat(self._period.id)
            self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)

    async def _end(self, period: _Period, entry: Observed, destroyed: Sequence[str] = ()) -> str:
        """End a period and record it. Returns its last snapshot, which is empty if there is none."""
        after = ""
        if period.before:
            after = await self._try_capture(period.paths, since=period.before)
        if not after:
            missed = f"whatever `{self._turn.title}` changed (no snapshot: {self._failure})"
            self._record(period.id, replace(entry, blind=True, uncovered=[*entry.uncovered, missed]), {}, destroyed)
            return ""
        changes = await self.snapshots.diff(period.before, after, git=True)
        if period.paths or not changes:
            attributions = {change.path: Attribution("agent", change.content) for change in changes}
        else:
            during = self._circumstances(period, entry)
            attributions = await attribute(self.snapshots, self.journal, changes, during)
        self._turn.by_products.update(path for path, each in attributions.items() if each.origin == "by-product")
        self._turn.changes[period.id] = [(change, attributions[change.path]) for change in changes]
        self._record(period.id, replace(entry, before=period.before, after=after), attributions, destroyed)
        return after

    def _circumstances(self, period: _Period, entry: Observed) -> Circumstances:
        has_ended = entry.ran is not None and entry.ran.exit is not None
        if has_ended:
            read = partial(read_script, entry)
        else:
            read = partial(_intended_script, period.footprints)
        return Circumstances(
            id=period.id,
            before=period.before,
            conversation=self._owner.id,
            began=period.began,
            turn_began=self._turn.began,
            targets=[target for footprint in period.footprints for target in footprint.targets],
            runs_git=any(footprint.runs_git for footprint in period.footprints),
            read_script=cache(read),
            is_verify=entry.role == "verify",
            earlier_by_products=self._turn.by_products,
        )

    def _record(self, id: int, entry: Observed, attributions: dict[str, Attribution], destroyed: Sequence[str]) -> None:
        uncovered = [self._mask(note) for note in entry.uncovered]
        uncovered += [f"{path} (outside the project)" for path in entry.outside]
        outcome = PeriodOutcome(attributions, uncovered, [self._mask(path) for path in destroyed])
        with self._owner.db.transaction():
            self.journal.end(id, entry.after, outcome)
            self._owner.log.append(replace(entry, span=id, uncovered=uncovered))

    async def _try_capture(self, paths: Sequence[str], *, since: str = "") -> str:
        try:
            return await self._capture(paths, since=since)
        except SnapshotError as error:
            if str(error) != self._failure:
                self._owner.notify(f"no snapshot, so undo will not cover what follows: {error}", "warning")
            self._failure = str(error)
            return ""

    async def _capture(self, paths: Sequence[str], *, since: str = "") -> str:
        self._last_capture_began = time.time()
        with shown_if_slow(self._owner, "saving files for undo"):
            if paths:
                return await self.snapshots.capture_paths(paths)
            self._is_prepared = True
            return await self.snapshots.capture(self._named, since=since)

    def _mask(self, text: str) -> str:
        return self._owner.db.masked(text)


def _intended_script(footprints: Sequence[Footprint]) -> Script:
    """For commands that were stopped or still run, and so left no trace: what they would do if all of them ran."""
    from tenon.policy.commands import simple_commands

    runs = [footprint.run for footprint in footprints if footprint.run and not footprint.run.background]
    steps = [Step(shlex.join(words), 0) for run in runs for words in simple_commands(run.command)]
    if not steps:
        return Script()
    ran = Ran("\n".join(run.command for run in runs), exit=0, seconds=0, steps=steps)
    return read_script(Observed(0, "", ran=ran, folder=str(runs[0].cwd)))
