"""Finds the `@` mentions in a prompt. Whether a path names anything is decided later."""

import re
from collections.abc import Iterator

from msgspec import Struct

from tenon.core.prose import UNSPACED, beginnings

MAX_PATH_CHARS = 1024
MAX_TRAILING_MARKS = 6

_TOKEN = re.compile(
    rf"""
    ^[ \t]*+(?P<fence>`{{3,}}+(?![^\n]*`)|~{{3,}}+).*?(?:\n[ \t]*+(?P=fence)|\Z)   # Code is quoted, not meant.
    | ``[^\n]{{1,2000}}?`` | `[^`\n]++`
    | (?<![^\s(\[{{,;"'“‘{UNSPACED}])@(?:
        cmd:(?: "(?P<double>(?:[^"\\]|\\.)*+)" | '(?P<single>[^']*+)' | “(?P<curly>[^“”]*+)” | (?P<open>["'“])
                | (?P<bare>[^\s{UNSPACED}]++) )
        | '(?P<dropped>[/~][^'\n]++)'
        | "(?P<quoted>[^"\n]++)"(?P<after>[:\#]\S*+)?
        | (?P<word>(?:\\[ ]|\u202f|(?![,;]@|(?<=[{UNSPACED}])@)\S)++)
    )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_RANGE = re.compile(r"(?::|#L)([1-9][0-9]{0,9})(?:-L?([1-9][0-9]{0,9}))?\Z")
_TRAILING = re.compile(r"""(?:['’]s|[.,;:!?)\]}>"'”’*…。，、？！])\Z""")


class Mentioned(Struct, frozen=True):
    path: str
    first: int = 1
    lines: int | None = None


class PathMention(Struct, frozen=True):
    readings: list[Mentioned]
    """What the user may have meant, the most literal first: `@a.py,` is rarely a file with a comma in its name."""


class CommandMention(Struct, frozen=True):
    command: str | None
    """None if its quote is never closed."""


def find_mentions(text: str) -> Iterator[PathMention | CommandMention]:
    for match in _TOKEN.finditer(text):
        if match["double"] is not None:
            yield CommandMention(re.sub(r"\\(.)", lambda m: '"' if m[1] == '"' else m[0], match["double"], flags=re.S))
        elif match.lastgroup in ("single", "curly"):
            yield CommandMention(match[match.lastgroup])
        elif match["open"]:
            yield CommandMention(None)
        elif match["bare"]:
            yield CommandMention(without_punctuation(match["bare"]))
        else:
            readings = [reading for word in _spellings(match) for reading in _readings(word)]
            if readings:
                yield PathMention(readings)


def _spellings(match: re.Match[str]) -> list[str]:
    """A terminal escapes a dropped file's name, and macOS puts a narrow space before a screenshot's AM or PM."""
    if match["word"]:
        word = match["word"].replace("\\ ", " ")
    else:
        word = (match["quoted"] or match["dropped"] or "") + (match["after"] or "")
    if not word or len(word) > MAX_PATH_CHARS or "\0" in word:
        return []
    unescaped = re.sub(r"\\(\W)", r"\1", word)
    narrow = re.sub(r" (?=[AP]M\b)", "\u202f", unescaped)
    return list(dict.fromkeys([word, unescaped, narrow, *beginnings(word)]))


def without_punctuation(word: str) -> str:
    """An address without the marks of the sentence around it. A bracket that it opened itself stays."""
    while (mark := _TRAILING.search(word)) and not (mark[0] == ")" and word.count("(") >= word.count(")")):
        word = word[: mark.start()]
    return word


def _readings(word: str) -> Iterator[Mentioned]:
    for _ in range(MAX_TRAILING_MARKS + 1):
        if not word.strip(".") or word in ("/", "~"):  # In prose these are punctuation. `@./` is the project.
            return
        yield Mentioned(word)
        span = _RANGE.search(word)
        if span and span.start():
            first, last = sorted((int(span[1]), int(span[2] or span[1])))
            # A bare `file:12` is how compilers point at a line, and that line alone would be no use.
            yield (
                Mentioned(word[: span.start()], first, last - first + 1) if span[2] else Mentioned(word[: span.start()])
            )
        word, trimmed = _TRAILING.subn("", word)
        if not trimmed:
            return
