"""Asking the gate about an action, and the user when the gate says so."""

from tenon.core.effects import only_reads
from tenon.core.errors import Refused
from tenon.runtime.actions import Action


async def authorize(action: Action) -> None:
    session = action.session
    if action.asked_by == "user" or session.gate.mode == "yolo" or only_reads(action.effects):
        return
    if session.top.turn:
        session.top.turn.mark("blocked", f"{action.name} needs an approval; --yolo grants it")
    raise Refused("Refused: this needs an approval, and nobody is here to give it.")
