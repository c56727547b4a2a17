"""What a script will do, as far as can be told without running it: the programs, and the paths that they name."""

import itertools
import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.effects import Run
from tenon.policy import listings
from tenon.policy.access import Access, accesses, deleted_by_find, redirection
from tenon.policy.calls import Call, read_call
from tenon.policy.commands import MAX_WRAPPERS, wrapped
from tenon.policy.git_config import configured_program
from tenon.policy.parts import Kind, Part, altering_variables, discards_changes, kind_of
from tenon.policy.places import within
from tenon.policy.programs import program_table
from tenon.policy.syntax import Scope, SimpleCommand, parse
from tenon.policy.words import Unresolved, Word, expand

MAX_PARTS = 2_000
"""Commands judged for one script, counting each round of a loop and each folder that it may run in."""

_XARGS_OPTIONS = frozenset({"-0", "--null", "-r", "--no-run-if-empty", "-n", "-P", "--max-args", "--max-procs"})
"""Those with which xargs still only adds the names that it is given to the end of its command."""


class Analysis(Struct):
    parts: list[Part] = []
    accesses: list[Access] = []
    """Every use of a path whose name is known."""
    obscure: str | None = None
    """Why the parts may not be all that the script runs."""
    unknown_paths: bool = False
    """It reads or writes files whose names only the running shell knows."""

    @property
    def writes(self) -> bool:
        return any(access.use == "write" for access in self.accesses)

    @property
    def read_only(self) -> bool:
        if self.obscure or self.unknown_paths or self.writes:
            return False
        return all(part.read_only for part in self.parts)


_recent: deque[tuple[Run, Analysis]] = deque(maxlen=32)


def analysis_of(run: Run) -> Analysis:
    """The analysis of one declared effect, shared by all who look at it.

    It depends on what is on disk, so the same command in a later `Run` is analysed anew.
    """
    for analysed, analysis in tuple(_recent):
        if analysed is run:
            return analysis
    analysis = analyse(run.command, str(run.cwd))
    _recent.append((run, analysis))
    return analysis


def analyse(script: str, cwd: str) -> Analysis:
    analysis = Analysis()
    _Shell(analysis, cwd, depth=0).run(script)
    _follow_copies(analysis)
    if analysis.writes or any(part.kind == "files" for part in analysis.parts):
        for part in analysis.parts:
            if part.trusts_disk:
                part.kind = "other"
    return analysis


def _follow_copies(analysis: Analysis) -> None:
    """A path that the script itself copies or moves into place is not there yet, so its origin is judged too.

    That matters if the origin is a link, or is moved and then destroyed.
    """
    accesses = list(analysis.accesses)
    if sum(access.source is not None for access in accesses) * len(accesses) > MAX_PARTS * 100:
        analysis.unknown_paths = True
        return
    moved = {access.path for access in accesses if access.use == "write"}
    earlier: list[Access] = []
    for access in accesses:
        path = os.path.normpath(access.path)
        for copy in reversed(earlier):
            assert copy.source
            destination = os.path.normpath(copy.path)
            if not within(path, destination) or copy.source == access.source:
                continue
            folder, name = os.path.split(copy.source.rstrip("/"))
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name) + path.removeprefix(destination))
            if os.path.realpath(path) != path or (access.destroys and copy.source in moved):
                analysis.accesses.append(replace(access, path=path, source=None))
        if access.source:
            earlier.append(access)


class _Context(Struct, frozen=True):
    """How one command line is run."""

    cwd: str
    settings: Sequence[str] = ()
    """The `NAME=value` words before it."""
    public: bool = True
    """It expands no variable that may hold a secret."""
    stdin: Sequence[str] = ()
    """Its here-document, if it has one."""
    piped: list[Access] | None = None
    """The files whose names are piped to it, if its input is nothing else."""
    launched: bool = False


class _Shell:
    """Follows a script, keeping every folder that it may be in and every value that a variable may have."""

    def __init__(self, analysis: Analysis, cwd: str, depth: int) -> None:
        self.analysis = analysis
        self.depth = depth
        self.moves: list[tuple[Scope, list[str]]] = [((), [cwd])]
        self.variables: dict[str, tuple[Scope, list[str]]] = {}
        self.assigned: Counter[str] = Counter()
        self.printed: dict[int, list[Access] | None] = {}
        """The files whose names a command prints, by the command's `id`."""

    def run(self, text: str) -> None:
        script = parse(text)
        if script.obscure:
            self.doubt(script.obscure)
        if script.intricate:
            self.analysis.parts.append(Part(None, ["a function or arithmetic"], "other", altered=True))
        self.assigned.update(name for command in script.commands for name, _ in command.assignments)
        for command in script.commands:
            self.command(command)

    def doubt(self, why: str) -> None:
        if not self.analysis.obscure:
            self.analysis.obscure = why

    def command(self, command: SimpleCommand) -> None:
        """Follows one command in each folder that it may run in, with each value that its variables may have."""
        known, public = self.variables_of(command)
        arrivals: list[str] = []
        assigned: dict[str, list[str]] = {}
        for cwd, variables in self.cases(command.scope, known):
            settings = []
            for name, words in command.assignments:
                values = _expand(words, cwd, variables, assigned=not command.loop)
                assigned.setdefault(name, []).extend(values)
                settings.append(f"{name}={values[0]}")
            self.redirect(command, cwd, variables)
            stdin = _expand(command.texts[-1:], cwd, {})
            piped = None if command.inputs or command.texts else self.printed.get(id(command.piped_from))
            context = _Context(cwd, settings, public, stdin, piped, launched=self.depth > 0)
            argv = _expand(command.words, cwd, variables)
            call = self.line(argv, context)
            self.note_printed(command, call if call and call.words == argv else None, context)
            if call and call.name in ("cd", "pushd", "popd"):
                arrivals += self.move(call, cwd, command.repeats)
        if arrivals:
            self.moves.append((command.scope, list(dict.fromkeys(arrivals))))
        if not command.words:
            for name, values in assigned.items():
                self.variables[name] = (command.scope, list(dict.fromkeys(values)))

    def variables_of(self, command: SimpleCommand) -> tuple[dict[str, list[str]], bool]:
        """The known values of the variables that it expands, and whether the others are fit to be printed."""
        words = [*command.words, *command.inputs, *command.outputs, *command.appends, *command.texts]
        for _, values in command.assignments:
            words += values
        expansions = [expansion for word in words for expansion in word.expansions]
        names = {expansion.variable for expansion in expansions if expansion.variable}
        known = {name: self.variables[name][1] for name in names if self.is_set(name, command.scope)}
        table = program_table()
        private = names - known.keys() - table.public_variables - table.harmless_variables
        return known, not private and not any(expansion.computed for expansion in expansions)

    def is_set(self, name: str, scope: Scope) -> bool:
        """Only a variable that is assigned once, and surely before this point, has values that can be relied on."""
        return self.assigned[name] == 1 and name in self.variables and _reaches(self.variables[name][0], scope)

    def cases(self, scope: Scope, known: dict[str, list[str]]) -> Iterator[tuple[str, dict[str, str]]]:
        """Each folder with each choice of values for the variables."""
        for cwd, *values in itertools.product(self.folders(scope), *known.values()):
            if len(self.analysis.parts) >= MAX_PARTS:
                self.doubt(f"it has more than {MAX_PARTS:,} parts")
                return
            inherited = {"HOME": os.path.expanduser("~"), "PWD": cwd}
            variables = {name: value for name, value in inherited.items() if not self.assigned[name]}
            for name, value in zip(known, values, strict=True):
                if not isinstance(value, Unresolved):
                    variables[name] = value
            yield cwd, variables

    def folders(self, scope: Scope) -> list[str]:
        found: list[str] = []
        for origin, folders in reversed(self.moves):
            found += folders
            if _reaches(origin, scope):
                break
        return list(dict.fromkeys(found))

    def redirect(self, command: SimpleCommand, cwd: str, variables: dict[str, str]) -> None:
        for target in _expand(command.inputs, cwd, variables):
            self.record(redirection(target, cwd, "read"))
        for target in _expand(command.outputs, cwd, variables):
            self.record(redirection(target, cwd, "write", destroys=True))
        for target in _expand(command.appends, cwd, variables):
            self.record(redirection(target, cwd, "write"))

    def record(self, found: Iterable[Access], part: Part | None = None) -> None:
        for access in found:
            if isinstance(access.path, Unresolved):
                self.analysis.unknown_paths = True
                continue
            self.analysis.accesses.append(access)
            if part:
                part.accesses.append(access)

    def note_printed(self, command: SimpleCommand, call: Call | None, context: _Context) -> None:
        listing = None
        if call and not call.folders and id(command) not in self.printed:  # so, only if it has one case
            if context.piped is not None and listings.filters_lines(call):
                listing = context.piped
            else:
                listing = listings.listed_files(call, context.cwd)
        self.printed[id(command)] = listing

    def move(self, call: Call, cwd: str, repeats: bool) -> list[str]:
        """Where the shell may be after `cd`."""
        target = call.operands[0] if call.operands else os.path.expanduser("~")
        searched = "CDPATH" in os.environ and not target.startswith(("/", "."))
        from_history = call.name == "popd" or re.match(r"[-+]\d*$", target)
        if repeats or searched or from_history or isinstance(target, Unresolved):
            self.analysis.unknown_paths = True
            return [cwd]
        path = os.path.join(cwd, target)
        places = [os.path.normpath(path), os.path.realpath(path)]
        self.record(Access(place, "list") for place in places)
        succeeds = len(call.words) == 2 and os.path.isdir(path) and os.access(path, os.X_OK)
        return places if succeeds else [*places, cwd]

    def line(self, argv: list[str], context: _Context) -> Call | None:
        """Adds the parts of one command line, and returns the call that is left without its wrappers."""
        written = [*context.settings, *argv]
        for _ in range(MAX_WRAPPERS):
            if not argv:
                altered = bool(altering_variables(context.settings))
                kind: Kind = "read" if context.public and not altered else "other"
                self.analysis.parts.append(Part(None, written, kind, context.cwd, altered, context.launched))
                return None
            if isinstance(argv[0], Unresolved):
                self.doubt(f"the program {argv[0]} is only known when it runs")
            call = read_call(argv)
            context = self.enter_folders(call, context)
            settings, argv = wrapped(call)
            if argv and self.read_through_xargs(call, argv, written, context):
                return call
            if not (argv and _is_transparent(call)):
                self.add_part(call, written, context, wraps=bool(argv))
                if not argv:
                    return call
                if call.program.appends:
                    argv = [*argv, Unresolved("…")]
                written = argv
                context = replace(context, launched=True)
            context = replace(context, settings=[*context.settings, *settings])
        self.doubt(f"it has more than {MAX_WRAPPERS} wrappers")
        return None

    def enter_folders(self, call: Call, context: _Context) -> _Context:
        for folder in call.folders:
            self.analysis.unknown_paths |= isinstance(folder, Unresolved)
            context = replace(context, cwd=os.path.join(context.cwd, folder), piped=None)
            self.record([Access(context.cwd, "list")])
        return context

    def add_part(self, call: Call, written: Sequence[str], context: _Context, *, wraps: bool = False) -> Part:
        cwd = context.cwd
        kind = kind_of(call, cwd, context.settings)
        if _find_deletes(call) or (not context.public and kind != "check"):
            kind = "other"
        part = Part(call, written, kind, cwd, bool(altering_variables(context.settings)), context.launched)
        part.trusts_disk = call.has(call.program.script_file)
        if kind in ("read", "files") and call.name.startswith("git "):
            part.configured = configured_program(cwd)
        self.analysis.parts.append(part)
        found = list(accesses(call, cwd, wraps=wraps))
        if _find_deletes(call):
            found += deleted_by_find(call, cwd)
        self.record(found, part)
        deletes_folders = _find_deletes(call) or (call.deletes and call.has(call.program.recursive))
        deletes_unseen = deletes_folders and any(isinstance(access.path, Unresolved) for access in found)
        part.destructive = call.destructive or deletes_unseen or discards_changes(call, cwd)
        self.follow_launched(part, call, context)
        self.follow_script(call, context)
        return part

    def read_through_xargs(self, call: Call, argv: list[str], written: Sequence[str], context: _Context) -> bool:
        """Adds `xargs grep x` and its like as a read of the files that are piped to it, if that is all that it is."""
        if not (call.program.appends and call.plain) or context.piped is None or isinstance(argv[0], Unresolved):
            return False
        if any(option not in _XARGS_OPTIONS for option, _ in call.options) or argv != call.operands:
            return False
        reader = read_call(argv)
        if not listings.reads_given_files(reader) or not listings.survives_xargs(context.piped, context.cwd):
            return False
        part = self.add_part(reader, written, context)
        part.trusts_disk = True
        self.record(context.piped, part)
        return True

    def follow_launched(self, part: Part, call: Call, context: _Context) -> None:
        """Follows the commands of `find -exec`."""
        for argv in call.launched:
            inner = self.nested(context.cwd)
            if inner is None:
                return
            others = [word for word in argv if word != "{}"]
            if _removes_found(argv) or _counts_found(argv):
                words = others
            elif others and argv == [*others, "{}"] and listings.reads_given_files(read_call(others)):
                words = others
                part.trusts_disk = True
                self.record(listings.found_files(call, context.cwd), part)
            else:
                words = argv
            words = [Unresolved(word) if "{}" in word else word for word in words]
            inner.line(words, _Context(context.cwd, launched=True))

    def follow_script(self, call: Call, context: _Context) -> None:
        """Follows the script of `bash -c`, `bash <<EOF` and `eval`."""
        program = call.program
        scripts: Sequence[str]
        if call.has(program.shell):
            scripts = call.operands[:1] if program.interpreter else call.operands
        elif _runs_its_input(call):
            scripts = context.stdin or [Unresolved("its input")]
        else:
            return
        if any(isinstance(script, Unresolved) for script in scripts):
            self.doubt(f"the script given to {call.name} is only known when it runs")
        inner = self.nested(context.cwd)
        if inner:
            inner.run(" ".join(scripts))

    def nested(self, cwd: str) -> "_Shell | None":
        if self.depth >= MAX_WRAPPERS:
            self.doubt(f"it has more than {MAX_WRAPPERS} wrappers")
            return None
        return _Shell(self.analysis, cwd, self.depth + 1)


def _expand(words: Sequence[Word], cwd: str, variables: dict[str, str], *, assigned: bool = False) -> list[str]:
    return [argument for word in words for argument in expand(word, cwd, variables, assigned=assigned)]


def _reaches(origin: Scope, scope: Scope) -> bool:
    return scope[: len(origin)] == origin


def _is_transparent(call: Call) -> bool:
    """Whether a wrapper adds nothing of its own to the command that it runs."""
    program = call.program
    if not (program.transparent and call.plain and call.understood):
        return False
    return not call.has(program.unsafe) and not call.has(program.shell)


def _runs_its_input(call: Call) -> bool:
    if not (call.program.shell and call.program.interpreter) or call.only_reads:
        return False
    return not call.operands or call.has(frozenset({"-s"}))


def _find_deletes(call: Call) -> bool:
    return call.program.style == "find" and (
        call.has(frozenset({"-delete"})) or any(map(_removes_found, call.launched))
    )


def _removes_found(argv: list[str]) -> bool:
    return bool(re.fullmatch(r"rm( -[rRfv]+)*( --)? \{\}", " ".join(argv)))


def _counts_found(argv: list[str]) -> bool:
    """A count shows nothing of what a file holds."""
    return bool(re.fullmatch(r"wc( -[lwcm]+)* \{\}", " ".join(argv)))
