"""The reading that a capable model would do for itself. It costs no request to the model."""

import re

from tenon.core.languages import is_test
from tenon.core.messages import Assistant
from tenon.features.small_models import request
from tenon.features.small_models.job import Assignment
from tenon.features.small_models.sources import ProjectFiles

MAX_DEFINING_FILES = 6
MAX_UNNAMED_TESTS = 3

_REFERS_BACK = r"(?i)\b(it|its|that|this|them|also|now|again|instead|still)\b"


async def look_around(sources: ProjectFiles, job: Assignment) -> None:
    """Bring into view what the task names: its files, its functions, and their tests."""
    job.mentions = _mentions(job)
    found = {mention: sources.find(mention) for mention in job.mentions}
    await sources.open(job, filter(None, found.values()))
    lacking = [mention for mention, path in found.items() if path is None and not mention.startswith("/")]
    job.new_files = [path for path in lacking if job.may_edit(path) and not re.fullmatch(r"[A-Z]\w+\.js", path)]
    names = request.names_in(job.task)
    if job.wants_change:
        await _look_for_change(sources, job, names)
        return
    job.unreadable |= {path: "there is no such file" for path in lacking if "/" in path}
    if not job.versions:
        await _open_definitions(sources, job, [name for name in names if not name.isalpha() or f"`{name}" in job.task])


async def look_at_helpers(sources: ProjectFiles, job: Assignment, code: str) -> None:
    """Bring into view what this code calls."""
    await _open_definitions(sources, job, re.findall(r"(?<![\w.])([A-Za-z_]\w+)\(", code))


async def _look_for_change(sources: ProjectFiles, job: Assignment, names: list[str]) -> None:
    await sources.open(job, filter(None, map(sources.find, request.paths_in(job.verify))))
    if all(map(is_test, job.named_files)) and not job.new_files:
        await _open_definitions(sources, job, names)
    about_tests = request.about_tests(job.task)
    if not (job.versions or job.verify) and about_tests and request.about_failure(job.task):
        await sources.open(job, (await sources.tests_of([]))[:MAX_UNNAMED_TESTS])
    if names and (job.verify or about_tests) and not any(map(is_test, job.versions)):
        await sources.open(job, (await sources.tests_of(names))[:MAX_UNNAMED_TESTS])
    if not job.verify and all(map(is_test, job.versions)):
        await look_at_helpers(sources, job, "\n".join(job.files.values()))


async def _open_definitions(sources: ProjectFiles, job: Assignment, names: list[str]) -> None:
    in_view = {definition.name for path in job.versions for definition in job.outline(path).definitions}
    wanted = [name for name in dict.fromkeys(names) if name not in in_view]
    if wanted:
        await sources.open(job, (await sources.defining(wanted))[:MAX_DEFINING_FILES])


def _mentions(job: Assignment) -> list[str]:
    """A follow-up that names no file is about the one that was last edited."""
    named = [*(item.path for item in job.attachments if item.path), *request.paths_in(job.task)]
    if named or not re.search(_REFERS_BACK, job.task):
        return list(dict.fromkeys(named))
    calls = [call for message in job.earlier if isinstance(message, Assistant) for call in message.calls]
    return [str(call.args["path"]) for call in calls if "path" in call.args][-1:]
