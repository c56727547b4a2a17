"""Putting saved nodes back on disk, from an explicit list of paths. Nothing here ever cleans a tree."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from tenon.workspace.files import write_in_place
from tenon.workspace.snapshots.ignore import CACHES
from tenon.workspace.snapshots.store import Store, key_of
from tenon.workspace.snapshots.tree import Node, node_of, same

Nodes = Mapping[str, Node | None]
"""What is, or should be, at some paths relative to the project. None means nothing."""


def look(root: Path, path: str) -> Node | None:
    """What is at `path` now. What lies behind a link to a folder is somewhere else, and so does not count."""
    full = root / path
    try:
        return node_of(full.lstat()) if os.path.realpath(full.parent) == str(full.parent) else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def obstacles(root: Path, wanted: Nodes) -> dict[str, str]:
    """The paths that cannot be restored without destroying something that is not on the list, and why."""
    found = {}
    for path, node in wanted.items():
        if node is None:
            continue
        for parent in map(str, PurePath(path).parents[:-1]):
            above = wanted[parent] if parent in wanted else look(root, parent)
            if above and above.kind != "folder":
                found[path] = f"{parent} is no longer a folder"
        if node.kind != "folder" and (now := look(root, path)) and now.kind == "folder":
            stranger = next((name for name in _below(root, path) if name not in wanted), None)
            if stranger:
                found[path] = f"it is now a folder that holds {stranger}"
    return found


def _below(root: Path, folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(root / folder):
        folders[:] = [name for name in folders if os.fsencode(name) not in CACHES]
        for name in folders + files:
            if os.fsencode(name) not in CACHES:
                yield os.path.relpath(os.path.join(parent, name), root)


def restore(store: Store, root: Path, wanted: Nodes, present: Nodes, others: Nodes) -> dict[str, str]:
    """Make each path as `wanted` says, and return those that failed, with the cause.

    A folder that should go but holds something else stays, which is no failure. `others` are files that
    stay as they are, to which a hard link may be made again.
    """
    failures: dict[str, str] = {}

    @contextmanager
    def attempt(path: str) -> Iterator[Path]:
        try:
            with _writable((root / path).parent):
                yield root / path
        except OSError as error:
            failures[path] = error.strerror or str(error)

    paths = sorted((path for path in wanted if not same(wanted[path], present[path])), key=lambda p: p.split("/"))
    for path in reversed(paths):
        node, now = wanted[path], present[path]
        if now and (node is None or (node.kind == "folder") != (now.kind == "folder")):
            with attempt(path) as full:
                _remove_folder(full) if now.kind == "folder" else full.unlink()
    twins = {(node.inode, node.key): root / path for path, node in others.items() if node}
    for path in paths:
        if (node := wanted[path]) and path not in failures:
            with attempt(path) as full:
                if os.path.realpath(full.parent) != str(full.parent):
                    raise OSError(errno.ENOTDIR, "a folder above it is now a link")
                if node.kind == "folder":
                    full.mkdir(parents=True, exist_ok=True)
                else:
                    _write(full, node, store.get(node.key), present[path], twins)
    for path in reversed(paths):
        if (node := wanted[path]) and node.kind == "folder" and path not in failures:
            with attempt(path) as full:
                full.chmod(node.mode)
    return failures


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """Lift a read-only folder's mode for a moment, as its owner may."""
    if os.access(folder, os.W_OK) or not folder.is_dir():
        yield
        return
    mode = stat.S_IMODE(folder.stat().st_mode)
    folder.chmod(mode | stat.S_IRWXU)
    try:
        yield
    finally:
        folder.chmod(mode)


def _remove_folder(folder: Path) -> None:
    names = os.listdir(os.fsencode(folder))
    if CACHES.issuperset(names):
        for cache in (folder / os.fsdecode(name) for name in names):
            shutil.rmtree(cache) if cache.is_dir() and not cache.is_symlink() else cache.unlink()
        folder.rmdir()


def _write(path: Path, node: Node, data: bytes, now: Node | None, twins: dict[tuple[int, bytes], Path]) -> None:
    """The file gets a new timestamp on purpose: build tools must see that it changed."""
    if node.kind == "file" and node.shared and now and now.kind == "file" and now.shared and now.inode == node.inode:
        path.chmod(node.mode | stat.S_IWUSR)
        write_in_place(path, data)  # So that its other names follow.
        path.chmod(node.mode)
        twins[node.inode, node.key] = path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Always the same name for this file, so that the next try clears what a kill left.
    draft = path.with_name(f".tenon-{key_of(os.fsencode(path.name)).hex()[:12]}")
    draft.unlink(missing_ok=True)
    try:
        if node.kind == "link":
            os.symlink(data, draft)
        elif node.shared and (twin := twins.get((node.inode, node.key))):
            os.link(twin, draft)
        else:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                os.fchmod(file.fileno(), node.mode)
        draft.replace(path)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()
    if node.shared:
        twins[node.inode, node.key] = path
