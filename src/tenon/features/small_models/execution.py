"""Which lines the failing tests run, and how particular each is to them. Python and Go can tell."""

import math
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from tenon.core.effects import Run
from tenon.core.text import one_line, readable_text
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.evidence import VerifySettings
from tenon.evidence.verify import folder_of_verify
from tenon.features.small_models.failure import Failure

Scores = dict[str, dict[int, float]]
"""By file and row, from near 0 for a line that every test runs, to 1 for one that all the failing tests run alone."""
Rows = dict[str, frozenset[int]]

MAX_TRACE_BYTES = 64 << 20
TRACE_SECONDS = 120

_GO_BLOCK = r"(?m)^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$"


class _TracedTest(Struct, frozen=True):
    name: str
    raised: bool
    lines: dict[str, list[int]]


class Execution(Struct, frozen=True):
    lines: Scores = {}
    failing: list[Rows] = []
    passing: list[Rows] = []
    """What each test runs, where that can be told."""


def ochiai(failures: int, passes: int, failing_tests: int) -> float:
    """How particular something is to the failing tests, from how many tests of each kind have it."""
    return failures / math.sqrt(failing_tests * (failures + passes))


async def observe(session: Session, command: str, failure: Failure, find: Callable[[str], str | None]) -> Execution:
    """Run the verify command again, and watch it. The result is empty where the language cannot tell."""
    suffixes = {os.path.splitext(place.path)[1] for place in failure.places}
    scratch = session.workspace.shell.outside.tmp
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        if ".py" in suffixes:
            return await _observe_python(session, command, failure, Path(folder))
        if ".go" in suffixes and failure.tests:
            return await _observe_go(session, command, failure, Path(folder), find)
    return Execution()


async def _observe_python(session: Session, command: str, failure: Failure, folder: Path) -> Execution:
    shutil.copy(Path(__file__).parent / "tracer" / "sitecustomize.py", folder)
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
        "TENON_TRACE_ROOT": os.path.realpath(session.root),
        "TENON_TRACE_FILE": str(folder / "trace"),
    }
    await _run(session, command, variables)
    tests = list(_traced_tests(_text_of(folder / "trace")))
    failed = _failed_among(tests, failure)
    failing = [_rows(test) for test in failed]
    passing = [_rows(test) for test in tests if test not in failed]
    passes = _count(passing)
    scores: Scores = {}
    for (path, row), failures in _count(failing).items():
        scores.setdefault(path, {})[row] = ochiai(failures, passes[path, row], len(failing))
    return Execution(scores, failing, passing)


def _rows(test: _TracedTest) -> Rows:
    return {path: frozenset(line - 1 for line in lines) for path, lines in test.lines.items()}


def _count(tests: list[Rows]) -> Counter[tuple[str, int]]:
    return Counter((path, row) for test in tests for path, rows in test.items() for row in rows)


def _traced_tests(trace: str) -> Iterator[_TracedTest]:
    for line in trace.splitlines():
        with suppress(msgspec.DecodeError):  # Two processes wrote at once, or one was cut off.
            yield msgspec.json.decode(line, type=_TracedTest)


def _failed_among(tests: list[_TracedTest], failure: Failure) -> list[_TracedTest]:
    """A subtest fails without raising, and a plain script has no tests to tell apart."""
    named = [test for test in tests if test.name in failure.tests]
    raised = [test for test in named if test.raised]
    return raised or named or [test for test in tests if test.raised] or [test for test in tests if not test.name]


async def _observe_go(
    session: Session, command: str, failure: Failure, folder: Path, find: Callable[[str], str | None]
) -> Execution:
    """Go counts how often each block runs, so the failing tests are run alone and set against all, less start-up."""
    profiles = []
    for name, selection in (("none", "-run=^$"), ("failing", f"-run=^({'|'.join(failure.tests)})$"), ("every", "")):
        flags = f"{os.environ.get('GOFLAGS', '')} -covermode=count -coverpkg=./... -coverprofile={folder / name}"
        await _run(session, command, {"GOFLAGS": f"{flags} {selection}".strip()})
        counts = Counter[tuple[str, int, int]]()
        for file, first, last, count in re.findall(_GO_BLOCK, _text_of(folder / name)):
            counts[file, int(first), int(last)] += int(count)
        profiles.append(+counts)
    start_up, failing, every = profiles
    failing -= start_up
    every -= start_up
    paths = {file: find(f"/{file}") for file in {file for file, _, _ in failing}}
    scores: Scores = {}
    for (file, first, last), count in failing.items():
        share = math.sqrt(count / max(count, every[file, first, last]))
        scores.setdefault(paths[file] or file, {}).update(dict.fromkeys(range(first - 1, last), share))
    return Execution(scores)


async def _run(session: Session, command: str, variables: Mapping[str, str]) -> None:
    """Being watched may change how a test ends, so this run's result is no evidence for the receipt."""
    folder = folder_of_verify(session)
    action = Action(session, "trace", one_line(command, 200), [Run(command, folder)], asked_by="user", kind="verify")

    async def work() -> Outcome:
        timeout = min(TRACE_SECONDS, session.config.read(VerifySettings).verify_timeout)
        shell = session.workspace.shell
        await shell.run(command, timeout=timeout, sandbox=action.sandbox, isolated=True, folder=folder, more=variables)
        return Outcome("", summary="saw which lines the tests run")

    await perform(action, work)


def _text_of(path: Path) -> str:
    if not path.is_file() or path.is_symlink():
        return ""
    with path.open("rb") as file:
        return readable_text(file.read(MAX_TRACE_BYTES))
