"""The terminal's own costs: taking keys, streaming a long answer, and completing a path in a large project.

    python benchmarks/streaming.py [--lines 5000] [--files 50000] [--starts 7]

It drives the real program in a pseudo-terminal, with a scripted model.
"""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pexpect

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.scripted import Reply, ScriptedModel

PARTS = 10
SECTION = """\
## Heading {number}
Prose with **bold**, `code` and a [link](https://example.invalid), long enough that it has to wrap at the edge.
- one item
- another item
```python
def double(number: int) -> int:
    return number * 2  # a comment
```

"""


@contextmanager
def tenon(folder: Path, model: ScriptedModel) -> Iterator[pexpect.spawn]:
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    flags = ["-m", "tenon", "--model", "scripted", "--base-url", model.url, "--context-window", "1000000"]
    flags += ["--mode", "default"]
    child = pexpect.spawn(sys.executable, flags, cwd=folder / "project", env=env, dimensions=(40, 100), echo=False)
    child.delaybeforesend = child.delayafterread = None
    try:
        yield child
    finally:
        child.send("\x03\x04")
        child.expect(pexpect.EOF)
        child.wait()


def start(folder: Path, model: ScriptedModel) -> tuple[float, float]:
    """Seconds until typed text shows, and until the full editor and the session are up."""
    began = time.perf_counter()
    with tenon(folder, model) as child:
        child.send("zqx")
        child.expect_exact("zqx")
        echoed = time.perf_counter() - began
        child.expect_exact("ready")
        return echoed, time.perf_counter() - began


def stream(folder: Path, model: ScriptedModel, lines: int) -> list[float]:
    """Seconds per line for each tenth of the answer. The model sends a tenth once the one before is on the screen."""
    shown = threading.Semaphore(0)
    sections = max(lines // PARTS // (SECTION.count("\n") + 1), 1)

    def pieces() -> Iterator[str]:
        for part in range(PARTS + 1):
            numbers = range(part * sections, (part + 1) * sections)  # Tenon stops a model that only repeats itself.
            text = "".join(SECTION.format(number=number) + "\n" for number in numbers) + f"end{part}mark\n"
            yield from (text[at : at + 16] for at in range(0, len(text), 16))
            shown.acquire()

    model.will(Reply(pieces()))
    with tenon(folder, model) as child:
        child.expect_exact("ready")
        child.send("go\r")
        times = []
        for part in range(PARTS + 1):  # the first only loads the highlighter
            child.expect_exact(f"end{part}mark")
            times.append(time.perf_counter())
            shown.release()
        child.expect_exact("ready")
    return [(after - before) / (sections * (SECTION.count("\n") + 1)) for before, after in pairwise(times)]


def complete(folder: Path, model: ScriptedModel, files: int) -> tuple[float, float]:
    """Seconds from a scattered query to its one match: the first time, and with the files already listed."""
    for number in range(files):
        path = folder / f"project/package{number // 1000}/module{number // 50}/source_file_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    times = []
    with tenon(folder, model) as child:
        child.expect_exact("ready")
        for number in (files - 1, files - 2):
            began = time.perf_counter()
            child.send(f" @srcfl_{number}.py")
            child.expect_exact(f"source_file_{number}.py")
            times.append(time.perf_counter() - began)
            child.send("\t")
            time.sleep(0.2)
    return times[0], times[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("--lines", 5000), ("--files", 50_000), ("--starts", 7)):
        parser.add_argument(flag, type=int, default=default)
    args, model = parser.parse_args(), ScriptedModel()
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "project").mkdir()
        starts = [start(Path(name), model) for _ in range(args.starts + 1)][1:]
        echoed, ready = (statistics.median(column) for column in zip(*starts, strict=True))
        print(f"typed text shows after {echoed:.3f} s; the full editor is up after {ready:.3f} s")
        costs = stream(Path(name), model, args.lines)
        print(f"ms per line, by tenths of {args.lines:,} lines:", *(f"{cost * 1000:.2f}" for cost in costs))
        print(f"last three tenths over first three: {sum(costs[-3:]) / sum(costs[:3]):.2f}")
        first, later = complete(Path(name), model, args.files)
        print(f"@ completion among {args.files:,} files: {first:.3f} s at first, then {later:.3f} s")


if __name__ == "__main__":
    main()
