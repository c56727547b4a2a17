import re

from tests.support.mocks.server import CACHED, FRESH, OUTPUT, Http, Mock, halves, need, need_png, need_text, sse

_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
USAGE = {
    "promptTokenCount": FRESH + CACHED,
    "cachedContentTokenCount": CACHED,
    "candidatesTokenCount": OUTPUT - 10,
    "thoughtsTokenCount": 10,
}


class Gemini(Mock):
    provider, model, mode = "google", "gemini-3.1-pro-preview", "gemini"

    def route(self, path):
        return re.fullmatch(r"/v1(beta)?/models/[^/]+:streamGenerateContent\?alt=sse", path)

    def asked_for(self, seen):
        return seen.path.split("/")[3].partition(":")[0]

    def authorized(self, seen):
        return seen.headers.get("x-goog-api-key") == self.key

    def error(self, status, message):
        if status == 401:
            status, message = 400, "API key not valid. Please pass a valid API key."
        return Http(status, {"error": {"code": status, "message": message, "status": _STATUSES.get(status)}})

    def listing(self, seen):
        need(seen.path.startswith("/v1beta/models?"), "no such route", 404)
        methods = {**dict.fromkeys(self.models, "generateContent"), "gemini-embedding-001": "embedContent"}
        return {"models": [{"name": f"models/{k}", "supportedGenerationMethods": [v]} for k, v in methods.items()]}

    def check(self, body, seen):
        contents, waiting, previous = body["contents"], [], None
        need(contents and contents[-1]["role"] == "user", "the last turn must be the user's")
        for content in contents:
            parts = content["parts"]
            need(parts, "contents.parts must not be empty")
            answers = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            need(answers == waiting, "the function responses must match the function calls of the turn before")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            if calls:
                need(previous == "user", "a function call turn must follow a user turn or a function response turn")
                need(calls[0].get("thoughtSignature"), "Function call is missing a thought_signature")
            for part in parts:
                valid = (None, self.sign("thoughts"), "skip_thought_signature_validator")
                need(part.get("thoughtSignature") in valid, "Corrupted thought signature.")
                if "inlineData" in part:
                    need_png(part["inlineData"]["data"])
                elif "text" in part and "thoughtSignature" not in part:
                    need_text(part["text"])
            previous = content["role"]

    def stream(self, say):
        signature = {"thoughtSignature": self.sign("thoughts")}
        groups = [[{"text": piece, "thought": True}] for piece in halves(say.reasoning)]
        groups += [[{"text": piece}] for piece in halves(say.text)]
        last = [{"functionCall": {"name": name, "args": args}} for name, args in say.calls] or [{"text": ""}]
        for parts in groups:
            yield sse({"candidates": [{"content": {"role": "model", "parts": parts}}]})
        content = {"role": "model", "parts": [last[0] | signature, *last[1:]]}
        finish = "MAX_TOKENS" if say.capped else "STOP"
        yield sse({"candidates": [{"content": content, "finishReason": finish}], "usageMetadata": USAGE})
