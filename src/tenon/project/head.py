"""What git has checked out. It is read from git's files, so that following it starts no process."""

from pathlib import Path
from typing import NamedTuple

from tenon.core.text import readable_text
from tenon.policy.layout import follow_pointer


class Head(NamedTuple):
    """Both are empty outside a repository."""

    branch: str = ""
    commit: str = ""
    """Only where HEAD is detached."""


def head_of(root: Path) -> Head:
    try:
        git = next(folder / ".git" for folder in (root, *root.parents) if (folder / ".git").exists())
        git = follow_pointer(git, "gitdir:") or git  # A worktree or a submodule has a file there.
        text = readable_text((git / "HEAD").read_bytes()).strip()
    except (StopIteration, OSError, ValueError):
        return Head()
    if not text.startswith("ref:"):
        return Head(commit=text)
    branch = text.removeprefix("ref: refs/heads/")
    return Head(branch.removesuffix(".invalid"))  # The reftable format keeps the name elsewhere.
