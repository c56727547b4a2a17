"""Which function to work on. A small model does well with one function, and badly with a file."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from tenon.core.languages import is_test
from tenon.features.small_models import ranking, request
from tenon.features.small_models.examples import by_its_name, is_a_check
from tenon.features.small_models.excerpt import failing_statement
from tenon.features.small_models.execution import Execution
from tenon.features.small_models.failure import Failure, Missing, NamedLine, errors
from tenon.features.small_models.job import Assignment, Fault, Suspect
from tenon.features.small_models.sources import ProjectFiles, is_source
from tenon.features.small_models.syntax import language_of, outline, words

MAX_STUBS = 8
MAX_SUSPECTS = 3
MAX_FAILING_TESTS = 5
MAX_MATCHES_READ = 30


class Gap(NamedTuple):
    """A function that a test calls and the project lacks."""

    name: str
    path: str
    owner: str
    check: str


def functions(job: Assignment) -> list[Suspect]:
    """Those in view that may be edited."""
    paths = [path for path in job.versions if not is_test(path)]
    found = (Suspect(path, function) for path in paths for function in job.outline(path).functions)
    return [target for target in found if target.definition.owner != "tests"]


def named(job: Assignment) -> list[Suspect]:
    """The functions that the task names: those written like code, else any whose name is one of its words."""
    everything = functions(job)
    for names in (set(request.names_in(job.task)), request.words_in(job.task)):
        found = [target for target in everything if target.definition.name in names]
        if found:
            return found
    return []


def stubs(job: Assignment) -> list[Suspect]:
    """The empty functions that the task is about."""
    if request.removable(job.task) or request.asks_for_tests(job.task):
        return []
    chosen = [target for target in named(job) if target.definition.stub]
    asks = re.search(r"\b(implement|complete|finish|fill)\b", job.task, re.I)
    if asks and not named(job):
        chosen = [target for target in functions(job) if target.definition.stub]
    return chosen[:MAX_STUBS]


async def clues_of(sources: ProjectFiles, job: Assignment, failure: Failure, execution: Execution) -> ranking.Clues:
    """The files that the failure names must be in view."""
    in_tests = _places_in_tests(job, failure)
    code = []
    names = []
    for path in dict.fromkeys(place.path for place in in_tests):
        rows = [place.row for place in in_tests if place.path == path]
        tests = [test for test in job.outline(path).functions if any(test.first <= row < test.end for row in rows)]
        unplaced = set(failure.tests) - {test.name for test in tests}
        tests += [test for test in job.outline(path).functions if test.name in unplaced]
        code += [test.text for test in tests[:MAX_FAILING_TESTS]]
        names += [test.key for test in tests[:MAX_FAILING_TESTS]]
    code += [failing_statement(job.files[place.path], place.row) for place in in_tests[:MAX_FAILING_TESTS]]
    frames = [place for place in failure.innermost_first if not is_test(place.path)]
    names = names or failure.tests
    matches = await sources.matches(" ".join([*names, job.task]))
    text = "\n".join(code) or failure.output
    return ranking.Clues(job.task, names, text, errors(failure.output), frames, execution, matches)


async def files_to_search(sources: ProjectFiles, job: Assignment, clues: ranking.Clues) -> dict[str, str]:
    known = [*job.named_files, *(frame.path for frame in clues.frames), *clues.execution.lines]
    known += [match.path for match in clues.matches[:MAX_MATCHES_READ]]
    names = [*request.names_in(job.task), *re.findall(r"\b([A-Za-z_]\w{3,})\(", clues.code)]
    return await sources.source_files(list(dict.fromkeys(names)), known)


async def fault_of(sources: ProjectFiles, job: Assignment, failure: Failure, execution: Execution) -> Fault | None:
    """What to repair. Code that was there before is not blamed for code that the job has written."""
    clues = await clues_of(sources, job, failure, execution)
    ranked = ranking.rank(await files_to_search(sources, job, clues), clues)
    written = [each for each in functions(job) if job.was_tried(each) and _was_empty(job, each)]
    reached = [each for each in ranked if each.id in {other.id for other in written}]
    reached.sort(key=lambda each: any(f"{other.definition.name}(" in each.definition.body for other in reached))
    empty = [each for each in ranked[:MAX_SUSPECTS] if each.definition.stub]
    chain = (empty or reached or written or ranked)[:MAX_SUSPECTS]
    if not chain:
        return None
    await sources.open(job, [each.path for each in chain])
    place = _failing_place(job, failure, chain[0].definition.name)
    if place is None:
        return Fault(chain, "", errors(failure.output))
    later = errors(failure.output[place.offset :]) if "Traceback" in failure.output else ""
    return Fault(chain, failing_statement(job.files[place.path], place.row), later or errors(failure.output))


async def gap_of(sources: ProjectFiles, job: Assignment, failure: Failure) -> Gap | None:
    """The function that must be added, if the failure is that a test cannot find one."""
    tests = [place.path for place in _places_in_tests(job, failure)]
    for missing in failure.missing:
        is_called = any(re.search(rf"\b{missing.name}\(", job.files[path]) for path in tests)
        path = await _home_of(sources, missing, tests) if is_called else None
        if path is None:
            continue
        await sources.open(job, [path])
        owner = missing.home if _defines(job.files.get(path, ""), path, missing.home) else ""
        key = f"{owner}.{missing.name}" if owner else missing.name
        if path in job.versions and not job.outline(path).find(key):
            place = _failing_place(job, failure, missing.name)
            return Gap(missing.name, path, owner, failing_statement(job.files[place.path], place.row) if place else "")
    return None


async def _home_of(sources: ProjectFiles, missing: Missing, tests: list[str]) -> str | None:
    """The file with the type or the module that lacks it, or else the one that the test is named after."""
    if missing.is_method:
        owner = missing.home.rpartition(".")[2]
        return next(iter(await sources.defining([owner])), None)
    if await sources.defining([missing.name]):
        return None
    module = missing.home.replace(".", "/")
    stems = [re.sub(r"^test_|[._](test|spec)(?=\.)", "", PurePosixPath(path).name) for path in tests]
    imported = [f"{word}{PurePosixPath(path).suffix}" for path in tests for word in words(sources.text(path))]
    for mention in [f"{module}.py", *stems, f"{module}/__init__.py", *dict.fromkeys(imported)]:
        path = sources.find(mention)
        if path and is_source(path, sources.text(path)):
            return path
    return None


def _defines(text: str, path: str, name: str) -> bool:
    return any(definition.name == name for definition in outline(text, language_of(path)).definitions)


def _was_empty(job: Assignment, target: Suspect) -> bool:
    original = job.original(target.path).find(target.definition.key)
    return original is None or original.stub


def _places_in_tests(job: Assignment, failure: Failure) -> list[NamedLine]:
    return [place for place in failure.places if is_test(place.path) and place.path in job.versions]


def _failing_place(job: Assignment, failure: Failure, name: str) -> NamedLine | None:
    """The first failing statement that checks a call of `name`, or else the nearest thing to one."""

    def distance(place: NamedLine) -> tuple[bool, bool]:
        code = by_its_name(job, name, failing_statement(job.files[place.path], place.row))
        return f"{name}(" not in code, not is_a_check(code)

    return min(_places_in_tests(job, failure), key=distance, default=None)
