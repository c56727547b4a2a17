"""`/diff` and `/log`."""

from tenon.core.details import Diff, Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.features.git.drafts import listing
from tenon.features.git.patches import Patch, compare, untracked
from tenon.features.git.repository import Repository

MAX_SHOWN_CHARACTERS = 500_000
USUAL_COMMITS = 15
MAX_COMMITS = 1000


async def diff(session: Session, names: list[str], *, staged: bool) -> Output:
    repository = await Repository.of(session)
    revision, paths = await _revision_and_paths(repository, names)
    groups = {}
    if revision and not staged:
        groups["changed"] = await compare(repository, *revision, "--", *paths or ["."])
    else:
        groups["staged"] = await compare(repository, "--cached", *revision, "--", *paths)
        if not staged:
            groups["unstaged"] = await compare(repository, "--", *paths or ["."])
    if not staged and ".." not in "".join(revision):
        try:
            groups["untracked"] = await untracked(repository, paths)
        except UsageError as error:
            session.notify(f"untracked files are not shown: {error}", "warning")
    return show(session, groups)


def show(session: Session, groups: dict[str, list[Patch]]) -> Shown:
    texts = []
    left_out = []
    data = []
    room = MAX_SHOWN_CHARACTERS
    for state, patches in groups.items():
        if patches:
            texts.append(f"# {state.capitalize()}: {plural(len(patches), 'file')}\n")
        for patch in patches:
            added, removed = patch.counts
            data.append({"path": patch.path, "state": state, "added": added, "removed": removed})
            if len(patch.text) > room:
                left_out.append(patch.summary)
            else:
                texts.append(patch.text)
                room -= len(patch.text)
    if left_out:
        session.notify(f"too long to show here; use /diff PATH or git diff:\n{listing(left_out)}", "warning")
    if len(data) > 1:
        texts.insert(0, _overview(groups))
    return Shown(Diff("".join(texts)) if texts else Plain("No changes."), data)


def _overview(groups: dict[str, list[Patch]]) -> str:
    """A list of the files. `git apply` passes over such lines."""
    lines = [f"{state:<10}{patch.summary}" for state, patches in groups.items() for patch in patches]
    return "".join(f"{line}\n" for line in [f"# {plural(len(lines), 'file')}", *lines])


async def log(session: Session, names: list[str]) -> Output:
    count = USUAL_COMMITS
    if names and names[0].removeprefix("-").isdecimal() and len(names[0]) < 7:  # a longer number is a commit
        count = abs(int(names.pop(0)))
    if not 0 < count <= MAX_COMMITS:
        raise UsageError(f"the count is from 1 to {MAX_COMMITS:,}")
    repository = await Repository.of(session)
    revision, paths = await _revision_and_paths(repository, names)
    listed = ""
    if revision or await repository.commit("HEAD"):
        listed = await repository.read("log", f"-{count}", "--format=%h%x00%as%x00%aN%x00%s", *revision, "--", *paths)
    columns = ["Commit", "Date", "Author", "Subject"]
    rows = [line.split("\0") for line in listed.split("\n")[:-1]]
    data = [dict(zip(map(str.lower, columns), row, strict=True)) for row in rows]
    return Shown(Table(columns, rows) if rows else Plain("No commits."), data)


async def _revision_and_paths(repository: Repository, names: list[str]) -> tuple[list[str], list[str]]:
    revision = names[:1]
    if not names or names[0].startswith("-") or not await repository.value("rev-parse", "--revs-only", names[0], "--"):
        revision = []
    paths = names[len(revision) :]
    for path in paths:
        known = (repository.session.root / path).exists() or await repository.value("ls-files", "--", path)
        if not known and not await repository.value("log", "-1", "--format=%h", "--", path):
            raise UsageError(f"{path} is neither a revision nor a path in this repository")
    return revision, paths
