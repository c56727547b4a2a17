"""Which of a conversation's turns are taken back. The journal knows, since an undo may come from another process."""

from pathlib import Path

from tenon.core.events import Undone
from tenon.evidence.journal import Journal
from tenon.evidence.records import Observed
from tenon.store.log import Log


def undone_turns(log: Log) -> Undone:
    entries = Journal(log.db, Path(log.conversation.project)).entries()
    if not any(entry.undone for entry in entries):
        return Undone([])
    own = {logged.entry.span for logged in log.read(Observed)}  # A fork shares these with its original.
    entries = [entry for entry in entries if entry.id in own]
    applied = {entry.turn for entry in entries if not entry.undone}
    undone = {entry.turn: entry.undone for entry in entries if entry.undone and entry.turn not in applied}
    return Undone(sorted(undone), max(undone, key=undone.__getitem__, default=None))


def undone_spans(log: Log) -> set[int]:
    """The `Observed.span` of all the work that is taken back, whether as a turn or as a step."""
    return {entry.id for entry in Journal(log.db, Path(log.conversation.project)).entries() if entry.undone}
