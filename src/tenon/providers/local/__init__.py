"""Models that Tenon runs itself, in a child process, with no server to install."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from tenon.core.errors import UsageError
from tenon.core.extras import require
from tenon.core.model import Model, ModelInfo
from tenon.providers.endpoint import configured

if TYPE_CHECKING:
    from tenon.providers.settings import ModelSettings


def open_local(name: str, settings: "ModelSettings", home: Path) -> Model:
    """`local`, `local/HUB_ID` or `local/PATH`. Nothing is downloaded or loaded until the first request."""
    from tenon.providers.local.model import LocalModel

    source = _source(name.partition("/")[2])
    require("local", "mistralrs", "huggingface_hub")
    info = ModelInfo(name, provider="local", id=source, free=True)
    config = configured(name, settings)
    info.dialect = config.dialect or "text"
    info.dialect_is_chosen = config.dialect is not None
    info.context_window = config.context_window
    info.max_output = config.max_output
    return LocalModel(info, home)


def _source(given: str) -> str:
    """An absolute path, a name on the hub, or nothing for the default."""
    if not given:
        return ""
    for path in (Path(given).expanduser(), Path("/", given)):
        if (path / "config.json").is_file() or (path.suffix.lower() == ".gguf" and path.is_file()):
            return str(path.absolute())
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", given) and not given.lower().endswith(".gguf"):
        return given
    raise UsageError(
        f"local/{given} names no model. After `local/` put a .gguf file, a folder with config.json and safetensors"
        " weights, or a Hugging Face name such as HuggingFaceTB/SmolLM2-1.7B-Instruct."
    )
