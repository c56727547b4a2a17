"""Lines of the project's tests, to show the model what its code must do."""

import re
import textwrap
from collections.abc import Iterable
from itertools import takewhile

from tenon.core.languages import is_test
from tenon.features.small_models.job import Assignment
from tenon.features.small_models.syntax import words
from tenon.workspace.indentation import indent_of
from tenon.workspace.linediff import split_lines

MAX_EXAMPLES = 5
MAX_EXAMPLE_CHARS = 200
MAX_SETUP_LINES = 12

_CHECKS = re.compile(r"assert|expect|\bcheck|\bwant\b|[=!]=", re.I)
_BLOCK = re.compile(r"\s*(async )?(if|for|while|with|try)\b")
_ASSIGNMENT = re.compile(r"((const|let|var) )?[\w.]+(, \w+)* :?= ")
_CLOSERS = (")", "]", "}")


def examples(job: Assignment, name: str) -> list[str]:
    """Lines of the tests that check a call of `name`."""
    texts = [by_its_name(job, name, text) for text in _tests(job)]
    calls = (
        _statement(text, row)
        for text in texts
        for row, line in enumerate(split_lines(text))
        if f"{name}(" in line and name in words(line) and _CHECKS.search(line)
    )
    return [call for call in dict.fromkeys(calls) if len(call) <= MAX_EXAMPLE_CHARS][:MAX_EXAMPLES]


def by_its_name(job: Assignment, name: str, code: str) -> str:
    """Tests may call a function under another name: imported `as` one, or handed to a helper that checks it."""
    tests = "\n".join(_tests(job))
    own = re.escape(name)
    aliases = re.findall(rf"\b{own} as (\w+)", tests)
    for helper in set(re.findall(rf"\b(\w+)\({own}[,)]", tests)):
        aliases += re.findall(rf"\b(?:def|function|fn|func) {helper}\((\w+)", tests)
    for alias in aliases:
        code = re.sub(rf"(?<![\w.]){alias}\(", f"{name}(", code)
    return code


def failing_statement(text: str, row: int) -> str:
    """The statement at `row` with the blocks that hold it or that it opens, after the lines that set it up."""
    lines = split_lines(text)
    if row >= len(lines):
        return ""
    first = _start_of_blocks(lines, row)
    margin = indent_of(lines[first])
    before = _indented(reversed(lines[max(0, first - MAX_SETUP_LINES) : first]), margin) if margin else []
    setup = _without_checks(line.removeprefix(margin) for line in reversed(before))
    last = row + _statement(text, row).count("\n")
    shown = _indented(lines[first : last + 1], "")
    if shown and shown[-1].endswith(":"):
        inner = indent_of(lines[row])
        shown += _indented(lines[last + 1 : last + 1 + MAX_EXAMPLES], inner + (inner[:1] or " "))
    return "\n".join([*setup, *(line.removeprefix(margin) for line in shown)])


def _start_of_blocks(lines: list[str], row: int) -> int:
    """The first line of the loops and conditions round `row`, as far as they are near."""
    start = row
    for above in reversed(range(max(0, row - MAX_SETUP_LINES), row)):
        line = lines[above]
        is_outer = len(indent_of(line)) < len(indent_of(lines[start]))
        if not line.strip() or not is_outer or line.lstrip().startswith(_CLOSERS):
            continue
        if not _BLOCK.match(line):
            break
        start = above
    return start


def _indented(lines: Iterable[str], margin: str) -> list[str]:
    """The first of these lines, for as long as they start with `margin`. Blank ones are left out."""
    filled = (line.rstrip() for line in lines if line.strip())
    return list(takewhile(lambda line: line.startswith(margin), filled))


def _without_checks(lines: Iterable[str]) -> list[str]:
    """Leaves out comments, and each check with the lines that belong to it."""
    kept = []
    is_wanted = False
    for line in lines:
        starts_statement = not line.startswith((" ", "\t", *_CLOSERS))
        if starts_statement:
            is_wanted = bool(_ASSIGNMENT.match(line)) or not (is_a_check(line) or line.startswith(("#", "//")))
        if is_wanted:
            kept.append(line)
    return kept


def is_a_check(code: str) -> bool:
    return bool(_CHECKS.search(code))


def _tests(job: Assignment) -> list[str]:
    return [text for path, text in job.files.items() if is_test(path)]


def _statement(text: str, row: int) -> str:
    """The line at `row`, and those that it takes to close its brackets."""
    taken = ""
    for line in split_lines(text)[row : row + MAX_EXAMPLES]:
        taken += line
        if taken.count("(") <= taken.count(")"):
            break
    return textwrap.dedent(taken).strip()
