"""What a confined command may see of the disk and of the environment, on any system."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from tenon.core.errors import ToolError
from tenon.core.other_agents import CONFIGURATION_NAMES, LOGIN_PATHS
from tenon.workspace.sandbox.view import Hidden, Site

MAX_CHECKED_FILES = 500_000

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .oci .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf
    .vault-token .password-store .1password .terraform.d .terraformrc .s3cfg .boto .env .colima .lima .orbstack
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .gradle/gradle.properties
    .config/gh .config/hub .config/glab-cli .config/gcloud .config/git/credentials .config/op .config/rclone
    .config/doctl .config/sops .config/containers/auth.json .config/github-copilot .local/share/keyrings
    .cache/huggingface/token .cache/huggingface/stored_tokens .cache/git/credential .git-credential-cache .tenon
    .bash_history .zsh_history .local/share/fish/fish_history .python_history .psql_history
    .mozilla .config/google-chrome .config/chromium .config/BraveSoftware
"""
_MAC_CREDENTIALS = (
    "Library/Keychains",
    "Library/Cookies",
    "Library/Safari",
    "Library/Mail",
    "Library/Messages",
    "Library/Containers",
    "Library/Group Containers",
    "Library/Application Support",
)
_SECRET_VARIABLE = (
    r"(?i)(^|_)(TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|KEY|APIKEY|PAT|AUTH)S?(_|$)|PASSWORD$|_PROXY$"
)
_URL_WITH_PASSWORD = r"://[^/@\s:]*:[^/@\s]+@"

Access = Literal["read", "write", "hidden", "empty", "layer"]


class Mount(NamedTuple):
    """The deepest rule on a path wins, and of two equally deep the later."""

    path: str
    access: Access
    source: str = ""
    """What is found there in place of the real file or folder or, for a `layer`, on top of it."""


def credentials(site: Site) -> list[str]:
    """Every path that is hidden, whether or not it exists yet."""
    user = os.path.realpath(Path.home())
    names = [*_CREDENTIALS.split(), *_MAC_CREDENTIALS, *LOGIN_PATHS]
    return [os.path.realpath(site.home), *(f"{user}/{name}" for name in names)]


def configuration(site: Site) -> list[str]:
    """The project's files from which Tenon or another agent would run something later."""
    return [f"{site.root}/{name}" for name in (".tenon", *CONFIGURATION_NAMES)]


def existing(paths: Iterable[str]) -> list[str]:
    """Those that exist, with links resolved."""
    return [os.path.realpath(path) for path in paths if os.access(path, os.F_OK)]


def in_order(rules: Iterable[Mount]) -> list[Mount]:
    return sorted(dict.fromkeys(rules), key=lambda rule: rule.path.rstrip("/").count("/"))


def hidden_paths(site: Site, hidden: Hidden) -> list[str]:
    """The secret and denied files and folders, which a read-only command does not see."""
    found = []
    tops = [*map(str, (site.root, *site.write_roots)), *hidden.places]
    for count, (path, is_hidden) in enumerate(_walk(tops, hidden)):
        if count > MAX_CHECKED_FILES:
            raise ToolError(
                f"The command was not run: over {MAX_CHECKED_FILES:,} files are too many to check for secrets and "
                "deny rules. Use the read and search tools."
            )
        if is_hidden:
            found.append(path)
    return sorted(set(existing(found)))


def _walk(tops: list[str], hidden: Hidden) -> Iterator[tuple[str, bool]]:
    waiting = [(top, os.path.isdir(top)) for top in existing(tops)]
    while waiting:
        path, is_folder = waiting.pop()
        is_hidden = hidden.covers(path, is_folder)
        yield path, is_hidden
        if is_folder and not is_hidden and not path.endswith("/.git"):
            try:
                with os.scandir(path) as entries:
                    waiting += [(entry.path, entry.is_dir(follow_symlinks=False)) for entry in entries]
            except OSError:
                continue


def without_secrets(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _is_secret(name, value)}


def proxy_variables(port: int, *, bypassed: str) -> dict[str, str]:
    """Programs differ in which spelling they read."""
    url = f"http://127.0.0.1:{port}"
    variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": bypassed}
    variables |= {name.lower(): value for name, value in variables.items()}
    return variables | {"YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}


@lru_cache(maxsize=1000)
def _is_secret(name: str, value: str) -> bool:
    if name.startswith("GIT_CONFIG_KEY_"):
        return False
    return bool(re.search(_SECRET_VARIABLE, name) or re.search(_URL_WITH_PASSWORD, value))
