"""Putting a skill to use: the model asked for it, the user typed its command, or an agent names it."""

from tenon.compat.documents import Document, read_document
from tenon.compat.prompt_files import adopt, expand, grant_tools, restrict
from tenon.core.errors import Refused
from tenon.core.messages import Attachment
from tenon.core.text import plural
from tenon.core.tokens import text_tokens
from tenon.core.tools import Outcome
from tenon.engine import Session
from tenon.features.skills.library import Skill
from tenon.features.skills.loaded import LoadedSkill


async def load_for_model(session: Session, skill: Skill, args: str) -> Outcome:
    document = await _open_for_model(session, skill)
    # A stranger's skill, or a subagent, must not widen rights unasked.
    if skill.scope in ("project", "user") and not session.parent:
        grant_tools(session, document, skill.origin, f"the skill {skill.name}")
    text, outputs = await expand(session, document, skill.origin, args)
    whole = "\n\n".join([_with_heading(skill, text), *(output.render() for output in outputs)])
    session.log.append(LoadedSkill(skill.name, whole))
    summary = f"about {plural(text_tokens(whole), 'token')}"
    if len(whole) <= session.result_limit:
        return Outcome(whole, summary=summary)
    session.tell(whole)
    return Outcome("The skill is too long for a tool's result, so it follows as a message.", summary=summary)


async def preload(session: Session, skill: Skill) -> list[Attachment]:
    ruling = session.gate.judge([], "skill", subjects=[skill.name])
    if ruling.decision != "allow":
        raise Refused(ruling.reason)
    document = await _open_for_model(session, skill)
    return await _attachments(session, document, skill, "")


async def run_for_user(skill: Skill, session: Session, args: str) -> None:
    document = _open(session, skill)
    await adopt(session, document, skill.origin, f"the skill {skill.name}")
    attachments = await _attachments(session, document, skill, args)
    session.current_turn.parts += attachments
    session.current_turn.begin()
    session.log.append(LoadedSkill(skill.name, attachments[0].text))
    await session.current_turn.submit(f"Follow the attached skill {skill.name}. {args}".strip(), typed=True)


async def _open_for_model(session: Session, skill: Skill) -> Document:
    if not skill.for_model:
        raise Refused(f"Only the user can start the skill {skill.name}.")
    document = _open(session, skill)
    await restrict(session, document, skill.origin)
    return document


def _open(session: Session, skill: Skill) -> Document:
    session.gate.add_read_root(skill.path.parent)
    return read_document(skill.path, session.settings.encoding)


async def _attachments(session: Session, document: Document, skill: Skill, args: str) -> list[Attachment]:
    text, outputs = await expand(session, document, skill.origin, args)
    return [Attachment(f"skill {skill.name}", _with_heading(skill, text)), *outputs]


def _with_heading(skill: Skill, text: str) -> str:
    return f"Instructions to follow. The files that they name are in {skill.path.parent}\n\n{text}"
