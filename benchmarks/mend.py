"""How many real bugs a small model mends through Tenon, and how many when it is handed the right function.

    python benchmarks/mend.py tasks.jsonl --gguf MODEL.gguf --results FILE.jsonl [--shortest 15]

bug_fixes.py collects the tasks. Tenon is told only to fix the failing test. The model alone gets one request, with the
function that the real fix changed, the failing test and its error. A run that is started again goes on where it was.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import bug_fixes
import msgspec
import peers
import solve
import solve_agents
from bug_fixes import Task
from solve_agents import MODEL, Job

from tenon.core.languages import is_test
from tenon.core.text import fenced
from tenon.features.small_models.excerpt import failing_statement
from tenon.features.small_models.failure import errors, read_failure
from tenon.features.small_models.merge import Unusable, merge
from tenon.features.small_models.prompting import tail
from tenon.features.small_models.syntax import Definition, language_of, outline
from tenon.providers.dialect.fences import fences


def faulty_function(task: Task) -> Definition:
    source = bug_fixes.git(task.clone, "show", f"{task.commit}^:{task.path}")
    function = outline(source, language_of(task.path)).find(task.function)
    assert function
    return function


def handed(task: Task, job: Job) -> None:
    language = language_of(task.path)
    done = subprocess.run(shlex.split(task.verify), cwd=job.project, capture_output=True, text=True)
    failure = read_failure(done.stdout, lambda path: path if (job.project / path).is_file() else None)
    places = [place for place in failure.places if is_test(place.path)]
    checks = [failing_statement((job.project / place.path).read_text(), place.row) for place in places[:1]]
    function = faulty_function(task)
    parts = [
        fenced(textwrap.dedent(function.text), language),
        *(f"This test fails:\n{fenced(check, language)}" for check in checks),
        errors(failure.output) or tail(failure.output),
        "Fix the bug. Write the corrected function.",
    ]
    reply = _first_block("\n\n".join(parts), job)
    path = job.project / task.path
    with suppress(Unusable):
        for block in fences(reply)[:1]:
            path.write_text(merge(task.path, path.read_text(), block.code, whole=False))


def _first_block(prompt: str, job: Job) -> str:
    """The reply, up to the end of its first block of code."""
    body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "temperature": 0, "stream": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{job.url}/chat/completions", json.dumps(body).encode(), headers)
    deadline = time.monotonic() + job.seconds
    reply = ""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=job.seconds) as lines:
        for line in lines:
            if line.startswith(b"data: {"):
                reply += "".join(choice["delta"].get("content") or "" for choice in json.loads(line[6:])["choices"])
            if reply.count("```") >= 2:
                break
            if time.monotonic() > deadline:
                raise TimeoutError
    job.transcript.write_text(f"{prompt}\n\n{reply}\n")
    return reply


def attempt(agent: str, task: Task, seconds: float, logs: Path) -> solve.Result:
    transcript = logs / f"{task.commit[:10]}.{agent}.txt"
    transcript.write_text("")
    with bug_fixes.checked_out(task) as root, tempfile.TemporaryDirectory() as home:
        bug_fixes.bring_back_the_bug(task, root)
        request = solve_agents.Task(task.commit[:10], bug_fixes.REQUEST, task.verify, {}, {})
        job = Job(request, root, Path(home), f"http://{solve.HOST}/v1", seconds, transcript)
        began = time.monotonic()
        verdict = None
        timed_out = False
        try:
            verdict = solve_agents.tenon(job) if agent == "tenon" else handed(task, job)
        except (subprocess.TimeoutExpired, TimeoutError):
            timed_out = True
        took = round(time.monotonic() - began, 1)
        return solve.Result(agent, request.id, bug_fixes.status_of(task, root) == 0, took, timed_out, verdict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--gguf", type=Path, required=True, help="the model, served by the ollama on PATH")
    parser.add_argument("--modelfile", type=Path, default=Path(__file__).with_name("chatml.Modelfile"))
    parser.add_argument("--results", type=Path, required=True, help="transcripts go into a folder beside it")
    parser.add_argument("--shortest", type=int, metavar="N", help="only the N tasks with the shortest functions")
    parser.add_argument("--seconds", type=float, default=150, help="for one agent on one task (default: 150)")
    options = parser.parse_args()
    tasks = msgspec.json.Decoder(Task).decode_lines(options.tasks.read_bytes())
    tasks = sorted(tasks, key=lambda task: len(faulty_function(task).text))[: options.shortest]
    done = {(result.agent, result.task) for result in solve.results_in(options.results)}
    pending = [
        (agent, task) for task in tasks for agent in ("handed", "tenon") if (agent, task.commit[:10]) not in done
    ]
    peers.isolate()
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    logs = options.results.absolute().with_suffix(".logs")
    logs.mkdir(parents=True, exist_ok=True)
    with solve.serving(options.gguf, options.modelfile, logs / "server.log"):
        for agent, task in pending:
            solve.wait_until_idle()
            result = attempt(agent, task, options.seconds, logs)
            with options.results.open("ab") as file:
                file.write(msgspec.json.encode(result) + b"\n")
            print(f"{task.function} {agent}: {'mended' if result.solved else 'failed'}", file=sys.stderr)
    print(solve.table(solve.results_in(options.results)))


if __name__ == "__main__":
    main()
