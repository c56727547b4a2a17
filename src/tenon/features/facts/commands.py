"""`/facts`."""

from collections import defaultdict

from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import plural
from tenon.engine import Session
from tenon.memory.store import NOTE, Memory, replacements
from tenon.project.facts.folder import NOT_SOURCE
from tenon.project.facts.survey import Survey
from tenon.project.identity import identify
from tenon.project.trusting import mention_untrusted
from tenon.workspace.listing import find_files

MAX_MAP_FOLDERS = 150
MAX_MAP_NAMES = 12


async def add_note(session: Session, text: str) -> str:
    project = await identify(session.db, session.root, afresh=True)
    saved = Memory(session.db).save(text, project, source=NOTE)
    return "\n".join([f"Noted. `/forget {saved.fact.id}` removes it.", *replacements(saved.replaced)])


async def show(session: Session, found: Survey) -> Shown:
    mention_untrusted(session, "config.toml")
    for problem in dict.fromkeys(found.problems):
        session.notify(f"{problem}; nothing was detected from it", "warning")
    notes = Memory(session.db).facts(await identify(session.db, session.root), source=NOTE)
    rows = [[fact.name.replace("_", " "), fact.value, fact.basis] for fact in found.facts]
    rows += ([f"note {note.id}", note.text, "configured"] for note in reversed(notes))
    empty = Plain("Nothing was detected here. Declare the facts under [project] in .tenon/config.toml.")
    data = {"facts": found.facts, "notes": [{"id": note.id, "text": note.text} for note in notes]}
    return Shown(Table(["fact", "value", "basis"], rows) if rows else empty, data)


async def map_folder(session: Session, folder: str) -> Shown:
    """Names only, the shallowest folders first if there are too many to show."""
    start = session.workspace.resolve_typed(folder).resolve()
    if not (start.is_dir() and start.is_relative_to(session.root)):
        raise UsageError(f"{folder} is not a folder of this project; `/facts map` shows them")
    found = await find_files(start)
    tree: dict[str, list[str]] = defaultdict(list)
    for path in found.names:
        parent, _, name = path.rpartition("/")
        if not any(part in NOT_SOURCE or part.endswith(".egg-info") for part in parent.split("/")):
            tree[parent].append(name)
    shown = sorted(sorted(tree, key=lambda parent: parent.count("/"))[:MAX_MAP_FOLDERS])
    lines = []
    for parent in shown:
        more = len(tree[parent]) - MAX_MAP_NAMES
        lines.append(f"{parent or '.'}/  {' '.join(tree[parent][:MAX_MAP_NAMES])}" + (f" +{more:,}" * (more > 0)))
    lines.append(f"{'At least ' * found.partial}{plural(sum(map(len, tree.values())), 'file')}.")
    if len(tree) > len(shown):
        lines.append(f"{plural(len(tree) - len(shown), 'folder')} not shown; `/facts map FOLDER` goes deeper.")
    return Shown(Plain("\n".join(lines)), {parent or ".": names for parent, names in tree.items()})
