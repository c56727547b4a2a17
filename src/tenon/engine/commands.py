"""Slash commands. One registry serves every frontend, and `tenon NAME ...` too."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from msgspec import Struct

from tenon.core.details import Detail
from tenon.core.events import Shown

Output = str | Detail | Shown | None
"""What a command shows last. Return `Shown(detail, data)` where `--json` should print something."""

Handler = Callable[[Any, Any], Awaitable[Output]] | Callable[[Any], Awaitable[Output]]
"""Gets the session and, if it has a second parameter, the arguments.

Where that parameter's type is a Struct, or a union of them, it declares the arguments (see `core.arguments`).
Otherwise it gets the text after the command's name.
"""


class Command(Struct, frozen=True):
    """A command. Its parser, usage line and completion all come from its handler's type."""

    name: str
    help: str
    handler: Handler
    written_usage: str = ""
    """The usage line of a handler that takes plain text."""
    aliases: tuple[str, ...] = ()
    anytime: bool = False
    """It may run during a turn, because it leaves the conversation and the project alone."""
    complete: Callable[[Any], Iterable[str]] | None = None
    """Candidates for its arguments that the declaration cannot know, such as the names of saved things."""
    source: str = ""
    """The id of the extension that added it."""
    group: str = ""
    """Its heading in `/help`."""
    subcommand: bool = False
    """It is also `tenon NAME`."""
    private: bool = False
    """It and its output stay out of the transcript, since they may hold a key, or what the user may later erase."""

    @property
    def usage(self) -> str:
        from tenon.core.arguments.handlers import usage

        return self.written_usage or usage(self.handler)

    def candidates(self, session: object) -> list[str]:
        """What completion offers after the command's name."""
        from tenon.core.arguments.handlers import keywords

        found = keywords(self.handler)
        if self.complete:
            found.extend(self.complete(session))
        return list(dict.fromkeys(found))

    async def run(self, session: object, text: str) -> Output:
        from tenon.core.arguments.handlers import read_arguments

        handler: Callable[..., Awaitable[Output]] = self.handler
        return await handler(session, *read_arguments(f"/{self.name}", handler, text))


def split_command(text: str) -> tuple[str, str] | None:
    """The name and the arguments, if `text` is written as a command. A prompt may still start with a path."""
    text = text.strip()
    if text.startswith("!"):
        return "!", text[1:].strip()
    if not text.startswith(("/", "\\")):
        return None
    word = text.split(maxsplit=1)[0]
    name = word[1:]
    if name and all(character.isalnum() or character in "-_:?" for character in name):
        return name, text[len(word) :].strip()
    return None
