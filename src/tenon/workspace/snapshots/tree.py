"""What a snapshot is made of, and how two of them differ.

A snapshot is a tree of listings, each stored under its own hash, so two snapshots share every folder in which nothing
happened. `Node` and `Listing` are a storage format: a field may be added at the end, with a default.
"""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

_GIT_KINDS = ("repository", "sealed")


class Node(Struct, frozen=True, array_like=True, gc=False):
    """One name in a folder.

    A `sealed` node is not saved and not listed inside: a socket, say, or a folder of dependencies. A `repository` is
    a `.git`, whose listing holds a record of git's state.
    """

    kind: Literal["file", "link", "folder", "sealed", "repository"]
    mode: int
    inode: int = 0
    size: int = 0
    """For a folder, the bytes below it that count against the budget."""
    mtime: int = 0
    """For a repository, and a folder that is sealed or just was, a fingerprint that changes with its contents."""
    ctime: int = 0
    shared: bool = False
    """Whether the file has other hard links."""
    ignored: bool = False
    key: bytes = b""
    """The key in the store of the file's bytes, the link's target or the folder's listing; empty if not saved."""
    racy: bool = False
    """It was read so soon after a write that another write could leave the same timestamps."""
    generated: bool = False
    """It is, or lies in, a folder of dependencies, a cache or build output."""
    named: bool = False
    """It was saved outside the budget, because a command named it."""

    @property
    def saved(self) -> bool:
        """Whether it can be made again from the store."""
        return self.kind == "folder" or bool(self.key)

    @property
    def is_sealed_folder(self) -> bool:
        return self.kind == "sealed" and bool(self.mtime)

    @property
    def is_any_folder(self) -> bool:
        return self.kind == "folder" or self.is_sealed_folder


class Listing(Struct, frozen=True, array_like=True):
    nodes: dict[bytes, Node] = {}
    rules: bytes = b""
    """A digest of the ignore rules under which `Node.ignored` was decided."""
    start: bytes = b""
    """In the top listing of a repository, the path down to the folder in which Tenon was started."""


class Change(Struct, frozen=True):
    """`path` is relative to the project, so it may start with `../`. None means that nothing was there."""

    path: str
    before: Node | None
    after: Node | None

    @property
    def nodes(self) -> list[Node]:
        return [node for node in (self.before, self.after) if node]

    @property
    def content(self) -> bytes:
        """The key of what is there afterwards. It is empty for nothing, for a folder and for what was not saved."""
        if self.after is None or self.after.kind == "folder":
            return b""
        return self.after.key

    @property
    def reversible(self) -> bool:
        """Whether what was there can be put back. A file that came from nowhere is removed only if it was saved."""
        return bool(self.nodes) and self.nodes[0].saved

    @property
    def ignored(self) -> bool:
        return all(node.ignored for node in self.nodes)

    @property
    def generated(self) -> bool:
        return all(node.generated for node in self.nodes)

    @property
    def is_git(self) -> bool:
        """Whether this is a `.git` as a whole. One that git could not read is sealed."""
        return os.path.basename(self.path) == ".git" and all(node.kind in _GIT_KINDS for node in self.nodes)


Nodes = Mapping[str, Node | None]
"""What is, or should be, at some paths relative to the project. None means nothing."""
Load = Callable[[bytes], Listing]


def node_of(status: os.stat_result, *, ignored: bool = False, generated: bool = False) -> Node:
    """A node with nothing saved yet."""
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return Node("folder", mode, status.st_ino, ignored=ignored, generated=generated)
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
        return Node("sealed", mode, status.st_ino, ignored=ignored, generated=generated)
    return Node(
        "file" if stat.S_ISREG(status.st_mode) else "link",
        mode,
        status.st_ino,
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
        shared=status.st_nlink > 1,
        ignored=ignored,
        generated=generated,
    )


def same(one: Node | None, other: Node | None) -> bool:
    """Whether a user would call them equal, leaving aside what is inside a folder. Timestamps count only unsaved."""
    if one is None or other is None:
        return one is other
    if one.kind != other.kind:
        return False
    if one.mode != other.mode and one.kind != "link":
        return False
    if one.kind == "folder":
        return True
    if one.key and other.key:
        return one.key == other.key
    return (one.inode, one.size, one.mtime) == (other.inode, other.size, other.mtime)


def diff(load: Load, before: bytes, after: bytes) -> list[Change]:
    """Every path that differs, parents first. The work is in proportion to the folders that differ.

    If only one of the two covers the whole repository, only the project's own folder is compared.
    """
    old = load(before)
    new = load(after)
    if old.start != new.start:
        old = load(_project_listing(load, before))
        new = load(_project_listing(load, after))
    changes = list(_differences(load, old, new, b""))
    if new.start:
        start = os.fsdecode(new.start)
        changes = [replace(change, path=os.path.relpath(f"/{change.path}", f"/{start}")) for change in changes]
    return _follow_moves(changes)


def _project_listing(load: Load, key: bytes) -> bytes:
    """The key of the listing of the project's own folder."""
    if not load(key).start:
        return key
    return _inside(find(load, key, "."))


def find(load: Load, key: bytes, path: str) -> Node | None:
    """What a snapshot of the whole project holds at this path."""
    node = None
    for name in from_top(load(key), path).split("/"):
        node = load(key).nodes.get(os.fsencode(name))
        key = _inside(node)
    return node


def from_top(top: Listing, path: str) -> str:
    """A path relative to the project, as one relative to the snapshot's top listing."""
    return os.path.normpath(os.path.join(os.fsdecode(top.start), path))


def _differences(load: Load, old: Listing, new: Listing, prefix: bytes) -> Iterator[Change]:
    names = {name for name, node in old.nodes.items() if new.nodes.get(name) != node}
    for name in sorted(names | (new.nodes.keys() - old.nodes.keys())):
        was = old.nodes.get(name)
        now = new.nodes.get(name)
        change = Change(os.fsdecode(prefix + name), was, now)
        if was and now and _changes_view(was, now):
            # Its files are unknown on one side, which is not the same as absent.
            if was.mode != now.mode or (was.kind == "sealed" and was.mtime != now.mtime):
                yield change
            continue
        if not same(was, now):
            yield change
        if _inside(was) != _inside(now):
            yield from _differences(load, load(_inside(was)), load(_inside(now)), prefix + name + b"/")


def _changes_view(was: Node, now: Node) -> bool:
    """Whether a folder was sealed or opened between two snapshots."""
    if was.is_sealed_folder:
        return now.kind == "folder"
    return was.kind == "folder" and now.is_sealed_folder


def _inside(node: Node | None) -> bytes:
    if node and node.kind == "folder":
        return node.key
    return b""


def _follow_moves(changes: list[Change]) -> list[Change]:
    """Give an unsaved file its content, if it was only renamed and its new name was saved."""
    arrivals = {change.after.inode: change.after for change in changes if change.after and change.after.key}
    followed = []
    for change in changes:
        was = change.before
        if was and not was.saved and same(was, arrivals.get(was.inode)):
            change = replace(change, before=replace(was, key=arrivals[was.inode].key))
        followed.append(change)
    return followed
