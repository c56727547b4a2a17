"""What the gate decides."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tenon.core.text import at_most

ALL_EDITS = "Edit(./**)"
CHECKS = "Bash(<checks>)"
"""The rule for the project's tests and linters, however they are spelled."""
FILE_COMMANDS = "Bash(<files>)"
"""The rule for the plain file commands that `auto-edit` runs unasked."""

MAX_REASONS = 4


class Concern(Struct, frozen=True):
    """One reason why an action cannot simply run."""

    reason: str
    refuses: bool = False
    flag: str | None = None
    """The command-line flag that would lift it."""
    rule: str | None = None
    """The allow rule that would lift it."""
    key: str = ""
    """Without a rule, what an approval for the whole conversation is remembered by."""
    firm: bool = False
    """A rule, /confirm or a hook wants the user asked, so no hook may answer for them."""
    routine: bool = False
    """The mode asks about every edit or command like this one, so a question need not say why."""
    advice: str = ""
    """For a refusal that is no prohibition, what the model can do instead."""


class Ruling(Struct, frozen=True):
    concerns: tuple[Concern, ...] = ()
    sandboxed: bool = False
    unconfined: str | None = None
    """Why a command that should run in the sandbox will not."""
    read_only: bool = False
    """The sandbox must let it change nothing, and hide what may not be read."""

    @property
    def decision(self) -> Literal["allow", "ask", "deny"]:
        if any(concern.refuses for concern in self.concerns):
            return "deny"
        return "ask" if self.concerns else "allow"

    @property
    def firm(self) -> bool:
        return any(concern.firm for concern in self.concerns)

    @property
    def routine(self) -> bool:
        return all(concern.routine for concern in self.concerns)

    @property
    def reason(self) -> str:
        return _reasons(self.concerns)

    @property
    def advice(self) -> str:
        """What the model is told along with a refusal."""
        if all(concern.advice for concern in self.concerns):
            return " ".join(dict.fromkeys(concern.advice for concern in self.concerns))
        return "Do not try to get round this."

    @property
    def reason_beyond_the_obvious(self) -> str:
        return _reasons([concern for concern in self.concerns if not concern.routine])

    @property
    def grants(self) -> list[str]:
        """The rules that an approval for the whole conversation adds."""
        return list(dict.fromkeys(concern.rule for concern in self.concerns if concern.rule))

    @property
    def rules(self) -> list[str]:
        """The rules that together let this action run unasked, or none if rules cannot do that."""
        if all(concern.rule for concern in self.concerns):
            return self.grants
        return []

    @property
    def remedy(self) -> str:
        """What would let it run when nobody is there to ask."""
        flags = [concern.flag for concern in self.concerns if concern.flag]
        rules = [concern.rule for concern in self.concerns if concern.rule and not concern.flag]
        steps = []
        if flags:
            steps.append(f"pass {' '.join(dict.fromkeys(flags))}")
        if rules:
            named = list(dict.fromkeys(rules))[:MAX_REASONS]
            steps.append(f"add {', '.join(named)} to `allow` under [permissions]")
        if len(flags) + len(rules) < len(self.concerns):
            steps.append("approve it in an interactive session")
        return " and ".join(steps)


def _reasons(concerns: Sequence[Concern]) -> str:
    reasons = list(dict.fromkeys(concern.reason for concern in concerns))
    return "; ".join(at_most(reasons, MAX_REASONS))
