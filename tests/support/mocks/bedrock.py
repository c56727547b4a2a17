import hashlib
import hmac
import json
import re
import struct
from urllib.parse import quote, unquote
from zlib import crc32

from tests.support.mocks.anthropic import check_tuning, check_turns
from tests.support.mocks.server import CACHED, FRESH, OUTPUT, Http, Mock, halves, need

ACCESS_KEY, SECRET_KEY = "DUMMYACCESSKEY", "dummy-secret-key-for-the-mock"
_ERRORS = {401: "UnrecognizedClientException", 404: "ResourceNotFoundException", 429: "ThrottlingException"}


def frame(kind, payload, message_type="event"):
    fields = {":message-type": message_type, f":{message_type}-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + crc32(prelude).to_bytes(4) + headers + body
    return message + crc32(message).to_bytes(4)


def signed_correctly(seen):
    """SigV4, worked out again from the request as it arrived."""
    pattern = (
        rf"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/(\S+/bedrock/aws4_request), SignedHeaders=(\S+), Signature=(\w+)"
    )
    if not (found := re.fullmatch(pattern, seen.headers.get("authorization", ""))):
        return False
    scope, names, signature = found.groups()
    path, _, query = seen.path.partition("?")
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    request = ["POST" if seen.raw else "GET", quote(path), query, headers, names, hashlib.sha256(seen.raw).hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for part in (*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", seen.headers["x-amz-date"], scope, digest])):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


def _as_messages_block(block):
    need(len(block) == 1, "a block must have exactly one member")
    match block:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"image": {"format": kind, "source": {"bytes": data}}}:
            return {"type": "image", "source": {"media_type": f"image/{kind}", "data": data}}
        case {"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}}:
            return {"type": "thinking", "thinking": text, "signature": signature}
        case {"toolUse": use}:
            return {"type": "tool_use", "id": use["toolUseId"], "name": use["name"], "input": use["input"]}
        case {"toolResult": result}:
            content, failed = [*map(_as_messages_block, result["content"])], result.get("status") == "error"
            return {"type": "tool_result", "tool_use_id": result["toolUseId"], "content": content, "is_error": failed}
    need("cachePoint" in block, f"unknown block {block}")
    return {"type": "cache"}


class Bedrock(Mock):
    provider, model, mode = "bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", "bedrock"
    content_type = "application/vnd.amazon.eventstream"

    def route(self, path):
        return re.fullmatch(r"/model/[^/:]+/converse-stream", path)

    def asked_for(self, seen):
        return unquote(seen.path.split("/")[2])

    def authorized(self, seen):
        return super().authorized(seen) or signed_correctly(seen)

    def error(self, status, message):
        kind = _ERRORS.get(status, "ValidationException" if status < 500 else "ServiceUnavailableException")
        return Http(403 if status == 401 else status, {"message": message}, {"x-amzn-errortype": kind})

    def listing(self, seen):
        need(seen.path.startswith("/inference-profiles"), "no such route", 404)
        return {"inferenceProfileSummaries": [{"inferenceProfileId": name} for name in self.models]}

    def check(self, body, seen):
        messages = [{**m, "content": [*map(_as_messages_block, m["content"])]} for m in body["messages"]]
        has_calls = any(block["type"] == "tool_use" for message in messages for block in message["content"])
        need("toolConfig" in body or not has_calls, "toolConfig must be defined when using toolUse blocks")
        need(seen.raw.count(b'"cachePoint":') <= 4, "too many cache points")
        thinking, inference = (
            body.get("additionalModelRequestFields", {}).get("thinking"),
            body.get("inferenceConfig", {}),
        )
        check_tuning(self.asked_for(seen), thinking, inference.get("maxTokens"), inference.get("temperature"))
        check_turns(self, messages, thinking)

    def stream(self, say):
        yield frame("messageStart", {"role": "assistant"})
        blocks = []
        if say.reasoning:
            pieces = [*({"text": piece} for piece in halves(say.reasoning)), {"signature": self.sign(say.reasoning)}]
            blocks.append((None, [{"reasoningContent": piece} for piece in pieces]))
        if say.text:
            blocks.append((None, [{"text": piece} for piece in halves(say.text)]))
        for name, args in say.calls:
            start = {"toolUse": {"toolUseId": f"tooluse_{next(self.ids)}", "name": name}}
            blocks.append((start, [{"toolUse": {"input": piece}} for piece in halves(json.dumps(args))]))
        for index, (start, deltas) in enumerate(blocks):
            if start:
                yield frame("contentBlockStart", {"contentBlockIndex": index, "start": start})
            yield from (frame("contentBlockDelta", {"contentBlockIndex": index, "delta": delta}) for delta in deltas)
            yield frame("contentBlockStop", {"contentBlockIndex": index})
        yield frame(
            "messageStop", {"stopReason": "max_tokens" if say.capped else "tool_use" if say.calls else "end_turn"}
        )
        usage = {"inputTokens": FRESH, "cacheReadInputTokens": CACHED, "outputTokens": OUTPUT}
        yield frame("metadata", {"usage": usage | {"totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 1}})
