"""Totals over the `spend` entries of every conversation."""

from typing import Literal

from msgspec import Struct

from tenon.store.database import Database

Grouping = Literal["day", "model", "project"]
_KEYS: dict[Grouping, str] = {
    "day": "date(time, 'unixepoch', 'localtime')",
    "model": "json_extract(body, '$.model')",
    "project": "project",
}


class Total(Struct, frozen=True):
    key: str
    requests: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    cost_usd: float | None
    """None if any request had no price."""
    known_cost_usd: float


def totals(db: Database, by: Grouping, since: float) -> list[Total]:
    """One row for each day, model or project, in the order of their keys."""
    tokens = ", ".join(
        f"sum(json_extract(body, '$.usage.{n}'))" for n in ("input", "cache_read", "cache_write", "output")
    )
    cost = "json_extract(body, '$.usage.cost_usd')"
    rows = db.rows(
        f"SELECT {_KEYS[by]}, count(*), {tokens},"
        f" CASE WHEN count({cost}) = count(*) THEN total({cost}) END, total({cost})"
        " FROM entries JOIN conversations ON conversations.id = conversation"
        " WHERE kind = 'spend' AND time >= ? AND json_valid(body) GROUP BY 1 ORDER BY 1",
        since,
    )
    return [Total(*row) for row in rows]
