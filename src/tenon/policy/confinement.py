"""What the sandbox would stop, as far as a script shows it. Such a script asks to run outside, and does not fail."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping

from tenon.policy.analysis import Analysis
from tenon.policy.calls import Call
from tenon.policy.places import Places
from tenon.policy.ruling import Concern
from tenon.policy.words import Unresolved

_GIT_IS_READ_ONLY = sys.platform == "darwin"
"""Only Linux's sandbox can give git a private copy of its data."""


GitSettings = Mapping[str, Mapping[str, str]]
"""Git's settings in each folder where they could be looked up."""


def folders_to_look_up(analysis: Analysis) -> set[str]:
    """Where the script runs a git command whose needs depend on git's settings."""
    folders = set()
    for part in analysis.parts:
        if part.call and not part.read_only and (part.call.program.signs_if or part.call.program.pushes):
            folders.add(part.cwd)
    return folders


def why_outside(analysis: Analysis, places: Places, git: GitSettings) -> str | None:
    """Why the script cannot work in the sandbox."""
    return next(_obstacles(analysis, places, git), None)


def mistaken_tmp(analysis: Analysis, places: Places, *, meant_outside: bool) -> Iterator[Concern]:
    """Refusals for a script that will run outside, where /tmp is not the folder that the model knows by that name."""
    words = [word for part in analysis.parts for word in part.written]
    for path in dict.fromkeys(_in_tmp([*words, *(access.path for access in analysis.accesses)], places)):
        inside = places.in_scratch(path)
        if places.scratch and os.path.lexists(inside):
            reason = f"it would run outside the sandbox, where {path} is not the file that you know"
            yield Concern(reason, refuses=True, advice=f"Out there, yours is {inside}.")
    for part in analysis.parts:
        if meant_outside or not (part.call and part.call.has(part.call.program.adds_repository)):
            continue
        for path in _in_tmp(part.call.operands, places):
            if not os.path.lexists(path):
                reason = f"`{part.call.name}` runs outside the sandbox, so your other commands would not find {path}"
                advice = "Choose a folder in the project, or set unsandboxed=true if you mean the machine's own /tmp."
                yield Concern(reason, refuses=True, advice=advice)


def _in_tmp(words: Iterable[str], places: Places) -> Iterator[str]:
    """The paths below the sandbox's /tmp that these words are, or that they end with as in `--file=PATH`."""
    for word in words:
        named = re.fullmatch(r"(?:[\w-]+=)?@?(/tmp/[^\n]+)", word)
        if named and os.path.normpath(named[1]) != "/tmp" and places.is_sandbox_tmp(named[1]):
            yield os.path.normpath(named[1])


def _obstacles(analysis: Analysis, places: Places, git: GitSettings) -> Iterator[str]:
    for part in analysis.parts:
        call = part.call
        if not call or part.read_only:
            continue
        if call.program.pushes and _has_destination(call, part.cwd, git):
            yield "pushing needs your credentials and has no undo"
        if _signs(call, git.get(part.cwd, {})):
            yield "signing needs your key"
        if call.has(call.program.adds_repository):
            yield f"`{call.name}` changes git's configuration"
        if _GIT_IS_READ_ONLY and call.name.startswith("git "):
            yield "git cannot write in the sandbox on this system"
    for access in analysis.accesses:
        if access.use != "write" or places.is_sandbox_tmp(access.path):
            continue
        real = os.path.realpath(access.path)
        if not places.may_write(real) or places.is_protected(real):
            yield "what it writes is read-only there"


def _has_destination(push: Call, cwd: str, git: GitSettings) -> bool:
    """Without a remote or an address, git only says that it has nowhere to push, which is not worth a question."""
    if cwd not in git or not push.plain or any(name.startswith(("remote.", "url.", "branch.")) for name in git[cwd]):
        return True
    for word in push.arguments:
        if isinstance(word, Unresolved) or "/" in word or ":" in word or os.path.lexists(os.path.join(cwd, word)):
            return True
    return False


def _signs(call: Call, settings: Mapping[str, str]) -> bool:
    if call.has(call.program.keeps):
        return False
    if call.has(call.program.signs):
        return True
    given = dict(word.lower().partition("=")[::2] for word in call.words if "=" in word)  # as with `git -c`
    values = (given.get(name, settings.get(name, "false")) for name in call.program.signs_if)
    return any(value.lower() in ("true", "yes", "on", "1") for value in values)
