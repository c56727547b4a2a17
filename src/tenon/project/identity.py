"""Which project a folder is, so that memory follows it through clones, worktrees and renames.

A repository is known by its first commit and by its origin, which is all that a shallow clone has. Any other folder is
known by its path, and is recognised after a rename by its inode and its contents.
"""

import hashlib
import os
import re
from itertools import islice
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.core.text import well_formed
from tenon.memory import places as memory_places
from tenon.memory.places import Place, Project, joined
from tenon.policy.layout import repository_of
from tenon.store.conversations import project_key
from tenon.store.database import Database
from tenon.workspace.process import git

MAX_NAMES = 50


async def identify(db: Database, root: Path, *, afresh: bool = False) -> Project:
    """Runs git only for a repository that is new here or whose config changed, or `afresh`, as before saving."""
    top = repository_of(root)
    known = memory_places.place_at(db, root)
    stamp = _stamp(top, root)
    if known and known.stamp == stamp and not afresh and not (top and _is_folder(known.project)):
        return known.project
    inode = root.stat().st_ino
    names = _names(root)
    known = known or _before_rename(db, inode, names)
    was = known.project if known else None
    marks = await _repository_marks(top) if top else []
    if was and not _is_folder(was):
        if top and await _continues(top, was):
            marks.append(was.marks)
        else:
            was = None  # another project has taken this folder
    home = Path.home().resolve()
    if root.is_relative_to(home):
        path = f"~/{root.relative_to(home)}"
    else:
        path = str(root)
    project = Project(joined(*marks) or _mark("folder", path), well_formed((top or root).name))
    memory_places.record(db, project_key(root), Place(project, stamp, inode, names), was)
    return project


def _stamp(top: Path | None, root: Path) -> str:
    """Changes when the answer may have."""
    if top:
        watched = next((path for path in (top / ".git/config", top / ".git") if os.path.exists(path)), root)
    else:
        watched = root
    status = watched.stat()
    return f"{status.st_ino}:{status.st_ctime_ns}"


def _names(root: Path) -> list[str]:
    with os.scandir(root) as entries:
        return [well_formed(entry.name) for entry in islice(entries, MAX_NAMES)]


def _before_rename(db: Database, inode: int, names: list[str]) -> Place | None:
    """A new folder may be given the inode of a deleted one, so the contents must agree too."""
    for path, place in memory_places.places(db).items():
        alike = 2 * len({*names} & {*place.names}) > len(place.names)
        if place.inode == inode and alike and not os.path.exists(path):
            return place
    return None


async def _repository_marks(top: Path) -> list[str]:
    first = await _ask(top, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    if not first:
        return []
    origin = plain_remote(await _ask(top, "config", "remote.origin.url"))
    cut = await _ask(top, "rev-parse", "--is-shallow-repository") == "true"
    return [*([_mark("origin", origin)] if origin else []), *([] if cut and origin else [f"commit:{first[:16]}"])]


async def _continues(top: Path, was: Project) -> bool:
    """Whether this is still the repository that had those marks, though its origin or its branch has changed."""
    for kind, _, commit in (mark.partition(":") for mark in was.marks.split()):
        if kind == "commit" and await _ask(top, "cat-file", "-t", commit) == "commit":
            return True
    return False


async def _ask(top: Path, *args: str) -> str:
    try:
        return (await git(top, *args, check=False)).strip()
    except TenonError:  # without git, it is a folder like any other
        return ""


def plain_remote(url: str) -> str:
    """`git@host:me/app.git` and `https://user@host/me/app` are both `host/me/app`."""
    bare = re.sub(r"^(\w[\w+]*://)?([^/@]*@)?", "", url.lower())
    return re.sub(r":(\d+/)?/*", "/", bare, count=1).rstrip("/").removesuffix(".git").rstrip("/")


def _mark(kind: str, text: str) -> str:
    return f"{kind}:{hashlib.sha256(os.fsencode(text)).hexdigest()[:16]}"


def _is_folder(project: Project) -> bool:
    return project.marks.startswith("folder:")
