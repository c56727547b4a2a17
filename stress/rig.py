"""A scratch folder, a model that refuses a broken history, and the `tenon` command under a cap on memory."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from tests.support.mocks import Chat
from tests.support.mocks.server import KEY, Say, Seen

MEMORY_MB = 768
"""Each process's data segment, thread stacks included. Past it, allocation fails."""
PATIENCE_SECONDS = 600
Call = tuple[str, dict[str, Any]]
Files = dict[str, tuple[int, bytes]]


class Broken(Exception):
    """A promise was not kept."""


def expect(kept: object, promise: str, *evidence: object) -> None:
    if not kept:
        raise Broken("\n".join([f"expected: {promise}", *(str(item)[-3000:] for item in evidence)]))


def bash(command: str) -> Call:
    return "bash", {"command": command}


def write(path: str, content: str) -> Call:
    return "write", {"path": path, "content": content}


def edit(path: str, old: str, new: str) -> Call:
    return "edit", {"path": path, "edits": [{"old": old, "new": new}]}


def read(path: str, **more: int) -> Call:
    return "read", {"path": path, **more}


def use(tool: str, **args: object) -> Call:
    return "use", {"tool": tool, "args": args}


class Task:
    """A prompt, and the calls with which the model answers it, one to a step."""

    def __init__(self, prompt: str, calls: tuple[Call, ...]) -> None:
        self.prompt, self.calls = prompt, calls
        self.requests = 0
        self.results: list[str] = []
        """Every tool result in the latest request."""


class Model(Chat):
    def __init__(self) -> None:
        super().__init__()
        self.tasks: dict[str, Task] = {}
        self._one_at_a_time = threading.Lock()

    def respond(self, seen: Seen) -> Any:
        with self._one_at_a_time:
            del self.requests[:-1]
            self.steps = list(self._next(seen.body["messages"])) if seen.body and seen.body.get("tools") else []
            return super().respond(seen)

    def _next(self, messages: list[dict[str, Any]]) -> Iterator[Say]:
        said = " ".join(str(message["content"]) for message in messages if message["role"] == "user")
        for prompt in re.findall(r"task-\d+", said)[-1:]:
            task = self.tasks[prompt]
            task.results = [message["content"] for message in messages if message["role"] == "tool"]
            calls, task.requests = task.calls[task.requests : task.requests + 1], task.requests + 1
            yield Say("Working." if calls else "Done.", calls)


class Ended(NamedTuple):
    status: int
    text: str
    """Both streams."""
    seconds: float
    cpu_seconds: float
    peak_mb: int

    def __str__(self) -> str:
        return f"exit {self.status}: {self.text}"


class Process(subprocess.Popen[bytes]):
    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str], stdin: Path | None) -> None:
        self._output, self._began = tempfile.TemporaryFile(), time.monotonic()  # noqa: SIM115 - `end` closes it
        capped = ["bash", "-c", f'ulimit -d {MEMORY_MB << 10}; exec "$@"', "-", *argv]
        with open(stdin or os.devnull, "rb") as source:
            super().__init__(capped, cwd=cwd, env=env, stdin=source, stdout=self._output, stderr=self._output)

    @property
    def running(self) -> bool:
        """Unlike `poll`, this leaves the process for `end` to measure."""
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None

    def end(self) -> Ended:
        while self.running and time.monotonic() - self._began < PATIENCE_SECONDS:
            time.sleep(0.005)
        expect(not self.running, f"an end within {PATIENCE_SECONDS} s", self.args)
        _, status, usage = os.wait4(self.pid, 0)
        self.returncode = os.waitstatus_to_exitcode(status)
        with self._output as output:
            output.seek(0)
            text = output.read().decode(errors="replace")
        expect("Traceback" not in text and "hit a bug" not in text, "no crash", self.args, text)
        peak = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        return Ended(self.returncode, text, time.monotonic() - self._began, usage.ru_utime + usage.ru_stime, peak)


class Rig:
    """Assign to `project` or `home` to work somewhere else."""

    def __enter__(self) -> Self:
        self.cleanup = ExitStack()
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tenon-stress-"))).resolve()
        self.project, self.home = self.folder / "project", self.folder / "home"
        self.project.mkdir()
        self.model = Model()
        self.cleanup.callback(self.model.stop)
        self.wrapper: list[str] = []
        """A command under which Tenon is started."""
        self._numbers = count(1)
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def task(self, *calls: Call) -> Task:
        task = Task(f"task-{next(self._numbers)}", calls)
        self.model.tasks[task.prompt] = task
        return task

    def start(self, *args: str, stdin: Path | None = None) -> Process:
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        env |= {"HOME": str(self.folder / "user"), "LANG": "C.UTF-8"}
        env |= {"TENON_HOME": str(self.home), "TENON_MODE": "yolo", "OPENAI_API_KEY": KEY}
        env |= {"TENON_MODEL": self.model.model, "TENON_WEB_SEARCH": "searxng"}
        # Even past a guard that fails, every request goes to the scripted server.
        env |= dict.fromkeys(
            ("TENON_BASE_URL", "OPENAI_BASE_URL", "VLLM_BASE_URL", "TENON_SEARXNG_URL"), self.model.url
        )
        process = Process([*self.wrapper, sys.executable, "-m", "tenon", *args], self.project, env, stdin)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def tenon(self, *args: str, stdin: Path | None = None) -> Ended:
        ended = self.start(*args, stdin=stdin).end()
        expect(not self.model.refusals, "a history that the service accepts", *self.model.refusals)
        return ended

    def ok(self, *args: str) -> Ended:
        ended = self.tenon(*args)
        expect(ended.status == 0, f"`tenon {' '.join(args)}` succeeds", ended)
        return ended


def files_in(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.stat().st_mode, path.read_bytes()) for path in paths}


def expect_files(folder: Path, wanted: Files, promise: str, *evidence: object) -> None:
    found = files_in(folder)
    differing = sorted(name for name in found.keys() | wanted.keys() if found.get(name) != wanted.get(name))
    expect(not differing, promise, f"these differ: {differing}", *evidence)


def query(database: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def expect_sound(home: Path) -> None:
    for database in home.rglob("*.db"):
        report = query(database, "PRAGMA integrity_check") + query(database, "PRAGMA foreign_key_check")
        expect(report == [("ok",)], f"{database.name} is sound", report)
