"""Brings an index up to date with its folder. Only files whose size, times or inode changed are read."""

import os
import time
from collections.abc import Generator, Sequence

from msgspec import Struct

from tenon.features.index.languages import indexed_language
from tenon.features.index.parsing import parse
from tenon.features.index.sources import Skipped, Sources
from tenon.features.index.store import SYNTAX_ERRORS, IndexStore, Known
from tenon.workspace.files import version_of

FORMAT = 5
"""Raise it when parsing or the terms change: the index is then emptied and built again."""
STEP_SECONDS = 0.2
STEPS_PER_COMMIT = 10
"""An interrupt loses no more. Each commit leaves the keyword index a segment more to merge."""
CLOCK_TICK_NS = 2_000_000_000
"""The coarsest of any file system. A file this young may be written again with no change to its times."""


class Update(Struct):
    total: int = 0
    """The files that need a look."""
    done: int = 0
    indexed: int = 0
    removed: int = 0


def update(store: IndexStore, sources: Sources, names: Sequence[str]) -> Generator[Update, None, None]:
    """Make the index hold exactly `names`. Yields the same `Update` after each step, and at least once."""
    recipe = f"{FORMAT} {sources.recipe}"
    earlier = store.get("recipe", str)
    if earlier and not earlier.startswith(f"{FORMAT} "):
        store.erase()
    if earlier != recipe:
        with store.transaction():
            store.run("UPDATE files SET stamp = '', version = '', problem = ''")
            store.put("recipe", recipe)
            store.put("root", os.fsencode(sources.root))
    known = store.known()
    waiting, gone = _compare(known, sources, names)
    progress = Update(len(waiting), removed=len(gone))
    if gone:
        with store.transaction():
            for name in gone:
                store.remove(name)
    yield progress
    while progress.done < progress.total:
        with store.transaction():
            steps = 0
            deadline = time.monotonic() + STEP_SECONDS
            while progress.done < progress.total and steps < STEPS_PER_COMMIT:
                name, stamp = waiting[progress.done]
                progress.indexed += _look_at(store, sources, name, stamp, known.get(name))
                progress.done += 1
                if time.monotonic() >= deadline:
                    yield progress
                    steps = steps + 1
                    deadline = time.monotonic() + STEP_SECONDS


def outdated(store: IndexStore, sources: Sources, names: Sequence[str]) -> int:
    """How many files an update would add, change or remove."""

    def differs(name: str, before: Known) -> bool:
        try:
            return version_of(sources.read(name)) != before.version
        except Skipped as skip:
            return str(skip) != before.problem

    known = store.known()
    waiting, gone = _compare(known, sources, names)
    return len(gone) + sum(name not in known or differs(name, known[name]) for name, _ in waiting)


def _compare(known: dict[str, Known], sources: Sources, names: Sequence[str]) -> tuple[list[tuple[str, str]], set[str]]:
    """The files that may have changed, each with its stamp, and those that are gone."""
    root = str(sources.root)
    stamps = {name: stamp for name in names if (stamp := _stamp(f"{root}/{name}")) is not None}
    vouched = {(name, file.stamp) for name, file in known.items() if file.stamp}
    return [pair for pair in stamps.items() if pair not in vouched], known.keys() - stamps.keys()


def _stamp(path: str) -> str | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if abs(time.time_ns() - status.st_ctime_ns) < CLOCK_TICK_NS:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _look_at(store: IndexStore, sources: Sources, name: str, stamp: str, before: Known | None) -> bool:
    """Whether the file's text was new to the index."""
    version = ""
    parsed = None
    try:
        source = sources.read(name)
        version = version_of(source)
        if before and before.version == version:
            if stamp != before.stamp:
                store.restamp(name, stamp)
            return False
        parsed = parse(sources.masked(source), indexed_language(name))
        if parsed.has_errors and not (parsed.symbols or parsed.calls or parsed.imports):
            raise Skipped("broken")
        now = Known(stamp, version, SYNTAX_ERRORS if parsed.has_errors else "")
    except Skipped as skip:
        lasting = str(skip) != "protected"  # a rule may change while the file does not
        now = Known(stamp if lasting else "", version, str(skip))
        parsed = None
    if now != before:
        store.save(name, now, parsed)
    return parsed is not None
