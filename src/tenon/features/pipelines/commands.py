"""Starting, listing and resuming pipelines."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from msgspec import defstruct
from msgspec.structs import asdict

from tenon.agents.takeover import answering, conclude, take_turn
from tenon.compat.documents import shown
from tenon.core.arguments import Flag, FreeText
from tenon.core.arguments.forms import forms_of
from tenon.core.arguments.parser import parse
from tenon.core.details import Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.messages import User, UserPart, note
from tenon.engine import Session
from tenon.features.pipelines import definition
from tenon.features.pipelines.definition import Pipeline
from tenon.features.pipelines.progress import Resumed, Started, unfinished
from tenon.features.pipelines.run import agents_for, run
from tenon.project.trusting import mention_untrusted


async def start(session: Session, name: str, args: str) -> None:
    """With no input, a pipeline that needs one goes on where it stopped."""
    found = definition.find(session.config, name)
    text, options = _read_options(name, found, args)
    if not text and found.input is None:
        stopped = unfinished(session.log)
        if stopped and stopped.entry.name == name:
            await resume(session)
            return
        raise UsageError(f"say what {name} should work on, after its name")
    agents_for(session, name, found)
    await take_turn(session, text or found.input or name, partial(begin, session, name, found, options))


def _read_options(name: str, pipeline: Pipeline, typed: str) -> tuple[str, dict[str, str]]:
    """The input, and the options that the pipeline's file declares and the user gave."""
    fields = {option.replace("-", "_"): option for option in pipeline.options}
    declared: list[tuple[str, Any, Any]] = [("input", Annotated[str, FreeText(flags_after=True)], "")]
    for field, option in fields.items():
        declared.append((field, Annotated[str | None, Flag(aliases=(f"--{option}",))], None))
    given = asdict(parse(f"/pipeline {name}", forms_of(defstruct("Options", declared)), typed))
    return given["input"], {option: given[field] for field, option in fields.items() if given[field] is not None}


async def multiyolo(session: Session, args: str) -> None:
    """A mode that the user picks during the run stays."""
    before = session.gate.mode
    session.gate.mode = "yolo"
    session.refresh()
    try:
        await start(session, "multi", args)
    finally:
        if session.gate.mode == "yolo":
            session.gate.mode = before


def as_multi(session: Session) -> Callable[[Session, User], Awaitable[str]]:
    found = definition.find(session.config, "multi")
    agents_for(session, "multi", found)
    return answering(partial(begin, session, "multi", found, {}))


async def begin(
    session: Session, name: str, found: Pipeline, options: dict[str, str], text: str, parts: list[UserPart]
) -> Shown:
    started = session.log.record(Started(name, {**options, "input": text}, parts))
    return await run(session, found, started.entry, started.seq)


async def resume(session: Session) -> None:
    stopped = unfinished(session.log)
    if not stopped:
        raise UsageError("no pipeline is unfinished in this conversation; with `tenon run`, add --continue")
    found = definition.find(session.config, stopped.entry.name)
    session.current_turn.begin()
    session.log.append(Resumed())
    session.history.add(note(f"The user resumed the {stopped.entry.name} pipeline."))
    session.current_turn.answer = conclude(session, await run(session, found, stopped.entry, stopped.seq))


def list_pipelines(session: Session) -> Shown:
    mention_untrusted(session, "pipelines")
    rows = []
    for name, path in definition.files(session.config).items():
        try:
            found = definition.load(path)
        except UsageError as error:
            session.notify(str(error), "warning")
            continue
        if path.parent == definition.BUILT_IN:
            source = "built in"
        else:
            source = shown(path, session.root)
        rows.append([name, " → ".join(found.stages), found.description, source])
    columns = ["name", "stages", "description", "source"]
    stopped = unfinished(session.log)
    if stopped:
        title = f"{stopped.entry.name} is unfinished: /pipeline resume"
    else:
        title = ""
    return Shown(Table(columns, rows, title), [dict(zip(columns, row, strict=True)) for row in rows])
