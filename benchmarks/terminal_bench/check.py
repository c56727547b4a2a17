"""The real `harbor run` on the adapter, with a scripted model, and bubblewrap in place of Docker.

`scripts/terminal-bench --check` starts this with no network but loopback, and a folder of wheels to install from.
"""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

from tests.support.scripted import Failure, ScriptedModel, bash, write

INSTRUCTION = "/app needs a greeting for 'us' in \"hello.txt\", and a server left running. Not @mentions, nor $(this)."
TEST = """#!/bin/bash
[[ $(cat /app/hello.txt) == hello ]] && kill -0 "$(cat /app/pid)"
echo $((! $?)) > /logs/verifier/reward.txt
"""


class Bubblewrap(BaseEnvironment):
    """A root folder of its own, with this machine's programs read-only inside it."""

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        pass

    def _outside(self, path: str) -> Path:
        return self._root / str(path).lstrip("/")

    async def start(self, force_build: bool) -> None:
        self._root = Path(tempfile.mkdtemp())
        for folder in ("app", "tmp", "root", "logs/agent", "logs/verifier", "logs/artifacts"):
            self._outside(folder).mkdir(parents=True)

    async def stop(self, delete: bool) -> None:
        shutil.rmtree(self._root)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command: str, cwd: str | None = None, env: Any = None, **_: Any) -> ExecResult:
        wheels = os.environ["UV_FIND_LINKS"]
        shared = ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix, wheels)
        argv = ["bwrap", "--bind", str(self._root), "/", "--dev", "/dev", "--bind", "/proc", "/proc"]
        argv += [word for path in shared for word in ("--ro-bind-try", path, path)]
        argv += ["--chdir", cwd or "/app", "bash", "-c", command]
        path = f"{sys.base_prefix}/bin:{sys.prefix}/bin:/usr/bin:/bin"
        base = {"PATH": path, "HOME": "/root", "UV_FIND_LINKS": wheels, "UV_OFFLINE": "1"}
        env = base | (self._merge_env(env) or {})
        done = await asyncio.to_thread(subprocess.run, argv, env=env, input="", capture_output=True, text=True)
        return ExecResult(stdout=done.stdout, stderr=done.stderr, return_code=done.returncode)


def trial(wheels: Path, model: ScriptedModel, *options: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        task = Path(scratch, "greet")
        files = {"instruction.md": INSTRUCTION, "task.toml": "", "tests/test.sh": TEST, "environment/Dockerfile": ""}
        for name, text in files.items():
            (task / name).parent.mkdir(parents=True, exist_ok=True)
            (task / name).write_text(text)
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH")}
        env |= {"HOME": scratch, "HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        env |= {"UV_FIND_LINKS": str(wheels), "VLLM_BASE_URL": model.url, "GROQ_API_KEY": "not-for-this-run"}
        command = ["harbor", "run", "--path", str(task), "--jobs-dir", f"{scratch}/jobs", "--model", "vllm/scripted"]
        command += ["--agent", "terminal_bench.agent:Tenon", "--env", "terminal_bench.check:Bubblewrap"]
        command += ["--agent-kwarg", f"wheel={next(wheels.glob('tenon_agent-*'))}", *options]
        done = subprocess.run(command, env=env, cwd=scratch, capture_output=True, text=True)
        for path in Path(scratch).glob("jobs/*/greet*/result.json"):
            return dict(json.loads(path.read_text()))
        sys.exit(f"Harbor ran no trial:\n{done.stdout}{done.stderr}")


def main(wheels: Path) -> None:
    def check(claim: str, holds: object) -> None:
        if not holds:
            error = (result["exception_info"] or {}).get("exception_message", "")
            sys.exit(f"FAILED: {claim}\n{result['agent_result']}\n{result['verifier_result']}\n{error}")
        print(f"ok  {claim}")

    model = ScriptedModel()
    model.will(write("hello.txt", "hello\n"), bash("sleep 60 & echo $! > pid; cat /proc/$PPID/environ"))
    result = trial(wheels, model)
    check("a turn ends without an error", not result["exception_info"])
    check("its file and its server are there for the tests", result["verifier_result"]["rewards"] == {"reward": 1})
    check("the instruction arrives as written", INSTRUCTION in model.seen)
    check("another service's key stays outside", "VLLM_BASE_URL" in model.seen and "GROQ_API_KEY" not in model.seen)
    check("the version is reported", result["agent_info"]["version"][0].isdigit())
    check("the tokens of all three steps are counted", result["agent_result"]["n_output_tokens"] == 60)

    model.will(bash("true"))
    result = trial(wheels, model, "--agent-kwarg", "max_steps=1", "--agent-kwarg", "reasoning_effort=low")
    check("options reach Tenon", model.requests[-1]["reasoning_effort"] == "low")
    check(
        "a step limit is no error",
        result["agent_result"]["metadata"]["status"] == "limit" and not result["exception_info"],
    )
    check("an unsolved task scores 0", result["verifier_result"]["rewards"] == {"reward": 0})

    model.will(Failure(401, "Incorrect API key provided"))
    result = trial(wheels, model)
    check("a refused key is an error", "Incorrect API key" in result["exception_info"]["exception_message"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
