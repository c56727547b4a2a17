"""Running one stage: an agent, one agent for each item of a list, or a check with its repairs."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from tenon.agents.catalog import Agent, AgentOutcome, run_agent
from tenon.agents.children import in_parallel
from tenon.core.errors import TenonError
from tenon.core.messages import Attachment, User, UserPart
from tenon.core.replies import json_in
from tenon.core.text import one_line, plural
from tenon.engine import Session, Stopped
from tenon.evidence.verify import run_verify
from tenon.evidence.work import work_of
from tenon.features.pipelines.definition import Stage
from tenon.features.pipelines.progress import StageResult
from tenon.features.pipelines.settings import PipelineSettings
from tenon.features.pipelines.shapes import LEGEND, MAX_ITEMS, ShapeError, conform, field, needs_of, waves
from tenon.features.pipelines.spreading import models_to_spread_over
from tenon.features.pipelines.templates import as_command, as_prompt, value_at

MAX_CORRECTIONS = 2
_CORRECT = (
    "That work is done; do not repeat it. The attached report of it cannot be used: {}. Give it again, corrected."
)
_REDO = "A first try was merged only in part, because others changed the same lines. Finish the work on top of theirs."


class StageRun:
    def __init__(
        self, session: Session, name: str, stage: Stage, agent: Agent, values: dict[str, Any], parts: Sequence[UserPart]
    ) -> None:
        self._session = session
        self._name = name
        self._stage = stage
        self._agent = agent
        self._values = values
        self._parts = parts

    async def result(self, done_items: dict[int, Any]) -> Any:
        """Raises Stopped if the pipeline cannot go on. `done_items` are those of an earlier try."""
        if self._stage.run:
            return await self._check()
        if self._stage.each:
            return await self._each(done_items)
        agent = self._agent_for(self._name)
        prompt = as_prompt(self._stage.prompt, self._values)
        return await self._accept(agent, prompt, await self._work(agent, prompt))

    def _agent_for(self, label: str, role: str = "") -> Agent:
        roles = {name.lower(): model for name, model in self._session.config.read(PipelineSettings).roles.items()}
        agent = self._agent
        model = roles.get(role.lower()) or self._stage.model or roles.get(agent.name.lower()) or agent.model
        return replace(agent, role=replace(agent.role, name=one_line(label, 40)), model=model)

    async def _work(self, agent: Agent, prompt: str, *more: UserPart, isolated: bool = False) -> AgentOutcome:
        shape = self._stage.result
        if shape:
            prompt += f"\n\nEnd with one JSON object of this shape:\n{json.dumps(shape)}\n{LEGEND}"
        return await run_agent(self._session, agent, prompt, [*self._parts, *more], isolated=isolated)

    async def _accept(self, agent: Agent, prompt: str, report: AgentOutcome) -> Any:
        """The validated result. A wrong one is corrected by an agent that only reads, so no work is done twice."""
        for corrections in range(MAX_CORRECTIONS + 1):
            status = report.result.status
            text = report.result.text.strip()
            starved = status == "blocked" and agent.writes and not (await work_of(self._session)).changed
            if starved or status not in ("done", "blocked"):
                raise Stopped(status, f"{agent.name}: {report.result.error or status}")
            if not self._stage.result:
                return text
            try:
                return conform(json_in(text), self._stage.result, self._session.root)
            except ShapeError as error:
                cause = str(error)
            if corrections < MAX_CORRECTIONS:
                self._session.notify(f"{agent.name} must correct its result: {cause}")
                agent = replace(agent, mode="plan")
                report = await self._work(agent, f"{prompt}\n\n{_CORRECT.format(cause)}", Attachment("report", text))
        raise Stopped("error", f"{agent.name} gave no usable result in {MAX_CORRECTIONS + 1} tries: {cause}")

    async def _each(self, results: dict[int, Any]) -> list[Any]:
        """Writers that run at once each get a copy. One that fails lets the others of its wave finish."""
        session = self._session
        each = self._stage.each
        if isinstance(each, list):
            items = each
        else:
            items = value_at(self._values, each.split("."))
        if len(items) > MAX_ITEMS:
            raise Stopped("error", f"a stage takes at most {MAX_ITEMS} items, not {len(items):,}; narrow the task")
        failures: list[Exception] = []
        conflicted: dict[int, str] = {}
        models = models_to_spread_over(session) if self._stage.spread and not self._stage.model else []

        async def do(index: int, isolated: bool) -> None:
            item = items[index]
            agent = self._agent_for(field(item, "name") or f"{self._name} {index + 1}", field(item, "role"))
            if len(models) > 1 and not agent.model:
                agent = replace(agent, model=models[index % len(models)])
                session.notify(f"{agent.name} goes to {agent.model}")
            prompt = as_prompt(self._stage.prompt, {**self._values, "item": item})
            needed = (n for n in sorted(results) if field(items[n], "name") in needs_of(item))
            more = [
                Attachment(f"report of {field(items[n], 'name')}", as_prompt("{it}", {"it": results[n]}))
                for n in needed
            ]
            if index in conflicted:
                more.append(Attachment(_REDO, conflicted.pop(index)))
            try:
                report = await self._work(agent, prompt, *more, isolated=isolated)
                if report.conflicts:
                    conflicted[index] = report.merge
                    return
                results[index] = await self._accept(agent, prompt, report)
                session.log.append(StageResult(self._name, results[index], index))
            except (Stopped, TenonError) as error:
                session.notify(str(error), "warning")
                failures.append(error)

        for wave in waves(items):
            waiting = [index for index in wave if index not in results]
            isolated = self._agent.writes and len(waiting) > 1
            if isolated:
                session.notify(f"{plural(len(waiting), 'agent')} at work, each in a copy of the project")
            await in_parallel(session, partial(do, isolated=isolated), waiting)
            for index in sorted(conflicted):
                await do(index, isolated=False)
            if failures:
                raise failures[0]
        return [results[index] for index in range(len(items))]

    async def _check(self) -> str:
        session = self._session
        stage = self._stage
        command = next(filter(None, (as_command(each, self._values) for each in stage.commands)), "")
        if not command:
            if not stage.optional:
                step = "name the tests with --verify or /verify"
                raise Stopped("usage", f"the stage `{self._name}` has no command to run; {step}")
            session.notify("nothing was checked, since no test command is known; /verify COMMAND sets one", "warning")
            return ""
        users_own = command == session.settings.verify_command
        repairs = stage.repairs if stage.prompt else 0
        for tried in range(repairs + 1):
            status, output = await run_verify(session, command, users_own=users_own)
            if not status:
                return output
            failure = Attachment(f"`{command}` failed (exit {status})", output)
            if tried < repairs:
                agent = self._agent_for("repair")
                prompt = as_prompt(stage.prompt, self._values)
                await self._accept(agent, prompt, report := await self._work(agent, prompt, failure))
                session.notify(f"repair {tried + 1} of {repairs}: {one_line(report.result.text, 400)}")
        session.tell(User([failure], source="tenon"))
        after = f" after {plural(repairs, 'repair')}" if repairs else ""
        raise Stopped("failed", f"{self._name}: `{one_line(command)}` fails (exit {status}){after}")
