"""What a shell command did to the project's text files, as a diff for the screen."""

import os
from collections.abc import Sequence

from tenon.core.errors import TenonError
from tenon.core.text import decode, plural
from tenon.engine import Session
from tenon.evidence.journal import Attribution
from tenon.workspace.linediff import unified_diff
from tenon.workspace.snapshots import Change, Snapshots
from tenon.workspace.snapshots.tree import Node

MAX_FILES = 20
MAX_FILE_BYTES = 500_000
MAX_DIFF_CHARACTERS = 50_000


async def command_diff(session: Session, snapshots: Snapshots, changes: Sequence[tuple[Change, Attribution]]) -> str:
    """Ignored files are left out, and so is whatever the model may not read."""
    edits = [change for change, by in changes if by.origin == "agent" and _is_shown(session, change)]
    diff = ""
    left_out = len(edits[MAX_FILES:])
    for change in edits[:MAX_FILES]:
        before = await _text(session, snapshots, change.before)
        after = await _text(session, snapshots, change.after)
        if "\0" in (before or "") or "\0" in (after or ""):
            continue
        patch = unified_diff(change.path, before, after or "")
        if len(diff) + len(patch) > MAX_DIFF_CHARACTERS:
            left_out += 1
        else:
            diff += patch
    if left_out:
        diff += f"# {plural(left_out, 'more file')} changed; /diff shows everything\n"
    return diff


def _is_shown(session: Session, change: Change) -> bool:
    if change.ignored or session.gate.hides(os.path.normpath(session.root / change.path), False):
        return False
    return all(node.kind == "file" and node.saved and node.size <= MAX_FILE_BYTES for node in change.nodes)


async def _text(session: Session, snapshots: Snapshots, node: Node | None) -> str | None:
    """What cannot be read as text comes back as a NUL, like a binary file."""
    if node is None:
        return None
    try:
        return decode(await snapshots.read(node), session.settings.encoding).text
    except TenonError:
        return "\0"
