"""Which functions a failure points at. Each clue gives every function a share from 0 to 1, and the shares are added."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from tenon.features.small_models import request
from tenon.features.small_models.execution import Execution, Rows, Scores, ochiai
from tenon.features.small_models.failure import NamedLine
from tenon.features.small_models.job import Suspect
from tenon.features.small_models.syntax import language_of, outline, words
from tenon.project.code_index import IndexMatch

MAX_CALL_DEPTH = 4
LONG_FUNCTION_LINES = 60
NAMED_FILE = 0.4

WEIGHTS = {
    "ran": 2.0,
    "particular line": 1.0,
    "particular route": 3.5,
    "traceback": 2.0,
    "called": 3.0,
    "named": 5.0,
    "index": 3.0,
    "same words": 1.5,
    "test's name": 0.5,
    "size": 2.0,
}
"""Rounded from a fit to real bug fixes. benchmarks/bug_fixes.py measures them on others."""

_CONSTRUCTORS = ("__init__", "__new__", "__call__", "__post_init__", "constructor")

Shares = dict[str, float]


class Clues(Struct, frozen=True):
    task: str
    tests: list[str]
    """The names of the failing tests, and of their classes."""
    code: str
    """That of the failing tests."""
    error: str
    frames: list[NamedLine]
    """The innermost first."""
    execution: Execution
    matches: list[IndexMatch] = []
    """What the code index finds for the names of the failing tests and the words of the task."""


def rank(files: Mapping[str, str], clues: Clues) -> list[Suspect]:
    """The functions that the failure reaches or that the task names, the likeliest first."""
    return [suspect for suspect, _ in sorted(weigh(files, clues), key=lambda pair: -score(pair[1]))]


def score(shares: Shares) -> float:
    return sum(WEIGHTS[clue] * share for clue, share in shares.items())


def weigh(files: Mapping[str, str], clues: Clues) -> list[tuple[Suspect, Shares]]:
    functions = [
        Suspect(path, function)
        for path, text in files.items()
        for function in outline(text, language_of(path)).functions
        if function.owner != "tests" and "@overload" not in function.head.replace("typing.", "").replace("t.", "")
    ]
    nearness = _nearness(functions, clues.code)
    likeness = _likeness(functions, f"{clues.task} {' '.join(clues.tests)} {clues.code} {clues.error}")
    names = set(request.names_in(clues.task))
    routes = _relative([_rarity_of_route(suspect, clues.execution) for suspect in functions])
    found = _relative([_best_match(suspect, clues.matches) for suspect in functions])
    weighed = []
    for suspect, near, like, route, match in zip(functions, nearness, likeness, routes, found, strict=True):
        function = suspect.definition
        lines = _lines_that_ran(suspect, clues.execution.lines)
        depth, frame = _frame_in(suspect, clues.frames)
        if not (lines or frame or near or function.name in names):
            continue
        shares = {
            "ran": _share_of_failures(suspect, clues.execution),
            "particular line": max(lines.values(), default=0),
            "particular route": route,
            "traceback": 1 / (1 + depth) if frame else 0,
            "called": 0 if clues.execution.lines else near,  # What ran is the better witness.
            "named": _share_of_mention(suspect, names, clues.task),
            "index": match,
            "same words": like,
            "test's name": _share_of_name(suspect, " ".join([*clues.tests, clues.task])),
            "size": min(1, math.log1p(function.body.count("\n")) / math.log(LONG_FUNCTION_LINES)),
        }
        weighed.append((suspect._replace(row=frame.row if frame else _likeliest_row(lines)), shares))
    return weighed


def _relative(scores: list[float]) -> list[float]:
    """Each as a share of the best."""
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _share_of_failures(suspect: Suspect, execution: Execution) -> float:
    """How many of the failing tests run it."""
    if not _lines_that_ran(suspect, execution.lines):
        return 0
    if not execution.failing:  # They were watched together.
        return 1
    return _routes(suspect, execution.failing).total() / len(execution.failing)


def _rarity_of_route(suspect: Suspect, execution: Execution) -> float:
    """A missing case has no line of its own, but the failing test goes through the function as no other does."""
    lines = _lines_that_ran(suspect, execution.lines)
    if not (lines and execution.failing):
        return max(lines.values(), default=0)
    passes = _routes(suspect, execution.passing)
    failures = _routes(suspect, execution.failing)
    return max(ochiai(count, passes[route], len(execution.failing)) for route, count in failures.items())


def _routes(suspect: Suspect, tests: list[Rows]) -> Counter[frozenset[int]]:
    """The sets of the function's rows that tests run, each with how many do."""
    own = frozenset(range(suspect.definition.first, suspect.definition.end))
    routes = (test[suspect.path] & own for test in tests if suspect.path in test)
    return Counter(filter(None, routes))


def _best_match(suspect: Suspect, matches: list[IndexMatch]) -> float:
    function = suspect.definition
    inside = (match for match in matches if match.path == suspect.path and function.top < match.line <= function.end)
    return max((match.score for match in inside), default=0)


def _lines_that_ran(suspect: Suspect, scores: Scores) -> dict[int, float]:
    rows = scores.get(suspect.path, {})
    function = suspect.definition
    start = min(function.first + function.head.count("\n") + 1, function.end - 1)
    return {row: rows[row] for row in range(start, function.end) if row in rows}


def _likeliest_row(lines: Mapping[int, float]) -> int | None:
    """None if no line stands out."""
    if len(set(lines.values())) < 2:
        return None
    return max(lines, key=lambda row: lines[row])


def _frame_in(suspect: Suspect, frames: list[NamedLine]) -> tuple[int, NamedLine | None]:
    for depth, frame in enumerate(frames):
        if frame.path == suspect.path and suspect.definition.first <= frame.row < suspect.definition.end:
            return depth, frame
    return 0, None


def _nearness(functions: list[Suspect], code: str) -> list[float]:
    """1 for what the test calls, a half for what that calls, and so on. Calls are followed by name."""
    by_name: dict[str, list[int]] = {}
    for place, (_, function, _) in enumerate(functions):
        by_name.setdefault(function.owner if function.name in _CONSTRUCTORS else function.name, []).append(place)
    nearness = [0.0] * len(functions)
    callers = [code]
    for depth in range(MAX_CALL_DEPTH):
        names = {name for text in callers for name in re.findall(r"\w+(?=\()|(?<=\.)\w+", text)}
        reached = [place for name in names for place in by_name.get(name, ()) if not nearness[place]]
        for place in reached:
            nearness[place] = 0.5**depth
        callers = [functions[place].definition.body for place in reached]
    return nearness


def _likeness(functions: list[Suspect], text: str) -> list[float]:
    """How many rare words each function shares with the text, as a share of the best."""
    bags = [set(_terms(f"{each.definition.owner} {each.definition.text}")) for each in functions]
    frequency = Counter(term for bag in bags for term in bag)
    wanted = set(_terms(text))
    scores = [
        sum(math.log((len(bags) + 1) / frequency[term]) for term in bag & wanted) / math.sqrt(len(bag) + 10)
        for bag in bags
    ]
    return _relative(scores)


def _share_of_name(suspect: Suspect, text: str) -> float:
    """How much of the function's name, and of its class's, the text has."""
    said = set(_terms(text))
    shares = [_share(_terms(name), said) for name in (suspect.definition.name, suspect.definition.owner) if name]
    return sum(shares) / len(shares)


def _share_of_mention(suspect: Suspect, names: set[str], task: str) -> float:
    """All if the task names the function, and a part if it names its file."""
    if suspect.definition.name in names:
        return 1
    return NAMED_FILE * any(request.same_file(mention, suspect.path) for mention in request.paths_in(task))


def _share(terms: list[str], among: set[str]) -> float:
    return sum(term in among for term in terms) / max(1, len(terms))


def _terms(text: str) -> list[str]:
    return [term for word in words(text) for term in _parts(word)]


@lru_cache(maxsize=50_000)
def _parts(word: str) -> list[str]:
    """`parseHeaders` and `parse_header` have the same."""
    return [part.lower().removesuffix("s") or "s" for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", word)]
