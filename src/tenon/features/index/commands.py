"""`/search` and `/outline`."""

from tenon.core.details import Plain
from tenon.core.errors import ToolError, UsageError
from tenon.core.events import Shown
from tenon.core.text import well_formed
from tenon.engine import Session
from tenon.features.index import outlines
from tenon.features.index import search as searches
from tenon.features.index.arguments import OutlineArgs, SearchArgs

MAX_SHOWN = 1 << 20
"""Characters of an outline."""


async def search(session: Session, given: SearchArgs) -> Shown:
    query = " ".join(given.query).strip()
    if not query:
        raise UsageError("the query is empty; give a few words or an identifier")
    try:
        found = await searches.search(session, query, given.path, given.limit, semantic=given.semantic)
    except ToolError as error:
        raise UsageError(str(error)) from None
    for note in found.notes:
        session.notify(note, "warning")
    data = [
        {"path": well_formed(hit.path), "line": hit.line, "symbol": hit.symbol or None, "score": round(hit.score, 4)}
        for hit in found.hits
    ]
    return Shown(Plain("\n".join(map(searches.as_lines, found.hits)) or "No matches."), data)


async def outline(session: Session, given: OutlineArgs) -> str:
    path = session.workspace.resolve_typed(given.path)
    if path.is_file() and not session.gate.may_read(path):
        raise UsageError(f"{given.path} is protected, or outside the folders that may be read")
    try:
        return (await outlines.outline_of(session, path, given, MAX_SHOWN)).text
    except ToolError as error:
        raise UsageError(str(error)) from None
