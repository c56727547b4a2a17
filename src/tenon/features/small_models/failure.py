"""What the output of a failed check says: which tests failed, where, and why."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from tenon.core.text import one_line
from tenon.evidence.reports import read_report

MAX_ERROR_LINES = 4
MAX_LINE_CHARS = 300

_PLACE = re.compile(r"([\w./-]+\.\w+)(?:\", line |:)(\d+)")
_PASSED = re.compile(r"^.*(\.\.\. ok|PASSED|--- PASS|✔|✓).*$|^\s*ok .*$", re.M)
_WARNINGS = re.compile(r"^=+ warnings summary =+\n(?:(?!=====).*\n)*", re.M)
_ERROR = re.compile(
    r"Error\b|Exception\b|\berror\b|panic(ked|:)|\b(expected|actual|got|want|left|right)\b|!==?|Assertion"
    r"|_test\.go:\d+: ",
    re.I,
)
_SOURCE_LINE = re.compile(r"\s*(at |File |self\.|assert|throw )")
_PYTEST_ERROR = re.compile(r"^E   .*(?:\nE(?: .*)?$)*", re.M)
_PYTEST_ARGUMENTS = re.compile(r"^_+ \S.* _+\n\n((?:\w+ = .*\n)*)", re.M)
_MISSING = (
    r"cannot import name '(?P<name>\w+)' from '(?P<home>[\w.]+)'",
    r"(?:module|type object) '(?P<home>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"'(?P<home>_?[A-Z]\w*)' object has no attribute '(?P<name>\w+)'",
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
        missing.append(Missing(groups["name"] or groups["other"], groups.get("home") or ""))
    return Failure(output, list(dict.fromkeys(names)), places, list(dict.fromkeys(missing)))


def _function_of(test: str) -> list[str]:
    """In `test_a.py::test_b[1]`, `test_b (test_a.A)` or `TestB/case`, if there is one."""
    name = re.split(r"[\[ ]", test)[0].rpartition("::")[2].partition("/")[0]
    return re.findall(r"(?i)\btest\w*$", name)


def errors(output: str) -> str:
    """The few lines of a check's output that say what went wrong in its first failure."""
    lines = _pytest_errors(output) or _telling_lines(output)
    return "\n".join(one_line(line, MAX_LINE_CHARS) for line in lines)


def _pytest_errors(output: str) -> list[str]:
    """The arguments that the test was given, and the lines that pytest marks with an E."""
    marked = _PYTEST_ERROR.search(output)
    lines = [line[1:].strip() for line in marked[0].split("\n")] if marked else []
    lines = [line for line in lines if line and not line.startswith(("?", "Use -v"))]
    if not lines:
        return []
    listed = _PYTEST_ARGUMENTS.search(output)
    arguments = [line for line in listed[1].splitlines() if "= <" not in line] if listed else []
    return arguments[:MAX_ERROR_LINES] + lines[:MAX_ERROR_LINES]


def _telling_lines(output: str) -> list[str]:
    """unittest draws a rule above each failure."""
    for section in output.split("\n====="):
        lines = [line for line in section.split("\n") if _ERROR.search(line) and not _SOURCE_LINE.match(line)]
        if lines:
            return list(dict.fromkeys(lines))[:MAX_ERROR_LINES]
    return []
