"""The arguments of `/model`, `/models` and `/connect`."""

from typing import Annotated, ClassVar

from msgspec import Struct

from tenon.core.arguments import Flag, FreeText, Positional

KEY_ADVICE = (
    "A key is never an argument. For a server of your own, use `/connect URL`, which asks for the key unseen, or"
    " `/model add NAME MODEL --base-url URL --key-env VARIABLE`."
)


class SwitchModel(Struct, frozen=True):
    name: Annotated[str, FreeText(unquote=True)] = ""


class BrowseModels(Struct, frozen=True):
    synonyms: ClassVar = ("list",)
    provider: str = ""
    words: Annotated[list[str], Positional("TEXT")] = []


class ListModels(BrowseModels, frozen=True, tag="list"):
    pass


class RemoveModel(Struct, frozen=True, tag="remove"):
    name: str


class DefaultModel(Struct, frozen=True, tag="default"):
    name: str


class AddModel(Struct, frozen=True, tag="add"):
    """Each flag is a key of `ModelConfig`, which checks its value."""

    advice: ClassVar = KEY_ADVICE

    name: str
    model: str | None = None
    base_url: Annotated[str | None, Flag("URL")] = None
    api_mode: Annotated[str | None, Flag("FORMAT")] = None
    key_env: Annotated[str | None, Flag("VARIABLE")] = None
    dialect: Annotated[str | None, Flag()] = None
    context_window: Annotated[str | None, Flag("N")] = None
    max_output: Annotated[str | None, Flag("N")] = None
    stall_timeout: Annotated[str | None, Flag("SECONDS")] = None
    input_price: Annotated[str | None, Flag("USD")] = None
    output_price: Annotated[str | None, Flag("USD")] = None
    cache_read_price: Annotated[str | None, Flag("USD")] = None
    cache_write_price: Annotated[str | None, Flag("USD")] = None


ModelArgs = SwitchModel | ListModels | RemoveModel | DefaultModel | AddModel
ModelsArgs = BrowseModels | RemoveModel | DefaultModel | AddModel


class ConnectArgs(Struct, frozen=True):
    advice: ClassVar = "A key is never an argument: type it when asked, or use --key-stdin."
    service: Annotated[str, Positional("PROVIDER[/MODEL] | URL | local")] = ""
    key_stdin: bool = False
    no_check: bool = False
    remove: bool = False
