"""JSON settings as people write them: with comments and trailing commas."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tenon.core.errors import TenonError, UsageError
from tenon.core.text import decode

MAX_BYTES = 4 << 20

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|(\Z))"
_TRAILING_COMMA = rf"({_STRING}|[\[{{,:]\s*+,)|,(?=\s*+[\]}}])"

T = TypeVar("T")


def loads(text: str) -> Any:
    """Comments and trailing commas become blanks, so that an error keeps its line. A blank text is `{}`."""
    text = re.sub(_COMMENT, lambda m: m[0] if m[1] or m[2] is not None else re.sub(r"[^\n]", " ", m[0]), text)
    text = re.sub(_TRAILING_COMMA, lambda m: m[1] or " ", text)
    return json.loads(text) if text.strip() else {}


def read(path: Path, shape: type[T]) -> T:
    """The file as a `shape`, or a UsageError worded `path:line: cause`."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise TenonError(f"expected a file of at most {MAX_BYTES >> 20} MB")
        text = decode(path.read_bytes()).text.replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except TenonError as error:
        raise UsageError(f"{path}: {error}") from None
    if invalid := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, invalid.start()) + 1
        raise UsageError(f"{path}:{line}: not UTF-8; save the file again as UTF-8")
    try:
        return msgspec.convert(loads(text), shape)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: {error.msg} at column {error.colno}") from None
    except RecursionError:
        raise UsageError(f"{path}:1: nested too deeply") from None
    except ValueError as error:
        raise UsageError(f"{path}:{_line_of(str(error), text)}: {error}") from None


def _line_of(message: str, text: str) -> int:
    """The line of the key that a validation message names, as in "at `$.permissions.deny`"."""
    at = 0
    for key in re.findall(r"\.(\w+)", message.partition(" - at `$")[2]):
        at = max(at, text.find(f'"{key}"', at))
    return text.count("\n", 0, at) + 1
