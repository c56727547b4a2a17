"""One call of `task`: whether it needs a copy of the project, and when its turn comes."""

import asyncio
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from tenon.agents.catalog import Agent, AgentOutcome, find_agent, run_agent
from tenon.agents.children import AgentSettings
from tenon.core.errors import TenonError, ToolError
from tenon.core.messages import Assistant
from tenon.core.text import plural
from tenon.core.tools import Outcome
from tenon.engine import Session
from tenon.engine.resolving import group_of, preview


class _Queue:
    """The `task` calls of one session."""

    def __init__(self) -> None:
        self.places: asyncio.Semaphore | None = None
        self.in_the_project = asyncio.Lock()
        self.started = Counter[tuple[int | None, str]]()
        """By turn and agent, so that a label names one subagent in a turn."""


async def run_task(session: Session, name: str, prompt: str) -> Outcome:
    if not prompt.strip():
        raise ToolError("The prompt is empty. Say what the subagent should do.")
    agent = find_agent(session, name)
    queue = session.state(_Queue)
    queue.places = queue.places or asyncio.Semaphore(session.config.read(AgentSettings).max_agents)
    queue.started[key := (session.turn.start if session.turn else None, agent.name)] += 1
    agent = replace(agent, role=replace(agent.role, number=queue.started[key]))
    async with queue.places:
        if agent.writes and session.gate.mode != "plan" and (agent.isolated or await _writers(session) > 1):
            report = await _apart(session, agent, prompt, queue)
        else:
            report = await run_agent(session, agent, prompt)
    if report.conflicts:
        ending = plural(len(report.conflicts), "conflict")
    else:
        ending = report.result.status
    return Outcome(report.text, "ok" if report.ok else "error", f"{agent.name}, {ending}")


async def _apart(session: Session, agent: Agent, prompt: str, queue: _Queue) -> AgentOutcome:
    from tenon.agents.copies import CannotCopy

    try:
        return await run_agent(session, agent, prompt, isolated=True)
    except CannotCopy as error:
        session.notify(f"{error}. {agent.name} works in the project itself, when no other does.", "warning")
    async with queue.in_the_project:
        return await run_agent(session, agent, prompt)


async def _writers(session: Session) -> int:
    """How many subagents that may write the latest reply asks for."""
    reply = next(message for message in reversed(session.history.messages) if isinstance(message, Assistant))
    count = 0
    for call in reply.calls:
        if group_of(session, call) == "tool task":
            with suppress(TenonError):  # That call will fail by itself.
                args = (await preview(session, call)).args
                count += find_agent(session, str(args.get("agent") or "")).writes
    return count
