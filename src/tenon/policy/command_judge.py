"""The table of effects and modes, for shell commands: each part and each path is judged, and the strictest wins."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.text import one_line
from tenon.policy.access import Access
from tenon.policy.analysis import Analysis
from tenon.policy.command_rules import allows_part, offered_rule, restricts_part, spelled_out_forms
from tenon.policy.judge import Judge
from tenon.policy.parts import Part
from tenon.policy.places import looks_protected, within
from tenon.policy.rules import path_rule
from tenon.policy.ruling import FILE_COMMANDS, Concern
from tenon.policy.secret_files import looks_secret
from tenon.policy.walk import DEPENDENCY_FOLDERS, MAX_WALK, TooManyFiles, Walk, reached
from tenon.policy.words import Unresolved

MAX_CAUSE = 300


class CommandJudge(Struct, frozen=True):
    """Yields what keeps one script from running unasked."""

    judge: Judge
    script: str
    analysis: Analysis
    granted: bool
    """The mode or a flag lets commands run."""
    confined: bool
    """It will run in the sandbox."""
    why_uncovered: Callable[[Path], str | None]
    """Why undo could not return a path."""

    def concerns(self) -> Iterator[Concern]:
        script = self.script
        yield from self.judge.restrictions("bash", lambda rule: rule.covers_text(script), _quoted(script), script)
        if self.judge.mode == "plan":
            yield from self._in_plan_mode()
        yield from self._doubts()
        for part in self.analysis.parts:
            yield from self._restrictions(part)
            yield from self._permission(part)
        yield from self._shell_itself()
        for access in dict.fromkeys(self.analysis.accesses):
            if not self._is_scratch(access):
                yield from self._path(access)
                yield from self._loss(access)

    # The script as a whole

    def _in_plan_mode(self) -> Iterator[Concern]:
        """What plainly changes something is refused. Anything else may try, if a read-only sandbox holds it."""
        if self.analysis.read_only:
            return
        if not self.confined:
            yield self.judge.planning("command may change something, with no sandbox to stop it")
            return
        for part in self.analysis.parts:
            writes = [access for access in part.accesses if access.use == "write"]
            stays_in_scratch = bool(writes) and all(map(self._is_scratch, writes))
            pushes = part.call is not None and part.call.program.pushes
            if part.destructive or pushes or (part.kind == "files" and not stays_in_scratch):
                yield self.judge.planning("command changes something")

    def _doubts(self) -> Iterator[Concern]:
        """What cannot be understood asks. It does in yolo too, if it might get round a rule."""
        restricted = {rule.tool for rule in self.judge.book.rules if rule.kind != "allow"}
        has_rules = bool(restricted & {"bash", "read", "edit"})
        if self.analysis.obscure and (self.judge.mode != "yolo" or has_rules):
            yield Concern(f"the command cannot be checked: {self.analysis.obscure}", key=self.script, firm=has_rules)
        elif self.analysis.unknown_paths and restricted & {"read", "edit"}:
            reason = "it uses paths that are only known when it runs, so path rules cannot be checked"
            yield Concern(reason, key=self.script, firm=True)

    def _shell_itself(self) -> Iterator[Concern]:
        """What the shell does for programs that need no approval themselves."""
        judge = self.judge
        parts = self.analysis.parts
        if self.granted or not all(part.launched or self._runs_unasked(part) for part in parts):
            return
        if self.analysis.unknown_paths and not judge.allows("bash", lambda rule: rule.specifier is None):
            yield judge.asking("it uses paths that are only known when it runs", "--allow-process", None, self.script)
        only_redirects = all(part.read_only and not allows_part(judge, part) for part in parts)
        redirections = [access for access in self.analysis.accesses if access.redirect and access.use == "write"]
        if only_redirects and not all(map(self._is_free_edit, redirections)):
            rule = None if self.analysis.unknown_paths else FILE_COMMANDS
            yield judge.asking("it writes a file from the shell", "--allow-process", rule, self.script, routine=True)

    # Each program

    def _restrictions(self, part: Part) -> Iterator[Concern]:
        if not part.call:
            return
        written = " ".join(part.written)
        shown = _quoted(written)
        yield from self.judge.restrictions("bash", lambda rule: restricts_part(rule, part), shown, written)
        words = spelled_out_forms(part)[-1]
        known = list(itertools.takewhile(lambda word: not isinstance(word, Unresolved), words))
        if len(known) == len(words):
            return
        for rule in itertools.chain(self.judge.book.of("deny", "bash"), self.judge.book.of("ask", "bash")):
            if rule.may_cover(known):
                yield Concern(f"the rule {rule.text} may cover {shown} once it is expanded", key=self.script, firm=True)

    def _permission(self, part: Part) -> Iterator[Concern]:
        if self.judge.mode == "yolo" or self._runs_unasked(part):
            return
        if not part.destructive and (self.granted or part.launched):
            return
        shown = _quoted(" ".join(part.written))
        rule = offered_rule(part, self.analysis, is_file_command=self._is_covered_file_command(part))
        if part.destructive:
            yield self.judge.asking(f"{shown} is destructive", None, rule, self.script)
        elif part.configured:
            reason = f"it runs {shown}, and {one_line(part.configured.cause, MAX_CAUSE)}"
            yield self.judge.asking(reason, "--allow-process", rule, self.script)
        else:
            yield self.judge.asking(f"it runs {shown}", "--allow-process", rule, self.script, routine=True)

    def _runs_unasked(self, part: Part) -> bool:
        if part.read_only or allows_part(self.judge, part):
            return True
        return not self.granted and self._allows_file_commands() and self._is_covered_file_command(part)

    def _allows_file_commands(self) -> bool:
        if self.judge.mode == "auto-edit":
            return True
        return self.judge.allows("bash", lambda rule: rule.text == FILE_COMMANDS)

    def _is_covered_file_command(self, part: Part) -> bool:
        if part.kind != "files" or part.destructive or part.configured:
            return False
        return all(self._is_covered(access) for access in part.accesses if access.use == "write")

    def _is_free_edit(self, access: Access) -> bool:
        return self._allows_file_commands() and self._is_covered(access)

    def _is_covered(self, access: Access) -> bool:
        """Whether undo would take this write back. What it destroys is judged by `_loss`."""
        if access.destroys or (os.path.isdir(access.path) and not access.walk):
            return True
        return self.why_uncovered(Path(os.path.realpath(access.path))) is None

    # Each path

    def _is_scratch(self, access: Access) -> bool:
        return self.confined and self.judge.places.is_sandbox_tmp(access.path)

    def _path(self, access: Access) -> Iterator[Concern]:
        judge = self.judge
        path = access.path
        if access.use == "write":
            yield from judge.write(path, granted=self.granted or self._needs_no_edit_rule(access))
        else:
            yield from judge.read(path, contents=access.use != "list")
        if access.use == "mention":
            real = os.path.realpath(path)
            yield from judge.path_restrictions("edit", path, real, folder=os.path.isdir(real))
            if judge.mode != "plan" and judge.places.may_write(real) and judge.places.is_protected(real):
                yield from judge.write(path, granted=True)
        if access.walk:
            yield from self._folder(access, access.walk)

    def _needs_no_edit_rule(self, access: Access) -> bool:
        """A program's own permission covers the files that it names. A redirection is an edit beside it."""
        if not access.redirect or self._allows_file_commands():
            return True
        # Then `_shell_itself` asks, and one question is enough.
        return all(part.read_only and not allows_part(self.judge, part) for part in self.analysis.parts)

    def _folder(self, access: Access, walk: Walk) -> Iterator[Concern]:
        """`grep -r` reads every file under a folder and `rm -r` writes them, so each is judged as if it were named."""
        judge = self.judge
        writes = access.use == "write"
        tools = ("read", "edit") if writes else ("read",)
        has_rules = any(rule.kind != "allow" and rule.tool in tools for rule in judge.book.rules)
        folder = os.path.realpath(access.path)
        removes_dependencies = access.destroys and os.path.basename(folder) in DEPENDENCY_FOLDERS
        if not has_rules and (removes_dependencies or judge.mode == "yolo"):
            return
        try:
            for entry in reached(folder, walk):
                guarded = not removes_dependencies and self._is_guarded(entry, writes)
                if not (guarded or entry.is_symlink() or self._is_restricted(entry, tools)):
                    continue
                concerns = list(judge.write(entry.path, granted=True) if writes else judge.read(entry.path))
                yield from concerns
                if any(concern.refuses for concern in concerns):
                    return
        except TooManyFiles:
            shown = judge.places.show(folder)
            reason = f"{shown} holds more than {MAX_WALK:,} files, too many to check for secrets and rules"
            yield Concern(reason, key=reason)

    def _is_guarded(self, entry: os.DirEntry[str], writes: bool) -> bool:
        if writes and looks_protected(entry.name):
            return True
        return looks_secret(entry.path) or within(entry.path, self.judge.places.home)

    def _is_restricted(self, entry: os.DirEntry[str], tools: tuple[str, ...]) -> bool:
        places = self.judge.places
        for rule in self.judge.book.rules:
            if rule.kind == "allow" or rule.tool not in tools:
                continue
            if rule.covers_path(places.in_project(entry.path), places.original, folder=entry.is_dir()):
                return True
        return False

    def _loss(self, access: Access) -> Iterator[Concern]:
        """Deleting or overwriting what undo cannot return asks, whatever else is granted."""
        judge = self.judge
        if not access.destroys or judge.mode == "yolo":
            return
        real = os.path.realpath(access.path)
        why = self.why_uncovered(Path(real))
        if why is None or judge.has_rule_for(real):
            return
        owners = [part for part in self.analysis.parts if access in part.accesses]
        if owners and all(allows_part(judge, part, by_words=True) for part in owners):
            return
        rule = path_rule("Edit", judge.places.in_project(real), folder=False)
        yield judge.asking(f"there is no undo for {judge.places.show(real)}, as {why}", None, rule)


def accepting_programs(analysis: Analysis, accepts: Callable[[Path], bool]) -> Analysis:
    """The analysis, with no regard for the programs that are named by the repositories that `accepts` takes."""
    if not any(part.configured for part in analysis.parts):
        return analysis
    parts = []
    for part in analysis.parts:
        is_accepted = part.configured is not None and accepts(part.configured.repository)
        parts.append(replace(part, configured=None) if is_accepted else part)
    return replace(analysis, parts=parts)


def _quoted(command: str) -> str:
    return f"`{one_line(command)}`"
