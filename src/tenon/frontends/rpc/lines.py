"""Lines of bounded length from stdin, whether that is a pipe, a file or a terminal."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import suppress


class Oversized:
    """Stands for a line that was skipped."""


async def read_lines(limit: int) -> AsyncIterator[bytes | Oversized]:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes | Oversized | None] = asyncio.Queue()
    taken = threading.Semaphore(0)

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError), open(os.dup(0), "rb") as stdin:
                while line := stdin.readline(limit + 1):
                    oversized = len(line) > limit
                    while oversized and line and not line.endswith(b"\n"):
                        line = stdin.readline(2**20)
                    loop.call_soon_threadsafe(lines.put_nowait, Oversized() if oversized else line)
                    taken.acquire()
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        taken.release()
        yield line
