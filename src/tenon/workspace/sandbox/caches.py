"""The caches of package managers and compilers: one set for each project, apart from the user's own, and lasting."""

import hashlib
import itertools
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tenon.workspace.environment import within
from tenon.workspace.sandbox import scratch
from tenon.workspace.sandbox.view import Site

UNUSED_SECONDS = 30 * 24 * 3600


class Cache(NamedTuple):
    variable: str
    """The variable that moves it."""
    usual: str
    """Its place in the home folder."""
    settings: tuple[str, ...] = ()
    """What its tool also reads from there, and so must find in a moved one."""


CACHES = (
    Cache("XDG_CACHE_HOME", ".cache"),
    Cache("npm_config_cache", ".npm"),
    Cache("CARGO_HOME", ".cargo", ("config.toml", "config", "bin")),
    Cache("GOMODCACHE", "go/pkg/mod"),
    Cache("GOCACHE", ".cache/go-build"),
    Cache("PIP_CACHE_DIR", ".cache/pip"),
    Cache("UV_CACHE_DIR", ".cache/uv"),
    Cache("GRADLE_USER_HOME", ".gradle"),
    Cache("BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    Cache("", ".m2"),
)


class Caches:
    """Two conversations in one project at the same time get a set each, because an overlay cannot be shared."""

    def __init__(self, site: Site) -> None:
        self._writable = [str(folder) for folder in (site.root, *site.write_roots)]
        parent = site.home.resolve() / "caches"
        scratch.remove_abandoned(parent, UNUSED_SECONDS)
        key = hashlib.sha256(os.fsencode(site.outside.project)).hexdigest()[:16]
        for number in itertools.count(1):
            self.folder = parent / f"{key}-{number}"
            self._lock = scratch.claim(self.folder)
            if self._lock is not None:
                break
        self.own = self.folder / "own"
        """The part that commands write to directly."""
        self.own.mkdir(exist_ok=True)

    def of_user(self) -> list[str]:
        """The user's own caches that exist, and are not inside one another or writable anyway."""
        found: list[str] = []
        for place in sorted({_place(cache, os.environ) for cache in CACHES}):
            covered = any(within(place, folder) for folder in (*found, *self._writable))
            if os.path.isdir(place) and not covered and not within(str(self.folder), place):
                found.append(place)
        return found

    def variables(self, layered: list[str]) -> dict[str, str]:
        """Move each cache that is not among the `layered` ones, which commands can use where they are."""
        moved = {}
        for cache in CACHES:
            place = _place(cache, os.environ)
            if not cache.variable or any(within(place, folder) for folder in (*layered, *self._writable)):
                continue
            moved[cache.variable] = str(self.own / cache.variable.lower())
            if cache.settings:
                self._link_settings(cache, place)
        return moved

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _link_settings(self, cache: Cache, place: str) -> None:
        folder = self.own / cache.variable.lower()
        with suppress(FileExistsError):  # then commands have had it, and it may be a link to anywhere
            folder.mkdir()
            for name in cache.settings:
                if os.path.exists(f"{place}/{name}"):
                    (folder / name).symlink_to(f"{place}/{name}")


def _place(cache: Cache, env: Mapping[str, str]) -> str:
    if env.get(cache.variable):
        return os.path.realpath(env[cache.variable])
    if cache.usual.startswith(".cache/") and env.get("XDG_CACHE_HOME"):
        return os.path.realpath(Path(env["XDG_CACHE_HOME"], cache.usual.removeprefix(".cache/")))
    return os.path.realpath(Path.home() / cache.usual)
