"""The agent loop: ask the model, do what it calls for, and go on until nobody has more to say."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from tenon.core.effects import Effect, only_reads
from tenon.core.messages import Assistant, ToolCall, ToolResult

MAX_PARALLEL_CALLS = 16


class Plan(NamedTuple):
    """A call that is ready to run, and what it will do."""

    effects: Sequence[Effect]
    run: Callable[[], Awaitable[ToolResult]]


class Agent(Protocol):
    async def ask_model(self) -> Assistant: ...

    async def plan(self, call: ToolCall) -> Plan: ...

    def record(self, result: ToolResult) -> None: ...

    async def has_more_to_say(self, reply: Assistant) -> bool:
        """The model thinks that it is done. A failed check or a message from the user may send it back."""


async def run_turn(agent: Agent) -> Assistant:
    """Work until the model's final reply, and return it."""
    while True:
        reply = await agent.ask_model()
        if reply.calls:
            await _run_calls(agent, reply.calls)
        elif not await agent.has_more_to_say(reply):
            return reply


async def _run_calls(agent: Agent, calls: Sequence[ToolCall]) -> None:
    """Reads run side by side. Anything else waits for the calls before it, and holds up those after it."""
    reads: list[Plan] = []
    for call in calls:
        plan = await agent.plan(call)
        if only_reads(plan.effects) and len(reads) < MAX_PARALLEL_CALLS:
            reads.append(plan)
        else:
            await _run_together(agent, reads)
            reads = []
            agent.record(await plan.run())
    await _run_together(agent, reads)


async def _run_together(agent: Agent, plans: Sequence[Plan]) -> None:
    tasks = [asyncio.ensure_future(plan.run()) for plan in plans]
    try:
        for task in tasks:
            agent.record(await task)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
