"""A folder in which a command may be planting links at this very moment. No link in it is ever followed."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Stamp = tuple[int, int, int]
"""A file's inode, size and time of change."""
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
MAX_DEPTH = 50


class GuardedFolder:
    def __init__(self, path: str) -> None:
        self.path = path

    def stamps(self, enters: Callable[[str], bool], below: str = "") -> dict[str, Stamp]:
        """Each file and link by its relative path, apart from git's locks. `enters` chooses the folders."""
        found = {}
        pending = [below]
        while pending:
            prefix = pending.pop()
            with suppress(OSError), os.scandir(f"{self.path}/{prefix}") as entries:
                for entry in entries:
                    name = prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        if enters(name) and name.count("/") < MAX_DEPTH:
                            pending.append(f"{name}/")
                    elif _is_sample(name):
                        found[name] = (entry.inode(), 0, 0)
                    elif not name.endswith(".lock"):
                        with suppress(FileNotFoundError):
                            found[name] = _stamp(entry.stat(follow_symlinks=False))
        return found

    def read(self, name: str) -> tuple[bytes, os.stat_result]:
        """Raises OSError for anything but a regular file."""
        with self._open(name) as (descriptor, status), open(descriptor, "rb", closefd=False) as file:
            return file.read(), status

    def write(self, name: str, data: bytes, like: os.stat_result) -> Stamp:
        """Through a lock, as git does. The time is kept, because git trusts the index only for older files."""
        with self._parent(name, make=True) as (folder, base), self._replacing(folder, base) as descriptor:
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
            os.fchmod(descriptor, like.st_mode & 0o777 | 0o400)
            os.utime(descriptor, ns=(like.st_atime_ns, like.st_mtime_ns))
        return self.stamp(name)

    def copy_from(self, source: "GuardedFolder", name: str) -> None:
        """For a file of any size. The copy shares nothing with the original, which a command may hold open."""
        with (
            source._open(name) as (original, _),
            self._parent(name, make=True) as (folder, base),
            self._replacing(folder, base) as copy,
            open(original, "rb", closefd=False) as reading,
            open(copy, "wb", closefd=False) as writing,
        ):
            shutil.copyfileobj(reading, writing)
            os.fchmod(copy, 0o444)

    def link(self, name: str, target: str) -> Stamp:
        with self._parent(name, make=True) as (folder, base):
            with suppress(FileNotFoundError):
                os.unlink(base, dir_fd=folder)
            os.symlink(target, base, dir_fd=folder)
        return self.stamp(name)

    def stamp(self, name: str) -> Stamp:
        status = os.lstat(f"{self.path}/{name}")
        return (status.st_ino, 0, 0) if _is_sample(name) else _stamp(status)

    def make(self, name: str) -> None:
        with self._parent(f"{name}/", make=True):
            pass

    def remove(self, name: str, *, keep: Callable[[str], bool]) -> None:
        """The folders that it leaves empty go too, unless they are to be kept: git minds an empty `rebase-merge`."""
        with suppress(FileNotFoundError), self._parent(name) as (folder, base):
            os.unlink(base, dir_fd=folder)
        name = os.path.dirname(name)
        with suppress(OSError):
            while name and not keep(name):
                with self._parent(name) as (folder, base):
                    os.rmdir(base, dir_fd=folder)
                name = os.path.dirname(name)

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[int, os.stat_result]]:
        with self._parent(name) as (folder, base):
            descriptor = os.open(base, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(f"{name} is not a regular file")
            yield descriptor, status
        finally:
            os.close(descriptor)

    @contextmanager
    def _parent(self, name: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
        """The descriptor of the folder that holds `name`, and its last part."""
        *parents, base = name.split("/")
        folder = os.open(self.path, _FOLDER)
        try:
            for parent in parents:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(parent, dir_fd=folder)
                inner = os.open(parent, _FOLDER, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield folder, base
        finally:
            os.close(folder)

    @contextmanager
    def _replacing(self, folder: int, base: str) -> Iterator[int]:
        lock = f"{base}.lock"
        descriptor = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            yield descriptor
            os.rename(lock, base, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(lock, dir_fd=folder)
            raise
        finally:
            os.close(descriptor)


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_ctime_ns


def _is_sample(name: str) -> bool:
    """Half of a repository's files are such hooks. Git never runs one, so it is enough to know that it is there."""
    return name.startswith("hooks/") and name.endswith(".sample")
