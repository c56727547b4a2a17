"""Which bash runs commands. A Mac has 3.2 from Apple, and often a newer one from a package manager."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

from tenon.workspace.process import programs_named

VERSION_SECONDS = 5

_PACKAGE_MANAGERS = ("/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin")


def find_bash(*, outside: Path | None = None) -> str | None:
    """The first on PATH, unless it is old and there is a newer one."""
    found = list(programs_named("bash", [*os.get_exec_path(), *_PACKAGE_MANAGERS], outside))
    if len({os.path.realpath(path) for path in found}) > 1:
        return next((path for path in found if not is_old(path)), found[0])
    return found[0] if found else None


@cache
def is_old(bash: str) -> bool:
    """Whether it is from before version 4, or does not say."""
    try:
        done = subprocess.run([bash, "--version"], env={}, capture_output=True, timeout=VERSION_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return True
    version = re.search(rb"version (\d+)", done.stdout)
    return not version or int(version[1]) < 4
