"""A search, through the first service in the user's order that is set up and answers."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlencode

import msgspec

from tenon.core.errors import ModelError, ToolError, UsageError
from tenon.core.extras import install_command, installed
from tenon.core.messages import Assistant, Attachment, Text
from tenon.core.model import Request, Usage
from tenon.core.text import clip, one_line, plural
from tenon.core.tools import Outcome
from tenon.engine import Session
from tenon.engine.requests import Exchange
from tenon.features.web.settings import Service, WebSettings
from tenon.providers import web_search as own
from tenon.providers.credentials import checked
from tenon.providers.http import NetworkError
from tenon.providers.settings import ModelSettings
from tenon.providers.web_search import SearchResults, WebHit
from tenon.providers.webclient import open_url

MAX_HITS = 8
MAX_SNIPPET = 600
MAX_QUERY = 2_000
MAX_ANSWER_BYTES = 5 << 20
SEARCH_SECONDS = 30
RESULT_TOKENS = 20_000
"""What a provider's search is expected to add to its prompt, for the budget's sake."""
OLLAMA_URL = "https://ollama.com/api/web_search"
SERPER_URL = "https://google.serper.dev/search"

_Search = Callable[[str], Awaitable[SearchResults]]


async def search(session: Session, query: str) -> Outcome:
    query = session.masked(query.strip())
    if not 0 < len(query) <= MAX_QUERY:
        raise ToolError(f"A query has 1 to {MAX_QUERY:,} characters.")
    failures = []
    for name in dict.fromkeys(session.config.read(WebSettings).web_search):
        service = _service(session, name)
        if service:
            try:
                found = await service(query)
            except (ToolError, ModelError, UsageError) as error:
                failures.append(f"{name}: {error}")
                continue
            for failure in failures:
                session.notify(f"searched with {name}, after a failure of {failure}", "warning")
            return _outcome(found, name, session.result_limit)
    raise ToolError(
        "\n".join(["The search failed.", *failures])
        if failures
        else "No search service is set up. The user can set OLLAMA_API_KEY, SERPER_API_KEY or `searxng_url`, or "
        f"install Tenon's `search` extra, which needs no key, with: {install_command('search')}\n"
        "web_fetch works without a search service."
    )


def _service(session: Session, name: Service) -> _Search | None:
    match name:
        case "searxng" if url := session.config.read(WebSettings).searxng_url:
            return partial(_searxng, url)
        case "ollama" if key := os.environ.get("OLLAMA_API_KEY", "").strip():
            return partial(_ollama, key)
        case "serper" if key := os.environ.get("SERPER_API_KEY", "").strip():
            return partial(_serper, key)
        case "provider":
            model = (session.turn and session.turn.model_name) or session.model_name
            settings = _models(session)
            if model and own.can_search(model, settings, session.home):
                return partial(_provider, session, model)
        case "ddgs" if installed("ddgs"):
            return _ddgs
    return None


def _outcome(found: SearchResults, service: str, limit: int) -> Outcome:
    hits = found.hits[:MAX_HITS]
    room = min(MAX_SNIPPET, limit // MAX_HITS // 2)
    entries = [f"{one_line(hit.title, 150)}\n{hit.url}\n{one_line(hit.snippet, room)}".strip() for hit in hits]
    text = "\n\n".join(filter(None, [found.answer.strip(), *entries])) or "Nothing was found."
    part = Attachment("search results", clip(text, limit), untrusted=True)
    return Outcome(part.render(), summary=f"{plural(len(hits), 'result')} from {service}")


async def _searxng(url: str, query: str) -> SearchResults:
    address = f"{url.strip().rstrip('/').removesuffix('/search')}/search?{urlencode({'q': query, 'format': 'json'})}"
    answer = await _request(address, {}, None, "add json to search.formats in its settings.yml")
    return _found(answer.get("results"), "url", "content")


async def _ollama(key: str, query: str) -> SearchResults:
    headers = {"authorization": f"Bearer {checked(key, 'OLLAMA_API_KEY')}"}
    answer = await _request(OLLAMA_URL, headers, {"query": query, "max_results": MAX_HITS}, "check OLLAMA_API_KEY")
    return _found(answer.get("results"), "url", "content")


async def _serper(key: str, query: str) -> SearchResults:
    headers = {"x-api-key": checked(key, "SERPER_API_KEY")}
    answer = await _request(SERPER_URL, headers, {"q": query, "num": MAX_HITS}, "check SERPER_API_KEY")
    return _found(answer.get("organic"), "link", "snippet")


async def _ddgs(query: str) -> SearchResults:
    def blocking() -> Any:
        from ddgs import DDGS

        return DDGS().text(query, max_results=MAX_HITS)

    pool = ThreadPoolExecutor(1)  # with the loop's own, an exit would wait until every engine had been tried
    try:
        entries = await asyncio.wait_for(asyncio.wrap_future(pool.submit(blocking)), SEARCH_SECONDS)
    except TimeoutError:
        raise ToolError(f"no answer within {SEARCH_SECONDS} seconds") from None
    except Exception as error:  # it passes on whatever the engines have raised, and takes a refusal for no results
        cause = one_line(str(error), 300).rstrip(".")
        raise ToolError(f"{cause}. The engines may have turned it away; try other words, or later") from None
    finally:
        pool.shutdown(wait=False)
    return _found(entries, "href", "body")


async def _provider(session: Session, model: str, query: str) -> SearchResults:
    searcher = _Searcher(session, partial(own.search, model, query, _models(session), session.home, MAX_HITS))
    request = Request("", [], max_output=own.MAX_OUTPUT)
    await Exchange(session, searcher, "search", shown=False).send(request, RESULT_TOKENS, 0)
    return searcher.found


class _Searcher:
    """A provider's search in the shape of a Model, so that it is metered and kept within the budget."""

    found: SearchResults

    def __init__(self, session: Session, search: Callable[[], Awaitable[SearchResults]]) -> None:
        self.info = session.model.info
        self._search = search

    async def stream(self, request: Request) -> AsyncGenerator[Usage | Assistant, None]:
        if (request.max_output or own.MAX_OUTPUT) < own.MAX_OUTPUT:
            raise ToolError("what is left of the budget cannot cover a search")
        self.found = await self._search()
        if self.found.usage:
            yield self.found.usage
        yield Assistant([Text(self.found.answer)])

    async def close(self) -> None:
        pass


def _models(session: Session) -> ModelSettings:
    return session.config.read(ModelSettings)


async def _request(url: str, headers: dict[str, str], body: object, if_refused: str) -> dict[str, Any]:
    method = "GET"
    data = None
    if body is not None:
        method = "POST"
        data = msgspec.json.encode(body)
        headers = {**headers, "content-type": "application/json"}
    try:
        async with asyncio.timeout(SEARCH_SECONDS), open_url(method, url, headers, data) as response:
            if response.status != 200:
                step = _next_step(response.status, if_refused)
                raise ToolError(f"it answered with status {response.status}; {step}")
            return msgspec.json.decode(await response.read(MAX_ANSWER_BYTES), type=dict[str, Any])
    except TimeoutError:
        raise ToolError(f"no answer within {SEARCH_SECONDS} seconds") from None
    except NetworkError as error:
        raise ToolError(f"it cannot be reached: {error}") from None
    except ValueError:
        raise ToolError("its answer is not a JSON object; check its address") from None


def _next_step(status: int, if_refused: str) -> str:
    if status in (401, 403):
        return if_refused
    if status == 429 or status >= 500:
        return "try later"
    return "check its settings"


def _found(entries: object, url: str, snippet: str) -> SearchResults:
    if not isinstance(entries, list):
        raise ToolError("its answer has no list of results; check its address")
    usable = (entry for entry in entries if isinstance(entry, dict) and entry.get(url))
    return SearchResults([WebHit(str(e.get("title") or ""), str(e[url]), str(e.get(snippet) or "")) for e in usable])
