"""The checks that need no network. Each raises TenonError to fail, with the cause and the next step."""

import stat
from typing import Literal, NamedTuple

from tenon.core.errors import TenonError
from tenon.core.text import decode, one_line
from tenon.engine import Session
from tenon.policy.settings import PolicySettings
from tenon.policy.trust import needs_trust
from tenon.providers.credentials import credentials_path, find_key, saved_keys
from tenon.providers.presets import PRESETS
from tenon.workspace.bash import find_bash, is_old
from tenon.workspace.process import find_program, run_program
from tenon.workspace.ripgrep import ripgrep
from tenon.workspace.sandbox.advice import how_to_get_one
from tenon.workspace.sandbox.opening import unavailable

PROGRAM_SECONDS = 10
Status = Literal["ok", "fixed", "warning", "failed"]


class Diagnosis(NamedTuple):
    status: Status
    detail: str


async def _version(session: Session, program: str, path: str | None) -> Diagnosis:
    if not path:
        raise TenonError(f"{program} is not on PATH. Install it with the system's package manager.")
    done = await run_program([path, "--version"], cwd=session.home, timeout=PROGRAM_SECONDS)
    if done.exit != 0:
        raise TenonError(f"`{path} --version` failed: {one_line(decode(done.stderr).text, 200)}. Install it again.")
    return Diagnosis("ok", decode(done.stdout).text.partition("\n")[0])


async def git(session: Session, _fix: bool) -> Diagnosis:
    return await _version(session, "git", find_program("git"))


async def bash(session: Session, _fix: bool) -> Diagnosis:
    path = find_bash()
    found = await _version(session, "bash", path)
    if path and is_old(path):
        return Diagnosis("warning", f"{found.detail}. Models write for bash 5, which `brew install bash` adds.")
    return found


async def search(session: Session, _fix: bool) -> Diagnosis:
    output = await ripgrep(session.home, ["--version"], separator=b"\n", max_bytes=4096)
    if not output.records:
        raise TenonError(f"ripgrep does not run: {output.complaint}. Install it again.")
    return Diagnosis("ok", decode(output.records[0]).text)


async def sandbox(session: Session, _fix: bool) -> Diagnosis:
    reason = unavailable()
    if not reason:
        return Diagnosis("ok", "available")
    wanted = session.gate.mode == "auto" or session.config.read(PolicySettings).sandbox
    detail = f"{reason.rstrip('.')}. Without it, `auto` asks and no change is proved. {how_to_get_one()}"
    return Diagnosis("failed" if wanted else "warning", detail)


async def config(session: Session, _fix: bool) -> Diagnosis:
    """A file that cannot be read at all stops Tenon before any command, with its line."""
    problems = [*session.config.warnings(), *session.registry.warnings]
    if not session.config.trusted and needs_trust(session.root):
        problems.append("This project's own config is not loaded until you run `tenon trust`.")
    if problems:
        return Diagnosis("warning", " ".join(problems))
    paths = [str(file.path) for file in session.config.files if file.path.exists()]
    return Diagnosis("ok", ", ".join(paths) or "defaults; `tenon setup` writes a commented file")


async def database(session: Session, _fix: bool) -> Diagnosis:
    db = session.db
    verdict = db.value("PRAGMA quick_check(1)")
    if verdict != "ok":
        raise TenonError(
            f"{db.path} is damaged ({one_line(verdict)}). `sqlite3 OLD .recover | sqlite3 NEW` may save it."
        )
    with db.transaction():  # proves that it can be written
        searchable = db.value("SELECT sqlite_compileoption_used('ENABLE_FTS5')")
    if not searchable:
        raise TenonError("this Python's SQLite has no FTS5, which search needs. Install Tenon with another Python.")
    return Diagnosis("ok", f"{db.path}, {db.path.stat().st_size / 1e6:,.1f} MB")


async def keys(session: Session, fix: bool) -> Diagnosis:
    path = credentials_path(session.home)
    sources = dict.fromkeys(saved_keys(session.home), "saved")
    for name, preset in PRESETS.items():
        key = find_key(name, preset.key_variables, session.home)
        if key and key.source != str(path):
            sources[name] = key.source
    found = ", ".join(f"{name} ({source})" for name, source in sources.items()) or "none; `tenon connect` adds one"
    if not (path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077):
        return Diagnosis("ok", found)
    if not fix:
        raise TenonError(f"other users can read {path}. `tenon doctor --fix` sets mode 600.")
    path.chmod(0o600)
    return Diagnosis("fixed", f"{path} now has mode 600. Keys: {found}")
