"""The start of the system prompt: how to work, and on what machine and branch."""

import os
import time
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import TenonError
from tenon.core.messages import User
from tenon.core.text import one_line, plural, readable_text
from tenon.engine import Draft, Extension, Session
from tenon.policy.git_config import configured_program
from tenon.workspace.bash import find_bash, is_old
from tenon.workspace.process import run_git

GIT_SECONDS = 0.5
"""In a tree so large that git needs longer, the model is told only the branch."""
MAX_INDEX_BYTES = 1_000_000
"""So it is at once where git's index shows some 10,000 files or more."""


class InstructionSettings(Struct, frozen=True):
    append_system_prompt: str = ""


def setup(api: Extension) -> None:
    api.settings(InstructionSettings)
    api.flag("--append-system-prompt", "add this to the system prompt", metavar="TEXT")
    api.context(instructions)
    api.context(_appended)
    api.on_prompt(_append_later)


async def _appended(session: Session) -> str:
    return session.config.read(InstructionSettings).append_system_prompt.strip()


async def _append_later(session: Session, draft: Draft) -> None:
    """A conversation's system prompt never changes, so one that goes on is given the text as a note."""
    history = session.history
    text = session.masked(await _appended(session))
    if not text or not history.prefix or draft.steer or text in history.prefix.system:
        return
    note = f"The user adds to your instructions:\n{text}"
    if not any(isinstance(message, User) and message.text == note for message in history.messages):
        session.tell(note)


async def instructions(session: Session) -> str:
    system = os.uname()
    return (
        f"{Path(__file__).with_name('system.md').read_text('utf-8')}\n"
        f"Project: {session.root}\n"
        f"System: {system.sysname} {system.machine}, {_shell(system.sysname)}, {time.strftime('%Y-%m-%d')}\n"
        f"Git: {await _git_state(session.root)}"
    ) + (f"\nVerify command: {verify}" if (verify := session.settings.verify) else "")


def _shell(system: str) -> str:
    bash = find_bash() if system == "Darwin" else None
    return "bash 3.2" if bash and is_old(bash) else "bash"


async def _git_state(root: Path) -> str:
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return "not a repository"
    try:
        index = top / ".git" / "index"
        status = None
        is_large = index.is_file() and index.stat().st_size > MAX_INDEX_BYTES
        if not is_large and not configured_program(str(root)):  # `git status` would run that program
            words = ("--no-optional-locks", "status", "--porcelain", "--branch", ".")
            status = await run_git(root, *words, timeout=GIT_SECONDS)
        if status is None or status.timed_out:
            branch = await run_git(root, "branch", "--show-current", timeout=GIT_SECONDS)
            return one_line(readable_text(branch.stdout)) or "unknown"
    except (TenonError, OSError):
        return "not available"
    if status.exit:
        return "not available"
    head, *changes = readable_text(status.stdout).splitlines()
    return f"{one_line(head.removeprefix('## '))}, {plural(len(changes), 'uncommitted change')}"
