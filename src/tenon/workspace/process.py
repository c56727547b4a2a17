"""Runs other programs for Tenon itself: git, ripgrep, hooks. For a long-lived child, see `lifetime`."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import TenonError
from tenon.core.text import clip, decode, printable
from tenon.workspace.child import Child, Pipe
from tenon.workspace.environment import clean_environment, could_be_planted
from tenon.workspace.output import Live

MAX_BYTES = 32 * 1024**2
GIT_SECONDS = 120

# Nobody can answer an editor, a pager or a password prompt, so these replace the user's own.
UNATTENDED = {
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # accepts a prepared message, as `git rebase --continue` needs; an empty one aborts
    "GIT_SEQUENCE_EDITOR": "echo 'No editor here: set GIT_SEQUENCE_EDITOR to a command such as sed.' >&2; false",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "AWS_PAGER": "",
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
}

# A folder that merely looks like a repository, or a monitor named in its config, must not get to run code.
_INERT_GIT = ("core.fsmonitor=false", "safe.bareRepository=explicit")


class Completed(Struct, frozen=True):
    """`exit` is 128 + N after signal N. `truncated` says that the program was ended for printing too much."""

    exit: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False


async def run_program(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    timeout: float,
    on_output: Callable[[str], None] | None = None,
    max_bytes: int = MAX_BYTES,
) -> Completed:
    """Run a program to its end, with no shell and no terminal.

    `env` is the whole environment, by default the clean one. A bare name is looked up on its PATH.

    It is ended, with its descendants, at the deadline, on cancellation, or once stdout passes `max_bytes`. Of stderr,
    the last `max_bytes` are kept. `on_output` gets stdout as clean text for the screen.
    """
    if env is None:
        env = clean_environment()
    stdout = bytearray()
    stderr = bytearray()
    full: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    live = Live(on_output) if on_output else None

    def on_stdout(chunk: bytes) -> None:
        room = max_bytes - len(stdout)
        stdout.extend(chunk[:room])
        if len(chunk) > room and not full.done():
            full.set_result(0)
        if live:
            live.feed(chunk)

    def on_stderr(chunk: bytes) -> None:
        stderr.extend(chunk)
        del stderr[:-max_bytes]

    try:
        with readable(stdin) as given:
            child = Child(argv, cwd=cwd, env=env, stdin=given, stdout=Pipe(on_stdout), stderr=Pipe(on_stderr))
    except (OSError, ValueError) as error:
        raise TenonError(f"cannot run {argv[0]}: {why_not_started(error, argv[0])}") from None
    try:
        ended, _ = await asyncio.wait([child.exited, full], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if child.exited.done():
            await child.drain()
    finally:
        if not child.exited.done():
            await child.end()
        child.release()
        if live:
            live.flush()
    status = child.exited.result() if child.exited.done() else 137
    return Completed(status, bytes(stdout), bytes(stderr), timed_out=not ended, truncated=full.done())


async def run_git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
    stdin: bytes = b"",
    timeout: float = GIT_SECONDS,
) -> Completed:
    """The one way in which Tenon runs git for itself. `env` is cleaned first, and `config` holds `NAME=VALUE` items."""
    program = find_program("git", outside=cwd)
    if not program:
        raise TenonError("cannot run git: it is not installed, or not on PATH")
    argv = [program]
    for setting in (*_INERT_GIT, *config):
        argv += ["-c", setting]
    if env is None:
        env = os.environ
    clean = clean_environment(env, outside=cwd) | UNATTENDED
    return await run_program([*argv, *args], cwd=cwd, env=clean, stdin=stdin, timeout=timeout)


async def git(
    cwd: Path,
    *args: str,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
    stdin: bytes = b"",
) -> str:
    """What git prints, unchanged. With `check`, a failure raises TenonError with git's own words."""
    done = await run_git(cwd, *args, env=env, config=config, stdin=stdin)
    name = " ".join(["git", *args[:1]])
    if done.timed_out:
        raise TenonError(f"{name} did not finish in {GIT_SECONDS} seconds; run it yourself to see why")
    if done.truncated:
        raise TenonError(f"{name} printed more than {MAX_BYTES // 1024**2} MB; narrow it to fewer files or commits")
    if check and done.exit:
        complaint = printable(decode(done.stderr or done.stdout).text).strip()
        raise TenonError(f"{name} failed: {clip(complaint, 2000)}")
    return decode(done.stdout).text


def find_program(name: str, *, outside: Path | None = None) -> str | None:
    """The program on PATH, passing over every open project and `outside`, where a command could have planted one."""
    return next(programs_named(name, os.get_exec_path(), outside), None)


def programs_named(name: str, folders: Sequence[str], outside: Path | None) -> Iterator[str]:
    for folder in folders:
        path = os.path.join(folder, name)
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            continue
        if not could_be_planted(folder, outside) and not could_be_planted(path, outside):
            yield path


@contextmanager
def readable(data: bytes) -> Iterator[int]:
    """A descriptor from which a child can read `data` at its own pace, or never."""
    if not data:
        with open(os.devnull, "rb") as nothing:
            yield nothing.fileno()
        return
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def why_not_started(error: OSError | ValueError, program: str | Path) -> str:
    if isinstance(error, ValueError):
        return "an argument holds a NUL or another character that a program cannot be given"
    if isinstance(error, FileNotFoundError) and str(error.filename) == str(program):
        return "it is not installed, or not on PATH"
    if error.filename:
        return f"{error.strerror}: {error.filename}"
    return str(error.strerror)
