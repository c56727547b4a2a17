"""The repositories in and around a project, and the files in its working tree that git runs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tenon.workspace.environment import within
from tenon.workspace.process import run_git

MAX_FOLDERS = 200_000
_SUBMODULE = b"160000 "


def repositories_in(tops: Sequence[str], home: str) -> list[str]:
    """Each `.git`, and each bare repository, below these folders. The shallow ones come first."""
    found = []
    pending = list(tops)
    for folder in pending:
        with suppress(OSError), os.scandir(folder) as listing:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
            if ".git" in entries:
                found.append(f"{folder}/.git")
            if "HEAD" in entries and ("commondir" in entries or {"objects", "refs"} <= entries.keys()):
                found.append(folder)
            if len(pending) < MAX_FOLDERS:
                inner = (f"{folder}/{name}" for name, is_folder in entries.items() if is_folder and name != ".git")
                pending += [path for path in inner if path != home]
    return found


def repository_around(root: Path) -> str | None:
    """The `.git` of the repository of which the project is a part."""
    for folder in root.parents:
        if os.path.lexists(folder / ".git"):
            return str(folder / ".git")
    return None


async def programs_in(work_tree: Path) -> list[str]:
    """The hooks and the included settings that a repository keeps among its ordinary files."""
    listed = await run_git(work_tree, "config", "--null", "--show-origin", "--show-scope", "--list")
    fields = os.fsdecode(listed.stdout).split("\0")
    paths = []
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        name, _, value = setting.partition("\n")
        if scope != "command":
            paths.append(origin.removeprefix("file:"))
            if name == "core.hookspath" and value.strip("./"):
                paths.append(value.removesuffix("/_"))  # Husky's hooks call the scripts in the folder above.
    paths += _linked_hooks(work_tree / ".git/hooks")
    real = {os.path.realpath(work_tree / os.path.expanduser(path)) for path in paths}
    return [path for path in real if within(path, str(work_tree)) and "/.git/" not in f"{path}/"]


async def submodules_of(work_tree: Path) -> list[str]:
    """The `.git` of each submodule in the index. `git status` enters these, so it obeys their settings."""
    entries = (await run_git(work_tree, "ls-files", "--stage", "-z")).stdout.split(b"\0")
    names = [entry.partition(b"\t")[2] for entry in entries if entry.startswith(_SUBMODULE)]
    return [f"{work_tree}/{os.fsdecode(name)}/.git" for name in names]


def _linked_hooks(folder: Path) -> Iterator[str]:
    if folder.is_symlink():
        yield str(folder)
    with suppress(OSError):
        yield from (str(hook) for hook in folder.iterdir() if hook.is_symlink())
