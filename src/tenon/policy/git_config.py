"""Whether a repository's own settings would make a git command that only reads run a program.

A clone carries no settings, but an unpacked archive does. The files are read here, as starting git for each command
would slow the gate down.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tenon.policy.git_index import submodule_paths
from tenon.policy.layout import follow_pointer

MAX_CONFIG_BYTES = 4 << 20
MAX_CONFIG_FILES = 2_000
"""Those of one repository, with its includes and submodules."""

_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_TOKEN = (
    rf"(?s)\s+|[#;][^\n]*|\[(?P<section>[\w.-]+)(?:\s+(?P<subsection>{_QUOTED}))?\]"
    rf'|(?P<key>[A-Za-z][\w-]*)[ \t]*(?:=(?P<value>(?:[^"\\\n#;]|\\.|{_QUOTED})*+))?'
)
_NAMES_PROGRAM = frozenset({
    "core.fsmonitor", "core.alternaterefscommand", "diff.external", "diff.*.command", "diff.*.textconv",
    "filter.*.clean", "filter.*.smudge", "filter.*.process", "gpg.program", "gpg.*.program", "merge.*.driver",
    "hook.*.command",
})  # fmt: skip
"""Names as git's manual writes them, with `*` for any subsection."""
_LFS_PROGRAMS = ("lfs.extension.", "lfs.customtransfer.")
_MAKES_PARTIAL_CLONE = frozenset({"extensions.partialclone", "remote.*.promisor", "remote.*.partialclonefilter"})
_NAMES_FETCHING_PROGRAM = frozenset({
    "core.sshcommand", "core.gitproxy", "core.askpass", "credential.helper", "credential.*.helper",
    "remote.*.uploadpack", "remote.*.vcs", "protocol.allow", "protocol.*.allow",
})  # fmt: skip
"""These count only in a partial clone, where reading fetches the objects that are missing."""
_INCLUDES = frozenset({"include.path", "includeif.*.path"})
_GIT_LFS = r"git-lfs (clean|smudge|filter-process)( --skip)?( --)?( %f)?"
_SWITCHES = frozenset({"", "true", "false", "yes", "no", "on", "off", "0", "1"})
_INDEX_HOOK = "post-index-change"
"""The one hook that `git status` runs."""


class ConfiguredProgram(NamedTuple):
    repository: Path
    """The top of the repository in which the command runs."""
    cause: str


class _Setting(NamedTuple):
    name: str
    value: str
    file: Path

    @property
    def kind(self) -> str:
        """Its name, with `*` in the place of a subsection."""
        parts = self.name.split(".")
        if len(parts) > 2:
            return f"{parts[0]}.*.{parts[-1]}"
        return self.name


class _Unreadable(Exception):
    """Its argument is the file."""


def configured_program(cwd: str) -> ConfiguredProgram | None:
    """The first program that git may run in this folder because the repository, or a submodule, names it."""
    start = Path(os.path.realpath(cwd))
    for top in (start, *start.parents):
        git_folder = _git_folder(top)
        if git_folder is None:
            continue
        cause = next(_Survey(top, git_folder).causes(), None)
        if cause:
            return ConfiguredProgram(top, cause)
        if _is_repository(git_folder):
            break
    return None


def _git_folder(top: Path) -> Path | None:
    if os.path.isdir(top / ".git"):
        return top / ".git"
    return follow_pointer(top / ".git", "gitdir:")


def _common_folder(git_folder: Path) -> Path:
    """Where a linked worktree keeps what it shares with the main checkout."""
    return follow_pointer(git_folder / "commondir", "") or git_folder


def _is_repository(git_folder: Path) -> bool:
    """If it is none, git goes on to the folders above."""
    common = _common_folder(git_folder)
    if not all(os.access(common / name, os.X_OK) for name in ("objects", "refs")):
        return False
    try:
        return bool(re.match(r"ref: refs/|[0-9a-f]{40}", _text_of(git_folder / "HEAD")))
    except _Unreadable:
        return False


class _Survey:
    """One look at a repository and its submodules, in which `git status` and `git diff` run git again."""

    def __init__(self, top: Path, git_folder: Path) -> None:
        self._top = top
        self._files_read = 0
        self._waiting = [(top, git_folder)]

    def causes(self) -> Iterator[str]:
        try:
            while self._waiting:
                yield from self._causes_in(*self._waiting.pop())
        except _Unreadable as error:
            yield f"{self._shown(error.args[0])} cannot be checked for programs that git would run"

    def _shown(self, file: Path) -> str:
        return os.path.relpath(file, self._top)

    def _causes_in(self, top: Path, git_folder: Path) -> Iterator[str]:
        common = _common_folder(git_folder)
        settings = self._settings([common / "config", git_folder / "config.worktree"])
        for setting in _naming_programs(settings):
            yield f"{self._shown(setting.file)} names a program in {setting.name}"

        def values(name: str) -> list[str]:
            return [setting.value for setting in settings if setting.name == name]

        trees = {top, *(Path(os.path.realpath(git_folder / tree)) for tree in values("core.worktree"))}
        hooks = [tree / os.path.expanduser(folder) for tree in trees for folder in values("core.hookspath")]
        for folder in (common / "hooks", *hooks):
            if os.path.exists(folder / _INDEX_HOOK):
                yield f"git would run the hook {self._shown(folder / _INDEX_HOOK)}"

        submodules = submodule_paths(git_folder, sha256="sha256" in values("extensions.objectformat"))
        if submodules is None:
            raise _Unreadable(git_folder / "index")
        for submodule in (tree / path for tree in trees for path in submodules):
            inner = _git_folder(submodule)
            if inner:
                self._waiting.append((submodule, inner))

    def _settings(self, files: list[Path]) -> list[_Setting]:
        """With those of every included file, whatever its condition."""
        settings = []
        waiting = list(files)
        while waiting:
            file = waiting.pop()
            self._files_read += 1
            if self._files_read > MAX_CONFIG_FILES:
                raise _Unreadable(file)
            for setting in _parse(file):
                settings.append(setting)
                if setting.kind in _INCLUDES:
                    waiting.append(file.parent / os.path.expanduser(setting.value))
        return settings


def _naming_programs(settings: list[_Setting]) -> Iterator[_Setting]:
    kinds = _NAMES_PROGRAM
    if any(setting.kind in _MAKES_PARTIAL_CLONE for setting in settings):
        kinds |= _NAMES_FETCHING_PROGRAM
    for setting in settings:
        names_program = setting.kind in kinds or setting.name.startswith(_LFS_PROGRAMS)
        if names_program and not (setting.value.lower() in _SWITCHES or re.fullmatch(_GIT_LFS, setting.value)):
            yield setting


def _parse(file: Path) -> Iterator[_Setting]:
    """Names come in lower case."""
    text = _text_of(file).removeprefix("\ufeff").replace("\r\n", "\n")
    if "\0" in text:
        raise _Unreadable(file)
    section = ""
    position = 0
    for token in re.finditer(_TOKEN, text):
        if token.start() != position:
            break
        position = token.end()
        if token["subsection"]:
            section = f"{token['section']}.{token['subsection'][1:-1]}"
        elif token["section"]:
            section = token["section"]
        elif token["key"]:
            yield _Setting(f"{section}.{token['key']}".lower(), _unquoted(token["value"] or ""), file)
    if position != len(text):
        raise _Unreadable(file)


def _unquoted(value: str) -> str:
    escapes = {"\n": "", "n": "\n", "t": "\t", "b": "\b"}
    return re.sub(r'(?s)\\(.)|"', lambda found: escapes.get(found[1], found[1] or ""), value.strip(" \t"))


def _text_of(file: Path) -> str:
    if not os.path.exists(file):
        return ""
    try:
        if not file.is_file() or file.stat().st_size > MAX_CONFIG_BYTES:
            raise _Unreadable(file)
        return os.fsdecode(file.read_bytes())
    except OSError:
        raise _Unreadable(file) from None
