"""Programs that a plugin needs for itself."""

import os
from collections.abc import Sequence
from pathlib import Path

from tenon.core.errors import TenonError
from tenon.core.text import decode, one_line, printable
from tenon.engine import Session
from tenon.workspace.process import find_program, run_program

MAX_BYTES = 4 << 20


class Programs:
    """Programs that the plugin itself needs. They are never taken from the project, and they get no provider's key.

    They run unasked and outside the sandbox, so a command that a model chose belongs in `run` instead.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    async def output(self, program: str, *args: str, timeout: float) -> str:
        """What the program prints, up to 4 MB. Raises `TenonError` if it fails."""
        name = os.path.basename(program)
        path = program if os.path.isabs(program) else find_program(program)
        if not path:
            raise TenonError(f"{name} is not on PATH")
        done = await run_program([path, *args], cwd=self._session.root, timeout=timeout, max_bytes=MAX_BYTES)
        if done.timed_out or done.truncated:
            raise TenonError(f"{name} took over {timeout:g} seconds or printed over {MAX_BYTES >> 20} MB")
        if done.exit:
            said = printable(decode(done.stderr or done.stdout).text)
            raise TenonError(f"{name} failed: {one_line(said, 500)}")
        return decode(done.stdout).text

    async def git(self, clone: Path, *args: str, config: Sequence[str] = ()) -> str:
        """Run git in a clone of the plugin's own, and return what it prints. Raises `TenonError` if it fails.

        It runs no hooks, and checks links out as plain files. `config` holds more settings, each as `KEY=VALUE`.
        """
        from tenon.workspace import remotes

        return await remotes.inert_git(clone, *args, config=config)

    async def look_up(self, url: str, ref: str = "HEAD") -> tuple[str, bool, str | None]:
        """What a ref of another repository means today: its commit, whether it is a tag, and a newer such tag."""
        from tenon.workspace import remotes

        return await remotes.look_up(url, ref)

    async def check_out(self, url: str, commit: str, folder: Path, path: str = "") -> str:
        """Put the files under `path` of that commit into an empty folder. Returns the commit's full id."""
        from tenon.workspace import remotes

        return await remotes.check_out(url, commit, folder, path)

    def export(self, name: str, value: str) -> None:
        """Set an environment variable for every shell command of the session."""
        self._session.workspace.shell.variables[name] = value
