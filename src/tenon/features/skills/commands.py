"""`/skills` and `tenon skills`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tenon.compat.documents import Document, read_document, shown
from tenon.compat.folders import Origin, document_folders, documents_in
from tenon.compat.prompt_files import HONOURED_KEYS
from tenon.core.details import Markdown, Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import did_you_mean, fenced, one_line, plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.features.skills.arguments import ListSkills, RefreshSkills, SkillsArgs, ValidateSkills
from tenon.features.skills.library import MAX_DESCRIPTION, MAX_NAME, Library, Skill, read_skill
from tenon.project.trusting import mention_untrusted

MAX_COMPATIBILITY = 500


async def skills(session: Session, library: Library, args: SkillsArgs) -> Output:
    if isinstance(args, ListSkills):
        return _listing(session, library)
    if isinstance(args, RefreshSkills):
        return await refresh(session, library)
    if isinstance(args, ValidateSkills):
        return _validate(session, args.paths)
    skill = library.find(args.name)
    body = read_document(skill.path, session.settings.encoding).body.strip()
    head = fenced(f"{skill.name}: {skill.description}\n{shown(skill.path, session.root)}")
    return Shown(Markdown(f"{head}\n\n{body}"), _record(library, skill) | {"body": body})


def _record(library: Library, skill: Skill) -> dict[str, Any]:
    return {
        "name": skill.name,
        "description": skill.description,
        "path": str(skill.path),
        "scope": skill.scope,
        "command": library.commands.get(skill.name),
        "model_invocable": skill.for_model,
    }


def _listing(session: Session, library: Library) -> Shown:
    mention_untrusted(session, "skills")
    found = sorted(library.skills.values(), key=lambda skill: skill.name)
    if not found:
        return Shown(
            Plain(f"There are no skills. Put one in {session.home}/skills/NAME/SKILL.md, or see `tenon kb`."), []
        )
    rows = []
    for skill in found:
        command = library.commands.get(skill.name)
        users = ", ".join(filter(None, [command and f"/{command}", "model" if skill.for_model else ""])) or "nobody"
        rows.append([skill.name, skill.scope, users, one_line(skill.description, 70)])
    rows += [
        [s.name, s.scope, "nobody", f"hidden by another of this name: {shown(s.path, session.root)}"]
        for s in library.hidden
    ]
    table = Table(["skill", "from", "started by", "description"], rows, plural(len(found), "skill"))
    return Shown(table, [_record(library, skill) for skill in found])


async def refresh(session: Session, library: Library) -> str:
    before = library.skills
    await library.load(session)
    if session.history.prefix and library.skills != before:
        session.tell(f"The skills have changed. {await library.catalogue(session) or 'There are none now.'}")
    added = library.skills.keys() - before.keys()
    removed = before.keys() - library.skills.keys()
    news = (f"; {word} {', '.join(sorted(names))}" for word, names in (("new:", added), ("gone:", removed)) if names)
    return f"{plural(len(library.skills), 'skill')}{''.join(news)}."


def _validate(session: Session, given: list[str]) -> Shown:
    """Reading runs nothing, so an untrusted project's skills are checked too."""
    errors: list[str] = []
    notes: list[str] = []
    places = [session.workspace.resolve_typed(path) for path in given]
    paths: list[Path] = []
    if not places:
        places = [folder.path for folder in document_folders(session.config, "skills", untrusted_too=True)]
    for place in places:
        found = _skill_files(place, errors)
        if given and not found:
            raise UsageError(f"{place} holds no SKILL.md")
        paths += found
    for path in paths:
        try:
            read_skill(Origin(path, path.parent.name, "user"), session.settings.encoding)
            document = read_document(path, session.settings.encoding)
            notes += _unknown_keys(document)
            errors.extend(_faults(session, document))
        except UsageError as error:
            errors.append(str(error))
    if errors and session.turn:
        session.turn.mark("error")
    verdict = f"{plural(len(paths), 'skill')} checked, {plural(len(errors), 'error')}."
    return Shown(
        Plain("\n".join([*errors, *notes, verdict])), {"checked": len(paths), "errors": errors, "notes": notes}
    )


def _skill_files(place: Path, errors: list[str]) -> list[Path]:
    if place.is_file():
        return [place]
    found = []
    try:
        for _, path in documents_in(place, "skills"):
            found.append(path)
    except UsageError as error:
        errors.append(str(error))
    return found


def _faults(session: Session, document: Document) -> Iterator[str]:
    """Where a skill departs from the Agent Skills specification. Tenon loads it all the same; others may not."""
    name = document.text("name")
    folder = document.path.parent.name
    place = document.place
    yield from filter(None, [document.warning])
    if not name:
        yield f"{place('name')}: there is no name; add `name: {folder}` to the header"
    elif len(name) > MAX_NAME or name != name.lower() or not re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name):
        yield f"{place('name')}: a name is at most {MAX_NAME} lowercase letters and digits, with single hyphens between"
    elif name != folder:
        yield f"{place('name')}: the name is {name} and the folder is {folder}; make them the same"
    if not document.text("description"):
        yield f"{place('description')}: there is no description; say what the skill does and when to use it"
    for key, limit in (("description", MAX_DESCRIPTION), ("compatibility", MAX_COMPATIBILITY)):
        size = len(document.text(key))
        if size > limit:
            yield f"{place(key)}: {key} has {size:,} characters; the limit is {limit:,}"
    if not document.body.strip():
        yield f"{document.path}:{document.body_line}: there are no instructions below the header"
    for rule in document.words("allowed-tools") or ():
        try:
            session.gate.book.parse("allow", rule, "")
        except UsageError as error:
            yield f"{place('allowed-tools')}: {error}"


def _unknown_keys(document: Document) -> Iterator[str]:
    for field in document.other_fields(HONOURED_KEYS):
        hint = did_you_mean(field.name, list(HONOURED_KEYS))
        yield f"{document.path}:{field.line}: Tenon ignores {field.name}.{hint}"
