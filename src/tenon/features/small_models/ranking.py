"""Which functions a failure points at. Each clue gives every function a share from 0 to 1, and the shares are added."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

from tenon.features.small_models import request
from tenon.features.small_models.execution import Execution
from tenon.features.small_models.failure import NamedLine
from tenon.features.small_models.job import Suspect
from tenon.features.small_models.syntax import language_of, outline, words

MAX_CALL_DEPTH = 4
LONG_FUNCTION_LINES = 60

WEIGHTS = {
    "ran": 2.5,
    "particular": 3.0,
    "traceback": 2.5,
    "called": 3.0,
    "named": 5.0,
    "test's name": 3.0,
    "same words": 2.5,
    "file": 1.0,
    "size": 3.0,
}
"""Rounded from a fit to real bug fixes. benchmarks/bug_fixes.py measures them on others."""

_CONSTRUCTORS = ("__init__", "__new__", "__call__", "__post_init__", "constructor")

Shares = dict[str, float]


class Clues(Struct, frozen=True):
    task: str
    tests: list[str]
    """The names of the failing tests, and of their classes."""
    test_files: list[str]
    code: str
    """That of the failing tests."""
    error: str
    frames: list[NamedLine]
    """The innermost first."""
    execution: Execution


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
    weighed = []
    for suspect, near, like in zip(functions, nearness, likeness, strict=True):
        function = suspect.definition
        lines = _lines_that_ran(suspect, clues.execution)
        depth, frame = _frame_in(suspect, clues.frames)
        shares = {
            "ran": float(bool(lines)),
            "particular": max(lines.values(), default=0),
            "traceback": 1 / (1 + depth) if frame else 0,
            "called": 0 if clues.execution else near,  # What ran is the better witness.
            "named": float(function.name in names),
            "test's name": _share_of_name(suspect, " ".join([*clues.tests, clues.task])),
            "same words": like,
            "file": _share_of_file(suspect.path, clues),
            "size": min(1, math.log1p(function.body.count("\n")) / math.log(LONG_FUNCTION_LINES)),
        }
        if lines or frame or near or function.name in names:
            weighed.append((suspect._replace(row=frame.row if frame else _likeliest_row(lines)), shares))
    return weighed


def _lines_that_ran(suspect: Suspect, execution: Execution) -> dict[int, float]:
    rows = execution.get(suspect.path, {})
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
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _share_of_name(suspect: Suspect, text: str) -> float:
    """How much of the function's name, and of its class's, the text has."""
    said = set(_terms(text))
    shares = [_share(_terms(name), said) for name in (suspect.definition.name, suspect.definition.owner) if name]
    return sum(shares) / len(shares)


def _share_of_file(path: str, clues: Clues) -> float:
    if any(request.same_file(mention, path) for mention in request.paths_in(clues.task)):
        return 1
    stem = path.rpartition("/")[2].partition(".")[0]
    return _share(_terms(stem), set(_terms(" ".join(test.rpartition("/")[2] for test in clues.test_files))))


def _share(terms: list[str], among: set[str]) -> float:
    return sum(term in among for term in terms) / max(1, len(terms))


def _terms(text: str) -> list[str]:
    return [term for word in words(text) for term in _parts(word)]


@lru_cache(maxsize=50_000)
def _parts(word: str) -> list[str]:
    """`parseHeaders` and `parse_header` have the same."""
    return [part.lower().removesuffix("s") or "s" for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", word)]
