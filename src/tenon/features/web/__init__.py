"""The web: `web_fetch`, `web_search`, and `@https://...` in a prompt."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from tenon.core.effects import Fetch
from tenon.core.messages import UserPart
from tenon.core.tools import Outcome
from tenon.engine import Action, Extension, Session
from tenon.features.web.settings import WebSettings


class Address(Struct):
    url: str
    offset: Annotated[int, Meta(ge=0)] = 0


class Query(Struct):
    query: str


def setup(api: Extension) -> None:
    api.settings(WebSettings)
    api.tool(web_fetch, effects=lambda args, _action: [Fetch(with_scheme(args.url))], concurrency="with_reads")
    api.tool(web_search, effects=lambda _args, _action: [Fetch("", search=True)], concurrency="with_reads")
    for prefix in ("http://", "https://"):
        api.mention(prefix, _attach)


async def web_fetch(args: Address, action: Action) -> Outcome:
    """a page as text"""
    from tenon.features.web.pages import read

    return await read(action, with_scheme(args.url), args.offset)


async def web_search(args: Query, action: Action) -> Outcome:
    """find pages"""
    from tenon.features.web.search import search

    return await search(action.session, args.query)


def with_scheme(url: str) -> str:
    if "://" in url:
        return url.strip()
    return f"https://{url.strip()}"


async def _attach(session: Session, url: str) -> Sequence[UserPart]:
    from tenon.features.web.pages import attach

    return await attach(session, url)
