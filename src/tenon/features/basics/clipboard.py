"""`/copy`."""

import asyncio
import os
import subprocess

from markdown_it import MarkdownIt

from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.messages import Assistant
from tenon.core.text import one_line, plural, printable
from tenon.engine import Session
from tenon.workspace.environment import clean_environment
from tenon.workspace.process import find_program

PROGRAM_SECONDS = 3
MAX_THROUGH_TERMINAL = 750_000
"""Bytes. Terminals drop a longer OSC 52 sequence without a word."""
_PROGRAMS = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--input", "--clipboard"]),
    ("PATH", ["pbcopy"]),
    ("WSL_DISTRO_NAME", ["clip.exe"]),
    ("TMUX", ["tmux", "load-buffer", "-w", "-"]),
)
"""Each with the variable that it cannot work without."""
_ENCODINGS = {"clip.exe": "utf-16"}
"""It reads anything else in the console's code page."""


async def copy(session: Session, which: str) -> Shown:
    replies = (logged.entry.text for logged in session.log.read(Assistant, backwards=True))
    text = next((reply for reply in replies if reply.strip()), "")
    if not text:
        raise UsageError("there is no answer to copy yet")
    what = "the last answer"
    if which:
        blocks = [token for token in MarkdownIt().parse(text) if token.type in ("fence", "code_block")]
        if not blocks:
            raise UsageError("the last answer has no code block; /copy alone takes all of it")
        if which.lower() == "list":
            rows = [[str(n), b.info, _lines(b.content), one_line(b.content, 60)] for n, b in enumerate(blocks, 1)]
            return Shown(Table(["", "language", "size", "start"], rows), [block.content for block in blocks])
        numbered = {str(number): block.content for number, block in enumerate(blocks, 1)}
        if which not in numbered:
            raise UsageError(f"the last answer has {plural(len(blocks), 'code block')}; /copy list numbers them")
        text = numbered[which]
        what = f"code block {which}"
    text = printable(text).strip("\n")
    what += f" ({_lines(text)})"
    if await asyncio.to_thread(_give_to_program, text):
        return Shown(Plain(f"Copied {what}."))
    if not session.channel.interactive:
        raise UsageError("found no clipboard; install wl-copy, xclip or xsel, or use /copy in the terminal")
    if len(text.encode()) > MAX_THROUGH_TERMINAL:
        raise UsageError(f"a terminal's clipboard takes at most {MAX_THROUGH_TERMINAL:,} bytes; use /export")
    return Shown(Plain(f"Sent {what} to your terminal's clipboard."), {"clipboard": text})


def _lines(text: str) -> str:
    return plural(len(text.splitlines()), "line")


def _give_to_program(text: str) -> bool:
    """Over SSH only tmux counts, because the other programs would fill the clipboard of the wrong machine.

    These are not started through the workspace: on X11 and Wayland they must outlive Tenon to serve the text.
    """
    for variable, argv in _PROGRAMS[-1:] if "SSH_CONNECTION" in os.environ else _PROGRAMS:
        program = find_program(argv[0])
        if os.environ.get(variable) and program:
            try:
                subprocess.run(
                    [program, *argv[1:]],
                    env=clean_environment(),
                    input=text.encode(_ENCODINGS.get(argv[0], "utf-8")),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    timeout=PROGRAM_SECONDS,
                    start_new_session=True,
                    check=True,
                )
            except (OSError, subprocess.SubprocessError):
                continue
            return True
    return False
