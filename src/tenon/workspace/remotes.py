"""Asking another repository for its versions, and copying the files of one commit. Nothing in it is run."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tenon.core.errors import TenonError, UsageError
from tenon.workspace.environment import without_repository
from tenon.workspace.process import git

MAX_FILES = 20_000
MAX_BYTES = 200 << 20

_INERT = ("core.symlinks=false", f"core.hooksPath={os.devnull}", "protocol.ext.allow=never")


class RemoteVersion(NamedTuple):
    commit: str
    """In full, or the start of it if that is how the user pinned it."""
    tag: bool
    newer_tag: str | None = None


async def inert_git(clone: Path, *args: str, config: Sequence[str] = ()) -> str:
    """It runs no hooks and, unless `config` says otherwise, checks links out as plain files."""
    return await git(clone, *args, env=without_repository(), config=(*_INERT, *config))


async def look_up(url: str, ref: str) -> RemoteVersion:
    """What a branch, a tag or a commit of the repository means today."""
    if re.match(r"(?i)https?://[^/]*@", url):
        raise UsageError("the URL holds a login, which would be stored; leave it out, and use a git credential helper")
    listing = await inert_git(Path("/"), "ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
    refs = {name.removesuffix("^{}"): commit for commit, name in map(str.split, listing.splitlines())}
    commit = refs.get(f"refs/tags/{ref}")
    if commit:
        tags = [name.removeprefix("refs/tags/") for name in refs if name.startswith("refs/tags/")]
        return RemoteVersion(commit, True, _newest(tags, ref))
    commit = refs.get(f"refs/heads/{ref}") or refs.get(ref)
    if commit:
        return RemoteVersion(commit, False)
    if re.fullmatch(r"[0-9a-f]{7,64}", ref):
        return RemoteVersion(ref, False)
    known = ", ".join([name.split("/", 2)[-1] for name in refs if name != "HEAD"][-10:]) or "none"
    raise TenonError(f"{url} has no branch or tag {ref}; it has: {known}")


def _newest(tags: list[str], current: str) -> str | None:
    """Among the tags that differ from `current` only in their numbers."""
    alike = [tag for tag in tags if re.sub(r"\d+", "0", tag) == re.sub(r"\d+", "0", current)]
    newest = max(alike, key=lambda tag: [int(number) for number in re.findall(r"\d{1,18}", tag)])
    return None if newest == current else newest


async def check_out(url: str, commit: str, folder: Path, path: str = "", *, links: bool = False) -> str:
    """Put the files under `path` into the empty `folder`, with no `.git`. Returns the commit's full id."""

    async def run(*args: str) -> str:
        return await inert_git(folder, *args, config=["core.autocrlf=false", f"core.symlinks={str(links).lower()}"])

    await run("init", "-q", "--template=")
    try:
        await run("fetch", "-q", "--depth=1", "--", url, commit)
    except TenonError:  # a short id, or a server that gives out only its refs
        await run("fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
    try:
        commit = (await run("rev-parse", "--verify", f"{commit}^{{commit}}")).strip()
    except TenonError:
        raise TenonError(f"{url} has no commit {commit}") from None
    inside = f":(literal){path}" if path else "."
    sizes = [entry.split()[3] for entry in (await run("ls-tree", "-rlz", commit, inside)).split("\0") if entry]
    if len(sizes) > MAX_FILES or sum(int(size) for size in sizes if size.isdigit()) > MAX_BYTES:
        raise TenonError(f"{url} holds over {MAX_FILES:,} files or {MAX_BYTES >> 20} MB; take one folder of it")
    if sizes:
        await run("checkout", "-q", commit, "--", inside)
    shutil.rmtree(folder / ".git")
    return commit
