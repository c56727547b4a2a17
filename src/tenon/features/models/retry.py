"""`/retry`. No tool call is ever run again by it: the model sees what was done, and goes on."""

from tenon.core.errors import UsageError
from tenon.core.events import Entered, Prompted
from tenon.core.messages import Assistant, User
from tenon.core.records import TurnEnd, TurnStart
from tenon.engine import Session
from tenon.features.models.last_prompt import LastPrompt


async def retry(session: Session, name: str) -> None:
    turn = session.current_turn
    last = session.state(LastPrompt)
    log = session.log
    turn.model_name = name or (last.turn and last.turn.model_name) or None
    session.open_model()  # a model that cannot be opened should change nothing
    if last.turn and last.turn.start is None:  # it failed before it reached the log
        turn.parts = last.parts
        await turn.submit(last.text, typed=last.typed)
        return
    prompt = next((logged for logged in log.read(User, backwards=True) if logged.entry.source == "prompt"), None)
    if prompt is None:
        raise UsageError("there is no turn to try again; type a prompt first")
    end = log.last(TurnEnd)
    if end and end.entry.status not in ("done", "failed", "blocked"):
        last.turn = turn
        await turn.converse(None)
        return
    start = log.last(TurnStart)
    acted = any(logged.entry.calls for logged in log.read(Assistant, after=prompt.seq))
    if start and start.seq < prompt.seq and not acted and not (end and end.entry.receipt and end.entry.receipt.files):
        log.rewind(start.seq - 1)  # the turn was only words, so the new answer can take their place
        session.open(log)
        session.emit(Entered(prompt.entry.text))
    session.state(LastPrompt).turn = turn
    turn.text = prompt.entry.text
    session.emit(Prompted.of(turn.text, prompt.entry.parts))
    await turn.converse(prompt.entry)
