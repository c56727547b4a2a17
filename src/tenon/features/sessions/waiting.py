"""`/queue`: the messages that wait, for a frontend that has no key or button to take one back."""

from msgspec import to_builtins

from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Queued, Shown
from tenon.core.text import one_line
from tenon.engine import Session
from tenon.features.sessions.arguments import ListQueued, RemoveQueued


def queue(session: Session, args: ListQueued | RemoveQueued) -> Shown:
    messages = session.queue.state.messages
    if not messages:
        return Shown(Plain("No message is waiting."), [])
    if isinstance(args, ListQueued):
        rows = [[str(number), _state(each), one_line(_words(each))] for number, each in enumerate(messages, 1)]
        return Shown(Table(["Number", "State", "Message"], rows), to_builtins(messages))
    chosen = _chosen(messages, args.which)
    for message in chosen:
        session.queue.take(message.id)
    return Shown(Plain("\n\n".join(f"Taken back: {_words(each)}" for each in chosen)), to_builtins(chosen))


def _chosen(messages: list[Queued], which: str) -> list[Queued]:
    if not which:
        return messages[-1:]
    if which.lower() == "all":
        return messages
    for number, message in enumerate(messages, 1):
        if which == str(number):
            return [message]
    raise UsageError(f"there is no waiting message {one_line(which)}; /queue lists them")


def _state(message: Queued) -> str:
    if message.held:
        return "not sent"
    return "steering" if message.steers else "queued"


def _words(message: Queued) -> str:
    return "\n".join([message.text, *(f"attached {label}" for label in message.attachments)])
