"""Running one task."""

import time
from pathlib import Path

from msgspec.structs import replace

from tenon.agents.copies import changes_of, child_in_copy
from tenon.core.errors import TenonError
from tenon.core.events import Event, Notice, Progress
from tenon.core.receipt import Requirement
from tenon.engine import Session
from tenon.engine.channel import Channel
from tenon.engine.role import Role
from tenon.evidence import VerifySettings
from tenon.evidence.observer import observer_of
from tenon.features.batch.patches import patch_of
from tenon.features.batch.results import Line
from tenon.features.batch.tasks import Task
from tenon.workspace.copies.relocation import moved


async def run_task(parent: Session, task: Task, stand_in: Path | None = None) -> Line:
    """Its failure is in the line. `stand_in` holds the files of the task's folder, on a machine that lacks it."""
    began = time.monotonic()
    line = Line(id=task.id, digest=task.digest, status="error")

    def pass_on(event: Event) -> None:
        if (isinstance(event, Notice) and event.level != "info") or isinstance(event, Progress):
            parent.channel.emit(event)

    (channel := Channel(interactive=False)).subscribe(pass_on)
    role = Role(task.id, denied=frozenset(["ask_user", "remember"]))
    try:
        async with child_in_copy(
            parent, role, source=stand_in or task.source, model=task.model, channel=channel
        ) as own:

            def here(text: str) -> str:
                if isinstance(task.source, Path):
                    return moved(text, task.source, own.root)
                return text

            own.config.set("verify", here(task.verify or parent.settings.verify_command))
            result = await own.prompt(here(task.prompt), typed=False)
            line = replace(line, model=own.model_name, usage=result.usage, receipt=result.receipt, text=result.text)
            patch, left_out = await patch_of(observer_of(own).snapshots, await changes_of(own))
            line = replace(line, status=result.status, error=result.error, patch=patch, left_out=left_out)
            line = _held_to(line, parent.config.read(VerifySettings).require)
    except (TenonError, OSError) as error:
        line = replace(line, status="error", error=parent.masked(str(error)))
    return replace(line, seconds=round(time.monotonic() - began, 2))


def _held_to(line: Line, required: Requirement | None) -> Line:
    """A task that ended well still fails if its verdict is less than `--require` asks."""
    if not (required and line.receipt and line.status == "done") or line.receipt.meets(required):
        return line
    return replace(line, status="failed", error=f"the verdict is {line.receipt.verdict}, and {required} is required")
