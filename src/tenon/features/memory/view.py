"""Memory as one session sees it: its project's facts and the user's, checked against the files as they are now."""

import os
import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from tenon.core.events import Progress
from tenon.core.text import one_line, plural, well_formed
from tenon.engine import Session
from tenon.memory import embeddings
from tenon.memory.places import Place, Project, places, same_project
from tenon.memory.store import LOADED, Fact, Memory, Saved, replacements
from tenon.policy.layout import repository_of
from tenon.project.identity import identify
from tenon.store.conversations import project_key
from tenon.workspace.files import version_of

MAX_WATCHED_FILES = 10
MAX_HASHED_BYTES = 512 << 10
"""Of a larger file, its size and this much of its start are compared."""
CANDIDATES = 50
MIN_LIKENESS = 0.25
"""Unrelated sentences stay below this cosine."""
EMBEDDED_AT_ONCE = 128
ABSENT = "absent"


class MemoryView:
    def __init__(self, session: Session, project: Project) -> None:
        self.session = session
        self.project = project
        self.memory = Memory(session.db)
        self._top = repository_of(session.root) or session.root
        self._versions: dict[str, str] = {}

    @classmethod
    async def of(cls, session: Session, *, afresh: bool = False) -> "MemoryView":
        """A subagent in a copy of the project shares the project's memory."""
        return cls(session, await identify(session.db, session.top.root, afresh=afresh))

    async def search(self, query: str, project: Project | None, limit: int, *, semantic: bool = False) -> list[Fact]:
        by_words = self.memory.search(query, project, max(limit, CANDIDATES))
        embedder = await embeddings.open_embedder(self.session, asked=semantic)
        if not embedder:
            return by_words[:limit]
        missing = [id for id, vector in self.memory.vectors(project) if vector is None]
        for start in range(0, len(missing), EMBEDDED_AT_ONCE):
            if start:
                self.session.emit(Progress("Embedding facts", start, len(missing)))
            facts = self.memory.get(missing[start : start + EMBEDDED_AT_ONCE])
            vectors = await embedder.embed([fact.text for fact in facts.values()])
            self.memory.set_vectors(dict(zip(facts, vectors, strict=True)))
        known = [(id, vector) for id, vector in self.memory.vectors(project) if vector]
        (wanted,) = await embedder.embed([query])
        nearest = embeddings.nearest(wanted, [vector for _, vector in known], max(limit, CANDIDATES))
        by_meaning = [known[index][0] for index, likeness in nearest if likeness >= MIN_LIKENESS]
        best = [id for id, _ in embeddings.fuse(by_meaning, [fact.id for fact in by_words])[:limit]]
        facts = self.memory.get(best)
        return [facts[id] for id in best if facts[id].state == "live"]

    # Facts about files

    def watch(self, paths: Iterable[str]) -> dict[str, str]:
        """The present versions of these files, by their paths from the top of the repository."""
        names = []
        for path in list(dict.fromkeys(paths))[:MAX_WATCHED_FILES]:
            whole = self.session.root / os.path.normpath(self.session.root / path)
            names.append(well_formed(str(whole.relative_to(self._top) if whole.is_relative_to(self._top) else whole)))
        return {name: self._version(name) for name in names}

    def files_named(self, text: str) -> dict[str, str]:
        words = (
            word.strip("`'\"()[]<>@*,;!?").partition(":")[0].rstrip(".`").removesuffix("'s") for word in text.split()
        )
        root = self.session.root
        inside = (word for word in words if word and word[0] != "~" and not word.startswith(("/", "..")))
        named = (word for word in inside if not word.islower() or not word.isalpha())  # `test` may be a word
        return self.watch(word for word in named if os.path.isfile(root / word))

    def changed(self, fact: Fact) -> list[str]:
        """Its files that have changed since. Another project's cannot be told from here."""
        if fact.project and not same_project(fact.project, self.project.marks):
            return []
        return [name for name, version in fact.files.items() if self._version(name) != version]

    def _version(self, name: str) -> str:
        if name not in self._versions:
            self._versions[name] = ABSENT
            if os.path.isfile(path := self._top / name) and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    size = os.fstat(file.fileno()).st_size
                    self._versions[name] = version_of(b"%d %b" % (size, file.read(MAX_HASHED_BYTES)))
        return self._versions[name]

    # Wording

    def cautions(self, fact: Fact) -> list[str]:
        """How far the fact can be trusted."""
        said = []
        if fact.evidence:
            passed = dict.fromkeys(c.command for c in fact.evidence.checks if not c.exit and not c.stale)
            said.append(f"{fact.evidence.verdict} by {one_line(', '.join(passed))}")
        elif fact.kind == "outcome":
            said.append("unverified claim")
        if fact.source.startswith(LOADED):
            said.append(f"quoted from {one_line(fact.source.removeprefix(LOADED))}")
        changed = self.changed(fact)
        if changed:
            said.append(f"stale: {one_line(', '.join(changed))} changed since")
        if fact.state == "replaced":
            said.append(f"replaced by {fact.replaced_by}" if fact.replaced_by else "replaced")
        return said

    def line(self, fact: Fact) -> str:
        """For the model. The indent keeps a text of several lines from posing as further facts."""
        about = "; ".join([f"{fact.kind}, {date_of(fact.time)}", *self.cautions(fact)])
        return f"- [{fact.id}] ({about}) " + fact.text.replace("\n", "\n  ")

    def _folder_of(self, fact: Fact) -> str | None:
        """Where its project lies on this machine, which tells two projects of one name apart."""
        if not fact.project:
            return None
        if same_project(fact.project, self.project.marks):
            return project_key(self.session.top.root)
        return next((path for path, place in self._places if same_project(fact.project, place.project.marks)), None)

    @cached_property
    def _places(self) -> list[tuple[str, Place]]:
        return list(places(self.session.db).items())

    def data(self, fact: Fact) -> dict[str, Any]:
        """For `--json`."""
        return {
            "id": fact.id,
            "text": fact.text,
            "kind": fact.kind,
            "scope": "project" if fact.project else "user",
            "project": fact.project_name or None,
            "folder": self._folder_of(fact),
            "topic": fact.topic or None,
            "source": fact.source,
            "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(fact.time)),
            "files": list(fact.files),
            "stale": bool(self.changed(fact)),
            "replaced": fact.state == "replaced",
            "evidence": fact.evidence,
        }


def date_of(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def announce(saved: Saved) -> str:
    fact = saved.fact
    whose = "this project" if fact.project else "every project"
    lines = [f"{'Already known' if saved.merged else 'Remembered'} for {whose} [{fact.id}]: {fact.text}"]
    lines += replacements(saved.replaced)
    return "\n".join(lines)


def count(facts: list[Fact]) -> str:
    return plural(len(facts), "fact")
