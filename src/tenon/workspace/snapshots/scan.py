"""Taking a snapshot. The previous one is the stat cache, so nothing is held in memory for each file."""

import os
import stat
import threading
import time
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tenon.workspace.gitstate.state import changed_in_index
from tenon.workspace.snapshots import sealed
from tenon.workspace.snapshots.budget import Budget, IgnoredFolder, counted_bytes
from tenon.workspace.snapshots.dirty import DirtyPaths
from tenon.workspace.snapshots.generated import CACHES, holds_dependencies, is_build_output
from tenon.workspace.snapshots.ignore import IgnoreRules
from tenon.workspace.snapshots.repositories import WatchedRepository, read_index
from tenon.workspace.snapshots.saving import is_unchanged, save
from tenon.workspace.snapshots.spelling import Spelling
from tenon.workspace.snapshots.store import SnapshotError, Store
from tenon.workspace.snapshots.tree import Listing, Node, node_of

MAX_NAMES = 1_000_000
MAX_DEPTH = 100
MAX_SECONDS = 180
KEEP_AGAIN_SECONDS = 1
"""A snapshot that is taken again is marked as new, against pruning, unless that has only just been done."""
WATCH_FROM_NAMES = 200
"""Below this, looking at every name costs less than setting up a watcher."""


class TooLarge(SnapshotError):
    """Trying again would not help."""


class _Context(Struct, frozen=True):
    """What a folder passes on to the names in it."""

    rules: IgnoreRules
    everything: bool
    """No event says where to look, so every name is checked."""
    repository: WatchedRepository | None = None
    ignored_folder: IgnoredFolder | None = None
    uncrowded: bool = False
    """An ignored folder above was counted, and is small enough."""
    generated: bool = False
    named: bool = False


class Scanner:
    """Takes snapshots of one folder, each from the one before. Paths are absolute; a folder's ends with a slash."""

    def __init__(self, top: Path, root: Path, home: Path, store: Store, *, keep_objects: bool) -> None:
        """`top` is the folder to scan, and `root` the project's own folder, at or below it."""
        self.is_closing = False
        self._abandoned = threading.Event()
        self._top = os.path.join(os.fsencode(top), b"")
        self._root = os.path.join(os.fsencode(root), b"")
        self._home = os.fsencode(home.resolve())
        self._store = store
        self._keep_objects = keep_objects
        self._dirty = DirtyPaths(self._top)
        self._no_rules = IgnoreRules()
        self._repositories: dict[bytes, WatchedRepository] = {}
        self._latest = b""
        self._is_first = True
        self._kept = 0.0
        self._named: Collection[bytes] = ()
        self._above_named: set[bytes] = set()
        self._budget: Budget
        self._names = 0
        self._deadline = 0.0
        self._found_new_link = False

    def close(self) -> None:
        self._dirty.close()

    def capture(self, named: Collection[bytes], abandoned: threading.Event) -> bytes:
        """Take a snapshot in which the `named` files and folders are saved whole. It needs a transaction."""
        self._abandoned = abandoned
        everything = not self._dirty.begin_scan()
        if not self._latest or not self._store.has(self._latest):
            self._latest = self._store.latest(self._top)
            everything = True
        self._named = named
        self._above_named = {os.fsencode(parent) for path in named for parent in Path(os.fsdecode(path)).parents}
        for path in named:
            self._dirty.touch(path, whole=True)
        self._deadline = time.monotonic() + MAX_SECONDS
        key = self._scan(self._latest, everything)
        if self._found_new_link and not everything:
            key = self._scan(key, True)  # The file's other names changed too, and they could be anywhere.
        if key != self._latest or self._is_first or time.monotonic() > self._kept + KEEP_AGAIN_SECONDS:
            self._store.keep(key, self._top)
            self._kept = time.monotonic()
        self._latest = key
        self._is_first = False
        self._dirty.end_scan()
        return key

    def _scan(self, previous: bytes, everything: bool) -> bytes:
        saved = sum(map(counted_bytes, self._store.listing(previous).nodes.values()))
        self._budget = Budget(self._store.folder, saved, len(self._named))
        self._names = 0
        self._found_new_link = False
        key, _ = self._folder(self._top, previous, _Context(self._no_rules, everything))
        return key

    def _folder(self, folder: bytes, key: bytes, context: _Context) -> tuple[bytes, int]:
        """The key of the folder's listing, and the bytes below it that count against the budget."""
        old = self._store.listing(key)
        dot_git = None
        if os.path.lexists(folder + b".git"):
            dot_git, context = self._enter_repository(folder, old.nodes.get(b".git"), context)
        digest = b"all"
        if not context.ignored_folder:
            context = replace(context, rules=context.rules.within(folder, folder + b".gitignore"))
            digest = context.rules.digest
        same_rules = old.rules == digest
        if not same_rules or not key:
            context = replace(context, everything=True)

        names, nodes = self._names_to_check(folder, old, context)
        for name in names:
            path = folder + name
            if name in CACHES or name == b".git" or path == self._home:
                continue
            node = self._entry(path, old.nodes.get(name), context, same_rules)
            if node:
                nodes[name] = node
        nodes.pop(b".git", None)
        if dot_git:
            nodes[b".git"] = dot_git

        start = self._root[len(folder) : -1] if folder == self._top else b""
        listing = Listing(nodes, digest, start)
        if not key or listing != old:
            key = self._store.put_listing(listing)
        return key, sum(map(counted_bytes, nodes.values()))

    def _names_to_check(self, folder: bytes, old: Listing, context: _Context) -> tuple[list[bytes], dict[bytes, Node]]:
        """The names to look at, and the nodes that still hold."""
        if context.everything or self._dirty.must_list(folder):
            self._dirty.watch(folder)
            return os.listdir(folder), {}
        nodes = dict(old.nodes)
        names = []
        spelling = Spelling()
        for name in self._dirty.names_in(folder):
            nodes.pop(name, None)
            names.append(os.fsencode(spelling.of_name(os.fsdecode(folder), os.fsdecode(name))))
        return names, nodes

    def _enter_repository(self, folder: bytes, was: Node | None, context: _Context) -> tuple[Node, _Context]:
        """The node for `.git`, and the context of a folder that follows its own repository's rules."""
        if folder not in self._repositories:
            self._repositories[folder] = WatchedRepository(self._store, folder, keep_objects=self._keep_objects)
        repository = self._repositories[folder]
        node = repository.node(was)
        self._dirty.check_next_time(folder + b".git")
        if not context.everything and (was is None or was.key != node.key):
            for path in changed_in_index(read_index(self._store, was), repository.index):
                self._dirty.touch(folder + path)  # It may be tracked now, and not saved yet.
        context = replace(context, repository=repository)
        if not context.ignored_folder:
            context = replace(context, rules=repository.excluded)
        return node, context

    def _entry(self, path: bytes, was: Node | None, context: _Context, same_rules: bool) -> Node | None:
        self._count()
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if same_rules and was and is_unchanged(was, status):
            node = was
        elif stat.S_ISDIR(status.st_mode):
            ignored = self._is_ignored(path, True, was if same_rules else None, context)
            node = self._subfolder(path, node_of(status, ignored=ignored), was, context)
        else:
            ignored = self._is_ignored(path, False, was if same_rules else None, context)
            node = self._file(path, node_of(status, ignored=ignored, generated=context.generated), was, context)
        if node.shared:
            self._dirty.check_next_time(path)
        return node

    def _is_ignored(self, path: bytes, is_folder: bool, was: Node | None, context: _Context) -> bool:
        """Whether the rules ignore a path. `was` gives the answer from last time, if the rules are the same."""
        if context.ignored_folder:
            return True
        if was and is_folder == was.is_any_folder:
            return was.ignored
        return not path.endswith(b"/.gitignore") and context.rules.ignores(path, is_folder)

    def _file(self, path: bytes, node: Node, was: Node | None, context: _Context) -> Node:
        if node.shared and not (was and was.shared and was.inode == node.inode):
            self._found_new_link = True
        if (node.ignored or node.generated) and context.repository and context.repository.tracks(path):
            node = replace(node, ignored=False, generated=False)
        if self._budget.admit(node, was, context.ignored_folder):
            return save(self._store, path, node)
        if (context.named or path in self._named) and self._budget.admit_named(node):
            return save(self._store, path, replace(node, named=True))
        return node

    def _subfolder(self, path: bytes, node: Node, was: Node | None, context: _Context) -> Node:
        if self._dirty.is_replaced(path):
            context = replace(context, everything=True)
        is_dirty = context.everything or self._dirty.has_any_in(path + b"/")
        if was and was.is_any_folder and was.mode == node.mode and not is_dirty:
            return was
        if self._root.startswith(path + b"/"):
            # The project is never ignored or sealed, whatever the repository around it says.
            rules = self._no_rules if node.ignored else context.rules
            return self._open(path, replace(node, ignored=False), was, replace(context, rules=rules))
        context = self._context_within(path, node, was, context)
        node = replace(node, generated=context.generated)
        if self._should_seal(path, node, was, context):
            return self._seal(path, node)
        return self._open(path, node, was, context)

    def _context_within(self, path: bytes, node: Node, was: Node | None, context: _Context) -> _Context:
        """A listed folder keeps its kind until the next process, so that no command can hide a change by sealing it."""
        if was and was.kind == "folder" and not self._is_first:
            generated = was.generated
            uncrowded = context.uncrowded
        else:
            generated = context.generated or holds_dependencies(path) or is_build_output(path, ignored=node.ignored)
            uncrowded = context.uncrowded or (node.ignored and not generated and not sealed.is_crowded(path))
        ignored_folder = context.ignored_folder
        if node.ignored and ignored_folder is None:
            ignored_folder = IgnoredFolder(counted_bytes(was) if was else 0)
        named = context.named or path in self._named
        return replace(context, generated=generated, uncrowded=uncrowded, ignored_folder=ignored_folder, named=named)

    def _should_seal(self, path: bytes, node: Node, was: Node | None, context: _Context) -> bool:
        if path.count(b"/") - self._top.count(b"/") >= MAX_DEPTH:
            return True
        if was and was.kind == "folder" and not self._is_first:
            return False
        is_crowded = node.ignored and not context.uncrowded
        if not node.generated and not is_crowded:
            return False
        if path in self._above_named or (context.named and not holds_dependencies(path)):
            return False
        return not (context.repository and context.repository.tracks_something_in(path))

    def _seal(self, path: bytes, node: Node) -> Node:
        return replace(node, kind="sealed", mtime=self._fingerprint(path))

    def _open(self, path: bytes, node: Node, was: Node | None, context: _Context) -> Node:
        previous = was.key if was and was.kind == "folder" else b""
        if was and was.is_sealed_folder:
            node = replace(node, mtime=self._fingerprint(path))  # This shows whether it changed while sealed.
        try:
            key, size = self._folder(path + b"/", previous, context)
        except OSError:  # It may not be read, its path is too long, or it went away just now.
            return self._seal(path, node)
        if was and key == previous:
            node = replace(node, mtime=was.mtime)
        return replace(node, key=key, size=size)

    def _fingerprint(self, path: bytes) -> int:
        limit = sealed.MAX_CHECKED_UNWATCHED
        if self._dirty.is_supported:
            self._dirty.start_watching()
            limit = sealed.MAX_CHECKED_NAMES
        return sealed.fingerprint(path, limit, self._dirty.watch)

    def _count(self) -> None:
        self._names += 1
        if self._names == WATCH_FROM_NAMES:
            self._dirty.start_watching()
        if self.is_closing or self._abandoned.is_set():
            raise SnapshotError("the snapshot was interrupted")
        if self._names > MAX_NAMES:
            raise TooLarge(f"this folder holds more than {MAX_NAMES:,} files; start Tenon in a smaller one")
        if self._names % 64 == 0 and time.monotonic() > self._deadline:
            raise TooLarge(f"a snapshot took more than {MAX_SECONDS} s; ignore data folders in .gitignore")
