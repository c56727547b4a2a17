"""What the feature that loads rule files, such as AGENTS.md, offers to other features."""

from typing import Protocol

from tenon.core.events import Shown
from tenon.engine import Session


class RuleExplainer(Protocol):
    def explain(self, session: Session, path: str) -> Shown:
        """Which rule files apply to a path, and what they cost."""

    def text(self, session: Session) -> str:
        """The rules that hold for the whole project."""
