"""The receipt: what Tenon observed during a turn, as opposed to what the model claims."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["failed", "verified", "unverified", "unchanged"]


class FileChange(Struct, frozen=True):
    path: str
    change: Literal["added", "modified", "deleted"]
    added: int | None = None
    """Lines added; None where lines cannot be counted."""
    removed: int | None = None


class Check(Struct, frozen=True):
    command: str
    exit: int
    stale: bool


class Receipt(Struct, frozen=True):
    verdict: Verdict
    files: list[FileChange] = []
    checks: list[Check] = []
    reason: str = ""
    exercised: list[Check] = []
    """Other commands that ran on the finished work. They verify nothing."""
    refused: list[str] = []
    weakened: list[str] = []
    """How the turn weakened tests that existed before it."""
    uncovered: list[str] = []
    """What undo cannot take back."""
