"""Herdr's command line, which its docs give as the portable way in."""

import os
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.core.text import decode, one_line, printable
from tenon.workspace.process import find_program, run_program

MAX_BYTES = 4 << 20


def own_pane() -> str:
    return os.environ.get("HERDR_PANE_ID", "")


async def herdr(root: Path, *args: str, seconds: float) -> str:
    """What it prints. Raises TenonError if it fails."""
    if not (program := os.environ.get("HERDR_BIN_PATH") or find_program("herdr", outside=root)):
        raise TenonError("herdr is not on PATH, and HERDR_BIN_PATH is not set")
    done = await run_program([program, *args], cwd=root, timeout=seconds, max_bytes=MAX_BYTES)
    if done.timed_out or done.truncated:
        raise TenonError(f"herdr took over {seconds:g} seconds or printed over {MAX_BYTES >> 20} MB; check its server")
    if done.exit:
        raise TenonError(f"herdr failed: {one_line(printable(decode(done.stderr or done.stdout).text), 500)}")
    return decode(done.stdout).text
