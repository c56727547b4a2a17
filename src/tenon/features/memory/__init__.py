"""Memory across conversations: `remember` and `recall` for the model, and the user's commands."""

from tenon.core.events import Shown
from tenon.core.tools import Outcome
from tenon.engine import Action, Draft, Extension, Session, Turn, no_effects
from tenon.features.memory.arguments import ForgetArgs, RecallArgs, RememberArgs, RememberText
from tenon.memory.requests import AddFact, ForgetFacts, MemoryRequest, MemoryService
from tenon.memory.settings import SemanticSettings
from tenon.store.memory_schema import holds_facts


def setup(api: Extension) -> None:
    api.settings(SemanticSettings)
    api.tool(remember, effects=no_effects)
    api.tool(recall, effects=no_effects, concurrency="with_reads")
    api.context(_opening)
    api.on_prompt(_catch_up)
    api.after_turn(_after_turn)
    service: MemoryService = _memory
    api.provide(MemoryService, service)
    api.command("remember", "Save a fact for later conversations", _remember, group="knowledge", private=True)
    api.command(
        "memory",
        "List, search, load, export or clear what Tenon remembers",
        _memory,
        group="knowledge",
        subcommand=True,
        private=True,
    )
    api.command("forget", "Erase a fact, or a loaded document", _forget, group="knowledge", private=True)


async def remember(args: RememberArgs, action: Action) -> Outcome:
    """Save lasting decisions and preferences, unasked

    Give one sentence that stands alone, and no secret. `topic`, a few words or an older fact's id, makes it replace
    what was saved on that topic. Scope `user` holds in every project.
    """
    from tenon.features.memory.tools import remember

    return await remember(args, action.session)


async def recall(args: RecallArgs, action: Action) -> Outcome:
    """Search memory and past conversations"""
    from tenon.features.memory.tools import recall

    return await recall(args.query, action.session)


async def _opening(session: Session) -> str | None:
    if not holds_facts(session.db):
        return None
    from tenon.features.memory.briefing import opening

    return await opening(session)


async def _catch_up(session: Session, draft: Draft) -> None:
    if session.history.prefix and holds_facts(session.db):
        from tenon.features.memory.briefing import catch_up

        await catch_up(session, draft.text)


async def _after_turn(turn: Turn) -> None:
    from tenon.features.memory.outcomes import after_turn

    await after_turn(turn)


async def _remember(session: Session, args: RememberText) -> Shown:
    return await _memory(session, AddFact(args.text, args.user, args.kind, args.topic))


async def _forget(session: Session, args: ForgetArgs) -> Shown:
    return await _memory(session, ForgetFacts(args.keys))


async def _memory(session: Session, request: MemoryRequest) -> Shown:
    from tenon.features.memory.commands import carry_out

    return await carry_out(session, request)
