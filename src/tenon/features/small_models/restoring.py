"""Putting the files back when no attempt has worked."""

from pathlib import Path

from tenon.core.effects import Write
from tenon.core.errors import ToolError
from tenon.core.text import name_some
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.features.small_models.job import Assignment


async def put_back(session: Session, job: Assignment) -> None:
    """A file that someone else has changed meanwhile stays as it is, and a TenonError names it."""
    places = {path: session.workspace.resolve(path) for path in job.changed}
    if not places:
        return
    action = Action(session, "put back", name_some(list(places)), [*map(Write, places.values())], asked_by="user")

    async def work() -> Outcome:
        for path, place in places.items():
            _restore(action, job, path, place)
        left = [path for path in places if path in job.disturbed]
        if left:
            raise ToolError(f"someone else changed {name_some(left)} meanwhile")
        return Outcome("", summary="as they were")

    await perform(action, work)


def _restore(action: Action, job: Assignment, path: str, place: Path) -> None:
    file = action.read(place)
    if path in job.disturbed or action.session.masked(file.text) != job.written[path]:
        job.disturbed.add(path)
        return
    original = job.original_bytes[path]
    if original is None:
        action.remove(place, holding=file.data)
    else:
        action.write(place, original, replacing=file.data)
    job.written[path] = job.versions[path][0]
