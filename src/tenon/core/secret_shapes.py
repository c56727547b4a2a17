"""Secrets that are known by their shape: issued tokens, private keys, and passwords in URLs and assignments.

A pattern is tried only where one of its hints occurs, and looks a bounded distance ahead. So a scan takes linear
time, and a pattern that no text has called for is never compiled.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

MAX_KEY_CHARACTERS = 16_000
WORD_CHARACTERS = 40
KEY_MARKER = "PRIVATE KEY"


class Finding(NamedTuple):
    """Where a secret stands in a text."""

    start: int
    end: int
    kind: str
    """What it looks like, in words for the user."""
    certain: bool = True
    """False if only its surroundings suggest a secret, so that it may well be an example."""


class Shape(NamedTuple):
    kind: str
    hints: tuple[str, ...]
    """The pattern can match only where one of these starts, in any letter case."""
    pattern: str
    """Its group `secret` is what gets masked."""
    certain: bool = False
    lead: str = ""
    """A short pattern that every match starts with, where the hints are common words and `pattern` is long."""


_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_HAS_DIGIT = r"(?=[\w.~+/-]{0,80}\d)"


def _token(hints: str, pattern: str) -> Shape:
    return Shape("an access token", tuple(hints.split()), f"{_WORD_START}(?P<secret>{pattern})", certain=True)


_NAME_HINTS = ("pass", "secret", "token", "key")
_NAME = r"(?i:pass(?:word|wd|phrase)|secret(?:_key_base)?|token|(?:(?<=api)|(?<=api[ _-])|(?<=access[ _-])"
_NAME += r"|(?<=access)|(?<=secret[ _-])|(?<=secret)|(?<=private[ _-])|(?<=signing[ _-])|(?<=account))key)"
_ASSIGNED = r"""\\?["'`]? {0,8}[:=] {0,8}"""
_NAME_AND_SIGN = r"\w{3,15}\W{0,10}[:=]"
_VALUE = r"""[^\s"'`,;()<>\[\]{}$\\]"""
_NO_PATH_OR_NAME = r"(?![/~.=]|[A-Z][A-Z0-9]*_[A-Z0-9_]+\b|\d+[-a-z]{1,8}\b)"
_MIXED = rf"(?={_VALUE}{{0,80}}\d)(?={_VALUE}{{0,80}}[A-Za-z])"
_RANDOM = r"(?=[\w+/=.-]{0,60}\d[A-Za-z]{1,12}\d)(?=[\w+/=.-]{0,60}[A-Za-z0-9]{12})"
_PLACEHOLDER = r"(?i:pass(?:word|wd)?|pwd?|secret|token|x+|\.+|(?:my|your)[_-]?pass(?:word)?)"

_SHAPES = (
    _token("sk-", r"sk-(?=[\w-]{0,80}\d)(?=[\w-]{0,80}[A-Za-z0-9]{12})[\w-]{16,}"),
    _token("sk_ rk_", r"[rs]k_(?:live|test)_[A-Za-z0-9]{10,}"),
    _token("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{30,}"),
    _token("glpat- xox xapp-", rf"(?:glpat|xox[a-z]|xapp)-{_HAS_DIGIT}[\w-]{{10,}}"),
    _token("aiza ya29. gocspx- pypi-", r"AIza[\w-]{30,}|(?:ya29\.|GOCSPX-)[\w-]{20,}|pypi-Ag[\w-]{40,}"),
    _token("hf_ npm_ gsk_ whsec_ xai-", r"(?:hf|npm|gsk|whsec|xai)[_-][A-Za-z0-9]{24,}"),
    _token("shpat_ dop_v1_ hvs.", r"(?:shpat_|dop_v1_|hvs\.)[A-Za-z0-9][\w-]{23,}"),
    _token("age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    _token("sg.", r"SG\.[\w-]{16,80}\.[\w-]{16,}"),
    _token("eyj", r"eyJ[\w-]{8,400}+\.eyJ[\w-]{8,8000}+\.[\w-]{8,}"),
    Shape("an AWS key", ("akia", "asia"), rf"{_WORD_START}(?P<secret>A[KS]IA[A-Z0-9]{{16}})(?<!EXAMPLE)\b", True),
    Shape("a webhook", ("hooks.slack.com/",), r"hooks\.slack\.com/\w{1,20}/(?P<secret>[\w/]{20,})", True),
    Shape("a webhook", ("/api/webhooks/",), r"/api/webhooks/\d{10,30}/(?P<secret>[\w-]{40,})", True),
    Shape(
        "a password in a URL",
        ("://",),
        rf"""://(?P<user>[^\s/:"'\[]{{0,100}}+):(?!(?:{_PLACEHOLDER}|(?P=user))@|[$<{{*\[(]|%[s(]|#\{{)"""
        r"""(?P<secret>[^\s/"'`]{4,300})@(?=[\w\[$])""",
    ),
    Shape("a token in a URL", ("://",), rf"(?<!ssh)://{_RANDOM}(?P<secret>[\w-]{{20,300}}+)(?::x-oauth-basic|:)?@"),
    Shape("an access token", ("bearer ",), rf"(?i:bearer) {_HAS_DIGIT}(?P<secret>[\w.~+/=-]{{16,}})"),
    Shape("a password", ("authorization",), rf"(?i:authorization{_ASSIGNED}.?basic) (?P<secret>[\w+/=]{{12,}})"),
    Shape(
        "a password or key",
        _NAME_HINTS,
        rf"""{_NAME}{_ASSIGNED}\\?["']?{_NO_PATH_OR_NAME}{_RANDOM}(?P<secret>[\w+/=.-]{{16,4000}}+)(?![(\[])""",
        lead=_NAME_AND_SIGN,
    ),
    Shape(
        "a password or key",
        _NAME_HINTS,
        rf"""(?:PASS(?:WORD|WD)?|SECRET|TOKEN|(?<=API_)KEY)=["']?{_NO_PATH_OR_NAME}{_MIXED}"""
        rf"(?P<secret>{_VALUE}{{8,4000}}+)(?![(\[])",
        lead=_NAME_AND_SIGN,
    ),
)

_WARY_SHAPES = (
    Shape(
        "a password or key",
        _NAME_HINTS,
        rf"""(?:PASSWORD|PASSWD|SECRET|TOKEN|(?<=_)KEY|(?<=_)PASS)=["']?(?![/~.])(?P<secret>{_VALUE}{{6,}})""",
    ),
    Shape(
        "a password or key",
        _NAME_HINTS,
        rf"""{_NAME}(?: (?:for|of|to|on)(?: [\w.-]{{1,40}}){{1,3}}?)?(?:{_ASSIGNED}| is )["'`]?"""
        rf"{_NO_PATH_OR_NAME}{_MIXED}(?P<secret>{_VALUE}{{6,4000}}+)(?![(\[])",
    ),
    Shape(
        "a password",
        ("pass",),
        rf"""(?i:pass(?:word|wd|phrase))(?:{_ASSIGNED}| is )["'](?P<secret>{_VALUE}[^"'\n]{{5,200}})["']""",
    ),
    Shape(
        "a password",
        ("password is ",),
        r"(?i:password is )(?![a-z]{0,30}ed\b|optional|mandatory|missing|unknown|invalid|wrong|empty|blank)"
        r"(?P<secret>\w{6,200})\.?$",
    ),
    Shape(
        "a password or key",
        _NAME_HINTS,
        rf"""(?<=[_.-])(?i:password|secret|token|key)[ =]["']?{_NO_PATH_OR_NAME}{_MIXED}(?P<secret>{_VALUE}{{8,}})""",
    ),
    Shape("a password", (" -u ", " --user "), rf""" -(?:u|-user) ["']?[\w.@-]{{1,80}}:{_MIXED}(?P<secret>{_VALUE}+)"""),
)
"""These also catch a good deal of ordinary code, so they serve only where a false alarm costs little."""

_KEY_EDGE = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
_KEY_LINE = r"(?:(?<=\\n)|(?<![A-Za-z0-9\\]))(?:[A-Za-z0-9][A-Za-z0-9+/]{15,}+|MII[A-Za-z0-9+/]++)={0,2}"
_LAST_KEY_LINE = r"""(?:(?<=\\n)|(?<=[\s"':+-]))([A-Za-z0-9][A-Za-z0-9+/]{2,}+={0,2})(?:\\[rn]|[\s"'+,-])*+\Z"""
_LOWER_CASE = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def find_shapes(text: str, *, wary: bool = False) -> Iterator[Finding]:
    """What looks like a secret in `text`, in no order. `wary` also takes prose, options and short values."""
    lowered = text.lower()
    if len(lowered) != len(text):
        lowered = text.translate(_LOWER_CASE)
    by_hint = _shapes_by_hint(wary)
    find_hints = _hints_in_word if len(lowered) <= WORD_CHARACTERS else _hints_in
    for hint in find_hints(lowered, wary):
        for shape in by_hint[hint]:
            yield from _matches(shape, hint, text, lowered)
    if KEY_MARKER in text:
        yield from _private_keys(text)


def _hints_in(lowered: str, wary: bool) -> list[str]:
    return list(filter(lowered.__contains__, _shapes_by_hint(wary)))


_hints_in_word = lru_cache(maxsize=256)(_hints_in)
"""Most texts are the same few names, statuses and ids."""


@cache
def _shapes_by_hint(wary: bool) -> dict[str, list[Shape]]:
    shapes = _SHAPES + _WARY_SHAPES if wary else _SHAPES
    by_hint: dict[str, list[Shape]] = {}
    for shape in shapes:
        for hint in shape.hints:
            by_hint.setdefault(hint, []).append(shape)
    return by_hint


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _matches(shape: Shape, hint: str, text: str, lowered: str) -> Iterator[Finding]:
    lead = _compiled(shape.lead)
    position = lowered.find(hint)
    while position >= 0:
        match = lead.match(text, position) and _compiled(shape.pattern).match(text, position)
        if match:
            yield Finding(*match.span("secret"), shape.kind, shape.certain)
            position = match.end() - 1
        position = lowered.find(hint, position + 1)


def _private_keys(text: str) -> Iterator[Finding]:
    """Each line of a key is a finding of its own, so that line numbers, quotes and a diff's signs stay in place.

    One of the two marker lines is enough, because `head` and `tail` show only one.
    """
    edges = list(_compiled(_KEY_EDGE).finditer(text))
    for index, edge in enumerate(edges):
        if edge[1] == "BEGIN":
            if index + 1 < len(edges):
                following = edges[index + 1].start()
            else:
                following = len(text)
            yield from _key_lines(text, edge.end(), min(following, edge.end() + MAX_KEY_CHARACTERS))
            continue
        if index == 0:
            yield from _key_lines(text, max(0, edge.start() - MAX_KEY_CHARACTERS), edge.start())
        last_line = _compiled(_LAST_KEY_LINE).search(text, max(0, edge.start() - 100), edge.start())
        if last_line and not last_line[1].islower():
            yield Finding(*last_line.span(1), "a private key")


def _key_lines(text: str, start: int, end: int) -> Iterator[Finding]:
    for match in _compiled(_KEY_LINE).finditer(text, start, end):
        digits = sum(map(str.isdigit, match[0]))
        if digits >= 3 or len(match[0]) >= 60 or match[0].startswith("MII"):  # a long name in code has none of these
            yield Finding(*match.span(), "a private key")
