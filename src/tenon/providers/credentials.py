"""API keys: from the environment, or from a file that only the user can read. Never from a config file."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from tenon.core.errors import UsageError
from tenon.core.saving import save_atomically
from tenon.core.text import decode
from tenon.providers.presets import PRESETS
from tenon.providers.settings import ModelSettings

SEARCH_KEY_VARIABLES = ("OLLAMA_API_KEY", "SERPER_API_KEY")
MIN_SECRET_CHARS = 8
"""Anything shorter is a placeholder such as `none`, and masking it would mangle ordinary text."""


class Key(msgspec.Struct, frozen=True):
    value: str
    source: str
    """The variable or the file that it came from."""

    def __repr__(self) -> str:
        return f"Key(from {self.source})"


def key_variables(settings: ModelSettings) -> frozenset[str]:
    """The environment variables that hold the key of a model or search service, and so are hidden from commands."""
    named = {config.key_env for config in settings.models.values() if config.key_env}
    return frozenset(named.union(SEARCH_KEY_VARIABLES, *(preset.key_variables for preset in PRESETS.values())))


def known_secrets(settings: ModelSettings, home: Path) -> list[str]:
    """Every key that Tenon could use, longest first, to be masked wherever one turns up."""
    values = {os.environ.get(name, "").strip() for name in (*key_variables(settings), "AWS_SECRET_ACCESS_KEY")}
    values.update(saved_keys(home).values())
    headers = (header for config in settings.models.values() for header in config.headers.items())
    values.update(value.rpartition(" ")[2] for name, value in headers if re.search("(?i)auth|key|token|secret", name))
    return sorted((value for value in values if len(value) >= MIN_SECRET_CHARS), key=len, reverse=True)


def find_key(service: str, variables: Sequence[str], home: Path) -> Key | None:
    """The environment comes first, as it does for every setting."""
    for name in variables:
        value = os.environ.get(name, "").strip()
        if value:
            return Key(checked(value, name), name)
    value = saved_keys(home).get(service, "").strip()
    path = str(credentials_path(home))
    if value:
        return Key(checked(value, path), path)
    return None


def checked(key: str, source: str) -> str:
    """Refuse a key that was pasted wrongly, before it can break a header or be quoted in an error."""
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise UsageError(f"the key in {source} has a space, a line break or a non-ASCII character; copy it again")
    return key


def credentials_path(home: Path) -> Path:
    return home / "credentials.json"


def saved_keys(home: Path) -> dict[str, str]:
    path = credentials_path(home)
    try:
        return msgspec.json.decode(decode(path.read_bytes()).text.strip() or "{}", type=dict[str, str])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{path}: {error}. Repair the file, or delete it and run `tenon connect`") from None


def save_key(home: Path, service: str, key: str | None) -> None:
    """Save a key, or remove it with None."""
    save_keys(home, {service: key})


def save_keys(home: Path, changes: Mapping[str, str | None]) -> None:
    """The file is replaced in one step, and is never readable by others."""
    import fcntl

    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (home / "credentials.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        keys = {name: value for name, value in {**saved_keys(home), **changes}.items() if value}
        save_atomically(credentials_path(home), msgspec.json.format(msgspec.json.encode(keys)) + b"\n")
