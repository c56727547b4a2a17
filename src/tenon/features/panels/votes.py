"""From replies to votes. Wording joins two answers only where that is safe; the rest is left to the chair."""

import re
from collections.abc import Sequence

from tenon.core.text import one_line

MAX_VOTE = 200
_MARKED = re.compile(r"(?:^[ \t>#*_-]{0,8}(?i:(?:final )?answer)|\bANSWER)[*_ ]{0,3}:[*_]{0,3}\s*(\S.*)", re.MULTILINE)
_FILLER = frozenset(
    ["a", "an", "the", "is", "are", "was", "were", "it", "it's", "this", "that", "which", "answer", "="]
)
_NEGATIONS = frozenset(["no", "not", "never", "neither", "nor", "none", "cannot"])


def vote_of(reply: str) -> str:
    """What follows the last `ANSWER:`, or else the first sentence."""
    marked = _MARKED.findall(reply)
    vote = marked[-1] if marked else re.split(r"(?<=[^\d\s][.!?])\s|\n", reply.strip(), maxsplit=1)[0]
    vote = vote.strip()
    return one_line(vote.strip("*") if vote.endswith("**") else vote, MAX_VOTE)


def reasons_of(reply: str) -> str:
    """The reply without its vote."""
    reasons = _MARKED.sub("", reply).strip()
    return "" if reasons == vote_of(reply) else reasons


def group(votes: Sequence[str], question: str) -> list[list[int]]:
    """The indexes of the votes that say the same, such as "Paris" and "The capital of France is Paris"."""
    asked, groups = set(_words(question)) - _NEGATIONS, list[list[int]]()
    words = [_words(vote) for vote in votes]
    for index, own in enumerate(words):
        if home := next((each for each in groups if _same(words[each[0]], own, asked)), None):
            home.append(index)
        else:
            groups.append([index])
    return groups


def joined(groups: Sequence[list[int]], sets: object) -> list[list[int]] | None:
    """`groups` as the chair has joined them, counting from 1. None unless it placed each exactly once."""
    if not (isinstance(sets, list) and all(isinstance(each, list) and each for each in sets)):
        return None
    numbers = [number for each in sets for number in each]
    if any(type(number) is not int for number in numbers) or sorted(numbers) != list(range(1, len(groups) + 1)):
        return None
    return [sorted(index for number in each for index in groups[number - 1]) for each in sets]


def _words(text: str) -> list[str]:
    words = [word.lstrip("`*\"'(").rstrip("`*\"').,;:!?") for word in text.casefold().split()]
    return [word for word in words if word and word not in _FILLER] or [text.casefold().strip(" .")]


def _same(one: list[str], other: list[str], asked: set[str]) -> bool:
    """The longer is the shorter with words of the question added, and both say something that it does not."""
    short, long = sorted((one, other), key=len)
    new, rest = [word for word in short if word not in asked], iter(long)
    only_echoes = bool(new) and new == [word for word in long if word not in asked] and all(w in rest for w in short)
    return short == long or only_echoes or (short[0] == long[0] and short[0] in ("yes", "no") and len(short) == 1)
