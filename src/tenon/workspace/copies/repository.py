"""A repository of the copy's own. It borrows the original's objects, and shares no branch, index, hook or remote."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.workspace.environment import without_repository
from tenon.workspace.process import git

_IDENTITY = r"^(user|author|committer)\.(name|email)$"


async def top_of(project: Path) -> Path | None:
    """The repository that tracks the project's files, which may start in a folder above it."""
    top = next((folder for folder in (project, *project.parents) if os.path.lexists(folder / ".git")), None)
    with suppress(TenonError):
        if top == project or (top and await git(project, "ls-files", env=without_repository())):
            return top
    return None


async def borrow(source: Path, target: Path, *, only: Path) -> None:
    """Make `git status`, `diff` and `log` say in `target` what they say in `source`. Only `only` was copied."""
    own = target / ".git"
    env = without_repository()
    places = await git(source, "rev-parse", "--git-path", "index", "--git-path", "info/exclude", env=env)
    index, exclude = (source / line for line in places.splitlines())
    await git(
        target, "clone", "-q", "--mirror", "--shared", "--template=", "-o", "origin", str(source), ".git", env=env
    )
    await git(target, "config", "--file", ".git/config", "core.bare", "false", env=env)
    await git(target, "config", "--file", ".git/config", "--remove-section", "remote.origin", env=env)
    identity = await git(source, "config", "--get-regexp", _IDENTITY, check=False, env=env)
    for key, _, value in (line.partition(" ") for line in identity.splitlines()):
        await git(target, "config", "--file", ".git/config", "--", key, value, env=env)
    (own / "info").mkdir(exist_ok=True)
    for file in (index, exclude, *index.parent.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            shutil.copyfile(file, own / "info/exclude" if file == exclude else own / file.name)
    if only != target:
        others = await git(target, "ls-files", "-z", "--", f":(exclude,literal){only.relative_to(target)}", env=env)
        skip = ("update-index", "--skip-worktree", "-z", "--stdin")
        await git(target, *skip, check=False, env=env, stdin=os.fsencode(others))
