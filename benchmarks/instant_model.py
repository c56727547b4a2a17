"""A model that answers at once, in Chat Completions or Responses, and notes when each request arrives."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
SHELL_TOOLS = {"bash": "command", "exec_command": "cmd", "shell_command": "command"}


class Mock(ThreadingHTTPServer):
    """It parses only a run's first request, so that its own work does not grow with the conversation."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script(())
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def script(self, commands: Sequence[str], *, first_reply_seconds: float = 0) -> None:
        """Start a run: ask for each of these shell commands in turn, then finish."""
        self.first_reply_seconds = first_reply_seconds
        self.commands = commands
        self.arrivals: list[float] = []
        self.first = self.last = b""
        self.tool = ""

    def next_call(self, body: bytes) -> Json | None:
        step = len(self.arrivals)
        self.arrivals.append(time.perf_counter())
        self.first, self.last = self.first or body, body
        if not step:
            time.sleep(self.first_reply_seconds)
        if step >= len(self.commands):
            return None
        if not self.tool:
            offered = [tool.get("function", tool).get("name") for tool in json.loads(body)["tools"]]
            self.tool = next(name for name in offered if name in SHELL_TOOLS)
        return {"name": self.tool, "arguments": json.dumps({SHELL_TOOLS[self.tool]: self.commands[step]})}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: Mock

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self._send(404, "application/json", "{}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        call, id = self.server.next_call(body), f"call_{len(self.server.arrivals)}"
        stream = _responses if self.path.endswith("/responses") else _chat
        self._send(200, "text/event-stream", "".join(stream(call, id, len(body) // 4)))

    def _send(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def _chat(call: Json | None, id: str, tokens: int) -> Iterator[str]:
    delta = (
        {"tool_calls": [{"index": 0, "id": id, "type": "function", "function": call}]} if call else {"content": "Done."}
    )
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    for chunk in (
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}], "usage": usage},
    ):
        yield f"data: {json.dumps({'id': id, 'object': 'chat.completion.chunk', **chunk})}\n\n"
    yield "data: [DONE]\n\n"


def _responses(call: Json | None, id: str, tokens: int) -> Iterator[str]:
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    item = {"type": "function_call", "call_id": id, **call} if call else message
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    for kind, fields in (
        ("created", {"response": {"id": id}}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": {"id": id, "status": "completed", "output": [item], "usage": usage}}),
    ):
        yield f"event: response.{kind}\ndata: {json.dumps({'type': f'response.{kind}', **fields})}\n\n"
