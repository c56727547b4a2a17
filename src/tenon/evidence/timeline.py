"""The checks that a turn ran, each with the state of the files that it saw."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.details import Ran
from tenon.core.languages import language_of
from tenon.core.receipt import Check
from tenon.evidence.changes import is_folder, net
from tenon.evidence.checks import TracedCheck
from tenon.evidence.edits import Edits
from tenon.evidence.observed_runs import run_of, whole_run_of
from tenon.evidence.runs import CheckRun, Moment, is_red_for
from tenon.evidence.work import ObservedStep, Work
from tenon.workspace.snapshots import Change, Snapshots


class _Place(Struct, frozen=True):
    """A step that ran a command, and where it stands in the turn."""

    step: ObservedStep
    ran: Ran
    before: Moment | None
    after: Moment | None
    last: bool
    """No later step edited anything."""


class Timeline(Struct, frozen=True):
    places: list[_Place]

    @property
    def commands(self) -> list[str]:
        """The text of each check, once."""
        whole = [place.ran.command for place in self.places if _is_required(place.step)]
        inside = [found.command for place in self.places for found in place.step.script.checks]
        return list(dict.fromkeys(whole + inside))

    @property
    def changed_since_a_run(self) -> set[str]:
        moments = [moment for place in self.places for moment in (place.before, place.after) if moment]
        return {path for moment in moments for path in moment.changed_since}

    def runs(self, edits: Edits, prose: set[str], scratch: set[str]) -> list[CheckRun]:
        """In order. An unknown command is among them if it failed on the old source and later passed."""
        every = [
            (_without_bystanders(run, prose, scratch), is_check)
            for place in self.places
            for run, is_check in _runs_at(place, edits.root)
        ]
        others = [run for run, is_check in every if not is_check]
        reds = [run for run in others if run.failed]
        telling = {green.kind for green in others if green.passed and any(is_red_for(r, green, edits) for r in reds)}
        return [run for run, is_check in every if is_check or run.kind in telling]

    def exercised(self, runs: Sequence[CheckRun]) -> list[Check]:
        """The other commands that ran on the finished work. A pipe does not hide their failure."""
        checks = {run.kind for run in runs}
        exercised = []
        for place in self.places:
            script = place.step.script
            is_check = script.checks or any(found.kind in checks for found in script.others)
            if place.ran.exit is not None and not is_check and _exercises(place):
                statuses = [place.ran.exit, *(found.exit for found in reversed(script.others))]
                exercised.append(Check(place.ran.command, next(filter(None, statuses), 0), not place.last))
        return exercised


async def read_timeline(work: Work, snapshots: Snapshots, now: str) -> Timeline:
    """`now` is a snapshot of the project, or empty if none could be taken."""
    states = _States(work, snapshots, now)
    places = []
    setups = 0
    chores: tuple[str, ...] = ()
    for at, step in enumerate(work.steps):
        setups += step.script.sets_up or step.entry.background
        if not step.entry.ran:
            continue
        if not _only_edits_source(step):
            chores += tuple(step.script.chores)
        before = after = None
        if ran_code(step):
            before = after = await states.after(at + 1, step.entry.after)
            if step.edits:
                before = await states.after(at, step.entry.before)
            before, after = (moment and replace(moment, setups=setups, chores=chores) for moment in (before, after))
        places.append(_Place(step, step.entry.ran, before, after, states.is_final(at + 1)))
    return Timeline(places)


def ran_code(step: ObservedStep) -> bool:
    """Whether its outcome could say something of the files, so that it matters what has changed since."""
    return bool(step.entry.ran and (_is_required(step) or step.script.checks or step.script.others))


def _only_edits_source(step: ObservedStep) -> bool:
    """Whether the files that it changed account for what it did, as they do for `sed -i`."""
    is_plain_edit = all(not (change.ignored or is_folder(change)) for change in step.edits)
    return bool(step.edits) and is_plain_edit and not step.entry.outside


class _States:
    """The states that the project went through. Each is worked out once, however many checks saw it."""

    def __init__(self, work: Work, snapshots: Snapshots, now: str) -> None:
        self._work = work
        self._snapshots = snapshots
        self._now = now
        self._editing = [at for at, step in enumerate(work.steps) if step.edits]
        self._edits: dict[str, list[tuple[int, Change]]] = {}
        """Each path's edits, with their places among the steps that edit."""
        for place, at in enumerate(self._editing):
            for change in work.steps[at].edits:
                self._edits.setdefault(change.path, []).append((place, change))
        blind = [at for at, step in enumerate(work.steps) if step.entry.blind and not step.only_checks]
        self._last_blind = max(blind, default=-1)
        self._known: dict[tuple[int, str], Moment] = {}

    def is_final(self, done: int) -> bool:
        """Whether no step after the first `done` edited anything."""
        return not self._editing or self._editing[-1] < done

    async def after(self, done: int, snapshot: str) -> Moment | None:
        """The state after the first `done` steps, of which `snapshot` was taken."""
        if self._last_blind >= done:
            return None
        key = (bisect_left(self._editing, done), snapshot)
        if key not in self._known:
            self._known[key] = await self._work_out(*key)
        return self._known[key]

    async def _work_out(self, edits_done: int, snapshot: str) -> Moment:
        edited_later = self._net(edits_done, len(self._editing))
        since = list(edited_later.values())
        if snapshot and self._now:  # Then the user's own edits show too.
            changes = await self._snapshots.diff(snapshot, self._now)
            since = [change for change in changes if _matters(change, self._work, edited_later)]
        earlier = self._net(0, edits_done)
        return Moment(frozenset(earlier), {change.path: change.before for change in since})

    def _net(self, start: int, end: int) -> dict[str, Change]:
        """What the editing steps from `start` up to `end` did. Only a path's first and last edit count."""
        outermost = []
        for edits in self._edits.values():
            first = bisect_left(edits, start, key=itemgetter(0))
            after_last = bisect_left(edits, end, key=itemgetter(0))
            if first < after_last:
                outermost += [edits[first][1], edits[after_last - 1][1]]
        return net(outermost)


def _matters(change: Change, work: Work, edited_later: dict[str, Change]) -> bool:
    if is_folder(change) or change.path == ".git":
        return False
    if change.ignored:
        return change.path in edited_later
    return change.path not in work.by_products


def _runs_at(place: _Place, root: Path) -> Iterator[tuple[CheckRun, bool]]:
    """Each command that ran code, and whether it is known to be a check."""
    step = place.step
    if _is_required(step):
        yield replace(whole_run_of(step.entry, place.ran), moment=_seen_by_checks(place)), True
        return
    for found in [*step.script.checks, *step.script.others]:
        moment = _seen_by(found, place)
        edited = sorted(moment.changed_before) if moment else []
        run = run_of(found, step.entry, step.script, root, edited)
        yield replace(run, moment=moment), found in step.script.checks


def _seen_by(found: TracedCheck, place: _Place) -> Moment | None:
    """Snapshots stand around the whole script, so only the order of its commands says what one of them saw."""
    if found.swapped or (place.step.entry.blind and found.before_work):
        return None
    if not (found.after_work or found.before_work):
        return _seen_by_checks(place)
    if not (place.step.edits and found.before_work):
        return place.after
    return None if found.after_work else place.before


def _seen_by_checks(place: _Place) -> Moment | None:
    """A check may rewrite its own data. If code changed while it ran, it saw the code as it was before."""
    if any(language_of(change.path) and not change.ignored for change in place.step.edits):
        return place.before
    return place.after


def _without_bystanders(run: CheckRun, prose: set[str], scratch: set[str]) -> CheckRun:
    """Only a scratch file that the command names is remembered, since the command cannot run again without it."""
    if not run.moment:
        return replace(run, stale=True)
    unrelated = prose | {path for path in scratch if Path(path).stem not in run.command}
    since = {path: node for path, node in run.moment.changed_since.items() if path not in unrelated}
    stale = any(path not in scratch for path in since)
    return replace(run, moment=replace(run.moment, changed_since=since), stale=stale)


def _is_required(step: ObservedStep) -> bool:
    return step.entry.role in ("verify", "health")


def _exercises(place: _Place) -> bool:
    if place.step.entry.role == "feature":
        return True
    made_something = any(not change.ignored for change in place.step.changes)
    return place.step.entry.role == "tool" and place.last and not made_something
