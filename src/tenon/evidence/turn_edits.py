"""A turn's change, read from its snapshots and from the disk."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tenon.core.languages import is_test, language_of
from tenon.core.tasks import in_thread_if_large
from tenon.evidence.edits import Edits, FileEdit, excess, sort_edits
from tenon.evidence.knowledge import knowledge
from tenon.evidence.runners import script_of, words_of
from tenon.evidence.work import ObservedStep, Work
from tenon.workspace.copies.versions import read_version, saved_version
from tenon.workspace.snapshots import Change, Snapshots


async def edits_of(work: Work, snapshots: Snapshots, root: Path, prose: set[str], checks: Sequence[str]) -> Edits:
    """`checks` are the commands of the checks that ran."""
    meant = {change.path for step in work.steps for change in step.edits if _is_meant(change, step)}
    changes = [change for change in work.files if change.path in meant and _is_saved(change)]
    size = sum(node.size for change in changes for node in (change.before, change.after) if node)
    too_large = excess(len(changes), size)
    if too_large:
        return Edits(root, [], too_large)
    files = []
    for change in changes:
        old = await saved_version(snapshots, change.before)
        new = await in_thread_if_large(size, partial(read_version, root / change.path))
        if old != new:
            files.append(FileEdit(change.path, old, new))
    return sort_edits(root, files, prose=prose, scripts=set(test_scripts_in(checks)))


def test_scripts_in(commands: Sequence[str]) -> Iterator[str]:
    """The scripts that these commands run, if their names say that they check something."""
    from tenon.policy.commands import simple_commands

    for command in commands:
        for words in [words_of(command), *simple_commands(command)]:
            script = script_of(words) if words else None
            if script and (re.fullmatch(knowledge().test_script, script) or "verify" in os.path.basename(script)):
                yield os.path.normpath(script)


def _is_meant(change: Change, step: ObservedStep) -> bool:
    """What a build or a test run leaves behind is no part of the change, and stays as it is in the experiment."""
    if change.ignored:
        return not step.entry.whole or change.path in step.entry.targets
    if step.only_checks:
        return is_test(change.path) or language_of(change.path) is not None
    return True


def _is_saved(change: Change) -> bool:
    return all(node.saved for node in (change.before, change.after) if node)
