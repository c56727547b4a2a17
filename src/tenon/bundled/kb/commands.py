"""`/kb` and `tenon kb`."""

import asyncio
import os
import re
import time
from pathlib import PurePosixPath
from typing import Any

from tenon import Plain, Session, Shown, Skills, Table, TenonError, UsageError, did_you_mean, one_line, plural
from tenon.bundled.kb.copies import Copies, Manifest, Source
from tenon.bundled.kb.remote import install, look_up

STATUS_SECONDS = 15
_EMPTY = """The knowledge base is empty. `tenon kb add URL` gets the skills in a git repository, such as one of these:
  https://github.com/anthropics/skills    documents, design and testing
  https://github.com/openai/skills        a catalogue made for Codex
  https://github.com/obra/superpowers     ways of planning, testing and debugging
Skills are instructions that the model follows, so read those of a stranger first."""


async def add(session: Session, url: str, ref: str, name: str, path: str) -> str:
    """Adding a source again moves its pin."""
    folder = PurePosixPath(path.strip("/"))
    if ".." in folder.parts or ".git" in folder.parts:
        raise UsageError("--path is a folder inside the repository")
    if ":" not in url:
        url = os.path.realpath(session.root / os.path.expanduser(url))
    name = name or re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lower()
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UsageError(f"{name!r} cannot name a source; give --name some letters, digits and hyphens")
    copies = Copies(session)
    source = Source(url, ref, "/".join(folder.parts))
    with copies.locked():
        if name in copies.names():
            taken_by = copies.manifest(name).source.url
        else:
            taken_by = url
        if taken_by != url:
            raise UsageError(f"{name} is already the name of {taken_by}; choose another with --name")
        session.progress(f"fetching {name}")
        manifest = await install(copies, name, source, await look_up(copies, source))
    await _reload_skills(session)
    count = plural(len(manifest.skills), "skill")
    return f"Added {name} at {_pin(manifest)}, with {count}: {', '.join(manifest.skills)}"


async def sync(session: Session, names: list[str]) -> str:
    copies = Copies(session)
    with copies.locked():
        _require_known(copies, names)
        lines = [await _sync(session, copies, name) for name in names or copies.names()]
    await _reload_skills(session)
    return "\n".join(lines) or _EMPTY


async def remove(session: Session, name: str) -> str:
    copies = Copies(session)
    with copies.locked():
        _require_known(copies, [name])
        copies.remove(name)
    await _reload_skills(session)
    return f"Removed {name}."


def _require_known(copies: Copies, names: list[str]) -> None:
    known = copies.names()
    for name in names:
        if name not in known:
            raise UsageError(f"there is no source {name!r}.{did_you_mean(name, known)} `tenon kb status` lists them.")


async def _reload_skills(session: Session) -> None:
    skills = session.service(Skills)
    if skills:
        await skills.reload()


async def _sync(session: Session, copies: Copies, name: str) -> str:
    """One source's failure does not hold up the others."""
    session.progress(f"syncing {name}")
    try:
        old = copies.manifest(name)
        version = await look_up(copies, old.source)
        if old.tag and version.commit != old.commit:
            raise TenonError(f"the tag {old.source.ref} has been moved; if you trust that, add the source again")
        if old.commit.startswith(version.commit) and await asyncio.to_thread(copies.is_whole, name, old):
            return f"{name}: up to date at {_pin(old)}"
        new = await install(copies, name, old.source, version)
    except (TenonError, OSError) as error:
        session.turn.mark("error")
        return f"{name}: not synced, and the old copy is kept: {error}"
    if new.commit == old.commit:
        change = "restored"
    else:
        change = f"moved from {old.commit[:12]}"
    return f"{name}: {change} to {_pin(new)}, with {plural(len(new.skills), 'skill')}"


async def status(session: Session, offline: bool) -> Shown:
    copies = Copies(session)
    reports = await asyncio.gather(*(_report(copies, name, offline) for name in copies.names()))
    if not reports:
        return Shown(Plain(_EMPTY), [])
    table = Table(["source", "pinned to", "skills", "fetched", "state", "from"], [row for row, _ in reports])
    return Shown(table, [record for _, record in reports])


async def _report(copies: Copies, name: str, offline: bool) -> tuple[list[str], dict[str, Any]]:
    try:
        manifest = copies.manifest(name)
    except TenonError as error:
        return [name, "", "", "", f"damaged: {error}", ""], {"name": name, "state": "damaged", "detail": str(error)}
    state, detail = await _freshness(copies, name, manifest, offline)
    source = manifest.source
    days = int(max(time.time() - manifest.synced, 0) // 86_400)
    age = f"{plural(days, 'day')} ago" if days else "today"
    row = [name, _pin(manifest), str(len(manifest.skills)), age, f"{state}: {detail}" if detail else state, source.url]
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(manifest.synced))
    pin = {"url": source.url, "ref": source.ref, "commit": manifest.commit, "synced": when}
    return row, {"name": name, "state": state, "detail": detail, **pin, "skills": manifest.skills}


async def _freshness(copies: Copies, name: str, manifest: Manifest, offline: bool) -> tuple[str, str]:
    if not await asyncio.to_thread(copies.is_whole, name, manifest):
        return "modified", "sync restores it"
    if offline:
        return "unchecked", ""
    try:
        async with asyncio.timeout(STATUS_SECONDS):
            version = await look_up(copies, manifest.source)
    except (TenonError, TimeoutError) as error:
        return "unreachable", one_line(str(error), 120) or f"no answer in {STATUS_SECONDS} seconds"
    if not manifest.commit.startswith(version.commit):
        if manifest.tag:
            return ("moved", "the tag now names another commit")
        return ("behind", "sync updates it")
    if version.newer_tag:
        return ("behind", f"{version.newer_tag} is out")
    return ("fresh", "")


def _pin(manifest: Manifest) -> str:
    ref = manifest.source.ref
    commit = manifest.commit
    if ref == "HEAD" or commit.startswith(ref):
        return commit[:12]
    return f"{ref} ({commit[:12]})"
