"""Ranking by meaning: one vector for each chunk, made from a short gist of it."""

import hashlib
import os
import re

from tenon.core.events import Progress
from tenon.features.index.arguments import CANDIDATES
from tenon.features.index.index import Index, in_thread
from tenon.features.index.languages import indexed_language
from tenon.features.index.parsing import Chunk, parse
from tenon.features.index.ranking import IN_SCOPE
from tenon.features.index.sources import Skipped
from tenon.features.index.store import IndexStore
from tenon.features.index.words import parts
from tenon.memory.embeddings import Embedder, nearest
from tenon.workspace.files import version_of

GIST_CHARACTERS = 280
BATCH_CHUNKS = 128
PAGE = 10_000
"""Vectors compared at a time."""


def gist(path: str, chunk: Chunk) -> str:
    """The name and the start of the text, with identifiers written as words: the model was trained on English."""
    start = " ".join(chunk.text[: GIST_CHARACTERS * 8].decode(errors="ignore").replace("self.", "").split())
    text = re.sub(r"\w+", lambda name: " ".join(parts(name[0])), start[:GIST_CHARACTERS])
    return f"{' '.join(parts(chunk.symbol or os.path.basename(path)))}: {text}"


def lacking(store: IndexStore) -> int:
    return int(store.value("SELECT count(*) FROM chunks WHERE gist IS NULL"))


async def embed_the_rest(index: Index, embedder: Embedder) -> None:
    """Vectors are stored by gist, so an edit or a move costs only the chunks whose words changed."""
    store = index.store
    total = lacking(index.store)
    done = 0
    files = store.rows("SELECT path FROM files WHERE id IN (SELECT file FROM chunks WHERE gist IS NULL)")
    waiting: list[tuple[int, str]] = []
    while files or waiting:
        while files and len(waiting) < BATCH_CHUNKS:
            waiting += await in_thread(_gists, index, *files.pop())
        batch = waiting[:BATCH_CHUNKS]
        waiting = waiting[BATCH_CHUNKS:]
        keys = {text: hashlib.sha256(text.encode(errors="replace")).digest()[:16] for _, text in batch}
        new = [text for text, key in keys.items() if not store.value("SELECT 1 FROM vectors WHERE gist = ?", key)]
        vectors = await index.sharing(embedder.embed(new))
        with store.transaction():
            store.run_many("INSERT OR IGNORE INTO vectors VALUES (?, ?)", zip(map(keys.get, new), vectors, strict=True))
            store.run_many(
                "UPDATE chunks SET gist = (SELECT gist FROM vectors WHERE gist = ?) WHERE id = ?",
                ((keys[text], chunk) for chunk, text in batch),
            )
        done = done + len(batch)
        if done < total:
            index.session.emit(Progress("Embedding", done, total))
    if total:
        store.drop_unused_vectors()


def _gists(index: Index, path: bytes) -> list[tuple[int, str]]:
    """Nothing for a file that has changed since it was indexed: the next update brings it back."""
    name = os.fsdecode(path)
    try:
        source = index.sources.read(name)
        parsed = parse(index.sources.masked(source), indexed_language(name))
    except Skipped:
        return []
    rows = index.store.rows(
        "SELECT chunks.id, gist FROM chunks JOIN files ON files.id = file WHERE path = ? AND version = ? ORDER BY 1",
        *(path, version_of(source)),
    )
    chunks = zip(rows, parsed.chunks, strict=False)
    return [(number, gist(name, chunk)) for (number, known), chunk in chunks if known is None]


def by_meaning(store: IndexStore, query: bytes, scope: str) -> list[tuple[int, float]]:
    """The ids of the chunks nearest to this vector with their cosines, best first."""
    best: list[tuple[int, float]] = []
    after = 0
    while rows := store.rows(
        "SELECT chunks.id, vector FROM chunks JOIN vectors USING (gist) JOIN files ON files.id = file"
        f" WHERE chunks.id > ?2 AND {IN_SCOPE} ORDER BY chunks.id LIMIT ?3",
        *(os.fsencode(scope), after, PAGE),
    ):
        best += ((rows[at][0], cosine) for at, cosine in nearest(query, [row[1] for row in rows], CANDIDATES))
        after = rows[-1][0]
    return sorted(best, key=lambda each: -each[1])[:CANDIDATES]
