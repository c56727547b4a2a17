"""Ollama's native API. Unlike its OpenAI route, it can set the context window and forbid silent truncation."""

from collections.abc import Callable
from functools import partial

from msgspec import Raw

from tenon.core.errors import ModelError
from tenon.core.messages import Assistant, Image, Reasoning, ToolResult
from tenon.core.model import Request, Usage
from tenon.providers.failures import Rejection
from tenon.providers.formats.chat import function_tool
from tenon.providers.formats.draft import PartialReply, as_json
from tenon.providers.formats.wire import WireModel, base64, result_images
from tenon.providers.framing import Json, JsonLines

DEFAULT_WINDOW = 32_768
"""Ollama's own default of 4,096 is too small to work in, and a model's maximum can need more memory than there is."""


class OllamaModel(WireModel):
    framing = JsonLines
    optional = {"think": ("effort", "think")}
    announces_calls = False
    reports_cache = False
    _capabilities: list[str] | None = None

    def path(self) -> str:
        return "/api/chat"

    async def prepare(self) -> None:
        try:
            shown = await self.query(self.endpoint.url("/api/show"), {"model": self.endpoint.id})
        except Rejection:
            shown = {}  # a gateway may lack this route; if the model is missing, the chat request says so
        self._capabilities = shown.get("capabilities")
        facts = shown.get("model_info") or {}
        trained = facts.get(f"{facts.get('general.architecture')}.context_length")
        saved = dict(
            line.split(None, 1) for line in (shown.get("parameters") or "").splitlines() if " " in line.strip()
        )
        usual = int(saved.get("num_ctx", 0)) or (DEFAULT_WINDOW if self.info.free else trained) or DEFAULT_WINDOW
        wanted = self.endpoint.config.context_window or usual
        self.info.context_window = min(wanted, trained or wanted)

    def body(self, request: Request, history: list[Raw]) -> Json:
        tools = request.tools if request.allow_calls else ()  # there is no way to offer tools and forbid them
        if tools and self._capabilities and "tools" not in self._capabilities:
            raise ModelError("no_tools", f"{self.endpoint.id} does not support tools. Use --dialect text.")
        options = {
            "num_ctx": self.info.context_window,
            "num_predict": request.max_output or self.endpoint.config.max_output,
            "temperature": request.temperature,
        }
        if request.system:
            system = [{"role": "system", "content": request.system}]
        else:
            system = []
        return {
            "model": self.endpoint.id,
            "messages": [*system, *history],
            "tools": [function_tool(tool) for tool in tools] or None,
            "stream": True,
            "truncate": False,
            "shift": False,
            "think": self._think(request),
            "options": {name: value for name, value in options.items() if value is not None},
        }

    def _think(self, request: Request) -> bool | str | None:
        if request.effort is None:
            return None
        if self.facts.thinking == "level":
            return request.effort
        return request.effort != "none"

    def encode_reply(self, reply: Assistant) -> list[Json]:
        message: Json = {"role": "assistant", "content": reply.text}
        thinking = "".join(part.text for part in reply.parts if isinstance(part, Reasoning))
        if thinking:
            message["thinking"] = thinking
        if reply.calls:
            message["tool_calls"] = [
                {"id": c.id, "function": {"name": c.name, "arguments": c.args}} for c in reply.calls
            ]
        return [message]

    def encode_input(self, results: list[ToolResult], content: list[str | Image]) -> list[Json]:
        messages: list[Json] = [
            {"role": "tool", "tool_name": r.name, "tool_call_id": r.call_id, "content": r.text} for r in results
        ]
        content = [*result_images(results), *content]
        if content:
            messages.append({"role": "user", "content": "\n\n".join(p for p in content if isinstance(p, str))})
            images = [base64(part) for part in content if isinstance(part, Image)]
            if images:
                messages[-1]["images"] = images
        return messages

    def reader(self, draft: PartialReply) -> Callable[[Json], None]:
        return partial(_read, draft)


def _read(draft: PartialReply, event: Json) -> None:
    message = event.get("message") or {}
    thinking = message.get("thinking")
    if thinking:
        draft.add("reasoning", "reasoning", thinking)
    text = message.get("content")
    if text:
        draft.add("text", "text", text)
    for call in message.get("tool_calls") or ():
        block = draft.add(len(draft.blocks), "call", as_json(call["function"].get("arguments")))
        block.id = call.get("id") or ""
        block.name = call["function"]["name"]
    if event.get("done"):
        draft.usage = Usage(input=event.get("prompt_eval_count") or 0, output=event.get("eval_count") or 0)
        draft.end(event.get("done_reason") or "stop")
        draft.closed = True
