"""What the users of other agents type. It works, or Tenon names its own spelling; it never becomes a prompt."""

import re
import tomllib
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from tenon.core.errors import UsageError

_PLUGIN_FILE = r"(?i)\S+\.(py|[mc]?[jt]s)"


class _Spellings(Struct, frozen=True):
    work: dict[str, str]
    advice: dict[str, str]


class Habits(Struct, frozen=True):
    words: _Spellings
    flags: _Spellings
    lists: dict[str, str]
    commands: dict[str, str]
    variables: dict[str, str]
    flags_of_subcommands: list[str]


@cache
def habits() -> Habits:
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), Habits)


def advice_for_words(words: Sequence[str]) -> str | None:
    return next((advice for pattern, advice in habits().words.advice.items() if _starts(words, pattern)), None)


def respelled(argv: list[str], words: list[str], *, has_subcommand: bool) -> list[str]:
    """The command line in Tenon's spelling. `words` are those that Tenon's own flags left over.

    Raises UsageError, which names the way, for a habit that has no such spelling.
    """
    table = habits()
    flags = [word.partition("=")[0] for word in words if word.startswith("-")]
    plain = [word for word in words if not word.startswith("-")]
    for flag in flags:
        if flag in table.flags.advice:
            raise UsageError(f"there is no flag {flag}: {table.flags.advice[flag]}")
    if has_subcommand:
        return argv
    for flag, spelling in table.flags.work.items():
        if flag in flags:
            subcommand, *more = spelling.split()
            rest = [arg for arg in argv if arg != flag or flag in more]
            return [subcommand, *(word for word in more if word != flag), *rest]
    for pattern, spelling in table.words.work.items():
        if _starts(plain, pattern):
            return _replaced(argv, pattern.removesuffix(" $").split(), spelling.split())
    advice = advice_for_words(plain)
    if advice:
        typed = plain[:1] if plain[0] in ("login", "chat") else plain[:2]  # What follows these may be private.
        raise UsageError(f"there is no command `tenon {' '.join(typed)}`: {advice}")
    return argv


def refuse_flags_of_subcommands(words: list[str]) -> None:
    for flag in habits().flags_of_subcommands:
        if flag in words:
            raise UsageError(f"there is no flag {flag}: {habits().flags.advice[flag]}")


def refuse_lists(argv: list[str], words: list[str], plugin_ids: Collection[str]) -> None:
    """In `--plugin A B`, B would be the prompt."""
    for flag, first, second in zip(argv, argv[1:], argv[2:], strict=False):
        if flag in habits().lists and second in words and re.fullmatch(r"[\w@./~][\w@./~-]*\w", second):
            has_other_prompt = any(" " in word for word in words)
            is_name = second in plugin_ids or re.search(r"\w[-_/]\w", second) or re.fullmatch(_PLUGIN_FILE, second)
            is_foreign_list = flag == "--disable-plugin" and first not in plugin_ids and "run" not in argv
            if is_name or has_other_prompt or is_foreign_list:
                spelling = f"{flag} {first} {flag} {second}"
                raise UsageError(f"{flag} takes one {habits().lists[flag]}; repeat it, as in {spelling}")


def _starts(words: Sequence[str], pattern: str) -> bool:
    wanted = pattern.split()
    given = [*words, "$"]
    return len(given) >= len(wanted) and all(map(fnmatchcase, given, wanted))


def _replaced(argv: list[str], old: list[str], new: list[str]) -> list[str]:
    """The new words stand where the last of the old ones stood."""
    rest = list(argv)
    place = 0
    for word in old:
        place = rest.index(word, place)
        del rest[place]
    return [*rest[:place], *new, *rest[place:]]
