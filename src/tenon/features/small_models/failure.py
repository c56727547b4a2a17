"""What the output of a failed check says: which tests failed, where, and why."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from tenon.core.text import one_line
from tenon.evidence.reports import read_report

MAX_ERROR_LINES = 4
MAX_LINE_CHARS = 300

_PLACE = re.compile(r"(?<![\w./-])([\w./-]+\.\w+)(?:\", line |:)(\d+)")
_PASSED = re.compile(r"^.*(\.\.\. ok|PASSED|--- PASS|✔|✓).*$|^[ \t]*ok .*$", re.M)
_WARNINGS = re.compile(r"^=+ warnings summary =+\n(?:(?!=====|-- Docs: ).*\n)*", re.M)
_ERROR = re.compile(
    r"Error\b|Exception\b|\berror\b|panic(ked|:)|\b(expected|actual|got|want|left|right)\b|!==?|Assertion",
    re.I,
)
_GO_MESSAGE = re.compile(r"\s*\w+_test\.go:\d+: ")
_SOURCE_LINE = re.compile(r"\s*(at |File |self\.|assert|throw )")
_PYTEST_ERROR = re.compile(r"^E   .*(?:\nE(?: .*)?$)*", re.M)
_PYTEST_HEADING = re.compile(r"^_+ [^_\s].* _+$", re.M)
_PYTEST_ARGUMENT = re.compile(r"\w+ = ")
_MISSING = (
    r"cannot import name '(?P<name>\w+)' from '(?P<home>[\w.]+)'",
    r"(?:module|type object) '(?P<home>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"'(?P<type>\w+)' object has no attribute '(?P<name>\w+)'",
    r"NameError: name '(?P<name>\w+)' is not defined",
    r"\.(?P<name>\w+) undefined \(type \*?(?P<home>[\w.]+) has no",
    r"undefined: (?:\w+\.)?(?P<name>\w+)",
    r"(?P<name>\w+) is not (?:a function|defined)|does not provide an export named '(?P<other>\w+)'",
    r"(?:cannot find function|implicit declaration of function|undefined reference to) ['`‘](?P<name>\w+)",
)


class NamedLine(NamedTuple):
    path: str
    row: int
    """From 0."""
    offset: int
    """Where in the output it is named."""


class Missing(NamedTuple):
    name: str
    home: str
    """The module or the type that should have it, if the output says."""
    is_method: bool


class Failure(Struct, frozen=True):
    output: str
    tests: list[str]
    """The failed tests, each by the name of its function."""
    places: list[NamedLine]
    missing: list[Missing]
    """What the output says is not there."""

    @property
    def innermost_first(self) -> list[NamedLine]:
        """Python prints the innermost call last, and the other languages print it first."""
        return [*reversed(self.places)] if any(place.path.endswith(".py") for place in self.places) else self.places


def read_failure(output: str, find: Callable[[str], str | None]) -> Failure:
    """`find` gives the file of the project that a path in the output means."""
    output = _PASSED.sub("", output)
    output = _WARNINGS.sub("", output)
    places = []
    for match in _PLACE.finditer(output):
        is_foreign = re.search(r"site-packages|node_modules|/lib/python|/src/(runtime|testing)/", match[1])
        path = None if is_foreign else find(match[1].removeprefix("./").removeprefix("//"))
        if path:
            places.append(NamedLine(path, int(match[2]) - 1, match.end()))
    names = [name for failed in read_report(output).failures for name in _function_of(failed)]
    missing = []
    for match in (match for pattern in _MISSING for match in re.finditer(pattern, output)):
        groups = match.groupdict()
        home = groups.get("type") or groups.get("home") or ""
        is_method = "type" in groups or home.rpartition(".")[2][:1].isupper()
        missing.append(Missing(groups["name"] or groups["other"], home, is_method))
    return Failure(output, list(dict.fromkeys(names)), places, list(dict.fromkeys(missing)))


def _function_of(test: str) -> list[str]:
    """In `test_a.py::test_b[1]`, `test_b (test_a.A)` or `TestB/case`, if there is one."""
    name = re.split(r"[\[ ]", test)[0].rpartition("::")[2].partition("/")[0]
    return re.findall(r"(?i)\btest\w*$", name)


def errors(output: str) -> str:
    """The few lines of a check's output that say what went wrong in its first failure."""
    lines = _pytest_errors(output) or _telling_lines(output, _ERROR) or _telling_lines(output, _GO_MESSAGE)
    return "\n".join(one_line(line, MAX_LINE_CHARS) for line in lines)


def _pytest_errors(output: str) -> list[str]:
    """The arguments that the test was given, and the lines that pytest marks with an E."""
    failures = _PYTEST_HEADING.split(output, maxsplit=2)
    first = failures[1] if len(failures) > 1 else output
    chained = _PYTEST_ERROR.findall(first)
    if not chained:
        return []
    lines = [line[1:].strip() for line in chained[-1].split("\n")]
    lines = [line for line in lines if line and not line.startswith(("?", "Use -v"))]
    listed = takewhile(_PYTEST_ARGUMENT.match, first.lstrip("\n").split("\n"))
    arguments = [line for line in listed if "= <" not in line]
    return arguments[:MAX_ERROR_LINES] + lines[:MAX_ERROR_LINES]


def _telling_lines(output: str, telling: re.Pattern[str]) -> list[str]:
    """The first lines that match. unittest draws a rule above each failure, and only logs come before the first."""
    opening, *failures = output.split("\n=====")
    for section in (*failures, opening):
        lines = [line for line in section.split("\n") if telling.search(line) and not _SOURCE_LINE.match(line)]
        if lines:
            return list(dict.fromkeys(lines))[:MAX_ERROR_LINES]
    return []
