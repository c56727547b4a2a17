"""What undo adds to a shell step that changes one file, beside `git status` in the same project.

    python benchmarks/undo.py [--files 50000] [--rounds 30]

Steps with and without undo alternate, through the same session code and the same shell. The first
steps are timed twice: with no model, and after a mock model has taken some seconds over its reply.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from instant_model import Mock

from tenon.app import open_session
from tenon.config.flags import Options
from tenon.engine import Session

FILES_PER_FOLDER = 25
CHANGE = "echo more >> package0/module0/file0.py"


def make_project(root: Path, files: int) -> None:
    for number in range(files):
        folder = number // FILES_PER_FOLDER
        path = root / f"package{folder // 40}" / f"module{folder}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 40)
    (root / ".gitignore").write_text("*.log\nbuild/\n")
    git = "git -c user.name=Test -c user.email=test@example.invalid -c gc.auto=0"
    subprocess.run(f"{git} init -q && {git} add -A && {git} commit -qm Start", shell=True, cwd=root, check=True)


async def timed(work: Awaitable[object]) -> float:
    start = time.perf_counter()
    await work
    return (time.perf_counter() - start) * 1000


async def git_status(root: Path) -> None:
    subprocess.run(["git", "status", "--porcelain"], cwd=root, check=True, capture_output=True)


async def step(session: Session, command: str) -> None:
    result = await session.prompt(f"!{command}")
    if result.error or (result.receipt and result.receipt.uncovered):
        raise SystemExit(f"{command}: {result}")


async def measure(root: Path, rounds: int) -> dict[str, float]:
    change, read = CHANGE, "cat .gitignore"
    bare = open_session(Options(root, {"disable_plugins": ["verify", "receipt", "undo"]}))
    full = open_session(Options(root, {}))
    first = await timed(step(full, change))
    await step(full, change)  # This one sets the last watches.
    samples: dict[str, list[float]] = {"git status": [], "added to a writing step": [], "added to a reading step": []}
    for _ in range(rounds):
        samples["git status"].append(await timed(git_status(root)))
        for name, command in (("added to a writing step", change), ("added to a reading step", read)):
            without = await timed(step(bare, command))
            samples[name].append(await timed(step(full, command)) - without)
    undo = await timed(full.prompt("/undo"))
    await bare.close()
    await full.close()
    later = open_session(Options(root, {}))
    restarted = await timed(step(later, change))
    await later.close()
    medians = {name: statistics.median(values) for name, values in samples.items()}
    return medians | {"undo": undo, "first writing step ever": first, "first writing step after a restart": restarted}


async def first_step_after(seconds: float, root: Path) -> float:
    """Milliseconds from the end of the model's first reply, which takes `seconds`, to its next request."""
    with Mock() as mock:
        mock.script([CHANGE], first_reply_seconds=seconds)
        session = open_session(Options(root, {"model": "mock", "base_url": mock.url, "mode": "yolo"}))
        result = await session.prompt("Go.")
        await session.close()
    if result.error or not (result.receipt and result.receipt.files):
        raise SystemExit(f"{CHANGE}: {result}")
    return (mock.arrivals[1] - mock.arrivals[0] - seconds) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--model-seconds", type=float, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENON_HOME"] = f"{folder}/home"
        make_project(Path(folder, "project"), args.files)
        figures = asyncio.run(measure(Path(folder, "project"), args.rounds))
        os.environ["TENON_HOME"] = f"{folder}/another-home"
        for name in ("ever", "after a restart"):
            milliseconds = asyncio.run(first_step_after(args.model_seconds, Path(folder, "project")))
            figures[f"{name}, with {args.model_seconds:g} s of model"] = milliseconds
    print(f"{args.files:,} files; medians of {args.rounds} rounds, with the receipt included")
    for name, milliseconds in figures.items():
        print(f"{name:<40}{milliseconds:9.1f} ms {milliseconds / figures['git status']:8.2f} x git status")


if __name__ == "__main__":
    main()
