"""How the time of a receipt grows with the test runs of its turn, and the memory of a resume with its images.

    python benchmarks/long_turn.py [--rounds 3]

The receipt's time runs from the mock model's last reply to the turn's result. Short and long turns alternate.
The memory is measured by GNU time.
"""

import argparse
import asyncio
import os
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from instant_model import Mock

from tenon.app import open_session
from tenon.config.flags import Options
from tenon.core.messages import Assistant, Image, Text, User

RUNS = (100, 400)
RUNS_PER_EDIT = 4
IMAGES = (30, 150)
IMAGE_BYTES = 500_000
TEST = "import unittest, calc\n\nclass Test(unittest.TestCase):\n    def test(self):\n        assert calc.N\n"
PNG_START = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 500, 330)
PNG_END = b"IDAT IEND"
"""Tenon reads only an image's size, and looks for these two chunks."""


def settings(mock: Mock) -> dict[str, object]:
    return {"model": "mock", "base_url": mock.url, "mode": "yolo", "context_window": 10_000_000, "max_steps": 1000}


async def receipt_milliseconds(runs: int, root: Path, mock: Mock) -> float:
    (root / "calc.py").write_text("N = 0\n")
    (root / "test_calc.py").write_text(TEST)
    commands = []
    for run in range(runs):
        if run % RUNS_PER_EDIT == 1:
            commands.append(f"echo 'N = {run}' > calc.py")
        commands.append(f"{shlex.quote(sys.executable)} -B -m unittest")
    mock.script(commands)
    session = open_session(Options(root, settings(mock) | {"disable_plugins": ["repeats"]}))
    result = await session.prompt("Go.")
    took = time.perf_counter() - mock.arrivals[-1]
    await session.close()
    if not result.receipt or result.receipt.verdict != "verified":
        raise SystemExit(str(result))
    return took * 1000


async def resume_mebibytes(images: int, root: Path, mock: Mock) -> float:
    mock.script([])
    session = open_session(Options(root, settings(mock)))
    await session.prompt("Go.")
    for _ in range(images):
        session.log.append(User([Image("image/png", PNG_START + os.urandom(IMAGE_BYTES) + PNG_END)]))
        session.log.append(Assistant([Text("Seen.")]))
    await session.close()
    flags = ["-c", "--quiet", "--yolo", "--model", "mock", "--base-url", mock.url, "--context-window", "10000000"]
    timed = ["/usr/bin/time", "--format=%M", sys.executable, "-m", "tenon", "run", "Go on.", *flags]
    done = subprocess.run(timed, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    if b"image_url" not in mock.last:
        raise SystemExit(f"The conversation was not resumed: {done.stderr}")
    return int(done.stderr.split()[-1]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    figures = (("test runs", "ms", RUNS, receipt_milliseconds), ("images", "MiB", IMAGES, resume_mebibytes))
    with tempfile.TemporaryDirectory() as folder, Mock() as mock:
        os.environ["TENON_HOME"] = f"{folder}/home"
        for name, unit, counts, measure in figures:
            samples = [
                [asyncio.run(measure(count, Path(tempfile.mkdtemp(dir=folder)), mock)) for count in counts]
                for _ in range(rounds)
            ]
            few, many = map(statistics.median, zip(*samples, strict=True))
            print(f"{counts[0]} {name}: {few:.0f} {unit}; {counts[1]}: {many:.0f} {unit}; {many / few:.2f} times")


if __name__ == "__main__":
    main()
