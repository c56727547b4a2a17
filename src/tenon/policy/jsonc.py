"""JSON settings as people write them: with comments and trailing commas."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tenon.core.errors import UsageError
from tenon.policy.settings_file import line_at, read_settings, with_line_feeds

MAX_BYTES = 4 << 20

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = rf"(?P<string>{_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))"
_TRAILING_COMMA = rf"(?P<kept>{_STRING}|[\[{{,:]\s*+,)|,(?=\s*+[\]}}])"

T = TypeVar("T")


class RepeatedKeys(dict[str, Any]):
    """An object that gives a key more than once. As in any JSON reader, the last value counts."""

    pairs: list[tuple[str, Any]]
    """Every key and value, as they were written."""


def read(path: Path, shape: type[T], max_bytes: int = MAX_BYTES) -> T:
    """The file as a `shape`. Raises UsageError, worded `path:line: cause`."""
    return convert(path, read_value(path, max_bytes), shape)


def read_value(path: Path, max_bytes: int = MAX_BYTES) -> Any:
    """The file as plain lists and dicts, some of which may be `RepeatedKeys`."""
    text = with_line_feeds(read_settings(path, max_bytes).text)
    try:
        return loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: {error.msg} at column {error.colno}") from None
    except RecursionError:
        raise UsageError(f"{path}:1: nested too deeply") from None
    except ValueError as error:  # a number of thousands of digits
        raise UsageError(f"{path}:1: {error}") from None


def convert(path: Path, value: Any, shape: type[T]) -> T:
    """`value`, which was read from `path`, as a `shape`."""
    try:
        return msgspec.convert(value, shape)
    except ValueError as error:
        raise UsageError(f"{path}:{_line_of(str(error), path)}: {error}") from None


def loads(text: str) -> Any:
    """The value of a text. Comments and trailing commas become blanks, so that an error keeps its line."""
    text = re.sub(_COMMENT, _blank_comment, text)
    text = re.sub(_TRAILING_COMMA, _blank_comma, text)
    if not text.strip():
        return {}
    return json.loads(text, object_pairs_hook=_object)


def _blank_comment(match: re.Match[str]) -> str:
    if match["string"] or match["unclosed"] is not None:
        return match[0]
    return re.sub(r"[^\n]", " ", match[0])


def _blank_comma(match: re.Match[str]) -> str:
    return match[0] if match["kept"] else " "


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) == len(pairs):
        return table
    repeated = RepeatedKeys(table)
    repeated.pairs = pairs
    return repeated


def _line_of(message: str, path: Path) -> int:
    """The line of the key that a validation message names, as in "at `$.permissions.deny`"."""
    text = read_settings(path, MAX_BYTES).text
    position = 0
    for key in re.findall(r"\.(\w+)", message.partition(" - at `$")[2]):
        position = max(position, text.find(f'"{key}"', position))
    return line_at(text, position)
