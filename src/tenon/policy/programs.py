"""What the gate knows about programs (programs.toml), and a command line read with that knowledge."""

import functools
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tenon.policy.words import Unknown

Use = Literal["text", "list", "read", "write", "mention"]
"""What a program does with a word: nothing on disk, sees names, sees contents, changes it, or nobody knows."""

Options = frozenset[str]
_NONE: Options = frozenset()
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_PATTERNS = ("shape", "script", "unsafe_text", "destructive_text", "operands", "style")


class Program(Struct, frozen=True, forbid_unknown_fields=True):
    """A field that is a set of options or a bool holds when one of the options is given, or always."""

    # Its command line
    style: Literal["getopt", "find"] = "getopt"
    subcommands: bool = False
    operands: Use | None = None
    """By default a reader's operands are read, and any other program's are mentioned."""
    leading: int = 0
    """How many operands come before the files: a pattern, a script, a mode."""
    instead: Options = _NONE
    """With these, there is no leading operand."""
    flags: Options = _NONE
    valued: Options = _NONE
    scripts: Options = _NONE
    """These carry what would be the leading operand."""
    inputs: Options = _NONE
    outputs: Options = _NONE
    chdir: Options = _NONE
    in_place: Options = _NONE
    copies: bool = False
    """The last operand is written."""
    revisions: bool = False
    """An operand may be `REVISION:PATH`."""

    # When it only reads
    reader: bool = False
    unsafe: Options = _NONE
    unsafe_text: str = ""
    closed: bool = False
    """An option that is not listed is unsafe."""
    shape: str = ""
    """Its arguments, joined by spaces, must match this."""
    script: str = ""
    """Its script must match this."""
    max_operands: int | None = None

    # How it goes through folders
    recursive: Options | bool = False
    follows: Options = _NONE
    links: bool = False
    """It follows links without being told to."""
    names_only: Options = _NONE
    include: Options = _NONE
    exclude: Options = _NONE
    types: Options = _NONE
    hidden: Options = _NONE
    """If there are any, it skips hidden files without them."""
    tracked: Options = _NONE
    """If there are any, it reads only files that git tracks without them."""

    # When it destroys
    destructive: Options | bool = False
    destructive_text: str = ""

    # What else it runs
    wraps: Options | bool = False
    transparent: bool = False
    appends: bool = False
    """It adds arguments from its input to the command that it wraps."""
    runs: Options = _NONE
    shell: Options | bool = False
    """Its operand is a shell script."""
    interpreter: bool = False
    """Its first operand is a file to run, and the rest are for that file."""
    code: Options = _NONE


class Knowledge(Struct, frozen=True):
    harmless_variables: Options
    public_variables: Options
    versioned: Options
    version_forms: Options
    programs: dict[str, dict[str, Any]]


@functools.cache
def knowledge() -> Knowledge:
    data = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    programs = {name: table for names, table in data.pop("programs").items() for name in names.split(", ")}
    return Knowledge(**{key: frozenset(names.split()) for key, names in data.items()}, programs=programs)


@functools.lru_cache(maxsize=512)
def _program(name: str) -> tuple[Program, Options, Options]:
    """A program, the options that take a value, and all of its known options."""
    table = knowledge().programs.get(name, {})
    fields = {key: v.split() if isinstance(v, str) and key not in _PATTERNS else v for key, v in table.items()}
    program = msgspec.convert(fields, Program)
    valued = program.valued | program.scripts | program.inputs | program.outputs | program.chdir | program.code
    valued |= program.include | program.exclude | program.types
    return program, valued, frozenset(option for v in fields.values() if isinstance(v, list) for option in v)


class Call(Struct):
    """One command line, split into options and operands."""

    words: Sequence[str]
    name: str
    """The program without its folder or version, with any subcommand: `git push`."""
    program: Program
    arguments: Sequence[str]
    """The words after the name."""
    options: list[tuple[str, str | None]] = []
    operands: list[str] = []
    launched: list[list[str]] = []
    folders: list[str] = []
    """Where it goes before it starts, as with `git -C`."""
    plain: bool = True
    """It is the system's own program, and no option before the subcommand changes what it does."""
    understood: bool = True

    def has(self, options: Options | bool) -> bool:
        if isinstance(options, bool):
            return options
        return any(
            given in options or (given.startswith("--") and any(known.startswith(given) for known in options))
            for given, _ in self.options
            if given in options or given not in _program(self.name)[2]
        )

    def values(self, options: Options) -> list[str]:
        return [value for given, value in self.options if given in options and value is not None]

    @property
    def files(self) -> list[str]:
        skip = 0 if self.has(self.program.scripts | self.program.instead) else self.program.leading
        return self.operands[skip:]

    @property
    def destructive(self) -> bool:
        pattern = self.program.destructive_text
        return self.has(self.program.destructive) or bool(pattern and any(re.search(pattern, w) for w in self.operands))

    @property
    def only_reads(self) -> bool:
        program, arguments = self.program, self.arguments
        if not self.plain:
            return False
        if self.name in knowledge().versioned and list(arguments) == ["--version"]:
            return True
        if ":".join([*self.name.split(), *arguments]) in knowledge().version_forms and len(self.words) == 2:
            return True
        if not program.reader or not self.understood or self.has(program.unsafe | program.outputs | program.in_place):
            return False
        if any(isinstance(word, Unknown) for word in arguments) and not self._ignores_unknown():
            return False
        scripts = self.values(program.scripts) or self.operands[: program.leading]
        return not (
            (program.shape and not re.fullmatch(program.shape, " ".join(arguments)))
            or (program.script and not all(re.fullmatch(program.script, script) for script in scripts))
            or (program.unsafe_text and any(re.search(program.unsafe_text, word) for word in arguments))
            or (program.max_operands is not None and len(self.operands) > program.max_operands)
            or self.has(program.follows)
        )

    def _ignores_unknown(self) -> bool:
        """Whether no value of an unknown argument could make it do more than print."""
        if self.name == "printf":
            return not isinstance(self.arguments[0], Unknown)
        return self.program.operands == "text" and not (self.program.shape or self.program.unsafe_text)


def read_call(words: Sequence[str]) -> Call:
    folder, name = os.path.split(words[0])
    name = re.sub(r"^(python|pip)[\d.]+$|^(mkfs)\.\w+$", r"\1\2", name)
    call = Call(words, name, _program(name)[0], words[1:], plain=folder in _SYSTEM_FOLDERS and " " not in name)
    _split(call)
    while call.operands and (call.program.subcommands or f"{call.name} {call.operands[0]}" in knowledge().programs):
        name, arguments = f"{call.name} {call.operands[0]}", call.arguments
        if name not in knowledge().programs and not re.fullmatch(r"[a-z][\w:-]*", call.operands[0]):
            break
        at = len(arguments) - len(call.operands) if call.program.subcommands else 0
        if arguments[at] != call.operands[0]:
            break
        plain = call.plain and not (at and (not call.understood or call.has(call.program.unsafe)))
        plain = plain and not (at and not call.program.closed)
        call = Call(words, name, _program(name)[0], arguments[at + 1 :], folders=call.folders, plain=plain)
        _split(call)
    return call


def _split(call: Call) -> None:
    program, valued, known = _program(call.name)
    stops = program.subcommands or program.interpreter or program.wraps is True or program.shell is True
    words = iter(call.arguments)
    for word in words:
        if word == "--" and program.style == "getopt":
            call.operands += words
        elif not word.startswith("-") or word == "-" or isinstance(word, Unknown):
            call.operands += [word, *words] if stops else [word]
        elif word in program.runs:
            call.options.append((word, None))
            command: list[str] = []
            for each in words:
                if each == ";" or (each == "+" and command[-1:] == ["{}"]):
                    break
                command.append(each)
            call.launched.append(command)
        elif word.startswith("--") or program.style == "find":
            name, equals, value = word.partition("=")
            call.options.append((name, value if equals else next(words, None) if name in valued else None))
            if name not in known and program.style == "getopt" and any(each.startswith(name) for each in known):
                call.understood = False  # an abbreviation, which may take a value
        else:
            for at, letter in enumerate(word[1:], 2):
                if f"-{letter}" in valued:
                    call.options.append((f"-{letter}", word[at:] or next(words, None)))
                    break
                call.options.append((f"-{letter}", None))
    if (program.closed or program.transparent) and any(name not in known for name, _ in call.options):
        call.understood = call.understood and bool(program.shape)
    call.folders = [*call.folders, *call.values(program.chdir)]
