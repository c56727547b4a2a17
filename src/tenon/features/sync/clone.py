"""The scratch clone in Tenon's home. It holds nothing of its own: the database is the truth, and git the transport."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from tenon.core.errors import TenonError
from tenon.workspace.process import git

BRANCH = "tenon-sync"
"""The only branch that is read or written, so the remote may hold other things."""
FORMAT = 1
_FETCHED = f"refs/remotes/origin/{BRANCH}"
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.symlinks": "false",
    "commit.gpgSign": "false",
    "user.name": "Tenon",
    "user.email": "tenon@localhost",
    "gc.autoDetach": "false",
}


class Manifest(Struct, frozen=True):
    format: int


class Clone:
    def __init__(self, path: Path, remote: str) -> None:
        self.path = path
        self._remote = remote
        self._base = ""

    async def pull(self) -> None:
        """Make the folder an exact copy of the remote's branch, whatever an earlier run left in it."""
        await self._prepare()
        if self._base != (head := await self._remote_head()) and head:
            await self._git("fetch", "--quiet", "--no-tags", "--", self._remote, f"+refs/heads/{BRANCH}:{_FETCHED}")
        self._base = head and (await self._git("rev-parse", _FETCHED)).strip()
        await self._git("update-ref", *(("HEAD", self._base) if head else ("-d", "HEAD")))
        await self._git("reset", "--quiet", "--hard")
        await self._git("clean", "--quiet", "-dfx")
        self._check_format()

    async def push(self) -> bool:
        """Send what changed in the folder. False means that another machine pushed first."""
        await self._git("add", "--all", "--force")
        if not await self._git("diff", "--cached", "--name-only"):
            return True
        await self._git("commit", "--quiet", "--message", "Sync")
        try:
            await self._git("push", "--quiet", "--", self._remote, f"HEAD:refs/heads/{BRANCH}")
        except TenonError:
            if await self._remote_head() == self._base:
                raise
            return False
        return True

    async def _prepare(self) -> None:
        """The caller holds the lock, so any lock file of git's was left by a run that was killed."""
        self.path.mkdir(mode=0o700, exist_ok=True)
        await self._git("init", "--quiet", "--template=")
        for lock in (*self.path.glob(".git/*.lock"), *self.path.glob(".git/refs/**/*.lock")):
            lock.unlink()
        (self.path / ".git/info").mkdir(exist_ok=True)
        (self.path / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")

    async def _remote_head(self) -> str:
        try:
            return (await self._git("ls-remote", "--", self._remote, f"refs/heads/{BRANCH}")).partition("\t")[0]
        except TenonError as error:
            advice = "Check that `git ls-remote` reaches it with no password prompt"
            raise TenonError(f"cannot reach {self._remote}: {error}\n{advice}") from None

    def _check_format(self) -> None:
        file = self.path / "tenon-sync.json"
        if not file.exists():
            file.write_bytes(msgspec.json.encode(Manifest(FORMAT)) + b"\n")
        try:
            newer = msgspec.json.decode(file.read_bytes(), type=Manifest).format > FORMAT
        except msgspec.DecodeError as error:
            raise damaged(file.name, 1, error) from None
        if newer:
            raise TenonError(f"{self._remote} was written by a newer Tenon; upgrade this one, then sync again")

    async def _git(self, *args: str) -> str:
        env = {name: value for name, value in os.environ.items() if name not in _LOCATING}
        first = int(env.get("GIT_CONFIG_COUNT") or 0)
        for index, (key, value) in enumerate(_CONFIG.items(), first):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return await git(self.path, *args, env=env | {"GIT_CONFIG_COUNT": str(first + len(_CONFIG))})


def damaged(name: str, line: int, cause: object) -> TenonError:
    return TenonError(f"{name}:{line}: {cause}. Repair or remove it on the remote's {BRANCH} branch, then sync again")
