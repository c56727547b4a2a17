"""Snapshots of a project's files and of git's state, kept outside the project.

    before = await snapshots.capture()
    ...
    for change in await snapshots.diff(before, await snapshots.capture()):
        print(change.path)

A snapshot is named by a string. Every method may raise `SnapshotError`.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TypeVar

from tenon.core.tasks import QUICK_BYTES
from tenon.workspace.gitstate.state import GitState
from tenon.workspace.gitstate.writing import Writer
from tenon.workspace.snapshots import coverage, pruning, restore, tree
from tenon.workspace.snapshots.repositories import WatchedRepository, load_state
from tenon.workspace.snapshots.saving import save
from tenon.workspace.snapshots.scan import Scanner, TooLarge
from tenon.workspace.snapshots.store import SnapshotError, Store
from tenon.workspace.snapshots.tree import Change, Listing, Node, Nodes, same

__all__ = ["Change", "Node", "Nodes", "SnapshotError", "Snapshots", "same"]

T = TypeVar("T")
PRUNE_EVERY = 50
"""Snapshots between two looks at the store's size."""


class Snapshots:
    """The snapshots of one project. The work is done in a thread, one piece at a time."""

    def __init__(
        self,
        root: Path,
        home: Path,
        *,
        beside: "Snapshots | None" = None,
        protected: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`protected` names the snapshots that pruning must spare.

        `beside` is for a copy of a project. It shares the original's store, so that their snapshots can be compared.
        """
        self.root = root.resolve()
        self.scope = self.root if beside else coverage.scope_of(self.root)
        """The folder that a snapshot covers: the whole repository, if the project is only a part of one."""
        self._store: Store = beside._store if beside else Store(home, self.root)
        self._lock: threading.Lock = beside._lock if beside else threading.Lock()
        self.in_use: set[str] = beside.in_use if beside else set()
        """Every snapshot taken here or in a copy. Pruning spares them until the owner clears this."""
        self._owns_store = beside is None
        self._protected = protected
        self._scanner = Scanner(self.scope, self.root, home, self._store, keep_objects=self._owns_store)
        self._taken = 0
        self._compared: dict[tuple[str, str], list[Change]] = {}
        self._preparing: threading.Event | None = None
        """While a snapshot is taken ahead of need, setting this abandons it."""
        self._refusal = ""
        if coverage.holds_home(self.root):
            self._refusal = "a home folder is not snapshotted; start Tenon in a project's folder"

    @property
    def folder(self) -> Path:
        """Where the store is."""
        return self._store.folder

    async def prepare(self) -> None:
        """Take a snapshot ahead of need, so that the next is quick. Other work abandons it rather than wait for it."""
        self._preparing = abandoned = threading.Event()
        try:
            await self._capture((), "", abandoned)
        finally:
            self._preparing = None

    async def capture(self, named: Collection[str] = (), *, since: str = "") -> str:
        """A snapshot of the whole project. What is past the budget is only noted in it, unless it is `named`.

        Its `diff` from the snapshot `since` is worked out in the same piece of work, which saves a thread's round trip.
        """
        self._preparing = None  # From here on it is needed.
        return await self._capture(named, since, threading.Event())

    async def _capture(self, named: Collection[str], since: str, abandoned: threading.Event) -> str:
        if self._refusal:
            raise SnapshotError(self._refusal)
        named_paths = {os.fsencode(restore.absolute(self.root, path)) for path in named}

        def scan() -> bytes:
            key = self._scanner.capture(named_paths, abandoned)
            if since:
                self._compared = {(since, key.hex()): tree.diff(self._store.listing, bytes.fromhex(since), key)}
            return key

        try:
            return await self._take(scan, is_preparation=abandoned is self._preparing)
        except TooLarge as error:
            self._refusal = str(error)
            raise
        except asyncio.CancelledError:
            abandoned.set()
            raise

    async def capture_paths(self, paths: Iterable[str], repositories: Iterable[str] = ()) -> str:
        """A snapshot of these paths alone, and of the repositories at these paths of `.git`.

        Compare it only with another of the same paths.
        """

        def save_all() -> bytes:
            nodes = {}
            for path, node in restore.look(self.root, paths).items():
                if node.size <= coverage.MAX_NAMED_BYTES:
                    node = save(self._store, os.fsencode(restore.absolute(self.root, path)), node)
                nodes[os.fsencode(path)] = node
            for path in restore.look(self.root, repositories):
                work_tree = os.fsencode(restore.absolute(self.root, path)).removesuffix(b".git")
                nodes[os.fsencode(path)] = WatchedRepository(self._store, work_tree, keep_objects=True).node(None)
            key = self._store.put_listing(Listing(nodes))
            self._store.keep(key)
            return key

        return await self._take(save_all)

    async def nodes(self, snapshot: str) -> dict[str, Node]:
        """What a snapshot from `capture_paths` holds."""
        listing = await self._reading(lambda: self._store.listing(bytes.fromhex(snapshot)))
        return {os.fsdecode(path): node for path, node in listing.nodes.items()}

    async def find(self, snapshot: str, path: str) -> Node | None:
        """What a snapshot of the whole project holds at a path."""
        return await self._reading(lambda: tree.find(self._store.listing, bytes.fromhex(snapshot), path))

    async def diff(self, before: str, after: str, *, git: bool = False) -> list[Change]:
        """What differs, parents first, and with `git` each `.git` too. The empty string is a snapshot of nothing."""
        if before == after:
            return []
        load = self._store.listing
        changes = self._compared.get((before, after))
        if changes is None:
            changes = await self._reading(lambda: tree.diff(load, bytes.fromhex(before), bytes.fromhex(after)))
        return [change for change in changes if git or not change.is_git]

    async def read(self, node: Node) -> bytes:
        """The bytes of a saved file, or the target of a link."""
        if node.size <= QUICK_BYTES and self._lock.acquire(blocking=False):
            try:
                with self._store.transaction(write=False):
                    return self._store.get(node.key)
            finally:
                self._lock.release()
        return await self._reading(lambda: self._store.get(node.key))

    async def git_state(self, node: Node | None) -> GitState | None:
        """What the node of a `.git` records. None if there was no repository, or one that git could not read."""
        return await self._reading(lambda: load_state(self._store, node))

    def git_writer(self, path: str) -> Writer:
        """What changes the repository whose `.git` is at this path."""
        work_tree = restore.absolute(self.root, path).parent
        return Writer(work_tree, self._store.git_objects, self._store.removed_repositories)

    async def obstacles(self, wanted: Nodes) -> dict[str, str]:
        """The paths that `restore` could not bring back without harm to others, and why."""
        return await self._reading(lambda: restore.obstacles(self.root, wanted))

    async def check(self, wanted: Nodes) -> None:
        """Raise unless the store holds all of this content, undamaged."""
        await self._reading(lambda: self._check(wanted))

    async def restore(self, wanted: Nodes) -> dict[str, str]:
        """Make these paths so, whatever is there now. Returns those that failed, with the cause."""
        await self.check(wanted)
        staying = await self._other_hard_links(wanted)
        return await self._reading(lambda: restore.Restorer(self._store, self.root, wanted, staying).run())

    async def materialise(self, snapshot: str, destination: Path) -> list[str]:
        """Write the project's own folder from a snapshot into an empty one.

        Returns the topmost paths that were left out: `.git`, what git ignores, and what was not saved.
        """
        changes = await self.diff("", snapshot, git=True)
        nodes = {change.path: change.after for change in changes if change.after}
        written: dict[str, Node] = {}
        for path, node in nodes.items():
            if node.saved and not node.ignored and node.kind != "repository":
                written |= {str(parent): nodes[str(parent)] for parent in PurePath(path).parents[:-1]}
                written[path] = node
        destination.mkdir(parents=True, exist_ok=True)
        failed = await self._reading(lambda: restore.Restorer(self._store, destination.resolve(), written, {}).run())
        for path, cause in failed.items():
            raise SnapshotError(f"{destination / path}: {cause}")
        return [path for path in nodes if path not in written and ("/" not in path or os.path.dirname(path) in written)]

    def close(self) -> None:
        self._scanner.is_closing = True
        with self._lock:
            self._scanner.close()
            if self._owns_store:
                self._store.close()

    def _check(self, wanted: Nodes) -> None:
        for path, node in wanted.items():
            if node is None or node.kind == "folder":
                continue
            if not self._store.has(node.key):
                raise SnapshotError(f"the saved copy of {path} is no longer in {self.folder}")
            for _ in self._store.stream(node.key):
                pass

    async def _other_hard_links(self, wanted: Nodes) -> dict[str, Node]:
        """The files that stay as they are, and that were the same file as one in `wanted`."""
        linked = {(node.inode, node.mode) for node in wanted.values() if node and node.shared}
        found = {}
        if linked:
            with suppress(SnapshotError):  # The file still comes back, as a copy.
                for change in await self.diff("", await self.capture()):
                    node = change.after
                    if node and change.path not in wanted and (node.inode, node.mode) in linked:
                        found[change.path] = node
        return found

    async def _take(self, build: Callable[[], bytes], *, is_preparation: bool = False) -> str:
        """Run `build`, which stores a snapshot, after pruning if that is due."""
        protected = None
        if self._owns_store and self._taken % PRUNE_EVERY == 0:
            protected = list(self._protected())
        self._taken += 1

        def work() -> str:
            if protected is not None:
                self._prune([*protected, *self.in_use])
            with self._store.transaction():
                snapshot = build().hex()
            self.in_use.add(snapshot)
            return snapshot

        return await self._in_thread(work, is_preparation=is_preparation)

    def _prune(self, protected: list[str]) -> None:
        pruning.prune(self._store, {bytes.fromhex(snapshot) for snapshot in protected})
        with suppress(OSError):  # Housekeeping for other projects must not cost this one its snapshot.
            pruning.prune_other_projects(self._store)

    async def _reading(self, work: Callable[[], T]) -> T:
        def in_transaction() -> T:
            with self._store.transaction(write=False):
                return work()

        return await self._in_thread(in_transaction)

    async def _in_thread(self, work: Callable[[], T], *, is_preparation: bool = False) -> T:
        if self._preparing and not is_preparation:
            self._preparing.set()

        def locked() -> T:
            with self._lock:
                return work()

        return await asyncio.to_thread(locked)
