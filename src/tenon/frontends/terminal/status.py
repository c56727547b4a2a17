"""The header and the status line."""

from tenon.core.events import Status
from tenon.core.version import __version__
from tenon.engine import Session
from tenon.engine.meter import dollars
from tenon.frontends.terminal import wording
from tenon.frontends.terminal.layout import MARGIN, TextLayout, words
from tenon.frontends.terminal.scrollback import Row

NEARLY = 0.8
"""From this share of the window or the budget, the figure is coloured."""
SERVER_DOWN = "model server is down"

_MODE_STYLES = {"plan": "literal", "auto-edit": "good", "auto": "doubt", "yolo": "bad"}


def header(layout: TextLayout, session: Session) -> list[Row]:
    title = words(("Tenon", "chosen"), (f" {__version__}  ", "dim"), wording.project(session))
    return layout.wrap(title) + layout.wrap((" · ".join(wording.setting(session)), "dim"))


def status_line(layout: TextLayout, status: Status, state: str) -> Row:
    """As many facts as fit; the number beside each is its rank, and the highest goes first."""
    badges = {name: text for name, text in status.badges.items() if name not in wording.HEADER_BADGES}
    facts = [
        (1, state, "bad") if state == SERVER_DOWN else (6, state, "dim"),
        (2, badges.pop("router", "") or status.model or "no model", "dim"),
        (0, status.mode, _MODE_STYLES.get(status.mode, "dim")),
        (1, *_context(status)),
        (7, wording.tokens(status.usage), "dim"),
        (3, *_cost(status)),
        (5, badges.pop("branch", ""), "dim"),
        *((4, text, "accent") for text in badges.values()),
    ]
    facts = [fact for fact in facts if fact[1]]
    while True:
        line = words(*(part for _, text, style in facts for part in ((" · ", "faint"), (text, style))))[3:]
        if len(facts) == 1 or line.cell_len + len(MARGIN) <= layout.width:
            return layout.line(MARGIN, line)
        facts.remove(max(facts, key=lambda fact: fact[0]))


def _context(status: Status) -> tuple[str, str]:
    """The text and its style."""
    if not status.context_used:
        return "", "dim"
    if not status.context_window:
        return f"{wording.count(status.context_used)} context", "dim"
    share = status.context_used / status.context_window
    return f"{share:.0%} context", "doubt" if share >= NEARLY else "dim"


def _cost(status: Status) -> tuple[str, str]:
    """The text and its style."""
    spent = status.usage.cost_usd or 0
    if status.budget:
        return f"{dollars(spent)} of {dollars(status.budget)}", "doubt" if spent >= status.budget * NEARLY else "dim"
    return dollars(spent) if spent else "", "dim"
