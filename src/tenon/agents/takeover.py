"""For commands whose answer comes from other agents, and not from the conversation's own model."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from tenon.core.details import as_text
from tenon.core.events import Shown
from tenon.core.messages import BY_TENON, Assistant, Attachment, Text, User, UserPart
from tenon.core.text import clip, one_line
from tenon.engine import Session
from tenon.evidence.verify import is_due, run_verify

RECENT_MESSAGES = 6
RECENT_CHARACTERS = 6_000

Work = Callable[[str, list[UserPart]], Awaitable[Shown]]
"""Gets the user's words, and what goes with them: attachments, and the end of the conversation."""


async def take_turn(session: Session, text: str, work: Work) -> None:
    """`text` passes the hooks as a prompt does, so its mentions are attached."""
    await session.current_turn.submit(text, typed=True, run=answering(work))


def answering(work: Work) -> Callable[[Session, User], Awaitable[str]]:
    """`work` as a `Draft.run`. The exchange joins the conversation, so that the user can follow it up."""

    async def run(session: Session, message: User) -> str:
        parts: list[UserPart] = [*_recent(session), *(part for part in message.parts if not isinstance(part, Text))]
        session.history.add(message)
        return conclude(session, await work(message.text, parts))

    return run


def conclude(session: Session, answer: Shown) -> str:
    """Show the turn's answer, and keep it in the conversation."""
    answer = replace(answer, final=True)
    text = as_text(answer.detail)
    session.history.add(Assistant([Text(text)], BY_TENON))
    session.emit(answer)
    return text


async def verify_if_due(session: Session) -> None:
    """Run the verify command once, when a turn would."""
    command = session.settings.verify_command
    if not (session.turn and command and await is_due(session)):
        return
    status, output = await run_verify(session, command)
    if status:
        session.tell(User([Attachment(f"verify: {command}", output)], source="tenon"))
        session.turn.mark("failed", f"`{one_line(command)}` fails (exit {status})")


def _recent(session: Session) -> list[Attachment]:
    said = [
        f"{'User' if isinstance(message, User) else 'Assistant'}: {message.text}"
        for message in session.history.messages
        if (isinstance(message, Assistant) and message.text)
        or (isinstance(message, User) and message.source != "tenon")
    ]
    text = clip("\n\n".join(said[-RECENT_MESSAGES:]), RECENT_CHARACTERS)
    if said:
        return [Attachment("the end of the conversation so far", text)]
    return []
