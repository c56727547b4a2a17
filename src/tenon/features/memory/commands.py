"""`/remember`, `/memory` and `/forget`."""

import os
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Choice, Question, Shown
from tenon.core.receipt import describe
from tenon.core.text import one_line
from tenon.engine import Session
from tenon.engine.direct import create_file
from tenon.features.memory import documents
from tenon.features.memory.view import MemoryView, announce, count, date_of
from tenon.memory.places import USER, Project, same_project
from tenon.memory.requests import (
    AddFact,
    ClearFacts,
    CountFacts,
    EditFact,
    ExportFacts,
    ForgetFacts,
    ListFacts,
    LoadDocument,
    MemoryRequest,
    Scope,
    SearchFacts,
    ShowFact,
)
from tenon.memory.settings import SemanticSettings
from tenon.memory.store import KINDS, LOADED, Fact, State, replacements
from tenon.store.fulltext import holds_starts, typed_words
from tenon.store.memory_schema import Kind

ROW_CHARACTERS = 160
_KEPT: tuple[State, ...] = ("live", "replaced")


async def carry_out(session: Session, request: MemoryRequest) -> Shown:
    view = await MemoryView.of(session, afresh=isinstance(request, AddFact | LoadDocument))
    return await _HANDLERS[type(request)](view, request)


def _scope(view: MemoryView, scope: Scope) -> Project | None:
    if scope == "all":
        return None
    return USER if scope == "user" else view.project


def _owner(view: MemoryView, fact: Fact) -> str:
    """This project goes by its name here, whatever the clone was called in which a fact was saved."""
    if not fact.project:
        return "(you)"
    if same_project(fact.project, view.project.marks):
        return view.project.name
    return fact.project_name


def _table(view: MemoryView, facts: list[Fact], empty: str) -> Shown:
    rows = [
        [
            *(fact.id, date_of(fact.time), fact.kind, _owner(view, fact)),
            " ".join([one_line(fact.text, ROW_CHARACTERS), *(f"({caution})" for caution in view.cautions(fact))]),
        ]
        for fact in facts
    ]
    table = Table(["id", "date", "kind", "for", "fact"], rows)
    return Shown(table if rows else Plain(empty), list(map(view.data, facts)))


async def _list(view: MemoryView, given: ListFacts) -> Shown:
    limit = given.limit
    kinds = [given.kind] if given.kind else KINDS
    states = _KEPT if given.replaced else _KEPT[:1]
    words = typed_words(given.having)
    facts = view.memory.facts(_scope(view, given.scope), kinds=kinds, states=states, limit=-1 if words else limit + 1)
    facts = [fact for fact in facts if holds_starts(fact.text, words)]
    if len(facts) > limit:
        view.session.notify(f"showing the latest {limit:,}; --limit N shows more")
    return _table(view, facts[:limit], "Nothing is remembered here yet. `/remember TEXT` saves a fact.")


async def _search(view: MemoryView, given: SearchFacts) -> Shown:
    facts = await view.search(given.query, _scope(view, given.scope), given.limit, semantic=given.semantic)
    return _table(view, facts, "No fact matches.")


async def _show(view: MemoryView, given: ShowFact) -> Shown:
    fact = view.memory.find(given.id)
    about = {"kind": fact.kind, "topic": fact.topic, "source": fact.source, "date": date_of(fact.time)}
    about |= {"project": fact.project_name, "files": ", ".join(fact.files), "note": "; ".join(view.cautions(fact))}
    lines = [fact.text, "", *(f"{name:<10}{value}" for name, value in about.items() if value)]
    lines += ["", *(line.text for line in describe(fact.evidence))] if fact.evidence else []
    return Shown(Plain("\n".join(lines)), view.data(fact))


async def _add(view: MemoryView, given: AddFact) -> Shown:
    text = given.text
    owner, files = (USER, None) if given.user else (view.project, view.files_named(text))
    kind: Kind = given.kind or ("preference" if given.user else "fact")
    saved = view.memory.save(text, owner, kind=kind, topic=given.topic, files=files)
    return Shown(Plain(announce(saved)), view.data(saved.fact))


async def _edit(view: MemoryView, given: EditFact) -> Shown:
    old = view.memory.find(given.id)
    if old.state != "live":
        newer = view.memory.get([old.replaced_by]).get(old.replaced_by)
        successor = f" by [{newer.id}] “{one_line(newer.text, ROW_CHARACTERS)}”" if newer else ""
        raise UsageError(f"[{old.id}] has been replaced{successor}; edit the newer fact, or add this as a new one")
    text = given.text
    saved = view.memory.edit(old, text, kind=given.kind, files=view.files_named(text) if old.project else None)
    others = [fact for fact in saved.replaced if fact.id != old.id]
    lines = [f"[{old.id}] is now [{saved.fact.id}]: {saved.fact.text}", *replacements(others)]
    return Shown(Plain("\n".join(lines)), view.data(saved.fact))


async def _forget(view: MemoryView, given: ForgetFacts) -> Shown:
    facts: list[Fact] = []
    for key in given.keys:
        pieces = view.memory.facts(view.project, states=_KEPT, source=documents.source_of(view, key))
        facts += pieces or [view.memory.find(key)]
    view.memory.forget(facts)
    if len(facts) == 1:
        said = f"Forgot [{facts[0].id}]."
    else:
        said = f"Forgot {count(facts)}."
    return Shown(Plain(said), {"forgotten": [fact.id for fact in facts]})


async def _clear(view: MemoryView, given: ClearFacts) -> Shown:
    session = view.session
    found = view.memory.facts(_scope(view, given.scope), kinds=[given.kind] if given.kind else KINDS, states=_KEPT)
    facts = [fact for fact in found if fact.project or given.scope]
    whose = {"all": "of yours and of every project", "user": "of your own", None: "of this project"}[given.scope]
    if facts and not given.yes:
        if not session.channel.interactive:
            raise UsageError(f"this would erase {count(facts)} {whose} for good; add --yes to do so")
        choices = [Choice("no", "No, keep them"), Choice("yes", "Yes, erase them")]
        answer = await session.ask(Question("choice", f"Erase {count(facts)} {whose} for good?", choices))
        if answer.choice != "yes":
            return Shown(Plain("Nothing was erased."))
    view.memory.forget(facts)
    return Shown(Plain(f"Forgot {count(facts)} {whose}."), {"forgotten": [fact.id for fact in facts]})


async def _stats(view: MemoryView, given: CountFacts) -> Shown:
    kept = view.memory.facts(_scope(view, given.scope), states=_KEPT)
    facts = [fact for fact in kept if fact.state == "live"]
    kinds = Counter(fact.kind for fact in facts)
    data: dict[str, int | str] = {
        "facts": len(facts),
        "user": sum(not fact.project for fact in facts),
        "project": sum(bool(fact.project) for fact in facts),
        **{str(kind): kinds[kind] for kind in KINDS},
        "verified": sum(fact.evidence.verdict == "verified" for fact in facts if fact.evidence),
        "stale": sum(bool(view.changed(fact)) for fact in facts),
        "replaced": len(kept) - len(facts),
        "documents": len({fact.source for fact in facts if fact.source.startswith(LOADED)}),
        "search": "keywords and meaning" if view.session.config.read(SemanticSettings).semantic else "keywords",
        "database": str(view.session.db.path),
    }
    return Shown(Table(["", ""], [[f"kind {n}" if n in KINDS else n, str(value)] for n, value in data.items()]), data)


async def _load(view: MemoryView, given: LoadDocument) -> Shown:
    outcome = await documents.load(view, given.source, USER if given.user else view.project)
    return Shown(Plain(outcome.text))


async def _export(view: MemoryView, given: ExportFacts) -> Shown:
    facts = view.memory.facts(_scope(view, given.scope))[::-1]
    if not given.file:
        return Shown(Plain(documents.export(facts)), documents.Export(documents.SCHEMA, facts))
    path = view.session.root / os.path.expanduser(given.file)
    await create_file(view.session, path, f"{documents.export(facts)}\n")
    return Shown(Plain(f"Wrote {count(facts)} to {path}"))


_HANDLERS: dict[type, Callable[[MemoryView, Any], Awaitable[Shown]]] = {
    ListFacts: _list,
    SearchFacts: _search,
    ShowFact: _show,
    AddFact: _add,
    EditFact: _edit,
    ForgetFacts: _forget,
    CountFacts: _stats,
    ClearFacts: _clear,
    LoadDocument: _load,
    ExportFacts: _export,
}
