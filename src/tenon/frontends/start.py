"""Reads the command line, and hands over to the frontend that it asks for."""

import gc
import os
import sys
from collections.abc import Callable

from tenon.config.flags import Invocation, build_parser
from tenon.core.errors import TenonError, UsageError
from tenon.core.text import printable
from tenon.core.version import __version__
from tenon.frontends.common.command_line import read_command_line


def run(argv: list[str]) -> int:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        print("tenon: standard output is closed; send it to a file, or to /dev/null", file=sys.stderr)
        return 1
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        line = read_command_line(argv)
        if line.asks_for_version:
            print(f"tenon {__version__}")
            return 0
        if line.asks_for_general_help:
            print(build_parser(line.additions).format_help(), end="")
            return 0
        invocation = line.invocation()
        frontend = _frontend(invocation)
        gc.freeze()  # or the first collection, during the first step, would go through all that was imported
        if invocation.options.worktree is None or invocation.help:
            status = frontend(invocation)
        else:
            from tenon.frontends.common.worktree import run_in_worktree

            status = run_in_worktree(frontend, invocation)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except (TenonError, OSError) as error:
        print(f"tenon: {printable(str(error))}", file=sys.stderr)
        _discard_unwritten_output()
        return 2 if isinstance(error, UsageError) else 1
    return status


def _discard_unwritten_output() -> None:
    """On a full disk, Python would try again as it exits, and report that in its own words."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _frontend(invocation: Invocation) -> Callable[[Invocation], int]:
    """Only the one that is needed is imported."""
    if invocation.subcommand in (None, "resume") and not invocation.headless:
        from tenon.frontends.terminal import main

        return main  # It takes keys first, and sets up the log then.
    from tenon.config.logfile import collect_library_warnings

    collect_library_warnings()
    if invocation.subcommand == "rpc":
        from tenon.frontends.rpc import main
    elif invocation.subcommand == "acp":
        from tenon.frontends.acp import main
    elif invocation.subcommand == "web":
        from tenon.frontends.web import main
    else:
        from tenon.frontends.cli import main
    return main
