"""The scripted model: a Chat Completions server on loopback that gives prepared replies."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    args: dict


class Failure(NamedTuple):
    status: int
    message: str
    code: str | None = None


class Reply(NamedTuple):
    """A reply in full. `pieces` is any iterable of text, and is streamed as it yields."""

    pieces: object = ()
    calls: tuple = ()
    reasoning: str = ""
    usage: dict | None = None
    finish: str | None = None
    before_end: object = None
    """Called once everything but the end has been sent."""


def call(name, /, **args):
    return Call(name, args)


def bash(command, **more):
    return call("bash", command=command, **more)


def write(path, content):
    return call("write", path=path, content=content)


def edit(path, old, new):
    return call("edit", path=path, edits=[{"old": old, "new": new}])


def use(tool, /, **args):
    return call("use", tool=tool, args=args)


def content_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class ScriptedModel(ThreadingHTTPServer):
    """Each step is text, a Call, a list of Calls, a Reply, a Failure, or a function from the request to one of those.

    When the steps run out, `otherwise` answers. Requests that offer no tools take steps like any other.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.steps = []
        self.otherwise = "Done."
        self.requests = []
        self.ids = itertools.count(1)
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *steps):
        self.steps += steps

    @property
    def results(self):
        """The tool results in the latest request."""
        return [content_of(message) for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    @property
    def seen(self):
        """All the text of the latest request's messages."""
        return "\n".join(map(content_of, self.requests[-1]["messages"]))

    def next_step(self, request):
        with self._lock:
            self.requests.append(request)
            step = self.steps.pop(0) if self.steps else self.otherwise
        step = step(request) if callable(step) else step
        if isinstance(step, str):
            return Reply([step])
        return Reply(calls=[step]) if isinstance(step, Call) else Reply(calls=step) if isinstance(step, list) else step

    def handle_error(self, request, client_address):
        import sys

        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path.endswith("/models"):
            self._json(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})
        else:
            self._json(404, {"error": {"message": "no such route"}})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        step = self.server.next_step(json.loads(body))
        if isinstance(step, Failure):
            self._json(step.status, {"error": {"message": step.message, "code": step.code}})
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if step.reasoning:
            self._delta({"reasoning_content": step.reasoning})
        for piece in step.pieces:
            self._delta({"content": piece})
        for index, (name, args) in enumerate(step.calls):
            function = {"name": name, "arguments": json.dumps(args)}
            self._delta({"tool_calls": [{"index": index, "id": f"c{next(self.server.ids)}", "function": function}]})
        if step.before_end:
            step.before_end()
        self._delta({}, step.finish or ("tool_calls" if step.calls else "stop"))
        usage = step.usage or {"prompt_tokens": len(body) // 4, "completion_tokens": 20}
        self._event(json.dumps({"choices": [], "usage": usage}))
        self._event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _delta(self, delta, finish=None):
        self._event(json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))

    def _event(self, data):
        chunk = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _json(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
