"""A skill's instructions hold for the rest of the conversation, so they are given again after a compaction."""

from collections.abc import Awaitable, Callable

from tenon.core.messages import Assistant, Entry
from tenon.core.tokens import text_tokens
from tenon.engine import Session

WINDOW_SHARE = 10
"""Skills that are given again take at most one part in this many of the window. The rest are only named."""


class LoadedSkill(Entry, frozen=True, tag="loaded_skill"):
    name: str
    text: str


class _Restored:
    through = 0


async def outlive_compaction(session: Session, proceed: Callable[[], Awaitable[Assistant]]) -> Assistant:
    compaction = session.history.compaction
    lost_before = max(compaction.keep_from, compaction.mask_before)
    restored = session.state(_Restored)
    if lost_before > restored.through:
        restored.through = lost_before
        _give_again(session, lost_before)
    return await proceed()


def _give_again(session: Session, lost_before: int) -> None:
    room = (session.window or session.history.tokens) // WINDOW_SHARE
    done = set()
    for seq, _, skill in list(session.log.read(LoadedSkill, backwards=True)):
        if skill.name not in done and seq < lost_before:
            session.log.append(skill)
            if text_tokens(skill.text) <= room:
                room -= text_tokens(skill.text)
                session.tell(f"The skill {skill.name}, which you loaded earlier:\n{skill.text}")
            else:
                session.tell(f"You had loaded the skill {skill.name}. Load it again if you still need it.")
        done.add(skill.name)
