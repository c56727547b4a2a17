"""What can be copied, and the MCP servers, rules and models that all agents write alike."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from tenon.compat.importing.section import Section
from tenon.compat.mcp_names import plain_name, server_name, tool_name
from tenon.compat.mcp_servers import ignored_server_keys, translate_server
from tenon.core.text import name_some
from tenon.policy.rules import Kind
from tenon.providers.presets import PRESETS

CHOOSE_A_MODE = "choose a mode with /mode --choose"


class Setting(Struct, frozen=True):
    kind: Literal["model", "server", "allow", "ask", "deny", "note"]
    name: str
    """A model, a server's name, a rule, or what cannot be copied."""
    server: dict[str, Any] = {}
    restricts: tuple[str, ...] = ()
    """For a note about a restriction, the tools that it would have restricted."""


def servers(table: dict[str, Any], turned_off: Collection[str] = ()) -> Iterator[Setting]:
    for given, entry in table.items():
        name = server_name(given)
        server = translate_server(entry)
        if not name:
            yield Setting("note", f"the MCP server {given}: give it a name with ASCII letters or digits")
        elif not (isinstance(server, dict) and (server.get("command") or server.get("url"))):
            yield Setting("note", f"the MCP server {name}: it has neither a command nor a URL")
        else:
            if given in turned_off:
                server["disabled"] = True
            yield from _server(name, server)
            ignored = ignored_server_keys(entry)
            if ignored:
                yield Setting("note", f"these keys of {name}: {name_some(ignored, len(ignored))}")


def _server(name: str, server: dict[str, Any]) -> Iterator[Setting]:
    for key in ("enabled_tools", "disabled_tools"):
        tools = server.get(key, [])
        if not (isinstance(tools, list) and all(isinstance(tool, str) for tool in tools)):
            del server[key]
            cause = f"the {key.replace('_', ' ')} of {name}: they are not a list of names"
            yield Setting("note", cause, restricts=(tool_name(name),))
    disabled = server.get("disabled_tools", [])
    yield from (Setting("deny", tool_name(name, tool)) for tool in disabled)
    if all(plain_name(tool) == tool for tool in disabled):  # A respelled name may clash, so its rule is not enough.
        server.pop("disabled_tools", None)
    yield Setting("server", name, server)


def rules(permissions: Section, kinds: Iterable[Kind], server_names: Collection[str]) -> Iterator[Setting]:
    for kind in kinds:
        for rule in permissions.strings(kind):
            yield Setting(kind, respelled_rule(rule, server_names))


def respelled_rule(rule: str, server_names: Collection[str]) -> str:
    """A rule about a server goes on naming it, though the server's name is spelled otherwise here."""
    for given in sorted(server_names, key=len, reverse=True):
        for spelling in (given, plain_name(given)):
            match = re.fullmatch(rf"mcp__{re.escape(spelling)}(__[^(]*)?(\(.*\))?", rule.strip())
            if match:
                tool = "*".join(map(plain_name, (match[1] or "").split("*")))
                return f"mcp__{server_name(given)}{tool}{match[2] or ''}"
    return rule


def model_of(provider: str, family: str, model: str) -> Iterator[Setting]:
    """`family` starts the full names of the provider's models. Any other name is the other agent's own alias."""
    if model.startswith(family):
        yield Setting("model", f"{provider}/{model}")
    elif model:
        yield Setting("model", provider)
        yield Setting("note", f"the model name {model}: {provider}'s default stands for it, and /model chooses another")


def model_at(model: str, url: str) -> Setting:
    """A model that is served at this URL. Its name alone could mean another service."""
    for provider, preset in PRESETS.items():
        if not preset.signs_in and _host(url) and _host(url) == _host(preset.base_url):
            return Setting("model", f"{provider}/{model}")
    return Setting("note", f"the model {model} at {_host(url) or 'its server'}: add it with `tenon connect URL`")


def _host(url: str) -> str:
    """With its port, and without the login that a URL may hold."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2].lower().replace("localhost", "127.0.0.1")
    except ValueError:
        return ""
