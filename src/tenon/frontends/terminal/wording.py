"""Short forms of numbers and facts, shared by the screen and the plain lines."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from tenon.core.events import Prompted
from tenon.core.model import Usage
from tenon.core.text import well_formed
from tenon.engine.meter import dollars

if TYPE_CHECKING:
    from tenon.engine import Session

HEADER_BADGES = ("rules", "facts")
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069]")


def spelled_out(text: str) -> str:
    """For what the user is asked to judge: a control character is shown, since dropping it would hide something."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], well_formed(text))


def count(number: int) -> str:
    for size, unit in ((1_000_000, "M"), (1_000, "k")):
        if number >= size:
            return f"{number / size:.{0 if number >= size * 10 else 1}f}".removesuffix(".0") + unit
    return str(number)


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    if minutes:
        return f"{minutes}m {rest:02}s"
    if seconds >= 1:
        return f"{rest}s"
    return f"{seconds:.1f}s"


def tokens(usage: Usage) -> str:
    if usage.prompt:
        return f"{count(usage.prompt)} in, {count(usage.output)} out"
    return ""


def spending(usage: Usage) -> list[str]:
    return [text for text in (tokens(usage), dollars(usage.cost_usd) if usage.cost_usd else "") if text]


def attached(prompt: Prompted) -> str:
    """A mentioned image comes after a line of text that describes it, and the two are one attachment."""
    names = []
    described = ""
    for each in prompt.contents:
        if not (each.image and described.endswith(each.label)):
            names.append(each.label)
        described = "" if each.image else each.label
    return f"attached {', '.join(names)}"


def notes(session: "Session") -> list[str]:
    """What features have to say in the header."""
    found = ((name, text) for name in HEADER_BADGES if (text := session.badges.get(name)))
    return [text if ":" in text else f"{name}: {text}" for name, text in found]


def project(session: "Session") -> str:
    root = session.root
    home = Path.home()
    return str("~" / root.relative_to(home) if root.is_relative_to(home) else root)


def setting(session: "Session") -> list[str]:
    """The model, the mode and the conversation."""
    conversation = session.log.conversation
    name = f"conversation {conversation.name or conversation.id}"
    known = conversation.name or session.log.stored
    return [session.model_name or "no model yet", f"{session.gate.mode} mode", name if known else "new conversation"]
