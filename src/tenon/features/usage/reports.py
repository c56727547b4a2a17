"""`/usage`, `/budget` and `/stats`."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import msgspec

from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.model import Usage
from tenon.core.records import Spend, TurnEnd, TurnStart
from tenon.core.text import one_line, plural
from tenon.engine import Session
from tenon.engine.meter import dollars, unknown_price
from tenon.store.spending import Grouping, Total, totals

SPARK_CELLS = 60
BAR_CELLS = 10
MAX_DRAWN_TURNS = 30
PROMPT_CHARACTERS = 24


def usage(session: Session) -> Shown:
    spends = [logged.entry for logged in session.log.read(Spend, every_branch=True)]
    total = Usage.total([spend.usage for spend in spends])
    seconds = sum(spend.seconds for spend in spends)
    data: dict[str, object] = {"requests": len(spends), "seconds": round(seconds, 3), **msgspec.to_builtins(total)}
    if not spends:
        return Shown(Plain("This conversation has made no request yet."), data)
    known = sum(spend.usage.cost_usd or 0 for spend in spends)
    rows = [
        ["requests", f"{len(spends):,}, to {', '.join(dict.fromkeys(spend.model for spend in spends))}"],
        ["fresh input", f"{total.input:,}"],
        ["cache read", f"{total.cache_read:,} ({total.cache_read / max(total.prompt, 1):.0%} of all input)"],
        ["cache write", f"{total.cache_write:,}"],
        ["output", f"{total.output:,}"],
        ["cost", _cost(total.cost_usd, known)],
        ["model time", f"{seconds:,.1f} s"],
    ]
    estimated = sum(spend.estimated for spend in spends)
    if estimated:
        rows.append(["estimated", f"{plural(estimated, 'request')}, for which the service reported no usage"])
    if session.settings.budget is not None:
        rows.append(["budget", _standing(session)])
    turns = _by_turn(session)
    data["turns"] = [{"prompt": prompt, **msgspec.to_builtins(used)} for prompt, used in turns]
    if len(turns) > 1:
        session.show(_chart(turns))
    return Shown(Table(["", ""], rows), data)


def _by_turn(session: Session) -> list[tuple[str, Usage]]:
    """Turns that were rewound count too, since they were paid for. What `/compact` or `/commit` spends stands apart."""
    turns: list[tuple[str, list[Usage]]] = []
    is_in_turn = False
    for _, _, entry in session.log.read(TurnStart, Spend, TurnEnd, every_branch=True):
        if isinstance(entry, TurnStart):
            turns.append((entry.prompt, []))
            is_in_turn = True
        elif isinstance(entry, Spend):
            label = f"({entry.purpose})"
            if not (is_in_turn or (turns and turns[-1][0] == label)):
                turns.append((label, []))
            turns[-1][1].append(entry.usage)
        else:
            is_in_turn = False
    return [(one_line(prompt, PROMPT_CHARACTERS), Usage.total(usages)) for prompt, usages in turns if usages]


def _chart(turns: list[tuple[str, Usage]]) -> Table:
    shown = list(enumerate(turns, 1))[-MAX_DRAWN_TURNS:]
    most_tokens = max(used.prompt + used.output for _, (_, used) in shown)
    most_cost = max(used.cost_usd or 0 for _, (_, used) in shown)
    rows = []
    for number, (prompt, used) in shown:
        tokens = used.prompt + used.output
        cost = (
            f"{_bar(used.cost_usd or 0, most_cost)} {dollars(used.cost_usd)}" if most_cost else dollars(used.cost_usd)
        )
        rows.append([f"{number}. {prompt}", f"{_bar(tokens, most_tokens)} {tokens:,}", cost])
    title = f"The last {len(shown)} of {len(turns):,} turns" if len(shown) < len(turns) else ""
    return Table(["turn", "tokens", "cost"], rows, title)


def _bar(value: float, most: float) -> str:
    cells = math.ceil(BAR_CELLS * value / most) if most else 0
    return "█" * cells + "·" * (BAR_CELLS - cells)


def budget(session: Session, amount: str) -> str:
    if amount.lower() in ("off", "none"):
        session.config.set("budget", None)
    elif amount:
        amount = amount.removeprefix("$")
        session.config.derive({"budget": amount}).read(type(session.settings))  # a typo is named before a missing price
        if session.model_name and not session.listing(session.model).tiers:
            raise UsageError(unknown_price(session.model.info))
        session.config.set("budget", amount)
    return _standing(session)


def _standing(session: Session) -> str:
    meter = session.host.meter
    limit = session.settings.budget
    if meter.usage.prompt:
        spent = _cost(meter.usage.cost_usd, meter.spent)
    else:
        spent = dollars(0)
    return f"Spent since Tenon started: {spent}, " + (
        f"of a budget of {dollars(limit)}." if limit else "with no budget."
    )


def stats(session: Session, days: int) -> Shown:
    first = date.today() - timedelta(days - 1)
    groupings: tuple[Grouping, ...] = ("day", "model", "project")
    groups = {by: totals(session.db, by, datetime.combine(first, time()).timestamp()) for by in groupings}
    data = {"days": days, **{f"by_{by}": msgspec.to_builtins(rows) for by, rows in groups.items()}}
    if not groups["day"]:
        return Shown(Plain(f"No requests in the last {plural(days, 'day')}."), data)
    by_day = {total.key: total for total in groups["day"]}
    calendar = [by_day.get(str(first + timedelta(n))) for n in range(days)]
    title = (
        f"Last {plural(days, 'day')}\n"
        f"tokens {sparkline([_prompt(t) + t.output if t else 0 for t in calendar])}\n"
        f"cost   {sparkline([t.known_cost_usd if t else 0 for t in calendar])}"
    )
    rows = [
        [
            "" if n else by,
            t.key,
            f"{t.requests:,}",
            f"{_prompt(t):,}",
            f"{t.output:,}",
            _cost(t.cost_usd, t.known_cost_usd),
        ]
        for by, group in groups.items()
        for n, t in enumerate(group)
    ]
    return Shown(Table(["by", "", "requests", "input", "output", "cost"], rows, title), data)


def sparkline(values: Sequence[float]) -> str:
    """One cell for each value, or for each run of values if there are too many."""
    step = -(-len(values) // SPARK_CELLS)
    runs = [values[start : start + step] for start in range(0, len(values), step)]
    cells = [sum(run) / len(run) for run in runs]
    return "".join("▁▂▃▄▅▆▇█"[round(7 * cell / max(cells))] if cell else "·" for cell in cells)


def _prompt(total: Total) -> int:
    return total.input + total.cache_read + total.cache_write


def _cost(cost: float | None, known: float) -> str:
    if cost is None and known:
        return f"over {dollars(known)} (some prices are unknown)"
    return dollars(cost)
