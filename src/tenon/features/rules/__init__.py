"""Rule files such as AGENTS.md: the outer ones in the system prompt, and a nested one when its folder is touched.

What the model has been told is read from the conversation itself, so a rule that compaction or a rewind took away is
sent again, and one that survived a resume is not.
"""

import os
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Struct

from tenon.core.arguments import FreeText
from tenon.core.effects import Read, Run, Write, only_reads
from tenon.core.events import Shown
from tenon.core.messages import User
from tenon.core.records import Compaction
from tenon.engine import Action, Extension, Session
from tenon.engine.commands import Output
from tenon.features.rules.loader import Loader, RuleFile
from tenon.project.rule_files import RuleExplainer

MAX_PATHS_PER_COMMAND = 200
PREAMBLE = "Follow these rule files. The one nearest to a file wins, and the user's prompt beats them all."


class _Progress:
    def __init__(self) -> None:
        self.loader: Loader | None = None
        self.valid_for: tuple[int | None, Compaction] | None = None
        self.warned: set[str] = set()


class RulesArgs(Struct, frozen=True):
    path: str = "."


class InitArgs(Struct, frozen=True):
    focus: Annotated[str, FreeText()] = ""


class _Explainer:
    def explain(self, session: Session, path: str) -> Shown:
        from tenon.features.rules.commands import explain

        return explain(session, path)

    def text(self, session: Session) -> str:
        return "\n\n".join(file.text for file in Loader(session).outer())


def setup(api: Extension) -> None:
    api.on_start(_announce)
    api.context(_outer_rules)
    api.before_step(_catch_up)
    api.during_action(_follow)
    explainer: RuleExplainer = _Explainer()
    api.provide(RuleExplainer, explainer)
    api.command("rules", "Show which rule files apply to a path", _rules, anytime=True, group="context")
    api.command("init", "Study the project and write a short AGENTS.md", _init, group="context")


async def _announce(session: Session) -> None:
    loader = Loader(session)
    names = [file.name for file in loader.outer() if not file.imported_by]
    if names:
        session.badges["rules"] = ", ".join(names)
    _warn(session, loader)


async def _outer_rules(session: Session) -> str | None:
    blocks = [file.block for file in Loader(session).outer()]
    if blocks:
        return "\n".join([PREAMBLE, *blocks])
    return None


async def _catch_up(session: Session) -> None:
    _current_loader(session)


@asynccontextmanager
async def _follow(action: Action) -> AsyncIterator[None]:
    yield
    mentioned = action.kind == "tool" and only_reads(action.effects)
    if action.asked_by == "model" or mentioned:
        session = action.session
        if session.history.prefix:
            loader = _current_loader(session)
        else:
            loader = _mention_loader(session)
        _tell(session, loader, [file for path in _touched(action) for file in loader.toward(path)])


def _current_loader(session: Session) -> Loader:
    """The disk is looked at afresh once a turn, and after a compaction. The prefix is frozen, so changes are told."""
    progress = session.state(_Progress)
    now = (session.turn.start if session.turn else None, session.history.compaction)
    if progress.loader is None or progress.valid_for != now:
        progress.loader = Loader(session)
        progress.valid_for = now
        _tell(session, progress.loader, progress.loader.outer())
    return progress.loader


def _mention_loader(session: Session) -> Loader:
    """The first prompt's mentions are read before there is a system prompt, which will hold the outer rules."""
    loader = Loader(session)
    loader.outer()
    return loader


def _touched(action: Action) -> Iterator[Path]:
    for effect in action.effects:
        if isinstance(effect, Read | Write):
            yield effect.path
        elif isinstance(effect, Run):
            from tenon.policy.analysis import analysis_of

            yield action.session.workspace.shell.cwd
            named = dict.fromkeys(access.path for access in analysis_of(effect).accesses)
            yield from (Path(path) for path in list(named)[:MAX_PATHS_PER_COMMAND] if os.path.exists(path))


def _tell(session: Session, loader: Loader, files: Iterable[RuleFile]) -> None:
    new = [file for file in files if not _was_told(session, file)]
    if new:
        session.tell("\n".join([PREAMBLE, *(file.block for file in new)]))
        session.notify(f"rules added: {', '.join(file.name for file in new)}")
    _warn(session, loader)


def _was_told(session: Session, file: RuleFile) -> bool:
    history = session.history
    content = session.masked(file.block.partition(">\n")[2])
    if history.prefix and f">\n{content}" in history.prefix.system:
        return True
    messages = (*history.messages, *(session.turn.notes if session.turn else ()))
    return any(isinstance(m, User) and m.source == "tenon" and f">\n{content}" in m.text for m in messages)


def _warn(session: Session, loader: Loader) -> None:
    warned = session.top.state(_Progress).warned
    for problem in loader.problems:
        if problem not in warned:
            warned.add(problem)
            session.notify(problem, "warning")
    while loader.ignored:
        from tenon.compat.ignored import name_once

        name_once(session, *loader.ignored.popitem())


async def _rules(session: Session, args: RulesArgs) -> Output:
    return _Explainer().explain(session, args.path)


async def _init(session: Session, args: InitArgs) -> None:
    from tenon.features.rules.commands import init

    await init(session, args.focus)
