"""The question that follows a plan: go ahead, edit it, or keep planning."""

import asyncio

from tenon.agents.task_list import TaskList
from tenon.core.details import Markdown, Todos
from tenon.core.events import Choice, Prompted, Question
from tenon.core.messages import Text, User, note
from tenon.engine import Session
from tenon.features.plan.steps import steps_in, steps_of
from tenon.policy.settings import MODES, Mode

_FREELY: dict[Mode, str] = {
    "auto": "Go ahead in auto: edits run, and commands run in the sandbox",
    "auto-edit": "Go ahead in auto-edit: edits run, and most commands ask",
}


async def decide(session: Session, reply: str) -> User | None:
    """What the model is to do next, or None if the turn ends here."""
    plan = _plan_in(session, reply)
    if plan is None:
        return None
    no_sandbox = await asyncio.to_thread(session.gate.why_no_sandbox)
    original = plan
    while True:
        answer = await session.ask(_question("auto-edit" if no_sandbox else "auto"))
        if answer.choice != "edit":
            break
        edited = await session.ask(Question("edit", "Edit the plan.", default=plan))
        if edited.text.strip() not in ("", plan):
            plan = edited.text.strip()
            session.show(Markdown(plan))
    if plan != original:
        revision = f"The user rewrote the plan. It now reads:\n\n{plan}"
    else:
        revision = ""
    for mode in MODES:
        if answer.choice == mode:
            return _go_ahead(session, mode, plan, revision)
    if revision:
        session.tell(revision)
    if answer.text.strip():
        session.emit(Prompted(answer.text.strip(), steer=True))
        return User([Text(answer.text.strip())], source="steer")
    return None


def _plan_in(session: Session, reply: str) -> str | None:
    """A model may also give its plan as a task list, and only say so in its reply."""
    if steps_in(reply):
        return reply.strip()
    tasks = session.registry.service(TaskList)
    items = tasks.written_this_turn(session) if tasks else []
    steps = [item.text for item in items if item.status != "done"]
    if not steps:
        return None
    lines = [f"{number}. {step}" for number, step in enumerate(steps, 1)]
    return "\n".join([reply.strip(), "", "## Plan", *lines]).strip()


def _question(freely: Mode) -> Question:
    choices = [
        Choice(freely, _FREELY[freely]),
        Choice("default", "Go ahead, asking before edits and commands"),
        Choice("edit", "Edit the plan"),
        Choice("no", "Keep planning"),
    ]
    return Question("choice", "Go ahead with this plan?", choices, default=freely, other=True, one_key=True)


def _go_ahead(session: Session, mode: Mode, plan: str, revision: str) -> User:
    session.gate.mode = mode
    session.config.set("mode", mode)
    session.refresh()
    instruction = "The user approved the plan. Carry it out now."
    tasks = session.registry.service(TaskList)
    if tasks:
        session.show(Todos(tasks.start(session, plan, steps_of(plan))))
        instruction += " Its steps are your todo list; keep that up to date."
    return note(f"{revision}\n\n{instruction}".strip())
