"""Having the model draft words, and the user approve them. With nobody to ask, a draft stands and a warning stops."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from tenon.core.details import Detail, Plain
from tenon.core.errors import Refused, TenonError
from tenon.core.events import Choice, Progress, Question
from tenon.core.text import at_most, clip, printable
from tenon.engine import Session
from tenon.engine.requests import complete
from tenon.features.git.patches import Patch
from tenon.features.git.repository import Repository
from tenon.features.git.secrets import may_show

MAX_DIFF_CHARACTERS = 60_000
MIN_PATCH_CHARACTERS = 400
MAX_LISTED = 40


def room(session: Session) -> int:
    """How many characters of a diff one request may hold: about a third of the model's window."""
    return min(MAX_DIFF_CHARACTERS, session.window or MAX_DIFF_CHARACTERS)


def listing(lines: Iterable[str]) -> str:
    return "\n".join(at_most(list(lines), MAX_LISTED))


async def digest(repository: Repository, patches: list[Patch]) -> str:
    """The changes for the model. Small patches go in whole, and large ones share the room that is left."""

    def build(left: int) -> str:
        shown = []
        for done, patch in enumerate(sorted(patches, key=lambda patch: len(patch.text))):
            if left > 0 and may_show(repository, patch):
                shown.append(clip(patch.text, max(MIN_PATCH_CHARACTERS, left // (len(patches) - done))))
                left -= len(shown[-1])
        return "\n".join([listing(patch.summary for patch in patches), "", *shown])

    return await asyncio.to_thread(build, room(repository.session))


async def ask_model(session: Session, prompt: str, activity: str, **fields: str) -> str:
    session.emit(Progress(activity))
    reply = await complete(session, prompt_text(prompt, **fields), purpose=prompt)
    if reply.stop == "length":
        session.notify("the model's reply was cut off at its output limit", "warning")
    return plain_answer(reply.text)


def prompt_text(name: str, **fields: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text("utf-8").format(**fields)


def plain_answer(text: str) -> str:
    answer = printable(text).strip()
    fenced = re.fullmatch(r"(?s)```\w*\n(.*)\n```", answer)
    return fenced[1].strip() if fenced else answer


async def draft(session: Session, prompt: str, activity: str, **fields: str) -> str:
    """A user who is here can write the words themselves, so then a model that fails is only a warning."""
    try:
        text = await ask_model(session, prompt, activity, **fields)
        if text:
            return text
        raise TenonError("the model gave an empty draft; try again, or give the words yourself")
    except TenonError as error:
        if not session.channel.interactive:
            raise
        session.notify(f"there is no draft: {error}", "warning")
        return ""


async def edit(session: Session, request: str, text: str, details: Iterable[Detail] = ()) -> str:
    """The user's version of the text, which is empty if they cancel."""
    if not session.channel.interactive:
        return text
    return (await session.ask(Question("edit", request, details=list(details), default=text))).text.strip()


async def confirm(session: Session, verb: str, warnings: Iterable[str], *, forced: bool = False) -> bool:
    """Whether to go on in spite of these warnings. The first choice, which Enter takes, is the safe one."""
    text = await asyncio.to_thread(listing, warnings)
    if not text:
        return True
    if forced:
        session.notify(text, "warning")
        return True
    if not session.channel.interactive:
        raise Refused(f"{text}\nNothing was changed. To {verb} anyway, add --force.")
    choices = [Choice("no", "No, stop"), Choice("yes", f"Yes, {verb} anyway")]
    answer = await session.ask(Question("choice", f"{verb.capitalize()} anyway?", choices, [Plain(text)]))
    return answer.choice == "yes"
