"""The patch format that OpenAI's models are trained on: reading it, and finding its hunks in a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.errors import ToolError
from tenon.workspace.edits import line_list, nearest_text
from tenon.workspace.indentation import indent_of, reindent
from tenon.workspace.line_numbers import is_numbered_copy, without_numbers
from tenon.workspace.lookalikes import folded
from tenon.workspace.textfile import Splice, to_lf

_Key = Callable[[str], str]
_STRICTNESS: tuple[_Key, ...] = (str, str.rstrip, lambda line: folded(line).strip())
"""Ways to compare lines, the strictest first."""


class PatchHunk(Struct):
    anchors: list[str] = []
    """Lines that come before it, such as its class and its function."""
    lines: list[tuple[str, str]] = []
    """Each with its sign: a space, `-` or `+`."""
    at_end: bool = False
    by_number: bool = False
    """Its header gives line numbers, as in a unified diff. They are never relied on."""

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]

    @property
    def new(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "-"]

    def with_new(self, texts: Iterable[str]) -> "PatchHunk":
        """The same hunk, with other text for the lines that it keeps or adds."""
        remaining = iter(texts)
        lines = [(sign, text if sign == "-" else next(remaining)) for sign, text in self.lines]
        return replace(self, lines=lines)


class FilePatch(Struct):
    kind: Literal["Add", "Update", "Delete"]
    path: str
    move_to: str = ""
    hunks: list[PatchHunk] = []

    @property
    def content(self) -> str:
        """Of a file that is added."""
        return "".join(f"{text}\n" for hunk in self.hunks for _, text in hunk.lines)


class _Lines(list[str]):
    """A file's lines, which are converted only once for each way of comparing them."""

    def __init__(self, text: str) -> None:
        super().__init__(text.removesuffix("\n").split("\n") if text else [])
        self._converted: dict[_Key, list[str]] = {}

    def matches(self, quoted: list[str], start: int, ways: Sequence[_Key] = _STRICTNESS) -> list[int]:
        """Where the quoted lines begin, from `start` on, in the strictest way that finds any."""
        for key in ways:
            if key not in self._converted:
                self._converted[key] = list(map(key, self))
            keys = self._converted[key]
            wanted = list(map(key, quoted))
            starts = (at for at in range(start, len(keys)) if keys[at] == wanted[0])
            found = [at for at in starts if keys[at : at + len(wanted)] == wanted]
            if found:
                return found
        return []


def read_patch(text: str) -> list[FilePatch]:
    _, begin, body = to_lf(text).partition("*** Begin Patch")
    body, end, _ = body.rpartition("\n*** End Patch")
    if not (begin and end):
        raise ToolError("A patch starts with the line `*** Begin Patch` and ends with `*** End Patch`.")
    files: list[FilePatch] = []
    for number, line in enumerate(body.rstrip("\n").split("\n")[1:], 2):
        header = re.fullmatch(r"\*\*\* (Add|Update|Delete) File: *(\S.*?)\s*", line)
        if header:
            files.append(FilePatch(header[1], header[2]))  # type: ignore[arg-type]
        elif not (files and _take_line(files[-1], line)) and line.strip():
            raise ToolError(f"Line {number} of the patch must start with a space, -, +, @@ or a file's header: {line}")
    if not files:
        raise ToolError("The patch names no file.")
    return files


def _take_line(file: FilePatch, line: str) -> bool:
    """False if the line has no place here."""
    if file.kind == "Delete" or (file.kind == "Add" and not line.startswith("+")):
        return False
    if line.startswith("*** Move to:"):
        file.move_to = line.partition(":")[2].strip()
        return True
    if not file.hunks or (line.startswith("@@") and file.hunks[-1].lines):
        file.hunks.append(PatchHunk())
    hunk = file.hunks[-1]
    if line.startswith("@@"):
        anchor = re.sub(r"^@@( -\d[\d, +]*@@)?", "", line).strip()
        hunk.anchors += [anchor] if anchor else []
        hunk.by_number = line.startswith("@@ -")
    elif line.strip() == "*** End of File":
        hunk.at_end = True
    elif line[:1] in ("", " ", "-", "+"):
        hunk.lines.append((line[:1] or " ", line[1:]))
    else:
        return False
    return True


def splices_of(text: str, hunks: Sequence[PatchHunk]) -> list[Splice]:
    """Where the hunks change `text`. Lines that they only quote keep their own bytes."""
    lines = _Lines(text)
    offsets = list(accumulate((len(line) + 1 for line in lines), initial=0))
    splices: list[Splice] = []
    after = 0
    for number, hunk in enumerate(hunks, 1):
        hunk = _without_numbers(hunk, text)
        try:
            start = _locate(lines, hunk, after)
            after = start + len(hunk.old)
            splices += _changes(_indented(hunk, lines[start:after], text), start, offsets)
        except ToolError as error:
            raise ToolError(f"hunk {number} {error}") from None
    return [_within(text, splice) for splice in splices]


def _without_numbers(hunk: PatchHunk, text: str) -> PatchHunk:
    old = "\n".join(hunk.old)
    added = [line for sign, line in hunk.lines if sign == "+"]
    quotes_numbers = old not in text and is_numbered_copy(old, text)
    if quotes_numbers or (text and len(added) > 1 and is_numbered_copy("\n".join(added), text)):
        return replace(hunk, lines=[(sign, without_numbers(line)) for sign, line in hunk.lines])
    return hunk


def _locate(lines: _Lines, hunk: PatchHunk, after: int) -> int:
    """The index of its first line. Below an anchor the nearest match counts, and otherwise there must be only one."""
    start = after
    anchored = False
    for anchor in hunk.anchors:
        below = _anchor_line(lines, anchor, start)
        anchored = below is not None
        start = start if below is None else below
    if not hunk.old:
        return _insertion_point(lines, hunk, start if anchored else None)
    start = max(start, len(lines) - len(hunk.old)) if hunk.at_end else start
    found = lines.matches(hunk.old, start)
    if anchored and found:
        found = _nearest(lines, hunk.old, start, found[0])
    if not found and lines.matches(hunk.old, 0):
        raise ToolError("is out of order. Give a file's hunks from top to bottom, with no overlap.")
    if not found:
        raise ToolError(f"was not found.{nearest_text(chr(10).join(lines), chr(10).join(hunk.old))}")
    if len(found) > 1 and not anchored:
        places = line_list([at + 1 for at in found])
        raise ToolError(f"matches at {places}. Give more context, or name its function after @@.")
    return found[0]


def _nearest(lines: _Lines, quoted: list[str], anchor: int, best: int) -> list[int]:
    """The best match, unless that lies past the anchor's block and a looser one comes before it."""
    depth = len(indent_of(lines[anchor]))
    has_left = any(re.match(r"\s*\w", line) and len(indent_of(line)) <= depth for line in lines[anchor + 1 : best])
    return lines.matches(quoted, anchor, _STRICTNESS[-1:]) if has_left else [best]


def _anchor_line(lines: _Lines, anchor: str, start: int) -> int | None:
    """The line that is the anchor, or else the only one that has it as whole words. None for a line already passed."""
    whole = lines.matches([anchor], start)
    if whole:
        return whole[0]
    words = re.compile(rf"(?<!\w){re.escape(anchor)}(?:(?<!\w)|(?!\w))")
    partly = [at for at, line in enumerate(lines) if words.search(line)]
    below = [at for at in partly if at >= start]
    if not partly:
        raise ToolError(f"names a line after @@ that the file does not have: {anchor}")
    return below[0] if len(below) == 1 else None


def _insertion_point(lines: list[str], hunk: PatchHunk, anchor: int | None) -> int:
    """Where a hunk that quotes nothing goes: below its anchor, or at the end if it names no other place."""
    if hunk.at_end or not lines or not (hunk.anchors or hunk.by_number):
        return len(lines)
    if anchor is None or hunk.by_number:
        raise ToolError("has no certain place. Quote the lines around it.")
    return anchor + 1


def _indented(hunk: PatchHunk, found: list[str], text: str) -> PatchHunk:
    """If the hunk matched only apart from indentation, what it adds takes the file's."""
    if list(map(indent_of, found)) == list(map(indent_of, hunk.old)) or not "".join(found).strip() or not hunk.new:
        return hunk
    new = reindent(text, "\n".join(found), "\n".join(hunk.old), "\n".join(hunk.new), begins_line=True)
    if new is None:
        raise ToolError(f"is nested differently in the file.{nearest_text(text, chr(10).join(hunk.old))}")
    return hunk.with_new(new.split("\n"))


def _changes(hunk: PatchHunk, start: int, offsets: list[int]) -> Iterator[Splice]:
    for is_context, group in groupby(hunk.lines, key=lambda line: line[0] == " "):
        run = list(group)
        end = start + sum(sign != "+" for sign, _ in run)
        if not is_context:
            yield Splice(offsets[start], offsets[end], "".join(f"{text}\n" for sign, text in run if sign == "+"))
        start = end


def _within(text: str, splice: Splice) -> Splice:
    """A file whose last line has no line end keeps it that way."""
    if splice.end <= len(text):
        return splice
    new = splice.new.removesuffix("\n")
    if splice.start > len(text):
        return Splice(len(text), len(text), f"\n{new}")
    return Splice(splice.start, len(text), new)
