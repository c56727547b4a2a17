"""The folders whose configuration applies where Tenon starts: those from the repository's top down to that one."""

import os
from pathlib import Path
from typing import NamedTuple

MAX_POINTER_BYTES = 8_192


class ProjectFolder(NamedTuple):
    """A folder that may hold `.tenon`, `.claude` and the like."""

    path: Path
    main: Path | None = None
    """In a linked worktree, the same folder of the main checkout, which holds what git does not track."""

    @property
    def checkouts(self) -> list[Path]:
        """Its path, then that in the main checkout."""
        if self.main is None:
            return [self.path]
        return [self.path, self.main]

    def find(self, name: str) -> Path | None:
        """The file or folder of this name here or, failing that, in the main checkout."""
        for folder in self.checkouts:
            if os.path.exists(folder / name):
                return folder / name
        return None


def project_folders(start: Path) -> list[ProjectFolder]:
    """The outermost comes first. Outside a repository, there is only `start`."""
    top = repository_of(start)
    if top is None:
        return [ProjectFolder(start)]
    paths = [path for path in (*reversed(start.parents), start) if path.is_relative_to(top)]
    main = _main_checkout(top)
    if main is None:
        return [ProjectFolder(path) for path in paths]
    return [ProjectFolder(path, main / path.relative_to(top)) for path in paths]


def folders_above(folders: list[ProjectFolder]) -> list[Path]:
    """The user's folders round the project, such as a submodule's parent. Only their restrictions count."""
    home = Path.home().resolve()
    counted = {path for folder in folders for path in folder.checkouts}
    found = []
    for path in folders[0].path.parents:
        if path == home or path.stat().st_uid != os.getuid():
            break
        if path not in counted:
            found.append(path)
    return found


def repository_of(start: Path) -> Path | None:
    """The top of the repository. One of dotfiles in the home folder does not make a project of all below it."""
    for folder in (start, *start.parents):
        if os.path.exists(folder / ".git"):
            is_dotfiles = folder != start and folder == Path.home().resolve()
            return None if is_dotfiles else folder
    return None


def _main_checkout(top: Path) -> Path | None:
    """The repository must name the worktree in return, or any folder could claim the trust of another."""
    entry = follow_pointer(top / ".git", "gitdir:")
    if entry is None or entry.parent.parts[-2:] != (".git", "worktrees"):
        return None
    if follow_pointer(entry / "gitdir", "") != top.resolve() / ".git":
        return None
    return entry.parents[2]


def follow_pointer(pointer: Path, prefix: str) -> Path | None:
    """Where one of git's one-line files points."""
    if not os.path.isfile(pointer):
        return None
    try:
        with pointer.open("rb") as file:
            target = os.fsdecode(file.read(MAX_POINTER_BYTES)).removeprefix(prefix).strip()
        return Path(os.path.realpath(pointer.parent / target))
    except (OSError, ValueError):
        return None
