"""What a model's dialect means on the wire. What Tenon does for a model without tools is in `features.small_models`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from msgspec.structs import replace

from tenon.core.errors import ModelError
from tenon.core.messages import Assistant
from tenon.core.model import Delta, Model, Part, Remark, Request, Restart


class WithDialect:
    """Finds the calls that a server left in the text of a reply, and sends no tools to a model that takes none."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.info = model.info

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        if self.info.dialect == "text" and request.tools:
            from tenon.providers.dialect.plain import as_chat

            request = replace(request, messages=as_chat(request.messages), tools=(), allow_calls=True)
        try:
            async with aclosing(self._model.stream(request)) as parts:
                async for part in parts:
                    if isinstance(part, Assistant) and not part.calls and request.tools and request.allow_calls:
                        from tenon.providers.dialect.rescue import rescue

                        rescued = rescue(part, request)
                        if rescued:
                            yield Restart(retry=False)
                            yield Delta(rescued.text)
                            part = rescued
                    yield part
        except ModelError as error:
            if error.kind == "no_tools" and not self.info.dialect_is_chosen:
                self.info.dialect = "text"
                yield Remark(f"{self.info.name} does not take tools, so Tenon reads the files and applies its code.")
            raise

    async def close(self) -> None:
        await self._model.close()
