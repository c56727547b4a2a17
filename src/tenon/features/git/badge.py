"""The branch in the status line."""

from pathlib import Path

from tenon.core.events import Event, Prompted, Result, ToolFinished
from tenon.core.text import one_line, printable
from tenon.engine import Session
from tenon.project.head import head_of

MAX_CHARACTERS = 40


def follow_branch(session: Session) -> None:
    def look() -> None:
        name = one_line(printable(_branch(session.root)), MAX_CHARACTERS)
        if name != session.badges.get("branch", ""):
            if name:
                session.badges["branch"] = name
            else:
                del session.badges["branch"]
            session.refresh()

    def on_event(event: Event) -> None:
        if isinstance(event, Prompted | ToolFinished | Result):
            look()

    look()
    session.cleanup.callback(session.subscribe(on_event))


def _branch(root: Path) -> str:
    head = head_of(root)
    if head.commit:
        return f"detached at {head.commit[:7]}"
    return head.branch
