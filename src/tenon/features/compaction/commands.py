"""`/compact`, `/drop` and `/context`."""

from collections import Counter

from msgspec.structs import replace

from tenon.core.details import Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.messages import Assistant, Text, ToolResult, User
from tenon.core.tokens import prefix_tokens, text_tokens, tokens_of
from tenon.engine import Compacting, Session
from tenon.engine.commands import Output
from tenon.engine.prefix import build_prefix
from tenon.features.compaction.shrink import replace_with_summary
from tenon.project.rule_files import RuleExplainer

ASSUMED_WINDOW = 32_000
"""Sizes a summary for a model whose window is not known."""
BAR_CELLS = 24


async def compact(session: Session, focus: str) -> str | None:
    everything = len(session.history.messages)
    why = Compacting(session, "manual", focus)
    if await replace_with_summary(session, session.window or ASSUMED_WINDOW, everything, why):
        return None
    return "The conversation is too short for a summary to free any room."


async def drop(session: Session) -> str:
    history = session.history
    if not _sizes(session)["attachments"] and not any(isinstance(m, ToolResult) and m.images for m in history.messages):
        return "There are no attachments in the context."
    before = history.estimate
    end = session.log.head + 1
    history.compact(replace(history.compaction, drop_before=end, images_before=end))
    return f"Dropped the attachments, about {before - history.estimate:,} tokens. The log still has them."


def explain_rules(session: Session, path: str) -> Shown:
    explainer = session.registry.service(RuleExplainer)
    if explainer is None:
        raise UsageError("no rule file applies, because `rules` is turned off by --disable-plugin or `disable_plugins`")
    return explainer.explain(session, path)


async def context(session: Session) -> Output:
    prefix = session.history.prefix or await build_prefix(session)
    sizes = {"system prompt": text_tokens(prefix.system), "tools": prefix_tokens("", prefix.tools), **_sizes(session)}
    if session.history.prefix:
        used = session.history.tokens
    else:
        used = sum(sizes.values())
    window = session.window
    sizes = {name: round(size * used / sum(sizes.values())) for name, size in sizes.items() if size}
    whole = window or used
    rows = [
        [name, f"{size:,}", f"{size / whole:.0%}", "█" * round(BAR_CELLS * size / whole)]
        for name, size in sizes.items()
    ]
    title = f"About {used:,} tokens of " + (
        f"{window:,} ({used / window:.0%})" if window else "a window of unknown size"
    )
    return Shown(Table(["part", "tokens", "share", ""], rows, title), {"used": used, "window": window, "parts": sizes})


def _sizes(session: Session) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for seq, message in zip(session.history.seqs, session.history.messages, strict=True):
        match message:
            case User(source="tenon"):
                sizes["notes from Tenon" if seq else "summary"] += tokens_of(message)
            case User(parts):
                for part in parts:
                    sizes["your messages" if isinstance(part, Text) else "attachments"] += tokens_of(User([part]))
            case Assistant():
                sizes["replies and calls"] += tokens_of(message)
            case ToolResult():
                sizes["tool output"] += tokens_of(message)
    return sizes
