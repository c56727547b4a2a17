"""Asking the gate about an action, and the user when the gate says so."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from tenon.core.errors import Refused, TenonError
from tenon.core.events import Answer, Prompted
from tenon.core.messages import Assistant, ToolCall
from tenon.core.text import one_line
from tenon.engine.actions import Action
from tenon.engine.hooks import ON_APPROVAL
from tenon.engine.resolving import preview
from tenon.engine.session import Session
from tenon.policy.questions import approval_question, changed_lines, is_edit
from tenon.policy.rules import subjects_of
from tenon.policy.ruling import Concern, Ruling
from tenon.providers.settings import ModelSettings

MAX_BLOCKED_LINES = 10
"""How many different refusals the error of a headless turn spells out. The receipt lists them all."""


class _Approvals:
    def __init__(self) -> None:
        self.queue = asyncio.Lock()
        self.warned = False
        self.ahead: list[tuple[ToolCall, list[str], Answer]] = []
        """Later edits of a reply, with the lines that the user was shown and the answer that they got."""


async def authorize(action: Action) -> None:
    """Returns if the action may run, having set `action.ruling`. Otherwise raises Refused."""
    ruling = await _judge(action)
    _warn_unconfined(action.session, ruling.unconfined)
    if ruling.decision == "ask":
        ruling = await _seek_approval(action, ruling)
    action.ruling = ruling


async def runs_unasked(action: Action) -> bool:
    """Whether the gate would let it through with no question. Nothing is asked, noted or run."""
    try:
        return (await _judge(action)).decision == "allow"
    except Refused:
        return False


def _warn_unconfined(session: Session, why: str | None) -> None:
    """Says, once in a conversation, that the sandbox which was asked for is missing."""
    approvals = session.top.state(_Approvals)
    if why and not approvals.warned:
        approvals.warned = True
        session.notify(f"there is no sandbox: {why}. Commands that are approved run unconfined.", "warning")


async def _judge(action: Action) -> Ruling:
    ruling = await action.session.gate.decide(
        action.effects,
        action.name,
        subjects=subjects_of(action.name, action.args),
        models=acting_models(action.session),
        by_user=action.asked_by == "user",
    )
    if ruling.decision == "deny":
        raise Refused(f"Refused: {ruling.reason}.", ruling.advice)
    if action.advice == "ask":
        return replace(ruling, concerns=(*ruling.concerns, Concern(action.why_ask, firm=True)))
    if action.advice == "allow" and not ruling.firm:
        return replace(ruling, concerns=())
    return ruling


def acting_models(session: Session) -> set[str]:
    """Every name of the model that acts, and of those above it, so that delegating does not escape /confirm."""
    name = (session.turn and session.turn.model_name) or session.model_name
    if name:
        names = model_names(name, session.config.read(ModelSettings))
    else:
        names = set()
    if session.parent:
        return names | acting_models(session.parent)
    return names


def model_names(name: str, settings: ModelSettings) -> set[str]:
    target = settings.aliases.get(name, name)
    return {target, *(alias for alias, meaning in settings.aliases.items() if meaning == target)}


async def _seek_approval(action: Action, ruling: Ruling) -> Ruling:
    """Returns the ruling under which it may run, which is new if the mode or the rules changed meanwhile."""
    session = action.session
    for hook in ON_APPROVAL.of(session):
        if await hook(action) and not ruling.firm:
            return ruling
    if not session.channel.interactive:
        raise _blocked(action, ruling)
    queue = session.top.state(_Approvals).queue
    waited = queue.locked()
    async with queue:
        if waited:  # the answer to the question before may cover this one too
            ruling = await _judge(action)
        if ruling.decision == "ask":
            await _ask(action, ruling)
    return ruling


def _blocked(action: Action, ruling: Ruling) -> Refused:
    session = action.session
    line = f"{_name(action)} needed an approval: {ruling.reason}. To allow it, {ruling.remedy}."
    for turn in filter(None, {session.turn, session.top.turn}):
        said = turn.error if turn.status == "blocked" else None
        if said and ruling.remedy not in said and said.count("\n") + 1 < MAX_BLOCKED_LINES:
            turn.error = f"{said}\n{line}"
        turn.mark("blocked", line)
    return Refused(
        f"Refused: nobody is here to approve this (the user can {ruling.remedy}): {ruling.reason}.",
        "Do what you can without it, and say what is left.",
    )


async def _ask(action: Action, ruling: Ruling) -> None:
    session = action.session
    answer = _earlier_answer(action, ruling)
    if answer is None:
        answer = await _put_question(action, ruling)
    if answer.choice in (None, "no"):
        if answer.text.strip():
            said = f"The user said: {answer.text}"
        else:
            said = "Do not try it another way; ask what to do."
        raise Refused("Refused by the user.", said)
    if answer.choice != "once":
        try:
            session.gate.remember(ruling, always=answer.choice == "always")
        except TenonError as error:
            session.notify(f"allowed only this once: {error}", "warning")
    if answer.text.strip():
        session.tell(f"The user approved {_name(action)}, and added: {answer.text}")


async def _put_question(action: Action, ruling: Ruling) -> Answer:
    """The edits of one reply are one question, unless there is more to one of them than that it is an edit."""
    session = action.session
    later = []
    if ruling.routine and is_edit(action.effects):
        later = await _later_edits(action, ruling)
    effects = [*action.effects, *(effect for _, edit in later for effect in edit.effects)]
    question = approval_question(action.name, action.args, effects, ruling, session.gate.places, action.id)
    answer = await session.ask(question)
    if answer.text.strip():
        session.top.emit(Prompted(answer.text, steer=True))
    if answer.choice in (None, "no"):
        repeated = Answer("no", answer.text)
    else:
        repeated = Answer("once")
    session.top.state(_Approvals).ahead += [(call, changed_lines(edit.effects), repeated) for call, edit in later]
    return answer


async def _later_edits(action: Action, ruling: Ruling) -> list[tuple[ToolCall, Action]]:
    edits = []
    for call in _calls_from(action)[1:]:
        with suppress(TenonError, OSError):  # such a call fails, or is asked about, when its turn comes
            edit = await preview(action.session, call)
            if is_edit(edit.effects):
                its_ruling = await _judge(edit)
                if its_ruling.routine and its_ruling.rules == ruling.rules:
                    edits.append((call, edit))
    return edits


def _earlier_answer(action: Action, ruling: Ruling) -> Answer | None:
    """The answer that this edit got along with one before it. An approval holds only for the lines that were shown."""
    calls = _calls_from(action)
    for call, lines, answer in action.session.top.state(_Approvals).ahead:
        unchanged = ruling.routine and is_edit(action.effects) and lines == changed_lines(action.effects)
        if calls and call is calls[0] and (unchanged or answer.choice == "no"):
            return answer
    return None


def _calls_from(action: Action) -> list[ToolCall]:
    """The action's own call, and those after it in the same reply."""
    replies = (message for message in reversed(action.session.history.messages) if isinstance(message, Assistant))
    calls = list(next(replies, Assistant([])).calls)
    ids = [call.id for call in calls]
    if action.id in ids:
        return calls[ids.index(action.id) :]
    return []


def _name(action: Action) -> str:
    return f"{action.name} {one_line(action.title)}".strip()
