"""`/index` and `/reindex`."""

import asyncio
import os
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from typing import Any, NoReturn

import msgspec
from msgspec.structs import replace

from tenon.config.flags import Options
from tenon.core.details import Plain, Table
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Shown
from tenon.core.text import did_you_mean, plural, well_formed
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.engine.opening import SessionOpener
from tenon.features.index import meaning
from tenon.features.index.arguments import (
    BuildIndex,
    BuildOptions,
    ClearIndex,
    ConfigureIndex,
    IndexArgs,
    PruneIndex,
    ReindexArgs,
    WatchIndex,
)
from tenon.features.index.index import Index, in_thread, locked, opened, plain_extensions
from tenon.features.index.languages import indexed_language
from tenon.features.index.settings import IndexOptions, IndexSettings
from tenon.features.index.sources import matcher
from tenon.features.index.store import SYNTAX_ERRORS, IndexStore, delete_index, index_path, size_of
from tenon.features.index.update import Update, outdated
from tenon.memory.embeddings import open_embedder
from tenon.memory.settings import SemanticSettings
from tenon.workspace.files import human_size

WATCH_SECONDS = 1.0
WATCH_SHARE = 0.05
"""In a large project, `watch` looks less often, so that looking takes no more than this share of its time."""
EXAMPLES = 3


async def index(session: Session, args: IndexArgs) -> Output:
    if isinstance(args, BuildIndex):
        return await _build(session, args)
    if isinstance(args, WatchIndex):
        return await _watch(session, args)
    if isinstance(args, ConfigureIndex):
        return _config(session, args)
    if isinstance(args, PruneIndex):
        return await _prune(session)
    if isinstance(args, ClearIndex):
        return await _clear(session)
    return await _status(session)


async def reindex(session: Session, given: ReindexArgs) -> Output:
    """A project has one index, which covers each of its folders. Any other folder has its own."""
    folder = session.workspace.resolve_typed(given.folder or ".").resolve()
    if not folder.is_dir():
        raise UsageError(f"{given.folder} is not a folder; /reindex alone takes the whole project")
    opener = session.registry.service(SessionOpener)
    if opener and not folder.is_relative_to(session.root):
        other = opener(Options(cwd=folder))
        try:
            return await reindex(other, replace(given, folder=""))
        finally:
            await other.close()
    path = index_path(session.home, session.root)
    async with locked(session, path):
        try:
            with closing(IndexStore(path)) as store:
                sound = await in_thread(store.value, "PRAGMA quick_check") == "ok"
                store.put("recipe", "")  # every file is read again, and the vectors are kept
        except TenonError:
            sound = False
        if not sound:
            delete_index(path)
    return await _build(session, given)


async def _catch_up(index: Index, given: BuildOptions) -> Update:
    if given.ext:
        extensions = plain_extensions(given.ext)
        if not extensions:
            raise UsageError("--ext takes extensions, as in `--ext py,ts`, or `all`")
        index.store.put("extensions", [] if extensions == ["all"] else extensions)
    embedder = await open_embedder(index.session, asked=given.semantic)
    update = await index.refresh()
    if embedder:
        await meaning.embed_the_rest(index, embedder)
    return update


async def _build(session: Session, given: BuildOptions) -> Shown:
    began = time.monotonic()
    async with opened(session) as index:
        update = await _catch_up(index, given)
        data: dict[str, Any] = _describe(index) | {"updated": update.indexed, "removed": update.removed}
    lines = [
        f"Indexed {plural(data['files'], 'file')} with {plural(data['symbols'], 'symbol')} "
        f"in {time.monotonic() - began:.1f} s: {update.indexed:,} updated, {update.removed:,} removed."
    ]
    skipped = [f"{len(paths):,} {reason}" for reason, paths in data["skipped"].items()]
    if skipped:
        lines.append(f"Skipped {', '.join(skipped)}. `tenon index status` names them.")
    if data["extensions"]:
        lines.append(f"Only these extensions are indexed: {', '.join(data['extensions'])}.")
    return Shown(Plain("\n".join(lines)), data)


def _describe(index: Index) -> dict[str, Any]:
    store = index.store
    for gap in index.gaps:
        index.session.notify(gap, "warning")
    languages = Counter[str]()
    problems = defaultdict(list)
    for name, known in sorted(store.known().items()):
        if known.problem:
            problems[known.problem].append(well_formed(name))
        if known.problem in ("", SYNTAX_ERRORS):
            languages[language.name if (language := indexed_language(name)) else "text"] += 1
    chunks = store.value("SELECT count(*) FROM chunks")
    return {
        "built": True,
        "files": languages.total(),
        "languages": dict(languages.most_common()),
        "symbols": store.value("SELECT coalesce(sum(json_array_length(symbols)), 0) FROM outlines"),
        "chunks": chunks,
        "embedded": chunks - meaning.lacking(store),
        "partly_parsed": problems.pop(SYNTAX_ERRORS, []),
        "skipped": dict(sorted(problems.items())),
        "extensions": index.extensions,
        "database": str(store.path),
        "bytes": size_of(store.path),
    }


async def _status(session: Session) -> Shown:
    if not index_path(session.home, session.root).exists():
        said = "This folder has no index yet. The first search builds it, and so does `tenon index build`."
        return Shown(Plain(said), {"built": False})
    async with opened(session) as index:
        behind = await in_thread(outdated, index.store, index.sources, await index.names())
        data: dict[str, Any] = _describe(index) | {"outdated": behind}
    rows = [
        ["files", _with(data["files"], [f"{count:,} {name}" for name, count in data["languages"].items()])],
        ["symbols", f"{data['symbols']:,}"],
        ["chunks", f"{data['chunks']:,}, of which {data['embedded']:,} are embedded"],
        ["changed since", f"{plural(behind, 'file')}; the next search takes them in" if behind else "nothing"],
        *([f"skipped, {reason}", _some(paths)] for reason, paths in data["skipped"].items()),
        ["partly parsed", _some(data["partly_parsed"]) if data["partly_parsed"] else ""],
        ["extensions", ", ".join(data["extensions"])],
        ["database", f"{data['database']} ({human_size(data['bytes'])})"],
    ]
    return Shown(Table(["", ""], [row for row in rows if row[1]]), data)


def _with(count: int, details: list[str]) -> str:
    if details:
        return f"{count:,} ({', '.join(details)})"
    return f"{count:,}"


def _some(paths: list[str]) -> str:
    return _with(len(paths), paths[:EXAMPLES] + ["…"] * (len(paths) > EXAMPLES))


async def _watch(session: Session, given: BuildOptions) -> NoReturn:
    session.show((await _build(session, given)).detail)
    session.notify("Watching for changes until interrupted.")
    pause = WATCH_SECONDS
    while True:
        await asyncio.sleep(pause)
        async with opened(session) as index:
            began = time.monotonic()
            update = await _catch_up(index, given)
        if update.indexed or update.removed:
            session.notify(
                f"{time.strftime('%X')} {plural(update.indexed, 'file')} updated, {update.removed:,} removed"
            )
        else:
            pause = max(WATCH_SECONDS, (time.monotonic() - began) / WATCH_SHARE)


def _config(session: Session, given: ConfigureIndex) -> Shown:
    if given.key:
        _set(session, given.key, *given.values)
    options = session.config.read(IndexSettings).index
    data = msgspec.structs.asdict(options) | {"semantic": session.config.read(SemanticSettings).semantic}
    rows = [
        ["extensions", ", ".join(options.extensions) or "(all)"],
        ["exclude", " ".join(options.exclude) or "(nothing)"],
        ["max_file_kb", str(options.max_file_kb)],
        ["semantic", str(data["semantic"]).lower()],
    ]
    return Shown(Table(["setting", "value"], rows), data)


def _set(session: Session, key: str, *values: str) -> None:
    keys = [*IndexOptions.__struct_fields__, "semantic"]
    key = key.lower().replace("-", "_")
    if key not in keys:
        raise UsageError(f"the index has no setting {key!r}.{did_you_mean(key, keys)} It has {', '.join(keys)}.")
    if not values:
        raise UsageError(f"give {key} a value, or `default`")
    value: object = None
    if values != ("default",):
        text = " ".join(values).lower()
        lists = {"extensions": plain_extensions(list(values)), "exclude": list(values)}
        typed = {key: lists.get(key, {"on": True, "off": False}.get(text, text))}
        try:
            value = getattr(
                msgspec.convert(typed, SemanticSettings if key == "semantic" else IndexOptions, strict=False), key
            )
        except msgspec.ValidationError as error:
            raise UsageError(f"{text!r} is not valid: {error}") from None
    if key == "exclude":
        matcher(values)
    session.config.save([key] if key == "semantic" else ["index", key], value)
    session.notify(f"Saved in {session.config.files[0].path}")


async def _prune(session: Session) -> Shown:
    """Deletes the indexes of folders that are gone and damaged ones, and shrinks this folder's."""
    deleted = 0
    freed = 0
    own = index_path(session.home, session.root)
    for path in sorted(own.parent.glob("*.db")):
        async with locked(session, path):
            root = None
            with suppress(TenonError), closing(IndexStore(path)) as store:
                root = store.get("root", bytes)
            if not (root and os.path.isdir(root)):
                deleted = deleted + 1
                freed = freed + delete_index(path)
    removed = 0
    if own.exists():
        before = size_of(own)
        async with opened(session) as index:
            removed = (await index.refresh()).removed
            await in_thread(index.store.shrink)
        freed += max(0, before - size_of(own))
    said = f"Indexes of vanished folders deleted: {deleted:,}. Files dropped from this one: {removed:,}."
    return Shown(Plain(f"{said} Freed {human_size(freed)}."), {"removed": removed, "deleted": deleted, "bytes": freed})


async def _clear(session: Session) -> Shown:
    async with locked(session, path := index_path(session.home, session.root)):
        freed = delete_index(path)
    if freed:
        said = f"Deleted this folder's index ({human_size(freed)})."
    else:
        said = "This folder has no index."
    return Shown(Plain(said), {"bytes": freed})
