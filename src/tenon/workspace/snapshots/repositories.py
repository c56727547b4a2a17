"""A `.git` in a snapshot: a record of git's state, taken again only when the repository's stamp has changed."""

import asyncio
import io
import os
import time
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from tenon.workspace.gitstate.commands import GitError
from tenon.workspace.gitstate.layout import Layout, find_layout, stamp
from tenon.workspace.gitstate.reading import read_state
from tenon.workspace.gitstate.stamps import CLOCK_TICK, Stamps, could_change_unseen
from tenon.workspace.gitstate.state import GitFile, GitState, StashEntry, first_path_from
from tenon.workspace.snapshots.ignore import IgnoreRules
from tenon.workspace.snapshots.store import Store, key_of
from tenon.workspace.snapshots.tree import Listing, Node

_FILES = b"files/"


class WatchedRepository:
    """One repository that a scan has met. Its methods block, and need a transaction."""

    def __init__(self, store: Store, work_tree: bytes, *, keep_objects: bool) -> None:
        """`work_tree` ends with a slash."""
        self.work_tree = work_tree
        self._exclude_file = b""
        self._store = store
        self._keep_objects = keep_objects
        self._node: Node | None = None
        self._index: bytes | None = None
        self._stamps = Stamps([])
        self._excluded: IgnoreRules | None = None
        self._index_stamp: tuple[int, ...] = ()

    def node(self, stored: Node | None) -> Node:
        """The repository as it is now. `stored` is what the previous snapshot holds, perhaps from another process."""
        if stored and stored == self._node and not stored.racy and self._stamps.still_hold():
            return stored
        layout = find_layout(Path(os.fsdecode(self.work_tree)))
        self._exclude_file = os.fsencode(layout.common_dir / "info" / "exclude")
        self._excluded = None
        racy = self._take_stamp(layout)
        fingerprint = int.from_bytes(key_of(repr(self._stamps.times).encode())[:7])
        if stored and stored.mtime == fingerprint and not stored.racy:
            node = stored
        else:
            node = replace(self._record(layout, stored), mtime=fingerprint, racy=racy)
        self._node = node
        self._index = None
        return node

    @property
    def index(self) -> bytes:
        if self._index is None:
            self._index = read_index(self._store, self._node)
        return self._index

    @property
    def excluded(self) -> IgnoreRules:
        """The rules of its `info/exclude`."""
        if self._excluded is None:
            self._excluded = IgnoreRules().within(self.work_tree, self._exclude_file)
        return self._excluded

    def tracks(self, path: bytes) -> bool:
        relative = path[len(self.work_tree) :]
        return first_path_from(self.index, relative) == relative

    def tracks_something_in(self, folder: bytes) -> bool:
        prefix = folder[len(self.work_tree) :] + b"/"
        return first_path_from(self.index, prefix).startswith(prefix)

    def _take_stamp(self, layout: Layout) -> bool:
        """Stamp the repository once the clock has moved on. Returns whether a change could still keep the stamp."""
        self._stamps = Stamps(layout.stamped_paths())
        if could_change_unseen(self._stamps.times):
            time.sleep(CLOCK_TICK / 1e9)
        return could_change_unseen(self._stamps.times)

    def _record(self, layout: Layout, stored: Node | None) -> Node:
        previous = load_state(self._store, stored)
        index_stamp = stamp([str(layout.git_dir / "index")])
        same_index = bool(stored and stored == self._node and not stored.racy) and index_stamp == self._index_stamp
        self._index_stamp = index_stamp
        try:
            state = asyncio.run(read_state(layout, previous, same_index=same_index))
        except (GitError, OSError, ValueError):
            return Node("sealed", 0)  # It is broken, or there is no git to read it with.
        kept = False
        if self._keep_objects:
            if previous and previous.objects_kept:
                already = set(previous.objects)
            else:
                already = set()
            kept = self._store.git_objects.keep(layout.common_dir / "objects", state.objects, already)
        return Node("repository", 0, key=_save_state(self._store, replace(state, objects_kept=kept)))


def load_state(store: Store, node: Node | None) -> GitState | None:
    """The record that a node holds. None if it holds none."""
    if node is None or node.kind != "repository":
        return None
    parts = store.listing(node.key).nodes
    files = {
        os.fsdecode(name.removeprefix(_FILES)): GitFile(part.mode, store.get(part.key))
        for name, part in parts.items()
        if name.startswith(_FILES)
    }
    state = _convert_names(msgpack.decode(store.get(parts[b"state"].key), type=GitState), "latin-1", "utf-8")
    return replace(state, index=read_index(store, node), objects=object_names(store, node), files=files)


def read_index(store: Store, node: Node | None) -> bytes:
    if node is None or node.kind != "repository":
        return b""
    return store.get(store.listing(node.key).nodes[b"index"].key)


def object_names(store: Store, node: Node) -> list[str]:
    return os.fsdecode(store.get(store.listing(node.key).nodes[b"objects"].key)).splitlines()


def _save_state(store: Store, state: GitState) -> bytes:
    """The large parts are stored apart from each other, so that two records share those that did not change."""
    small = _convert_names(replace(state, index=b"", objects=[], files={}), "utf-8", "latin-1")
    parts = {
        b"state": GitFile(0, msgpack.encode(small)),
        b"index": GitFile(0, state.index),
        b"objects": GitFile(0, os.fsencode("\n".join(state.objects))),
    }
    parts |= {_FILES + os.fsencode(name): file for name, file in sorted(state.files.items())}
    nodes = {}
    for name, part in parts.items():
        nodes[name] = Node("file", part.mode, key=store.put_file(io.BytesIO(part.data), len(part.data)))
    return store.put_listing(Listing(nodes))


def _convert_names(state: GitState, source: str, target: str) -> GitState:
    """A ref's name or a stash's message may be any bytes. MessagePack takes those only when spelt as Latin-1."""

    def convert(text: str) -> str:
        return text.encode(source, "surrogateescape").decode(target, "surrogateescape")

    return replace(
        state,
        head=convert(state.head),
        refs={convert(name): convert(value) for name, value in state.refs.items()},
        stash=[StashEntry(entry.commit, convert(entry.message)) for entry in state.stash],
        elsewhere=[convert(name) for name in state.elsewhere],
        pushed=[convert(name) for name in state.pushed],
    )
