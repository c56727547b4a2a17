"""Shell words: their quoting, and what they expand to where that can be told without running anything."""

import glob
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

MAX_EXPANSION = 5_000
"""The most words that one word may expand to. Past it, the word counts as unknown."""

HOLE = "\0"
"""Stands for a command or process substitution in the text given to `lex`."""

# A quoted character loses its meaning to the shell. It is kept as a lone surrogate, which no script can contain.
_SPECIAL = "*?[]{},~"
_MASK = {ord(char): 0xD800 + ord(char) for char in _SPECIAL}
_UNMASK = {masked: plain for plain, masked in _MASK.items()}
_GLOB_ESCAPE = _UNMASK | {_MASK[ord(char)]: f"[{char}]" for char in "*?["}

_DOLLAR = r"(?P<hole>\0)|\$(?P<name>[A-Za-z_]\w*|[\d?$!#@*-])|\$\{(?P<braced>\w+)\}"
_COMPUTED = r"(?P<computed>\$\{(?:[^{}`$]|\$\w|\$\{\w+\})*\}|\$\(\((?:[^()`$]|\$\w|\$\{\w+\}|\([^()`$]*\))*\)\))"
_BARE = re.compile(
    rf"""(?P<plain>[^\s\\'"$`\0;&|<>()]+)|'(?P<single>[^'\0]*)'|\\(?P<escaped>[^\0])|(?P<quote>")|{_DOLLAR}|{_COMPUTED}"""
    r"""|\$'(?P<ansi>(?:[^'\\\0]|\\.)*)'|(?P<dollar>\$(?![({\['"\\]))""",
    re.ASCII | re.DOTALL,
)
_QUOTED = re.compile(
    rf"""(?P<single>[^\\"$`\0]+|\\(?![\\"$`\n\0]))|\\(?P<escaped>[^\0])|(?P<quote>")|{_DOLLAR}|{_COMPUTED}"""
    r"|(?P<dollar>\$(?![({\[]|\\\n))",
    re.ASCII | re.DOTALL,
)
_BRACES = re.compile(r"\{(?:([^{}]*,[^{}]*)|(0|[1-9]\d{0,8})\.\.(0|[1-9]\d{0,8}))\}")


class Obscure(Exception):
    """The script uses syntax that cannot be followed with confidence."""


class Unknown(str):
    """An argument whose value only the running shell knows. The string is how it was written."""


class Expansion(Struct, frozen=True):
    source: str
    quoted: bool
    variable: str | None = None
    computed: bool = False
    """Arithmetic or `${...}` with an operator: either can assign variables and evaluate their values as code."""


class Word(Struct, frozen=True):
    parts: tuple[str | Expansion, ...]

    @property
    def text(self) -> str:
        """Without quotes, and with expansions as they were written."""
        return "".join(part.translate(_UNMASK) if isinstance(part, str) else part.source for part in self.parts)

    @property
    def expansions(self) -> list[Expansion]:
        return [part for part in self.parts if isinstance(part, Expansion)]


def literal(text: str) -> Word:
    return Word((text.translate(_MASK),))


def lex(text: str, holes: Sequence[str], *, document: bool = False) -> Word:
    """One word, or the body of a here-document. `holes` has the source of each substitution in it."""
    parts: list[str | Expansion] = []
    sources, quoted, at = iter(holes), document, 0
    while at < len(text):
        match = (_QUOTED if quoted else _BARE).match(text, at)
        if not match or not (kind := match.lastgroup):
            raise Obscure(f"unusual syntax near {text[at : at + 20].replace(HOLE, '…')!r}")
        at, value = match.end(), match[kind]
        if kind == "quote" and not document:
            quoted = not quoted
            parts.append("")
        elif kind == "plain":
            parts.append(value)
        elif kind == "hole":
            source = next(sources)
            parts.append(Expansion(source, quoted, "PWD" if source in ("$(pwd)", "`pwd`") else None))
        elif kind in ("name", "braced"):
            parts.append(Expansion(match[0], quoted, value))
        elif kind == "computed":
            source = re.sub(HOLE, lambda _: next(sources), value)
            parts.append(Expansion(source, quoted, computed=not re.fullmatch(r"\$[\d\s()+*/%-]+", source)))
        elif kind == "ansi" and "\\" in value:
            parts.append(Expansion(match[0], quoted=True))
        elif (kind, value) != ("escaped", "\n"):
            parts.append(value.translate(_MASK))
    if quoted and not document:
        raise Obscure("a quote is not closed")
    return Word(tuple(parts))


def expand(word: Word, cwd: str, variables: Mapping[str, str], *, assigned: bool = False) -> list[str]:
    """The arguments that `word` becomes. The value of an assignment is neither split nor matched against files."""
    pattern = ""
    for part in word.parts:
        if isinstance(part, str):
            pattern += part
            continue
        value = "/dev/fd/63" if part.source.startswith(("<(", ">(")) else variables.get(part.variable or "")
        if value is None or not (part.quoted or assigned or re.fullmatch(r"[^\s*?\[]+", value)):
            return [Unknown(word.text)]
        pattern += value.translate(_MASK)
    if not any(char in pattern for char in "*?[{~"):
        return [pattern.translate(_UNMASK)]
    try:
        if assigned:
            return [_tilde(pattern, variables).translate(_UNMASK)]
        found = (name for each in _braces(pattern) for name in _glob(_tilde(each, variables), cwd))
        names = list(itertools.islice(found, MAX_EXPANSION + 1))
    except (Obscure, RecursionError):
        return [Unknown(word.text)]
    return names if len(names) <= MAX_EXPANSION else [Unknown(word.text)]


def _braces(pattern: str) -> Iterator[str]:
    match = _BRACES.search(pattern)
    if not match:
        if re.search(r"\{.*(,|\.\.).*\}", pattern[:MAX_EXPANSION], re.DOTALL):
            raise Obscure
        yield pattern
        return
    before, after = pattern[: match.start()], pattern[match.end() :]
    if "{" in before or (not match[1] and int(match[2]) > int(match[3])):
        raise Obscure
    for choice in match[1].split(",") if match[1] else range(int(match[2]), int(match[3]) + 1):
        yield from _braces(f"{before}{choice}{after}")


def _tilde(pattern: str, variables: Mapping[str, str]) -> str:
    if not pattern.startswith("~"):
        return pattern
    user, slash, rest = pattern.partition("/")
    folder = variables.get("HOME", user) if user == "~" else os.path.expanduser(user) if user.isascii() else user
    if folder == user:
        raise Obscure
    return folder.translate(_MASK) + slash + rest


def _glob(pattern: str, cwd: str) -> list[str]:
    if not re.search(r"[*?]|\[[^\[]*\]", pattern):
        return [pattern.translate(_UNMASK)]
    escaped = pattern.translate(_GLOB_ESCAPE)
    # Python and bash disagree on classes, and older versions of bash let `.*` match `..`.
    if re.search(r"\[[\^\[]|\[[^\[\]]*[\[\ud800-\ud8ff]", pattern) or any(
        part.startswith(".") and part != ".." and fnmatchcase("..", part) for part in escaped.split("/")
    ):
        raise Obscure
    names = sorted(itertools.islice(glob.iglob(escaped, root_dir=cwd), MAX_EXPANSION + 1))
    return names or [pattern.translate(_UNMASK)]
