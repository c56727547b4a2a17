"""The part of a test that leads to its failure. It goes by indentation, so it reads any language."""

import re

from tenon.workspace.indentation import indent_of
from tenon.workspace.linediff import split_lines

MAX_SETUP_LINES = 12
MAX_STATEMENT_LINES = 5

_BLOCK = re.compile(r"\s*(\} |async )?(if|elif|else|for|while|with|try|except|catch|finally)\b")
_CONTINUATION = re.compile(r"\s*([)\]}]|(elif|else|except|finally)\b)")
_ASSERTION = re.compile(r"\s*((self\.|t\.)?assert|(await )?expect\(|require\.)")
_COMMENT = re.compile(r"\s*(#|//)")


def failing_statement(text: str, row: int) -> str:
    """The statement at `row` within its loops and conditions, after the lines that set it up."""
    lines = split_lines(text)
    if row >= len(lines):
        return ""
    outermost = _outermost_block(lines, row)
    margin = indent_of(lines[outermost])
    first = _start_of_setup(lines, outermost) if margin else outermost
    statement = statement_at(lines, row)
    following = lines[row + len(statement) :][:MAX_STATEMENT_LINES]
    shown = [*_without_assertions(lines[first:row]), *statement, *_rest_of_blocks(following, lines[row], margin)]
    return "\n".join(line.removeprefix(margin).rstrip() for line in shown if line.strip())


def statement_at(lines: list[str], row: int) -> list[str]:
    """The line at `row`, and those that it takes to close its brackets."""
    taken = []
    open_brackets = 0
    for line in lines[row : row + MAX_STATEMENT_LINES]:
        taken.append(line)
        open_brackets += line.count("(") - line.count(")")
        if open_brackets <= 0:
            break
    return taken


def _outermost_block(lines: list[str], row: int) -> int:
    """The row at which the loops and conditions round `row` start, as far as they are near."""
    start = row
    for above in reversed(range(max(0, row - MAX_SETUP_LINES), row)):
        line = lines[above]
        if not line.strip() or _depth(line) >= _depth(lines[start]):
            continue
        if _BLOCK.match(line):
            start = above
        elif not _CONTINUATION.match(line):
            break
    return start


def _start_of_setup(lines: list[str], row: int) -> int:
    """The earliest whole statement that is near `row`, and in the same block."""
    start = row
    for above in reversed(range(max(0, row - MAX_SETUP_LINES), row)):
        line = lines[above]
        if line.strip() and _depth(line) < _depth(lines[row]):
            break
        if _depth(line) == _depth(lines[row]) and not _CONTINUATION.match(line):
            start = above
    return start


def _without_assertions(lines: list[str]) -> list[str]:
    """They passed, and would hide which one failed. Comments go with them."""
    kept = []
    row = 0
    while row < len(lines):
        if _ASSERTION.match(lines[row]):
            row += len(statement_at(lines, row))
            continue
        if not _COMMENT.match(lines[row]):
            kept.append(lines[row])
        row += 1
    return kept


def _rest_of_blocks(following: list[str], failing: str, margin: str) -> list[str]:
    """The block that the failing line opens, and the braces that close those round it."""
    kept = []
    for line in filter(str.strip, following):
        is_inside = _depth(line) > _depth(failing)
        closes = line.strip() == "}" and line.startswith(margin)
        if not (is_inside or closes):
            break
        kept.append(line)
    return kept


def _depth(line: str) -> int:
    return len(indent_of(line))
