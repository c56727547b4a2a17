"""What the code index offers to other features."""

from typing import NamedTuple, Protocol

from tenon.engine import Session


class IndexMatch(NamedTuple):
    path: str
    line: int
    """The first of a definition, or of a part of a long one, from 1."""
    score: float


class CodeIndex(Protocol):
    async def matches(self, session: Session, query: str) -> list[IndexMatch]:
        """The code that shares the most telling words with the query, the best first. Raises TenonError."""
