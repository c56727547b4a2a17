"""The wording of facts: when two say the same or share a topic, and what a search looks for."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

MAX_QUERY_WORDS = 48
MAX_QUERY_CHARACTERS = 4000
EXCERPT_CHARACTERS = 160
_ARTICLES = frozenset({"the", "a", "an"})
_COMMON = _ARTICLES | set(
    """about after all also am and any are as at be been but by can could did do does for from had has have how i if in
    into is it its just me my no not of on or our please s should so some t than that their them then there these they
    this to up us was we were what when where which who why will with would you your""".split()  # noqa: SIM905
)
_ONE_VALUED = frozenset(
    """address format indentation length limit name path port region size target timeout timezone url version
    width""".split()  # noqa: SIM905
)
"""Attributes, which have one value. A thing such as a server is left out: it can be both `nginx` and `slow`."""
_ONE_OF_SEVERAL = frozenset({"a", "an", "another", "one", "each", "every", "some", "any", "other", "also", "second"})
RELATED_SHARE = 0.5
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
_NO_WORD = "?"
"""It starts no word, so a search for signs alone finds nothing."""


def _plain_words(text: str) -> list[str]:
    words = (word.strip("`'\"“”\u2018’*").rstrip(".,;:!`'\"") for word in unicodedata.normalize("NFKC", text).split())
    return [word.casefold() for word in words if word and (word == "A" or word.casefold() not in _ARTICLES)]


def digest_of(text: str) -> str:
    """The same for texts that differ only in case, spacing, articles, quotes and stops."""
    words = _plain_words(text[:1].lower() + text[1:]) or [text]
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:20]


def topic_of(text: str, given: str) -> str:
    """With none given, only a sentence such as "The deploy target is staging" has one: it allows a single value."""
    if given.strip():
        return " ".join(_plain_words(given.replace("-", " ").replace("_", " ")))
    words = [word for word in _plain_words(text) if word != "now"]
    if len(words) < 3 or _ONE_OF_SEVERAL.intersection(text.casefold().split()):
        return ""
    *subject, verb, _value = words
    if verb in ("is", "=") and subject[-1] in _ONE_VALUED:
        return " ".join(subject)
    return ""


def are_related(new: str, old: str) -> bool:
    """Whether a new fact has enough of its keywords in common with an old one to be about the same thing."""
    words = set(keywords(new))
    return len(words.intersection(keywords(old))) >= RELATED_SHARE * len(words)


def _pairs(runs: Iterable[str]) -> list[str]:
    return [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]


def searchable(text: str) -> str:
    """`text`, then what the tokenizer would miss: the parts of camelCase names, and scripts that use no spaces."""
    names = (word for word in re.findall(r"[A-Za-z]{2,}", text) if not (word[1:].islower() or word.isupper()))
    parts = (part for name in names for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    runs = () if text.isascii() else re.findall(_UNSPACED, text)
    return " ".join([re.sub(_UNSPACED, " ", text) if runs else text, *parts, *_pairs(runs)])


def keywords(query: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[^\W_]+", searchable(query[:MAX_QUERY_CHARACTERS]).lower()))
    return [word for word in words if word not in _COMMON][:MAX_QUERY_WORDS]


def any_keyword(query: str) -> str:
    """An FTS5 expression in which nothing that the user typed is syntax. With no keyword, it matches nothing."""
    return " OR ".join(f'"{word}"' for word in keywords(query)) or '""'


def typed_words(query: str) -> list[str]:
    """For a search field, in which any word may be half typed. So even the common ones count, and none is split."""
    query = _folded(query[:MAX_QUERY_CHARACTERS])
    words = _words(re.sub(_UNSPACED, " ", query))
    words += _words(" ".join(_pairs(re.findall(_UNSPACED, query))))
    if query.strip() and not words:
        return [_NO_WORD]
    return list(dict.fromkeys(words))[:MAX_QUERY_WORDS]


def with_every_start(text: str) -> str:
    """`searchable`, and the last character of each run without spaces, which may be a word and starts no pair."""
    ends = [] if text.isascii() else [run[-1] for run in re.findall(_UNSPACED, text)]
    return " ".join([searchable(text), *ends])


def holds_starts(text: str, words: list[str]) -> bool:
    """Whether each of the words starts a word of the text."""
    if not words:
        return True
    spaced = f" {' '.join(_words(_folded(with_every_start(text))))}"
    return all(f" {word}" in spaced for word in words)


def all_starts(words: list[str]) -> str:
    """`holds_starts` as an FTS5 expression. With no word, it matches nothing."""
    return " ".join(f'"{word}"*' for word in words) or '""'


def excerpt_of(text: str, words: list[str]) -> str:
    """A line of the text, around the first of the words."""
    text = " ".join(text.split())
    if len(text) <= EXCERPT_CHARACTERS:
        return text
    folded = _folded(text)
    word = re.escape(words[0])
    found = re.search(rf"\b{word}", folded) or re.search(word, folded)
    start = max(0, found.start() - EXCERPT_CHARACTERS // 4) if found else 0
    end = start + EXCERPT_CHARACTERS
    line = text[start:end]
    if start:
        line = re.sub(r"^([a-zA-Z]* )?", "…", line)
    if end < len(text):
        line = re.sub(r"( [a-zA-Z]*)?$", "…", line, count=1)
    return line


def _folded(text: str) -> str:
    """As the index has it: without case, and without the accents of Latin letters. Other scripts keep theirs."""
    text = text.lower()
    if text.isascii():
        return text
    text = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", text).replace("\u03c2", "\u03c3")  # A word's last sigma has its own form.


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
