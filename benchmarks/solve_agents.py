"""The agents that solve.py compares: how each is set to work on a task."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import peers
from msgspec import Struct

WINDOW = 8192
MAX_REPLY_TOKENS = 1024
MODEL = "small-model"


class Task(Struct, frozen=True):
    id: str
    prompt: str
    verify: str
    files: dict[str, str]
    tests: dict[str, str]


class Job(Struct, frozen=True):
    task: Task
    project: Path
    home: Path
    url: str
    seconds: float
    transcript: Path


def run(command: list[str], job: Job, **variables: str) -> subprocess.CompletedProcess[str]:
    """In the project, with a fresh home and none of the user's keys. Raises TimeoutExpired at the time limit."""
    env = {"PATH": os.environ["PATH"], "HOME": str(job.home), "LANG": "C.UTF-8", "OPENAI_API_KEY": "dummy"}
    with job.transcript.open("a") as log:
        child = subprocess.Popen(
            command,
            cwd=job.project,
            env=env | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        try:
            child.communicate(timeout=job.seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            log.write(output := child.communicate()[0])
    return subprocess.CompletedProcess(command, child.returncode, output)


def tenon(job: Job) -> str | None:
    """Returns the receipt's verdict, so that it can be held against the grade."""
    model = ["--model", MODEL, "--base-url", job.url, "--dialect", "text", "--context-window", str(WINDOW)]
    flags = ["--allow-write", "--verify", job.task.verify, "--output-format", "jsonl"]
    done = run([sys.executable, "-m", "tenon", "run", job.task.prompt, *model, *flags], job)
    if not done.stdout:
        sys.exit(f"Tenon did not start; see {job.transcript}")
    receipt = json.loads(done.stdout.splitlines()[-1]).get("receipt")
    return str(receipt["verdict"]) if receipt else None


def bare_stub(job: Job) -> None:
    """One request, in the best wording known for a stub: the files without their placeholder bodies."""
    stubs = {path: re.sub(r"(?m)^ *raise NotImplementedError\n", "", text) for path, text in job.task.files.items()}
    if len(stubs) > 1 or stubs == job.task.files:
        return bare_task(job)  # That wording fits only one file with a stub in it.
    return _ask(job, f"Complete this function:\n\n```python\n{''.join(stubs.values())}```")


def bare_task(job: Job) -> None:
    """One request with the task's own words and every file."""
    shown = [f"{path}\n```\n{text}```" for path, text in (job.task.files | job.task.tests).items()]
    wanted = "Reply with each changed file, whole, in a code block with its path on the line before."
    _ask(job, "\n\n".join([job.task.prompt, *shown, wanted]))


def _ask(job: Job, prompt: str) -> None:
    """What has arrived by the time limit still counts, as a peer's edits do."""
    body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "temperature": 0, "stream": True}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{job.url}/chat/completions", json.dumps(body).encode(), headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    reply, deadline = "", time.monotonic() + job.seconds
    try:
        with opener.open(request, timeout=job.seconds) as lines:
            for line in lines:
                if time.monotonic() > deadline:
                    raise TimeoutError
                if line.startswith(b"data: {"):
                    reply += "".join(choice["delta"].get("content") or "" for choice in json.loads(line[6:])["choices"])
                if len(job.task.files) == 1 and reply.count("```") == 2:
                    break  # Only the first block for a file is saved.
    finally:
        job.transcript.write_text(f"{prompt}\n\n{reply}\n")
        _save_code(job, reply)


def _save_code(job: Job, reply: str) -> None:
    """The first block for each file is saved: the file that its heading names, else the one that it is most like."""
    files = job.task.files
    for heading, code in reversed(re.findall(r"([^\n]*)\n*```\w*\n(.*?)(?:```|\Z)", reply, re.S)):
        path = max(files, key=lambda path: (path in heading, len(set(files[path].split()) & set(code.split()))))
        imports = re.findall(r"(?m)^(?:from \S+ )?import .*\n", files[path])  # Models tend to leave them out.
        (job.project / path).write_text("".join([*(line for line in imports if line not in code), code]))


def pi(job: Job) -> None:
    models = [
        {"id": MODEL, "contextWindow": WINDOW, "maxTokens": MAX_REPLY_TOKENS, "samplingParams": {"temperature": 0}}
    ]
    provider = {"baseUrl": job.url, "api": "openai-completions", "apiKey": "dummy", "models": models}
    _save(job.home / ".pi/agent/models.json", {"providers": {"local": provider}})
    settings = {"defaultProvider": "local", "defaultModel": MODEL, "enableInstallTelemetry": False}
    room = {"reserveTokens": MAX_REPLY_TOKENS, "keepRecentTokens": WINDOW // 4}  # by default, each exceeds the window
    _save(job.home / ".pi/agent/settings.json", settings | {"compaction": room})
    programs = peers.programs("pi")
    offline = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    command = [str(programs / "pi"), "--mode", "json", "-p", job.task.prompt]
    _peer(command, job, PATH=f"{programs}:{os.environ['PATH']}", **offline)


def aider(job: Job) -> None:
    limits = {"max_input_tokens": WINDOW, "max_output_tokens": MAX_REPLY_TOKENS, "litellm_provider": "openai"}
    _save(job.home / ".aider.model.metadata.json", {f"openai/{MODEL}": limits | {"mode": "chat"}})
    _save(job.home / ".aider/caches/model_prices_and_context_window.json", {"none": {}})
    command = [
        *(str(peers.programs("aider") / "aider"), *job.task.files, "--message", job.task.prompt),
        *("--model", f"openai/{MODEL}", "--edit-format", "whole", "--map-tokens", "0"),
        *("--test-cmd", job.task.verify, "--auto-test", "--yes-always", "--no-analytics", "--no-check-update"),
        *("--no-show-release-notes", "--no-show-model-warnings", "--no-gitignore"),
    ]
    _peer(command, job, OPENAI_API_BASE=job.url, LITELLM_LOCAL_MODEL_COST_MAP="True")


def _peer(command: list[str], job: Job, **variables: str) -> None:
    """A peer that fails may be set up wrongly, which must not pass for a low score."""
    if status := run(command, job, **variables).returncode:
        print(f"{Path(command[0]).name} exited with {status}; see {job.transcript}", file=sys.stderr)


def _save(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


AGENTS = {"tenon": tenon, "bare-stub": bare_stub, "bare-task": bare_task, "pi": pi, "aider": aider}
