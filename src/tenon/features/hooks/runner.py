"""Running the hooks of one event: side by side, each with the event as JSON on its input."""

import asyncio
import shlex
import tempfile
import time
from collections.abc import Coroutine, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tenon.compat.hooks import Hook
from tenon.core.effects import Unknown
from tenon.core.errors import TenonError
from tenon.core.events import Progress
from tenon.core.text import encode_json
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.features.hooks.declared import declared_hooks
from tenon.features.hooks.listing import record
from tenon.features.hooks.replies import MAX_OUTPUT_BYTES, Reply, combine, interpret
from tenon.features.hooks.transcript import write_transcript
from tenon.workspace.bash import find_bash
from tenon.workspace.process import run_program

MAX_BACKGROUND = 32
GRACE_SECONDS = 2
"""How long hooks in the background may hold up Tenon's exit."""

_MODES = {"auto-edit": "acceptEdits", "yolo": "bypassPermissions"}


class _Spent(list[Hook]):
    """The hooks marked `once` that have run well in this conversation."""


class HookRunner:
    def __init__(self, hooks: list[Hook]) -> None:
        self._hooks = hooks
        self._background: set[asyncio.Task[Any]] = set()
        self._rewaking: set[asyncio.Task[Any]] = set()
        self._wake_calls: list[str] = []
        """What `asyncRewake` hooks have to say, and the model has not heard."""

    def select(self, session: Session, event: str, *names: str) -> list[Hook]:
        """An event that has no `names` to match ignores matchers."""
        spent = session.top.state(_Spent)
        hooks = [hook for hook in (*self._hooks, *declared_hooks(session)) if hook.event == event]
        usable = [hook for hook in hooks if not hook.unsupported and hook not in spent]
        return [hook for hook in usable if not names or hook.matches(names)]

    async def run(self, session: Session, hooks: Sequence[Hook], /, **fields: Any) -> Reply:
        """A command that is listed twice runs once."""
        if not hooks:
            return Reply()
        stdin = self._input(session, hooks[0].event, fields)
        unique = {(hook.command, *sorted(hook.source.variables.values())): hook for hook in hooks}
        waited = []
        for hook in unique.values():
            if hook.handler.rewake:
                self.later(session, self._run_and_wake(session, hook, stdin), rewakes=True)
            elif hook.handler.background:
                self.later(session, self._run_and_tell(session, hook, stdin))
            else:
                waited.append(self._run_one(session, hook, stdin))
        return combine(await asyncio.gather(*waited))

    async def run_as_work(self, session: Session, hooks: Sequence[Hook], /, **fields: Any) -> Reply:
        """Like `run`, but undo and the receipt see what the hooks change, as a formatter does."""
        if not hooks or session.gate.mode == "plan":
            return await self.run(session, hooks, **fields)
        replies = []

        async def work() -> Outcome:
            replies.append(await self.run(session, hooks, **fields))
            return Outcome("")

        await perform(Action(session, "hook", hooks[0].event, [Unknown("hook")], "hook", asked_by="user"), work)
        return combine(replies)

    def later(self, session: Session, work: Coroutine[Any, Any, Any], *, rewakes: bool = False) -> None:
        if len(self._background) >= MAX_BACKGROUND:
            work.close()
            cause = f"{MAX_BACKGROUND} are still running in the background"
            session.notify(f"a hook was skipped, because {cause}", "warning")
            return
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        if rewakes:
            self._rewaking.add(task)
            task.add_done_callback(self._rewaking.discard)

    def take_wake_calls(self) -> str:
        calls = "\n".join(self._wake_calls)
        self._wake_calls.clear()
        return calls

    async def wait_for_rewaking(self, session: Session) -> None:
        """A turn does not end while a hook may yet send the model back."""
        if self._rewaking:
            session.emit(Progress("waiting for a hook in the background"))
            await asyncio.wait(list(self._rewaking))

    def transcript(self, session: Session) -> str:
        return str(write_transcript(session, Path(self._scratch.name)))

    async def export_variables(self, session: Session) -> None:
        """Give the shell what SessionStart hooks wrote to `$CLAUDE_ENV_FILE`."""
        if self._env_file.exists():
            done = await session.workspace.shell.run(f". {shlex.quote(str(self._env_file))}")
            self._env_file.unlink()
            if done.ran.exit != 0:
                session.notify(f"what a hook wrote to $CLAUDE_ENV_FILE failed: {done.text}", "warning")

    async def close(self) -> None:
        tasks = list(self._background)
        if tasks:
            await asyncio.wait(tasks, timeout=GRACE_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        self._scratch.cleanup()

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="tenon-hooks-", ignore_cleanup_errors=True)

    @property
    def _env_file(self) -> Path:
        return Path(self._scratch.name, "environment.sh")

    def _input(self, session: Session, event: str, fields: dict[str, Any]) -> bytes:
        common = {
            "session_id": session.top.id,
            "transcript_path": self.transcript(session.top),
            "cwd": str(session.workspace.shell.cwd),
            "permission_mode": _MODES.get(session.gate.mode, session.gate.mode),
            "hook_event_name": event,
        }
        if session.parent:
            common["agent_id"] = session.id
            common["agent_type"] = session.role.name
        return encode_json(session.masked(common | fields))

    async def _run_and_tell(self, session: Session, hook: Hook, stdin: bytes) -> None:
        """It comes too late to decide anything, so the model only hears of it."""
        reply = await self._run_one(session, hook, stdin)
        if reply.feedback:
            session.top.tell(f"From {hook.label}:\n{reply.feedback}")

    async def _run_and_wake(self, session: Session, hook: Hook, stdin: bytes) -> None:
        reply = await self._run_one(session, hook, stdin)
        if reply.blocks:
            self._wake_calls.append(reply.feedback)
        elif reply.feedback:
            session.top.tell(f"From {hook.label}:\n{reply.feedback}")

    async def _run_one(self, session: Session, hook: Hook, stdin: bytes) -> Reply:
        began = time.monotonic()
        env = session.workspace.shell.environment | hook.source.variables
        if hook.event == "SessionStart":
            env["CLAUDE_ENV_FILE"] = str(self._env_file)
        # A guard that is given by a relative path must still be found after the model's `cd`.
        if hook.source.folder == session.top.root:
            folder = session.root
        else:
            folder = hook.source.folder
        if hook.handler.status_message:
            session.emit(Progress(hook.handler.status_message))
        try:
            done = await run_program(
                _argv(hook), cwd=folder, env=env, stdin=stdin, timeout=hook.seconds, max_bytes=MAX_OUTPUT_BYTES
            )
            reply = interpret(hook, done)
        except TenonError as error:
            reply = Reply(fault=str(error))

        record(session, hook, reply.summary, time.monotonic() - began)
        if hook.handler.once and not (reply.fault or reply.blocks):
            session.top.state(_Spent).append(hook)
        if reply.fault:
            session.notify(f"{hook.label} failed: {reply.fault}", "warning")
        if reply.message:
            session.notify(reply.message)
        return reply


def _argv(hook: Hook) -> list[str]:
    handler = hook.handler
    if handler.args is None:
        bash = find_bash()
        return [bash if bash else "/bin/sh", "-c", handler.command]
    argv = [handler.command, *handler.args]
    for name, value in hook.source.variables.items():
        argv = [word.replace(f"${{{name}}}", value) for word in argv]
    return argv
