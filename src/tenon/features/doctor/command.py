"""Run every check, and give the findings as a table, as JSON, or as a report to share."""

import platform
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct

from tenon.core.details import Table
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Shown
from tenon.core.version import __version__
from tenon.engine import Session
from tenon.features.doctor import checks
from tenon.features.doctor.checks import Diagnosis, Status
from tenon.features.doctor.model import model
from tenon.store import spending

_HEADING = "# Tenon doctor report\n"
_CHECKS: dict[str, Callable[[Session, bool], Awaitable[Diagnosis]]] = {
    "git": checks.git,
    "bash": checks.bash,
    "ripgrep": checks.search,
    "sandbox": checks.sandbox,
    "config": checks.config,
    "database": checks.database,
    "keys": checks.keys,
    "model": model,
}


class Check(Struct, frozen=True):
    name: str
    status: Status
    detail: str


async def doctor(session: Session, *, fix: bool, with_model: bool, report_file: str) -> Shown:
    report = _report_path(session, report_file) if report_file else None
    found = []
    for name, check in _CHECKS.items():
        if name == "model" and not with_model:
            continue
        try:
            found.append(Check(name, *await check(session, fix)))
        except (TenonError, OSError) as error:
            found.append(Check(name, "failed", str(error).replace("then /retry", "then run this again")))
    title = f"Tenon {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    if report:
        report.write_text(_report(session, title, found), encoding="utf-8")
        session.notify(f"Wrote {report}.")
    failed = [check.name for check in found if check.status == "failed"]
    if failed:
        session.current_turn.mark("error", f"these checks failed: {', '.join(failed)}")
    table = Table(["Check", "Status", "Detail"], [[c.name, c.status, c.detail] for c in found], title)
    return Shown(table, {"ok": not failed, "version": __version__, "checks": found, "usage": _usage(session)})


def _usage(session: Session) -> dict[str, int]:
    """Counters for a monitoring probe, over all conversations."""
    totals = spending.totals(session.db, "model", 0)
    names = ("requests", "input", "cache_read", "cache_write", "output")
    return {name: sum(getattr(total, name) for total in totals) for name in names}


def _report_path(session: Session, typed: str) -> Path:
    """Refused now, before any request is paid for."""
    path = session.root / Path(typed).expanduser()
    if path.is_dir():
        raise UsageError(f"{path} is a folder; give --report a file's name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_HEADING)) not in (b"", _HEADING.encode()):
                raise UsageError(f"{path} exists and is not an earlier report; give --report another name")
    return path


def _report(session: Session, title: str, found: list[Check]) -> str:
    """Settings are named without their values, because a header, a command or a URL's query may hold a secret."""
    lines = [_HEADING, title, "", *(f"- {check.name}: {check.status}. {check.detail}" for check in found), ""]
    lines += (f"Set in {file.path}: {', '.join(file.data)}" for file in session.config.files if file.data)
    lines.append(f"Features: {', '.join(session.registry.loaded)}")
    text = re.sub(r"(https?://[^\s?]*)\?\S+", r"\1?[hidden]", "\n".join(lines))
    return session.masked(text).replace(f"{Path.home()}/", "~/") + "\n"
