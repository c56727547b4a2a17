"""`tenon doctor --conformance`: what works with the user's own model, as a table that is fit to share."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec import Struct

from tenon.core.details import Table
from tenon.core.errors import ModelError, UsageError
from tenon.core.events import Progress, Shown
from tenon.core.model import Usage
from tenon.core.version import __version__
from tenon.engine import Session
from tenon.engine.meter import dollars
from tenon.features.doctor import probes

Probe = Callable[[Session], Awaitable[str | None]]
PROBE_SECONDS = 180
"""For one check. A small model may write until its output limit, which takes many minutes on a CPU."""

_STATUSES = {True: "ok", False: "failed", None: "unknown"}
_PROBES: dict[str, Probe] = {
    "parallel calls": probes.parallel_calls,
    "a call through use": probes.call_through_use,
    "a long write": probes.long_write,
    "an image": probes.image,
    "a cache hit": probes.cache_hit,
    "a resume": probes.resume,
    "an interrupt": probes.interrupt,
}
_USUAL_USAGE = Usage(input=16_000, output=4_000)
_ACCOUNT_FAILURES = ("bad_key", "no_credit", "no_access", "iam", "network")
"""At the first request, these say nothing about the model, so they end the suite with their own message."""


class ProbeResult(Struct, frozen=True):
    name: str
    passed: bool | None
    """None if it could not be observed."""
    seconds: float
    cost_usd: float | None
    detail: str


async def conformance(session: Session) -> Shown:
    name = session.model.info.name
    if session.model.info.dialect != "native":
        raise UsageError(f"{name} uses the text dialect, and this suite checks tool calls; add --dialect native")
    expected = session.listing(session.model).cost(_USUAL_USAGE)
    price = "Its price is unknown" if expected is None else f"That costs about {dollars(expected)}"
    session.notify(f"Sending up to 11 short requests to {name}. {price}.")
    results = [await _run(session, title, probe) for title, probe in _PROBES.items()]
    failed = [result.name for result in results if result.passed is False]
    if failed:
        session.current_turn.mark("error", f"these did not work: {', '.join(failed)}")
    cost = Usage.total(session.current_turn.usages).cost_usd
    rows = [[r.name, _STATUSES[r.passed], f"{r.seconds:.1f}", dollars(r.cost_usd), r.detail] for r in results]
    title = f"Tenon {__version__} with {name}. Cost: {dollars(cost)}."
    data = {"ok": not failed, "version": __version__, "model": name, "cost_usd": cost, "checks": results}
    return Shown(Table(["Check", "Status", "Seconds", "Cost", "Detail"], rows, title), data)


async def _run(session: Session, title: str, probe: Probe) -> ProbeResult:
    session.emit(Progress(f"Checking {title}"))
    usages = session.current_turn.usages
    before = len(usages)
    began = time.monotonic()
    passed: bool | None = False
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            problem = await probe(session)
        passed = problem is None
    except probes.CannotTell as reason:
        passed = None
        problem = str(reason)
    except TimeoutError:
        problem = f"it did not finish in {PROBE_SECONDS} s"
    except ModelError as error:
        if not usages and error.kind in _ACCOUNT_FAILURES:
            raise
        session.notify(f"{title}: {error}", "warning")
        problem = f"the request failed: {error.kind.replace('_', ' ')}"
    cost = 0.0 if passed is None else Usage.total(usages[before:]).cost_usd
    return ProbeResult(title, passed, round(time.monotonic() - began, 1), cost, problem or "")
