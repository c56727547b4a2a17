"""`--worktree`: run a frontend in a git worktree, and ask afterwards what should become of it."""

import asyncio
import fcntl
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from tenon.config.flags import Invocation
from tenon.config.settings import tenon_home
from tenon.core.errors import TenonError
from tenon.core.events import Choice, Question
from tenon.core.text import name_some, plural, printable
from tenon.frontends.common.plain_questions import ASK_AGAIN, read_answer, wording
from tenon.policy.layout import repository_of
from tenon.project.worktrees import Unsaved, Worktree


def run_in_worktree(frontend: Callable[[Invocation], int], invocation: Invocation) -> int:
    options = invocation.options
    start = (options.cwd or Path()).expanduser().resolve()
    worktree = Worktree.named(options.worktree or "", start, tenon_home())
    worktree.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (worktree.path.parent / f".{worktree.path.name}.lock").open("a") as in_use:
        fcntl.flock(in_use, fcntl.LOCK_SH)
        if not (worktree.path / ".git").exists():
            copied = asyncio.run(worktree.make())
            copies = f", with a copy of {name_some(copied)}" if copied else ""
            _say(f"Made the worktree {worktree.path} on the branch {worktree.name}{copies}.")
        folder = worktree.path / start.relative_to(repository_of(start) or start)
        folder.mkdir(parents=True, exist_ok=True)
        status = frontend(replace(invocation, options=replace(options, cwd=folder)))
        attended = invocation.subcommand in (None, "resume") and not invocation.headless and os.isatty(0)
        if attended and status == 0 and _is_only_user(in_use):
            _leave(worktree)
    return status


def _is_only_user(in_use: IO[str]) -> bool:
    try:
        fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _leave(worktree: Worktree) -> None:
    unsaved = asyncio.run(worktree.unsaved())
    choices = [Choice("keep", "Keep it")]
    if unsaved.changed:
        choices.append(Choice("merge", f"Commit its changes, and merge it into {worktree.checkout}"))
    elif unsaved.commits:
        choices.append(Choice("merge", f"Merge it into {worktree.checkout}"))
    choices.append(Choice("remove", "Remove it"))
    choice = _ask(f"The worktree {worktree.name} has {_holdings(unsaved)}.", choices)
    if choice == "merge":
        try:
            asyncio.run(worktree.merge())
        except TenonError as error:
            _say(f"It was not merged, and the checkout is as it was: {error}")
            choice = "keep"
        else:
            _say(f"Merged {worktree.name}.")
            unsaved = asyncio.run(worktree.unsaved())
    if choice != "keep" and _may_discard(unsaved):
        holder = asyncio.run(worktree.remove())
        branch = f" Its commits stay on the branch {holder}." if unsaved.commits else ""
        _say(f"Removed the worktree.{branch}")
    else:
        _say(f"Kept {worktree.path}. `tenon --worktree {worktree.name} -c` goes on there.")


def _holdings(unsaved: Unsaved) -> str:
    parts = []
    if unsaved.commits:
        parts.append(plural(unsaved.commits, "new commit"))
    if unsaved.changed:
        parts.append(f"uncommitted changes to {name_some(unsaved.changed)}")
    if unsaved.ignored:
        parts.append(f"its own {name_some(unsaved.ignored)}, which git ignores")
    return "; ".join(parts) or "nothing that the checkout lacks"


def _may_discard(unsaved: Unsaved) -> bool:
    lost = [*unsaved.changed, *unsaved.ignored]
    if not lost:
        return True
    choices = [Choice("keep", "Keep the worktree"), Choice("discard", "Remove it all the same")]
    return _ask(f"Removing it loses {name_some(lost, 20)}, with no undo.", choices) == "discard"


def _ask(text: str, choices: list[Choice]) -> str:
    """Enter, Ctrl+C and Ctrl+D all keep it."""
    question = Question("choice", text, choices, default="keep")
    _say(f"\n{wording(replace(question, default=''))}\nType a number. Enter alone keeps it.")
    while True:
        try:
            answer = read_answer(question, input("> "))
        except (EOFError, KeyboardInterrupt):
            return "keep"
        if answer and answer.choice:
            return answer.choice
        _say(ASK_AGAIN)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
