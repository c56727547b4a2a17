"""Ask a service what it offers."""

from urllib.parse import urljoin

from tenon.providers.failures import Rejection
from tenon.providers.formats.wire import WireModel


async def served_window(model: WireModel) -> int | None:
    """The window that a local server was started with, which is often far below the model's own."""
    endpoint = model.endpoint
    try:
        answer = await model.query(urljoin(endpoint.base_url + "/", ".." + endpoint.preset.window_path))
    except Rejection:
        return None
    listed = next((entry for entry in answer.get("data") or () if entry.get("id") == endpoint.id), {})
    llama = answer.get("default_generation_settings") or {}
    window: int | None = llama.get("n_ctx") or listed.get("max_model_len") or listed.get("loaded_context_length")
    return window
