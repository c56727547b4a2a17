"""What a script will do, as far as can be told without running it: the programs, and the paths that they name."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tenon.policy.access import Access, accesses, redirected
from tenon.policy.commands import MAX_WRAPPERS, wrapped
from tenon.policy.programs import Call, knowledge, read_call
from tenon.policy.syntax import Command, Scope, parse
from tenon.policy.words import Unknown, Word, expand

MAX_PARTS = 2_000
"""Commands judged for one script, counting each round of a loop and each folder that it may run in."""


class Part(Struct, frozen=True):
    """One program that runs. Without a call, it is a bare assignment or redirection."""

    call: Call | None
    written: Sequence[str]
    """Its words with the variables and transparent wrappers before them."""
    read_only: bool
    altered: bool = False
    """Variables are set for it that may change what it runs."""
    launched: bool = False
    """Another part runs it, and permission for that part covers it unless it is destructive."""


class Analysis(Struct):
    parts: list[Part] = []
    accesses: list[Access] = []
    obscure: str | None = None
    unknown_paths: bool = False
    """It reads or writes files whose names only the running shell knows."""

    @property
    def read_only(self) -> bool:
        writes = any(access.use == "write" for access in self.accesses)
        return not (self.obscure or self.unknown_paths or writes) and all(part.read_only for part in self.parts)


def analyse(script: str, cwd: str) -> Analysis:
    analysis = Analysis()
    _Shell(analysis, [cwd], 0).run(script)
    return analysis


class _Shell:
    """Follows a script, keeping every folder that it may be in and every value that a variable may have."""

    def __init__(self, analysis: Analysis, folders: list[str], depth: int) -> None:
        self.analysis = analysis
        self.depth = depth
        self.moves: list[tuple[Scope, list[str]]] = [((), folders)]
        self.variables: dict[str, tuple[Scope, list[str]]] = {}
        self.assigned: Counter[str] = Counter()
        self.launched = depth > 0

    def run(self, text: str) -> None:
        script = parse(text)
        self.doubt(script.obscure)
        if script.intricate:
            self.add(Part(None, ["a function or arithmetic"], read_only=False, altered=True))
        self.assigned.update(name for command in script.commands for name, _ in command.assignments)
        for command in script.commands:
            self.command(command)

    def doubt(self, why: str | None) -> None:
        self.analysis.obscure = self.analysis.obscure or why

    def add(self, part: Part) -> None:
        self.analysis.parts.append(part)

    def command(self, command: Command) -> None:
        values = [word for _, words in command.assignments for word in words]
        words = [*command.words, *command.inputs, *command.outputs, *command.texts, *values]
        expansions = [expansion for word in words for expansion in word.expansions]
        names = {expansion.variable for expansion in expansions if expansion.variable}
        known = {name: self.variables[name][1] for name in names if self.is_set(name, command.scope)}
        public = knowledge().public_variables | knowledge().harmless_variables
        discreet = names <= known.keys() | public and not any(expansion.computed for expansion in expansions)
        arrivals: list[str] = []
        results: dict[str, list[str]] = {}
        for cwd, *chosen in self.cases(self.folders(command.scope), list(known.values())):
            variables = {"HOME": os.path.expanduser("~"), "PWD": cwd}
            variables = {name: value for name, value in variables.items() if not self.assigned[name]}
            variables |= {name: v for name, v in zip(known, chosen, strict=True) if not isinstance(v, Unknown)}
            settings = []
            for name, each in command.assignments:
                found = [value for word in each for value in expand(word, cwd, variables, assigned=not command.loop)]
                results.setdefault(name, []).extend(found)
                settings.append(f"{name}={found[0]}")
            for use, targets in (("read", command.inputs), ("write", command.outputs)):
                for target in _expand(targets, cwd, variables):
                    self.analysis.unknown_paths |= isinstance(target, Unknown)
                    self.analysis.accesses += redirected(target, cwd, writes=use == "write")
            argv = _expand(command.words, cwd, variables)
            stdin = _expand(command.texts[-1:], cwd, {})
            call = self.call(argv, cwd, settings, discreet, stdin, self.launched)
            if call and call.name in ("cd", "pushd", "popd"):
                arrivals += self.move(call, cwd, command.repeats)
        if arrivals:
            self.moves.append((command.scope, list(dict.fromkeys(arrivals))))
        if not command.words:
            self.variables |= {name: (command.scope, list(dict.fromkeys(found))) for name, found in results.items()}

    def cases(self, folders: list[str], values: list[list[str]]) -> Iterator[tuple[str, ...]]:
        for case in itertools.product(folders, *values):
            if len(self.analysis.parts) >= MAX_PARTS:
                self.doubt(f"it has more than {MAX_PARTS:,} parts")
                return
            yield case

    def is_set(self, name: str, scope: Scope) -> bool:
        """Only a variable that is assigned once, and surely before this point, has values that can be relied on."""
        return self.assigned[name] == 1 and name in self.variables and _reaches(self.variables[name][0], scope)

    def folders(self, scope: Scope) -> list[str]:
        found: list[str] = []
        for origin, folders in reversed(self.moves):
            found += folders
            if _reaches(origin, scope):
                break
        return list(dict.fromkeys(found))

    def move(self, call: Call, cwd: str, repeats: bool) -> list[str]:
        """Where the shell may be after `cd`."""
        target = call.operands[0] if call.operands else os.path.expanduser("~")
        searched = "CDPATH" in os.environ and not target.startswith(("/", "."))
        if repeats or searched or call.name == "popd" or isinstance(target, Unknown) or re.match(r"[-+]\d*$", target):
            self.analysis.unknown_paths = True
            return [cwd]
        path = os.path.join(cwd, target)
        places = [os.path.normpath(path), os.path.realpath(path)]
        self.analysis.accesses += [Access(place, "list") for place in places]
        sure = len(call.arguments) == 1 and len(call.words) == 2 and os.path.isdir(path) and os.access(path, os.X_OK)
        return places if sure else [*places, cwd]

    def call(
        self, argv: list[str], cwd: str, settings: list[str], discreet: bool, stdin: list[str], launched: bool
    ) -> Call | None:
        """Adds the parts of one command line, and returns the call that is left without transparent wrappers."""
        written, call = [*settings, *argv], None
        for _ in range(MAX_WRAPPERS):
            altered = not all(_harmless(setting.partition("=")[0]) for setting in settings)
            if not argv:
                self.add(Part(None, written, discreet and not altered, altered, launched))
                return None
            if isinstance(argv[0], Unknown):
                self.doubt(f"the program {argv[0]} is only known when it runs")
            call = read_call(argv)
            for folder in call.folders:
                self.analysis.unknown_paths |= isinstance(folder, Unknown)
                cwd = os.path.join(cwd, folder)
                self.analysis.accesses.append(Access(cwd, "list"))
            more, inner = wrapped(call)
            program = call.program
            seen_through = program.transparent and call.plain and call.understood and not call.has(program.unsafe)
            if not (inner and seen_through and not call.has(program.shell)):
                read_only = call.only_reads and discreet and not altered and not _in_bare_repository(call, cwd)
                self.add(Part(call, written, read_only, altered, launched))
                self.touch(call, cwd, bool(inner))
                self.launch(call, cwd, stdin)
                if not inner:
                    return call
                inner = [*inner, Unknown("…")] if program.appends else inner
                written, launched = inner, True
            settings, argv = [*settings, *more], inner
        self.doubt(f"it has more than {MAX_WRAPPERS} wrappers")
        return call

    def touch(self, call: Call, cwd: str, wraps: bool) -> None:
        for access in accesses(call, cwd, wraps=wraps):
            if access is None:
                self.analysis.unknown_paths = True
            else:
                self.analysis.accesses.append(access)

    def launch(self, call: Call, cwd: str, stdin: list[str]) -> None:
        """Follows `find -exec`, `bash -c` and `eval`."""
        program = call.program
        if not (call.launched or program.shell):
            return None
        if self.depth >= MAX_WRAPPERS:
            return self.doubt(f"it has more than {MAX_WRAPPERS} wrappers")
        inner = _Shell(self.analysis, [cwd], self.depth + 1)
        for argv in call.launched:
            # Names from `find` start with its own folders, so a counter can only be given files that are in them.
            counts = argv[:1] == ["wc"] and all(re.fullmatch(r"-[lwcm]+|\{\}", word) for word in argv[1:])
            words = [Unknown(word) if "{}" in word else word for word in argv if not (counts and word == "{}")]
            inner.call(words, cwd, [], True, [], True)
        if call.has(program.shell):
            scripts = call.operands[:1] if program.interpreter else call.operands
        elif program.shell and program.interpreter and not call.only_reads and (not call.operands or call.has(_STDIN)):
            scripts = stdin or [Unknown("its input")]
        else:
            return None
        if any(isinstance(script, Unknown) for script in scripts):
            self.doubt(f"the script given to {call.name} is only known when it runs")
        return inner.run(" ".join(scripts))


_STDIN = frozenset({"-s"})


def _expand(words: Sequence[Word], cwd: str, variables: dict[str, str]) -> list[str]:
    return [argument for word in words for argument in expand(word, cwd, variables)]


def _reaches(origin: Scope, scope: Scope) -> bool:
    return scope[: len(origin)] == origin


def _harmless(name: str) -> bool:
    special = name.startswith("npm_") or name.endswith("_proxy") or name in os.environ
    return name in knowledge().harmless_variables or (name.islower() and not special)


def _in_bare_repository(call: Call, cwd: str) -> bool:
    """Ordinary files can make up a bare repository, whose config then tells git which programs to run."""
    folder = os.path.realpath(cwd) if call.name.startswith("git ") else "/"
    while folder != "/":
        if os.path.lexists(f"{folder}/HEAD"):
            return True
        if os.path.exists(f"{folder}/.git"):
            break
        folder = os.path.dirname(folder)
    return False
