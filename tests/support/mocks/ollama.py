import json

from tests.support.mocks.server import CACHED, FRESH, OUTPUT, Http, Mock, halves, need, need_png


def line(event):
    return json.dumps(event, ensure_ascii=False).encode() + b"\n"


class Ollama(Mock):
    provider, model, mode = "ollama", "qwen3:8b", "ollama"
    content_type = "application/x-ndjson"
    capabilities = ("completion", "tools", "thinking", "vision")
    trained_window = 40_960
    library = ("gemma3:12b",)
    """What it can pull."""

    def route(self, path):
        return path == "/api/chat"

    def error(self, status, message):
        return Http(status, {"error": message})

    def aside(self, seen):
        if seen.path == "/api/tags":
            return Http(200, {"models": [{"name": name, "model": name} for name in self.models]})
        need(seen.path in ("/api/pull", "/api/show"), "404 page not found", 404)
        if seen.path == "/api/pull":
            return Http(200, map(line, self.pull(seen.body["model"])))
        need(seen.body["model"] in self.models, f"model {seen.body['model']!r} not found", 404)
        facts = {"general.architecture": "qwen3", "qwen3.context_length": self.trained_window}
        return Http(200, {"capabilities": self.capabilities, "model_info": facts})

    def pull(self, name):
        yield {"status": "pulling manifest"}
        if name not in self.library:
            yield {"error": "pull model manifest: file does not exist"}
            return
        yield from ({"status": "pulling 1a2b", "total": 1000, "completed": done} for done in (0, 400, 1000))
        self.models.append(name)
        yield {"status": "success"}

    def check(self, body, seen):
        need("tools" in self.capabilities or "tools" not in body, f"{self.model} does not support tools")
        need("thinking" in self.capabilities or not body.get("think"), f"{self.model} does not support thinking")
        guarded = body["options"].get("num_ctx") and body.get("truncate") is False and body.get("shift") is False
        need(guarded, "the real server would cut this prompt and say nothing")
        for message in body["messages"]:
            need(isinstance(message["content"], str), "cannot unmarshal content into a string")
            for call in message.get("tool_calls", ()):
                need(isinstance(call["function"]["arguments"], dict), "cannot unmarshal arguments into a map")
            for image in message.get("images", ()):
                need_png(image)

    def stream(self, say):
        messages = [{"thinking": piece} for piece in halves(say.reasoning)]
        messages += [{"content": piece} for piece in halves(say.text)]
        messages += [{"tool_calls": [{"function": {"name": name, "arguments": args}}]} for name, args in say.calls]
        for message in messages:
            yield line({"message": {"role": "assistant", "content": "", **message}, "done": False})
        counts = {"prompt_eval_count": FRESH + CACHED, "eval_count": OUTPUT}
        yield line(
            {"message": {"content": ""}, "done": True, "done_reason": "length" if say.capped else "stop", **counts}
        )
