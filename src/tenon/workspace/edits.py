"""Finds quoted text in a file: exactly, else apart from whitespace and Unicode forms, and never by similarity."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Protocol, Self, TypeVar

from msgspec import Struct

from tenon.core.errors import ToolError
from tenon.workspace.indentation import indent_of, reindent
from tenon.workspace.line_numbers import first_number, is_numbered_copy, without_numbers
from tenon.workspace.lookalikes import SPACES, either_form, unseen_difference
from tenon.workspace.textfile import Edit, Splice, to_lf

MAX_MATCHES = 100_000
MAX_LISTED_MATCHES = 12
MAX_CANDIDATE_LINES = 30
MAX_CANDIDATE_WIDTH = 200


class Editable(Protocol):
    @property
    def text(self) -> str: ...

    def spliced(self, splices: Sequence[Splice]) -> Self: ...


Document = TypeVar("Document", bound=Editable)


class Match(Struct, frozen=True):
    splice: Splice
    line: int
    loose: bool
    """It differs from the quoted text in whitespace."""


class EditError(ToolError):
    """Why the edit at `index` cannot be made."""

    index = 0


def apply_edits(document: Document, edits: Sequence[Edit]) -> tuple[Document, list[list[Match]]]:
    """The document after all the edits, and the matches of each; or `EditError`.

    Models write a list of edits in two ways: each against the file as they saw it, or each against the result of
    the one before. The first reading is tried first.
    """
    try:
        return _together(document, edits)
    except EditError as first:
        if first.index == 0:
            raise
        try:
            return _in_turn(document, edits)
        except EditError as second:
            raise second if second.index > first.index else first from None


def _together(document: Document, edits: Sequence[Edit]) -> tuple[Document, list[list[Match]]]:
    found = [_locate(document.text, edit, edit.line, index) for index, edit in enumerate(edits)]
    ordered = sorted((match.splice, index) for index, matches in enumerate(found) for match in matches)
    for (left, a), (right, b) in pairwise(ordered):
        if right.start < left.end:
            error = EditError(f"`old` overlaps that of edit {min(a, b) + 1}. Make them one edit.")
            error.index = max(a, b)
            raise error
    return document.spliced([splice for splice, _ in ordered]), found


def _in_turn(document: Document, edits: Sequence[Edit]) -> tuple[Document, list[list[Match]]]:
    found = []
    lines = [edit.line for edit in edits]  # They count in the original, so each moves with the edits above it.
    for index, edit in enumerate(edits):
        matches = _locate(document.text, edit, lines[index], index)
        growth = [
            (match.line, match.splice.new.count("\n") - document.text.count("\n", match.splice.start, match.splice.end))
            for match in matches
        ]
        lines = [line and line + sum(added for at, added in growth if at < line) for line in lines]
        document = document.spliced([match.splice for match in matches])
        found.append(matches)
    return document, found


def _locate(text: str, edit: Edit, line: int | None, index: int) -> list[Match]:
    old = to_lf(edit.old)
    new = to_lf(edit.new)
    try:
        if old not in text and is_numbered_copy(old, text):
            quoted_line = first_number(old)
            old = without_numbers(old)
            if not (line or edit.all) and text.count(old) > 1:
                line = quoted_line
            return _matches(text, old, without_numbers(new), line, edit.all)
        found = _matches(text, old, new, line, edit.all)
        if text and _is_numbered(new, text, found[0].line):
            return _matches(text, old, without_numbers(new), line, edit.all)
        return found
    except EditError as error:
        error.index = index
        raise


def _is_numbered(new: str, text: str, line: int) -> bool:
    """Whether the replacement for `line` has several numbered lines, or begins with that line's own number."""
    first, _, rest = new.strip("\n").partition("\n")
    if rest and is_numbered_copy(new, text):
        return True
    return first_number(first) == line and is_numbered_copy(first, text)


def _matches(text: str, old: str, new: str, line: int | None, every: bool) -> list[Match]:
    if not old and text:
        raise EditError("`old` is empty. To insert, quote a neighbouring line and repeat it in `new`.")
    exact = _numbered(text, (Splice(at, at + len(old), new) for at in _find_all(text, old, overlapping=not every)))
    if every and exact:
        return [Match(splice, at, False) for splice, at in exact]

    # A quote that begins with blank lines starts, to a reader, on any of them or on its first words.
    blank = old[: len(old) - len(old.lstrip())].count("\n")
    elsewhere: list[int] = []
    for loose in (False, True):
        found = _numbered(text, _loose(text, old, new)) if loose else exact
        chosen = [(splice, at) for splice, at in found if not line or at <= line <= at + blank]
        if len(chosen) == 1:
            return [Match(*chosen[0], loose)]
        if chosen:
            raise _ambiguous([at for _, at in chosen], loose)
        elsewhere = elsewhere or [at for _, at in found]
    if elsewhere:
        raise EditError(f"`old` does not start at line {line}, but at {line_list(elsewhere)}.")
    raise EditError(f"`old` was not found.{nearest_text(text, old)}")


def line_list(lines: Sequence[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = ", …" if len(distinct) > MAX_LISTED_MATCHES else ""
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:MAX_LISTED_MATCHES]))}{more}"


def _ambiguous(lines: list[int], loose: bool) -> EditError:
    if loose:
        how = "has no exact match, and apart from whitespace matches"
    else:
        how = "matches"
    ways = ["Quote more of the text", *["pick one with `line`"] * (len(set(lines)) > 1), *["set `all`"] * (not loose)]
    return EditError(f"`old` {how} {len(lines):,} times, at {line_list(lines)}. {', or '.join(ways)}.")


def _find_all(text: str, old: str, *, overlapping: bool) -> Iterator[int]:
    at = text.find(old)
    while at >= 0:
        yield at
        at = text.find(old, at + (1 if overlapping else len(old) or 1))


def _numbered(text: str, splices: Iterator[Splice]) -> list[tuple[Splice, int]]:
    found: list[tuple[Splice, int]] = []
    line = 1
    at = 0
    for splice in splices:
        if len(found) == MAX_MATCHES:
            raise EditError(f"`old` matches over {MAX_MATCHES:,} times. Quote more, or use a shell command.")
        line = line + text.count("\n", at, splice.start)
        at = splice.start
        found.append((splice, line))
    return found


def _loose(text: str, old: str, new: str) -> Iterator[Splice]:
    """Places with the same words on the same lines as `old`, whatever the indents, gaps and blank lines."""
    rows = [words for row in old.split("\n") if (words := re.findall(f"[^{SPACES}]+", row))]
    if not rows:
        return
    lead = old[: len(old) - len(old.lstrip(" \t\n"))]
    tail = old[len(old.rstrip(" \t\n")) :]
    body = r"(?:[ \t]*+\n)++[ \t]*+".join(f"[{SPACES}]++".join(map(either_form, row)) for row in rows)
    if lead:
        before = r"(?<![^ \t\n])"
    else:
        before = r"(?<!\w)" if re.match(r"\w", old) else ""
    if "\n" in tail:
        after = r"(?=[ \t]*+(?:\n|\Z))"
    else:
        after = r"(?![^ \t\n])" if tail else r"(?:(?<!\w)|(?!\w))"
    pattern = re.compile(before + body + after)
    at = 0
    while match := pattern.search(text, at):
        at = match.start() + 1
        splice = _fitted(text, *match.span(), old, new, lead, tail)
        if splice:
            yield splice


def _fitted(text: str, start: int, end: int, old: str, new: str, lead: str, tail: str) -> Splice | None:
    """Widen a match of the words of `old` over the whitespace quoted around them, and indent `new` to fit."""
    margin = start
    while margin and text[margin - 1] in " \t":
        margin -= 1
    begins_line = margin == 0 or text[margin - 1] == "\n"
    if "\n" in lead and not begins_line:
        return None
    start = margin if begins_line or lead else start
    for _ in range(lead.count("\n")):
        above = text.rfind("\n", 0, max(start - 1, 0)) + 1
        if start and not text[above:start].strip(" \t\n"):
            start = above
        else:
            old = old.partition("\n")[2]
            new = re.sub(r"\A[ \t]*\n", "", new)
    for _ in range(tail.count("\n")):
        blank = re.compile(r"[ \t]*\n").match(text, end)
        if blank:
            end = blank.end()
        else:
            new = new.removesuffix("\n")
    gap = tail.rpartition("\n")[2]
    if gap:
        new = new.removesuffix(gap)
    fitted = reindent(text, text[start:end], old, new, begins_line=begins_line)
    if fitted is None:
        return None
    return Splice(start, end, fitted)


def nearest_text(text: str, old: str) -> str:
    """The stretch of the file that is most like `old`, numbered, for the model to quote properly."""
    lines = text.split("\n")
    quoted = old.strip("\n").split("\n")
    start = _best_start(lines, [line.strip() for line in quoted])
    if start is None:
        return " Nothing in the file is like it; read the file again."
    window = lines[start : start + len(quoted)]
    differs = next((i for i, (a, b) in enumerate(zip(window, quoted, strict=False)) if a.split() != b.split()), 0)
    first = start + max(0, min(differs - 3, len(window) - MAX_CANDIDATE_LINES))
    shown = lines[first : min(first + MAX_CANDIDATE_LINES, start + len(quoted))]
    rows = (f"{number}\t{_cut(line)}" for number, line in enumerate(shown, first + 1))
    unseen = unseen_difference(window[differs].strip(" \t"), quoted[differs].strip(" \t")) if window else ""
    hint = f" Line {start + differs + 1} {unseen}." if unseen else ""
    return f"{hint} The nearest text, after its line numbers:\n" + "\n".join(rows)


def _cut(line: str) -> str:
    if len(line) - len(indent_of(line)) <= MAX_CANDIDATE_WIDTH:
        return line
    return line[:MAX_CANDIDATE_WIDTH] + "…"


def _best_start(lines: list[str], quoted: list[str]) -> int | None:
    """Each line in common votes for an alignment. With none, the lines that share most words are compared closely."""
    places = {line: offset for offset, line in enumerate(quoted) if len(line) > 3}
    votes: Counter[int] = Counter()
    for number, line in enumerate(map(str.strip, lines)):
        if line in places:
            votes[max(0, number - places[line])] += len(line)
    if votes:
        return votes.most_common(1)[0][0]

    from difflib import get_close_matches
    from heapq import nlargest

    longest = max(quoted, key=len)
    words = set(re.findall(r"\w+", longest[:MAX_CANDIDATE_WIDTH]))
    likely = nlargest(200, range(len(lines)), key=lambda number: sum(word in lines[number] for word in words))
    numbers = {lines[number].strip()[:MAX_CANDIDATE_WIDTH]: number for number in reversed(likely)}
    close = get_close_matches(longest[:MAX_CANDIDATE_WIDTH], numbers, n=1, cutoff=0.4)
    if close:
        return max(0, numbers[close[0]] - quoted.index(longest))
    return None
