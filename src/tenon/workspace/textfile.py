"""One view of a text file for reading and editing, and the way from a change of that view back to bytes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from msgspec import Struct

from tenon.core.errors import ToolError
from tenon.core.text import decode, well_formed
from tenon.workspace.linediff import changed_ranges, common_ends, split_lines


class Edit(Struct, frozen=True):
    old: str
    new: str
    line: int | None = None
    all: bool = False


class Splice(Struct, frozen=True, order=True):
    """Puts `new` in place of `text[start:end]`."""

    start: int
    end: int
    new: str


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


class TextFile:
    """`text` has LF line ends, no BOM, and U+FFFD for each byte that did not decode. `data` is what is on disk.

    A change is spliced into `data` and the rest is never encoded again, so no byte outside it can differ.
    """

    def __init__(self, data: bytes, encoding: str) -> None:
        self.data = data
        self._encoding = encoding
        self._decoded = decode(data, encoding)

    @cached_property
    def text(self) -> str:
        return well_formed(to_lf(self._decoded.text))

    @property
    def binary(self) -> bool:
        return "\0" in self._decoded.text

    def rewritten(self, content: str) -> "TextFile":
        """The file with all new content, in the same encoding and with the same BOM and line ends."""
        content = to_lf(content.removeprefix("\ufeff") if self._decoded.bom else content)
        return self.spliced([Splice(0, len(self.text), content)])

    def spliced(self, splices: Iterable[Splice]) -> "TextFile":
        """The file after `splices`, which must not overlap."""
        raw = self._decoded.text
        bom = self._decoded.bom
        # Where in `text` each newline is that stands for CRLF.
        crlfs = [end - 1 for end in accumulate(len(piece) + 1 for piece in raw.split("\r\n")[:-1])]
        if not crlfs:
            only_end: str | None = "\n"
        else:
            only_end = "\r\n" if len(crlfs) == raw.count("\n") else None
        clean = self._decoded.clean
        if only_end is None or not clean or self._decoded.encode(raw) != self.data:
            splices = (part for splice in splices for part in self._by_line(splice))

        chunks = [bom]
        expected = []
        char = 0
        byte = len(bom)
        for splice in map(self._trimmed, sorted(splices)):
            if not clean and not splice.new.isascii():
                raise ToolError(
                    f"The file is not valid {self._decoded.codec}, so non-ASCII text cannot be added to it safely. "
                    "Add only ASCII, or ask the user to set `encoding` (such as latin1 or shift_jis)."
                )
            start, end = (at + bisect_left(crlfs, at) for at in (splice.start, splice.end))
            new = splice.new.replace("\n", only_end or _line_end_near(raw, start))
            kept = len(self._encode(raw[char:start]))
            chunks += [self.data[byte : byte + kept], self._encode(new)]
            expected += [raw[char:start], new]
            char = end
            byte = byte + kept + len(self._encode(raw[start:end]))

        result = TextFile(b"".join([*chunks, self.data[byte:]]), self._encoding)
        if not self._same("".join([*expected, raw[char:]]), result):
            raise ToolError(f"This change cannot be written in {self._decoded.codec} without altering other text.")
        return result

    def _same(self, expected: str, result: "TextFile") -> bool:
        """Whether the spliced bytes mean what they should. An encoding with shift states can defeat a splice."""
        return self._decoded.encode(expected) == result._decoded.encode(result._decoded.text)

    def _encode(self, text: str) -> bytes:
        try:
            return self._decoded.encode(text)[len(self._decoded.bom) :]
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{text[error.start]!r} does not exist in {self._decoded.codec}, the file's encoding (see the "
                "`encoding` setting). Use an escape or another character."
            ) from None

    def _by_line(self, splice: Splice) -> Iterator[Splice]:
        """Only the lines that differ, so that those which were merely quoted keep their own bytes."""
        old = split_lines(self.text[splice.start : splice.end])
        new = split_lines(splice.new)
        offsets = list(accumulate(map(len, old), initial=splice.start))
        for old_start, old_end, new_start, new_end in changed_ranges(old, new):
            if old_end - old_start == new_end - new_start:
                for at, line in enumerate(new[new_start:new_end], old_start):
                    yield Splice(offsets[at], offsets[at + 1], line)
            else:
                yield Splice(offsets[old_start], offsets[old_end], "".join(new[new_start:new_end]))

    def _trimmed(self, splice: Splice) -> Splice:
        old = self.text[splice.start : splice.end]
        new = splice.new
        head, tail = common_ends(old, new)
        return Splice(splice.start + head, splice.end - tail, new[head : len(new) - tail])


def _line_end_near(raw: str, at: int) -> str:
    """How the line at `at` ends, or the one before it if it is the last."""
    newline = raw.find("\n", at)
    newline = newline if newline >= 0 else raw.rfind("\n")
    if raw[newline - 1 : newline] == "\r":
        return "\r\n"
    return "\n"
