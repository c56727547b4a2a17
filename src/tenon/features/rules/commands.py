"""`/rules` and `/init`."""

import os
from pathlib import Path

from tenon.compat.documents import shown
from tenon.core.details import Plain, Table
from tenon.core.events import Shown
from tenon.core.text import plural
from tenon.core.tokens import text_tokens
from tenon.engine import Session
from tenon.features.rules.loader import Loader


def explain(session: Session, typed: str) -> Shown:
    path = Path(os.path.normpath(session.workspace.resolve_typed(typed)))
    loader = Loader(session)
    outer = loader.outer()
    known = len(loader.problems)
    files = [*outer, *loader.toward(path)]
    for problem in loader.problems[known:]:  # the others were shown at the start
        session.notify(problem, "warning")
    rows = []
    records = []
    for file in files:
        tokens = text_tokens(file.text)
        loaded = "at the start" if file in outer else "when touched"
        rows.append([file.name, f"{tokens:,}", loaded, file.imported_by and f"imported by {file.imported_by}"])
        records.append(
            {
                "path": str(file.path),
                "tokens": tokens,
                "nested": file not in outer,
                "imported_by": file.imported_by or None,
            }
        )
    rows += [[name, "0", "no", f"the same as {first}"] for name, first in loader.repeats]
    total = sum(text_tokens(file.text) for file in files)
    name = shown(path, session.root)
    data = {"path": str(path), "tokens": total, "files": records, "problems": loader.problems}
    if not rows:
        return Shown(Plain(f"No rule file applies to {name}. /init writes an AGENTS.md."), data)
    title = f"{plural(len(files), 'rule file')} for {name}, about {plural(total, 'token')}; the later one wins"
    return Shown(Table(["file", "tokens", "loaded", ""], rows, title), data)


async def init(session: Session, focus: str) -> None:
    prompt = Path(__file__).with_name("init.md").read_text("utf-8").strip()
    await session.current_turn.submit(f"{prompt}\n\nThe user adds: {focus}" if focus else prompt)
