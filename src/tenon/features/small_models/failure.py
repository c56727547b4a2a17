"""What the output of a failed check says: which tests failed, where, and why."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from tenon.core.text import one_line
from tenon.evidence.reports import read_report

MAX_ERROR_LINES = 4
MAX_LINE_CHARS = 200

_PLACE = re.compile(r"([\w./-]+\.\w+)(?:\", line |:)(\d+)")
_PASSED = re.compile(r"^.*(\.\.\. ok|PASSED|--- PASS|✔|✓).*$|^\s*ok .*$", re.M)
_ERROR = re.compile(
    r"^E  |Error\b|Exception\b|\berror\b|panic(ked|:)|\b(expected|actual|got|want|left|right)\b|!==?|Assertion", re.I
)
_MISSING = (
    r"cannot import name '(?P<name>\w+)' from '(?P<home>[\w.]+)'",
    r"(?:module|type object) '(?P<home>[\w.]+)' has no attribute '(?P<name>\w+)'",
    r"'(?P<home>\w+)' object has no attribute '(?P<name>\w+)'",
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
    """The few lines of a check's output that say what went wrong."""
    lines = [line for line in output.partition("\n=====")[0].split("\n") if line.strip()]
    telling = [
        line for line in lines if _ERROR.search(line) and not re.match(r"\s*(at |File |self\.|assert|throw )", line)
    ]
    return "\n".join(one_line(line, MAX_LINE_CHARS) for line in list(dict.fromkeys(telling))[:MAX_ERROR_LINES])
