"""Open a model by name. Nothing here touches the network."""

import os
from importlib import import_module
from pathlib import Path

from tenon.core.errors import UsageError
from tenon.core.model import Model
from tenon.providers.credentials import find_key
from tenon.providers.dialect import WithDialect
from tenon.providers.endpoint import Endpoint, configured, expand
from tenon.providers.formats.wire import WireModel
from tenon.providers.names import resolve
from tenon.providers.presets import PRESETS
from tenon.providers.repair import Repairing
from tenon.providers.retry import Retrying
from tenon.providers.settings import ModelSettings


class ServedModel:
    """A model behind a service, with retries, the repair of its history and its dialect."""

    def __init__(self, wire: WireModel) -> None:
        model = WithDialect(Repairing(Retrying(wire), wire.origin))
        self.info = wire.info
        self.stream = model.stream
        self.close = model.close
        self.learn = wire.learn
        self.url = wire.endpoint.base_url


def open_model(name: str, settings: ModelSettings, home: Path) -> Model:
    if is_embedded(name, settings):
        from tenon.providers.local import open_local

        return WithDialect(open_local(expand(name, settings), settings, home))
    wire = open_wire(resolve(name, settings, home))
    wire.info.dialect = wire.facts.dialect or "native"
    wire.info.dialect_is_chosen = wire.endpoint.config.dialect is not None
    return ServedModel(wire)


def is_embedded(name: str, settings: ModelSettings) -> bool:
    name = expand(name, settings)
    return name.partition("/")[0] == "local" and not configured(name, settings).base_url


def open_wire(endpoint: Endpoint) -> WireModel:
    """The bare wire format. Only the one in use is ever imported."""
    preset = endpoint.preset
    if endpoint.lacks_key:
        raise UsageError(
            f"no {'sign-in' if preset.signs_in else 'key'} for {endpoint.label}. {endpoint.how_to_connect}"
        )
    if preset.needs_url and not endpoint.base_url:
        raise UsageError(f"{endpoint.label} needs your resource's URL; set {preset.url_variables[0]}")
    if preset.adapter:
        adapters: dict[str, type[WireModel]] = import_module(f"tenon.providers.formats.{preset.adapter}").ADAPTERS
        if endpoint.api_mode not in adapters:
            raise UsageError(f"{endpoint.label} has no `{endpoint.api_mode}` format; use {' or '.join(adapters)}")
        return adapters[endpoint.api_mode](endpoint)
    module = import_module(f"tenon.providers.formats.{endpoint.api_mode}")
    model: WireModel = getattr(module, f"{endpoint.api_mode.title()}Model")(endpoint)
    return model


def default_model(settings: ModelSettings) -> str | None:
    if settings.model:
        return settings.model
    name = os.environ.get("OLLAMA_MODEL", "").strip()
    if name:
        if settings.base_url:
            return name
        return f"ollama/{name.removeprefix('ollama/')}"
    return None


def connected(settings: ModelSettings, home: Path) -> list[str]:
    """Names that can be used now: the default, aliases, configured models, and a good model for each key found."""
    keyed = [
        f"{name}/{preset.model}"
        for name, preset in PRESETS.items()
        if preset.model and not settings.base_url and find_key(name, preset.key_variables, home)
    ]
    names = dict.fromkeys([default_model(settings), *settings.aliases, *settings.models, *keyed])
    return [name for name in names if name and _usable(name, settings, home)]


def _usable(name: str, settings: ModelSettings, home: Path) -> bool:
    try:
        return is_embedded(name, settings) or not resolve(name, settings, home).lacks_key
    except UsageError:
        return False
