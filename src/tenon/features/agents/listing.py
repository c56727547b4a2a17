"""`/agents`."""

from tenon.core.details import Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import one_line, plural
from tenon.runtime.agents import load_agents
from tenon.runtime.children import running
from tenon.runtime.session import Session


async def agents(session: Session, args: str) -> Shown:
    if args:
        raise UsageError("/agents takes no arguments; to set one to work, ask for it by name in a prompt")
    known, problems = load_agents(session.config)
    for problem in problems:
        session.notify(problem, "warning")
    at_work = [
        {"agent": label, "model": child.model_name, "steps": child.turn.steps, "prompt": child.turn.text}
        for label, child in running(session).items()
        if child.turn
    ]
    if at_work:
        rows = [
            [label, child.model_name or "", plural(child.turn.steps, "step"), one_line(child.turn.text)]
            for label, child in running(session).items()
            if child.turn
        ]
        session.show(Table(["At work", "Model", "So far", "Task"], rows))
    data = [
        {"name": a.name, "description": a.description, "model": a.model, "writes": a.writes, "source": a.source}
        for a in known.values()
    ]
    rows = [[a.name, one_line(a.description), a.model or "", a.source] for a in known.values()]
    return Shown(Table(["Agent", "What it does", "Model", "From"], rows), {"agents": data, "running": at_work})
