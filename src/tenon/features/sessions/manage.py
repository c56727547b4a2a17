"""`tenon sessions`."""

import os
from pathlib import Path

from tenon.core.details import Markdown, Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.engine.direct import create_file
from tenon.engine.history import History
from tenon.features.sessions.arguments import DeleteSessions, ExportSession, ListSessions, RecoverSessions, SessionsArgs
from tenon.store import conversations
from tenon.store.conversations import Conversation
from tenon.store.log import Log
from tenon.transcript import export as transcript


async def sessions(session: Session, args: SessionsArgs) -> Output:
    if isinstance(args, ListSessions):
        return _list(session, None if args.all else session.root, args.limit)
    if isinstance(args, DeleteSessions):
        return _delete(session, _find(session, args.ids))
    if isinstance(args, RecoverSessions):
        return _recover(session, _find(session, args.ids) or conversations.unfinished(session.db))
    log = Log(session.db, conversations.find(session.db, session.root, args.id))
    if isinstance(args, ExportSession) and args.file:
        return await _write(session, log, Path(args.file).expanduser(), args.format)
    if args.format == "json":
        return Shown(Plain(transcript.as_json(log)), transcript.as_data(log))
    return Shown(Markdown(transcript.as_markdown(log)), transcript.as_data(log))


async def export(session: Session, file: str) -> str:
    if not session.log.stored:
        raise UsageError("this conversation is empty, so there is nothing to export yet")
    path = session.root / os.path.expanduser(file or f"tenon-{session.id}.md")
    return await _write(session, session.log, path, None)


def _find(session: Session, keys: list[str]) -> list[Conversation]:
    return [conversations.find(session.db, session.root, key) for key in keys]


def _list(session: Session, root: Path | None, limit: int) -> Shown:
    found = conversations.recent(session.db, root, limit + 1)
    if len(found) > limit:
        session.notify(f"showing the latest {limit}; --limit N shows more")
    found = found[:limit]
    if not found:
        return Shown(
            Plain("No conversations yet" + (" in this project; --all lists every project's." if root else ".")), []
        )
    width = 4 if root else 5
    rows = [[c.id, transcript.when(c.updated), c.name or "", c.title, c.project][:width] for c in found]
    return Shown(
        Table(["id", "updated", "name", "title", "project"][:width], rows), [transcript.about(c) for c in found]
    )


def _delete(session: Session, found: list[Conversation]) -> Shown:
    for conversation in found:
        conversations.delete(session.db, conversation)
    return Shown(Plain(f"Deleted {plural(len(found), 'conversation')}."), {"deleted": [c.id for c in found]})


def _recover(session: Session, found: list[Conversation]) -> Shown:
    """Close the turns that a crash left open, and say which calls may or may not have taken effect."""
    lines = []
    data = []
    for conversation in found:
        log = Log(session.db, conversation)
        try:
            log.claim()
        except UsageError:
            lines.append(f"{conversation.id} is open in a running Tenon, and was left alone.")
            continue
        try:
            uncertain = [f"{r.name} {r.title}" for r in History(log).recover() if r.status == "uncertain"]
        finally:
            log.release()
        data.append({"id": conversation.id, "uncertain": uncertain})
        lines += [
            f"{conversation.id} is ready to resume: {conversation.title}",
            *(f"  uncertain: {u}" for u in uncertain),
        ]
    return Shown(Plain("\n".join(lines) or "No conversation was cut short."), data)


async def _write(session: Session, log: Log, path: Path, form: str | None) -> str:
    as_json = form == "json" or (form is None and path.suffix.lower() == ".json")
    text = transcript.as_json(log) if as_json else transcript.as_markdown(log)
    await create_file(session, path, f"{text}\n")
    return f"Wrote {path}"
