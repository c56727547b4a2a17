"""`/memory load` and `/memory export`."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tenon.browsing.fetch import fetch_for, html_to_markdown
from tenon.core.effects import Fetch, Read
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Progress
from tenon.core.text import decode, one_line, plural, printable
from tenon.core.tools import Outcome
from tenon.engine import Action, perform
from tenon.features.memory.view import MemoryView, announce
from tenon.memory.places import Project, same_project
from tenon.memory.store import LOADED, Fact, Secret
from tenon.store.fulltext import digest_of
from tenon.workspace.listing import list_files

SCHEMA = 1
PIECE_CHARACTERS = 800
MAX_HEADING_CHARACTERS = 100
MAX_PIECES = 20_000
MAX_FOLDER_FILES = 1000
SAVED_AT_ONCE = 200
DOCUMENTS = "*.{md,markdown,mdx,txt,rst,adoc,MD,TXT}"


class Export(Struct, frozen=True):
    tenon_memory: int
    facts: list[Fact]


def export(facts: list[Fact]) -> str:
    return msgspec.json.format(msgspec.json.encode(Export(SCHEMA, facts)).decode())


def source_of(view: MemoryView, where: str) -> str:
    """How a document is named as the source of its pieces: the same from every clone, and with no login in it."""
    if is_url(where):
        return LOADED + view.session.db.masked(re.sub(r"(?<=//)[^/]*@", "", where, count=1), wary=True)
    return LOADED + next(iter(view.watch([str(view.session.workspace.resolve_typed(where))])))


def is_url(where: str) -> bool:
    return bool(re.match(r"(?i)[a-z]+://", where))


async def load(view: MemoryView, where: str, owner: Project) -> Outcome:
    session = view.session
    path = view.session.workspace.resolve_typed(where)

    async def work() -> Outcome:
        tally: Counter[str] = Counter()
        if is_url(where):
            await _keep(view, (await fetch_for(action, where)).text, where, owner, tally)
        elif path.is_dir():
            await _load_folder(view, path, owner, tally)
        elif _is_export(path, text := _read(view, path)):
            _restore(view, path, text, tally)
        else:
            await _keep(view, text, str(path), owner, tally)
        if not tally:
            raise UsageError(f"{where} holds no text to load")
        summary = ", ".join(f"{number:,} {what}" for what, number in tally.items())
        return Outcome(f"Loaded {where}: {summary}.", summary=summary)

    effect = Fetch(where) if is_url(where) else Read(path)
    action = Action(session, "memory", f"load {where}", [effect], asked_by="user")
    return await perform(action, work)


def _read(view: MemoryView, path: Path) -> str:
    files = view.session.workspace.files
    data = files.read(path)
    files.parse(path, data)  # refuses a binary file
    decoded = decode(data, files.encoding)
    if not decoded.clean:
        raise UsageError(f"{path}: not valid {decoded.codec}; save it as UTF-8, or name its `encoding` in config.toml")
    if path.suffix.lower() in (".html", ".htm"):
        return html_to_markdown(decoded.text)
    return decoded.text


async def _load_folder(view: MemoryView, folder: Path, owner: Project, tally: Counter[str]) -> None:
    names = await list_files(folder, glob=DOCUMENTS, limit=MAX_FOLDER_FILES + 1)
    if len(names) > MAX_FOLDER_FILES:
        raise UsageError(f"{folder} holds over {MAX_FOLDER_FILES:,} documents; load a folder inside it")
    for done, path in enumerate(folder / name for name in names):
        view.session.emit(Progress("Loading documents", done, len(names)))
        try:
            ruling = view.session.gate.for_user([Read(path)], "memory")
            if ruling.decision == "deny":
                raise TenonError(f"{path}: {ruling.reason}")
            await _keep(view, _read(view, path), str(path), owner, tally)
        except TenonError as error:
            view.session.notify(f"skipped: {error}", "warning")
            tally["skipped"] += 1


def _is_export(path: Path, text: str) -> bool:
    return '"tenon_memory"' in text and (path.suffix.lower() == ".json" or text.lstrip().startswith("{"))


def _restore(view: MemoryView, path: Path, text: str, tally: Counter[str]) -> None:
    """What was forgotten here since the export comes back, as a new fact: loading it is the later wish."""
    try:
        given = msgspec.json.decode(text, type=Export)
    except msgspec.DecodeError as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1 if byte else 1
        raise UsageError(f"{path}:{line}: not a valid export: {error}") from None
    if given.tenon_memory > SCHEMA:
        raise UsageError(f"{path} was exported by a newer Tenon; upgrade to load it")
    with view.session.db.transaction():
        for index, fact in enumerate(given.facts):
            if not fact.text.strip():
                raise UsageError(f"{path}:1: not a valid export: the text is empty - at `$.facts[{index}]`")
            if fact.project and not same_project(fact.project, view.project.marks):
                tally["for other projects"] += 1
            try:
                saved = view.memory.restore(replace(fact, state="live"))
            except Secret:
                tally["left out as secret"] += 1
                continue
            tally["known" if saved.merged else "new"] += 1
            if saved.replaced:
                view.session.notify(announce(saved))


async def _keep(view: MemoryView, text: str, where: str, owner: Project, tally: Counter[str]) -> None:
    """Save a document's pieces in the place of those that it had before."""
    memory = view.memory
    source = source_of(view, where)
    found = await asyncio.to_thread(lambda: list(pieces(view.session.db.masked(text, wary=True))))
    if len(found) > MAX_PIECES:
        raise UsageError(f"{where} has {plural(len(found), 'piece')}, over the limit of {MAX_PIECES:,}; split it")
    files = {} if is_url(where) or not owner.marks else view.watch([where])
    for start in range(0, len(found), SAVED_AT_ONCE):
        with view.session.db.transaction():
            for piece in found[start : start + SAVED_AT_ONCE]:
                try:
                    tally["known" if memory.save(piece, owner, source=source, files=files).merged else "new"] += 1
                except Secret:
                    tally["left out as secret"] += 1
        await asyncio.sleep(0)
    digests = set(map(digest_of, found))
    before = (fact for fact in memory.facts(owner, source=source) if bool(fact.project) == bool(owner.marks))
    dropped = [fact for fact in before if fact.digest not in digests]
    if dropped:
        memory.retire(dropped)
        tally["no longer there"] += len(dropped)


def pieces(text: str) -> Iterator[str]:
    """Whole paragraphs where they fit, each piece under its section's heading, so that it can be read alone."""
    heading = ""
    held = ""
    for block in _blocks(printable(text.replace("\r\n", "\n").replace("\r", "\n"))):
        title = re.fullmatch(r"#{1,6} +(.+)", block)
        for part in [""] if title else _cut(block):
            if held and (title or len(held) + len(part) > PIECE_CHARACTERS):
                yield heading + held
                held = ""
            held = f"{held}\n\n{part}" if held else part
        if title:
            heading = f"{one_line(title[1], MAX_HEADING_CHARACTERS)}: "
    if held:
        yield heading + held


def _blocks(text: str) -> Iterator[str]:
    """Paragraphs, headings and fenced code."""
    lines: list[str] = []
    fenced = False
    for line in map(str.rstrip, text.split("\n")):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        heading = not fenced and re.match(r"#{1,6} +\S", line)
        if lines and (heading or not (line or fenced)):
            yield "\n".join(lines)
            lines = []
        if heading:
            yield line
        elif line or fenced:
            lines.append(line)
    if lines:
        yield "\n".join(lines).rstrip()


def _cut(block: str) -> Iterator[str]:
    held = ""
    for line in block.split("\n"):
        for part in [line] if len(line) <= PIECE_CHARACTERS else _wrap(line):
            if held and len(held) + len(part) >= PIECE_CHARACTERS:
                yield held
                held = ""
            held = f"{held}\n{part}" if held else part
    if held.strip():
        yield held


def _wrap(line: str) -> list[str]:
    return re.findall(rf"\S.{{0,{PIECE_CHARACTERS - 1}}}(?=\s|$)|\S{{{PIECE_CHARACTERS}}}", line)
