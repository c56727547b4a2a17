"""A change to a project, split into source and tests, so that either side can be put back alone."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.languages import is_test
from tenon.core.text import readable_text
from tenon.evidence.embedded import embedded_tests, graft
from tenon.evidence.knowledge import knowledge
from tenon.workspace.copies.versions import Tree, Version

Side = Literal["source", "tests", "both", "configuration", "prose", "built"]
"""`both` is a source file with changed tests inside. `configuration` is the runner's, and goes with the tests."""
Age = Literal["old", "new"]

MAX_FILES = 5_000
MAX_BYTES = 256 << 20


class FileEdit(Struct, frozen=True):
    """One changed file. None means that it is not there."""

    path: str
    old: Version | None
    new: Version | None
    side: Side = "source"


class Edits(Struct, frozen=True):
    root: Path
    files: list[FileEdit]
    too_large: str = ""
    """Why the files' contents were not read, if they were not."""

    def on(self, *sides: Side) -> list[FileEdit]:
        return [file for file in self.files if file.side in sides]

    @property
    def source(self) -> list[FileEdit]:
        return self.on("source", "both")

    @property
    def tests(self) -> list[FileEdit]:
        return self.on("tests", "both", "configuration")

    def tree(self, source: Age, tests: Age) -> Tree:
        """The changed files, with the source of one age and the tests of one age."""
        tree: Tree = {}
        for file in self.on("source"):
            tree[file.path] = _of_age(file, source)
        for file in self.on("tests", "configuration"):
            tree[file.path] = _of_age(file, tests)
        for file in self.on("both"):
            tree[file.path] = _mixed(file, source, tests)
        if (source, tests) == ("old", "new"):
            self._declare_new_modules(tree)
        return tree

    def _declare_new_modules(self, tree: Tree) -> None:
        """Rust does not see a new file's tests until its parent has the line `mod NAME;`."""
        names = [_module_name(file.path) for file in self.on("both") if not file.old and file.path.endswith(".rs")]
        for parent in self.source:
            version = tree[parent.path]
            if not (version and parent.new and parent.path.endswith(".rs")):
                continue
            for name in names:
                line = b"mod %s;" % os.fsencode(name)
                if line in parent.new.data and line not in version.data:
                    version = replace(version, data=version.data + b"\n" + line + b"\n")
            tree[parent.path] = version


def sort_edits(root: Path, files: Sequence[FileEdit], *, prose: Collection[str], scripts: Collection[str]) -> Edits:
    """Give each file its side. `scripts` are the files that serve as checks, whatever their names."""
    build_folders = tuple(_build_folders(root, files))
    sorted_files = []
    for file in files:
        if file.path.startswith(build_folders) or _is_built(file):
            side: Side = "built"
        elif file.path in prose:
            side = "prose"
        elif file.path in scripts:
            side = "tests"
        else:
            side = _side_of_code(file)
        sorted_files.append(replace(file, side=side))
    return Edits(root, sorted_files)


def excess(files: int, size: int) -> str:
    """Why a change is too large to hold in memory, or the empty string."""
    if files > MAX_FILES or size > MAX_BYTES:
        return f"the change is over the experiment's limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MB"
    return ""


def data_of(version: Version | None) -> bytes:
    return version.data if version else b""


def _side_of_code(file: FileEdit) -> Side:
    if re.search(knowledge().files.configuration, file.path):
        return "configuration"
    if is_test(file.path):
        return "tests"
    if _test_settings(file.path, file.old) != _test_settings(file.path, file.new):
        return "configuration"
    if embedded_tests(file.path, data_of(file.old)) != embedded_tests(file.path, data_of(file.new)):
        return "both"
    return "source"


def _test_settings(path: str, version: Version | None) -> list[str]:
    """The words of the part of a manifest that configures tests."""
    for name, section in knowledge().files.sections.items():
        if re.fullmatch(name, os.path.basename(path)):
            text = readable_text(data_of(version)).replace("\r\n", "\n")
            return [word for match in re.finditer(section, text) for word in match[0].split()]
    return []


def _is_built(file: FileEdit) -> bool:
    """Taking away what a build made would fail any check, whatever the source."""
    if re.search(knowledge().files.built, file.path):
        return True
    return bool(file.new and file.new.mode & 0o100 and b"\0" in file.new.data[:64])


def _build_folders(root: Path, files: Iterable[FileEdit]) -> list[str]:
    folders = {parent for file in files for parent in Path(file.path).parents[:-1]}
    markers = ("CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg", "meson-info")
    return [f"{folder}/" for folder in folders if any(os.path.lexists(f"{root}/{folder}/{name}") for name in markers)]


def _of_age(file: FileEdit, age: Age) -> Version | None:
    return file.old if age == "old" else file.new


def _mixed(file: FileEdit, source: Age, tests: Age) -> Version | None:
    host = _of_age(file, source)
    donor = _of_age(file, tests)
    if source == tests or (host is None and tests == "old"):
        return host
    return replace(host or Version(b""), data=graft(file.path, data_of(host), data_of(donor)))


def _module_name(path: str) -> str:
    return Path(path.removesuffix("/mod.rs")).stem
