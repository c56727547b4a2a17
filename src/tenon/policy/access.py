"""The paths that one command line names, and the files that it reaches through them."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from tenon.policy.programs import Call, Use
from tenon.policy.words import Unknown

MAX_WALK = 50_000
"""Names looked at to learn what a recursive command reaches."""

_DEVICE = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)")
_GENERATED = frozenset({".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox", "target"})
_PLAIN_TYPES = frozenset({"py", "python", "js", "ts", "go", "rust", "java", "c", "cpp", "md", "html", "css"})


class Sweep(Struct, frozen=True):
    """Which files under a folder a recursive program opens."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exclude_folders: tuple[str, ...] = ()
    hidden: bool = True
    links: bool = False


class Access(Struct, frozen=True):
    path: str
    """Absolute, with links not yet resolved."""
    use: Use
    sweep: Sweep | None = None
    redirect: bool = False


class TooManyFiles(Exception):
    pass


def redirected(target: str, cwd: str, *, writes: bool) -> list[Access]:
    if _DEVICE.fullmatch(target):
        return []
    return [Access(os.path.join(cwd, target), "write" if writes else "read", redirect=True)]


def accesses(call: Call, cwd: str, *, wraps: bool) -> Iterator[Access | None]:
    """None stands for a file that is surely read or written, but whose name is not known."""
    for word, use, sweep in _named(call, cwd, wraps):
        if isinstance(word, Unknown):
            if use in ("read", "write"):
                yield None
        elif word and word != "-" and use != "text" and not _DEVICE.fullmatch(word):
            path = os.path.join(cwd, word)
            if use != "mention" or _is_path(word, path):
                yield Access(path, use, sweep if sweep and os.path.isdir(path) else None)


def _named(call: Call, cwd: str, wraps: bool) -> Iterator[tuple[str, Use, Sweep | None]]:
    program = call.program
    use: Use = program.operands or ("read" if program.reader else "mention")
    if call.has(program.in_place):
        use = "write"
    elif call.has(program.names_only):
        use = "list"
    sweep = _sweep(call) if call.has(program.recursive) and use != "list" else None
    described = program.valued | program.scripts | program.include | program.exclude | program.types
    for option, value in call.options:
        if value is None or option in described or option in program.chdir:
            continue
        if option in program.code:
            yield from ((text, "read", None) for text in _quoted_files(value, cwd))
        elif option in program.inputs or option in program.outputs:
            yield value, "write" if option in program.outputs else "read", None
        elif use != "text" and os.path.lexists(os.path.join(cwd, value)):
            yield value, "read" if program.reader else "mention", None
    if wraps or (program.shell and call.has(program.shell)):
        return
    files = list(call.files)
    if program.copies and len(files) > 1 and not call.has(program.outputs):
        target = files.pop()
        into = os.path.isdir(os.path.join(cwd, target))
        for each in [os.path.join(target, os.path.basename(name)) for name in files] if into else [target]:
            yield each, "write", None
    if program.interpreter and files and not call.has(program.code):
        yield files.pop(0), "read", None
    if not files and program.reader and (sweep or use == "list") and call.name not in ("cd", "pushd"):
        files = ["."]
    for word in files:
        yield word, use, sweep
        if program.copies and use == "write":
            yield word, "read", sweep
        if program.revisions and ":" in word:
            yield word.rpartition(":")[2], use, None
        if use == "mention" and (match := re.fullmatch(r"(?:[\w-]+=@?|@)(.+)", word)):
            yield match[1], use, None


def _quoted_files(code: str, cwd: str) -> list[str]:
    names = re.findall(r"""(?<=['"])[\w./~-]{1,255}(?=['"])""", code)
    return [name for name in map(os.path.expanduser, names) if os.path.isfile(os.path.join(cwd, name))]


def _is_path(word: str, path: str) -> bool:
    """Whether a word given to an unknown program is a file, or could become one. `/` and `/api/v1` are not."""
    if not word.strip("/") or "\n" in word:
        return False
    parent = os.path.dirname(path.rstrip("/"))
    return os.path.lexists(path) or word.startswith("../") or ("/" in word and parent != "/" and os.path.isdir(parent))


def _sweep(call: Call) -> Sweep:
    program = call.program
    globs, types = call.values(program.include), call.values(program.types)
    if program.tracked:
        return Sweep(exclude=() if call.has(program.tracked) else (".env",))
    if program.hidden:
        include = [glob for glob in globs if not glob.startswith("!")]
        exclude = tuple(glob[1:] for glob in globs if glob.startswith("!") and not include)
        hidden = bool(include) or call.has(program.hidden) or not _PLAIN_TYPES.issuperset(types)
        return Sweep(_simple(include), exclude, exclude, hidden)
    if not program.include:
        return Sweep(links=program.links)
    # When both are given, grep's choice depends on their order.
    exclude = tuple(call.values(frozenset({"--exclude"})))
    folders = tuple(call.values(frozenset({"--exclude-dir"})))
    return Sweep(() if exclude else _simple(globs), () if globs else exclude, folders)


def _simple(globs: list[str]) -> tuple[str, ...]:
    """Patterns for names, or none (so, every file) if one is more than a name with stars."""
    return tuple(glob.lower() for glob in globs) if all(re.fullmatch(r"[\w.*-]+", glob) for glob in globs) else ()


def swept(folder: str, sweep: Sweep) -> Iterator[os.DirEntry[str]]:
    """What a recursive program reaches. Folders of dependencies and build output are named, but not entered."""
    pending, count = [folder], 0
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                entries = list(listing)
        except OSError:
            continue
        if (count := count + len(entries)) > MAX_WALK:
            raise TooManyFiles
        for entry in entries:
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            if (name.startswith(".") and not sweep.hidden) or (entry.is_symlink() and not sweep.links):
                continue
            if any(fnmatchcase(name, glob) for glob in (sweep.exclude_folders if is_folder else sweep.exclude)):
                continue
            if is_folder and name not in _GENERATED:
                pending.append(entry.path)
            elif not sweep.include or any(fnmatchcase(name.lower(), glob) for glob in sweep.include):
                yield entry
