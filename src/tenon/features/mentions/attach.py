"""Turns mentions into attachments. Each is an action that the user asked for: it needs no approval, and obeys rules."""

import os
from pathlib import Path

from msgspec import Struct

from tenon.core.effects import Read
from tenon.core.errors import ToolError, UsageError
from tenon.core.messages import Attachment
from tenon.core.tools import Outcome
from tenon.engine import Action, Draft, Session, perform
from tenon.engine.direct import run_command
from tenon.engine.extension import Mention
from tenon.features.mentions.syntax import CommandMention, Mentioned, find_mentions, without_punctuation
from tenon.workspace.files import Seen
from tenon.workspace.reading import FileView, view_path

MAX_MENTIONS = 50


class _Served(Struct, frozen=True):
    """A mention that another extension serves, such as a web address."""

    word: str
    attach: Mention


async def attach_all(session: Session, draft: Draft) -> list[Seen]:
    """One that cannot be attached is reported to both the user and the model, and the prompt still goes."""
    seen = []
    for wanted in _resolve(session, draft.text):
        label = _label(session, wanted)
        try:
            if isinstance(wanted, str):
                draft.parts.append(Attachment(label, await _output(session, wanted), untrusted=True))
                continue
            if isinstance(wanted, _Served):
                draft.parts += await wanted.attach(session, wanted.word)
                continue
            view = await _view(session, wanted, label)
        except (ToolError, OSError) as error:
            session.notify(f"{label} was not attached: {error}", "warning")
            draft.parts.append(Attachment(f"{label} (not attached)", str(error)))
            continue
        if view.partial and not wanted.lines:
            session.notify(f"{label} is too long to attach whole; the model gets {view.summary}, and can read on")
        whole_file = view.seen and not view.partial and wanted.first == 1
        draft.parts += [Attachment(label, view.text, label if whole_file else None), *view.images]
        seen += [view.seen] if view.seen else []
    return seen


def _resolve(session: Session, text: str) -> list[Mentioned | _Served | str]:
    """The commands, and the places that exist, each once and in order."""
    wanted: dict[Mentioned | _Served | str, None] = {}
    resolve = session.workspace.resolve_typed
    for mention in find_mentions(text):
        if isinstance(mention, CommandMention):
            if not mention.command or not mention.command.strip():
                raise UsageError('@cmd: needs a command between two quotes, as in @cmd:"git diff"')
            wanted[mention.command] = None
        elif place := next((each for each in mention.readings if os.path.exists(resolve(each.path))), None):
            name = session.workspace.files.name(resolve(place.path))
            wanted[Mentioned(name, place.first, place.lines)] = None
        elif served := _served(session, without_punctuation(mention.readings[0].path)):
            wanted[served] = None
        if len(wanted) > MAX_MENTIONS:
            raise UsageError(f"a prompt can attach at most {MAX_MENTIONS} mentions; mention their folder instead")
    return list(wanted)


def _served(session: Session, word: str) -> _Served | None:
    known = session.registry.mentions.items()
    return next((_Served(word, attach) for prefix, attach in known if word.lower().startswith(prefix)), None)


def _label(session: Session, wanted: Mentioned | _Served | str) -> str:
    if isinstance(wanted, _Served):
        return wanted.word
    if isinstance(wanted, str):
        return f"$ {wanted}"
    if os.path.isdir(_path_of(session, wanted)):
        return f"{wanted.path}/"
    if wanted.lines:
        return f"{wanted.path}:{wanted.first}-{wanted.first + wanted.lines - 1}"
    return wanted.path


def _path_of(session: Session, place: Mentioned) -> Path:
    return session.workspace.resolve_typed(str(session.root / place.path))


async def _view(session: Session, place: Mentioned, label: str) -> FileView:
    path = _path_of(session, place)
    views = []

    async def read() -> Outcome:
        views.append(await view_path(session.workspace.files, path, place.first, place.lines, session.result_limit))
        return Outcome(views[0].text, summary=views[0].summary)

    action = Action(session, "read", label, [Read(path)], args={"path": place.path}, asked_by="user", kind="tool")
    outcome = await perform(action, read)
    if not views:
        raise ToolError(outcome.text)
    return views[0]


async def _output(session: Session, command: str) -> str:
    outcome = await run_command(session, command, asked_by="user", isolated=False)
    return outcome.text
