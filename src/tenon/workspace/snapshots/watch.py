"""inotify, so that a snapshot of a large project looks only at the names that were touched.

The kernel queues an event before the write that caused it returns, so once a command has ended the queue is complete.
Watchers that deliver events from a thread, a little later, cannot promise that.
"""

import ctypes
import os
import struct
import sys

MAX_WATCHES = 100_000
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_UNMOUNT, _OVERFLOW, _IGNORED, _ONLY_FOLDER, _IS_FOLDER = 0x2000, 0x4000, 0x8000, 0x1000000, 0x40000000
_MASK = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER
_EVENT = struct.Struct("iIII")
# ext, XFS, Btrfs, tmpfs, overlay, ZFS and F2FS. On a network or shared file system, others' writes raise no event.
_LOCAL = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010}


class Watcher:
    """Where there is no inotify, `watch` always says no."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._folders: dict[int, bytes] = {}

    def watch(self, folder: bytes) -> bool:
        """Whether changes to the names directly in `folder`, which ends with a slash, will be reported from now on."""
        if self._descriptor < 0 or len(self._folders) >= MAX_WATCHES:
            return False
        statfs = (ctypes.c_ulong * 64)()
        if self._libc.statfs(folder, statfs) or statfs[0] & 0xFFFFFFFF not in _LOCAL:
            return False
        watch = self._libc.inotify_add_watch(self._descriptor, folder, _MASK)
        if watch < 0:
            return False
        self._folders[watch] = folder
        return True

    def drain(self) -> tuple[set[bytes], set[bytes]] | None:
        """The paths touched since the last call, and those that may now be another folder. None if events were lost."""
        touched: set[bytes] = set()
        replaced: set[bytes] = set()
        complete = True
        while data := self._read():
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                name = data[offset - length : offset].rstrip(b"\0")
                if mask & (_OVERFLOW | _UNMOUNT):
                    complete = False
                elif mask & _IGNORED:
                    self._folders.pop(watch, None)
                elif name and watch in self._folders:
                    touched.add(self._folders[watch] + name)
                    if mask & _IS_FOLDER:
                        replaced.add(self._folders[watch] + name)
        return (touched, replaced) if complete else None

    def _read(self) -> bytes:
        try:
            return os.read(self._descriptor, 1 << 16) if self._descriptor >= 0 else b""
        except BlockingIOError:
            return b""

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1
