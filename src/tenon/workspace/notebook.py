"""A Jupyter notebook as text: its cells with their ids, and a short account of each output."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tenon.core.errors import ToolError
from tenon.core.text import clip, printable
from tenon.workspace.files import human_size
from tenon.workspace.linediff import split_lines
from tenon.workspace.textfile import Splice, TextFile, to_lf

MAX_OUTPUT_CHARS = 600
"""Of one cell's outputs."""

_Lines = str | list[str]


class _Output(Struct):
    text: _Lines = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""


class _Cell(Struct):
    cell_type: str
    source: Raw
    id: str = ""
    outputs: list[_Output] = []


class _Document(Struct):
    cells: list[_Cell]


class Notebook:
    """`text` is the view that the model reads and quotes. A change to it rewrites that cell's source and no more."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._cells = msgspec.json.decode(file.text, type=_Document).cells
        self._spans: list[tuple[int, int]] = []
        pieces = []
        at = 0
        for number, cell in enumerate(self._cells, 1):
            head = f"# %% cell {number} [{cell.cell_type}]{f' id={cell.id}' if cell.id else ''}\n"
            source = to_lf("".join(msgspec.json.decode(cell.source, type=_Lines)))
            outputs = clip("\n".join(map(_describe, cell.outputs)), MAX_OUTPUT_CHARS)
            pieces.append(f"{head}{source}\n" + (f"# %% output\n{outputs}\n" if outputs else ""))
            self._spans.append((at + len(head), at + len(head) + len(source)))
            at += len(pieces[-1])
        self.text = "".join(pieces)

    @classmethod
    def of(cls, file: TextFile) -> "Notebook | None":
        """None if the file is not a notebook after all, as in a merge conflict; it is then plain text."""
        try:
            return cls(file)
        except (msgspec.DecodeError, RecursionError):
            return None

    def spliced(self, splices: Sequence[Splice]) -> "Notebook":
        text = self.file.text
        changes = []
        at = 0
        placed = 0
        for cell, (start, end) in zip(self._cells, self._spans, strict=True):
            stored = bytes(cell.source).decode()
            key = next(m for m in re.compile(r'"source"\s*:\s*').finditer(text, at) if text.startswith(stored, m.end()))
            at = key.end() + len(stored)
            # The newline that the view puts after a cell's source may be quoted with it.
            mine = [splice for splice in splices if start <= splice.start <= end and splice.end <= end + 1]
            if mine:
                source = self.text[start : end + 1]
                for splice in sorted(mine, reverse=True):
                    source = source[: splice.start - start] + splice.new + source[splice.end - start :]
                changes.append(Splice(key.end(), at, _store(source.removesuffix("\n"), stored)))
                placed += len(mine)
        if placed < len(splices):
            raise ToolError(
                "In a notebook, `old` must lie inside the source of one cell, and not in a heading or an output. "
                "To add or remove a cell, quote the file's JSON."
            )
        return Notebook(self.file.spliced(changes))


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _describe(output: _Output) -> str:
    if output.ename:
        return printable(f"{output.ename}: {output.evalue}")
    plain = output.text or output.data.get("text/plain", "")
    text = "".join(map(str, plain)) if isinstance(plain, list) else str(plain)
    rich = [f"<{kind}, {human_size(len(str(value)))}>" for kind, value in output.data.items() if kind != "text/plain"]
    return printable(" ".join([text.rstrip("\n"), *rich]).strip(" "))


def _store(source: str, like: str) -> str:
    """A cell's source as JSON, laid out as it was before, so that a diff shows only the changed lines."""
    if not like.startswith("["):
        return json.dumps(source, ensure_ascii=False)
    lines = [json.dumps(line, ensure_ascii=False) for line in split_lines(source)]
    inner = like[1:-1]
    lead = inner[: len(inner) - len(inner.lstrip())]
    trail = inner[len(inner.rstrip()) :]
    if lines:
        return f"[{lead}{f',{lead or chr(32)}'.join(lines)}{trail}]"
    return "[]"
