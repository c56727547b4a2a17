"""Taking a snapshot. The previous one is the stat cache, so nothing is held in memory for each file."""

import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tenon.workspace.snapshots.ignore import CACHES, Rules, holds_dependencies, is_crowded
from tenon.workspace.snapshots.store import SnapshotError, Store
from tenon.workspace.snapshots.tree import Listing, Node, node_of

if TYPE_CHECKING:
    from tenon.workspace.snapshots.watch import Watcher

MAX_FILE_BYTES = 32 << 20
MAX_PROJECT_BYTES = 1 << 30
SMALL_FILE_BYTES = 256 << 10
"""Larger files may fill only half of `MAX_PROJECT_BYTES`, so that data cannot crowd out source code."""
MAX_NAMES = 1_000_000
MAX_DEPTH = 100
MAX_SECONDS = 180
WATCH_FROM_NAMES = 200
"""Below this, looking at every name costs less than setting up a watcher."""
_SECOND = 1_000_000_000


class TooLarge(SnapshotError):
    """Trying again would not help."""


def save(store: Store, path: bytes, node: Node) -> Node:
    """`node` with its content in the store, or as it is if that is too large or cannot be read."""
    if node.kind not in ("file", "link") or node.size > MAX_FILE_BYTES:
        return node
    # File systems stamp with a clock that ticks every few milliseconds, and some keep only every other second.
    racy = time.time_ns() - node.ctime < (_SECOND // 20 if node.ctime % _SECOND else 3 * _SECOND)
    try:
        if node.kind == "link":
            data = os.readlink(path)
        else:
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                data = file.read(node.size + 1) or b""
                if len(data) > node.size:
                    data += file.read(MAX_FILE_BYTES + 1 - len(data)) or b""
    except OSError:
        return node
    return node if len(data) > MAX_FILE_BYTES else replace(node, key=store.put(data), racy=racy)


class Scanner:
    """Takes snapshots of one folder, each from the one before. Paths are absolute; a folder's ends with a slash."""

    def __init__(self, root: Path, home: Path, store: Store) -> None:
        self.cancelled = False
        self.tracked: frozenset[bytes] = frozenset()
        """Files that git tracks although a pattern ignores them. They are saved like any other."""
        self._root = os.fsencode(root).rstrip(b"/") + b"/"
        self._home = os.fsencode(home.resolve())
        self._store = store
        self._latest = b""
        self._watcher: Watcher | None = None
        self._rules: dict[tuple[bytes, bytes], Rules] = {}
        self._trusts_events = False
        self._unwatched: set[bytes] = set()
        """Folders to list again every time."""
        self._silent: set[bytes] = set()
        """Paths that can change with no event in their folder: files with other hard links, and sealed folders."""
        self._touched: dict[bytes, set[bytes]] = {}
        self._relist: set[bytes] = set()
        self._replaced: set[bytes] = set()
        self._names = self._saved = self._allowed = 0
        self._deadline = 0.0
        self._new_link = False

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def capture(self) -> bytes:
        """Needs a transaction."""
        if not self._latest or not self._store.has(self._latest):
            self._latest, self._trusts_events = self._store.latest(self._root), False
        everything = not self._gather_events()
        self._trusts_events = False  # The events are spent: if this scan fails, the next must look at everything.
        self._deadline = time.monotonic() + MAX_SECONDS
        key = self._scan(self._latest, everything)
        if self._new_link and not everything:
            key = self._scan(key, True)  # The file's other names changed too, and they could be anywhere.
        self._store.keep(key, self._root)
        self._latest, self._trusts_events = key, self._watcher is not None
        return key

    def _gather_events(self) -> bool:
        """Work out where to look, or say that it is not known."""
        events = self._watcher.drain() if self._watcher else None
        self._relist, silent = self._unwatched, self._silent
        self._unwatched, self._silent, self._touched = set(), set(), {}
        if events is None or not self._trusts_events:
            return False
        touched, self._replaced = events
        for path in touched | silent | {folder[:-1] for folder in self._relist}:
            while len(path) >= len(self._root):
                path, _, name = path.rpartition(b"/")
                self._touched.setdefault(path + b"/", set()).add(name)
        return True

    def _scan(self, previous: bytes, everything: bool) -> bytes:
        self._saved = sum(node.size for node in self._store.listing(previous).nodes.values() if node.key)
        self._allowed = min(MAX_PROJECT_BYTES, 2 * self._saved + shutil.disk_usage(self._store.folder).free // 4)
        self._names, self._new_link = 0, False
        rules = self._rules_in(self._root, Rules(), b".git/info/exclude")
        return self._folder(self._root, previous, rules, False, everything)[0]

    def _rules_in(self, folder: bytes, outer: Rules, name: bytes = b".gitignore") -> Rules:
        rules = outer.within(folder, name)
        return rules if rules is outer else self._rules.setdefault((folder, rules.digest), rules)

    def _folder(self, folder: bytes, key: bytes, rules: Rules, ignored: bool, everything: bool) -> tuple[bytes, int]:
        """The key of the folder's listing, and the bytes saved below it."""
        old = self._store.listing(key)
        if folder.endswith(b"/.git/"):
            rules = Rules()  # A nested repository comes back whole, whatever its owner ignores.
        elif not ignored:
            rules = self._rules_in(folder, rules)
        digest = b"all" if ignored else rules.digest
        same_rules = old.rules == digest
        everything = everything or not same_rules or not key
        if everything or folder in self._relist:
            names, nodes = self._list(folder), {}
        else:
            names, nodes = list(self._touched.get(folder, ())), dict(old.nodes)
        for name in names:
            path = folder + name
            if name in CACHES or path == self._home:
                continue
            self._count()
            was = old.nodes.get(name)
            try:
                status = os.lstat(path)
            except (FileNotFoundError, NotADirectoryError):
                nodes.pop(name, None)
                continue
            if was and not was.key and path in self.tracked:
                was = None  # It was added to git after it was last seen.
            if same_rules and was and was.ctime == status.st_ctime_ns and _unchanged(was, status):
                node = was
            else:
                is_folder = stat.S_ISDIR(status.st_mode)
                if same_rules and was and (was.kind in ("folder", "sealed")) == is_folder:
                    skip = was.ignored
                else:
                    skip = ignored or (name != b".gitignore" and rules.ignores(path, is_folder))
                node = node_of(status, skip)
                if path == self._root + b".git":
                    node = _repository(path, node)
                elif is_folder:
                    node = self._subfolder(path, node, was, rules, everything, status)
                else:
                    node = self._file(path, node, was)
            if node.shared or node.kind == "sealed":
                self._silent.add(path)
            nodes[name] = node
        if not key or not same_rules or nodes != old.nodes:
            key = self._store.put_listing(Listing(nodes, digest))
        return key, sum(node.size for node in nodes.values() if node.key)

    def _list(self, folder: bytes) -> list[bytes]:
        # The watch comes first, so that nothing happens unseen between the two.
        if not (self._watcher and self._watcher.watch(folder)):
            self._unwatched.add(folder)
        return os.listdir(folder)

    def _count(self) -> None:
        self._names += 1
        if self._names == WATCH_FROM_NAMES and self._watcher is None:
            from tenon.workspace.snapshots.watch import Watcher

            self._watcher = Watcher()
        if self.cancelled:
            raise SnapshotError("the snapshot was interrupted")
        if self._names > MAX_NAMES:
            raise TooLarge(f"this folder holds more than {MAX_NAMES:,} files; start Tenon in a smaller one")
        if not self._names % 64 and time.monotonic() > self._deadline:
            raise TooLarge(f"a snapshot took more than {MAX_SECONDS} s; ignore data folders in .gitignore")

    def _subfolder(
        self, path: bytes, node: Node, was: Node | None, rules: Rules, everything: bool, status: os.stat_result
    ) -> Node:
        sealed = replace(node, kind="sealed", mtime=status.st_mtime_ns)
        if was and was.kind == "folder":
            if not everything and path not in self._replaced and not self._has_news(path, was, node):
                return was
        elif (
            (was and (was.kind, was.inode, was.mode, was.ignored) == ("sealed", node.inode, node.mode, node.ignored))
            or path.count(b"/") - self._root.count(b"/") >= MAX_DEPTH
            or holds_dependencies(path)
            or (node.ignored and is_crowded(path))
        ):
            return sealed
        previous = was.key if was and was.kind == "folder" else b""
        try:
            key, size = self._folder(path + b"/", previous, rules, node.ignored, everything or path in self._replaced)
        except OSError:  # It may not be read, its path is too long, or it went away just now.
            return sealed
        return replace(node, key=key, size=size)

    def _has_news(self, path: bytes, was: Node, node: Node) -> bool:
        folder = path + b"/"
        return folder in self._touched or folder in self._relist or (was.mode, was.ignored) != (node.mode, node.ignored)

    def _file(self, path: bytes, node: Node, was: Node | None) -> Node:
        if node.shared and not (was and was.shared and was.inode == node.inode):
            self._new_link = True
        # A file that was saved before stays covered, so a command cannot hide a change by also ignoring the file.
        held = was.size if was and was.key and was.kind != "folder" else None
        if held is None and node.ignored and path not in self.tracked:
            return node
        growth = node.size - (held or 0)
        if growth > 0 and self._saved + growth > self._allowed // (2 if node.size > SMALL_FILE_BYTES else 1):
            return node
        node = save(self._store, path, node)
        self._saved += growth if node.key else 0
        return node


def _unchanged(was: Node, status: os.stat_result) -> bool:
    """Given the same change time, which no program can set back."""
    return not was.racy and (was.mtime, was.size, was.inode) == (status.st_mtime_ns, status.st_size, status.st_ino)


def _repository(path: bytes, node: Node) -> Node:
    """The project's own `.git` is never saved or restored. Its stamp moves when HEAD does, so that it can be named."""
    moved = 0
    for name in (b"/HEAD", b"/logs/HEAD"):
        with suppress(OSError):
            moved = max(moved, os.stat(path + name).st_mtime_ns)
    return Node("sealed", node.mode, node.inode, mtime=moved, ignored=True)
