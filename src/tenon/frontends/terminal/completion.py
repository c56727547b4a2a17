"""What could follow the cursor: a command, its argument, or an `@` path."""

import asyncio
import re
from collections.abc import Callable

from msgspec import Struct

from tenon.core.command_groups import heading_of, in_order
from tenon.core.errors import TenonError
from tenon.core.prose import UNSPACED
from tenon.engine import Session
from tenon.engine.commands import Command
from tenon.frontends.common.completion import NameIndex, PathIndex
from tenon.frontends.terminal.menu import Menu, Option

MAX_WORD = 200

_COMMAND = re.compile(r"[/\\]([\w:?-]*)(?: +(?:.* )?(\S*))?")
_MENTION = rf"""(?<![^\s(\[{{,;{UNSPACED}])@("[^"\n]*|[^\s"]*)\Z"""


class Suggestions(Struct, frozen=True):
    """An option's value replaces the last `length` characters before the cursor."""

    menu: Menu
    length: int = 0
    runs: frozenset[str] = frozenset()
    """The values that are whole commands, which Enter sends at once."""


class Completer:
    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        self._files: PathIndex | None = None
        self._listing: asyncio.Task[None] | None = None
        self._arguments: tuple[Command, NameIndex] | None = None

    def offer(self, session: Session, before: str) -> Suggestions:
        mention = "@" in before and re.compile(_MENTION).search(before, max(len(before) - MAX_WORD, 0))
        if mention:
            return self._paths(session, mention[1])
        command = _COMMAND.fullmatch(before) if len(before) <= MAX_WORD else None
        if command and command[2] is not None:
            return self._argument(session, command[1], command[2])
        self._arguments = None
        if command:
            return _commands(session, command[1])
        return Suggestions(Menu())

    def _argument(self, session: Session, name: str, word: str) -> Suggestions:
        command = session.registry.command(name)
        if not command:
            return Suggestions(Menu())
        if not self._arguments or self._arguments[0] is not command:
            try:
                self._arguments = command, NameIndex(command.candidates(session))
            except (TenonError, OSError):  # running the command will say what is wrong
                self._arguments = command, NameIndex(())
        return Suggestions(
            Menu([Option(found, f"{found} ") for found in self._arguments[1].search(word)], None), len(word)
        )

    def _paths(self, session: Session, word: str) -> Suggestions:
        query = word.removeprefix('"')
        self._files = self._files or PathIndex(session.root)
        if self._files.is_stale and not self._listing:
            self._listing = asyncio.create_task(self._list(self._files))
        names = self._files.search(query)
        sure = query and names and query not in names and query.lower() in names[0].lower()
        options = [Option(name, _quoted(name)) for name in names if name != query or not name.endswith("/")]
        return Suggestions(Menu(options, 0 if sure else None), len(word))

    async def _list(self, files: PathIndex) -> None:
        try:
            await files.refresh()
            self._on_ready()
        finally:
            self._listing = None


def _quoted(name: str) -> str:
    """A folder is left open, so that completion goes on inside it."""
    quote = '"' * (" " in name)
    if name.endswith("/"):
        return quote + name
    return f"{quote}{name}{quote} "


def _commands(session: Session, word: str) -> Suggestions:
    commands = session.registry.commands
    exact = session.registry.command(word)
    found = NameIndex([command.name for command in in_order(commands.values()) if command.name != "!"]).search(word)
    names = list(dict.fromkeys([exact.name, *found] if exact else found))
    sure = exact or (word and names and names[0].lower().startswith(word.lower()))
    options = []
    for name in names:
        group = "" if word else heading_of(commands[name])  # Matches are in the order of their fit.
        options.append(Option(f"/{name}", f"{name} ", commands[name].help, group))
    runs = frozenset(f"{name} " for name in names if commands[name].usage[:1] in ("", "[") or commands[name] is exact)
    return Suggestions(Menu(options, 0 if sure else None), len(word), runs)
