"""Settings files in Claude Code's format: the user's `~/.claude/settings.json`, and those of the project.

Every key is honoured or is named as ignored. What restricts holds without trust; what widens needs it.

format     the keys that Tenon honours, and reading one file
translate  what those keys mean in Tenon's own settings
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from tenon.config.settings import Config
from tenon.core import other_agents
from tenon.core.errors import UsageError

if TYPE_CHECKING:
    from tenon.compat.settings.format import SettingsFile

READ_ONLY_VARIABLE = "AIRA_FS_READONLY"

_PROJECT_FILES = [f"{folder.name}/{name}" for folder in other_agents.FOLDERS for name in folder.settings]


def user_settings_path() -> Path:
    return Path.home() / other_agents.CLAUDE.name / other_agents.CLAUDE.settings[0]


def settings_files(config: Config) -> list["SettingsFile"]:
    """The files that exist, the weakest first. Raises UsageError for one that cannot be read."""
    home = Path.home().resolve()
    folders = [folder for folder in config.restricting_folders() if folder != home]
    candidates = [user_settings_path(), *(folder / name for folder in folders for name in _PROJECT_FILES)]
    paths = [path for path in candidates if os.path.exists(path)]
    if not paths:
        return []
    from tenon.compat.settings.format import read_settings_file

    trusted = {folder.find(name): folder.path for folder in config.trusted_folders for name in _PROJECT_FILES}
    files = []
    for path in paths:
        if path == user_settings_path():
            files.append(read_settings_file(path, "user", config.root))
        elif path in trusted:
            files.append(read_settings_file(path, "trusted", trusted[path]))
        else:
            files.append(read_settings_file(path, "untrusted", path.parent.parent))
    return files


def import_settings(config: Config) -> None:
    """Add the rules, the mode, the sandbox and the roots that those files ask for to `config`."""
    files = settings_files(config)
    if files:
        from tenon.compat.settings.translate import supplement

        supplement(config, files)
    if os.environ.get(READ_ONLY_VARIABLE, "").strip().lower() not in ("", "0", "false", "no", "off"):
        config.supplement(Path(READ_ONLY_VARIABLE), {"mode": "plan"})
        if config.source("mode") in ("flag", "environment") and config.is_stricter("plan"):
            raise UsageError(f"{READ_ONLY_VARIABLE} asks for plan mode, and another mode is given; drop one of them")
