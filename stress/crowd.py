"""Sixteen Tenons at once on one new home folder: in their own projects, in one project, and on one conversation."""

import json
import random
from collections.abc import Iterator

from stress.rig import Rig, bash, edit, expect, expect_files, expect_sound, query, read, use, write

PROCESSES, SHORT_PROCESSES = 16, 4
ROUNDS = 4


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    size = SHORT_PROCESSES if short else PROCESSES
    for number in range(1 if short else ROUNDS):
        for scene in (_own_projects, _one_project, _one_conversation):
            # A new home, so that they also race to create and migrate it.
            rig.home, rig.project = (rig.folder / f"{part}{scene.__name__}-{number}" for part in ("home", "project"))
            rig.project.mkdir()
            yield scene(rig, rng, size)
            expect_sound(rig.home)
            expect(not rig.model.refusals, "histories that the service accepts", *rig.model.refusals)


def _own_projects(rig: Rig, rng: random.Random, size: int) -> str:
    folders = [rig.project / str(number) for number in range(size)]
    running = []
    for folder in folders:
        folder.mkdir()
        calls = [write("a.txt", "a\n"), bash("echo b > b.txt"), use("remember", fact=f"Port {rng.random()} is ours.")]
        running.append(rig.start("run", "--cwd", str(folder), rig.task(*rng.sample(calls, 3)).prompt))
    for folder, ended in zip(folders, [process.end() for process in running], strict=True):
        expect(ended.status == 0 and "no snapshot" not in ended.text, "each turn succeeds, under undo", ended)
        expect(len(list(folder.iterdir())) == 2, "each turn makes its files", ended)
    facts = query(rig.home / "tenon.db", "SELECT body FROM entries WHERE kind = 'result' AND body LIKE '%\"error\"%'")
    expect(not facts, "no call fails", facts)
    running = [rig.start("undo", "--cwd", str(folder)) for folder in folders]
    for folder, ended in zip(folders, [process.end() for process in running], strict=True):
        expect_files(folder, {}, "each undo takes back its own project's turn", ended)
    listed = json.loads(rig.ok("sessions", "list", "--all", "--json").text)
    expect(len(listed) == size, "every conversation is stored", listed)
    return f"{size} projects: every turn was stored and undone"


def _one_project(rig: Rig, rng: random.Random, size: int) -> str:
    shared = rig.project / "shared.txt"
    shared.write_text("".join(f"<{number}> open\n" for number in range(size)))
    tasks = [
        rig.task(
            bash(f"sleep 0.{rng.randrange(3)}; echo {number} > {number}.txt"),
            read("shared.txt"),
            edit("shared.txt", f"<{number}> open", f"<{number}> done"),
        )
        for number in range(size)
    ]
    for ended in [process.end() for process in [rig.start("run", task.prompt) for task in tasks]]:
        expect(ended.status == 0 and "no snapshot" not in ended.text, "each turn succeeds, under undo", ended)
    text = shared.read_text()
    for number, task in enumerate(tasks):
        refused = "changed" in task.results[-1]
        expect((f"<{number}> done" in text) != refused, "an edit is kept, or is refused", task.results[-1], text)
    return f"one project: {text.count('done')} of {size} edits of one file landed, and the others were refused"


def _one_conversation(rig: Rig, rng: random.Random, size: int) -> str:
    tasks = [rig.task(bash(f"sleep 0.{rng.randrange(3)}")) for _ in range(size)]
    ends = [process.end() for process in [rig.start("run", "--session=one", task.prompt) for task in tasks]]
    for ended in ends:
        expect(ended.status == 0 or (ended.status == 2 and "--fork" in ended.text), "a turn, or a way out", ended)
    served = sum(ended.status == 0 for ended in ends)
    rig.ok("run", "--session=one", (last := rig.task()).prompt)
    expect(0 < served == len(last.results), "the conversation holds each turn that ran", served, last.results)
    return f"one conversation: {served} of {size} got a turn, and the others were told to fork"
