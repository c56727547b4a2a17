"""How far a pipeline has come, as entries in the conversation's log. Like every entry, they are a storage format."""

from typing import Any

from tenon.core.messages import Entry, UserPart
from tenon.store.log import Log, Logged


class Started(Entry, frozen=True, tag="pipeline_start"):
    name: str
    values: dict[str, str]
    """The input and the options."""
    parts: list[UserPart] = []


class StageResult(Entry, frozen=True, tag="pipeline_result"):
    """The result of a stage, or of one of its items."""

    stage: str
    result: Any
    item: int | None = None


class Resumed(Entry, frozen=True, tag="pipeline_resume"):
    pass


class Ended(Entry, frozen=True, tag="pipeline_end"):
    pass


def unfinished(log: Log) -> Logged[Started] | None:
    started = log.last(Started)
    ended = log.last(Ended)
    if started and not (ended and ended.seq > started.seq):
        return started
    return None


def was_stopped_in(log: Log, turn: int) -> bool:
    """Whether the turn that starts at this entry ran a pipeline, and did not finish it."""
    return unfinished(log) is not None and any(log.read(Started, Resumed, after=turn))
