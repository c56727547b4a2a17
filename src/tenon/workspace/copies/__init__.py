"""Copies of a project in which its tests really run, and through which nothing is written to the original.

folders      where copies live, and their removal, after a crash too
extras       what no snapshot holds: dependencies, ignored files, very large files
relocation   links, scripts and variables that still name the original
repository   a git repository of the copy's own
"""

import asyncio
import os
import threading
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import TenonError
from tenon.core.tasks import uninterrupted
from tenon.workspace.copies import extras, relocation, repository
from tenon.workspace.snapshots import Snapshots


class Copy(Struct, frozen=True):
    root: Path
    variables: dict[str, str] = {}
    """What its commands need in their environment, so that they use the copy's code and not the original's."""
    gaps: list[str] = []
    """What it lacks, and why."""


async def copy_project(snapshots: Snapshots, folder: Path, environment: Mapping[str, str]) -> Copy:
    """Copy the project of `snapshots`, as it is now, into an empty folder from `folders.scratch`."""
    original = snapshots.root
    top = await repository.top_of(original) or original
    place = folder / (top.name or "project")
    root = place / original.relative_to(top)
    missing = await uninterrupted(snapshots.materialise(await snapshots.capture(), root))
    stop = threading.Event()

    def complete() -> tuple[list[str], list[Path]]:
        gaps = extras.bring(original, root, [path for path in missing if path != ".git"], stop)
        return gaps, relocation.relocate(original, root, missing)

    gaps, submodules = await uninterrupted(asyncio.to_thread(complete), on_cancel=stop.set)
    repositories = [(original / path, root / path) for path in submodules]
    if os.path.lexists(top / ".git"):
        repositories.insert(0, (top, place))
    for source, target in repositories:
        try:
            await repository.borrow(source, target, only=root if target == place else target)
        except TenonError as error:
            gaps.append(f"the git history of {source} ({error})")
    variables = await relocation.variables(original, root, environment)
    return Copy(root, variables | {"GIT_CEILING_DIRECTORIES": str(folder)}, gaps)
