"""What the gate decides."""

from typing import Literal

from msgspec import Struct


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
    """The user asked to be asked, by a rule or with /confirm, so no hook may answer for them."""


class Ruling(Struct, frozen=True):
    concerns: tuple[Concern, ...] = ()
    sandboxed: bool = False
    unconfined: str | None = None
    """Why a command that should run in the sandbox will not."""

    @property
    def decision(self) -> Literal["allow", "ask", "deny"]:
        if any(concern.refuses for concern in self.concerns):
            return "deny"
        return "ask" if self.concerns else "allow"

    @property
    def firm(self) -> bool:
        return any(concern.firm for concern in self.concerns)

    @property
    def reason(self) -> str:
        reasons = list(dict.fromkeys(concern.reason for concern in self.concerns))
        return "; ".join(reasons[:4]) + (f"; and {len(reasons) - 4} more" if len(reasons) > 4 else "")

    @property
    def rules(self) -> list[str]:
        """The rules that together let this action run unasked, or none if rules cannot do that."""
        rules = [concern.rule for concern in self.concerns if concern.rule]
        return list(dict.fromkeys(rules)) if len(rules) == len(self.concerns) else []

    @property
    def remedy(self) -> str:
        """What would let it run when nobody is there to ask."""
        flags = [concern.flag for concern in self.concerns if concern.flag]
        rules = [concern.rule for concern in self.concerns if concern.rule and not concern.flag]
        steps = [f"pass {' '.join(dict.fromkeys(flags))}"] if flags else []
        if rules:
            steps.append(f"add {', '.join(list(dict.fromkeys(rules))[:4])} to `allow` under [permissions]")
        if len(flags) + len(rules) < len(self.concerns):
            steps.append("approve it in an interactive session")
        return " and ".join(steps)
