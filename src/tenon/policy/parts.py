"""One program that a script runs, and what kind of thing it does."""

import os
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tenon.core.text import decode
from tenon.policy.access import Access, repository_top
from tenon.policy.calls import Call, read_call
from tenon.policy.commands import MAX_WRAPPERS, wrapped
from tenon.policy.git_config import ConfiguredProgram
from tenon.policy.programs import program_table
from tenon.policy.words import Unresolved

MAX_SCRIPT_FILE = 100_000
"""Bytes of a script that is read from a file, as with `jq -f`."""

Kind = Literal["read", "files", "check", "other"]
"""It only reads; it only changes the files that it names; it runs the tests or a linter; it may do anything."""

_OTHER_ENVIRONMENT = frozenset({"--with", "--package", "--project", "--python", "-p", "-c"})


class Part(Struct):
    """Without a call, it is a bare assignment or redirection."""

    call: Call | None
    written: Sequence[str]
    """Its words with the variables and transparent wrappers before them."""
    kind: Kind
    cwd: str = ""
    altered: bool = False
    """Variables are set for it that may change what it runs."""
    launched: bool = False
    """Another part runs it, and permission for that part covers it unless it is destructive."""
    destructive: bool = False
    """It destroys what cannot be told from the paths that it names."""
    accesses: list[Access] = []
    """Those of its words, without its redirections."""
    trusts_disk: bool = False
    """Its kind was told from what is on disk now, and so holds only if the script changes nothing."""
    configured: ConfiguredProgram | None = None
    """It is a git command that may do more than its kind says, because its repository names a program."""

    @property
    def read_only(self) -> bool:
        return self.kind == "read" and not self.configured


def kind_of(call: Call, cwd: str, settings: Sequence[str]) -> Kind:
    """`settings` are the `NAME=value` words before it."""
    changed = altering_variables(settings)
    if not changed and not _in_bare_repository(call, cwd) and _script_file_is_safe(call, cwd):
        if call.only_reads:
            return "read"
        if call.only_changes_its_files:
            return "files"
    if changed <= program_table().check_variables and _is_check(call):
        return "check"
    return "other"


def altering_variables(settings: Sequence[str]) -> set[str]:
    """The variables among these `NAME=value` words that may change what a program runs."""
    names = {setting.partition("=")[0] for setting in settings}
    return {name for name in names if not _is_harmless(name)}


def _is_harmless(name: str) -> bool:
    if name in program_table().harmless_variables:
        return True
    return name.islower() and not (name.startswith("npm_") or name.endswith("_proxy") or name in os.environ)


def _in_bare_repository(call: Call, cwd: str) -> bool:
    """Ordinary files can make up a bare repository, whose config then tells git which programs to run."""
    if not call.name.startswith("git "):
        return False
    folder = os.path.realpath(cwd)
    while folder != "/":
        if os.path.lexists(f"{folder}/HEAD"):
            return True
        if os.path.exists(f"{folder}/.git"):
            break
        folder = os.path.dirname(folder)
    return False


def _script_file_is_safe(call: Call, cwd: str) -> bool:
    if not call.has(call.program.script_file):
        return True
    if not call.operands:
        return False
    path = os.path.normpath(os.path.join(cwd, call.operands[0]))
    if call.operands[0] == "-" or any(name.startswith(("/dev/", "/proc/")) for name in (path, os.path.realpath(path))):
        return False
    if not os.path.lexists(path):
        return True
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_SCRIPT_FILE:
            return False
        with open(path, "rb") as file:
            return call.accepts_script(decode(file.read()).text)
    except OSError:
        return False


def _is_check(call: Call) -> bool:
    """Whether it runs tests or a linter, by itself or through runners such as `uv run` and `python -m`."""
    for _ in range(MAX_WRAPPERS):
        settings, inner = wrapped(call)
        if not inner:
            break
        if settings or not call.program.runner or call.has(_OTHER_ENVIRONMENT):
            return False
        call = read_call(inner)
    if isinstance(call.words[0], Unresolved) or call.words[0].startswith(("../", "/tmp/")):
        return False
    line = " ".join([call.name, *call.arguments])
    return any(re.match(f"(?:{pattern})(?: |$)", line) for pattern in program_table().checks)


def activates_environment(call: Call) -> bool:
    return call.name in ("source", ".") and len(call.operands) == 1 and call.operands[0].endswith("/bin/activate")


def discards_changes(call: Call, cwd: str) -> bool:
    """Whether it is a `git checkout` or `git restore` that throws away the changes to files."""
    if call.name == "git restore":
        only_unstages = call.has(frozenset({"-S", "--staged"})) and not call.has(frozenset({"-W", "--worktree"}))
        return not only_unstages
    if call.name != "git checkout":
        return False
    if "--" in call.arguments[:-1] or call.has(frozenset({"--ours", "--theirs", "--pathspec-from-file", "-p"})):
        return True
    return any(_names_files(word, cwd) for word in call.operands)


def _names_files(word: str, cwd: str) -> bool:
    """Whether git would take an operand of `checkout` for files, and not for a branch."""
    if isinstance(word, Unresolved):
        return False
    if re.search(r"^:|[*?\[]", word):
        return True
    is_branch = os.path.isfile(os.path.join(repository_top(cwd), ".git/refs/heads", word))
    return os.path.lexists(os.path.join(cwd, word)) and not is_branch
