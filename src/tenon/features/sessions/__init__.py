"""Commands that list, name, switch, copy and export conversations."""

from typing import Annotated

from msgspec import Struct

from tenon.core.arguments import FreeText
from tenon.engine import Extension, Session
from tenon.engine.commands import Output
from tenon.features.sessions.arguments import ListQueued, RemoveQueued, SessionsArgs
from tenon.store import conversations


class ResumeArgs(Struct, frozen=True):
    key: Annotated[str, FreeText("ID | NAME")] = ""


class NameArgs(Struct, frozen=True):
    name: Annotated[str, FreeText()] = ""


class ExportArgs(Struct, frozen=True):
    file: Annotated[str, FreeText(unquote=True)] = ""


def setup(api: Extension) -> None:
    api.command(
        "sessions",
        "List, show, export, delete or recover conversations",
        _sessions,
        complete=_keys,
        group="history",
        subcommand=True,
        private=True,
    )
    api.command("resume", "Go on with another conversation", _resume, complete=_keys, group="daily")
    api.command("load", "Go on with a saved conversation", _resume, complete=_keys, group="history")
    api.command("save", "Name this conversation, to load it later", _save, group="history")
    api.command("fork", "Go on in a copy of this conversation", _fork, group="history")
    api.command("clear", "Start a new conversation; this one is kept", _clear, aliases=("cls", "new"), group="daily")
    api.command("export", "Write this conversation as Markdown, or as JSON to a .json file", _export, group="history")
    api.command(
        "queue", "List the messages that wait, or take one back", _queue, anytime=True, private=True, group="work"
    )


def _keys(session: Session) -> list[str]:
    from tenon.features.sessions.switch import MAX_OFFERED

    return [found.name or found.id for found in conversations.recent(session.db, session.root, MAX_OFFERED)]


async def _sessions(session: Session, args: SessionsArgs) -> Output:
    from tenon.features.sessions.manage import sessions

    return await sessions(session, args)


async def _resume(session: Session, args: ResumeArgs) -> Output:
    from tenon.features.sessions.switch import resume

    return await resume(session, args.key)


async def _save(session: Session, args: NameArgs) -> Output:
    from tenon.features.sessions.switch import save

    return await save(session, args.name)


async def _fork(session: Session, args: NameArgs) -> Output:
    from tenon.features.sessions.switch import fork

    return await fork(session, args.name)


async def _clear(session: Session) -> Output:
    from tenon.features.sessions.switch import clear

    return await clear(session)


async def _export(session: Session, args: ExportArgs) -> Output:
    from tenon.features.sessions.manage import export

    return await export(session, args.file)


async def _queue(session: Session, args: ListQueued | RemoveQueued) -> Output:
    from tenon.features.sessions.waiting import queue

    return queue(session, args)
