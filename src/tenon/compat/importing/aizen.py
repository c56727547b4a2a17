"""Aizen's `~/.aizen_config.json`."""

from collections.abc import Iterator
from pathlib import Path

from tenon.compat.importing.section import read_json
from tenon.compat.importing.setting import Setting, model_at, servers
from tenon.providers.presets import PRESETS


def settings(_root: Path) -> Iterator[Setting]:
    config = read_json(Path.home() / ".aizen_config.json")
    yield from servers(config.section("mcp_servers").data)
    model = config.text("DEFAULT_MODEL")
    if model:
        yield model_at(model, config.text("API_BASE_URL") or PRESETS["openrouter"].base_url)
