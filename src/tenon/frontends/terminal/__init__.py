"""The interactive frontend. It draws a Session's events and sends it commands, and does nothing else."""

import os

from tenon.config.flags import Invocation
from tenon.frontends.terminal.tty import EarlyPrompt, holding_keys


def main(invocation: Invocation) -> int:
    if not invocation.tui or os.environ.get("TERM") in ("dumb", "unknown"):
        from tenon.frontends.terminal.plain import run_plain

        _collect_library_warnings()
        return run_plain(invocation)
    with holding_keys(), EarlyPrompt() as early:
        _collect_library_warnings()
        from tenon.frontends.terminal.screen import run_screen

        return run_screen(invocation, early)


def _collect_library_warnings() -> None:
    from tenon.config.logfile import collect_library_warnings

    collect_library_warnings()
