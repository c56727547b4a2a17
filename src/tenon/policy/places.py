"""Where the model may read and write, and the files that ask wherever they are."""

import os
import sys
from collections.abc import Iterable

from tenon.core.other_agents import CONFIGURATION_NAMES
from tenon.policy.secret_files import looks_secret

# Matched without regard to case, because a disk may not tell `.GIT` from `.git`.
_PROTECTED = frozenset([".git", ".gitconfig", ".tenon", *CONFIGURATION_NAMES])
_TMP_IS_PRIVATE = sys.platform == "linux"
"""Elsewhere the sandbox cannot put another folder in its place, so a write there asks to run outside."""


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def looks_protected(path: str) -> bool:
    """Whether writing here could make git, Tenon or another agent run something later."""
    return not _PROTECTED.isdisjoint(path.casefold().split("/"))


class Places:
    """Every path given to a method is absolute. `original` is the project, of which `root` may be a copy."""

    def __init__(self, root: str, original: str, home: str, readable: list[str], writable: list[str]) -> None:
        self.root = root
        self.original = original
        self.home = home
        self.readable = readable
        self.writable = writable
        self.scratch: str | None = None
        """The folder that stands for the sandbox's /tmp, once file tools share it."""

    def may_read(self, real: str) -> bool:
        return self.may_write(real) or _inside(real, [self.original, *self.readable])

    def may_write(self, real: str) -> bool:
        return _inside(real, [self.root, *self.writable]) or self.is_scratch(real)

    def is_scratch(self, real: str) -> bool:
        return self.scratch is not None and within(real, self.scratch)

    def is_sandbox_tmp(self, path: str) -> bool:
        """Whether a confined command that names this path gets the sandbox's own /tmp, and not the machine's."""
        if not _TMP_IS_PRIVATE:
            return False
        tmp = os.path.realpath("/tmp")
        named = os.path.normpath(path)
        real = os.path.realpath(path)
        if within(named, "/tmp"):  # a link in the machine's own /tmp is not there
            real = tmp + named.removeprefix("/tmp")
        if not within(real, tmp):
            return False
        top = os.path.join(tmp, real.removeprefix(tmp).lstrip("/").partition("/")[0])
        shared = [self.root, self.original, self.home, *self.readable, *self.writable]
        return not any(within(folder, top.rstrip("/")) or within(real, folder) for folder in shared)

    def in_scratch(self, path: str) -> str:
        """Where a path in the sandbox's /tmp really lies."""
        return os.path.join(self.scratch or "/tmp", os.path.relpath(path, "/tmp"))

    def is_toolchain(self, real: str, *, names_only: bool) -> bool:
        from tenon.policy.toolchains import holds_programs, is_installed

        return is_installed(real, self.original) or (names_only and holds_programs(real))

    def in_project(self, path: str) -> str:
        """The path that rules see: a file in a copy of the project stands for the original."""
        if self.root != self.original and within(path, self.root):
            return self.original + path.removeprefix(self.root)
        return path

    def is_secret(self, path: str) -> bool:
        """Tenon's home holds keys and other conversations, so only the folders opened within it are not secret."""
        if self.is_scratch(path):
            return False
        opened = (top for top in (self.root, *self.readable, *self.writable) if top.startswith(self.home + "/"))
        return looks_secret(path) or (within(path, self.home) and not _inside(path, opened))

    def is_protected(self, path: str) -> bool:
        if self.is_scratch(path):
            return False
        if within(path, self.root) and not within(self.home, self.root):
            return looks_protected(path[len(self.root) :])
        return looks_protected(path) or within(path, self.home)

    def show(self, path: str) -> str:
        if within(path, self.root):
            return os.path.relpath(path, self.root)
        return path


def _inside(path: str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)
