"""`write` and `edit`. A change is planned for the preview, and again after approval, from the file as it is then."""

import asyncio
import os
from pathlib import Path

from msgspec import Struct

from tenon.core.details import Diff
from tenon.core.effects import Effect, Read, Write
from tenon.core.errors import ToolError
from tenon.core.secrets import Secrets
from tenon.core.text import plural, well_formed
from tenon.core.tools import Outcome
from tenon.engine import Action, Session
from tenon.features.files.arguments import EditArgs, WriteArgs
from tenon.features.files.seen import Knowledge, knowledge, note_written
from tenon.features.files.syntax import syntax_note
from tenon.workspace.edits import EditError, Match, apply_edits, line_list
from tenon.workspace.line_numbers import plain_content
from tenon.workspace.linediff import bounded_diff, unified_diff
from tenon.workspace.notebook import Notebook, is_notebook
from tenon.workspace.textfile import Edit, TextFile

_WHY_NOT_REPLACED = {
    "never": "exists, and you have not read it. Read it first",
    "outdated": "has changed since you read it. Read it again",
    "part": "has parts that you have not read. Read the rest",
}


class Target(Struct, frozen=True):
    """A file as it is now. If it does not exist, `file` is empty."""

    path: Path
    name: str
    exists: bool
    file: TextFile
    known: Knowledge


class Change(Struct, frozen=True):
    after: TextFile
    diff: str
    report: str


def declare(args: WriteArgs | EditArgs, action: Action) -> list[Effect]:
    session = action.session
    path = session.workspace.resolve(args.path)
    # A failed edit quotes the file, so to try one is to read it.
    readable = session.gate.may_read(path)
    reads: list[Effect] = [Read(path)] if isinstance(args, EditArgs) and not readable else []
    try:
        diff = _plan(args, _target(args, session), session.host.secrets).diff
    except ToolError:
        if readable and session.channel.interactive and session.gate.mode != "plan":
            raise  # Nobody should be asked to approve a change that cannot be made.
        diff = ""
    return [*reads, Write(path, bounded_diff(diff))]


async def carry_out(args: WriteArgs | EditArgs, action: Action) -> Outcome:
    session = action.session
    target = _target(args, session)
    change = await asyncio.to_thread(_plan, args, target, session.host.secrets)
    before = target.file
    after = change.after
    if target.exists and after.data == before.data:
        return Outcome(f"{target.name} is unchanged: the new text is the same as the old.", summary="unchanged")
    action.write(target.path, after.data, replacing=before.data if target.exists else None)

    # Editing teaches the model nothing about the rest of a file, so a later `write` still has to read it first.
    whole = isinstance(args, WriteArgs) or target.known == "whole"
    if whole or target.known == "part":
        note_written(session, target.path, after.data, whole=whole)
    body = "\n" + change.diff.partition("\n@@")[2]
    added = body.count("\n+")
    removed = body.count("\n-")
    if target.exists:
        summary = f"+{added} −{removed}"
    else:
        summary = f"created, {plural(added, 'line')}"
    problem = await asyncio.to_thread(syntax_note, target.name, before.text if target.exists else None, after.text)
    return Outcome(change.report + problem, summary=summary, detail=Diff(bounded_diff(change.diff), target.name))


def _target(args: WriteArgs | EditArgs, session: Session) -> Target:
    files = session.workspace.files
    path = session.workspace.resolve(args.path)
    if args.path.endswith("/"):
        raise ToolError(f"{args.path} names a folder. Give the file's own path.")
    creates = isinstance(args, WriteArgs) or not any(edit.old for edit in args.edits[:1])
    if creates and not os.path.exists(path):
        return Target(path, files.name(path), False, files.parse(path, b""), "whole")
    file = files.load(path)
    return Target(path, files.name(path), True, file, knowledge(session, path, file.data))


def _plan(args: WriteArgs | EditArgs, target: Target, secrets: Secrets) -> Change:
    """The model saw masks in place of the file's secrets, so each of those stands for its value here."""
    args = secrets.unmask(args, file=target.file.text)
    if isinstance(args, WriteArgs):
        return _rewrite(well_formed(args.content), target)
    return _edit(args.edits, target)


def _rewrite(content: str, target: Target) -> Change:
    before = target.file
    name = target.name
    if target.known != "whole" and before.text not in ("", content):
        raise ToolError(f"Not written: {name} {_WHY_NOT_REPLACED[target.known]}, or use edit.")
    after = before.rewritten(plain_content(content, name, before.text))
    if is_notebook(target.path) and not Notebook.of(after) and (not before.text or Notebook.of(before)):
        raise ToolError(f"Not written: {name} must be a notebook's JSON, with `cells`. To change a cell, use edit.")
    diff = unified_diff(name, before.text if target.exists else None, after.text)
    return Change(after, diff, f"{'Replaced' if target.exists else 'Created'} {name}.")


def _edit(edits: list[Edit], target: Target) -> Change:
    """Edits apply to the file as it is now, so whatever a person, a formatter or `sed` did elsewhere in it stays."""
    name = target.name
    outdated = target.known == "outdated"
    if not edits:
        raise ToolError("`edits` is empty. Give at least one {old, new}.")
    if outdated and any(edit.line or edit.all for edit in edits):
        raise ToolError(
            f"Not edited: {name} has changed since you read it, so `line` or `all` could hit text that you have not "
            "seen. Read it again, or quote text that is unique."
        )
    try:
        after, diff, found = _apply(edits, target)
    except EditError as error:
        if len(edits) > 1:
            which = f"edit {error.index + 1} of {len(edits)} failed, so none was made: "
        else:
            which = ""
        since = ", which has changed since you read it" if outdated else ""
        raise ToolError(f"Cannot edit {name}{since}: {which}{error}") from None

    matches = [match for some in found for match in some]
    report = f"Edited {name}: {plural(len(matches), 'replacement')} at {line_list(sorted(m.line for m in matches))}."
    loose = [match.line for match in matches if match.loose]
    if loose:
        report += (
            f" At {line_list(loose)}, `old` matched only apart from whitespace; `new` took the file's indentation."
        )
    if outdated:
        report += " The file also has changes that you have not read; they were kept."
    return Change(after, diff, report)


def _apply(edits: list[Edit], target: Target) -> tuple[TextFile, str, list[list[Match]]]:
    """In a notebook the quotes are of the cells as `read` shows them, or else of the JSON."""
    before = target.file
    notebook = Notebook.of(before) if is_notebook(target.path) else None
    if notebook is None:
        after, found = apply_edits(before, edits)
        return after, unified_diff(target.name, before.text if target.exists else None, after.text), found
    try:
        edited, found = apply_edits(notebook, edits)
        after = edited.file
    except EditError:
        if any(edit.old in notebook.text or edit.old not in before.text for edit in edits):
            raise
        after, found = apply_edits(before, edits)
        if not Notebook.of(after):
            raise EditError("the result would not be a valid notebook.") from None
    return after, unified_diff(target.name, before.text, after.text), found
