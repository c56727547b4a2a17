"""The environment in which Tenon starts programs: no provider's key, and no folder of a project on PATH.

A confined command can plant a `git` in the project's `.venv/bin`. Tenon must not then run it outside the sandbox. Each
workspace registers its folders and keys here when it opens, so that no caller has to remember them.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

SHORTEST_KEY = 16
"""A shorter value is a placeholder such as `ollama`, which another variable may hold by chance."""

_writable_folders: set[Path] = set()
_key_variables: set[str] = set()


def distrust(folders: Iterable[Path]) -> None:
    """Never take a program from these folders, because commands may write there."""
    _writable_folders.update(Path(os.path.realpath(folder)) for folder in folders)


def withhold(key_variables: Iterable[str]) -> None:
    """Keep these variables, and any other that has the same value, from every program."""
    _key_variables.update(key_variables)


def without_keys(env: Mapping[str, str]) -> dict[str, str]:
    values = (os.environ[name] for name in _key_variables.intersection(os.environ))
    keys = {value for value in values if len(value) >= SHORTEST_KEY}
    return {name: value for name, value in env.items() if name not in _key_variables and value not in keys}


def clean_environment(env: Mapping[str, str] = os.environ, *, outside: Path | None = None) -> dict[str, str]:
    """`env` without the keys, and with only the folders on PATH that no command could have written to."""
    clean = without_keys(env)
    clean["PATH"] = os.pathsep.join(safe_folders(env, outside)) or os.defpath
    return clean


def without_repository() -> dict[str, str]:
    """For git in another repository. In a git hook, these variables name the user's."""
    names = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    return {name: value for name, value in os.environ.items() if name not in names}


def safe_folders(env: Mapping[str, str], outside: Path | None) -> list[str]:
    return [folder for folder in os.get_exec_path(env) if not could_be_planted(folder, outside)]


def could_be_planted(path: str, outside: Path | None) -> bool:
    """Whether a command could have written what is at this path. `outside` is one more folder to distrust."""
    if not os.path.isabs(path):
        return True
    folders = list(_writable_folders)
    if outside:
        folders.append(Path(os.path.realpath(outside)))
    home = os.path.realpath(os.path.expanduser("~"))
    spellings = (path, os.path.realpath(path))
    for folder in map(str, folders):
        # Whoever may write the whole home folder has `.bashrc` too, and the user's own programs must still be found.
        if within(home, folder) or within("/usr/bin", folder):
            continue
        if any(within(spelling, folder) for spelling in spellings):
            return True
    return False


def within(path: str, folder: str) -> bool:
    """Whether an absolute path is the folder, or lies below it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
