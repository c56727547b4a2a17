"""The changed files as a receipt shows them: with their line counts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct

from tenon.core.errors import TenonError
from tenon.core.receipt import FileChange
from tenon.core.tasks import in_thread_if_large
from tenon.core.text import decode, well_formed
from tenon.engine import Session
from tenon.evidence.observer import observer_of
from tenon.workspace.linediff import changed_ranges, split_lines
from tenon.workspace.snapshots import Change, Node

MAX_COUNTED_FILES = 2_000
MAX_COUNTED_BYTES = 2 << 20


class Versions(Struct, frozen=True):
    """A file's text before and after the turn. None means that it did not exist."""

    old: str | None
    new: str | None


async def count_lines(session: Session, changes: Sequence[Change], notes: Mapping[str, str]) -> list[FileChange]:
    files: list[FileChange] = []
    for change in changes:
        if len(files) < MAX_COUNTED_FILES:
            file = await _versions(session, change)
        else:
            file = None
        added = removed = None
        if file:
            size = sum(node.size for node in change.nodes)
            added, removed = await in_thread_if_large(size, partial(lines_changed, file))
        was, now = (bool(node and node.kind != "folder") for node in (change.before, change.after))
        path = well_formed(change.path)
        note = notes.get(change.path, "")
        files.append(FileChange(path, kind_of_change(was=was, now=now), added, removed, note))
    return files


def list_folders(changes: Sequence[Change], notes: Mapping[str, str]) -> list[FileChange]:
    folders = []
    for change in changes:
        kind = kind_of_change(was=change.before is not None, now=change.after is not None)
        folders.append(FileChange(well_formed(change.path) + "/", kind, note=notes.get(change.path, "")))
    return folders


def kind_of_change(*, was: bool, now: bool) -> Literal["added", "modified", "deleted"]:
    if not now:
        return "deleted"
    return "modified" if was else "added"


def lines_changed(file: Versions) -> tuple[int, int]:
    ranges = list(changed_ranges(split_lines(file.old or ""), split_lines(file.new or "")))
    return sum(d - c for _, _, c, d in ranges), sum(b - a for a, b, _, _ in ranges)


async def _versions(session: Session, change: Change) -> Versions | None:
    """None unless each side is absent or is text that was saved."""
    snapshots = observer_of(session).snapshots

    async def text(node: Node | None) -> str | None:
        if node is None or node.kind == "folder":
            return None
        if node.key and node.size <= MAX_COUNTED_BYTES:
            decoded = decode(await snapshots.read(node), session.settings.encoding).text
            if "\0" not in decoded:
                return decoded
        raise TenonError("not text")

    with suppress(TenonError):
        return Versions(await text(change.before), await text(change.after))
    return None
