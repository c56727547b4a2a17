"""The sandbox as the user and the model meet it: its network, its servers, and a word about its limits."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from tenon.core.text import one_line
from tenon.engine import Extension, Session
from tenon.features.sandbox.settings import NetworkSettings
from tenon.workspace.sandbox.view import Destination, Route

if TYPE_CHECKING:
    from tenon.features.sandbox.hosts import Hosts
    from tenon.workspace.sandbox.conduct import Conduct

_GIT = "Local git works" if sys.platform == "linux" else "Git can only read"
_TMP = " The user cannot see this /tmp, and it is deleted at exit." if sys.platform == "linux" else ""
_LIMITS = (
    f"Commands run in a sandbox. Only the project and /tmp are writable, and credentials are hidden. {_GIT}, but its "
    f"config and hooks cannot change. Each host on the network needs the user's consent; just run the command.{_TMP}"
)


class _Told:
    of_limits = False


class _Network:
    """Loads `Hosts` when a command first reaches for one."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @cached_property
    def _hosts(self) -> "Hosts":
        from tenon.features.sandbox.hosts import Hosts

        return Hosts(self._session)

    async def route(self, destination: Destination, conduct: "Conduct") -> Route:
        return await self._hosts.route(destination, conduct)

    def open_ports(self, conduct: "Conduct") -> Sequence[int]:
        return self._hosts.open_ports(conduct)


def setup(api: Extension) -> None:
    api.settings(NetworkSettings)
    api.flag("--allow-host", "let sandboxed commands reach it", metavar="HOST[:PORT]", key="allowed_hosts", repeat=True)
    api.on_start(_start)
    api.context(_limits_at_start)
    api.before_step(_limits_later)


async def _start(session: Session) -> None:
    def on_served(conduct: "Conduct", address: str) -> None:
        session.notify(f"`{one_line(conduct.command, 60)}` can be opened at {address}")

    outside = session.workspace.shell.outside
    outside.network = _Network(session)
    outside.on_served = on_served
    if session.config.read(NetworkSettings).allowed_hosts:
        from tenon.features.sandbox.hosts import check_patterns

        check_patterns(session.config)


async def _limits_at_start(session: Session) -> str | None:
    gate = session.gate
    if not gate.wants_sandbox or gate.mode == "plan" or gate.missing_sandbox():
        return None
    session.state(_Told).of_limits = True
    return _LIMITS


async def _limits_later(session: Session) -> None:
    """The prefix never changes, so after a change of mode the model gets a note."""
    if session.state(_Told).of_limits or not session.history.prefix:
        return
    limits = await _limits_at_start(session)
    if limits and limits not in session.history.prefix.system:
        session.tell(limits)
