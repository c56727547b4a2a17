"""A full disk under the home folder or the project, and a read-only home. The disk is a small, private tmpfs."""

import errno
import os
import random
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from stress.rig import Rig, bash, edit, expect, expect_files, expect_sound, files_in, read, write

ROUNDS, SHORT_ROUNDS = 40, 1
DISK_MB = 16
ADVICE = ("room", "space", "full", "writable", "TENON_HOME")


class Disk:
    """It lives in the mount namespace of a process that ends with our pipe, and Tenon is started in there."""

    def __init__(self, rig: Rig) -> None:
        self.inside = rig.folder / "disk"
        self.inside.mkdir()
        script = f'mount -t tmpfs -o size={DISK_MB}m stress "$0" && echo ready && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(self.inside)]
        holder = rig.cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        expect(holder.stdout and holder.stdout.readline(), "`unshare` can mount a tmpfs")
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.outside = Path(f"/proc/{holder.pid}/root{self.inside}")
        """The same folder, as this process reaches it."""

    def fill(self, leaving: int) -> None:
        with open(self.outside / "filler", "wb", buffering=0) as filler:
            try:
                for _ in range(DISK_MB + 1):
                    filler.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
            filler.truncate(max(0, filler.tell() - leaving))

    def clear(self) -> None:
        (self.outside / "filler").unlink()

    def remount(self, mode: str) -> None:
        subprocess.run([*self.enter, "mount", "-o", f"remount,bind,{mode}", self.inside], check=True)


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    disk, seen = Disk(rig), Counter[str]()
    rig.wrapper = [*disk.enter, "env", "-C", str(rig.project)]
    for number in range(SHORT_ROUNDS if short else ROUNDS):
        seen[_full_home(rig, disk, rng, number)] += 1
    yield from (f"full home: {times} × {what}" for what, times in seen.most_common())
    yield _read_only_home(rig, disk)
    yield _full_project(rig, disk, rng)


def _full_home(rig: Rig, disk: Disk, rng: random.Random, number: int) -> str:
    rig.home = disk.inside / "home"
    subprocess.run(["rm", "-rf", disk.outside / "home"], check=True)
    (rig.project / "a.txt").write_text(f"{rng.randbytes(20_000).hex()}\n")
    if number % 4 != 3:
        rig.ok("run", "--session=s", rig.task(bash("touch a.txt")).prompt)
    before = files_in(rig.project)
    disk.fill(leaving=4096 * rng.randrange(250))
    task = rig.task(bash("echo more >> a.txt"), write("b.txt", "b\n"), bash("seq 50000; echo c > c.txt"))
    ended = rig.tenon("run", "--session=s", task.prompt)
    expect(ended.status in (0, 1), "the turn ends, or fails", ended)
    expect(ended.status == 0 or any(word in ended.text for word in ADVICE), "a failure names the disk", ended)
    disk.clear()
    rig.ok("run", "--session=s", rig.task().prompt)
    subprocess.run(["cp", "-rT", disk.outside / "home", copy := rig.folder / f"copy-{number}"], check=True)
    expect_sound(copy)
    outcome = "the turn stopped and said why" if ended.status else "the turn had room"
    if files_in(rig.project) != before:
        undone = rig.tenon("undo", "--force")
        if "no snapshot" in undone.text:
            expect("no snapshot" in ended.text, "a step without undo is announced", ended, undone)
            outcome = "a step went without a snapshot, with a warning"
        else:
            expect_files(rig.project, before, "undo works once there is room", ended, undone)
    for name in ("b.txt", "c.txt"):
        (rig.project / name).unlink(missing_ok=True)
    return outcome


def _read_only_home(rig: Rig, disk: Disk) -> str:
    before = files_in(rig.project)
    disk.remount("ro")
    for rig.home in (disk.inside / "home", disk.inside / "new"):
        ended = rig.tenon("run", rig.task(write("b.txt", "b\n")).prompt)
        expect(ended.status == 1 and "TENON_HOME" in ended.text, "a refusal that says what to do", ended)
        expect_files(rig.project, before, "nothing is done that cannot be logged")
    ended = rig.tenon("doctor")
    expect(ended.status and str(rig.home) in ended.text, "doctor names the folder", ended)
    disk.remount("rw")
    return "read-only home: refused before anything ran"


def _full_project(rig: Rig, disk: Disk, rng: random.Random) -> str:
    project, rig.home = disk.outside / "project", rig.folder / "home"
    rig.wrapper = [*disk.enter, "env", "-C", str(disk.inside / "project")]
    project.mkdir()
    for name in ("plain.txt", "linked.txt", "removed.txt"):
        (project / name).write_text(f"first\n{rng.randbytes(50_000).hex()}\n")
    os.link(project / "linked.txt", project / "twin.txt")
    before, longer = files_in(project), "x" * 30_000

    disk.fill(leaving=8192)
    calls = [
        call for name in ("plain.txt", "linked.txt") for call in (read(name, limit=1), edit(name, "first", longer))
    ]
    ended = rig.ok("run", (task := rig.task(*calls, write("new.txt", longer))).prompt)
    expect(sum("No space left" in result for result in task.results) == 3, "the model is told", *task.results)
    expect_files(project, before, "a write that does not fit changes nothing", ended)
    disk.clear()

    rig.ok("run", rig.task(bash("rm removed.txt; echo short > plain.txt; echo short > linked.txt")).prompt)
    changed = files_in(project)
    disk.fill(leaving=8192)
    ended = rig.tenon("undo")
    expect(ended.status == 1 and "No space left" in ended.text, "undo names what did not fit", ended)
    expect_files(project, changed, "an undo that does not fit leaves no file half written", ended)
    disk.clear()
    expect_files(project, before, "the same undo works once there is room", rig.tenon("undo"))
    return "full project: writes and undo failed whole, and worked once there was room"
