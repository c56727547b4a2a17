"""The sandbox on macOS. It has not been run on a Mac: only the text of its profile is tested.

Seatbelt has no namespaces. So the loopback is the machine's own, temporary folders are moved by variables, git's data
is read-only, and there is no stand-in for the project.
"""

import asyncio
import os
import socket
import subprocess
from collections.abc import Mapping

from tenon.core.errors import ToolError
from tenon.core.text import one_line
from tenon.workspace.child import Launch, Process
from tenon.workspace.sandbox import layout, proxy
from tenon.workspace.sandbox.base import Sandbox
from tenon.workspace.sandbox.conduct import Conduct
from tenon.workspace.sandbox.layout import Mount
from tenon.workspace.sandbox.relay import Connections
from tenon.workspace.sandbox.view import Site, View

SETUP_SECONDS = 20

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/"))
(allow file-write* (regex #"^/private/(var/)?tmp/sh-thd[^/]*$"))
"""
"""The last two are where `mktemp` and Apple's bash, for a here-document, write whatever TMPDIR says."""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hidden": "(deny file-read* file-write* {0}) (allow file-read-metadata {0})",
}
_NO_GIT_DATA = '(deny file-write* (require-all {0} (regex #"/\\.[gG][iI][tT](/|$)")))'


class Seatbelt(Sandbox):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._connections = Connections()
        self._proxy: socket.socket | None = None
        self._latest = Conduct("", may_ask=False)
        """Seatbelt cannot say which command connects, so it is taken to be the newest."""

    async def prepare(self, view: View) -> Mapping[str, str]:
        if view.stand_in:
            raise ToolError("Seatbelt cannot show another folder in the project's place")
        if self._proxy is None:
            self._proxy = socket.create_server(("127.0.0.1", 0))
            self._stop_proxy = self._connections.serve([self._proxy], self._serve)
        hidden = self._credentials
        if view.hidden:
            hidden = hidden + await self._hidden_paths(view.hidden)
        rules = [Mount(folder, "read" if view.read_only else "write") for folder in self._writable]
        rules += [Mount(path, "read") for path in (*self._configuration, *self._documents, self._output)]
        rules += [Mount(str(folder), "write") for folder in (self.site.outside.tmp, self._caches.own)]
        self._rules = layout.in_order([*rules, *(Mount(path, "hidden") for path in hidden)])
        variables = layout.proxy_variables(self._proxy.getsockname()[1], bypassed="localhost,127.0.0.1,::1")
        return variables | self._caches.variables([]) | {"TMPDIR": str(self.site.outside.tmp)}

    def start(self, launch: Launch, view: View, conduct: Conduct) -> Process:
        self._latest = conduct
        return launch._replace(argv=[*self.wrapper(), *launch.argv]).start()

    def wrapper(self) -> list[str]:
        """Paths go in as parameters, so that no name can be read as part of the profile. The last match wins."""
        lines = []
        parameters = []
        for number, rule in enumerate(self._rules):
            place = f'(subpath (param "P{number}"))'
            parameters.append(f"-DP{number}={rule.path}")
            lines.append(_RULES[rule.access].format(place))
            if rule.path in self._writable:
                lines.append(_NO_GIT_DATA.format(place))
        return [_PROGRAM, "-p", _BASE + "\n".join(lines), *parameters, "--"]

    async def settle(self, view: View, conduct: Conduct) -> None:
        """Nothing is left to do, because git's data is not mirrored."""

    async def close(self) -> None:
        if self._proxy:
            self._stop_proxy()
        await self._connections.close()
        await asyncio.to_thread(self._release)

    async def _serve(self, client: socket.socket) -> None:
        await proxy.serve(client, self.site.outside.network, self._latest)


def problem() -> str | None:
    try:
        argv = [_PROGRAM, "-p", _BASE, "/usr/bin/true"]
        done = subprocess.run(argv, capture_output=True, timeout=SETUP_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"Seatbelt cannot run here ({error})"
    if done.returncode:
        return f"Seatbelt cannot run here ({one_line(os.fsdecode(done.stderr), 200)})"
    return None
