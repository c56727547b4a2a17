"""A shell that feels persistent and cannot be broken.

Every command gets a bash of its own. Only the folder and the exported variables are carried to the next one.
"""

import asyncio
import os
import shlex
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from tenon.core.details import Ran
from tenon.core.errors import ToolError
from tenon.core.text import one_line, printable
from tenon.core.tools import Outcome
from tenon.workspace.bash import find_bash
from tenon.workspace.child import Launch, Pipe, Process
from tenon.workspace.environment import distrust, withhold, without_keys
from tenon.workspace.jobs import Job, Jobs
from tenon.workspace.output import CommandOutput
from tenon.workspace.process import UNATTENDED
from tenon.workspace.running import Confinement, Running, name_status
from tenon.workspace.sandbox.view import Outside, Site, View
from tenon.workspace.saved_output import SavedOutputs, prints_from_git
from tenon.workspace.steps import Traced
from tenon.workspace.variables import NEVER_CARRIED, Changes, State, applied, difference, steers_programs

if TYPE_CHECKING:
    from tenon.workspace.sandbox.base import Sandbox
    from tenon.workspace.withheld import WithheldVersions

MAX_SECONDS = 24 * 3600
JOB_SECONDS = 8 * 3600


class ShellSettings(Struct, frozen=True):
    shell_timeout: Annotated[float, Meta(gt=0, le=MAX_SECONDS)] = 120
    max_jobs: Annotated[int, Meta(ge=1, le=32)] = 4
    write_roots: list[str] = []


class Finished(Struct, frozen=True):
    text: str
    """For the model: the output, then in brackets the exit status if it is not 0 and whatever else it should know."""
    ran: Ran
    summary: str = ""
    """A few words for the screen."""
    job: int | None = None
    """Its id, if it goes on in the background."""
    note_lines: int = 0

    @property
    def outcome(self) -> Outcome:
        if self.ran.exit == 0 or self.job:
            return Outcome(self.text, "ok", self.summary, self.ran, note_lines=self.note_lines)
        return Outcome(self.text, "error", self.summary, self.ran, note_lines=self.note_lines)


class Shell:
    def __init__(
        self, root: Path, home: Path, settings: ShellSettings, hidden_env: frozenset[str], outputs: SavedOutputs
    ) -> None:
        self.root = self.cwd = root
        self.jobs = Jobs(settings.max_jobs)
        self.variables: dict[str, str] = {}
        """These replace Tenon's own for every command, as a copy of the project needs."""
        self._scratch = Path(os.path.realpath(home), "sandbox", os.urandom(6).hex())
        self.outside = Outside(root, self._scratch / "tmp")
        """A subagent's shell is given its parent's."""
        self.on_obstacle: Callable[[str], None] = lambda _words: None
        """Told of what the sandbox stopped, for the user's sake."""
        self._home = home
        self._outputs = outputs
        self._settings = settings
        withhold(hidden_env)
        distrust([root, *(root / os.path.expanduser(path) for path in settings.write_roots)])
        self._exported: Changes = {}
        self._exported_in_sandbox: Changes = {}  # never seen by a command outside it
        self._sandbox: Sandbox | None = None
        self._opening = asyncio.Lock()
        self._leave: asyncio.Future[None] | None = None

    @property
    def environment(self) -> dict[str, str]:
        """What a command starts from: Tenon's own variables, without the providers' keys under any name."""
        dropped = NEVER_CARRIED - {"SHLVL"}
        kept = {name: value for name, value in without_keys(os.environ).items() if name not in dropped}
        return {"PYTHONUNBUFFERED": "1", **kept, **self.variables, **UNATTENDED}

    @property
    def carried(self) -> Changes:
        """What earlier commands exported."""
        return self._exported | self._exported_in_sandbox

    @property
    def tainted(self) -> bool:
        """Whether a carried variable, such as PATH, may make a command that looks read-only run other code."""
        changes = [*self._exported.items(), *self._exported_in_sandbox.items()]
        return any(steers_programs(name) and value != self.environment.get(name) for name, value in changes)

    async def run(
        self,
        command: str,
        *,
        timeout: float | None = None,
        on_output: Callable[[str], None] | None = None,
        on_interrupt: Callable[[str], None] = lambda _output: None,
        sandbox: View | None = None,
        isolated: bool = False,
        folder: Path | None = None,
        limit: int = 30_000,
        more: Mapping[str, str] = MappingProxyType({}),
    ) -> Finished:
        """Run a command to its end or its deadline, in the sandbox if it is given a view of it.

        `isolated` starts afresh, and carries nothing over. With `folder` it starts there, and carries nothing over.
        Any other command becomes a job if the user says so, or if it has no `timeout` and outlasts the default.
        `more` holds variables for this command alone.
        """
        seconds = min(timeout or self._settings.shell_timeout, MAX_SECONDS)
        await self._learn_withheld(command, folder, isolated)
        confinement, env = await self._prepare(command, sandbox, isolated)
        env |= more
        cwd = folder or (self.root if isolated else self._working_folder(confinement))
        carries_over = not (isolated or folder)
        running = self._launch(command, cwd, env, confinement, on_output)
        try:
            status, sent_away = await self._wait(running, seconds, may_leave=carries_over)
            took = time.monotonic() - running.started
            survivors = {} if status is None else await running.child.survivors()
        except BaseException:
            running.hide()
            await running.end()
            await running.settle()
            on_interrupt(running.unread(limit))
            raise
        if status is None and carries_over and (sent_away or not timeout) and not self.jobs.full:
            return self._as_job(running, "the user sent it to the background" if sent_away else "", limit)
        traced = running.traced()
        notes = [name_status(status)] if status else []
        if status is None:
            notes.append(f"timed out after {seconds:g} s and was ended; give a longer timeout, or use background")
            await running.end()
        elif carries_over:
            notes += self._carry(running.state(), cwd, env, confinement)
        if survivors:
            notes.append(await self._adopt(running, survivors, keep=carries_over))
        else:
            running.release()
        await running.settle()
        output = running.unread(limit)
        running.hide()
        obstacles = running.obstacles(output, traced)
        if not (sandbox and sandbox.stand_in):
            for obstacle in obstacles:
                self.on_obstacle(obstacle)
        text = with_notes(output, notes + running.remarks(traced) + obstacles)
        ran = Ran(command, status, round(took, 3), traced.steps, traced.began)
        return Finished(text, ran, _summary(ran, traced), note_lines=note_lines(text, output))

    def send_to_background(self) -> bool:
        """Make a job of the command that is running. False if there is none, or no room for another job."""
        if self._leave is None or self._leave.done() or self.jobs.full:
            return False
        self._leave.set_result(None)
        return True

    async def _wait(self, running: Running, seconds: float, *, may_leave: bool) -> tuple[int | None, bool]:
        """Its status, and whether the user sent it to the background first."""
        leave = asyncio.get_running_loop().create_future()
        if may_leave:
            self._leave = leave
        try:
            return await running.wait(seconds, leave), leave.done()
        finally:
            leave.cancel()

    def _as_job(self, running: Running, why: str, limit: int) -> Finished:
        took = time.monotonic() - running.started
        running.hide()
        job = self.jobs.add(running, JOB_SECONDS)
        note = f"{why or f'still running after {took:.0f} s'}, so it goes on as job {job.id}. You are told when it ends"
        note += f'; use("job", {{"id": {job.id}, "wait": 600}}) waits for that, and "stop": true ends it'
        ran = Ran(running.command, None, round(took, 3))
        output = running.unread(limit)
        text = with_notes(output, [note])
        return Finished(text, ran, f"now job {job.id}", job.id, note_lines(text, output))

    async def start(
        self, command: str, *, timeout: float | None = None, sandbox: View | None = None, tty: bool = False
    ) -> Job:
        """Run a command in the background. It starts from the carried folder and variables, and changes neither."""
        await self._learn_withheld(command, None, isolated=False)
        confinement, env = await self._prepare(command, sandbox, isolated=False)
        if self.jobs.full:
            busy = "; ".join(f"{job.id}: {one_line(job.command, 40)}" for job in self.jobs.running())
            raise ToolError(f"No more than {self.jobs.limit} jobs run at once (max_jobs). Stop one first. {busy}")
        running = self._launch(command, self._working_folder(confinement), env, confinement, None, tty=tty)
        return self.jobs.add(running, min(timeout or JOB_SECONDS, MAX_SECONDS))

    async def serve(
        self, argv: Sequence[str], receive: Callable[[bytes], None], *, sandbox: View | None
    ) -> tuple[Process, Pipe]:
        """Start a program that Tenon itself talks to, on its input and output. It reaches no host from the sandbox."""
        confinement, env = await self._prepare(shlex.join(argv), sandbox, isolated=True)
        ours, theirs = socket.socketpair()
        pipe = Pipe(receive, (ours.detach(), theirs.detach()))
        launch = Launch([self._bash, "--norc", "-c", 'exec "$@" 2>/dev/null', "bash", *argv], self.root, env, pipe)
        if confinement is None:
            return launch.start(), pipe
        confinement.conduct.may_ask = False
        return confinement.sandbox.start(launch, confinement.view, confinement.conduct), pipe

    async def close(self) -> None:
        await self.jobs.close()
        sandbox = self._sandbox
        self._sandbox = None
        if sandbox:
            await sandbox.close()
        elif self._scratch.exists():  # A file tool has written to /tmp.
            from tenon.workspace.sandbox.scratch import remove

            remove(self._scratch)

    async def _learn_withheld(self, command: str, folder: Path | None, isolated: bool) -> None:
        """Learn what this command could print of the files that may not be read."""
        if prints_from_git(command):
            await self._withheld.learn(command, folder or (self.root if isolated else self.cwd))

    @cached_property
    def _withheld(self) -> "WithheldVersions":
        from tenon.workspace.withheld import WithheldVersions

        return WithheldVersions(self._outputs.secrets.source, self._outputs.withheld_lines)

    async def _prepare(
        self, command: str, view: View | None, isolated: bool
    ) -> tuple[Confinement | None, dict[str, str]]:
        """The sandbox, if there is to be one, and the command's variables. Start it with no await after this."""
        if view is None:
            return None, self.environment if isolated else applied(self.environment, self._exported)
        from tenon.workspace.sandbox.conduct import Conduct
        from tenon.workspace.sandbox.layout import without_secrets

        try:
            sandbox = await self._open_sandbox()
            variables = await sandbox.prepare(view)
        except OSError as error:
            raise ToolError(f"The command was not run, because the sandbox could not start: {error}") from None
        env = without_secrets(self.environment) | dict(variables)
        if not isolated:
            env = applied(env, self._exported, self._exported_in_sandbox)
        conduct = Conduct(command, read_only=view.read_only, may_ask=view.stand_in is None)
        return Confinement(sandbox, view, conduct), env

    async def _open_sandbox(self) -> "Sandbox":
        from tenon.workspace.sandbox.opening import open_sandbox

        async with self._opening:
            if not self._sandbox:
                writable = [self.root / os.path.expanduser(path) for path in self._settings.write_roots]
                site = Site(self.root.resolve(), self._home, self._scratch, writable, self.outside)
                self._sandbox = await asyncio.to_thread(open_sandbox, site)
            return self._sandbox

    def _working_folder(self, confinement: Confinement | None) -> Path:
        cwd = self.cwd
        gone = not (os.path.isdir(cwd) and os.access(cwd, os.X_OK))
        if gone or (confinement and not confinement.sandbox.shares(cwd)):
            self.cwd = self.root
            why = "no longer exists" if gone else "is hidden from the sandbox"
            raise ToolError(f"The command was not run: the folder {cwd} {why}. The shell is back in {self.root}.")
        return cwd

    def _launch(
        self,
        command: str,
        cwd: Path,
        env: dict[str, str],
        confinement: Confinement | None,
        on_output: Callable[[str], None] | None,
        *,
        tty: bool = False,
    ) -> Running:
        output = CommandOutput(self._outputs, cwd, command)
        if tty:
            env = env | {"TERM": "dumb"}
        return Running(self._bash, command, cwd, env, output, confinement, on_output, tty=tty)

    @cached_property
    def _bash(self) -> str:
        bash = find_bash(outside=self.root)
        if not bash:
            raise ToolError("bash is not on PATH, so no command can run. Install it and start Tenon again.")
        return bash

    def _carry(self, state: State | None, cwd: Path, env: dict[str, str], confinement: Confinement | None) -> list[str]:
        if state is None:
            return []
        sandbox = confinement.sandbox if confinement else None
        changes = difference(env, state.exported)
        if sandbox:
            self._exported_in_sandbox |= changes
        else:
            self._exported |= changes
            for name in changes:
                self._exported_in_sandbox.pop(name, None)
        moved_to = Path(state.cwd)
        if moved_to == cwd:
            return []
        if sandbox and not sandbox.shares(moved_to):
            return [f"{moved_to} is private to the sandbox, so the next command starts in {self.cwd} again"]
        self.cwd = moved_to
        return [f"now in {moved_to}"]

    async def _adopt(self, running: Running, survivors: dict[int, str], *, keep: bool) -> str:
        names = ", ".join(sorted(set(survivors.values()))[:5])
        if keep and not self.jobs.full:
            return f"still running as job {self.jobs.add(running, JOB_SECONDS).id}: {names}"
        await running.end()
        return f"ended what was left running ({names})" + (f", as {self.jobs.limit} jobs run already" if keep else "")


def _summary(ran: Ran, traced: Traced) -> str:
    if ran.exit is None:
        return "timed out"
    failed = traced.hidden[-1] if traced.hidden else ran.concealed_failure
    if ran.exit == 0 and failed:
        return f"{one_line(printable(failed.command), 40)} exited {failed.exit}"
    return name_status(ran.exit)


def with_notes(output: str, notes: list[str]) -> str:
    lines = [output.rstrip("\n") if output.strip() else "", *(f"[{printable(note)}]" for note in notes)]
    return "\n".join(filter(None, lines)) or "[no output]"


def note_lines(text: str, output: str) -> int:
    """How many lines `with_notes` added to `output` to make `text`."""
    lines = text.count("\n") + 1
    if not output.strip():
        return lines
    return lines - output.rstrip("\n").count("\n") - 1
