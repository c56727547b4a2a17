"""The secret scanner. It finds secrets by their shape and by their value, and puts a mask in the place of each.

A mask reads `[secret hidden 1a2b3c4d]`. The digits are a keyed hash: they tell two secrets apart, stay the same when
a conversation is resumed, and are of no use for guessing a password without the key, which stays on this machine.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from tenon.core.messages import Reasoning
from tenon.core.secret_shapes import Finding, find_shapes
from tenon.core.text import map_text, well_formed

HIDDEN = "[secret hidden]"
"""The mask for text that is never put back, such as a line of a file that may not be read."""
MASK = r"\[(?:secret|key) hidden(?: [0-9a-f]{8})?\]"
"""Matches every mask. Stored conversations may hold the form `[key hidden]`."""
MIN_LENGTH = 12
"""Shorter keys are placeholders such as `ollama`, and hiding those would garble ordinary text."""
MIN_TEXT_CHARACTERS = 6
T = TypeVar("T")


class SecretSource(Protocol):
    """The files from which the scanner learns values."""

    def refresh(self, *, quick: bool = False) -> None:
        """Learn what has changed. `quick` looks only at the top of the project."""

    async def prepare(self) -> None:
        """Search the rest of the project a few folders at a time, so that the next `refresh` has little to do."""

    def inspect(self, path: Path) -> None:
        """Learn from a file that is about to be read, wherever it lies."""

    def learn_version(self, text: str) -> None:
        """Learn from what a file that may not be shown once held."""

    def withholds(self, name: str, folder: Path) -> bool:
        """Whether a file that a command's output names, relative to `folder` or the project, may not be shown."""


class _NoFiles:
    def refresh(self, *, quick: bool = False) -> None:
        pass

    async def prepare(self) -> None:
        pass

    def inspect(self, path: Path) -> None:
        pass

    def learn_version(self, text: str) -> None:
        pass

    def withholds(self, name: str, folder: Path) -> bool:
        return False


class Secrets:
    def __init__(self, values: Iterable[str] = (), *, key: Callable[[], bytes] | None = None) -> None:
        """`key` gives the key of the masks' hash, and is called when the first mask is made."""
        self.source: SecretSource = _NoFiles()
        self._load_key = key
        self._key = b""
        # Other threads scan too, so these two are replaced and never changed in place.
        self._known: dict[str, int] = {}
        """Each text to look for, and where in it the secret starts."""
        self._lines: frozenset[str] = frozenset()
        self.issued: set[str] = set()
        """Every mask that has been put in a secret's place."""
        self._made_up: set[str] = set()
        self._given: dict[str, str] = {}
        """What the user or the model wrote, by its mask."""
        self.add(values)

    # Learning

    def add(self, values: Iterable[str], *, min_length: int = MIN_LENGTH) -> None:
        """Mask these wherever they occur."""
        self._known = self._known | {value: 0 for value in values if len(value) >= min_length}

    def add_after(self, label: str, value: str) -> None:
        """Mask a value that is also an ordinary word, but only where it follows `label`, such as `PASSWORD=`."""
        self._known = self._known | {label + value: len(label)}

    def add_lines(self, lines: Iterable[str]) -> None:
        """Mask these where one is a whole line. There can be very many."""
        self._lines = self._lines.union(lines)

    def note_typed(self, text: str, *, command: bool) -> None:
        """Take note of what the user typed, which the model may then use through its mask."""
        for finding in self.find(text, wary=command):
            value = text[finding.start : finding.end]
            self._given[self._mask(value)] = value
            if not value.isalpha():
                self.add([value], min_length=8)

    def note_written(self, value: object) -> None:
        """Take note of what a model wrote. It is shown no secrets, so it made up whatever looks like one."""
        for text in strings_in(value):
            for finding in self.find(text):
                written = text[finding.start : finding.end]
                self._given[self._mask(written)] = written
                if not finding.certain:
                    self._made_up.add(written)

    # Masking

    def find(self, text: str, *, wary: bool = False) -> list[Finding]:
        """The secrets in `text`, in order and apart. `wary` also takes what is only likely to be one."""
        if len(text) < MIN_TEXT_CHARACTERS:
            return []
        findings = list(self._find_values(text))
        for finding in find_shapes(text, wary=wary):
            if wary or finding.certain or text[finding.start : finding.end] not in self._made_up:
                findings.append(finding)
        if self._lines:
            findings += self._find_lines(text)
        return findings and _joined(findings)

    def hide(self, text: str, *, wary: bool = False) -> str:
        """`text` with a mask for each secret."""
        findings = self.find(text, wary=wary)
        return self._masked(text, findings) if findings else text

    def scrub(self, value: T, *, wary: bool = False) -> T:
        """`value` with no secret and no lone surrogate in any string. The providers' signatures stay as they are."""

        def visit(node: Any) -> Any:
            if isinstance(node, str):
                return well_formed(self.hide(node, wary=wary))
            if isinstance(node, Reasoning) and node.opaque:
                return self._scrub_signed(node)
            if isinstance(node, Struct):
                fields = zip(node.__struct_fields__, astuple(node), strict=True)
                return replace(node, **{name: visit(item) for name, item in fields if item and name != "opaque"})
            if isinstance(node, dict):
                return {visit(key): item if key == "opaque" else visit(item) for key, item in node.items()}
            if type(node) in (list, tuple):
                return type(node)(map(visit, node))
            return node

        scrubbed: T = visit(value)
        return scrubbed

    def _scrub_signed(self, reasoning: Reasoning) -> Reasoning:
        """A service refuses signed reasoning that was changed. So only a known value is masked, and unsigns it."""
        if any(self._find_values(reasoning.text)):
            return Reasoning(well_formed(self.hide(reasoning.text)))
        return replace(reasoning, text=well_formed(reasoning.text))

    def _find_values(self, text: str) -> Iterator[Finding]:
        for known, offset in self._known.items():
            position = text.find(known)
            while position >= 0:
                yield Finding(position + offset, position + len(known), "one of your keys or passwords")
                position = text.find(known, position + len(known))

    def _find_lines(self, text: str) -> Iterator[Finding]:
        """A line may come after a diff's sign, a line number or a file's name."""
        position = 0
        for line in text.split("\n"):
            content = line.rstrip()
            for ending in (content, content[1:], content.partition("\t")[2], *content.split(":", 2)[1:]):
                if ending.lstrip() in self._lines:
                    start = position + content.rindex(ending.lstrip())
                    yield Finding(start, start + len(ending.lstrip()), "a line of a file that may not be read")
                    break
            position += len(line) + 1

    def _masked(self, text: str, findings: list[Finding]) -> str:
        pieces = []
        start = 0
        for finding in findings:
            pieces.append(text[start : finding.start])
            pieces.append(self._mask(text[finding.start : finding.end]))
            start = finding.end
        pieces.append(text[start:])
        return "".join(pieces)

    def _mask(self, value: str) -> str:
        from hashlib import blake2s

        if not self._key:
            self._key = self._load_key() if self._load_key else os.urandom(16)
        digest = blake2s(value.encode(errors="replace"), key=self._key, digest_size=4)
        mask = f"[secret hidden {digest.hexdigest()}]"
        self.issued.add(mask)
        return mask

    # Unmasking

    def unmask(self, masked: T, *, file: str = "") -> T:
        """`masked` with the real value for each mask of something that the user or the model wrote, or `file` holds.

        Other masks stay, so a secret never moves to a place where it was not.
        """
        if not masks_in(masked):
            return masked
        held = [file[finding.start : finding.end] for finding in self.find(file)]
        values = self._given | {self._mask(value): value for value in held}

        def real_value(mask: re.Match[str]) -> str:
            value = values.get(mask[0], mask[0])
            if value != mask[0] and not value.isalpha():
                self.add([value], min_length=8)  # in its new place, its shape may no longer give it away
            return value

        return map_text(masked, lambda text: re.sub(MASK, real_value, text))


def masks_in(value: object) -> list[str]:
    """The masks in the strings of `value`."""
    return [mask for text in strings_in(value) if " hidden" in text for mask in re.findall(MASK, text)]


def strings_in(value: object) -> Iterator[str]:
    """Every string in `value`, however deep in Structs, lists and the values of dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            yield from strings_in(getattr(value, name))
    elif isinstance(value, dict):
        yield from strings_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings_in(item)


def _joined(findings: list[Finding]) -> list[Finding]:
    """The findings in order, with those that overlap made one."""
    joined: list[Finding] = []
    for finding in sorted(findings, key=lambda each: (each.start, not each.certain)):
        if joined and finding.start < joined[-1].end:
            last = joined.pop()
            joined.append(last._replace(end=max(last.end, finding.end), certain=last.certain or finding.certain))
        else:
            joined.append(finding)
    return joined
