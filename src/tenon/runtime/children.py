"""Child sessions: a fresh context with its parent's rights or fewer, on its parent's budget."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from tenon.core.errors import ToolError
from tenon.policy.settings import Mode
from tenon.runtime.role import Role
from tenon.runtime.session import Session
from tenon.store import conversations
from tenon.store.log import Log

MAX_DEPTH = 3


@asynccontextmanager
async def child(
    parent: Session,
    role: Role,
    *,
    model: str | None = None,
    root: Path | None = None,
    mode: Mode | None = None,
    settings: Mapping[str, Any] | None = None,
) -> AsyncIterator[Session]:
    """Give it work with `await session.prompt(text, typed=False)`. Cancelling that stops it.

    Its events reach the parent's frontends under `role.name`. It runs no verify command unless `settings` has one.
    """
    depth, ancestor = 1, parent
    while ancestor.parent:
        depth, ancestor = depth + 1, ancestor.parent
    if depth > MAX_DEPTH:
        raise ToolError(f"Subagents nest at most {MAX_DEPTH} deep. Do this part yourself.")
    if parent.role.tools is not None:
        tools = parent.role.tools if role.tools is None else frozenset(filter(parent.role.may_call, role.tools))
        role = Role(role.name, role.instructions, tools)
    if parent.turn:
        parent.turn.begin()
    parent.log.store()
    root = root or parent.root
    log = Log(parent.db, conversations.new(root, parent=parent.id))
    config = parent.config.derive({"verify": None, **(settings or {})})
    session = Session(parent.host, config, log, parent.gate.child(root, mode), parent.channel, root, parent, role)
    session.model_name = model or (parent.turn and parent.turn.model_name) or parent.model_name
    try:
        yield session
    finally:
        await session.close()
