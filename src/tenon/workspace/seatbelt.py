"""The sandbox on macOS. It has not been run on a Mac: only the text of its profile is tested.

Seatbelt has no namespaces, so the loopback is the machine's own, and temporary folders are moved by variables.
"""

import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from tenon.core.text import one_line
from tenon.workspace.sandbox import Sandbox

SETUP_SECONDS = 20

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow file-read* process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hidden": "(deny file-read* file-write* {0}) (allow file-read-metadata {0})",
}


class Seatbelt(Sandbox):
    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        tmp = self.scratch / "tmp"
        moved = {"TMPDIR": "", "XDG_CACHE_HOME": ".cache", "npm_config_cache": ".npm", "GOCACHE": ".go"}
        return super().environment(outside) | {name: str(tmp / folder) for name, folder in moved.items()}

    def wrap(
        self, argv: list[str], cwd: Path, env: Mapping[str, str], share: Callable[[bytes], int]
    ) -> tuple[list[str], Mapping[str, str], list[int]]:
        # Paths go in as parameters, so that no name can be read as part of the profile. The last matching rule wins.
        rules = [*self.rules(), (self.scratch / "tmp", "write")]
        lines = [_RULES[access].format(f'(subpath (param "P{n}"))') for n, (_, access) in enumerate(rules)]
        parameters = [f"-DP{n}={path}" for n, (path, _) in enumerate(rules)]
        return [_PROGRAM, "-p", _BASE + "\n".join(lines), *parameters, "--", *argv], env, []


def problem() -> str | None:
    try:
        argv = [_PROGRAM, "-p", _BASE, "/usr/bin/true"]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=SETUP_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"Seatbelt cannot run here ({error})"
    return f"Seatbelt cannot run here ({one_line(done.stderr, 200)})" if done.returncode else None
