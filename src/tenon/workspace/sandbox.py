"""Confines commands: the project is writable and its `.git` is not, credentials are hidden, and there is no network.

This module decides what a command may see. `bubblewrap` (Linux) and `seatbelt` (macOS) enforce it.
"""

import os
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from tenon.core.errors import ToolError
from tenon.core.text import decode

Access = Literal["private", "read", "write", "hidden"]
"""`private` is a folder of the sandbox's own in place of the real one. The deepest rule on a path wins."""

MAX_NESTED_REPOSITORIES = 200
STALE_SCRATCH_SECONDS = 7 * 24 * 3600

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf
    .vault-token .password-store .1password .terraform.d .terraformrc .s3cfg .boto .env .colima .lima .orbstack
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .config/gh .config/hub .config/glab-cli .config/gcloud .config/git/credentials .config/op .config/rclone
    .config/doctl .config/sops .config/containers/auth.json .config/github-copilot .local/share/keyrings
    .cache/huggingface/token .cache/huggingface/stored_tokens .cache/git/credential .git-credential-cache
    .tenon .claude .claude.json .codex .gemini .aegiscode .local/share/opencode/auth.json
    .bash_history .zsh_history .local/share/fish/fish_history .python_history .psql_history
    .mozilla .config/google-chrome .config/chromium .config/BraveSoftware Library/Keychains Library/Cookies
"""
_SECRET_VARIABLE = (
    r"(?i)(^|_)(TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|KEY|APIKEY|PAT|AUTH)S?(_|$)|PASSWORD$|_PROXY$"
)
_URL_WITH_PASSWORD = r"://[^/@\s:]*:[^/@\s]+@"
_SIGNS = {
    "can write only to the project (not to .git) and its own temporary folder": (
        r"read-only file ?system|EROFS|operation not permitted|device or resource busy"
    ),
    "has no network, only a loopback that this conversation's sandboxed commands share": (
        r"network is unreachable|ENETUNREACH|resolve host|name resolution|name or service not known|nodename nor"
        r"|EAI_AGAIN|ENOTFOUND|dns error|failed to lookup|dial (tcp|udp)|(failed|unable|couldn.t|cannot) (to )?connect"
        r"|connection refused|ECONNREFUSED|no matching distribution|temporary failure resolving"
    ),
    "hides credentials and grants no privileges": (
        r"permission denied|no new privileges|credentials|\.ssh\b|\.aws\b|not logged in|^sudo:"
    ),
    "shows a command only its own processes (end a job with the `job` tool)": r"no such process",
}


class Sandbox(ABC):
    """One conversation's sandbox. `scratch` holds its temporary files and caches, and goes when it is closed."""

    def __init__(self, root: Path, home: Path, writable: Sequence[Path]) -> None:
        self.root = root.resolve()
        self.scratch = home.resolve() / "sandbox" / os.urandom(6).hex()
        _remove_stale(self.scratch.parent)
        self.scratch.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.scratch / "tmp").mkdir(parents=True)
        (home / "output").mkdir(mode=0o700, exist_ok=True)
        user = Path.home()
        self._repositories = _repositories(self.root)
        self._fixed: list[tuple[Path, Access]] = [
            *((path.resolve(), "write") for path in [self.root, *writable]),
            *((path.resolve(), "hidden") for path in [home, *(user / name for name in _CREDENTIALS.split())]),
            (home.resolve() / "output", "read"),
        ]

    @abstractmethod
    def wrap(
        self, argv: list[str], cwd: Path, env: Mapping[str, str], share: Callable[[bytes], int]
    ) -> tuple[list[str], Mapping[str, str], list[int]]:
        """The arguments, environment and inherited descriptors that run `argv` inside. `share` makes a descriptor."""

    def rules(self) -> list[tuple[Path, Access]]:
        """Shallow paths first. It is worked out for each command, as a `.git` or a credential may be new."""
        guarded = [self.root / ".git", self.root / ".tenon", *self._repositories]
        rules = [*self._fixed, *((path.resolve(), "read") for path in guarded if os.path.exists(path))]
        return sorted((rule for rule in rules if os.path.exists(rule[0])), key=lambda rule: len(rule[0].parts))

    def shares(self, path: Path) -> bool:
        """Whether this is the same folder inside and outside."""
        real = Path(os.path.realpath(path))
        if real == self.root:
            return True
        covering = [access for folder, access in self.rules() if real.is_relative_to(folder)]
        return not covering or covering[-1] in ("read", "write")

    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in outside.items() if not _is_secret(name, value)}

    def explain(self, output: str) -> str | None:
        """Words for the model, if the output of a command that failed suggests that the sandbox was the cause."""
        limits = [limit for limit, signs in _SIGNS.items() if re.search(signs, output, re.I | re.M)]
        if not limits:
            return None
        return (
            f"This ran in a sandbox, which may be the cause: it {'; it '.join(limits)}. "
            "If the command needs more, run it again with unsandboxed=true, which asks the user."
        )

    def close(self) -> None:
        _remove(self.scratch)


@cache
def unavailable() -> str | None:
    """Why there is no sandbox on this machine, or None if there is one. The first call tries it."""
    if sys.platform == "linux":
        from tenon.workspace.bubblewrap import problem
    elif sys.platform == "darwin":
        from tenon.workspace.seatbelt import problem
    else:
        return f"there is no sandbox for {sys.platform}"
    return problem()


def open_sandbox(root: Path, home: Path, writable: Sequence[Path]) -> Sandbox:
    """Blocks for some tens of milliseconds. If it fails, the command is not run."""
    try:
        if sys.platform == "darwin":
            from tenon.workspace.seatbelt import Seatbelt

            return Seatbelt(root, home, writable)
        from tenon.workspace.bubblewrap import Bubblewrap

        return Bubblewrap(root, home, writable)
    except OSError as error:
        raise ToolError(f"The command was not run, because the sandbox could not start: {error}") from None


@lru_cache(maxsize=1000)
def _is_secret(name: str, value: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):
        return False
    return bool(re.search(_SECRET_VARIABLE, name) or re.search(_URL_WITH_PASSWORD, value))


def _repositories(root: Path) -> list[Path]:
    """Git's data beyond `root/.git`: submodules, repositories one level down, and wherever a `.git` file points."""
    found = [folder / ".git" for folder in root.parents]
    with suppress(OSError):
        found += root.glob("*/.git")
        listed = decode((root / ".gitmodules").read_bytes()).text
        found += [root / path / ".git" for path in re.findall(r"(?mi)^\s*path\s*=\s*\"?(.+?)\"?\s*$", listed)]
    found = [path for path in dict.fromkeys([root / ".git", *found]) if os.path.exists(path)][:MAX_NESTED_REPOSITORIES]
    for pointer in [path for path in found if path.is_file()]:
        with suppress(OSError, ValueError):
            target = (pointer.parent / decode(pointer.read_bytes()).text.removeprefix("gitdir:").strip()).resolve()
            if (target / "HEAD").is_file():
                found.append(target.parent.parent if target.parent.name == "worktrees" else target)
    return found


def _remove_stale(folder: Path) -> None:
    """A Tenon that was killed leaves its scratch folder behind."""
    with suppress(OSError):
        for scratch in folder.iterdir():
            if time.time() - (scratch / "tmp").stat().st_mtime > STALE_SCRATCH_SECONDS:
                _remove(scratch)


def _remove(scratch: Path) -> None:
    import shutil

    for folder, children, _ in os.walk(scratch):  # Go's module cache, for one, is made read-only
        for child in (os.path.join(folder, name) for name in children):
            with suppress(OSError):
                if not os.path.islink(child):
                    os.chmod(child, 0o700)
    shutil.rmtree(scratch, ignore_errors=True)
