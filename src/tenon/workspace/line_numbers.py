"""The line numbers that `read` shows, when a model has copied them along with the text."""

import re

from tenon.core.languages import language_of

_NUMBER = r" *(\d{1,9})(?:\t|→|$)"


def first_number(text: str) -> int | None:
    """The number of its first line, if its lines begin with numbers that count up. A quote may begin past the first."""
    matches = [re.match(_NUMBER, line) for line in text.removesuffix("\n").split("\n")]
    skipped = len(matches) > 1 and not matches[0]
    numbers = [int(match[1]) if match else -1 for match in matches[skipped:]]
    if numbers[0] < 1 or numbers != list(range(numbers[0], numbers[0] + len(numbers))) or not re.search("[\t→]", text):
        return None
    return numbers[0] - skipped


def without_numbers(text: str) -> str:
    return re.sub(r"(?m)^ *\d{1,9}(?:\t|→)", "", text)


def is_table(file: str) -> bool:
    """Whether a number and a tab could be this file's own data. Nothing is ever taken off such a file's lines."""
    return bool(re.match(r"[^\n]*\S\t", file)) or without_numbers(file) != file


def is_numbered_copy(text: str, file: str) -> bool:
    """Whether `text` has numbered lines, which would be out of place in this file."""
    return first_number(text) is not None and not is_table(file)


def plain_content(content: str, name: str, file: str) -> str:
    """All of a file's new content, without copied numbers. A new file that is not source may well be a table."""
    if (file or language_of(name)) and is_numbered_copy(content, file):
        return without_numbers(content)
    return content
