"""Running a pipeline's stages in order, from the first that has handed nothing on."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from tenon.agents.catalog import Agent, find_agent
from tenon.agents.takeover import verify_if_due
from tenon.core.details import Markdown
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.engine import Session, Stopped
from tenon.evidence.records import Observed
from tenon.evidence.undone import undone_spans
from tenon.features.pipelines.definition import Pipeline
from tenon.features.pipelines.progress import Ended, Resumed, StageResult, Started
from tenon.features.pipelines.settings import PipelineSettings
from tenon.features.pipelines.shapes import ShapeError
from tenon.features.pipelines.stages import StageRun
from tenon.features.pipelines.templates import as_report
from tenon.project.facts import FactSettings, proofs
from tenon.project.facts.survey import survey
from tenon.store.log import Log

USUAL_ROLES = ("frontend", "backend", "data", "tests", "docs")


def agents_for(session: Session, name: str, pipeline: Pipeline) -> dict[str, Agent]:
    """Each stage's agent. Raises UsageError for a pipeline that could not get to its end."""
    agents = {key: find_agent(session, stage.agent) for key, stage in pipeline.stages.items()}
    if pipeline.read_only:
        agents = {key: replace(agent, mode="plan") for key, agent in agents.items()}
    if session.gate.mode == "plan" and any(agent.writes for agent in agents.values()):
        raise Stopped("blocked", f"{name} changes files, which plan mode refuses; switch with /mode or --mode")
    session.model  # noqa: B018 - with no model, nothing should start
    for model in filter(None, (stage.model for stage in pipeline.stages.values())):
        session.host.model(model)
    return agents


async def run(session: Session, pipeline: Pipeline, started: Started, since: int) -> Shown:
    """`since` is the `seq` of `started`."""
    agents = agents_for(session, started.name, pipeline)
    name = ""
    finished = list(_standing_results(session.log, since))
    results = {each.stage: each.result for each in finished if each.item is None}
    roles = ", ".join(dict.fromkeys([*_configured_roles(session), *USUAL_ROLES]))
    values: dict[str, Any] = {**pipeline.options, **started.values, **results, "roles": roles}
    try:
        for number, (name, stage) in enumerate(pipeline.stages.items(), 1):
            if name in results:
                continue
            session.notify(f"{started.name} {number}/{len(pipeline.stages)}: {name}")
            values["verify"] = _test_command(session)
            done_items = {each.item: each.result for each in finished if each.stage == name and each.item is not None}
            try:
                result = await StageRun(session, name, stage, agents[name], values, started.parts).result(done_items)
            except ShapeError as error:
                raise UsageError(f"{name}: {error}") from None
            values[name] = result
            session.log.append(StageResult(name, values[name]))
    except BaseException:
        session.notify(
            f"{started.name} stopped at {name}; `/pipeline resume` goes on from there (add --continue to `tenon run`)"
        )
        session.tell(f"Tenon gave that request to its {started.name} pipeline, which stopped at the stage {name}.")
        raise
    session.log.append(Ended())
    if not pipeline.read_only and pipeline.stages[name].commands[:1] != ["{verify}"]:
        await verify_if_due(session)
    report = as_report(pipeline.report or f"{{{name}}}", values) or f"{started.name} is done."
    return Shown(Markdown(report), {stage: values[stage] for stage in pipeline.stages})


def _standing_results(log: Log, since: int) -> Iterator[StageResult]:
    """The results so far, without those that followed work which undo has taken back."""
    undone = undone_spans(log)
    is_taken_back = False
    for _, _, entry in log.read(Resumed, Observed, StageResult, after=since):
        if isinstance(entry, Observed):
            is_taken_back |= entry.span in undone
        elif isinstance(entry, Resumed):
            is_taken_back = False
        elif isinstance(entry, StageResult) and not is_taken_back:
            yield entry


def _configured_roles(session: Session) -> list[str]:
    """A model that cannot be opened is named before anything is spent. It stops nothing: its role may not come up."""
    roles = session.config.read(PipelineSettings).roles
    for role, model in roles.items():
        try:
            session.host.model(model)
        except UsageError as error:
            session.notify(f"[roles] {role}: {error}", "warning")
    return list(roles)


def _test_command(session: Session) -> str:
    """The user's verify command, or the project's tests as they are now."""
    own = session.settings.verify_command
    if own:
        return own
    return survey(session.root, session.config.read(FactSettings), proofs(session)).commands.get("test", "")
