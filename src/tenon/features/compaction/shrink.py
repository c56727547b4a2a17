"""Making room, by the gentlest means that is enough: hide old output, else summarise."""

from msgspec.structs import replace

from tenon.core.errors import ModelError, TenonError, UsageError
from tenon.core.events import Progress
from tenon.core.messages import Assistant, Image, ToolResult, User, note
from tenon.core.records import Compaction
from tenon.core.tokens import prefix_tokens, tokens_of
from tenon.engine import Compacting, Session
from tenon.engine.history import History, compacted
from tenon.engine.hooks import AROUND_COMPACTION, wrapped
from tenon.features.compaction.limits import FULL
from tenon.features.compaction.summary import summarise

RECENT = 0.2
"""The share of the window that stays as it is."""
ROOMY = 0.55
"""Hiding output must get below this share. Less would soon be needed again, and each time costs the prompt cache."""
ALMOST_ALL = 0.93


async def make_room(session: Session, window: int) -> None:
    history = session.history
    assert history.prefix
    fixed = prefix_tokens(history.prefix.system, history.prefix.tools)
    if fixed > window * FULL:
        raise UsageError(
            f"the system prompt and tools take about {fixed:,} tokens of a window of {window:,}; "
            "serve the model with a larger window (--context-window), or shorten the rule files"
        )
    cut = recent_from(history, window)
    masked = replace(history.compaction, mask_before=max(history.seqs[cut], history.compaction.mask_before))
    if _size_after(history, masked) <= window * ROOMY:
        _apply(session, masked, "hid old tool output")
        return
    await replace_with_summary(session, window, cut, Compacting(session, "auto"))
    window = max(window, session.window or 0)  # a higher price is no reason to fail
    if history.tokens > window * ALMOST_ALL and isinstance(history.messages[-1], ToolResult):
        _apply(
            session, replace(history.compaction, mask_before=_fitting(history, window)), "hid output that does not fit"
        )
    if history.tokens > window:
        raise TenonError(
            f"the latest message needs about {history.tokens:,} tokens, and the window of {session.model.info.name} "
            f"holds {window:,}; attach less, or choose a model with a larger window"
        )


async def replace_with_summary(session: Session, window: int, cut: int, why: Compacting) -> bool:
    """Summarise the messages before index `cut`. False if that would free nothing."""
    history = session.history
    if not any(history.seqs[:cut]):
        return False
    if cut < len(history.seqs):
        keep_from = history.seqs[cut]
    else:
        keep_from = session.log.head + 1

    async def work() -> bool:
        session.emit(Progress("Summarising the conversation"))
        summary = await summarise(session, window, cut, keep_from, why.focus)
        compaction = replace(history.compaction, summary=summary, keep_from=keep_from)
        smaller = _size_after(history, compaction) < history.estimate * history.scale
        if smaller:
            _apply(session, compaction, "summarised the earlier conversation")
        return smaller

    return await wrapped(AROUND_COMPACTION.of(session), why, work)


async def after_refusal(session: Session, error: ModelError, *, first: bool) -> bool:
    """The service refused the request. Change what may have caused that, and say whether to try again."""
    history = session.history
    info = session.model.info
    window = session.window
    too_long = error.kind == "too_long" or (
        first and error.kind == "refused" and window is not None and history.tokens > window * 0.7
    )
    about_images = (too_long and not error.window) or (error.kind == "refused" and "image" in str(error).lower())
    if first and about_images and _has_images(history):
        _apply(session, replace(history.compaction, images_before=session.log.head + 1), f"dropped images ({error})")
        return True
    if not too_long:
        return False
    before = history.estimate
    if error.kind == "too_long":
        info.context_window = window = error.window or int(min(history.tokens, window or history.tokens) * 0.9)
        history.measured(max(history.tokens, window))
    assert window
    await make_room(session, window)
    return history.estimate < before or first


def recent_from(history: History, window: int) -> int:
    """The index of the first message to keep whole. It is never a result, which must stay with its call."""
    cut = None
    size = 0.0
    for index in reversed(range(len(history.messages))):
        size += tokens_of(history.messages[index]) * history.scale
        if cut is not None and size > window * RECENT:
            break
        match history.messages[index]:
            case Assistant() | User(source="prompt" | "steer"):
                cut = index
    return cut or 0


def _fitting(history: History, window: int) -> int:
    """The least `mask_before` that leaves room for a reply."""
    fits = (s for s in history.seqs if _size_after(history, replace(history.compaction, mask_before=s)) < window * FULL)
    return next(fits, history.seqs[-1] + 1)


def _size_after(history: History, compaction: Compaction) -> float:
    pairs = list(zip(history.seqs, history.messages, strict=True))
    kept = sum(tokens_of(compacted(seq, m, compaction)) for seq, m in pairs if seq >= max(compaction.keep_from, 1))
    summary = tokens_of(note(compaction.summary)) if compaction.summary else 0
    return (history.estimate - sum(map(tokens_of, history.messages)) + summary + kept) * history.scale


def _has_images(history: History) -> bool:
    return any(
        m.images if isinstance(m, ToolResult) else any(isinstance(p, Image) for p in m.parts) for m in history.messages
    )


def _apply(session: Session, compaction: Compaction, what: str) -> None:
    before = session.history.tokens
    session.history.compact(compaction)
    session.notify(f"Context: {what}, from about {before:,} tokens to {session.history.tokens:,}.")
    session.refresh()
