"""The project's files on disk: bounded reads, and writes that keep links, modes and other people's changes."""

import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tenon.core import saving
from tenon.core.errors import TenonError, ToolError
from tenon.core.messages import Entry
from tenon.core.text import did_you_mean
from tenon.workspace.textfile import TextFile

MAX_FILE_BYTES = 32 << 20
"""The largest file that is held in memory whole. A larger one can be read in pages, and not edited."""


class Seen(Entry, frozen=True, tag="seen"):
    """The model was shown this version of a file, from line `start` up to line `stop` or to the end."""

    path: str
    """With links resolved."""
    version: str
    start: int = 1
    stop: int | None = None


def version_of(data: bytes) -> str:
    """Names a file's content, so that saving the same bytes again is no change."""
    import hashlib

    return hashlib.sha256(data).hexdigest()[:24]


def human_size(size: int) -> str:
    for unit, scale in (("GB", 1 << 30), ("MB", 1 << 20), ("kB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


class Files:
    """Every method blocks, and takes an absolute path. Whether the path may be touched is the gate's question."""

    def __init__(self, root: Path, encoding: str, home: Path) -> None:
        self.root = root
        self.tmp = ""
        """The folder that confined commands know as /tmp."""
        self.encoding = encoding
        self._home = home
        self._draft_link = home / "draft"
        """Points to the file that a write is filling, so that what a kill leaves behind can be found."""
        self.shell_folder: Callable[[], Path] = lambda: root

    def name(self, path: Path) -> str:
        """The path as it is shown: relative inside the project, absolute outside."""
        if self.tmp and path.is_relative_to(self.tmp):
            return str("/tmp" / path.relative_to(self.tmp))
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Open a regular file to read. A pipe or a device is refused, because reading it may never end."""
        try:
            mode = path.stat().st_mode
            if not stat.S_ISREG(mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a device, pipe or socket"
                raise ToolError(f"{self.name(path)} is {kind}, not a file.")
            with path.open("rb") as stream:
                yield stream
        except FileNotFoundError:
            raise self.missing(path) from None
        except OSError as error:
            raise ToolError(f"Cannot read {self.name(path)}: {error.strerror}.") from None

    def missing(self, path: Path) -> ToolError:
        """The error for a path that names nothing, with the nearest name in its folder."""
        if self.tmp and path.is_relative_to(self.tmp) and os.path.lexists(self.name(path)):
            hint = "The machine's own /tmp has it, which only a command with unsandboxed=true reaches."
            return ToolError(f"{self.name(path)} is not in the sandbox's /tmp. {hint}")
        from_shell = self.shell_folder() / self.name(path)
        if from_shell != path and os.path.lexists(from_shell):
            hint = f"Paths count from the project, not the shell's folder. Did you mean {self.name(from_shell)}?"
            return ToolError(f"{self.name(path)} does not exist. {hint}")
        try:
            siblings = os.listdir(path.parent)
        except OSError:
            siblings = []
        return ToolError(f"{self.name(path)} does not exist.{did_you_mean(path.name, siblings[:2000])}")

    def read(self, path: Path) -> bytes:
        with self.open(path) as stream:
            size = os.fstat(stream.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise ToolError(
                    f"{self.name(path)} is {human_size(size)}, over the limit of {human_size(MAX_FILE_BYTES)} "
                    "for a whole file. Use a shell command on it."
                )
            return stream.read()

    def load(self, path: Path) -> TextFile:
        return self.parse(path, self.read(path))

    def parse(self, path: Path, data: bytes) -> TextFile:
        """`data` as the text of the file at `path`. Binary data is refused."""
        try:
            file = TextFile(data, self.encoding)
        except TenonError as error:
            raise ToolError(f"{self.name(path)}: {error}") from None
        if file.binary:
            raise self.binary(path, len(data))
        return file

    def binary(self, path: Path, size: int) -> ToolError:
        return ToolError(
            f"{self.name(path)} ({human_size(size)}) holds NUL bytes, so it is binary, or UTF-16 with no byte order "
            "mark (the `encoding` setting names that). Use a shell command on it."
        )

    def save(self, path: Path, data: bytes, *, replacing: bytes | None) -> None:
        """Write `data` through any links, provided the file still holds `replacing` (None: there is no such file)."""
        target = Path(os.path.realpath(path))
        try:
            with self._lock():
                if (self.read(target) if os.path.lexists(target) else None) != replacing:
                    raise ToolError(f"{self.name(path)} changed just now, so nothing was written. Read it again.")
                if replacing is None:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    self._swap_in(target, data, None)
                else:
                    was = target.stat()
                    self._replace(target, data, replacing)
                    _outdate_bytecode(target, was)
        except OSError as error:
            if isinstance(error, FileExistsError):
                reason: str | None = "a file is in the way"
            else:
                reason = error.strerror
            raise ToolError(f"Cannot write {self.name(path)}: {reason}.") from None

    def remove(self, path: Path, *, holding: bytes, to: Path | None = None) -> None:
        """Delete the file, or move it `to` a new path, provided that it is still `holding` these bytes."""
        try:
            with self._lock():
                if self.read(path) != holding or (to and os.path.lexists(to)):
                    raise ToolError(f"{self.name(to or path)} changed just now, so it was left. Read it again.")
                if to:
                    to.parent.mkdir(parents=True, exist_ok=True)
                    import shutil

                    shutil.move(path, to)
                else:
                    path.unlink()
        except OSError as error:
            raise ToolError(f"Cannot remove {self.name(path)}: {error.strerror}.") from None

    def tidy(self) -> None:
        """Remove the draft of a write during which Tenon was killed."""
        if self._draft_link.is_symlink():
            with suppress(OSError), self._lock():
                self._drop_draft()

    def _drop_draft(self) -> None:
        with suppress(OSError):
            draft = self._draft_link.readlink()
            if draft.match(".tenon-*.tmp"):
                draft.unlink()
        self._draft_link.unlink(missing_ok=True)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """Makes compare-then-write one step among all of this user's conversations, whatever name a file goes by."""
        self._home.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self._home / "write.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _replace(self, target: Path, data: bytes, old: bytes) -> None:
        status = target.stat()
        if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
            raise ToolError(f"{self.name(target)} is read-only, so nothing was written.")
        if status.st_nlink == 1:
            try:
                return self._swap_in(target, data, status)
            except PermissionError:
                pass  # The folder is closed to us, or the file is another user's and a new one would be ours.
        return self._overwrite(target, data, old)

    def _overwrite(self, target: Path, data: bytes, old: bytes) -> None:
        """Write in place. That is not atomic, so a backup exists for as long as the file is half written."""
        import tempfile

        folder = self._home / "backups"
        folder.mkdir(exist_ok=True, mode=0o700)
        handle, backup = tempfile.mkstemp(dir=folder, prefix=f"{target.name[:40]}.")
        try:
            with open(handle, "wb") as copy:
                _fill(copy, old)
            write_in_place(target, data)
        except OSError as error:
            if target.read_bytes() != old:
                raise ToolError(
                    f"Cannot write {self.name(target)}: {error.strerror}. Its old content is in {backup}."
                ) from None
            os.unlink(backup)
            raise
        os.unlink(backup)

    def _swap_in(self, target: Path, data: bytes, old: os.stat_result | None) -> None:
        """Write beside the target and rename, so that a reader or a crash finds all of the old or all of the new."""
        draft = target.with_name(f".tenon-{os.urandom(6).hex()}.tmp")
        self._drop_draft()
        with suppress(OSError):  # A full disk under the home folder need not stop a write to another.
            self._draft_link.symlink_to(draft)
        try:
            with saving.replacing(target, draft):
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666), "wb") as file:
                    _fill(file, data)
                if old:
                    os.chown(draft, old.st_uid, old.st_gid)
                    import shutil

                    shutil.copystat(target, draft)
                    os.utime(draft)
        finally:
            self._draft_link.unlink(missing_ok=True)


def write_in_place(path: Path, data: bytes) -> None:
    """The file grows first, so that a full disk is met before any old byte is replaced."""
    size = path.stat().st_size
    try:
        with path.open("ab") as stream:
            stream.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as stream:
        _fill(stream, data)


def _fill(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.truncate()
    stream.flush()
    os.fsync(stream.fileno())


def _outdate_bytecode(path: Path, was: os.stat_result) -> None:
    """Python trusts its bytecode while the source has the same size and was saved in the same second."""
    now = path.stat()
    if path.suffix == ".py" and now.st_size == was.st_size and int(now.st_mtime) <= int(was.st_mtime):
        with suppress(PermissionError):
            os.utime(path, (now.st_atime, int(was.st_mtime) + 1))
