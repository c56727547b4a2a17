"""A Session's commands as JSON, for frontends in another process. Like events, they may gain fields and lose none."""

from collections.abc import Callable

import msgspec
from msgspec import Struct

from tenon.core.errors import UsageError
from tenon.core.events import Answer
from tenon.core.messages import Attachment, Image, UserPart
from tenon.engine import Session
from tenon.frontends.common.sender import Sender
from tenon.store.queue import QueuedMessage
from tenon.workspace.images import attached_image

MAX_COMMAND_BYTES = 32 * 2**20


class _Command(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    ref: str | int | None = None
    """The sender's own label, which comes back when the command has been handled or rejected."""


class PromptCommand(_Command, frozen=True, tag="prompt"):
    """A prompt or a /command. It waits for the turn in progress. Unless it is `typed`, `@` and `/` are only text."""

    text: str
    attachments: list[Attachment | Image] = []
    typed: bool = True


class SteerCommand(_Command, frozen=True, tag="steer"):
    """A message for the model's next step. With no next step, or if it is a /command or for `later`, it is a prompt.

    Unlike a `prompt`, it waits in the conversation's queue, where an interrupt holds it back.
    """

    text: str
    attachments: list[Attachment | Image] = []
    later: bool = False


class TakeBackCommand(_Command, frozen=True, tag="take_back"):
    """Remove the waiting message with this id from the queue."""

    id: str


class InterruptCommand(_Command, frozen=True, tag="interrupt"):
    """End the turn in progress. The conversation is kept."""


class AnswerCommand(_Command, frozen=True, tag="answer"):
    """Answer the question with this id. With neither a choice nor text, it is dismissed."""

    id: str
    choice: str | None = None
    text: str = ""


RemoteCommand = PromptCommand | SteerCommand | TakeBackCommand | InterruptCommand | AnswerCommand


def parse_command(data: str | bytes) -> RemoteCommand:
    try:
        command: RemoteCommand = msgspec.json.decode(data, type=RemoteCommand)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f'not a command: {error}. One looks like {{"type": "prompt", "text": "Hello"}}') from None
    return command


class Remote:
    """Carries out commands without making their sender wait for a turn."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._sender = Sender(session)

    def send(self, command: RemoteCommand, handled: Callable[[], None] = lambda: None) -> QueuedMessage | None:
        """Returns the message that was taken back, if any. Raises UsageError for a command that cannot be taken."""
        session = self.session
        taken = None
        match command:
            case PromptCommand(text, attachments, typed):
                self._sender.start(text, _checked(attachments), handled, typed=typed)
                return None
            case SteerCommand(text, attachments, later):
                self._sender.send(text, _checked(attachments), handled, later=later)
                return None
            case TakeBackCommand(id):
                taken = self._sender.take_back(id)
                if not taken:
                    raise UsageError("that message no longer waits: it was sent, or taken back already")
            case InterruptCommand():
                session.interrupt()
            case AnswerCommand(id, choice, text):
                session.answer(id, Answer(choice, text))
        handled()
        return taken

    async def finish(self) -> None:
        """The sender has gone: work through its prompts as a headless run would."""
        channel = self.session.channel
        channel.interactive = False
        if channel.question:
            channel.answer(channel.question.id, Answer())
        await self._sender.finished()

    async def close(self) -> None:
        """Drop the prompts that wait, end the one that runs, and close the session."""
        await self._sender.close()


def _checked(attachments: list[Attachment | Image]) -> list[UserPart]:
    parts: list[UserPart] = []
    for part in attachments:
        if isinstance(part, Image):
            part = attached_image(part.data, part.name or "image")
        parts.append(part)
    return parts
