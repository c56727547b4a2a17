"""The tools `read`, `write`, `edit` and `apply_patch`. Their work is loaded on first use."""

from collections.abc import Sequence

from tenon.core.effects import Effect, Read
from tenon.core.tools import Outcome
from tenon.engine import Action, Extension, Session
from tenon.features.files.arguments import EditArgs, PatchArgs, ReadArgs, WriteArgs


def setup(api: Extension) -> None:
    api.tool(
        read,
        effects=lambda args, action: [Read(action.session.workspace.resolve(args.path))],
        core=True,
        concurrency="with_reads",
    )
    api.tool(write, effects=_writes, core=True)
    api.tool(edit, effects=_writes, core=True)
    api.tool(apply_patch, effects=_patches, listed=False)
    api.on_start(tidy)


def _writes(args: WriteArgs | EditArgs, action: Action) -> Sequence[Effect]:
    from tenon.features.files.changes import declare

    return declare(args, action)


def _patches(args: PatchArgs, action: Action) -> Sequence[Effect]:
    from tenon.features.files.patching import declare

    return declare(args, action)


async def tidy(session: Session) -> None:
    session.workspace.files.tidy()


async def read(args: ReadArgs, action: Action) -> Outcome:
    """Read a text file, image, notebook or folder. offset: first line, from 1. limit: lines.

    Each line follows its number and a tab, which are not in the file.
    """
    from tenon.workspace.reading import view_path

    session = action.session
    path = session.workspace.resolve(args.path)
    limit = args.limit if args.limit and args.limit > 0 else None
    view = await view_path(session.workspace.files, path, args.offset, limit, session.result_limit, numbers=True)
    if view.seen:
        session.log.append(view.seen)
    return Outcome(view.text, summary=view.summary, images=view.images)


async def write(args: WriteArgs, action: Action) -> Outcome:
    """Create a file, or replace one that you have read."""
    from tenon.features.files.changes import carry_out

    return await carry_out(args, action)


async def edit(args: EditArgs, action: Action) -> Outcome:
    """Replace exact text in a file; all edits or none. old must be unique unless line (its start) or all is set."""
    from tenon.features.files.changes import carry_out

    return await carry_out(args, action)


async def apply_patch(args: PatchArgs, action: Action) -> Outcome:
    """Change files with a patch; all of it or none. input is:

    *** Begin Patch
    *** Update File: PATH
    @@ optional line above, such as the def
     context
    -removed
    +added
    *** Add File: PATH
    +content
    *** Delete File: PATH
    *** End Patch

    `*** Move to: PATH` may follow an Update File line.
    """
    from tenon.features.files.patching import carry_out

    return await carry_out(args, action)
