"""Lines of the project's tests, to show the model what its code must do."""

import re
import textwrap

from tenon.core.languages import is_test
from tenon.features.small_models.excerpt import statement_at
from tenon.features.small_models.job import Assignment
from tenon.features.small_models.syntax import words
from tenon.workspace.linediff import split_lines

MAX_EXAMPLES = 5
MAX_EXAMPLE_CHARS = 200

_CHECKS = re.compile(r"assert|expect|\bcheck|\bwant\b|[=!]=", re.I)


def examples(job: Assignment, name: str) -> list[str]:
    """Lines of the tests that check a call of `name`."""
    texts = [by_its_name(job, name, text) for text in _tests(job)]
    calls = []
    for lines in map(split_lines, texts):
        for row, line in enumerate(lines):
            if f"{name}(" in line and name in words(line) and _CHECKS.search(line):
                calls.append(textwrap.dedent("".join(statement_at(lines, row))).strip())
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


def is_a_check(code: str) -> bool:
    return bool(_CHECKS.search(code))


def _tests(job: Assignment) -> list[str]:
    return [text for path, text in job.files.items() if is_test(path)]
