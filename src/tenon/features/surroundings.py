"""What the model is told of its mode, and of what changed while it was not at work. The prefix stays as it is."""

import os
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tenon.core.messages import Entry
from tenon.core.text import at_most
from tenon.engine import Draft, Extension, Session, Turn
from tenon.policy.settings import Mode
from tenon.workspace.files import MAX_FILE_BYTES, Seen, version_of
from tenon.workspace.shell import ShellSettings

MAX_WATCHED_FILES = 100
"""Those that the model read or wrote last."""
MAX_NAMED_FILES = 20
_MODES: dict[Mode, str] = {
    "plan": "nothing may be changed",
    "default": "edits, and commands that do more than read, need approval",
    "auto-edit": "edits run; commands that do more than read or move files need approval",
    "auto": "edits and commands run",
    "yolo": "edits and commands run",
}


class Surroundings(Entry, frozen=True, tag="surroundings"):
    """How things stood when a turn ended."""

    date: str
    branch: str
    folder: str
    mode: str
    files: dict[str, int]
    """The time of each watched file's last change, or 0 if it was gone."""


def setup(api: Extension) -> None:
    api.context(_opening)
    api.on_prompt(_tell_changes)
    api.after_turn(_note)


async def _opening(session: Session) -> str:
    seconds = session.config.read(ShellSettings).shell_timeout
    return f"{_mode(session)} A command without a timeout becomes a background job after {seconds:g} s."


def _mode(session: Session) -> str:
    mode = session.gate.mode
    alone = "" if session.channel.interactive else " Nobody is here to approve or to answer."
    return f"Mode: {mode} ({_MODES[mode]}).{alone}"


async def _note(turn: Turn) -> None:
    session = turn.session
    if turn.steps and not session.parent:
        now = _look(session, list(_versions_seen(session)))
        last = session.log.last(Surroundings)
        if not last or last.entry != now:
            session.log.append(now)


async def _tell_changes(session: Session, draft: Draft) -> None:
    last = None if draft.steer or session.parent else session.log.last(Surroundings)
    if not last:
        return
    then = last.entry
    now = _look(session, list(then.files))
    news = []
    if now.date != then.date:
        news.append(f"Today is {now.date}.")
    if now.branch != then.branch:
        news.append(f"Git is now on {now.branch or 'no repository'}.")
    if now.folder != then.folder:
        news.append(f"The shell is now in {now.folder}.")
    if now.mode != then.mode and "plan" not in (now.mode, then.mode):  # plan mode has notes of its own
        news.append(_mode(session))
    changed = _changed_files(session, [path for path, stamp in now.files.items() if stamp != then.files[path]])
    if changed:
        news.append(f"These files have changed since your last turn: {', '.join(at_most(changed, MAX_NAMED_FILES))}.")
    if news:
        session.tell(" ".join(news))


def _look(session: Session, paths: list[str]) -> Surroundings:
    files = dict.fromkeys(paths, 0)
    for path in paths:
        with suppress(OSError):
            files[path] = os.stat(path).st_ctime_ns
    folder = str(session.workspace.shell.cwd)
    return Surroundings(time.strftime("%Y-%m-%d"), _branch(session.root), folder, session.gate.mode, files)


def _versions_seen(session: Session) -> dict[str, str]:
    versions: dict[str, str] = {}
    for _, _, seen in islice(session.log.read(Seen, backwards=True), 10 * MAX_WATCHED_FILES):
        if len(versions) < MAX_WATCHED_FILES:
            versions.setdefault(seen.path, seen.version)
    return versions


def _changed_files(session: Session, touched: list[str]) -> list[str]:
    """A file that was only saved again is as the model knows it."""
    versions = _versions_seen(session) if touched else {}
    names = []
    for path in map(Path, touched):
        name = session.workspace.files.name(path)
        try:
            is_small = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
            if not (is_small and version_of(path.read_bytes()) == versions.get(str(path))):
                names.append(name if path.exists() else f"{name} (deleted)")
        except OSError:
            names.append(name)
    return names


def _branch(root: Path) -> str:
    from tenon.project.head import head_of

    head = head_of(root)
    if head.commit:
        return "a detached HEAD"
    return head.branch
