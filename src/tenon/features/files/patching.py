"""`apply_patch`. Every file's change is worked out before any is made."""

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from tenon.core.effects import Effect, Read, Write
from tenon.core.errors import ToolError
from tenon.core.text import well_formed
from tenon.core.tools import Outcome
from tenon.engine import Action, Session
from tenon.features.files.arguments import PatchArgs
from tenon.features.files.seen import Knowledge, knowledge, note_written
from tenon.features.files.syntax import syntax_note
from tenon.project.rewrites import Rewrite, rewrite_files
from tenon.workspace.line_numbers import plain_content
from tenon.workspace.patches import FilePatch, read_patch, splices_of


def declare(args: PatchArgs, action: Action) -> list[Effect]:
    session = action.session
    patches = read_patch(args.input)
    paths = [session.workspace.resolve(name) for patch in patches for name in (patch.path, patch.move_to) if name]
    unreadable = [path for path in paths if os.path.lexists(path) and not session.gate.may_read(path)]
    if unreadable:  # a failure quotes the file, so nothing is tried before the gate has ruled
        return [*map(Read, unreadable), *map(Write, paths)]
    return [effect for rewrite in _plan(args, session) for effect in rewrite.effects]


async def carry_out(args: PatchArgs, action: Action) -> Outcome:
    session = action.session
    rewrites = _plan(args, session)
    known = [knowledge(session, each.path, each.before.data) if each.before else "whole" for each in rewrites]
    outcome = rewrite_files(action, rewrites)
    notes = ""
    for rewrite, knew in zip(rewrites, known, strict=True):
        if rewrite.after is None:
            continue
        if knew in ("whole", "part"):
            note_written(session, rewrite.moved_to or rewrite.path, rewrite.after.data, whole=knew == "whole")
        elif knew == "outdated":
            notes += f"\n{rewrite.name} also has changes that you have not read; they were kept."
        old = rewrite.before.text if rewrite.before else None
        notes += await asyncio.to_thread(syntax_note, rewrite.new_name or rewrite.name, old, rewrite.after.text)
    return replace(outcome, text=outcome.text + notes)


def _plan(args: PatchArgs, session: Session) -> list[Rewrite]:
    patches = read_patch(well_formed(args.input))
    rewrites: dict[str, Rewrite] = {}
    for patch in patches:
        path = session.workspace.resolve(patch.path)
        earlier = rewrites.get(os.path.realpath(path))
        try:
            rewrites[os.path.realpath(path)] = _rewrite(patch, path, earlier, session)
        except ToolError as error:
            raise ToolError(f"No file was changed. {session.workspace.files.name(path)}: {error}") from None
    return list(rewrites.values())


def _rewrite(patch: FilePatch, path: Path, earlier: Rewrite | None, session: Session) -> Rewrite:
    """`earlier` is what this patch has done to the same file so far."""
    files = session.workspace.files
    exists = patch.kind != "Add" or os.path.exists(path)
    on_disk = files.load(path) if exists and not earlier else None
    rewrite = earlier or Rewrite(path, files.name(path), on_disk, on_disk)
    if rewrite.moved_to or ((patch.kind == "Delete" or patch.move_to) and path.is_symlink()):
        raise ToolError("it is a link, or was moved earlier in this patch. Use the shell, or another patch.")
    if on_disk:
        _require_knowledge(patch, knowledge(session, path, on_disk.data), on_disk.text)
    if patch.kind == "Delete":
        return replace(rewrite, after=None)
    file = rewrite.after or rewrite.before or files.parse(path, b"")
    patch = session.host.secrets.unmask(patch, file=file.text)
    if patch.kind == "Add":
        return replace(rewrite, after=file.rewritten(plain_content(patch.content, rewrite.name, file.text)))
    rewrite = replace(rewrite, after=file.spliced(splices_of(file.text, patch.hunks)))
    if not patch.move_to:
        return rewrite
    destination = session.workspace.resolve(patch.move_to)
    if os.path.lexists(destination):
        raise ToolError(f"it cannot move to {files.name(destination)}, which exists.")
    return replace(rewrite, moved_to=destination, new_name=files.name(destination))


def _require_knowledge(patch: FilePatch, known: Knowledge, text: str) -> None:
    if patch.kind == "Add" and text and known != "whole":
        raise ToolError("it exists, and you have not read all of it as it is now. Read it, or use Update File.")
    if patch.kind == "Delete" and known == "outdated":
        raise ToolError("it has changed since you read it. Read it again.")
