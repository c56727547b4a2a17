"""A search: rank the chunks, then check each hit against its file as it is now."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from msgspec import Struct

from tenon.core.errors import ToolError
from tenon.core.languages import is_test
from tenon.core.text import one_line, plural
from tenon.core.tools import Outcome
from tenon.engine import Session
from tenon.features.index import meaning
from tenon.features.index.arguments import CANDIDATES, RESULTS, CodeSearchArgs
from tenon.features.index.index import Index, in_thread, opened
from tenon.features.index.ranking import by_keywords
from tenon.features.index.relations import definitions
from tenon.features.index.sources import Skipped
from tenon.features.index.words import query_terms, terms
from tenon.memory.embeddings import Embedder, open_embedder
from tenon.project.code_index import IndexMatch
from tenon.workspace.files import version_of
from tenon.workspace.tree import shown

EXCERPT_LINES = 3
EXCERPT_WIDTH = 160
MAX_UNASKED_EMBEDDINGS = 500
"""With more chunks than this still to embed, a search that did not ask for it uses keywords alone."""
MEANING = 2.0
"""What a cosine is worth, where the best keyword match is worth 1."""
_IDENTIFIER = re.compile(r"[\w$]+((\.|::)[\w$]+)*(\(\))?")
_NAME_LIKE = re.compile(r"[_.:(]|[A-Z]")


class Hit(Struct):
    path: str
    symbol: str
    line: int
    end: int
    score: float
    excerpt: list[tuple[int, str]] = []


class Found(Struct, frozen=True):
    hits: list[Hit]
    notes: list[str]


async def search(session: Session, query: str, path: str, limit: int, *, semantic: bool = False) -> Found:
    embedder = await open_embedder(session, asked=semantic)
    async with opened(session) as index:
        scope = index.scope(path)
        await index.refresh()
        notes = list(index.gaps)
        if embedder and not semantic and (count := meaning.lacking(index.store)) > MAX_UNASKED_EMBEDDINGS:
            notes.append(f"Searched by keywords alone: {count:,} chunks have no embedding until `tenon index build`.")
            embedder = None
        if embedder:
            await meaning.embed_the_rest(index, embedder)
        elif not query_terms(query):
            notes.append("The query holds only punctuation and very common words.")
        hits = await find(index, query, scope, limit, embedder, notes)
        if len(hits) < limit and index.extensions:
            notes.append(f"Only these extensions are indexed: {', '.join(index.extensions)}.")
        return Found(hits, notes)


async def matches(session: Session, query: str) -> list[IndexMatch]:
    async with opened(session) as index:
        await index.refresh()
        ranked = await in_thread(by_keywords, index.store, query, "")
        return [IndexMatch(hit.path, hit.line, hit.score) for hit in _candidates(index, query, "", ranked)]


async def find(
    index: Index, query: str, scope: str, limit: int, embedder: Embedder | None, notes: list[str]
) -> list[Hit]:
    ranked = await in_thread(by_keywords, index.store, query, scope)
    ranked = [(chunk, score / ranked[0][1]) for chunk, score in ranked]
    if embedder:
        (vector,) = await embedder.embed([query])
        ranked = _fused(ranked, await in_thread(meaning.by_meaning, index.store, vector, scope))
    hits = _checked(index, query, _candidates(index, query, scope, ranked), notes)
    return await in_thread(lambda: list(islice(hits, limit)))


def _fused(keywords: list[tuple[int, float]], meanings: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """A weighted sum, at most 1. A chunk that one ranking left out gets that ranking's lowest score."""
    by_word = dict(keywords)
    by_sense = dict(meanings)
    least_word = min(by_word.values()) if len(by_word) == CANDIDATES else 0
    least_sense = min(by_sense.values(), default=0)
    scores = {
        chunk: (by_word.get(chunk, least_word) + MEANING * max(0, by_sense.get(chunk, least_sense))) / (1 + MEANING)
        for chunk in by_word | by_sense
    }
    return sorted(scores.items(), key=lambda each: -each[1])


def _candidates(index: Index, query: str, scope: str, ranked: list[tuple[int, float]]) -> Iterator[Hit]:
    """A query that is written as an identifier gets that name's definitions first."""
    given = set()
    if _IDENTIFIER.fullmatch(name := query.strip()) and (_NAME_LIKE.search(name) or not ranked):
        for path, symbol in sorted(definitions(index.store, name, scope), key=lambda each: is_test(each[0])):
            given.add((path, symbol.line))
            yield Hit(path, symbol.name, symbol.line, symbol.end, 1.0)
    for chunk, score in ranked:
        sql = "SELECT path, symbol, line, last FROM chunks JOIN files ON files.id = file WHERE chunks.id = ?"
        ((raw, owner, line, end),) = index.store.rows(sql, chunk)
        path = os.fsdecode(raw)
        if not any(path == known and (at == line if owner else line <= at <= end) for known, at in given):
            yield Hit(path, owner, line, end, score)


def _checked(index: Index, query: str, hits: Iterator[Hit], notes: list[str]) -> Iterator[Hit]:
    @cache
    def lines_of(path: str) -> list[bytes]:
        try:
            source = index.sources.read(path)
        except Skipped:
            return []
        if version_of(source) == index.store.value("SELECT version FROM files WHERE path = ?", os.fsencode(path)):
            return source.split(b"\n")
        index.store.restamp(path, "")
        notes.append(f"{shown(path)} changed during the search and was left out; search again.")
        return []

    asked = set(query_terms(query))
    for hit in hits:
        lines = lines_of(hit.path)
        if not lines:
            continue
        counts = {at: len(asked.intersection(terms(lines[at - 1]).split())) for at in range(hit.line, hit.end + 1)}
        best = sorted((at for at in counts if lines[at - 1].strip()), key=lambda at: -counts[at])
        if not hit.symbol:
            hit.line = hit.end = best[0]
        others = [at for at in best if at != hit.line and counts[at]][: EXCERPT_LINES - 1]
        hit.excerpt = [(at, one_line(lines[at - 1].decode(), EXCERPT_WIDTH)) for at in sorted([hit.line, *others])]
        yield hit


def as_lines(hit: Hit) -> str:
    place = f"{shown(hit.path)}:{hit.line}" + (f"-{hit.end}" if hit.end > hit.line else "")
    return "\n".join([f"{place} {hit.symbol}".rstrip(), *(f"  {at}: {text}" for at, text in hit.excerpt)])


async def code_search(session: Session, args: CodeSearchArgs) -> Outcome:
    if not args.query.strip():
        raise ToolError("The query is empty. Give a few words or an identifier.")
    found = await search(session, args.query, args.path, RESULTS)
    notes = [f"[{note}]" for note in found.notes]
    room = session.result_limit - sum(map(len, notes))
    blocks = []
    for block in map(as_lines, found.hits):
        room = room - len(block) - 1
        if room < 0:
            break
        blocks.append(block)
    text = "\n".join([*(blocks or ["No matches. Try other words, or search with a regex."]), *notes])
    return Outcome(text, summary=plural(len(blocks), "result"))
