"""The three answers of `outline`: a file's symbols, a folder's map, and who defines and calls a name."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path

from tenon.core.errors import ToolError
from tenon.core.languages import is_test
from tenon.core.text import one_line, plural
from tenon.core.tools import Outcome
from tenon.engine import Session
from tenon.features.index import relations
from tenon.features.index.arguments import OutlineArgs
from tenon.features.index.index import Index, in_thread, opened, sources_of
from tenon.features.index.languages import INDEXED, indexed_language
from tenon.features.index.parsing import Symbol, parse
from tenon.features.index.sources import Skipped
from tenon.features.index.store import FileOutline
from tenon.workspace.tree import shown

CHARACTERS_PER_TOKEN = 3
"""Signatures and line numbers are denser than prose."""
MAP_SIGNATURE = 110
CROWDING = 0.15
"""Each symbol of a file that is on the map makes the next one count this much less."""
MAX_IMPORTS = 600
"""Characters."""
MAX_DOC_CHARACTERS = 100
MAX_DOC_DISTANCE = 40
"""How many lines from a symbol its documentation is looked for."""
_NOTE = 120


async def outline(session: Session, args: OutlineArgs) -> Outcome:
    return await outline_of(session, session.workspace.resolve(args.path or "."), args, session.result_limit)


async def outline_of(session: Session, path: Path, args: OutlineArgs, limit: int) -> Outcome:
    """`limit` is the most characters that the reader takes."""
    if not args.name.strip() and not os.path.isdir(path):
        return await in_thread(_of_file, session, path, limit)
    async with opened(session) as index:
        scope = index.scope(args.path)
        room = min(limit, args.tokens * CHARACTERS_PER_TOKEN)
        await index.refresh()
        if args.name.strip():
            outcome = await in_thread(_of_name, index, args.name, scope, room)
        else:
            outcome = await in_thread(_of_folder, index, scope, room)
        if index.gaps:
            return outcome.noting(f"[{index.gaps[0]}]")
        return outcome


def _line(symbol: Symbol, about: str) -> str:
    if symbol.end > symbol.line:
        span = f"{symbol.line}-{symbol.end}"
    else:
        span = str(symbol.line)
    return f"{'  ' * symbol.depth}{span} {symbol.signature}" + (f"  # {about}" if about else "")


def _documentation(lines: list[str], symbol: Symbol) -> str:
    """The first line of its docstring, or of the comment above it."""
    opening = "\n".join(lines[symbol.line - 1 : min(symbol.end, symbol.line + MAX_DOC_DISTANCE)])
    head = re.match(r"(?s).*?:[ \t]*(?:#[^\n]*)?\n\s*", opening)
    docstring = head and re.match(r'''[rR]?("""|\'\'\')\s*(.*?)(?:\1|\n|$)''', opening[head.end() :])
    if docstring:
        return one_line(docstring[2], MAX_DOC_CHARACTERS)
    above = reversed(lines[max(0, symbol.line - 1 - MAX_DOC_DISTANCE) : symbol.line - 1])
    comment = list(takewhile(re.compile(r"\s*(//|/\*|\*|#[ \[]|@)").match, above))
    words = (line.strip().strip("/*#! ") for line in reversed(comment) if not line.lstrip().startswith(("@", "#[")))
    return one_line(next(filter(None, words), ""), MAX_DOC_CHARACTERS)


def _fit(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room = room - len(line) - 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _of_file(session: Session, path: Path, limit: int) -> Outcome:
    """Parsed on the spot, so it works for an ignored file too, and builds no index."""
    files = session.workspace.files
    name = shown(files.name(path))
    data = files.read(path)
    language = indexed_language(path.name)
    if not language:
        known = ", ".join(dict.fromkeys(each.name for each in INDEXED))
        raise ToolError(f"{name} has no outline. Read it instead: outlines cover {known}.")
    try:
        source = sources_of(session).text_of(path.name, data)
        parsed = parse(source, language)
    except Skipped as skip:
        raise ToolError(f"{name} is {skip}, so it has no outline.") from None
    if parsed.imports:
        head = [f"imports: {one_line(', '.join(parsed.imports), MAX_IMPORTS)}"]
    else:
        head = []
    room = limit - sum(map(len, head)) - 2 * _NOTE
    symbols = parsed.symbols
    source_lines = source.decode().split("\n")
    rows = [(symbol.depth, _line(symbol, _documentation(source_lines, symbol))) for symbol in symbols]
    if sum(len(row) + 1 for _, row in rows) > room:
        rows = [(symbol.depth, _line(symbol, "")) for symbol in symbols]
    while sum(len(row) + 1 for _, row in rows) > room and (deepest := max(depth for depth, _ in rows)):
        rows = [(depth, row) for depth, row in rows if depth < deepest]
    lines = _fit((row for _, row in rows), room)
    count = plural(len(parsed.symbols), "symbol")
    if len(lines) < len(parsed.symbols):
        notes = [f"[{len(lines):,} of {count} shown, the outermost first.]"]
    else:
        notes = []
    notes += ["[Some of the file did not parse, so symbols may be missing.]"] if parsed.has_errors else []
    return Outcome("\n".join([*head, *(lines or ["No symbols."]), *notes]), summary=count)


def _of_name(index: Index, name: str, scope: str, room: int) -> Outcome:
    allowed = cache(index.sources.allowed)
    name = one_line(name, 200)
    defined = [each for each in relations.definitions(index.store, name, scope) if allowed(each[0])]
    called = [each for each in relations.calls(index.store, name, scope) if allowed(each[0])]
    if not (defined or called):
        return Outcome(f"Nothing defines or calls {name}. Names are exact; a code search is not.", summary="not found")
    room -= 2 * _NOTE
    owned = ((path, symbol, symbol.name.rpartition(".")[0]) for path, symbol in defined)
    rows = (f"  {shown(path)}:{s.line} {s.signature}" + (f" in {owner}" if owner else "") for path, s, owner in owned)
    first = _fit(rows, room // 2 if called else room)
    called.sort(key=lambda each: is_test(each[0]))
    rows = (f"  {shown(path)}:{line}" + (f" in {caller}" if caller else "") for path, line, caller in called)
    second = _fit(rows, room - sum(len(line) + 1 for line in first))
    counts = plural(len(defined), "definition"), plural(len(called), "call")
    lines = [counts[0] + ":" * bool(first), *first, f"{counts[1]} of that name" + ":" * bool(second), *second]
    left_out = len(defined) + len(called) - len(first) - len(second)
    if left_out:
        lines.append(f"[{left_out:,} left out. Give a path, or more tokens.]")
    return Outcome("\n".join(lines), summary=", ".join(counts))


def _of_folder(index: Index, scope: str, room: int) -> Outcome:
    """The most used symbols that fit, each under its owners, and the files in the order of their best symbol."""
    seen = Counter[str]()
    spread = []
    for weight, file, position in relations.importance(list(index.store.outlines()), scope):
        spread.append((weight / (1 + CROWDING * seen[file.path]), file, position))
        seen[file.path] += 1
    allowed = cache(index.sources.allowed)
    room = room - _NOTE
    chosen: dict[str, dict[int, str]] = defaultdict(dict)
    for _, file, position in sorted(spread, key=lambda each: -each[0]):
        if not allowed(file.path):
            continue
        lines = {-1: shown(file.path)} | {at: _map_line(file.symbols[at]) for at in _with_owners(file, position)}
        room -= sum(len(line) + 1 for at, line in lines.items() if at not in chosen.get(file.path, ()))
        if room < 0:
            break
        chosen[file.path] |= lines
    if not chosen and room >= 0:
        return Outcome("No symbols here. Read the folder to see its files.", summary="no symbols")
    text = [line for lines in chosen.values() for _, line in sorted(lines.items())]
    count = plural(len(text) - len(chosen), "symbol")
    if room < 0:
        text.append(f"[The most used {count} of {len(spread):,}. Outline a subfolder or a file for more.]")
    return Outcome("\n".join(text), summary=f"{count} in {plural(len(chosen), 'file')}")


def _map_line(symbol: Symbol) -> str:
    return f"  {'  ' * symbol.depth}{symbol.line} {one_line(symbol.signature, MAP_SIGNATURE)}"


def _with_owners(file: FileOutline, position: int) -> list[int]:
    found = [position]
    while file.symbols[found[-1]].depth:
        position -= 1
        if file.symbols[position].depth < file.symbols[found[-1]].depth:
            found.append(position)
    return found
