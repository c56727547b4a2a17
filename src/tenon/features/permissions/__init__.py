"""The user's controls on the gate: the mode, the rules, per-model confirmation and project trust."""

import os
from pathlib import Path

from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.engine import Draft, Extension, Session
from tenon.engine.commands import Output
from tenon.features.permissions.arguments import ConfirmArgs, ModeArgs, PermissionsArgs, TrustArgs, YoloArgs
from tenon.policy.trust import needs_trust


class _Told:
    untrusted = False


class AddedFolders(Struct, frozen=True):
    add_dirs: list[str] = []
    """Both read roots and write roots, besides those that are configured."""


def setup(api: Extension) -> None:
    api.flag("--add-dir", "let it also work in this folder", metavar="FOLDER", key="add_dirs", repeat=True)
    _add_folders(api)
    api.command("mode", "Show or set how much runs without asking", _mode, anytime=True, group="daily")
    api.command("yolo", "Switch approvals off, or on again", _yolo, anytime=True, group="permissions")
    api.command(
        "confirm",
        "Require approvals for a model, whatever the mode",
        _confirm,
        complete=lambda session: sorted(session.gate.confirm),
        anytime=True,
        group="permissions",
    )
    api.command(
        "permissions",
        "List, add or remove rules, or ask how a command would be judged",
        _permissions,
        anytime=True,
        group="permissions",
    )
    api.command(
        "trust",
        "Trust this project's configuration, or list or revoke trust",
        _trust,
        group="permissions",
        subcommand=True,
    )
    api.on_start(_start)
    api.on_prompt(_mention_untrusted)
    api.on_unknown_command(_mention_untrusted_commands)


def _add_folders(api: Extension) -> None:
    folders = api.settings(AddedFolders).add_dirs
    for folder in folders:
        if not os.path.isdir(api.config.root / os.path.expanduser(folder)):
            raise UsageError(f"--add-dir: {folder} is not a folder; make it first, or check the spelling")
    if folders:
        api.config.supplement(Path("--add-dir"), {"read_roots": folders, "write_roots": folders})
        api.context(_name_folders)


async def _name_folders(session: Session) -> str:
    return f"You may also work in: {', '.join(session.config.read(AddedFolders).add_dirs)}"


async def _start(session: Session) -> None:
    book = session.gate.book
    book.report_unknown_tools(session.registry.tools)
    for problem in book.problems:
        session.notify(problem, "warning")


async def _mention_untrusted(session: Session, _draft: Draft) -> None:
    told = session.state(_Told)
    if not (told.untrusted or session.parent or session.config.trusted):
        told.untrusted = True
        if needs_trust(session.root, session.home):
            from tenon.project.trusting import mention_untrusted

            mention_untrusted(session)


async def _mention_untrusted_commands(session: Session) -> None:
    from tenon.project.trusting import mention_untrusted

    mention_untrusted(session, "commands", "skills", "plugins")


async def _mode(session: Session, args: ModeArgs) -> Output:
    from tenon.features.permissions.modes import choose_mode, mode

    if args.choose:
        return await choose_mode(session)
    return await mode(session, args.name)


async def _yolo(session: Session, args: YoloArgs) -> Output:
    from tenon.features.permissions.modes import yolo

    return await yolo(session, args.state)


async def _confirm(session: Session, args: ConfirmArgs) -> Output:
    from tenon.features.permissions.confirm import confirm

    return confirm(session, [word for word in (args.first, args.second) if word])


async def _permissions(session: Session, args: PermissionsArgs) -> Output:
    from tenon.features.permissions.rules import permissions

    return await permissions(session, args)


async def _trust(session: Session, args: TrustArgs) -> Output:
    from tenon.features.permissions.trust import trust

    return await trust(session, args)
