"""Has Tenon, the bare model, pi and Aider solve the same tasks, on one Ollama server and with one time limit.

    python benchmarks/solve.py TASKS --gguf MODEL.gguf --results FILE.jsonl

Each result is appended as it comes, and a run that is started again skips what the file holds. The server and the
agents run in a network namespace that has only loopback, so this needs Linux.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import msgspec
import peers
from solve_agents import AGENTS, MAX_REPLY_TOKENS, MODEL, WINDOW, Job, Task, run

HOST = "127.0.0.1:8391"
SERVER_SECONDS = 300
GRADE_SECONDS = 60


class Result(msgspec.Struct, frozen=True):
    agent: str
    task: str
    solved: bool
    seconds: float
    timed_out: bool
    verdict: str | None


def main() -> None:
    options = _options()
    tasks = [task for task in load(options.tasks) if not options.only or task.id in options.only]
    if unknown := set(options.only or ()) - {task.id for task in tasks}:
        sys.exit(f"{options.tasks} has no task {', '.join(sorted(unknown))}")
    agents = options.agent or list(AGENTS)
    done = {(result.agent, result.task) for result in results_in(options.results)}
    pending = [(agent, task) for agent in agents for task in tasks if (agent, task.id) not in done]
    if pending:
        for peer in sorted({agent for agent, _ in pending} & set(peers.PINNED)):
            peers.install(peer)
        peers.isolate()
        logs = options.results.absolute().with_suffix(".logs")
        logs.mkdir(parents=True, exist_ok=True)
        with serving(options.gguf, options.modelfile, logs / "server.log"):
            wait_until_idle()
            for agent, task in pending:
                result = attempt(agent, task, options, logs)
                if result.timed_out:
                    wait_until_idle()
                with options.results.open("ab") as file:
                    file.write(msgspec.json.encode(result) + b"\n")
                print(f"{task.id} {agent}: {'solved' if result.solved else 'failed'}, {result.seconds} s", flush=True)
    print(table([result for result in results_in(options.results) if result.task in {task.id for task in tasks}]))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path, help="a .jsonl file with a task on each line, or a .toml file of [[task]]")
    parser.add_argument("--gguf", type=Path, required=True, help="the model, served by the ollama on PATH")
    chatml = Path(__file__).with_name("chatml.Modelfile")
    parser.add_argument("--modelfile", type=Path, default=chatml, help="its chat template; by default, SmolLM2's")
    parser.add_argument("--results", type=Path, required=True, help="transcripts go into a folder beside it")
    parser.add_argument("--agent", choices=AGENTS, action="append", help="may be repeated; by default, all")
    parser.add_argument("--only", metavar="ID", nargs="+", help="just these tasks")
    parser.add_argument("--seconds", type=float, default=300, help="for one agent on one task (default: 300)")
    options = parser.parse_args()
    if missing := [program for program in ("ollama", "git") if not shutil.which(program)]:
        parser.error(f"not on PATH: {', '.join(missing)}")
    for path in (options.gguf, options.modelfile):
        if not path.is_file():
            parser.error(f"{path} is not a file")
    return options


def load(path: Path) -> list[Task]:
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix == ".toml":
            return msgspec.toml.decode(text, type=dict[str, list[Task]]).get("task", [])
        return msgspec.json.Decoder(Task).decode_lines(text)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        sys.exit(f"{path}: {error}")


def results_in(path: Path) -> list[Result]:
    return msgspec.json.Decoder(Result).decode_lines(path.read_bytes()) if path.exists() else []


@contextmanager
def serving(gguf: Path, modelfile: Path, log: Path) -> Iterator[None]:
    """Ollama, since its conda-forge build uses the processor's vector instructions and llama.cpp's does not."""
    limits = f"PARAMETER num_ctx {WINDOW}\nPARAMETER num_predict {MAX_REPLY_TOKENS}\n"
    with tempfile.TemporaryDirectory() as home, log.open("w") as output:
        (recipe := Path(home, "Modelfile")).write_text(f"FROM {gguf.resolve()}\n{limits}{modelfile.read_text()}")
        env = {"PATH": os.environ["PATH"], "HOME": home, "OLLAMA_HOST": HOST, "OLLAMA_NO_CLOUD": "1"}
        start = partial(subprocess.Popen, env=env | {"OLLAMA_KEEP_ALIVE": "-1"}, stdout=output, stderr=output)
        with start(["ollama", "serve"]) as server:
            try:
                deadline = time.monotonic() + SERVER_SECONDS
                while start(["ollama", "list"]).wait():
                    if server.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"Ollama did not start; see {log}")
                    time.sleep(0.5)
                if start(["ollama", "create", MODEL, "-f", str(recipe)]).wait():
                    sys.exit(f"Ollama did not take the model; see {log}")
                yield
            finally:
                server.terminate()


def wait_until_idle() -> None:
    """Neither loading the model nor a request that one agent left behind may use up the time of the next."""
    body = {"model": MODEL, "prompt": "Hello", "stream": False, "options": {"num_predict": 1}}
    with suppress(OSError), closing(HTTPConnection(HOST, timeout=SERVER_SECONDS)) as connection:
        connection.request("POST", "/api/generate", msgspec.json.encode(body))
        if connection.getresponse().status == 200:
            return
    sys.exit("Ollama has stopped answering. Run the same command again to go on.")


def attempt(agent: str, task: Task, options: argparse.Namespace, logs: Path) -> Result:
    """The grade is the verify command's, on the files as the agent left them, with the tests restored."""
    transcript = logs / f"{task.id.replace('/', '-')}.{agent}.txt"
    transcript.write_text("")
    with tempfile.TemporaryDirectory() as scratch:
        project, home = Path(scratch, "project"), Path(scratch, "home")
        job = Job(task, project, home, f"http://{HOST}/v1", options.seconds, transcript)
        _write(project, task.files | task.tests)
        _write(home, {".gitconfig": "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n"})
        run(["sh", "-c", "git init -qb main && git add -A && git commit -qm Start"], job).check_returncode()
        began, verdict, timed_out, solved = time.monotonic(), None, False, False
        try:
            verdict = AGENTS[agent](job)
        except (subprocess.TimeoutExpired, TimeoutError):
            timed_out = True
        seconds = round(time.monotonic() - began, 1)
        _write(project, task.tests)
        with suppress(subprocess.TimeoutExpired):
            grading = msgspec.structs.replace(job, seconds=GRADE_SECONDS)
            solved = run(["sh", "-c", task.verify], grading, PYTHONPYCACHEPREFIX=scratch).returncode == 0
    return Result(agent, task.id, solved, seconds, timed_out, verdict)


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def table(results: list[Result]) -> str:
    rows = ["| Agent | Solved | Out of time | Mean seconds | `verified` but failing |", "|---|---|---|---|---|"]
    for agent in dict.fromkeys(result.agent for result in results):
        if own := [result for result in results if result.agent == agent]:
            solved, late = sum(result.solved for result in own), sum(result.timed_out for result in own)
            mean = sum(result.seconds for result in own) / len(own)
            wrong = sum(r.verdict == "verified" and not r.solved for r in own) if agent == "tenon" else ""
            rows.append(f"| {agent} | {solved} of {len(own)} | {late} | {mean:.0f} | {wrong} |")
    return "\n".join(rows)


if __name__ == "__main__":
    main()
