"""How often the text dialect suspects the function that a real bug fix changed. No model takes part.

    python benchmarks/bug_fixes.py collect tasks.jsonl CLONE... [--each 10]
    python benchmarks/bug_fixes.py locate tasks.jsonl [--subject]

A task is a commit whose message speaks of a fix, and which changes tests and exactly one function, in Python or Go.
Its tests must pass on it, and fail on its parent's source. `collect` takes the newest such commits of each clone.
Both commands run the projects' tests, so use a machine that you can spare.
"""

import argparse
import asyncio
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec

from tenon.app import open_session
from tenon.config.flags import Options
from tenon.core.languages import is_test
from tenon.core.messages import User
from tenon.engine import Draft, Extension, Session
from tenon.evidence.verify import run_verify
from tenon.features.small_models import execution, looking, ranking, suspects
from tenon.features.small_models.failure import read_failure
from tenon.features.small_models.job import Assignment, Suspect
from tenon.features.small_models.sources import ProjectFiles, is_source
from tenon.features.small_models.syntax import language_of, outline

TEST_SECONDS = 60
REQUEST = "Fix the failing test."
Weighed = list[tuple[Suspect, ranking.Shares]]


class Task(msgspec.Struct):
    clone: str
    commit: str
    subject: str
    path: str
    function: str
    verify: str


def git(clone: str | Path, *words: str) -> str:
    return subprocess.run(["git", "-C", clone, *words], capture_output=True, text=True, errors="replace").stdout


def candidates(clone: str) -> Iterator[Task]:
    grep = r"--grep=\b(fix|fixe[sd]|bug|regression|crash|incorrect|wrong)"
    for line in git(clone, "log", "--no-merges", "-i", "-E", grep, "--format=%H %s").splitlines():
        commit, _, subject = line.partition(" ")
        paths = git(clone, "diff", "--name-only", "--diff-filter=AM", f"{commit}^", commit).splitlines()
        code = [path for path in paths if path.endswith((".py", ".go"))]
        tests = [path for path in code if is_test(path)]
        source = [path for path in code if is_source(path)]
        changed = changed_functions(clone, commit, source[0]) if tests and len(source) == 1 else []
        if len(changed) == 1:
            yield Task(clone, commit, subject, source[0], changed[0], verify_command(tests))


def changed_functions(clone: str, commit: str, path: str) -> list[str]:
    old, new = (outline(git(clone, "show", f"{each}:{path}"), language_of(path)) for each in (f"{commit}^", commit))
    kept = {function.head + function.body for function in new.functions}
    return list({function.key for function in old.functions if function.head + function.body not in kept})


def verify_command(tests: list[str]) -> str:
    if tests[0].endswith(".go"):
        return "go test ./..."
    return f"{shlex.quote(sys.executable)} -m pytest -q -o pythonpath='src .' {shlex.join(tests)}"


@contextmanager
def checked_out(task: Task) -> Iterator[Path]:
    """The commit's files, in a folder of their own."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "-C", task.clone, "archive", task.commit], capture_output=True, check=True)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        yield Path(folder)


def bring_back_the_bug(task: Task, root: Path) -> None:
    (root / task.path).write_text(git(task.clone, "show", f"{task.commit}^:{task.path}"), encoding="utf-8")


def status_of(task: Task, root: Path) -> int | None:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = subprocess.run(shlex.split(task.verify), cwd=root, env=env, capture_output=True, timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    return 2 if b"[build failed]" in done.stdout else done.returncode


def is_sound(task: Task) -> bool:
    with checked_out(task) as root:
        if status_of(task, root) != 0:
            return False
        bring_back_the_bug(task, root)
        return status_of(task, root) == 1


def collect(clones: list[str], each: int, target: Path) -> None:
    with target.open("ab") as file:
        for clone in clones:
            for task in islice(filter(is_sound, candidates(os.path.abspath(clone))), each):
                file.write(msgspec.json.encode(task) + b"\n")
                file.flush()


async def weigh(task: Task, request: str) -> Weighed:
    """Take the strategy's own steps up to its first request, in a real session."""
    weighed: Weighed = []

    async def locate(session: Session, _message: User) -> str:
        job = Assignment(request, verify=task.verify)
        sources = await ProjectFiles.of(session)
        await looking.look_around(sources, job)
        failure = read_failure((await run_verify(session, task.verify)).output, sources.find)
        await sources.open(job, [place.path for place in failure.places])
        seen = await execution.observe(session, task.verify, failure, sources.find)
        clues = await suspects.clues_of(sources, job, failure, seen)
        weighed.extend(ranking.weigh(await suspects.files_to_search(sources, job, clues), clues))
        return ""

    async def take_the_turn(_session: Session, draft: Draft) -> None:
        draft.run = locate

    with checked_out(task) as root, tempfile.TemporaryDirectory() as home:
        bring_back_the_bug(task, root)
        os.environ["TENON_HOME"] = home
        session = open_session(Options(root, {"verify": task.verify, "experiment": False}))
        Extension("benchmark", session.config, session.registry).on_prompt(take_the_turn)
        result = await session.prompt(request)
        await session.close()
    if result.error:
        sys.exit(f"{task.commit}: {result.error}")
    return weighed


def place_of(task: Task, weighed: Weighed) -> int | None:
    ranked = [suspect.id for suspect, shares in sorted(weighed, key=lambda pair: -ranking.score(pair[1]))]
    wanted = (task.path, task.function)
    return ranked.index(wanted) + 1 if wanted in ranked else None


def report(tasks: list[Task], *, with_subject: bool) -> None:
    places = []
    for task in tasks:
        request = re.sub(r"\s*\(?#\d+\)?", "", task.subject) if with_subject else REQUEST
        places.append(place_of(task, asyncio.run(weigh(task, request))))
        print(f"{places[-1] or '-':>4}  {task.commit[:10]}  {task.path}: {task.function}", flush=True)
    for most in (1, 3):
        print(f"among the first {most}: {sum(0 < (place or 0) <= most for place in places)} of {len(places)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("collect", "locate"))
    parser.add_argument("tasks", type=Path)
    parser.add_argument("clones", nargs="*")
    parser.add_argument("--each", type=int, default=10, help="tasks from each clone (default: 10)")
    parser.add_argument("--subject", action="store_true", help=f"ask with the commit's subject, and not {REQUEST!r}")
    options = parser.parse_args()
    if options.command == "collect":
        collect(options.clones, options.each, options.tasks)
        return
    tasks = msgspec.json.Decoder(Task).decode_lines(options.tasks.read_bytes())
    report(tasks, with_subject=options.subject)


if __name__ == "__main__":
    main()
