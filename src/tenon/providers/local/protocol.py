"""The lines of JSON that pass between Tenon and the process that holds the weights."""

from msgspec import Struct

from tenon.core.errors import ModelErrorKind
from tenon.core.model import Remark, Usage, Waiting


class Generate(Struct, tag=True):
    messages: list[dict[str, str]]
    max_output: int
    temperature: float
    window: int | None


class Stop(Struct, tag=True):
    """End the reply in progress. It still closes with `Finished`."""


class Progress(Struct, tag=True):
    waiting: Waiting


class Notice(Struct, tag=True):
    remark: Remark


class Loaded(Struct, tag=True):
    source: str
    window: int


class Token(Struct, tag=True):
    text: str


class Finished(Struct, tag=True):
    usage: Usage
    cut: bool


class Failed(Struct, tag=True):
    kind: ModelErrorKind
    message: str


Order = Generate | Stop
Report = Progress | Notice | Loaded | Token | Finished | Failed
