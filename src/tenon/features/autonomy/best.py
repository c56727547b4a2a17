"""`/best` and `--best`: attempts in copies of the project, of which the verify command picks one."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from tenon.agents.children import in_parallel
from tenon.agents.copies import changes_of, child_in_copy
from tenon.agents.merging import merge
from tenon.core.details import Markdown, Table
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Result, Shown
from tenon.core.messages import UserPart
from tenon.core.text import one_line, plural
from tenon.engine import Session
from tenon.engine.meter import dollars
from tenon.engine.role import Role
from tenon.evidence.verify import run_verify
from tenon.workspace.copies.relocation import moved
from tenon.workspace.snapshots import Change

TEMPERATURE = 0.7
"""For the later attempts of a small model, which would otherwise give its first answer again."""


class Attempt(Struct, frozen=True):
    number: int
    model: str
    result: Result
    changes: list[Change]
    fault: str | None
    """Why it cannot win."""

    @property
    def size(self) -> int:
        """The lines added and removed. A file that has no lines to count, or only a new mode, is one."""
        files = self.result.receipt.files if self.result.receipt else []
        return sum((file.added or 0) + (file.removed or 0) or 1 for file in files)

    @property
    def verdict(self) -> str:
        if self.result.receipt:
            return self.result.receipt.verdict
        return ""

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        """A proved change, then a small one. Doing nothing comes last, although it is the smallest of all."""
        return not self.size, self.verdict != "verified", self.size, self.number


class Contest:
    def __init__(self, session: Session, count: int, models: Sequence[str]) -> None:
        """Raises UsageError for whatever would make every attempt a waste."""
        self._session = session
        self._count = count
        self._models = list(models)
        self._verify = session.settings.verify_command
        if not self._verify:
            raise UsageError("a verify command picks the best attempt; set one with --verify or `/verify COMMAND`")
        if session.gate.mode == "plan":
            raise UsageError("attempts change files, which plan mode forbids; choose another mode first")
        off = [name for name in ("verify", "receipt") if name not in session.registry.loaded]
        if off:
            raise UsageError(f"attempts cannot be judged while `{off[0]}` is in disable_plugins")
        if len(models) > count:
            raise UsageError(f"{len(models)} models need at least {len(models)} attempts, not {count}")
        for name in models:
            session.host.model(name)
        if not models:
            session.model  # noqa: B018

    async def run(self, words: str, parts: list[UserPart]) -> Shown:
        session = self._session
        self._models = self._models or [session.current_turn.model_name or session.model_name or ""]
        attempts = await in_parallel(session, lambda n: self._attempt(n, words, parts), range(1, self._count + 1))
        winner = min((each for each in attempts if not each.fault), key=lambda each: each.rank, default=None)
        session.emit(_scoreboard(attempts, winner))
        return Shown(Markdown(await self._apply(winner) if winner else self._give_up(attempts)))

    async def _attempt(self, number: int, words: str, parts: Sequence[UserPart]) -> Attempt:
        parent = self._session
        repeat, index = divmod(number - 1, len(self._models))
        model = self._models[index]
        varied = repeat and parent.host.model(model).info.dialect == "text"
        role = Role(
            f"attempt {number}", denied=frozenset(["ask_user", "remember"]), temperature=TEMPERATURE if varied else None
        )
        async with child_in_copy(parent, role, model=model, settings={"verify": self._verify}) as session:
            session.config.set("verify", verify := moved(self._verify, parent.root, session.root))
            result = await session.prompt(moved(words, parent.root, session.root), parts, typed=False)
            fault = _fault(result, session.masked(verify))
            try:
                changes = [] if fault else await changes_of(session)
            except TenonError as error:
                changes = []
                fault = str(error)
        return Attempt(
            number, model, replace(result, text=moved(result.text, session.root, parent.root)), changes, fault
        )

    async def _apply(self, winner: Attempt) -> str:
        session = self._session
        name = f"attempt {winner.number}"
        merged = await merge(session, winner.changes, name, whole=True)
        if merged.conflicts:
            session.current_turn.mark("failed", f"{name} passed, but could not be merged into the project")
            return merged.describe()
        if merged.dropped:
            session.notify(replace(merged, files=[]).describe(), "warning")
        status = (await run_verify(session, self._verify)).exit
        if status:
            failure = f"{name} passed in its copy, but `{one_line(self._verify)}` fails here (exit {status})"
            session.current_turn.mark("failed", f"{failure}; /undo takes it back")
        if merged.files:
            verdict = f"Applied {name} of {self._count}."
        else:
            verdict = "No attempt that passed changed a file."
        return f"{winner.result.text.strip()}\n\n{verdict}".strip()

    def _give_up(self, attempts: Sequence[Attempt]) -> str:
        turn = self._session.current_turn
        results = [attempt.result for attempt in attempts]
        if not any(result.status in ("done", "failed") for result in results):  # None got as far as being judged.
            turn.mark(results[0].status, results[0].error)
        elif blocked := turn.status == "blocked" and turn.error:
            self._session.notify(blocked, "warning")  # The graver status below hides it.
        if turn.status in ("done", "blocked"):
            turn.mark("failed", f"no attempt passed `{one_line(self._verify)}`")
        return f"No attempt passed, out of {self._count}, so nothing was applied."


def _fault(result: Result, verify: str) -> str | None:
    receipt = result.receipt
    if receipt and receipt.weakened:
        return f"weakened {receipt.weakened[0]}"
    if receipt and receipt.verdict == "unverified" and result.status == "done":
        return receipt.reason
    last = receipt.checks[-1] if receipt and receipt.checks else None
    if last and last.command == verify and not last.stale and result.status in ("done", "blocked", "failed"):
        if last.exit:
            return f"failed (exit {last.exit})"
        return None
    return f"{result.status}: {result.error or 'its files were not verified'}"


def _scoreboard(attempts: Sequence[Attempt], winner: Attempt | None) -> Shown:
    rows = []
    data = []
    for each in attempts:
        outcome = each.fault or each.verdict
        if each is winner:
            outcome += ", and won"
        cost = each.result.usage.cost_usd
        rows.append([str(each.number), each.model, plural(each.size, "line"), dollars(cost), one_line(outcome, 100)])
        facts = {"model": each.model, "lines": each.size, "cost_usd": cost, "verdict": each.verdict}
        data.append(facts | {"fault": each.fault, "won": each is winner})
    return Shown(Table(["Attempt", "Model", "Diff", "Cost", "Outcome"], rows), {"attempts": data})
