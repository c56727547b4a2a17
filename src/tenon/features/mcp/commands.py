"""`/mcp` and `tenon mcp`."""

import asyncio
import re
import shlex
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tenon.compat.mcp_names import server_name
from tenon.core.details import Plain, Table
from tenon.core.errors import TenonError, ToolError, UsageError
from tenon.core.events import Progress, Shown
from tenon.core.text import did_you_mean, one_line, plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.features.mcp.arguments import (
    AddServer,
    CheckServers,
    ListServers,
    ListTools,
    LogIn,
    LogOut,
    McpArgs,
    RemoveServer,
    RestartServer,
    RunPrompt,
)
from tenon.features.mcp.attempt import ConnectionAttempt
from tenon.features.mcp.prompts import prompt_usage, run_prompt
from tenon.features.mcp.server import Server
from tenon.features.mcp.servers import Servers
from tenon.features.mcp.settings import SECRET_NAME, McpSettings, ServerConfig
from tenon.features.mcp.tools import refreshed
from tenon.project.trusting import mention_untrusted

_NONE = "No MCP servers. Add one with `tenon mcp add NAME URL` or `tenon mcp add NAME -- COMMAND...`."


async def mcp(servers: Servers, session: Session, args: McpArgs) -> Output:
    mention_untrusted(session, ".mcp.json")
    if isinstance(args, ListServers):
        return _status(servers, list(servers.by_name))
    if isinstance(args, CheckServers):
        return _status(servers, await _check(servers, args.names))
    if isinstance(args, ListTools):
        return _tools(servers, await _check(servers, args.names))
    if isinstance(args, AddServer):
        return await _add(servers, args.name, _server_config(args))
    if isinstance(args, RemoveServer):
        return await _remove(servers, _known(servers, args.name))
    server = _server(servers, args.name)
    if isinstance(args, RestartServer):
        await server.stop()
        return _status(servers, await _check(servers, [server.name]))
    if isinstance(args, LogIn | LogOut):
        return await _login(server, out=isinstance(args, LogOut))
    if isinstance(args, RunPrompt):
        await run_prompt(server, args.prompt, session, args.arguments)
        return None
    return await _describe(server)


def _known(servers: Servers, name: str) -> str:
    found = next((each for each in servers.by_name if each.lower() == server_name(name).lower()), None)
    if found:
        return found
    hint = did_you_mean(name, [*servers.by_name, "list", "tools", "doctor"])
    raise UsageError(f"there is no MCP server {name}.{hint} `tenon mcp list` shows them.")


def _server(servers: Servers, name: str) -> Server:
    name = _known(servers, name)
    if name not in servers.enabled:
        raise UsageError(f"{name} is turned off; remove `disabled` from it in {servers.by_name[name].source}")
    return servers[name]


async def _check(servers: Servers, names: Sequence[str]) -> list[str]:
    """Reach these servers, or all. The command fails if one of them does."""
    session = servers.session
    wanted = [_server(servers, name) for name in names or servers.enabled]

    async def reach(server: Server) -> None:
        try:
            await refreshed(server)
        except ToolError as error:
            if server.state != "failed":
                await server.stop()
                server.state = "failed"
                server.problem = str(error)
            if session.turn:
                session.turn.mark("error")

    if wanted:
        session.emit(Progress(f"Connecting to {', '.join(server.name for server in wanted)}"))
    await asyncio.gather(*map(reach, wanted))
    return [server.name for server in wanted]


def _facts(servers: Servers, name: str) -> dict[str, Any]:
    declared = servers.by_name[name]
    server = servers[name]
    config = declared.config
    state = str(server.state)
    problem = server.problem
    if config.disabled:
        state = "disabled"
    elif state == "not started":
        try:
            config.resolved()
        except ToolError as error:
            state = "failed"
            problem = str(error)
    return {
        "name": name,
        "state": state,
        "target": config.url or shlex.join(filter(None, [config.command, *config.args])),
        "source": declared.source,
        "tools": len(server.connection.tools) if server.connection else None,
        "problem": problem or None,
    }


def _status(servers: Servers, names: list[str]) -> Shown:
    data = [_facts(servers, name) for name in names]
    rows = [
        [each["name"], each["state"], str(each["tools"] or ""), each["problem"] or one_line(each["target"], 100)]
        for each in data
    ]
    return Shown(Table(["Server", "State", "Tools", "Detail"], rows) if rows else Plain(_NONE), data)


def _tools(servers: Servers, names: list[str]) -> Shown:
    data = []
    for server in (servers[name] for name in names):
        if server.problem:
            servers.session.notify(f"{server.name}: {server.problem}", "warning")
        for name, tool in server.connection.tools.items() if server.connection else ():
            full = f"mcp__{server.name}__{name}"
            data.append({"name": full, "description": tool.description or "", "schema": tool.input_schema})
    rows = [[str(each["name"]), one_line(str(each["description"]), 80)] for each in data]
    return Shown(Table(["Tool", "Description"], rows) if rows else Plain("No tools." if names else _NONE), data)


async def _describe(server: Server) -> Shown:
    server.session.emit(Progress(f"Connecting to {server.name}"))
    try:
        connection = await refreshed(server)
    except ToolError:
        if server.attempt.output:
            server.session.show(Plain(server.attempt.output))
        raise
    offers = {
        "tools": [[name, one_line(tool.description or "")] for name, tool in connection.tools.items()],
        "prompts": [
            [f"{name} {prompt_usage(prompt)}".strip(), one_line(prompt.description or "")]
            for name, prompt in connection.prompts.items()
        ],
        "resources": await server.ask(lambda live: live.resources()),
    }
    rows = [[kind[:-1], *row] for kind, found in offers.items() for row in found]
    data = {kind: [{"name": name, "description": text} for name, text in found] for kind, found in offers.items()}
    return Shown(Table(["Kind", "Name", "Description"], rows, f"{server.name}: {connection.about}"), data)


async def _add(servers: Servers, name: str, config: ServerConfig) -> str:
    session = servers.session
    if name != server_name(name):
        raise UsageError("a server's name takes letters, digits, - and single _ between them")
    taken = next((each for known, each in servers.by_name.items() if known.lower() == name.lower()), None)
    if taken:
        raise UsageError(f"{name} is already in {taken.source}; remove it first, or choose another name")
    session.config.save(["mcp", name], msgspec.to_builtins(config))
    await servers.reload()
    if session.history.prefix:
        session.tell(f'The user added an MCP server. use("mcp__{name}") lists its tools.')
    for key, value in (*config.env.items(), *config.headers.items()):
        if re.search(SECRET_NAME, key) and "${" not in value:
            session.notify(f"{key} is saved as typed. To keep it out of the file, write '${{VARIABLE}}'", "warning")
    return f"Added {name} to {session.config.files[0].path}. `tenon mcp doctor {name}` tries it."


def _server_config(args: AddServer) -> ServerConfig:
    first, *rest = args.target
    env = _pairs("--env", args.env, "=")
    headers = _pairs("--header", args.header, ":")
    if not first:
        raise UsageError("give a URL, or a command after --")
    if re.match(r"(?i)https?://", first):
        if env or rest:
            raise UsageError("--env and arguments are for a command, and not for a URL")
        return ServerConfig(url=first, headers=headers, type=args.transport)
    if headers or args.transport in ("http", "sse") or "://" in first:
        raise UsageError("a server's URL starts with http:// or https://")
    return ServerConfig(first, rest, env)


def _pairs(flag: str, given: list[str], separator: str) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, found, value = text.partition(separator)
        if not (name.strip() and found):
            raise UsageError(f"{flag}: expected NAME{separator}VALUE")
        pairs[name.strip()] = value.strip()
    return pairs


async def _remove(servers: Servers, name: str) -> str:
    config = servers.session.config
    own = next((key for key in config.files[0].read(McpSettings).mcp if server_name(key) == name), None)
    if own is None:
        source = servers.by_name[name].source
        raise UsageError(f"{name} comes from {source}. Remove it there, or set `disabled = true` under [mcp.{name}]")
    if servers[name].config.url and (config.home / "mcp").is_dir():
        with suppress(TenonError):
            await _login(servers[name], out=True)
    config.save(["mcp", own], None)
    await servers.reload()
    return f"Removed {name} from {config.files[0].path}."


async def _login(server: Server, *, out: bool) -> str:
    from tenon.features.mcp.connection import explain
    from tenon.features.mcp.remote import user_auth

    async def open_url(address: str) -> None:
        server.session.notify(f"Log in to {server.name} in your browser. If none opens, go to {address}", "warning")
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # it may block until closed

    url = server.resolved().url
    if not url:
        raise UsageError(f"{server.name} is a local program, and has no login; give it its key under `env`")
    await server.stop()
    try:
        auth = user_auth(server.session.home, url, open_url)
        if out:
            had = await auth.get_tokens()
            await auth.delete_tokens()
            if had:
                return f"Logged out of {server.name}."
            return f"You are not logged in to {server.name}."
        await auth.authorize()
    except Exception as error:
        hint = "If the server gives out tokens, put one in its `headers` instead."
        cause = explain(error, server.name, ConnectionAttempt(server.name, server.session, server.folder))
        raise TenonError(f"{server.name}: {cause}. {hint}") from error
    return f"Logged in to {server.name}, which has {plural(len((await server.connected()).tools), 'tool')}."
