"""A command becomes verified when it is seen to work."""

import os
from pathlib import Path

from tenon.core.details import Ran, Step
from tenon.core.effects import Run
from tenon.engine import Action
from tenon.evidence.checks import NOT_RUNNABLE
from tenon.policy.commands import simple_commands
from tenon.project.facts import ProvenCommand, proofs, set_proof

_HARMLESS = ("-q", "-qq", "--quiet", "-v", "-vv", "--verbose", "-x", "--silent", "--tb=short", "--tb=line")


def learn(action: Action, ran: Ran, commands: dict[str, str]) -> bool:
    """Record what `ran` shows of these commands, and return whether that is news. Failing tests disprove nothing."""
    session = action.session
    before = proofs(session)
    starts = (effect.cwd for effect in action.effects if isinstance(effect, Run))
    if ran.exit is None or any(start != session.root for start in starts):
        return False
    whole = [Step(ran.command, ran.exit)]
    if ran.steps and _stays_in(session.root, ran.command):
        parts = ran.steps
    else:
        parts = whole
    for name, declared in commands.items():
        steps = whole if ran.command.strip() == declared else parts
        for step in steps:
            if _essence(step.command) != _essence(declared):
                continue
            if step.exit == 0:
                set_proof(session, name, _proven(declared, step.command))
            elif step.exit in NOT_RUNNABLE and name in before and before[name].ran == step.command.strip():
                set_proof(session, name, None)
    return proofs(session) != before


def _stays_in(root: Path, script: str) -> bool:
    moves = [words[1:] for words in simple_commands(script) if words[:1] in (["cd"], ["pushd"])]
    return all(os.path.normpath(root / "/".join(to or ["~"])) == str(root) for to in moves)


def _proven(declared: str, command: str) -> ProvenCommand:
    """It is remembered as it was run, unless that had variables or redirections of its own."""
    is_plain = not any(character in command for character in "=<>$\n")
    return ProvenCommand(declared, command.strip() if is_plain else declared)


def _essence(command: str) -> list[list[str]]:
    """`python -m pytest -q` is `pytest`, and `pytest --version` or `pytest one_file.py` is not."""
    return [[word for word in words if word not in _HARMLESS] for words in simple_commands(command)]
