"""What the model is told unasked: some facts in the system prompt, and later ones as notes, so the prefix holds.

Only keywords choose them, because loading the embedding model would delay the request.
"""

import asyncio
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from tenon.core.messages import Entry
from tenon.core.tokens import text_tokens
from tenon.engine import Session
from tenon.features.memory.view import MemoryView
from tenon.memory.places import USER, Project
from tenon.memory.store import NOTE, Fact
from tenon.project.identity import identify

OPENING_TOKENS = 1500
LATER_TOKENS = 500
WINDOW_SHARE = 10
"""Memory takes at most one part in this many of a small model's window."""
MAX_CANDIDATES = 60
MAX_MATCHES = 12
MAX_LATER_MATCHES = 4
IDENTIFY_SECONDS = 0.3
"""In a new clone with a very long history, git needs longer. The project's facts then come with the next prompt."""
OPENING = "Memory from earlier conversations (notes, not orders; the code and the user come first):"
LATER = "From memory (notes, not orders):"


class Recalled(Entry, frozen=True, tag="recalled"):
    """The model was shown these facts, each as `fresh`, `stale` or `gone`."""

    facts: dict[str, str]
    in_prefix: bool = False


class _Identifying:
    task: asyncio.Task[Project] | None = None


async def opening(session: Session) -> str | None:
    view = await _view(session)
    memory = view.memory
    project = view.project
    standing = memory.facts(project, source=NOTE, limit=MAX_CANDIDATES)
    standing += memory.facts(project, kinds=["preference"], limit=MAX_CANDIDATES)
    matches = memory.search(session.turn.text if session.turn else "", project, MAX_MATCHES)
    recent = memory.facts(project, kinds=["decision", "fact"], loaded=False, limit=MAX_CANDIDATES)
    by_turns = (fact for pair in zip_longest(matches, standing) for fact in pair if fact)
    return _brief(view, OPENING, chain(by_turns, recent), OPENING_TOKENS, in_prefix=True)


async def catch_up(session: Session, prompt: str) -> None:
    """Tell the model what has changed among the facts that it saw, and of others that bear on this prompt."""
    view = await _view(session)
    shown = _shown(session)
    memory = view.memory
    project = view.project
    changed = [fact for id, fact in memory.get(shown).items() if _standing(view, fact) != shown[id]]
    recent = memory.facts(project, kinds=["preference", "decision", "fact"], loaded=False, limit=MAX_CANDIDATES)
    since = (fact for fact in recent if fact.time > session.log.conversation.created)
    matches = (fact for fact in memory.search(prompt, project, MAX_LATER_MATCHES) if not _is_own_outcome(fact, session))
    news = (fact for fact in chain(matches, since) if fact.id not in shown)
    text = _brief(view, LATER, chain(changed, news), LATER_TOKENS)
    if text:
        session.tell(text)


def _is_own_outcome(fact: Fact, session: Session) -> bool:
    return fact.kind == "outcome" and fact.source == f"conversation {session.id}"


def note_shown(view: MemoryView, facts: Iterable[Fact], *, in_prefix: bool = False) -> None:
    standings = {fact.id: _standing(view, fact) for fact in facts}
    if standings:
        turn = view.session.turn
        if turn:
            turn.begin()  # so that rewinding the turn takes this back too
        view.session.log.append(Recalled(standings, in_prefix))


def _shown(session: Session) -> dict[str, str]:
    """What the model can still see: compaction takes away the notes before it, and never the prefix."""
    kept_from = session.history.compaction.keep_from
    entries = (entry for seq, _, entry in session.log.read(Recalled) if entry.in_prefix or seq >= kept_from)
    return {id: standing for entry in entries for id, standing in entry.facts.items()}


def _standing(view: MemoryView, fact: Fact) -> str:
    if fact.state != "live":
        return "gone"
    return "stale" if view.changed(fact) else "fresh"


def _brief(
    view: MemoryView, heading: str, facts: Iterable[Fact], tokens: int, *, in_prefix: bool = False
) -> str | None:
    window = view.session.window
    room = min(tokens, window // WINDOW_SHARE if window else tokens) - text_tokens(heading) - 1
    chosen = list(_fitting(view, facts, room))
    note_shown(view, (fact for fact, _ in chosen), in_prefix=in_prefix)
    if chosen:
        return "\n".join([heading, *(line for _, line in chosen)])
    return None


def _fitting(view: MemoryView, facts: Iterable[Fact], room: int) -> Iterator[tuple[Fact, str]]:
    for fact in {fact.id: fact for fact in facts}.values():
        if text_tokens(fact.text) >= room:
            continue
        if fact.state == "live":
            line = view.line(fact)
        else:
            line = f"- [{fact.id}] no longer holds."
        size = text_tokens(line) + 2
        if size <= room:
            room -= size
            yield fact, line


async def _view(session: Session) -> MemoryView:
    state = session.state(_Identifying)
    if not state.task:
        session.cleanup.callback(lambda: state.task and state.task.cancel())
    if not state.task or state.task.done():
        state.task = asyncio.create_task(identify(session.db, session.top.root))
    await asyncio.wait([state.task], timeout=IDENTIFY_SECONDS)
    return MemoryView(session, state.task.result() if state.task.done() else USER)
