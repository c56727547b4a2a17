"""Asking a repository for its versions, and fetching the skills of one of them."""

import asyncio
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tenon import TenonError
from tenon.bundled.kb.copies import Copies, Manifest, Source, digest


class Version(NamedTuple):
    commit: str
    """In full, or the start of it if that is how the user pinned it."""
    tag: bool
    newer_tag: str | None = None


async def look_up(copies: Copies, source: Source) -> Version:
    """What the source's ref means today."""
    return Version(*await copies.session.programs.look_up(source.url, source.ref))


async def install(copies: Copies, name: str, source: Source, version: Version) -> Manifest:
    """Hold the lock. Until the last line, the old copy is untouched."""
    clone = copies.scratch()
    commit = await copies.session.programs.check_out(source.url, version.commit, clone, source.path)
    copy = copies.scratch()
    skills = _gather(clone, clone / source.path, copy / "skills", name)
    if not skills:
        raise TenonError(f"{source.url} has no SKILL.md in {source.path or 'it'} at {commit[:12]}")
    manifest = Manifest(
        source, commit, version.tag, time.time(), skills, await asyncio.to_thread(digest, copy / "skills")
    )
    copies.publish(name, copy, manifest)
    return manifest


def _gather(clone: Path, top: Path, target: Path, name: str) -> list[str]:
    """Move each skill's folder into `target`. Of two with the same name, the first is kept."""
    target.mkdir()
    places = [path for path in (top, *sorted(top.glob(".*/skills"))) if path.is_dir()]
    for folder in [folder for place in places for folder in _skill_folders(place)]:
        destination = target / (name if folder == clone else folder.name)
        if folder.is_dir() and not destination.exists():
            folder.rename(destination)
    return sorted(os.listdir(target))


def _skill_folders(top: Path) -> Iterator[Path]:
    """The folders that hold a SKILL.md, in order of name. What lies inside one of them belongs to it."""
    for folder, inner, files in os.walk(top):
        if any(name.lower() == "skill.md" for name in files):
            inner.clear()
            yield Path(folder)
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name != "node_modules")
