"""How much 50 skills and 5 MCP servers add to the time from launch to the first request.

Run as `python -m benchmarks.skills`. The servers are real ones, built on the official SDK.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.scripted import ScriptedModel, use

SKILLS = 50
SERVERS = 5
SERVER = Path(__file__).parents[1] / "tests/support/mcp_servers.py"
SKILL = """---
name: skill-{0}
description: >-
  Does job {0} from start to end, with the team's own scripts. Use when the user
  asks for job {0}, or for something that depends on it.
allowed-tools:
  - Bash(make job-{0})
---
"""


def furnish(home: Path, skills: int, servers: int) -> Path:
    (home / "project").mkdir(parents=True)
    (home / ".tenon").mkdir()
    for number in range(skills):
        (folder := home / f".claude/skills/skill-{number}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(SKILL.format(number) + "One step of the job.\n" * 300)
    entry = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([str(SERVER)])}\n"
    if servers:
        (home / ".tenon/config.toml").write_text("".join(f"[mcp.server{n}]\n{entry}" for n in range(servers)))
    return home


def first_request(model: ScriptedModel, home: Path, reply: object = "Done.") -> float:
    arrived = []
    model.will(lambda _request: arrived.append(time.perf_counter()) or reply)
    command = [
        sys.executable,
        "-m",
        "tenon",
        "run",
        "Hi",
        "--allow-mcp",
        "--model",
        "scripted",
        "--base-url",
        model.url,
    ]
    began = time.perf_counter()
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    subprocess.run(command, cwd=home / "project", env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return arrived[0] - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="?", type=int, default=20, help="launches of each set-up, taken in turn")
    runs, model = parser.parse_args().runs, ScriptedModel()
    setups = [(0, 0), (SKILLS, 0), (0, SERVERS), (SKILLS, SERVERS)]
    with tempfile.TemporaryDirectory() as scratch:
        homes = [furnish(Path(scratch, str(number)), *setup) for number, setup in enumerate(setups)]
        rounds = [[first_request(model, home) for home in homes] for _ in range(runs + 1)][1:]
        first_request(model, homes[-1], use(f"mcp__server{SERVERS - 1}__add", a=2, b=3))
    model.stop()
    assert f"skill-{SKILLS - 1}" in model.seen and model.results == ["5"], "the skills and the servers must work"
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print("skills  servers  first request  growth")
    for (skills, servers), median in zip(setups, medians, strict=True):
        print(f"{skills:6}  {servers:7}  {median * 1000:10.0f} ms  {median / medians[0] - 1:+6.1%}")


if __name__ == "__main__":
    main()
