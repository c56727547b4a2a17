"""Search by meaning, from the `semantic` extra, and the fusing of its ranking with a keyword ranking.

Nothing heavy is imported, and nothing is downloaded, until the user has asked for it.
"""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tenon.core import extras
from tenon.core.errors import TenonError
from tenon.core.events import Progress
from tenon.core.text import one_line, well_formed
from tenon.memory.settings import SemanticSettings

if TYPE_CHECKING:
    from tenon.engine import Session

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
DIMENSIONS = 384
MAX_TOKENS = 256
"""The model was trained on no more, so the rest of a text is not looked at."""
BATCH = 16
HUB_SECONDS = 15
FUSION_DAMPING = 60
K = TypeVar("K", bound=Hashable)


class Embedder:
    """A vector is `DIMENSIONS` half-precision floats of length 1, as bytes that are ready to store."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Otherwise it reports to Microsoft as soon as it is imported.
        import onnxruntime
        from tokenizers import Padding, Tokenizer, Truncation

        recipe = Tokenizer.from_file(tokenizer)
        recipe.truncation = Truncation(MAX_TOKENS)
        recipe.padding = Padding()
        self._tokenizer = recipe.compile()
        onnxruntime.set_default_logger_severity(3)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry(
            "session.intra_op.allow_spinning", "0"
        )  # idle threads would hog a busy machine
        self._model = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])

    async def embed(self, texts: Sequence[str]) -> list[bytes]:
        """One vector for each text. Texts of like length share a batch, which saves padding."""
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        vectors: dict[int, bytes] = {}
        for start in range(0, len(order), BATCH):
            batch = order[start : start + BATCH]
            vectors.update(zip(batch, await asyncio.to_thread(self._run, [texts[i] for i in batch]), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _run(self, texts: list[str]) -> list[bytes]:
        import numpy

        encoded = self._tokenizer.encode_batch([well_formed(text[: MAX_TOKENS * 16]) for text in texts])
        ids = numpy.array([each.ids for each in encoded], numpy.int64)
        mask = numpy.array([each.attention_mask for each in encoded], numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        pooled = (self._model.run(None, inputs)[0] * mask[:, :, None].astype(numpy.float32)).sum(axis=1)
        return [row.tobytes() for row in (pooled / numpy.linalg.norm(pooled, axis=1, keepdims=True)).astype("<f2")]


def nearest(query: bytes, vectors: Sequence[bytes], limit: int) -> list[tuple[int, float]]:
    """The positions of the vectors most like `query`, best first, each with its cosine."""
    import numpy

    matrix = numpy.frombuffer(b"".join(vectors), "<f2").reshape(-1, DIMENSIONS)
    scores = matrix.astype(numpy.float32) @ numpy.frombuffer(query, "<f2").astype(numpy.float32)
    return [(int(index), float(scores[index])) for index in numpy.argsort(-scores, kind="stable")[:limit]]


def fuse(*rankings: Sequence[K], damping: float = FUSION_DAMPING) -> list[tuple[K, float]]:
    """Reciprocal rank fusion: it needs no common scale of scores. A tie goes to the earlier ranking."""
    scores: dict[K, float] = defaultdict(float)
    for ranking in rankings:
        for rank, key in enumerate(ranking, 1):
            scores[key] += 1 / (damping + rank)
    return sorted(scores.items(), key=lambda item: -item[1])


async def open_embedder(session: "Session", *, asked: bool = False) -> Embedder | None:
    """The model, if the `semantic` setting is on or this very search `asked` for it.

    Where it cannot be had, a search that asked fails, and any other goes on with keywords after a warning.
    """
    if not (asked or session.config.read(SemanticSettings).semantic):
        return None
    try:
        extras.require("semantic", "onnxruntime", "tokenizers", "huggingface_hub", "numpy")
        if not await asyncio.to_thread(_downloaded):
            session.emit(Progress(f"Downloading {MODEL} once (24 MB)"))
        return await asyncio.to_thread(load)
    except TenonError as error:
        if asked:
            raise
        session.notify(f"searching by keywords alone, because {error}", "warning")
        return None


def _downloaded() -> list[Path]:
    """The model's files if all are here, found without the network."""
    from huggingface_hub import try_to_load_from_cache

    found = [Path(path) for name in FILES if isinstance(path := try_to_load_from_cache(MODEL, name), str)]
    return found if len(found) == len(FILES) else []


@cache
def load() -> Embedder:
    """Blocks, and downloads the model if it is not here yet."""
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        paths = _downloaded() or [Path(hub.hf_hub_download(MODEL, name, etag_timeout=HUB_SECONDS)) for name in FILES]
    except Exception as error:  # the hub client lets the errors of its HTTP library through
        raise TenonError(f"{MODEL} cannot be downloaded ({one_line(str(error), 120)}); try again online") from error
    try:
        return Embedder(*paths)
    except Exception as error:  # neither library has a common class for its errors
        folder = paths[0].parents[2]
        raise TenonError(f"{MODEL} cannot be loaded ({one_line(str(error), 120)}); delete {folder}") from error
