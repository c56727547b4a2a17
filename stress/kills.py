"""SIGKILL at a random moment of a turn, then a resume and an undo. Every other undo is killed too, and run again."""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from stress.rig import Process, Rig, bash, edit, expect, expect_files, expect_sound, files_in, read, write

KILLS, SHORT_KILLS = 200, 3
ROUNDS_PER_CONVERSATION = 10
FILLER = "a line that makes writing this file take a while\n" * 40_000


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    (rig.project / "parts").mkdir()
    for number in range(60):
        (rig.project / f"parts/{number}.txt").write_text(f"part {number}\n" * 2000)
    (rig.project / "large.txt").write_text(f"old\n{FILLER}")
    # An earlier turn, which no undo of a later one may touch.
    rig.ok("run", rig.task(write("earlier.txt", "kept\n")).prompt)
    seen = Counter[str]()
    for number in count():
        seen.update(_round(rig, rng, number))
        if seen["turns killed"] == (SHORT_KILLS if short else KILLS):
            break
    expect_sound(rig.home)
    yield from (f"{times:>4}  {what}" for what, times in seen.most_common())


def _round(rig: Rig, rng: random.Random, number: int) -> Iterator[str]:
    before, tally = files_in(rig.project), rig.folder / f"tally-{number}"
    whole = {"large.txt": (f"old\n{FILLER}", f"new\n{FILLER}"), "added.txt": (f"round {number}\n" * 500,)}
    changes = [
        edit("large.txt", "old", "new"),
        write("added.txt", whole["added.txt"][0]),
        bash(f"echo 1 >> {tally}; for f in parts/[1-4]*; do echo more >> $f; done; sleep 0.0{rng.randrange(10)}"),
        bash(f"echo 2 >> {tally}; rm parts/5*; chmod 755 parts/0.txt; mv parts/6.txt moved.txt"),
    ]
    task = rig.task(read("large.txt", limit=3), *rng.sample(changes, len(changes)))
    session = f"--session=s{number // ROUNDS_PER_CONVERSATION}"
    process, step = rig.start("run", session, task.prompt), rng.randrange(len(task.calls) + 2)
    _wait(process, lambda: task.requests >= step)
    if step and rng.random() < 0.5:  # Chance alone seldom hits the instant of a write.
        _wait(process, _stirs(rig.project))
        time.sleep(rng.uniform(0, 0.004))
    else:
        time.sleep(rng.uniform(0, 0.06 if step else 0.3))
    yield "turns killed" if _kill(process) else "turns that ended before the kill"

    resumed = rig.ok("run", session, rig.task().prompt)
    if "uncertain" in resumed.text:
        yield "resumes that named an uncertain call"
    ran = tally.read_text().split() if tally.exists() else []
    expect(len(ran) == len(set(ran)), "no command runs twice", ran)
    after = files_in(rig.project)
    expect(after.keys() <= {*before, *whole, "moved.txt"}, "no stray file", after.keys() - before.keys())
    for name in whole.keys() & after.keys():
        expect(after[name][1].decode() in whole[name], f"{name} is not half written")
    if after == before:
        return
    if number % 2:
        process = rig.start("undo")
        _wait(process, _stirs(rig.project))
        time.sleep(rng.uniform(0, 0.01))
        if _kill(process) and files_in(rig.project) != before:
            yield "undos killed half way"
        elif files_in(rig.project) == before:
            return
    undone = rig.tenon("undo")
    if "changed after Tenon was stopped" in undone.text:  # A busy machine can hold up the last heartbeat.
        undone = rig.ok("undo", "--force")
        yield "undos that asked for --force"
    expect(undone.status == 0, "undo works", undone)
    expect_files(rig.project, before, "undo brings back the files from before the turn", undone)
    yield "turns undone exactly"


def _stirs(project: Path) -> Callable[[], bool]:
    def stamps() -> list[int]:
        return [folder.stat().st_mtime_ns for folder in (project, project / "parts")]

    first = stamps()
    return lambda: stamps() != first


def _wait(process: Process, condition: Callable[[], bool]) -> None:
    while process.running and not condition():
        time.sleep(0.0002)


def _kill(process: Process) -> bool:
    os.kill(process.pid, signal.SIGKILL)
    return process.end().status == -signal.SIGKILL
