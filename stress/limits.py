"""An input just past each limit that refuses one. The answer must be quick and short, and must state the limit."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stress.rig import Call, Rig, bash, edit, expect, read, use
from tests.support.mocks.client import png

SHORT_CASES = 8
MAX_CPU_SECONDS = 5
"""Start-up included. Processor time, so that a busy machine changes little."""
MAX_ANSWER_CHARACTERS = 1500
MB = 1 << 20


class Case(NamedTuple):
    name: str
    figure: str
    """What the answer must hold."""
    args: Sequence[str] = ()
    calls: Sequence[Call] = ()
    """With these, the answer is the last one's result. Otherwise it is what the command prints."""
    files: dict[str, str | bytes | int] = {}
    """Relative to the project, with the home folder at `../home`. A number is the size of a file of zeros."""


def _cases() -> Iterator[Case]:
    def command(name: str, figure: str, text: str, files: dict[str, str | bytes | int] | None = None) -> Case:
        return Case(name, figure, ["run", text], files=files or {})

    def config(name: str, figure: str, text: str, prompt: str = "/status") -> Case:
        return Case(name, figure, ["run", prompt], files={"../home/config.toml": text})

    def many(count: int, pattern: str, content: str = "x\n") -> dict[str, str | bytes | int]:
        return {pattern.format(number): content for number in range(count)}

    yield Case("steps in a turn", "2 steps", ["--max-steps=2"], [bash(f"echo {n}") for n in range(3)])
    yield Case("the same failing call", "5 times", ["--quiet"], [bash("false")] * 6)
    yield Case("piped input", "10,000,000", ["run", "--stdin", "x"], files={"../stdin": 10_000_001})
    yield Case("an rpc message", "33,554,432", ["rpc"], files={"../stdin": 32 * MB + 1})
    yield config("a config file", "1,000,000", "#" * 1_000_001)
    yield config("max_jobs", "<= 32", "max_jobs = 33")
    yield config("max_agents", "<= 64", "max_agents = 65")
    yield config("a permission rule", "2,000", f'[permissions]\nallow = ["Bash({"x" * 2000})"]')
    yield config(
        "MCP servers", "first 100", "".join(f'[mcp.s{n}]\ncommand = "true"\n' for n in range(101)), "/mcp list"
    )
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"echo {n}"} for n in range(501)]}]}}
    for name, figure, content in (
        ("hooks", "500 hooks", json.dumps(hooks)),
        ("settings.json", "4,194,304", 4 * MB + 1),
    ):
        yield Case(name, figure, ["run", "--trust-project", "/status"], files={".claude/settings.json": content})
    yield command("a rule file", "1,000,000", "/rules", files={"AGENTS.md": "x" * 1_000_001})
    imports = {f"{n}.md": f"Rule {n}: @{n + 1}.md" for n in range(7)}
    yield command("nested imports", "5 deep", "/rules", files={"AGENTS.md": "See @0.md", **imports})
    yield command("a skill", "1,000,000", "/skills", files={"../home/skills/a/SKILL.md": "x" * 1_000_001})
    yield command("inline commands", "32 commands", "/many", files={"../home/commands/many.md": "!`true` " * 33})
    yield command("mentions", "50 mentions", " ".join(f"@{n}.txt" for n in range(51)), files=many(51, "{}.txt"))
    yield command("a checkpoint's name", "80 characters", f"/checkpoint {'x' * 81}")
    yield command("a fact", "2,000", f"/remember {'word ' * 500}")
    yield command("a topic", "limit of 100", f"/remember --topic {'x' * 101} A fact.")
    yield command("a loaded folder", "1,000", "/memory load notes", files=many(1001, "notes/{}.md"))
    yield command("days of statistics", "3660", "/stats --days 3661")
    yield command("search results", "to 300", "/search x --limit 301")
    yield command("attempts", "to 32", "/best 33 x")
    yield command("a panel's members", "16 members", f"/council x --models {','.join(f'vllm/m{n}' for n in range(17))}")
    yield command("a debate's rounds", "to 10", "/debate x --rounds 11")
    stages = "".join(f'[stages.s{n}]\nagent = "explorer"\nprompt = "x"\n' for n in range(33))
    yield command(
        "stages", "to 32", "/pipeline p x", files={"../home/pipelines/p.toml": f'description = "x"\n{stages}'}
    )
    task = json.dumps({"id": "x" * 201, "prompt": "x"})
    yield Case("a batch's id", "to 200", ["batch", "t.jsonl"], files={"t.jsonl": task})
    yield Case("a batch's file", "256 MB", ["batch", "t.jsonl"], files={"t.jsonl": 256 * MB + 1})
    yield Case(
        "a batch's jobs", "to 64", ["batch", "t.jsonl", "--jobs=65"], files={"t.jsonl": '{"id":"a","prompt":"x"}'}
    )

    yield Case("a file to edit", "32.0 MB", calls=[edit("a.txt", "a", "b")], files={"a.txt": 32 * MB + 1})
    yield Case("an image's size", "3.75 MB", calls=[read("a.png")], files={"a.png": png(padding=3_750_000).data})
    yield Case("an image's side", "8000", calls=[read("a.png")], files={"a.png": png(8001).data})
    everywhere = "edit", {"path": "a.txt", "edits": [{"old": "x", "new": "y", "all": True}]}
    yield Case("matches", "100,000", calls=[read("a.txt", limit=1), everywhere], files={"a.txt": "x\n" * 100_001})
    yield Case("a glob's alternatives", "256", calls=[("search", {"glob": "{a,b}/" * 40})])
    yield Case("todo items", "100 items", calls=[use("todo", items=[{"text": f"{n}"} for n in range(101)])])
    yield Case("a command's deadline", "after 1 s", calls=[("bash", {"command": "sleep 60", "timeout": 1})])
    yield Case("jobs", "4 jobs", calls=[("bash", {"command": f"sleep 6{n}", "background": True}) for n in range(5)])
    yield Case("a web query", "2,000", calls=[use("web_search", query="x" * 2001)])


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    cases, failed = list(_cases()), []
    for number, case in enumerate(rng.sample(cases, SHORT_CASES) if short else cases):
        rig.project, rig.home = rig.folder / f"{number}/project", rig.folder / f"{number}/home"
        rig.project.mkdir(parents=True)
        for name, content in case.files.items():
            (path := (rig.project / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                if isinstance(content, int):
                    file.truncate(content)
                else:
                    file.write(content.encode() if isinstance(content, str) else content)
        task, stdin = rig.task(*case.calls), rig.project.parent / "stdin"
        args = ["run", task.prompt, *case.args] if case.calls else case.args
        ended = rig.tenon(*args, stdin=stdin if stdin.exists() else None)
        answer = task.results[-1] if task.results and not case.args else ended.text
        line = next((line for line in answer.replace(str(rig.folder), "").splitlines() if case.figure in line), "")
        if not line or len(line) > MAX_ANSWER_CHARACTERS or ended.cpu_seconds > MAX_CPU_SECONDS:
            failed.append(f"{case.name}, in {ended.cpu_seconds:.1f} s: {answer[:600]}")
        yield f"{case.name:<24}{ended.cpu_seconds:4.1f} s  {line[:200]}"
    expect(not failed, "a quick, short answer that states the limit", *failed)
