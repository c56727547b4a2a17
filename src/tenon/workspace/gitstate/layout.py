"""Where a repository keeps its data, and a stamp that changes whenever that data does."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_OWN_FILES = (
    *("commondir", "gitdir", "config.worktree", "info/sparse-checkout", "logs/HEAD"),
    *("MERGE_HEAD", "MERGE_MODE", "MERGE_AUTOSTASH", "MERGE_MSG", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("REBASE_HEAD", "BISECT_LOG", "BISECT_START", "BISECT_TERMS", "BISECT_NAMES", "BISECT_EXPECTED_REV"),
)
_OWN_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
_SHARED_FILES = ("config", "shallow", "info/exclude", "info/attributes", "objects/info/alternates")
_SHARED_FOLDERS = ("hooks", "logs/refs/heads")
_STAMPED = ("refs", "packed-refs", "logs/refs/stash", "objects", "objects/pack", "reftable", "info", "worktrees")


class Layout(Struct, frozen=True):
    """A linked worktree has its own `git_dir`, and shares `common_dir`. Otherwise the two are the same."""

    work_tree: Path
    git_dir: Path
    common_dir: Path
    pointer: bytes = b""

    def path_of(self, name: str) -> Path:
        """Where the file of this name in `GitState.files` belongs."""
        if name in _OWN_FILES or name.partition("/")[0] in _OWN_FOLDERS:
            return self.git_dir / name
        return self.common_dir / name

    def file_names(self) -> Iterator[str]:
        """The names of the files that a record holds, whether or not each exists."""
        yield from _OWN_FILES
        yield from _SHARED_FILES
        for top in (*_OWN_FOLDERS, *_SHARED_FOLDERS):
            base = self.path_of(top)
            for folder, _, names in os.walk(base):
                inside = top + folder.removeprefix(str(base))
                yield from (f"{inside}/{name}" for name in names if not name.endswith((".sample", ".lock")))

    def stamped_paths(self) -> list[str]:
        """The paths to give to `stamp`. Git replaces a ref by renaming, so the ref's folder stands for it.

        Git's own folder is left out, since even `git status` makes a lock in it. What may appear there is listed.
        """
        paths = [self.work_tree / ".git"] if self.pointer else []
        paths += [self.git_dir / "HEAD", self.git_dir / "index", self.git_dir / "refs", self.git_dir / "reftable"]
        paths += [self.common_dir / name for name in _STAMPED]
        paths += [self.path_of(name) for name in (*_OWN_FOLDERS, *_SHARED_FOLDERS)]
        paths += [self.path_of(name) for name in self.file_names() if not name.startswith("logs/refs/")]
        folders = [folder for folder, _, _ in os.walk(self.common_dir / "refs")]
        return list(dict.fromkeys([*map(str, paths), *folders]))


def find_layout(work_tree: Path) -> Layout:
    """The layout of the repository whose `.git` is in this folder. Nothing says that the folders exist."""
    git_dir = work_tree / ".git"
    pointer = b""
    with suppress(OSError):
        if git_dir.is_file():
            pointer = git_dir.read_bytes()
            git_dir = work_tree / os.fsdecode(pointer.removeprefix(b"gitdir:").strip())
    common_dir = git_dir
    with suppress(OSError):
        if (git_dir / "commondir").is_file():
            common_dir = git_dir / os.fsdecode((git_dir / "commondir").read_bytes().strip())
    return Layout(work_tree, Path(os.path.normpath(git_dir)), Path(os.path.normpath(common_dir)), pointer)


def stamp(paths: list[str]) -> tuple[int, ...]:
    """The change time of each path in nanoseconds, or 0 if it is gone."""
    times = []
    for path in paths:
        try:
            times.append(os.stat(path).st_ctime_ns if os.access(path, os.F_OK) else 0)  # Most are missing.
        except (OSError, ValueError):
            times.append(0)
    return tuple(times)
