"""Telling the checks in a shell script from its other commands."""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.details import Ran, Step
from tenon.evidence.knowledge import knowledge
from tenon.evidence.records import Observed, RunnerReport
from tenon.evidence.runners import Kind, program_of, recognise, words_of

TIMED_OUT = 124
NOT_RUNNABLE = (126, 127)
_IN_BACKGROUND = r"(?m)(?<![&>|])&(?:\s|$)"
_TO_A_FILE = r">(?!&|>|\s*/dev/null)"


class TracedCheck(Struct, frozen=True):
    """A command that ran, and its place among those of its script that may change files."""

    command: str
    exit: int
    kind: Kind
    selecting: list[str]
    """The exported variables that narrowed it down, as `NAME=VALUE`."""
    after_work: bool
    before_work: bool
    swapped: bool
    """Files were exchanged before it and again after, as between `git stash` and `git stash pop`."""


class Script(Struct, frozen=True):
    checks: list[TracedCheck] = []
    works: bool = True
    """Something in it besides the checks may change files."""
    logs: str = ""
    """The text of the commands that run the checks and save their output."""
    others: list[TracedCheck] = []
    """The other commands that run code. One becomes a check by failing on the old source and passing on the new."""
    sets_up: bool = False
    """It installs or exports something."""
    chores: list[str] = []
    """The commands that are no checks and may have changed something, in the project or beyond it."""
    tests_began: float = 0
    """When its first test command started, if the shell could tell."""


class _Command(Struct, frozen=True):
    step: Step
    words: list[str]
    selecting: list[str]
    kind: Kind | None
    """None if it runs none of the project's code."""
    writes: bool

    @property
    def text(self) -> str:
        return " ".join(self.words)


def selecting_among(variables: Mapping[str, str | None]) -> list[str]:
    settings = (f"{name}={shlex.quote(value)}" for name, value in variables.items() if value)
    return [setting for setting in settings if re.match(knowledge().selecting, setting)]


def read_script(entry: Observed) -> Script:
    if not entry.ran:
        return Script()
    commands = _commands(entry, entry.ran)
    checks = _places_of_checks(commands, entry.report)
    logs = [at for at, command in enumerate(commands) if at in checks or command.words[:1] == ["tee"]]
    work = [at for at, command in enumerate(commands) if command.writes and at not in logs]
    found = _in_their_places(commands, work, entry.report)
    return Script(
        checks=[each for at, each in found.items() if at in checks],
        works=bool(work) or not checks,
        logs="\n".join(commands[at].step.command for at in logs),
        others=[each for at, each in found.items() if at not in checks],
        sets_up=any(_sets_up(command) for command in commands) or bool(re.search(_IN_BACKGROUND, entry.ran.command)),
        chores=[commands[at].step.command.removesuffix(" 2>&1") for at in work],
        tests_began=min((entry.ran.began.get(commands[at].step.command, 0) for at in checks), default=0),
    )


def _in_their_places(commands: Sequence[_Command], work: list[int], report: RunnerReport) -> dict[int, TracedCheck]:
    """The commands that ran code, by their place. `work` holds the places of those that may change files."""
    swaps = [at for at in work if re.match(knowledge().swaps, commands[at].text)]
    found = {}
    for at, command in enumerate(commands):
        if command.kind and _could_run(command.step, report):
            found[at] = TracedCheck(
                command.step.command.removesuffix(" 2>&1"),
                command.step.exit,
                command.kind,
                command.selecting,
                after_work=any(place < at for place in work),
                before_work=any(place > at for place in work),
                swapped=bool(swaps) and swaps[0] < at < swaps[-1],
            )
    return found


def is_failure(status: int, kind: Kind) -> bool:
    """Finding no tests is neither a pass nor a failure."""
    return bool(status) and status != kind.known.empty_exit


def status_of(ran: Ran, report: RunnerReport) -> int:
    """A script's real status: a pipe or `|| true` does not hide a failed test."""
    if ran.exit is None:
        return TIMED_OUT
    if ran.exit:
        return ran.exit
    checks = read_script(Observed(0, "", ran=ran, report=report)).checks
    latest = {found.kind: found.exit for found in checks if found.kind.tests}
    if not latest:  # The shell could not tell, so the runner's own summary decides.
        return int(bool(report.failed))
    return next((status for kind, status in latest.items() if is_failure(status, kind)), 0)


def _commands(entry: Observed, ran: Ran) -> list[_Command]:
    commands = []
    exported = list(entry.selecting)
    for step in _steps(ran, background=entry.background):
        words = words_of(step.command)
        folder = step.folder or entry.folder
        assigned = re.findall(knowledge().selecting, step.command)
        if step.command.startswith("export "):
            exported = [*exported, *assigned]
        elif words[:1] == ["unset"]:
            exported = [setting for setting in exported if setting.partition("=")[0] not in words]
        kind = recognise(words, folder)
        writes = bool(kind) or _may_write(step.command, words, folder)
        if kind:
            kind = replace(kind, scope=(*kind.scope, *(f"--{setting}" for setting in [*exported, *assigned])))
        elif writes and _runs_code(words):
            kind = Kind(step.command.removesuffix(" 2>&1"), "other", folder)
        commands.append(_Command(step, words, exported, kind, writes))
    return commands


def _places_of_checks(commands: Sequence[_Command], report: RunnerReport) -> list[int]:
    """A summary that no known runner accounts for makes a check of the last command that ran code."""
    kinds = {at: command.kind for at, command in enumerate(commands) if command.kind}
    places = [at for at, kind in kinds.items() if kind.role != "other"]
    unknown = [at for at in kinds if at not in places]
    if report.counted and unknown and not any(kinds[at].tests for at in places):
        places.append(unknown[-1])
    return places


def _steps(ran: Ran, *, background: bool) -> list[Step]:
    """The commands with their statuses. The trace has none for the one that was stopped, or that replaced the shell."""
    from tenon.policy.commands import simple_commands

    if background or (ran.steps and ran.exit is not None):
        return ran.steps
    commands = simple_commands(ran.command)
    if ran.exit is not None and len(commands) != 1:
        return ran.steps
    status = TIMED_OUT if ran.exit is None else ran.exit
    traced = [words_of(step.command)[:1] for step in ran.steps]
    untraced = [Step(shlex.join(words), status) for words in commands if words[:1] not in traced]
    return [*ran.steps, *untraced[:1]]


def _could_run(step: Step, report: RunnerReport) -> bool:
    """A program that is not installed, or a mistyped path, is no failure."""
    return step.exit not in NOT_RUNNABLE and not (step.exit and report.missing)


def _may_write(command: str, words: Sequence[str], folder: str) -> bool:
    known = knowledge()
    if not words or words[0] in known.harmless or re.match(known.bookkeeping, " ".join(words)):
        return bool(re.search(_TO_A_FILE, command))
    return not _only_reads(command, folder)


@lru_cache(maxsize=1024)
def _only_reads(command: str, folder: str) -> bool:
    from tenon.policy.analysis import analyse

    return analyse(command, folder).read_only


def _runs_code(words: Sequence[str]) -> bool:
    known = knowledge()
    if not words or words[0] in known.harmless or re.fullmatch(known.chores, program_of(words[0])):
        return False
    return not re.match(known.setup, " ".join(words))


def _sets_up(command: _Command) -> bool:
    if command.kind or command.words[:1] == ["git"]:
        return False
    return bool(re.match(knowledge().setup, command.text or command.step.command))
