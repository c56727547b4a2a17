"""Reading the command line, which takes the features, since they bring flags and subcommands of their own.

They are asked only when the line may need them, so that `--version` and the terminal's first prompt wait for none.
"""

import shlex
import sys
from contextlib import redirect_stdout, suppress
from typing import TypeVar, cast

from msgspec import Struct

from tenon.config.flags import FRONTEND_SUBCOMMANDS, TAKE_A_PROMPT, Additions, CommandLine, Invocation
from tenon.core.errors import UsageError

A = TypeVar("A", bound=Struct)


def read_command_line(argv: list[str]) -> CommandLine:
    line = _with_additions(argv)
    names_plugins = "--plugin" in argv or "--disable-plugin" in argv
    if line.subcommand not in TAKE_A_PROMPT:
        from tenon.compat.habits import refuse_flags_of_subcommands

        refuse_flags_of_subcommands(line.words)
        return line
    if not (line.may_use_additions or names_plugins):
        return line
    from tenon import app
    from tenon.compat.habits import refuse_lists, respelled

    refuse_lists(argv, line.words, app.FEATURES)
    ours = respelled(argv, line.words, has_subcommand=line.subcommand is not None)
    return line if ours == argv else _with_additions(ours)


def _with_additions(argv: list[str]) -> CommandLine:
    line = CommandLine(argv, Additions())
    if line.asks_for_version or not (line.asks_for_general_help or line.may_use_additions):
        return line
    from tenon import app

    line = CommandLine(argv, app.built_in_additions())
    with redirect_stdout(sys.stderr):  # A plugin's print must not end up in the answer.
        if line.asks_for_general_help:
            with suppress(UsageError):  # A fault in a config file must not hide the help.
                return CommandLine(argv, app.with_plugins(line.additions, line.options()))
        elif line.may_use_additions:
            return CommandLine(argv, app.with_plugins(line.additions, line.options()))
    return line


def frontend_arguments(invocation: Invocation, declaration: type[A]) -> A | None:
    """The arguments of a subcommand that starts a frontend. With `--help`, it prints their usage and returns None."""
    from tenon.core.arguments.forms import describe_flags, forms_of, usage_of
    from tenon.core.arguments.parser import parse

    name = f"tenon {invocation.subcommand}"
    forms = forms_of(declaration)
    if invocation.help:
        usage = f"usage: {name} {usage_of(forms)}".rstrip()
        print(usage, FRONTEND_SUBCOMMANDS[str(invocation.subcommand)], *describe_flags(forms), sep="\n\n")
        return None
    return cast(A, parse(name, forms, shlex.join(invocation.args)))
