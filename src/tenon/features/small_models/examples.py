"""Lines of the project's tests, to show the model what its code must do."""

import re
import textwrap

from tenon.core.languages import is_test
from tenon.features.small_models.job import Assignment
from tenon.features.small_models.syntax import words
from tenon.workspace.indentation import indent_of
from tenon.workspace.linediff import split_lines

MAX_EXAMPLES = 5
MAX_EXAMPLE_CHARS = 200

_CHECKS = re.compile(r"assert|expect|\bcheck|\bwant\b|[=!]=", re.I)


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
    """The statement at `row`, after the lines that set it up."""
    lines = split_lines(text)
    if row >= len(lines):
        return ""
    margin = indent_of(lines[row])
    first = row
    while margin and first > max(0, row - 2 * MAX_EXAMPLES) and lines[first - 1].startswith(margin):
        first -= 1
    setup = [line.rstrip().removeprefix(margin) for line in lines[first:row] if not _CHECKS.search(line)]
    return "\n".join([*setup, _statement(text, row)])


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
