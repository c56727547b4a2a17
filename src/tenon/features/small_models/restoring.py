"""Putting the files back when no attempt has worked."""

from pathlib import Path

from tenon.core.effects import Write
from tenon.core.errors import ToolError
from tenon.core.text import name_some
from tenon.core.tools import Outcome
from tenon.engine import Action, Session, perform
from tenon.features.small_models.job import Assignment


async def put_back(session: Session, job: Assignment) -> None:
    """A file that someone else has changed meanwhile stops it. Raises TenonError."""
    places = {path: session.workspace.resolve(path) for path in job.changed}
    if not places:
        return
    action = Action(session, "put back", name_some(list(places)), [*map(Write, places.values())], asked_by="user")

    async def work() -> Outcome:
        for path, place in places.items():
            _restore(action, job, path, place)
        return Outcome("", summary="as they were")

    await perform(action, work)


def _restore(action: Action, job: Assignment, path: str, place: Path) -> None:
    file = action.read(place)
    if action.session.masked(file.text) != job.files[path]:
        raise ToolError(f"{path} was changed meanwhile")
    original = job.original_bytes[path]
    if original is None:
        action.remove(place, holding=file.data)
    else:
        action.write(place, original, replacing=file.data)
    job.versions[path].append(job.versions[path][0])
