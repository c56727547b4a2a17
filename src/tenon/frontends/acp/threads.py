"""An editor knows a thread by one id, while `/clear`, `/fork` and `/resume` move it to another conversation."""

from tenon.store.database import Database

_LEFT_BEHIND = "-0"


def move(db: Database, thread: str, conversation: str) -> None:
    db.put(_key(thread), conversation)


def conversation_of(db: Database, thread: str) -> str:
    return db.get(_key(thread), str) or thread.partition(_LEFT_BEHIND)[0]


def thread_of(db: Database, conversation: str) -> str:
    """An id that loads this conversation. It is the conversation's own, unless that thread has moved on."""
    thread = conversation
    while conversation_of(db, thread) != conversation:
        thread += _LEFT_BEHIND
    return thread


def _key(thread: str) -> str:
    return f"editor-thread:{thread}"
