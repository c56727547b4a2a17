"""A marketplace is a folder with `.claude-plugin/marketplace.json`, which lists plugins."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from tenon.core.errors import UsageError
from tenon.core.text import did_you_mean
from tenon.policy import jsonc

CATALOGUE = ".claude-plugin/marketplace.json"


class _Metadata(Struct, rename="camel"):
    plugin_root: str = ""


class Marketplace(Struct):
    name: str
    plugins: list[dict[str, Any]]
    metadata: _Metadata = field(default_factory=_Metadata)

    @property
    def entries(self) -> dict[str, dict[str, Any]]:
        return {str(entry["name"]): entry for entry in self.plugins if "name" in entry}

    def entry(self, name: str) -> dict[str, Any]:
        if name not in self.entries:
            raise UsageError(f"{self.name} has no plugin {name}.{did_you_mean(name, list(self.entries))}")
        return self.entries[name]


class Location(Struct, frozen=True):
    """A folder of the marketplace itself or, with a `url`, of another repository."""

    path: str
    url: str = ""
    ref: str = "HEAD"


def read_marketplace(folder: Path) -> Marketplace | None:
    if not (folder / CATALOGUE).is_file():
        return None
    return jsonc.read(folder / CATALOGUE, Marketplace)


def location_of(marketplace: Marketplace, entry: dict[str, Any]) -> Location:
    source = entry.get("source")
    if isinstance(source, str):
        base = "" if source.startswith("./") else marketplace.metadata.plugin_root
        return Location(str(Path(base, source)))
    if isinstance(source, dict) and source.get("source") in ("github", "url", "git-subdir"):
        url = git_url(str(source.get("url") or source.get("repo") or ""))
        if url:
            ref = str(source.get("sha") or source.get("ref") or "HEAD")
            return Location(str(Path(str(source.get("path", "")))), url, ref)
    raise UsageError(f"{entry['name']} comes from {source}; Tenon takes plugins from folders and from git")


def git_url(source: str) -> str | None:
    """`OWNER/REPO` is on GitHub. An archive, or pip's `git+URL`, is a Python package."""
    if re.fullmatch(r"\w[\w-]*/[\w.-]+", source):
        return f"https://github.com/{source}"
    is_archive = re.search(r"(?i)\.(whl|zip|tar\.\w+|tgz)([?#]|$)", source)
    if re.match(r"(?i)(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:", source) and not is_archive:
        return source
    return None
