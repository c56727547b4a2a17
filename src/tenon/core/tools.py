"""A Tool is a typed async function that declares its effects before it runs."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from tenon.core.details import Detail, Ran
from tenon.core.effects import Effect
from tenon.core.errors import ToolError
from tenon.core.messages import Image
from tenon.core.model import ToolSpec
from tenon.core.schema import Schema, coerce, schema_of
from tenon.core.text import one_line

Context = TypeVar("Context")

Concurrency = Literal["alone", "with_reads", "with_itself"]
"""Whether a call runs by itself, beside other calls that only read, or beside other calls of the same tool."""


class Outcome(Struct, frozen=True):
    """`text` and `images` go to the model; `summary` (a few words) and `detail` go to the screen."""

    text: str
    status: Literal["ok", "error", "refused"] = "ok"
    summary: str = ""
    detail: Detail | None = None
    images: list[Image] = []
    note_lines: int = 0
    """How many lines at the end of `text` are notes to the model, which stay off the screen."""

    @property
    def is_answer(self) -> bool:
        """Whether it worked, if only to say no, as a `grep` with no match does."""
        return self.status == "ok" or (isinstance(self.detail, Ran) and self.detail.answered_no)

    def noting(self, text: str) -> "Outcome":
        """The same outcome, with a paragraph more for the model."""
        paragraph = f"\n\n{text}"
        note_lines = self.note_lines + paragraph.count("\n")
        return msgspec.structs.replace(self, text=self.text + paragraph, note_lines=note_lines)


class Tool(Generic[Context]):
    """`args` is a Struct type, or a JSON Schema for a tool that takes a plain dict.

    A `core` tool is offered to the model directly. Every other one is reached through `use`, whose description
    names it if it is `listed`.
    """

    def __init__(
        self,
        name: str,
        description: str,
        args: type[Any] | Schema,
        run: Callable[[Any, Context], Awaitable[Outcome | str]],
        effects: Callable[[Any, Context], Sequence[Effect]],
        *,
        core: bool = False,
        listed: bool = True,
        concurrency: Concurrency = "alone",
    ) -> None:
        self.name = name
        self.description = description
        self.run = run
        self.effects = effects
        self.core = core
        self.listed = listed
        self.concurrency = concurrency
        self._args = args

    @cached_property
    def schema(self) -> Schema:
        if isinstance(self._args, dict):
            return self._args
        return schema_of(self._args)

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema)

    @property
    def signature(self) -> str:
        names = (name if required else f"{name}?" for name, required in self._parameters().items())
        return f"{self.name}({', '.join(names)})"

    def _parameters(self) -> dict[str, bool]:
        """Whether each is required. A Struct says so much faster than its schema is built."""
        if isinstance(self._args, msgspec.StructMeta):
            fields = self._args.__struct_encode_fields__
            defaults = dict(zip(reversed(fields), reversed(self._args.__struct_defaults__), strict=False))
            return {name: defaults.get(name, msgspec.NODEFAULT) is msgspec.NODEFAULT for name in fields}
        return {name: name in self.schema.get("required", ()) for name in self.schema.get("properties", ())}

    @property
    def manual(self) -> str:
        return f"{self.name}: {self.description}\nargs: {msgspec.json.encode(self.schema).decode()}"

    def parse(self, args: dict[str, Any]) -> Any:
        """The arguments as the tool's own type. A wrong call is answered with the schema."""
        args = coerce(args, self.schema)
        try:
            missing = [name for name in self.schema.get("required", ()) if name not in args]
            if missing:
                raise msgspec.ValidationError(f"missing {', '.join(missing)}")
            if isinstance(self._args, dict):
                return args
            return msgspec.convert(args, self._args, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Wrong arguments: {error}\n{self.manual}") from None

    def ignored(self, args: dict[str, Any]) -> list[str]:
        """The arguments that `parse` drops."""
        if isinstance(self._args, dict):
            return []
        return [name for name in args if name not in self.schema["properties"]]

    def title(self, args: dict[str, Any]) -> str:
        """A call's subject, for the screen: its first text argument or, if that is a patch, its files."""
        values = (args.get(name) for name in self.schema.get("properties", ()))
        subject = next((value for value in values if value and isinstance(value, str)), "")
        patched = re.findall(r"(?m)^\*\*\* \w+ File: (.+)", subject) if subject.startswith("*** Begin Patch") else []
        return one_line(", ".join(patched) or subject, 200)
