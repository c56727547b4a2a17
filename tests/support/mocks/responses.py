import json
import re

from tests.support.mocks.server import CACHED, FRESH, OUTPUT, Mock, halves, need, need_png, need_text, sse

USAGE = {
    "input_tokens": FRESH + CACHED,
    "input_tokens_details": {"cached_tokens": CACHED},
    "output_tokens": OUTPUT,
    "output_tokens_details": {"reasoning_tokens": 10},
    "total_tokens": FRESH + CACHED + OUTPUT,
}


class Responses(Mock):
    provider, model, mode, prefix = "openai", "gpt-5.4", "responses", "/v1"

    def route(self, path):
        return path == "/v1/responses"

    def check(self, body, seen):
        need(body["store"] is False, "this account may not store responses")
        need(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum")
        need("temperature" not in body, "Unsupported parameter: 'temperature' is not supported with this model.")
        need(all(tool.get("strict") is False for tool in body.get("tools", ())), "a strict schema requires every field")
        items, waiting, ids = body["input"], set(), set()
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if (own := item.get("id", "")).startswith(("fc_", "msg_")) and own.endswith("r"):
                need(f"rs_{own.split('_')[1]}" in ids, f"{own} was provided without its required 'reasoning' item")
            ids.add(own)
            match item["type"]:
                case "reasoning":
                    need(item.get("encrypted_content"), f"Item with id '{own}' not found", 404)
                    need(item["encrypted_content"] == self.sign(own), "the encrypted content could not be verified")
                    linked = following.get("id", "").startswith(("fc_", "msg_", "rs_"))
                    need(linked, f"{own} of type 'reasoning' was provided without its required following item")
                case "function_call":
                    need(0 < len(item["call_id"]) <= 64 and item["call_id"] not in ids, "invalid or duplicate call_id")
                    need(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", item["name"]), "invalid name")
                    need(isinstance(json.loads(item["arguments"]), dict), "arguments must be an object")
                    waiting.add(item["call_id"])
                    ids.add(item["call_id"])
                case "function_call_output":
                    need(item["call_id"] in waiting, "No tool call found for function call output")
                    waiting.remove(item["call_id"])
                case "message" if item["role"] == "user":
                    for part in item["content"]:
                        need_text(part["text"]) if "text" in part else need_png(part["image_url"].partition(",")[2])
        need(items and not waiting, "No tool output found for function call")

    def stream(self, say):
        return (sse({**event, "sequence_number": n}, named=True) for n, event in enumerate(self.events(say)))

    def events(self, say):
        number, mark = next(self.ids), "r" * bool(say.reasoning)
        response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": self.model, "output": []}
        yield {"type": "response.created", "response": response}
        items = []
        if say.reasoning:
            summary, own = [{"type": "summary_text", "text": say.reasoning}], f"rs_{number}"
            items.append({"type": "reasoning", "id": own, "summary": summary, "encrypted_content": self.sign(own)})
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            kind = {"type": "message", "role": "assistant", "phase": "commentary" if say.calls else "final_answer"}
            items.append({**kind, "id": f"msg_{number}_{mark}", "status": "completed", "content": content})
        for index, (name, args) in enumerate(say.calls):
            ids = {"id": f"fc_{number}_{index}{mark}", "call_id": f"call_{next(self.ids)}"}
            items.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(args)})
        for index, item in enumerate(items):
            yield from ({**event, "output_index": index} for event in _item_events(item))
        ending = {"status": "completed"}
        if say.capped:
            ending = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        yield {
            "type": f"response.{ending['status']}",
            "response": response | ending | {"output": items, "usage": USAGE},
        }


def _item_events(item):
    at = {"item_id": item["id"]}
    if item["type"] == "reasoning":
        empty, kind, text = {"summary": [], "encrypted_content": "partial"}, "reasoning_summary_text", item["summary"]
        at, text = at | {"summary_index": 0}, text[0]["text"]
    elif item["type"] == "message":
        empty, kind, text = {"content": []}, "output_text", item["content"][0]["text"]
        at |= {"content_index": 0, "logprobs": []}
    else:
        empty, kind, text = {"arguments": ""}, "function_call_arguments", item["arguments"]
    yield {"type": "response.output_item.added", "item": item | empty}
    if item["type"] == "message":
        yield {"type": "response.content_part.added", **at, "part": item["content"][0] | {"text": ""}}
    yield from ({"type": f"response.{kind}.delta", **at, "delta": piece} for piece in halves(text))
    yield {"type": "response.output_item.done", "item": item}
