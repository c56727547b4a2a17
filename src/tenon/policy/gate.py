"""The one gate: every action of every tool is judged here, from the effects that it declares."""

import asyncio
import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from tenon.core.address import host_of
from tenon.core.effects import Delegate, Effect, Fetch, Mcp, Read, Run, Unknown, Write
from tenon.core.errors import UsageError
from tenon.policy.confirm import needs_confirmation
from tenon.policy.judge import Judge
from tenon.policy.layout import repository_of
from tenon.policy.places import Places
from tenon.policy.rulebook import CONVERSATION, SAVED, TURN, Rulebook
from tenon.policy.rules import Rule
from tenon.policy.ruling import Concern, Ruling
from tenon.policy.secret_files import secret_name
from tenon.policy.settings import MODES, Mode, Permissions, PolicySettings

QUICK_COMMAND_CHARS = 500
_MAY_LOOK_AT_MANY_FILES = r"[*?\[{$]|\b(find|xargs|cp)\b"


class Machine(Protocol):
    """What the gate asks of the workspace."""

    def why_no_sandbox(self) -> str | None: ...

    def why_uncovered(self, root: Path, path: Path) -> str | None:
        """Why undo could not return this file or folder. None if it could, or if it is a cache."""

    async def git_settings(self, folder: Path) -> dict[str, str] | None:
        """None if they cannot be looked up there."""


class Gate:
    def __init__(
        self,
        root: Path,
        home: Path,
        settings: PolicySettings,
        rule_sources: Sequence[tuple[Path, Permissions]],
        machine: Machine,
        *,
        trusted: bool = False,
    ) -> None:
        """`rule_sources` are the settings files, each with those of its rules that count."""
        root = root.resolve()
        home = home.resolve()
        self.settings = settings
        self.book = Rulebook(root, home, rule_sources)
        self.confirm = set(settings.confirm)
        readable = [f"{home}/output", *_resolved(settings.read_roots, root)]
        self.places = Places(str(root), str(root), str(home), readable, _resolved(settings.write_roots, root))
        self._parent: Gate | None = None
        self.mode = settings.mode
        self._machine = machine
        self._trusted_repository = repository_of(root) if trusted else None
        """Its git settings may name programs. Those of a repository inside it may not."""
        self._has_tried_sandbox = False

    @property
    def mode(self) -> Mode:
        if self._parent:
            return min(self._mode, self._parent.mode, key=MODES.index)
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        if mode in self.settings.disable_modes:
            cause = "`disable_modes` in a config file, or a `disable...Mode` key in a settings.json, forbids it"
            raise UsageError(f"the mode {mode} cannot be used here: {cause}. Choose another mode.")
        self._mode = mode

    @property
    def wants_sandbox(self) -> bool:
        """Whether commands that may write belong in the sandbox. Plan mode has a read-only one besides."""
        return self.settings.sandbox or self.mode == "auto" or bool(self._parent and self._parent.wants_sandbox)

    def missing_sandbox(self) -> str | None:
        """Why there is no sandbox, if one is wanted."""
        if self.wants_sandbox:
            return self.why_no_sandbox()
        return None

    def why_no_sandbox(self) -> str | None:
        reason = self._machine.why_no_sandbox()
        self._has_tried_sandbox = True
        return reason

    def child(self, root: Path, mode: Mode | None = None) -> "Gate":
        """A gate that follows this one's mode, rules and grants. A root under `copies` stands in for the project."""
        child = copy.copy(self)
        child._parent = self
        child._mode = mode if mode else MODES[-1]
        places = self.places
        real = os.path.realpath(root)
        if Path(real).is_relative_to(os.path.realpath(f"{places.home}/copies")):
            child.places = Places(real, places.original, places.home, places.readable, places.writable)
            child.places.scratch = places.scratch
        return child

    async def decide(
        self,
        effects: Sequence[Effect],
        tool: str,
        *,
        subjects: Sequence[str] = (),
        models: Iterable[str] = (),
        by_user: bool = False,
    ) -> Ruling:
        """`judge` or `for_user`, for a caller on the event loop: slow work goes to a thread, and git is consulted."""
        runs = [effect for effect in effects if isinstance(effect, Run)]
        if by_user:
            judge = partial(self.for_user, effects, tool, subjects=subjects)
        else:
            git = await self._git_settings(runs)
            judge = partial(self.judge, effects, tool, subjects=subjects, models=models, git=git)
        if any(map(self._may_take_long, runs)):
            return await asyncio.to_thread(judge)
        return judge()

    def judge(
        self,
        effects: Iterable[Effect],
        tool: str,
        *,
        subjects: Sequence[str] = (),
        models: Iterable[str] = (),
        git: Mapping[str, Mapping[str, str]] | None = None,
    ) -> Ruling:
        """Rule on one action.

        `subjects` are the call's text arguments, which a rule such as `Skill(deploy)` is matched against. `models` name
        the model that acts and those that it acts for. `git` holds git's settings, by folder.
        """
        judge = self._judge(confirming=needs_confirmation(self.confirm, models))

        def matches(rule: Rule) -> bool:
            return self.book.covers_call(rule, tool, subjects)

        concerns = list(judge.restrictions(tool, matches, tool))
        ruling = Ruling()
        for effect in effects:
            if isinstance(effect, Run):
                command = self._run(judge, effect, git if git else {})
                concerns += command.concerns
                if not ruling.sandboxed:  # one action has one place to run in, and the confined one wins
                    ruling = command
            elif isinstance(effect, Unknown):
                what = f"runs the plugin tool {effect.tool}, which may do anything"
                concerns += judge.reach(effect.tool, matches, what, "--allow-process", effect.tool)
            else:
                concerns += _concerns(judge, effect)
        left = [concern for concern in concerns if concern.refuses]
        if not left:
            left = [concern for concern in concerns if concern.key not in self.book.approved]
        return replace(ruling, concerns=tuple(dict.fromkeys(left)))

    def may_read(self, path: Path, *, within: Path | None = None) -> bool:
        """Whether this file could be read unasked. `within` is a folder that the gate has already let through."""
        judge = self._judge()
        if within:
            judge = replace(judge, passed=os.path.realpath(within))
        return all(each.key in self.book.approved and not each.refuses for each in judge.read(str(path)))

    def only_looks(self, effects: Sequence[Effect]) -> bool:
        """Whether it reads files or runs read-only commands, and does nothing else."""
        for effect in effects:
            if isinstance(effect, Run):
                from tenon.policy.analysis import analysis_of

                if effect.background or not analysis_of(effect).read_only:
                    return False
            elif not isinstance(effect, Read):
                return False
        return bool(effects)

    def hides(self, path: str, is_folder: bool) -> bool:
        """Whether a read-only command may not see this: a secret, or what a rule restricts."""
        seen = self.places.in_project(path)
        for rule in (*self.book.of("deny", "read"), *self.book.of("ask", "read")):
            if rule.covers_path(seen, self.places.original, folder=is_folder):
                return True
        return secret_name(os.path.basename(path)) and not is_folder

    def shared_tmp(self, path: Path) -> Path:
        """Where commands are confined, a path in /tmp means the sandbox's own, for file tools too."""
        places = self.places
        if not (places.scratch and path.parts[1:2] == ("tmp",) and places.is_sandbox_tmp(str(path))):
            return path
        if not self._has_sandbox():
            return path
        return Path(places.in_scratch(str(path)))

    def matches(self, rule: str, effects: Iterable[Effect], tool: str, *, subjects: Sequence[str] = ()) -> bool:
        """Whether a rule covers an action, or might once it runs. Raises UsageError if the rule is bad."""
        probe = self._unbounded()
        probe.book = copy.copy(self.book)
        probe.book.rules = [self.book.parse("ask", rule, TURN)]
        probe.book.approved = set()
        return any(concern.firm for concern in probe.judge(effects, tool, subjects=subjects).concerns)

    def for_user(self, effects: Iterable[Effect], tool: str, *, subjects: Sequence[str] = ()) -> Ruling:
        """What the user asked for needs no approval in any mode. Deny rules and the sandbox still hold."""
        probe = self._unbounded()
        probe.settings = replace(self.settings, sandbox=self.wants_sandbox)
        ruling = probe.judge(effects, tool, subjects=subjects)
        return replace(ruling, concerns=tuple(concern for concern in ruling.concerns if concern.refuses))

    def names_host(self, host: str) -> bool:
        """Whether an allow rule spells out this very host, which a wildcard or a flag does not."""
        rules = (rule for rule in self.book.of("allow", "WebFetch") if rule.specifier and "*" not in rule.specifier)
        return any(rule.covers_host(host.lower().strip("[]").rstrip(".")) for rule in rules)

    def add_read_root(self, folder: Path) -> None:
        real = os.path.realpath(folder)
        if real not in self.places.readable:
            self.places.readable.append(real)

    def allow_for_turn(self, rules: Iterable[str]) -> None:
        """They lapse when the user's turn ends. Raises UsageError if a rule is bad."""
        self.book.add("allow", rules, TURN)

    def remember(self, ruling: Ruling, *, always: bool = False) -> None:
        """Lets what the user just approved, and its like, run for the rest of the conversation or for good."""
        if always:
            self.book.add("allow", ruling.rules, SAVED)
            return
        self.book.add("allow", ruling.grants, CONVERSATION)
        self.book.approved.update(concern.key for concern in ruling.concerns if concern.key and not concern.rule)

    def _unbounded(self) -> "Gate":
        gate = copy.copy(self)
        gate._parent = None
        gate._mode = "yolo"
        return gate

    def _judge(self, *, confirming: bool = False) -> Judge:
        if confirming:
            mode = min(self.mode, "default", key=MODES.index)
        else:
            mode = self.mode
        return Judge(mode, self.settings, self.places, self.book, confirming)

    def _may_take_long(self, run: Run) -> bool:
        """Whether judging it may try the sandbox, expand a pattern, walk a folder or parse a long script."""
        from tenon.policy.analysis import analysis_of

        if (self.wants_sandbox or self.mode == "plan") and not self._has_tried_sandbox:
            return True
        if len(run.command) > QUICK_COMMAND_CHARS:
            return True
        if re.search(_MAY_LOOK_AT_MANY_FILES, run.command):
            return True
        return any(access.walk or os.path.isdir(access.path) for access in analysis_of(run).accesses)

    async def _git_settings(self, runs: Sequence[Run]) -> dict[str, dict[str, str]]:
        """They tell whether git would sign or push, which it cannot do in the sandbox."""
        found = {}
        for run in runs:
            if not self.wants_sandbox or "git" not in run.command:
                continue
            from tenon.policy.analysis import analysis_of
            from tenon.policy.confinement import folders_to_look_up

            for folder in folders_to_look_up(await asyncio.to_thread(analysis_of, run)):
                settings = await self._machine.git_settings(Path(folder))
                if settings is not None:
                    found[folder] = settings
        return found

    def _run(self, judge: Judge, run: Run, git: Mapping[str, Mapping[str, str]]) -> Ruling:
        from tenon.policy.analysis import analysis_of
        from tenon.policy.command_judge import CommandJudge, accepting_programs
        from tenon.policy.confinement import mistaken_tmp, why_outside

        if_unconfined = accepting_programs(analysis_of(run), self._is_trusted)
        if_confined = accepting_programs(if_unconfined, lambda _top: True)
        planning = judge.mode == "plan"
        available = self._has_sandbox()
        obstacle = None
        if available and judge.mode not in ("plan", "yolo"):
            obstacle = why_outside(if_confined, self.places, git)
        confined = available and not run.unsandboxed and not obstacle
        analysis = if_confined if confined else if_unconfined
        by_mode = available and judge.mode in ("plan", "auto") and not judge.confirming
        granted = by_mode or judge.granted("--allow-process")
        why_uncovered = partial(self._machine.why_uncovered, Path(self.places.root))
        concerns = list(CommandJudge(judge, run.command, analysis, granted, confined, why_uncovered).concerns())
        if planning and if_unconfined.read_only and concerns and not self.wants_sandbox:
            return Ruling(tuple(concerns))  # the sandbox would hide the very file that the user is asked about
        if available and not confined and judge.mode != "yolo":
            concerns += mistaken_tmp(analysis, self.places, meant_outside=run.unsandboxed)
        if not confined:
            concerns[:0] = self._unconfined(run, obstacle, analysis.read_only)
        return Ruling(tuple(concerns), confined, self.missing_sandbox(), read_only=planning and confined)

    def _is_trusted(self, repository: Path) -> bool:
        return Path(self.places.in_project(str(repository))) == self._trusted_repository

    def _has_sandbox(self) -> bool:
        return (self.wants_sandbox or self.mode == "plan") and not self.why_no_sandbox()

    def _unconfined(self, run: Run, obstacle: str | None, only_reads: bool) -> Iterator[Concern]:
        """Why a command may not simply run without the sandbox."""
        key = f"unsandboxed {run.command}"
        if obstacle:
            yield Concern(f"it would run outside the sandbox, as {obstacle}", key=key)
        elif self._has_sandbox():
            yield Concern("it would run outside the sandbox", key=key)
        elif self.settings.sandbox and not only_reads:
            yield Concern("the sandbox is required, and there is none", key=key)


def _concerns(judge: Judge, effect: Read | Write | Fetch | Mcp | Delegate) -> Iterator[Concern]:
    match effect:
        case Read(path):
            yield from judge.read(str(path))
        case Write(path):
            yield from judge.write(str(path))
        case Fetch(search=True):
            yield from _reach(judge, "WebSearch", "", "searches the web", "--allow-external", "WebSearch")
        case Fetch(url):
            host = host_of(url)
            rule = f"WebFetch(domain:{host})"
            yield from _reach(judge, "WebFetch", host, f"fetches from {host}", "--allow-external", rule)
        case Mcp(server, name):
            tool = f"mcp__{server}__{name}"
            yield from _reach(judge, tool, "", f"calls {name} on the MCP server {server}", "--allow-mcp", tool)
        case Delegate(agent):
            rule = f"Delegate({agent})"
            yield from _reach(judge, "Delegate", agent, f"runs the agent {agent}", "--allow-agents", rule)


def _reach(judge: Judge, tool: str, subject: str, what: str, flag: str, rule: str) -> Iterator[Concern]:
    def matches(each: Rule) -> bool:
        if tool == "WebFetch":
            return each.covers_host(subject)
        return each.covers_text(subject)

    yield from judge.restrictions(tool, matches, subject if subject else tool)
    yield from judge.reach(tool, matches, what, flag, rule)


def _resolved(folders: list[str], root: Path) -> list[str]:
    return [os.path.realpath(root / os.path.expanduser(folder)) for folder in folders if folder]
