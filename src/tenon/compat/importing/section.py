"""Reading another agent's file, key by key."""

import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenon.compat.documents import MAX_BYTES
from tenon.compat.front_matter import field_key
from tenon.core.errors import UsageError
from tenon.policy import jsonc
from tenon.policy.settings_file import place_of, read_settings, with_line_feeds

MAX_STATE_BYTES = 100_000_000
"""Claude Code keeps its servers in a file that also grows with its history."""


@dataclass(frozen=True)
class Section:
    """A table of a file. A value of the wrong type raises UsageError, since it may have been meant to restrict."""

    path: Path
    data: dict[str, Any]

    def get(self, key: str) -> Any:
        """Keys match whatever their case, hyphens or underscores."""
        if key in self.data:
            return self.data[key]
        return next((value for given, value in self.data.items() if field_key(given) == field_key(key)), None)

    def section(self, key: str) -> "Section":
        value = self.get(key)
        if value is None:
            return Section(self.path, {})
        if not isinstance(value, dict):
            raise self._wrong(key, "a table")
        return Section(self.path, value)

    def sections(self, key: str) -> list["Section"]:
        return [Section(self.path, table) for table in self._list(key, dict, "a list of tables")]

    def strings(self, key: str) -> list[str]:
        """One string counts as a list of one."""
        value = self.get(key)
        if isinstance(value, str):
            return [value]
        return self._list(key, str, "a list of strings")

    def text(self, key: str) -> str:
        value = self.get(key)
        if value is None:
            return ""
        if not isinstance(value, str) or not value.strip().isprintable():
            raise self._wrong(key, "one line of text")
        return value.strip()

    def is_off(self, key: str) -> bool:
        value = self.get(key)
        if value is not None and not isinstance(value, bool):
            raise self._wrong(key, "true or false")
        return value is False

    def _list(self, key: str, kind: type, expected: str) -> list[Any]:
        value = self.get(key)
        if value is None:
            return []
        if not (isinstance(value, list) and all(isinstance(item, kind) for item in value)):
            raise self._wrong(key, expected)
        return value

    def _wrong(self, key: str, expected: str) -> UsageError:
        return UsageError(f"{place_of(self.path, key)}: {key} is not {expected}; correct it, and import again")


def read_json(path: Path) -> Section:
    """A file that does not exist is empty."""
    if not os.path.lexists(path):
        return Section(path, {})
    return Section(path, jsonc.read(path, dict[str, Any], MAX_STATE_BYTES))


def read_toml(path: Path) -> Section:
    """A file that does not exist is empty."""
    if not os.path.lexists(path):
        return Section(path, {})
    try:
        return Section(path, tomllib.loads(read_source(path)))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{path}:{line[1] if line else 1}: {error}") from None
    except RecursionError:
        raise UsageError(f"{path}:1: nested too deeply") from None


def read_source(path: Path) -> str:
    """An invalid byte is an error, or a rule that holds one would be copied and never match."""
    return with_line_feeds(read_settings(path, MAX_BYTES).text)
