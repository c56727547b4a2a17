"""Pipelines: stages of agents and checks, written as TOML. The built-in ones are the files beside this.

definition  reads and checks a pipeline's file
shapes      what a stage must hand on
templates   puts results into prompts, commands and the report
progress    the log entries that a resume reads
stages      runs one stage
run         runs them in order, and resumes
commands    the slash commands
clone       fetches the page for `/clone`
"""

from typing import Annotated

from msgspec import Struct

from tenon.agents.resuming import offer_to_resume
from tenon.core.arguments import Flag, FreeText
from tenon.engine import Draft, Extension, Session
from tenon.engine.commands import Handler, Output, split_command
from tenon.features.pipelines.settings import PipelineSettings

AFTER = ("autonomy", "router")
"""`--best` has the first claim on a prompt, and the router picks the model that the stages inherit."""


class RunPipeline(Struct, frozen=True):
    name: str = ""
    input: Annotated[str, FreeText()] = ""


class ResumePipeline(Struct, frozen=True, tag="resume"):
    pass


class CloneArgs(Struct, frozen=True):
    url: str
    name: Annotated[str, Flag("DIR")] = ""


def setup(api: Extension) -> None:
    api.flag("--multi-agent", "split the task among specialists")
    api.settings(PipelineSettings)
    api.command(
        "pipeline",
        "List the pipelines, run one, or resume the one that stopped",
        _pipeline,
        complete=_names,
        group="agents",
    )
    api.command(
        "multi",
        "Plan a task, give its parts to specialists, merge and verify",
        _runs("multi"),
        usage="TASK",
        group="agents",
    )
    api.command("multiyolo", "Run /multi with no approvals", _multi_with_no_approvals, usage="TASK", group="agents")
    api.command(
        "build",
        "Build something new from a tree of components, then run it",
        _runs("build"),
        usage="DESCRIPTION",
        aliases=("forge",),
        group="agents",
    )
    api.command(
        "audit", "Audit the code for security, changing nothing", _runs("audit"), usage="[SCOPE]", group="agents"
    )
    api.command(
        "refactor", "Refactor by a plan, with tests before and after", _runs("refactor"), usage="GOAL", group="agents"
    )
    api.command("test-gen", "Design, write and run new tests", _runs("test-gen"), usage="[TARGET]", group="agents")
    api.command("clone", "Rebuild a web page's structure and styling as a local project", _clone, group="agents")
    api.on_prompt(_on_prompt)
    offer_to_resume(api, _resume)


def _runs(name: str) -> Handler:
    """A command for one pipeline. It takes plain text, because the pipeline's file declares the flags."""

    async def run(session: Session, args: str) -> Output:
        from tenon.features.pipelines.commands import start

        await start(session, name, args)
        return None

    return run


async def _on_prompt(session: Session, draft: Draft) -> None:
    """`--multi-agent` takes the user's own prompts, and not those that a command or an agent writes."""
    own = session.turn and not (session.parent or draft.steer or split_command(session.turn.text))
    if not (own and session.config.read(PipelineSettings).multi_agent):
        return
    if draft.run:
        session.notify("--multi-agent is passed over, since --best or a plugin has taken this prompt", "warning")
    else:
        from tenon.features.pipelines.commands import as_multi

        draft.run = as_multi(session)


async def _pipeline(session: Session, args: RunPipeline | ResumePipeline) -> Output:
    from tenon.features.pipelines import commands

    if isinstance(args, ResumePipeline):
        await commands.resume(session)
    elif args.name:
        await commands.start(session, args.name.lower(), args.input)
    else:
        return commands.list_pipelines(session)
    return None


def _resume(session: Session, turn: int) -> str | None:
    from tenon.features.pipelines.progress import was_stopped_in

    return "/pipeline resume" if was_stopped_in(session.log, turn) else None


def _names(session: Session) -> list[str]:
    from tenon.features.pipelines import definition

    return list(definition.files(session.config))


async def _multi_with_no_approvals(session: Session, text: str) -> None:
    from tenon.features.pipelines.commands import multiyolo

    await multiyolo(session, text)


async def _clone(session: Session, args: CloneArgs) -> None:
    from tenon.features.pipelines.clone import clone

    await clone(session, args.url, args.name)
