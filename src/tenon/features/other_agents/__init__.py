"""Other agents' settings: their `env`, a word about what Tenon ignores, their users' habits, and `tenon import`.

Their restrictions do not depend on this feature: `tenon.compat.settings` adds them before any feature loads.
"""

import os
from typing import Annotated

from msgspec import Struct

from tenon.compat.settings import READ_ONLY_VARIABLE, settings_files
from tenon.core.arguments import Positional
from tenon.core.errors import UsageError
from tenon.engine import Draft, Extension, Session
from tenon.engine.commands import Output, split_command


class ImportArgs(Struct, frozen=True):
    agents: Annotated[list[str], Positional("AGENT")] = []
    yes: bool = False


class _Checked:
    done = False


def setup(api: Extension) -> None:
    api.on_start(_export_variables)
    api.on_prompt(_name_ignored_keys)
    api.on_unknown_command(_name_our_spelling)
    api.command(
        "import",
        "Copy the MCP servers, permissions and model that you set up for other agents",
        _import,
        group="settings",
        subcommand=True,
        private=True,
    )
    for name in os.environ:
        if name.startswith("AIRA_") and name != READ_ONLY_VARIABLE:
            from tenon.compat.habits import habits

            api.warn(f"Tenon does not read {name}: {habits().variables.get(name, '`/config` lists its settings')}")


async def _name_our_spelling(session: Session) -> None:
    from tenon.compat.habits import habits

    name, _ = split_command(session.current_turn.text) or ("", "")
    advice = habits().commands.get(name.lower())
    if advice:
        raise UsageError(f"there is no command /{name}: {advice}")


async def _import(session: Session, args: ImportArgs) -> Output:
    from tenon.features.other_agents.importing import import_settings

    return await import_settings(session, args.agents, accepted=args.yes)


async def _export_variables(session: Session) -> None:
    files = settings_files(session.config)
    if files:
        from tenon.compat.settings.translate import variables

        session.workspace.shell.variables |= variables(files)


async def _name_ignored_keys(session: Session, _draft: Draft) -> None:
    checked = session.top.state(_Checked)
    if checked.done:
        return
    checked.done = True
    for file in settings_files(session.config):
        if file.may_widen:
            from tenon.compat.ignored import name_once
            from tenon.compat.settings.translate import ignored_keys

            name_once(session, file.path, ignored_keys(session.config, file))
