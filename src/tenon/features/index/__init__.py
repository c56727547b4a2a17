"""The code index: `outline` and `code_search` for the model, and the user's commands. Nothing is built until used."""

from collections.abc import Sequence

from tenon.core.effects import Read
from tenon.core.tools import Outcome
from tenon.engine import Action, Extension, Session
from tenon.engine.commands import Output
from tenon.features.index.arguments import (
    CodeSearchArgs,
    IndexArgs,
    OutlineArgs,
    ReindexArgs,
    SearchArgs,
)
from tenon.features.index.settings import IndexSettings
from tenon.memory.settings import SemanticSettings
from tenon.project.code_index import CodeIndex, IndexMatch


class _Service:
    async def matches(self, session: Session, query: str) -> list[IndexMatch]:
        from tenon.features.index.search import matches

        return await matches(session, query)


def setup(api: Extension) -> None:
    service: CodeIndex = _Service()
    api.provide(CodeIndex, service)
    api.settings(IndexSettings)
    api.settings(SemanticSettings)
    api.tool(outline, effects=_reads, concurrency="with_reads")
    api.tool(code_search, effects=_reads, concurrency="with_reads")
    api.command(
        "search",
        "Search the code by identifier, by keyword and by meaning",
        _search,
        group="knowledge",
        subcommand=True,
    )
    api.command(
        "outline", "Show a file's symbols, a folder's map, or who defines and calls a name", _outline, group="knowledge"
    )
    api.command("index", "Build, inspect or delete the code index", _index, group="knowledge", subcommand=True)
    api.command("reindex", "Build the code index afresh", _reindex, group="knowledge")


def _reads(args: OutlineArgs | CodeSearchArgs, action: Action) -> Sequence[Read]:
    return [Read(action.session.workspace.resolve(args.path or "."))]


async def outline(args: OutlineArgs, action: Action) -> Outcome:
    """symbols of a file or folder; who defines or calls name

    A file gives its signatures with lines. A folder gives a map of its most used symbols, within `tokens`.
    """
    from tenon.features.index.outlines import outline

    return await outline(action.session, args)


async def code_search(args: CodeSearchArgs, action: Action) -> Outcome:
    """find code by what it does

    Give a few plain words or an identifier. `path` narrows the search to a folder or a file.
    """
    from tenon.features.index.search import code_search

    return await code_search(action.session, args)


async def _search(session: Session, args: SearchArgs) -> Output:
    from tenon.features.index.commands import search

    return await search(session, args)


async def _outline(session: Session, args: OutlineArgs) -> Output:
    from tenon.features.index.commands import outline

    return await outline(session, args)


async def _index(session: Session, args: IndexArgs) -> Output:
    from tenon.features.index.upkeep import index

    return await index(session, args)


async def _reindex(session: Session, args: ReindexArgs) -> Output:
    from tenon.features.index.upkeep import reindex

    return await reindex(session, args)
