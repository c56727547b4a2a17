"""The headless frontend: `tenon run`, and the subcommands, each of which is the slash command of the same name."""

import asyncio
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TextIO

from msgspec.structs import replace

from tenon.agents.resuming import command_that_goes_on, keep_flags, restore_flags
from tenon.app import open_session
from tenon.config.flags import TAKE_A_PROMPT, Invocation
from tenon.core.errors import UsageError
from tenon.core.messages import Attachment, UserPart
from tenon.engine import Session
from tenon.frontends.cli.output import Printer
from tenon.frontends.cli.stdin import read_piped
from tenon.frontends.common.signals import on_stop_signal


def main(invocation: Invocation) -> int:
    if invocation.subcommand == "resume" and invocation.options.resume is None:
        invocation = replace(invocation, options=replace(invocation.options, latest=True))
    is_prompt = invocation.subcommand in TAKE_A_PROMPT
    out = sys.stdout
    with redirect_stdout(sys.stderr):  # a plugin's print must not end up in the answer
        return asyncio.run((_run_prompt if is_prompt else _run_subcommand)(invocation, out))


async def _run_prompt(invocation: Invocation, out: TextIO) -> int:
    session = open_session(invocation.options, one_prompt=True)
    try:
        typed = " ".join(word for word in invocation.args if word != "-")
        going_on = None if invocation.args else command_that_goes_on(session)
        piped = await read_piped(wait=invocation.wait_for_stdin or not (typed or going_on) or "-" in invocation.args)
        if going_on and not piped.strip():
            typed = going_on
            restore_flags(session)
        if session.log.head and not (typed + piped).strip():
            raise UsageError("nothing was interrupted in this conversation; give a prompt to go on with")
        if not (typed + piped).strip():
            raise UsageError('there is no prompt; give one, as in `tenon run "fix the failing test"`, or pipe it in')
        if typed and piped.strip():
            parts = [Attachment("piped input", piped)]
        else:
            parts = []
        keep_flags(session)
        printer = Printer(session, invocation, out, subcommand=False)
        return await _drive(session, printer, typed or piped, parts, typed=bool(typed))
    finally:
        await session.close()


async def _run_subcommand(invocation: Invocation, out: TextIO) -> int:
    from tenon.core.arguments.handlers import line_from_shell

    name = invocation.subcommand or ""
    session = open_session(invocation.options, interactive=os.isatty(0) and os.isatty(2))
    try:
        command = session.registry.require_command(name)
        if invocation.help:
            print(f"usage: tenon {name} {command.usage}\n\n{command.help}", file=out)
            return 0
        printer = Printer(session, invocation, out, subcommand=True)
        return await _drive(session, printer, f"/{name} {line_from_shell(command.handler, invocation.args)}")
    finally:
        await session.close()


async def _drive(
    session: Session, printer: Printer, text: str, parts: Sequence[UserPart] = (), *, typed: bool = True
) -> int:
    session.subscribe(printer)
    await session.start()
    on_stop_signal(session.interrupt)
    result = await session.prompt(text, parts, typed=typed)
    if printer.failure:
        raise printer.failure
    return result.exit_code
