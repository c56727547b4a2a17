"""Make any history acceptable to any service, however it was cut and whoever wrote it.

What comes out starts and ends on the user's side and never has two replies in a row. Each call has a unique, plain
id, and its result follows at once. Nothing is blank, and signed data goes only to its origin. The log is not changed.
"""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import lru_cache

from msgspec.structs import replace

from tenon.core.messages import Assistant, Image, Message, Reasoning, Text, ToolCall, ToolResult, User, note
from tenon.core.model import Model, Part, Remark, Request, Restart
from tenon.providers.failures import Rejection
from tenon.providers.formats.draft import new_call_id
from tenon.providers.rounds import Rounds

MAX_REQUEST_IMAGE_BYTES = 12_000_000
MAX_REQUEST_IMAGES = 20

_UNKNOWN = "This call was interrupted, so its outcome is unknown. Check before running it again."
_PLAIN_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
_SIGNED = r"signature|bound to a different|encrypted.content|item with id|`thinking`|reasoning.{0,40}required following"


class Repairing:
    def __init__(self, model: Model, origin: str) -> None:
        self.info = model.info
        self._model = model
        self._origin = origin
        self._rounds = Rounds(self._repair_round)
        self._call_places: dict[str, tuple[int, int]] = {}
        # These three are keyed by id(). Holding the object keeps its id from being reused.
        self._images: dict[int, Image] = {}
        self._dropped_images: dict[int, Image] = {}
        self._unsigned: dict[int, Assistant] = {}

    async def stream(self, request: Request) -> AsyncGenerator[Part, None]:
        while True:
            messages = self._rounds(request.messages)
            sizes = [len(image.data) for image in self._images.values()]
            if len(sizes) > MAX_REQUEST_IMAGES or sum(sizes) > MAX_REQUEST_IMAGE_BYTES:
                yield self._drop_images(len(sizes) // 2, "to keep the request small")
                continue
            try:
                async with aclosing(self._model.stream(replace(request, messages=messages))) as parts:
                    async for part in parts:
                        yield self._with_unique_ids(part) if isinstance(part, Assistant) else part
                return
            except Rejection as error:
                remark = self._give_way(error, request.messages)
                if not remark:
                    raise
            yield Restart()
            yield remark

    async def close(self) -> None:
        await self._model.close()

    def _give_way(self, error: Rejection, messages: Sequence[Message]) -> Remark | None:
        """Leave out what the service refused, now and later. Each step removes something, so this cannot loop."""
        if self._images and error.status == 413:
            return self._drop_images((len(self._images) + 1) // 2, "because the request was too large")
        if error.kind not in ("refused", "no_access") and "image input" not in error.said:
            return None
        if self._images and re.search("image|vision|multimodal", error.said):
            return self._drop_images(len(self._images), "because the service refused one")
        signed = {id(m): m for m in messages if isinstance(m, Assistant) and self._keeps_signatures(m)}
        if re.search(_SIGNED, error.said) and any(part.opaque for reply in signed.values() for part in reply.parts):
            self._unsigned = {id(m): m for m in messages if isinstance(m, Assistant)}
            self._rounds.forget()
            return Remark("The service no longer accepts the model's earlier reasoning, so it is left out.")
        return None

    def _drop_images(self, count: int, why: str) -> Remark:
        self._dropped_images.update(list(self._images.items())[:count])
        self._rounds.forget()
        which = "Images" if count == len(self._images) else "The oldest images"
        return Remark(f"{which} are left out {why}.", warning=True)

    def _keeps_signatures(self, reply: Assistant) -> bool:
        return reply.origin == self._origin and id(reply) not in self._unsigned

    def _with_unique_ids(self, reply: Assistant) -> Assistant:
        """Some servers call every call `call_0`, and the log and the screen tell calls apart by id."""
        parts = list(reply.parts)
        seen = set()
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                if part.id in seen or part.id in self._call_places:
                    parts[index] = replace(part, id=new_call_id())
                seen.add(part.id)
        return replace(reply, parts=parts)

    def _repair_round(self, messages: Sequence[Message], position: int) -> list[Message]:
        if position == 0:
            self._call_places = {}
            self._images = {}
        if messages and isinstance(messages[0], Assistant):
            reply = messages[0]
        else:
            reply = None
        results = [message for message in messages if isinstance(message, ToolResult)]
        answers: list[Message] = []
        head: list[Message] = []
        if reply:
            repaired = self._reply(reply, position)
            if position:
                head = [repaired]
            else:
                head = [note("(The start of this conversation is not shown.)"), repaired]
            for call, sent in zip(reply.calls, repaired.calls, strict=True):
                answers.append(self._result(_take_result(results, call), sent))
        for result in results:
            answers.append(note(f"Result of an earlier `{result.name}` call:\n{result.text}"))
        for message in messages:
            if isinstance(message, User) and (user := self._user(message)).parts:
                answers.append(user)
        return head + (answers or [note("Continue.")])

    def _reply(self, reply: Assistant, position: int) -> Assistant:
        own = self._keeps_signatures(reply)
        parts: list[Text | Reasoning | ToolCall] = []
        for index, part in enumerate(reply.parts):
            if isinstance(part, ToolCall):
                call_id = self._plain_id(part.id, (position, index), keep=reply.origin == self._origin)
                parts.append(ToolCall(call_id, _plain_name(part.name), part.args, opaque=part.opaque if own else None))
            elif isinstance(part, Reasoning):
                parts += [part] if own else []
            elif part.text.strip() or (own and part.opaque):  # a signature may come on an empty part
                parts.append(part if own else Text(part.text, new_paragraph=part.new_paragraph))
        while parts and isinstance(parts[-1], Reasoning):
            parts.pop()
        if len(parts) > 1 and not (own and _interleaved(reply)):
            parts.sort(key=lambda part: isinstance(part, ToolCall))
        return Assistant(parts or [Text("(no reply)")], reply.origin if own else "")

    def _plain_id(self, call_id: str, place: tuple[int, int], *, keep: bool) -> str:
        """A model gets its own ids back as they were, since some read meaning into them."""
        if not (keep and call_id) and not _PLAIN_ID.fullmatch(call_id):
            call_id = "call_{}_{}".format(*place)
        while self._call_places.setdefault(call_id, place) != place:
            call_id = "{}_{}_{}".format(call_id[-24:], *place)
        return call_id

    def _result(self, result: ToolResult, call: ToolCall) -> ToolResult:
        text = result.text
        images = []
        for image in result.images:
            if isinstance(checked := self._image(image), Image):
                images.append(checked)
            else:
                text += f"\n{checked.text}"
        return ToolResult(call.id, call.name, text if text.strip() else "(no output)", result.status, images)

    def _user(self, user: User) -> User:
        parts = [self._image(part) if isinstance(part, Image) else part for part in user.parts]
        return User([part for part in parts if not isinstance(part, Text) or part.text.strip()], user.source)

    def _image(self, image: Image) -> Image | Text:
        from tenon.core.images import UnusableImage, read_header

        if id(image) in self._dropped_images:
            return Text("[An image is left out, because the service would not take it.]")
        try:
            header = read_header(image.data)
        except UnusableImage as error:
            return Text(f"[An image is left out. It {error}]")
        self._images[id(image)] = image
        return Image(header.media_type, image.data)


def _take_result(results: list[ToolResult], call: ToolCall) -> ToolResult:
    for index, result in enumerate(results):
        if result.call_id == call.id:
            return results.pop(index)
    return ToolResult("", "", _UNKNOWN, "uncertain")


@lru_cache
def _plain_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unknown"


def _interleaved(reply: Assistant) -> bool:
    """Signed reasoning must stay where it was. Without any, text moves ahead of the calls, as some services demand."""
    return any(isinstance(part, Reasoning) and part.opaque for part in reply.parts)
