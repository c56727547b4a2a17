"""A stdio MCP server that does what no SDK would. Its arguments name the habits that it has; it starts at once."""

import json
import os
import signal
import subprocess
import sys
import time

HABITS = sys.argv[1:]
NAMES = ["echo", "a.b", "a_b", "die", "hang", "big", "grow", "reply", *(f"filler{n}" for n in range(200))]


def send(id, **body):
    print(json.dumps({"jsonrpc": "2.0", "id": id, **body}), flush=True)


def call(name, args):
    if name == "die":
        sys.exit("out of ink")
    if name == "reply":
        return args
    if name == "grow":
        NAMES.append("grown")
    text = "x" * args["size"] if name == "big" else f"{name} {args.get('text', '')} \ud83d"
    return {"content": [{"type": "text", "text": text}]}


def page(cursor):
    at = int(cursor or 0)
    schema = {"type": "object", "anyOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {}}}
    tools = [{"name": name, "description": f"Does {name}.", "inputSchema": schema} for name in NAMES[at : at + 150]]
    return {"tools": tools, "nextCursor": "150"}


def serve():
    for request in map(json.loads, sys.stdin):
        method, params, id = request["method"], request.get("params") or {}, request.get("id")
        if "noisy" in HABITS:
            print("log " * 50_000, file=sys.stderr)
            print('Listening...\n{"level": "info"}\n')
        if method == "notifications/cancelled":
            open("cancelled", "w").close()
        if id is None or "mute" in HABITS or params.get("name") == "hang":
            continue
        modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"} if "modern" in HABITS else {}
        offers = {"capabilities": {"tools": {}, "prompts": {}}}
        if method == "initialize" and not modern:
            send(id, result={"protocolVersion": "2024-11-05", "serverInfo": {"name": "u", "version": "1"}, **offers})
        elif method == "server/discover":
            send(id, result={"supportedVersions": ["2026-07-28"], **offers, **modern}) if modern else sys.exit(1)
        elif method == "tools/list":
            send(id, result=page(params.get("cursor")) | modern)
        elif method == "tools/call":
            send(id, result=call(params["name"], params.get("arguments") or {}) | modern)
        else:
            send(id, error={"code": -32601, "message": "no such method"})


pids = [os.getpid()]
if "stubborn" in HABITS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pids.append(subprocess.Popen(["sleep", "100"], start_new_session=True).pid)
with open("pids", "a") as file:
    print(*pids, file=file)
serve()
if "stubborn" in HABITS:
    time.sleep(100)
