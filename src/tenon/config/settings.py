"""Settings in layers: the user's file, a trusted project's files, the environment, flags, and changes made since."""

import copy
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from tenon.config.file import ConfigFile
from tenon.core.errors import UsageError
from tenon.policy import trust
from tenon.policy.layout import ProjectFolder, folders_above, project_folders
from tenon.policy.settings import MODES, Mode, PolicySettings

S = TypeVar("S", bound=Struct)
PROJECT_FILE = ".tenon/config.toml"
_BOOLEAN_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_PATH_KEYS = ("read_roots", "write_roots", "plugins")
"""In a project's file, these start from that file's folder, wherever Tenon works."""
_RESTRICTING_LISTS = ("confirm", "disable_modes")
"""These add up, so that no file takes away what another demands."""


class Settings(Struct, frozen=True):
    """The engine's own keys. Every other layer and feature declares a Struct like this one."""

    verify: str | None = None
    budget: Annotated[float, Meta(gt=0)] | None = None
    max_steps: Annotated[int, Meta(gt=0)] = 10_000
    session: str | None = None
    encoding: str = "utf-8"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    disable_plugins: list[str] = []

    @property
    def verify_command(self) -> str:
        """`verify` without spaces around it. It is empty if there is none."""
        return (self.verify or "").strip()


class Supplement(Struct, frozen=True):
    """The part that counts of a file that is not loaded whole, such as an untrusted project's deny rules.

    Its lists add to those of the config files. Its other values beat theirs, and lose to flags and the environment.
    """

    path: Path
    data: dict[str, Any]


def tenon_home() -> Path:
    home = os.environ.get("TENON_HOME")
    if not home:
        home = "~/.tenon"
    return Path(home).expanduser().absolute()


class Config:
    def __init__(self, home: Path, root: Path, user_file: ConfigFile, overrides: Mapping[str, Any]) -> None:
        self.home = home
        self.root = root
        self.files: list[ConfigFile] = [user_file]
        """From the weakest to the strongest."""
        self.supplements: list[Supplement] = []
        self.folders = project_folders(root)
        """Where the project may keep configuration, from the repository's top down to `root`."""
        self.trusted_folders: list[ProjectFolder] = []
        """Those whose config, hooks, skills, agents, plugins and servers may be loaded."""
        self.trusted = False
        """Whether the user trusts the project, and none of its configuration waits for that."""
        self.problems: list[str] = []
        """Restrictions that are miswritten, each with its place."""
        self.declared: dict[type[Struct], None] = {}
        self._folder_of_file: dict[Path, Path] = {}
        self._overrides = dict(overrides)
        self._cache: dict[type[Struct], Any] = {}

    @classmethod
    def load(
        cls, root: Path, overrides: Mapping[str, Any], *, path: Path | None = None, trust_project: bool = False
    ) -> "Config":
        """`overrides` are the flags. `path` replaces the user's file."""
        home = tenon_home()
        if path is None:
            path = home / "config.toml"
        elif not path.is_file():
            raise UsageError(f"{path}: no such config file; `tenon setup` writes one")
        config = cls(home, root, ConfigFile(path), overrides)

        for folder in config.folders:
            if trust_project or trust.is_trusted_folder(home, folder):
                config.trusted_folders.append(folder)
                config._add_project_file(folder)
        config.trusted = bool(config.trusted_folders) and not config.waiting_for_trust()

        loaded = [file.path for file in config.files]
        for other in config.restricting_folders():
            if other / PROJECT_FILE not in loaded and config._is_project_file(other / PROJECT_FILE):
                config._add_restrictions(ConfigFile(other / PROJECT_FILE))
        return config

    def _is_project_file(self, path: Path) -> bool:
        return os.path.exists(path) and path.parent.resolve() != self.home.resolve()

    def _add_project_file(self, folder: ProjectFolder) -> None:
        path = folder.find(PROJECT_FILE)
        if path is None or not self._is_project_file(path):
            return
        file = ConfigFile(path)
        if folder.path != self.root:
            file.anchor_paths(_PATH_KEYS, folder.path)
        self.files.append(file)
        self._folder_of_file[path] = folder.path

    def _add_restrictions(self, file: ConfigFile) -> None:
        """Take what only restricts from a file that is not trusted, or that belongs to a folder round the project."""
        settings = file.read(PolicySettings)
        data: dict[str, Any] = {
            "permissions": {"deny": settings.permissions.deny, "ask": settings.permissions.ask},
            "confirm": settings.confirm,
            "disable_modes": settings.disable_modes,
        }
        if settings.sandbox:
            data["sandbox"] = True
        if "mode" in file.data and self.is_stricter(settings.mode):
            data["mode"] = settings.mode
        self.supplement(file.path, data)
        for key in file.data:
            if is_misplaced_restriction(key):
                place = f"{file.path}:{file.line_of((key,))}"
                self.problems.append(f"{place}: {key} is ignored; rules go in [permissions], as deny = [...]")

    def supplement(self, path: Path, data: dict[str, Any]) -> None:
        self.supplements.append(Supplement(path, data))
        self._cache.clear()

    def is_stricter(self, mode: Mode) -> bool:
        """Whether this mode gives fewer rights than the one that is set so far."""
        return MODES.index(mode) < MODES.index(self.read(PolicySettings).mode)

    def restricting_folders(self) -> list[Path]:
        """Every folder whose restrictions hold here, trusted or not. The outermost comes first."""
        own = [checkout for folder in self.folders for checkout in reversed(folder.checkouts)]
        return [*reversed(folders_above(self.folders)), *own]

    def waiting_for_trust(self) -> list[Path]:
        """The project's files and folders that are not loaded, restrictions aside."""
        untrusted = [folder for folder in self.folders if folder not in self.trusted_folders]
        return [path for folder in untrusted for path in trust.covered_paths(folder, self.home)]

    def read(self, section: type[S]) -> S:
        """The current values of the keys that `section` declares. Tables merge; anything else is replaced."""
        if section not in self._cache:
            self.declared[section] = None
            self._cache[section] = msgspec.convert(self._values(section), section)
        value: S = self._cache[section]
        return value

    def _values(self, section: type[Struct]) -> dict[str, Any]:
        keys = section.__struct_fields__
        values: dict[str, Any] = {}
        for file in self.files:
            file.read(section)  # names the line of a wrong value
            values = _merge(values, _only(keys, file.data), added=_RESTRICTING_LISTS)
        for supplement in self.supplements:
            values = _merge(values, _only(keys, supplement.data), added=keys)
        for key in keys:
            variable = f"TENON_{key.upper()}"
            if key in self._overrides:
                values = _merge(values, {key: _typed(section, key, self._overrides[key], key)})
            elif os.environ.get(variable):
                values[key] = _typed(section, key, os.environ[variable], variable)
        return values

    def each(self, section: type[S]) -> Iterator[tuple[Path, S]]:
        """What each file says, for keys that add up instead of replacing each other."""
        for file in self.files:
            yield file.path, file.read(section)
        for supplement in self.supplements:
            yield supplement.path, msgspec.convert(supplement.data, section)

    def source(self, key: str) -> Path | Literal["flag", "environment", "default"]:
        if key in self._overrides:
            return "flag"
        if os.environ.get(f"TENON_{key.upper()}"):
            return "environment"
        for supplement in reversed(self.supplements):
            if supplement.data.get(key):
                return supplement.path
        setting: list[Path] = [file.path for file in self.files if key in file.data]
        return setting[-1] if setting else "default"

    def flag(self, key: str) -> Any:
        """The value that a flag gave."""
        return self._overrides[key]

    def folder_of(self, key: str) -> Path:
        """Where the command in this setting runs: in the project folder whose file sets it, or else in `root`."""
        source = self.source(key)
        if isinstance(source, Path):
            return self.folder_of_file(source)
        return self.root

    def folder_of_file(self, path: Path) -> Path:
        """The project folder that one of `files` configures. The user's own file configures `root`."""
        return self._folder_of_file.get(path, self.root)

    def set(self, key: str, value: Any) -> None:
        """Change a setting until Tenon ends. Text is read as it would be from a flag."""
        for section in self.declared:
            if key in section.__struct_fields__:
                _typed(section, key, value, key)
        self._overrides[key] = value
        self._cache.clear()

    def save(self, keys: Sequence[str], value: Any) -> None:
        """Write one setting to the user's file, keeping its comments. None removes the setting."""
        self.files[0] = self.files[0].save(keys, value, list(self.declared))
        self._cache.clear()

    def derive(self, overrides: Mapping[str, Any]) -> "Config":
        """A copy with further overrides."""
        derived = copy.copy(self)
        derived.files = list(self.files)
        derived.declared = {}
        derived._overrides = self._overrides | dict(overrides)
        derived._cache = {}
        return derived

    def warnings(self) -> list[str]:
        """One line for each problem, and for each key that no section declares."""
        unknown = [line for file in self.files if file.data for line in file.unknown_keys(list(self.declared))]
        return [*self.problems, *unknown]


def is_misplaced_restriction(key: str) -> bool:
    """Whether a key at the top of a settings file was meant to hold rules, and does not."""
    return key != "permissions" and key.lower() in ("deny", "ask", "permission", "permissions")


def _only(keys: Sequence[str], data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key in keys}


def _merge(weak: dict[str, Any], strong: dict[str, Any], *, added: Sequence[str] = ()) -> dict[str, Any]:
    """Tables merge, and so do the lists that are named in `added`."""
    merged = dict(weak)
    for key, value in strong.items():
        earlier = weak.get(key)
        if isinstance(value, dict) and isinstance(earlier, dict):
            merged[key] = _merge(earlier, value)
        elif key in added and isinstance(value, list) and isinstance(earlier, list):
            merged[key] = earlier + value
        else:
            merged[key] = value
    return merged


def _typed(section: type[Struct], key: str, value: Any, source: str) -> Any:
    """A value from outside a file, checked against its key's type."""
    kind = next(field.type for field in msgspec.structs.fields(section) if field.name == key)
    if isinstance(value, str):
        value = _from_text(value, kind, source)
    stays_text = isinstance(value, str) and str in (kind, *get_args(kind))
    try:
        typed = msgspec.convert(value, kind, strict=stays_text)
    except msgspec.ValidationError as error:
        raise UsageError(f"{source}: {value!r} is not valid: {error}") from None
    if isinstance(value, dict):
        return value
    return msgspec.to_builtins(typed)


def _from_text(text: str, kind: Any, source: str) -> str | list[str]:
    """A list, a boolean or a choice as people type it in a flag or a variable."""
    word = text.strip().lower()
    if get_origin(kind) is list:
        items = re.split(r",|:(?!\d+(?:[,:]|$))", text)  # A colon before a port is no separator.
        return [item.strip() for item in items if item.strip()]
    if kind is bool:
        return _BOOLEAN_WORDS.get(word, text.strip())
    literals = [option for option in (kind, *get_args(kind)) if get_origin(option) is Literal]
    choices = [choice for literal in literals for choice in get_args(literal)]
    if not choices:
        return text
    if word not in choices:
        raise UsageError(f"{source}: {text!r} is not one of {', '.join(choices)}")
    return word
