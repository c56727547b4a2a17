"""A git worktree of the project, in Tenon's home folder, so that several conversations can work at once.

Trust, memory and other agents' settings follow by themselves, since they are found through the main checkout.
"""

import filecmp
import hashlib
import os
import re
import shutil
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import TenonError, UsageError
from tenon.core.text import readable_text
from tenon.policy.layout import project_folders, repository_of
from tenon.workspace.process import git
from tenon.workspace.snapshots.generated import CACHES, holds_dependencies

INCLUDE_FILE = ".worktreeinclude"

_NAME = r"(?=.{1,80}$)[A-Za-z0-9][\w.-]*(/[A-Za-z0-9][\w.-]*)*"
_CONFIGURATION = (
    *(".env", ".env.*", ".envrc", ".dev.vars", ".npmrc", ".tool-versions", ".python-version"),
    *("*.local.*", "local_settings.py", "AGENTS*.md", "CLAUDE*.md", "!**/.claude/*"),
)
"""The ignored files that a new worktree gets a copy of, as gitignore patterns."""


class Unsaved(Struct, frozen=True):
    """What only the worktree holds."""

    commits: int
    changed: list[str]
    ignored: list[str]

    def __bool__(self) -> bool:
        return bool(self.commits or self.changed or self.ignored)


class Worktree(Struct, frozen=True):
    name: str
    checkout: Path
    path: Path

    @classmethod
    def named(cls, name: str, start: Path, home: Path) -> "Worktree":
        if not re.fullmatch(_NAME, name):
            allowed = "up to 80 letters, digits, dots, dashes and _, with / between words"
            raise UsageError(f"{name!r} cannot name a worktree; use {allowed}")
        if repository_of(start) is None:
            raise UsageError(f"--worktree needs a git repository, and {start} is in none; run `git init` and commit")
        checkout = project_folders(start)[0].checkouts[-1]
        digest = hashlib.sha256(os.fsencode(checkout)).hexdigest()[:8]
        folder = name.replace("/", "+")  # No name has a plus, so no worktree shares another's folder or lies in it.
        return cls(name, checkout, home.resolve() / "worktrees" / f"{checkout.name}-{digest}" / folder)

    @property
    def _made_branch(self) -> Path:
        """It exists if the branch was made for this worktree."""
        return self.path.with_name(f".{self.path.name}.made-branch")

    async def make(self) -> list[str]:
        """On the branch of its name, which starts at HEAD if it is new. Returns the ignored files that were copied."""
        if not await git(self.checkout, "rev-parse", "-q", "--verify", "HEAD", check=False):
            raise UsageError("--worktree needs a commit to start from; make the repository's first commit")
        if await git(self.checkout, "rev-parse", "-q", "--verify", f"refs/heads/{self.name}", check=False):
            place = [str(self.path), self.name]
            self._made_branch.unlink(missing_ok=True)
        else:
            place = ["-b", self.name, str(self.path)]
        await git(self.checkout, "worktree", "remove", str(self.path), check=False)  # It may have been deleted by hand.
        await git(self.checkout, "worktree", "add", "-q", *place)
        if "-b" in place:
            self._made_branch.touch()
        return await self._copy_configuration()

    async def _copy_configuration(self) -> list[str]:
        from pathspec import GitIgnoreSpec

        included = []
        if (self.checkout / INCLUDE_FILE).is_file():
            included = readable_text((self.checkout / INCLUDE_FILE).read_bytes()).splitlines()
        wanted = GitIgnoreSpec.from_lines([*_CONFIGURATION, *included])
        names = list(filter(wanted.match_file, await _ignored(self.checkout)))
        by_path = GitIgnoreSpec.from_lines(line for line in included if "/" in line.rstrip("/") or line.startswith("!"))
        if by_path.patterns:  # Such a pattern may name a file inside a folder that is ignored as a whole.
            names += filter(by_path.match_file, await _ignored(self.checkout, whole_folders=False))
        copied = []
        for name in names:
            source = self.checkout / name
            if os.path.lexists(self.path / name):
                continue
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir() and name.endswith("/"):
                if not (source / "pyvenv.cfg").exists():  # An environment named .env would point at the checkout.
                    shutil.copytree(source, self.path / name, symlinks=True)
                    copied.append(name)
            else:
                shutil.copy2(source, self.path / name, follow_symlinks=False)
                copied.append(name)
        return copied

    async def unsaved(self) -> Unsaved:
        head = (await git(self.checkout, "rev-parse", "HEAD")).strip()
        commits = int(await git(self.path, "rev-list", "--count", f"{head}..HEAD"))
        status = await git(self.path, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        changed = [entry[3:] for entry in status.split("\0") if entry]
        return Unsaved(commits, changed, [name for name in await _ignored(self.path) if self._is_own(name)])

    def _is_own(self, name: str) -> bool:
        """Whether an ignored path is neither a cache nor a copy of the checkout's."""
        mine = self.path / name
        theirs = self.checkout / name
        if CACHES.intersection(os.fsencode(name).split(b"/")) or holds_dependencies(os.fsencode(mine)):
            return False
        return not (mine.is_file() and theirs.is_file() and filecmp.cmp(mine, theirs, shallow=False))

    async def merge(self) -> None:
        """Commit what is not committed, and merge it into the checkout's branch. A conflict changes nothing there."""
        if await git(self.checkout, "rev-parse", "-q", "--verify", "MERGE_HEAD", check=False):
            raise TenonError(f"{self.checkout} is in the middle of another merge; finish that first")
        if (await self.unsaved()).changed:
            await git(self.path, "add", "-A")
            await git(self.path, "commit", "-q", "-m", f"Work in {self.name}")
        head = (await git(self.path, "rev-parse", "HEAD")).strip()
        try:
            await git(self.checkout, "merge", "-q", "--no-edit", "-m", f"Merge {self.name}", head)
        except TenonError:
            await git(self.checkout, "merge", "--abort", check=False)
            raise

    async def remove(self) -> str:
        """A branch that was made for it goes too, if it holds nothing new. Returns the one that has its commits."""
        head = (await git(self.path, "rev-parse", "HEAD")).strip()
        listed = await git(self.path, "for-each-ref", "--contains", head, "--format=%(refname:short)", "refs/heads")
        holders = listed.split()
        if not holders:  # They were made on a detached HEAD.
            holders = [f"{self.name}-{head[:8]}"]
            await git(self.path, "branch", holders[0], head)
        await git(self.checkout, "worktree", "remove", "--force", str(self.path))
        if self._made_branch.exists():
            await git(self.checkout, "branch", "-d", self.name, check=False)
            self._made_branch.unlink()
        return self.name if self.name in holders else holders[0]


async def _ignored(top: Path, *, whole_folders: bool = True) -> list[str]:
    """A folder that is ignored as a whole is one name, which ends with a slash."""
    flags = ["--directory"] if whole_folders else []
    listed = await git(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", *flags)
    return [name for name in listed.split("\0") if name]
