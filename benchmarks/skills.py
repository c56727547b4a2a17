"""How much 50 skills add to the time from launch to the first request. Run as `python -m benchmarks.skills [RUNS]`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.scripted import ScriptedModel

SKILLS = 50
SKILL = """---
name: skill-{0}
description: >-
  Does job {0} from start to end, with the team's own scripts. Use when the user
  asks for job {0}, or for something that depends on it.
allowed-tools:
  - Bash(make job-{0})
---
"""


def first_request(model: ScriptedModel, home: Path) -> float:
    arrived = []
    model.will(lambda _request: arrived.append(time.perf_counter()) or "Done.")
    command = [sys.executable, "-m", "tenon", "run", "Hello", "--model", "scripted", "--base-url", model.url]
    began = time.perf_counter()
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    subprocess.run(command, cwd=home / "project", env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return arrived[0] - began


def main(runs: int) -> None:
    model = ScriptedModel()
    with tempfile.TemporaryDirectory() as scratch:
        homes = bare, full = Path(scratch, "bare"), Path(scratch, "full")
        for home in homes:
            (home / "project").mkdir(parents=True)
        for number in range(SKILLS):
            (folder := full / f".claude/skills/skill-{number}").mkdir(parents=True)
            (folder / "SKILL.md").write_text(SKILL.format(number) + "One step of the job.\n" * 300)
        rounds = [(first_request(model, bare), first_request(model, full)) for _ in range(runs + 1)][1:]
    model.stop()
    assert f"skill-{SKILLS - 1}" in model.seen
    without, with_skills = map(statistics.median, zip(*rounds, strict=True))
    growth = with_skills / without - 1
    print(f"no skills {without * 1000:.0f} ms, {SKILLS} skills {with_skills * 1000:.0f} ms: {growth:+.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
