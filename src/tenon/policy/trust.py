"""Project trust: tied to the content of everything in a project that can run code or widen rights."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.policy.records import record_path, save_record

MAX_FILES = 20_000
MAX_BYTES = 512 << 20

_COVERED = (
    ".tenon",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".agents",
    ".aegis",
    ".aegiscode",
    ".mcp.json",
)


class Seen(Struct, frozen=True, array_like=True):
    digest: str
    stamp: str
    """Inode, size and times. While they stay the same, the file need not be read again."""


class Trust(Struct, frozen=True):
    root: str
    files: dict[str, Seen]
    declined: bool = False
    """The user said no to these files, and does not want the question again."""


def needs_trust(root: Path, home: Path | None = None) -> list[Path]:
    """The project's configuration, if it has any. What is in the user's home folder is the user's own."""
    found = [root / name for name in _COVERED if os.path.exists(f"{root}/{name}")]
    if not found or os.path.realpath(root) == os.path.realpath(Path.home()):
        return []
    return [path for path in found if home is None or os.path.realpath(path) != os.path.realpath(home)]


def is_trusted(home: Path, root: Path) -> bool:
    """Whether the user trusted this project's configuration as it is now."""
    return changes(home, root) == []


def changes(home: Path, root: Path, *, declined: bool = False) -> list[str] | None:
    """The files added, changed or removed since the project was trusted (or `declined`); None if it never was."""
    record = _load(record_path(home / "trust", root)) if (home / "trust").is_dir() else None
    if record is None or record.declined != declined:
        return None
    try:
        now = _survey(home, root, record.files)
    except UsageError as error:
        return [str(error)]
    before, after = ({(name, seen.digest) for name, seen in files.items()} for files in (record.files, now))
    return sorted({name for name, _ in before ^ after})


def survey(home: Path, root: Path) -> Trust:
    """The configuration as it is now. Take it before asking, so that the answer covers what the user was shown."""
    return Trust(os.path.realpath(root), _survey(home, root, {}))


def grant(home: Path, root: Path, shown: Trust | None = None) -> None:
    save_record(record_path(home / "trust", root), shown or survey(home, root))


def decline(home: Path, root: Path, shown: Trust) -> None:
    save_record(record_path(home / "trust", root), Trust(shown.root, shown.files, declined=True))


def revoke(home: Path, root: Path) -> bool:
    """Whether there was any trust to take back."""
    try:
        record_path(home / "trust", root).unlink()
    except FileNotFoundError:
        return False
    return True


def trusted_roots(home: Path) -> list[Path]:
    records = filter(None, map(_load, home.glob("trust/*.json")))
    return sorted(Path(record.root) for record in records if not record.declined)


def _load(path: Path) -> Trust | None:
    """A damaged record is no trust: the user is asked again."""
    if not path.exists():
        return None
    from tenon.policy import jsonc

    try:
        return jsonc.read(path, Trust)
    except UsageError:
        return None


def _survey(home: Path, root: Path, known: dict[str, Seen]) -> dict[str, Seen]:
    files: dict[str, Seen] = {}
    size, visited = 0, set[tuple[int, int]]()
    for top in needs_trust(root, home):
        for path, status in _walk(str(top), visited):
            size += status.st_size
            if len(files) + len(visited) >= MAX_FILES or size > MAX_BYTES:
                limit = f"{MAX_FILES:,} files or {MAX_BYTES >> 20} MB"
                raise UsageError(f"{top} holds more than {limit}; move data out of it, or pass --trust-project")
            if not stat.S_ISREG(status.st_mode):
                continue
            name = path.removeprefix(f"{root}/")
            stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            seen = known.get(name)
            files[name] = seen if seen and seen.stamp == stamp else Seen(_digest(path), stamp)
    return files


def _walk(top: str, visited: set[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    """Links are followed, as they are when the configuration is loaded. What cannot be read cannot be loaded."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in visited:
                visited.add((status.st_dev, status.st_ino))
                pending += [f"{path}/{name}" for name in sorted(os.listdir(path)) if name != ".DS_Store"]
        except OSError:
            continue
        yield path, status


def _digest(path: str) -> str:
    import hashlib

    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
