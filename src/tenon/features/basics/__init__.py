"""Commands about Tenon itself: help, status, settings, and the look of the terminal."""

from typing import Annotated, Literal

from msgspec import Struct

from tenon.core.arguments import FreeText, Positional
from tenon.core.events import Choice, Question
from tenon.engine import Extension, Session
from tenon.engine.commands import Output

Thinking = Literal["show", "fold"]

_THINKING_SYNONYMS = {"on": "show", "off": "fold", "hide": "fold"}


class ScreenSettings(Struct, frozen=True):
    theme: str = "auto"
    themes: dict[str, dict[str, str]] = {}
    """The user's own, each with a `base` theme and the colours that differ from it."""
    thinking: Thinking = "show"
    keymap: Literal["emacs", "vi"] = "emacs"
    notify: Literal["bell", "desktop", "off"] = "bell"


class HelpArgs(Struct, frozen=True):
    command: Annotated[str, FreeText()] = ""


class ThemeArgs(Struct, frozen=True):
    name: str = ""


class ThinkingArgs(Struct, frozen=True):
    how: Annotated[str, Positional("show | fold")] = ""


class CopyArgs(Struct, frozen=True):
    which: Annotated[str, Positional("list | N")] = ""


def setup(api: Extension) -> None:
    api.settings(ScreenSettings)
    api.command(
        "help",
        "List the commands, or explain one",
        _help,
        aliases=("?", "h"),
        anytime=True,
        complete=lambda session: sorted(session.registry.commands),
        group="daily",
    )
    api.command(
        "status",
        "Show the model, the conversation and what has been spent",
        _status,
        aliases=("st",),
        anytime=True,
        group="daily",
    )
    api.command("version", "Show Tenon's version", _version, aliases=("v",), anytime=True, group="settings")
    api.command(
        "config",
        "Show the settings, or change one and save it",
        _config,
        usage="[KEY [VALUE] | unset KEY]",
        aliases=("settings",),
        complete=_config_keys,
        private=True,
        group="settings",
    )
    api.command(
        "theme",
        "Choose the terminal's colours",
        _theme,
        aliases=("t",),
        complete=_themes,
        anytime=True,
        group="settings",
    )
    api.command(
        "thinking", "Show the model's reasoning, or fold it to one line", _thinking, anytime=True, group="settings"
    )
    api.command(
        "copy",
        "Copy the last answer, or one of its code blocks",
        _copy,
        aliases=("cp",),
        anytime=True,
        private=True,
        group="context",
    )
    api.command("exit", "Leave; the conversation is kept", _exit, aliases=("quit", "q"), anytime=True, group="daily")


async def _help(session: Session, args: HelpArgs) -> Output:
    from tenon.features.basics.help import explain_command, list_commands

    if args.command:
        return explain_command(session.registry, args.command.split()[0])
    return list_commands(session.registry)


async def _status(session: Session) -> Output:
    from tenon.features.basics.about import status

    return status(session)


async def _version(_session: Session) -> Output:
    from tenon.features.basics.about import version

    return version()


async def _config(session: Session, text: str) -> Output:
    """It takes plain text, because the key and the value are written as in TOML."""
    from tenon.features.basics.settings import config

    return config(session, text)


def _config_keys(session: Session) -> list[str]:
    from tenon.features.basics.settings import keys

    return list(keys(session))


def _themes(session: Session) -> list[str]:
    from tenon.features.basics.themes import theme_names

    return theme_names(session.config.read(ScreenSettings).themes)


async def _theme(session: Session, args: ThemeArgs) -> Output:
    from tenon.features.basics.settings import change
    from tenon.features.basics.themes import palette_of

    settings = session.config.read(ScreenSettings)
    name = args.name
    if not name:
        choices = [Choice(theme, theme) for theme in _themes(session)]
        answer = await session.ask(Question("choice", "Which theme?", choices, default=settings.theme))
        name = answer.choice or ""
    if not name:
        return None
    if name not in settings.themes:
        name = name.lower()
    palette_of(name, settings.themes, light=False)  # A theme that cannot be used is not saved.
    return change(session, ["theme"], name)


async def _thinking(session: Session, args: ThinkingArgs) -> Output:
    from tenon.features.basics.settings import change

    how = _THINKING_SYNONYMS.get(args.how.lower(), args.how)
    if not how:
        shown = session.config.read(ScreenSettings).thinking == "show"
        how = "fold" if shown else "show"
    return change(session, ["thinking"], how)


async def _copy(session: Session, args: CopyArgs) -> Output:
    from tenon.features.basics.clipboard import copy

    return await copy(session, args.which)


async def _exit(_session: Session) -> Output:
    """The terminal acts on this command itself, so only other frontends get here."""
    return "/exit leaves Tenon's terminal. Here, close the window or end the program; the conversation is kept."
