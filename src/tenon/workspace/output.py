"""What a command prints: shown as it comes, bounded in memory, and saved whole for the model to read later."""

import asyncio
import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tenon.core.text import after_cut, printable, well_formed
from tenon.workspace.saved_output import MAX_SAVED_BYTES, SavedOutput, SavedOutputs

KEEP_BYTES = 128 * 1024  # in memory: this much of the head, and as much of the tail
RECENT_BYTES = 8 * 1024
LIVE_SECONDS = 0.05  # the screen is updated at most this often
LIVE_BYTES = 64 * 1024  # and with at most this much at a time

# Patterns are compiled on first use, since this module loads at start.
_UNFINISHED_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z"
_SPLIT_CHARACTER = "([\udcc2-\udcf4][\udc80-\udcbf]{0,2})([^\udc80-\udcff]{1,4096})([\udc80-\udcbf]{1,3})"
_MAX_ESCAPE = 4096


class Live:
    """Turns a stream of bytes into text that is safe for a terminal, wherever the chunks were cut."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._waiting = bytearray()
        self._skipped = 0
        self._held = ""
        self._timer: asyncio.TimerHandle | None = None

    def feed(self, chunk: bytes) -> None:
        self._waiting += chunk
        excess = len(self._waiting) - LIVE_BYTES
        if excess > 0:
            del self._waiting[:excess]
            self._skipped += excess
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(LIVE_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._skipped:
            gap = f"\n[… {self._skipped:,} bytes not shown …]\n"
        else:
            gap = self._held
        text = gap + self._decoder.decode(self._waiting)
        self._waiting = bytearray()
        self._skipped = 0
        self._timer = None
        if "\x1b" in text:
            unfinished = re.search(_UNFINISHED_ESCAPE, text[-_MAX_ESCAPE:])
        else:
            unfinished = None
        self._held = unfinished[0] if unfinished else "\r" * text.endswith("\r")
        text = printable(text.removesuffix(self._held).replace("\r\n", "\n").replace("\r", "\n"))
        if text:
            self._show(text)


class CommandOutput:
    """Collects the output of one command, which runs in `cwd`. It is saved only once something has to be left out."""

    def __init__(self, outputs: SavedOutputs, cwd: Path, command: str = "") -> None:
        self._outputs = outputs
        self._command = command
        self._cwd = cwd
        self._head = bytearray()
        self._tail = bytearray()
        self._recent = b""
        self._unread = 0
        self._total = 0
        self._unsaved: bytearray | None = bytearray()
        self._file: SavedOutput | None = None
        self._where = ""
        self._closed = False

    @property
    def overflowing(self) -> bool:
        return self._total > MAX_SAVED_BYTES

    def feed(self, chunk: bytes) -> None:
        room = KEEP_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-KEEP_BYTES]
        self._recent = (self._recent + chunk[-RECENT_BYTES:])[-RECENT_BYTES:]
        if self._unsaved is None:
            self._write(chunk[: max(0, MAX_SAVED_BYTES - self._total)])
        else:
            self._unsaved += chunk
        self._unread += len(chunk)
        self._total += len(chunk)
        if self._total > KEEP_BYTES:
            self._save()

    def take(self, limit: int) -> str:
        """What came since the last call, as clean text of about `limit` characters at most: the head and the tail."""
        head = self._head
        tail = self._tail
        size = self._unread
        self._head = bytearray()
        self._tail = bytearray()
        self._unread = 0
        if size == len(head) + len(tail):
            start = end = self._masked(head + tail)
            if len(start) <= limit:
                return start
        else:
            start = self._masked(head)
            end = self._masked(tail)
        start = start[: limit // 3]
        end = end[-(limit - limit // 3) :]
        self._save()
        if self.overflowing:
            capped = f" (the first {MAX_SAVED_BYTES // 1024**2} MB)"
        else:
            capped = ""
        return f"{start}\n[… the middle of {size:,} bytes is left out; {self._where}{capped} …]\n{end}"

    def recent(self) -> str:
        """The end of the output, for a look that leaves it unread."""
        text = self._masked(bytearray(self._recent))
        if self._total <= RECENT_BYTES:
            return text
        return f"[… the end of {self._total:,} bytes …]\n{after_cut(text)}"

    def close(self) -> None:
        self._closed = True
        file = self._file
        self._file = None
        if file:
            with self._noting_failure():
                file.close()

    def _masked(self, data: bytearray) -> str:
        return self._outputs.mask(self._cwd, self._command).apply(_clean(data))

    def _save(self) -> None:
        if self._unsaved is None:
            return
        unsaved = self._unsaved
        self._unsaved = None
        with self._noting_failure():
            self._file = self._outputs.create(self._cwd, self._command)
            self._where = f"read or search the whole output in {self._file.path}"
        self._write(unsaved)
        if self._closed:
            self.close()

    def _write(self, data: bytes | bytearray) -> None:
        if self._file and data:
            with self._noting_failure():
                self._file.write(data)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._where = f"it could not be saved in {self._outputs.folder}: {error.strerror}"
            self.close()


def _clean(data: bytearray) -> str:
    """The text as a terminal would have left it: a progress bar that redrew its line keeps only its last state."""
    text = data.decode("utf-8", "surrogateescape")
    if well_formed(text) != text:
        text = re.sub(_SPLIT_CHARACTER, _rejoin, text)
    if "\r" in text:
        drawings = (reversed(line.split("\r")) for line in text.split("\n"))
        text = "\n".join(next(filter(str.strip, map(printable, line)), "") for line in drawings)
    return printable(text)


def _rejoin(split: re.Match[str]) -> str:
    """Both streams share one pipe, to keep their order, so one of them can land inside a character of the other."""
    return (split[1] + split[3]).encode("utf-8", "surrogateescape").decode("utf-8", "replace") + split[2]
