"""Chooses a model and brings its weights to this machine."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import huggingface_hub as hub
from huggingface_hub.utils.tqdm import tqdm

from tenon.core.errors import TenonError
from tenon.core.model import Remark, Waiting
from tenon.core.text import decode, one_line

HUB_SECONDS = 15
PROGRESS_SECONDS = 0.5
FILES = ["*.json", "*.jinja", "tokenizer.model", "model*.safetensors"]
"""Data only: no code and no pickle is ever fetched."""

Say = Callable[[Remark | Waiting], None]


class Candidate(NamedTuple):
    name: str
    memory_gb: int
    """What a machine needs to run it with room for the user's own work."""


CANDIDATES = (
    Candidate("Qwen/Qwen3-4B-Instruct-2507", 15),
    Candidate("HuggingFaceTB/SmolLM3-3B", 15),
    Candidate("Qwen/Qwen2.5-Coder-1.5B-Instruct", 7),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", 0),
)
"""Best first. All are under the Apache 2.0 licence and need no account."""


def choose(home: Path, say: Say, candidates: Sequence[Candidate] = CANDIDATES) -> tuple[str, Path]:
    """The model that `local` means on this machine, and its folder. The first choice is kept from then on."""
    record = home / "local-model"
    if record.exists() and (name := decode(record.read_bytes()).text.strip()):
        say(Remark(f"local is {name}, as chosen before. To choose again, delete {record}."))
        return name, fetch(name, say)
    passed_over: list[str] = []
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    for name, needs_gb in candidates:
        if needs_gb > memory_gb:
            passed_over.append(f"{name} needs {needs_gb} GB of memory, and this machine has {memory_gb:.0f}.")
            continue
        try:
            missing = _missing(name)
        except TenonError as error:
            passed_over.append(str(error))
            continue
        say(Remark(" ".join([f"local is {name}, the best on Tenon's list that this machine can have.", *passed_over])))
        folder = _download(name, missing, say)
        record.write_text(f"{name}\n")
        return name, folder
    raise TenonError(" ".join(["no local model can be had.", *passed_over, "Go online, or use --model local/PATH."]))


def fetch(name: str, say: Say) -> Path:
    return _download(name, _missing(name), say)


def _cached(name: str) -> Path | None:
    """The model's folder if all of it is here, found without the network."""
    config = hub.try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    if any(folder.glob("model*.safetensors")):
        return folder
    return None


def _missing(name: str) -> list[hub.DryRunFileInfo]:
    if _cached(name):
        return []
    try:
        files = hub.snapshot_download(name, allow_patterns=FILES, etag_timeout=HUB_SECONDS, dry_run=True)
    except Exception as error:  # The hub client lets the errors of its HTTP library through.
        raise TenonError(f"{name} cannot be downloaded ({_cause(error)}).") from error
    names = {file.filename for file in files}
    if "config.json" not in names or not any(file.endswith(".safetensors") for file in names):
        raise TenonError(f"{name} has no safetensors weights. For a .gguf file, download it and use local/PATH.")
    cache = Path(hub.constants.HF_HUB_CACHE)
    cache.mkdir(parents=True, exist_ok=True)
    size = sum(file.file_size or 0 for file in files if file.will_download)
    free = shutil.disk_usage(cache).free
    if size > free:
        raise TenonError(f"{name} needs {_size(size)} of disk, and {cache} has {_size(free)}.")
    # config.json comes last, so that a model with one is whole.
    return sorted((file for file in files if file.will_download), key=lambda file: file.filename == "config.json")


def _download(name: str, files: Sequence[hub.DryRunFileInfo], say: Say) -> Path:
    total = sum(file.file_size or 0 for file in files)
    arrived = dict[str, int]()

    def get(filename: str) -> None:
        class Meter(tqdm):
            def update(self, n: float | None = 1) -> None:
                arrived[filename] = arrived.get(filename, 0) + int(n or 0)

        hub.hf_hub_download(name, filename, etag_timeout=HUB_SECONDS, tqdm_class=Meter)

    if files:
        say(Remark(f"Downloading {name} once: {_size(total)}, into {hub.constants.HF_HUB_CACHE}."))
    with ThreadPoolExecutor(1) as pool:
        for file in files:
            job = pool.submit(get, file.filename)
            while wait([job], PROGRESS_SECONDS).not_done:
                say(Waiting(f"Downloading {name}", done=min(sum(arrived.values()), total), total=total))
            error = job.exception()
            if error:
                raise TenonError(f"the download of {name} failed ({_cause(error)}). Run the command again.") from error
    folder = _cached(name)
    if folder:
        return folder
    raise TenonError(f"{name} is incomplete in {hub.constants.HF_HUB_CACHE}. Delete its folder there and try again.")


def _cause(error: BaseException) -> str:
    link: BaseException | None = error
    while link:
        response = getattr(link, "response", None)
        if response is not None:
            return f"the hub answered {response.status_code}"
        link = link.__cause__
    return one_line(str(error.__cause__ or error), 120)


def _size(count: int) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB"
