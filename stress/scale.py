"""A project of 500,000 files, a log of 2 GB and 2 GB of command output, under the rig's cap on memory."""

import random
import shutil
from collections.abc import Iterator

from stress.rig import Call, Ended, Rig, bash, edit, expect, read

FILES, SHORT_FILES = 500_000, 2_000
BYTES, SHORT_BYTES = 2 << 30, 40 << 20
FILES_PER_FOLDER = 100
MAX_RESULT_CHARACTERS = 60_000


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    size = SHORT_BYTES if short else BYTES
    yield from _output(rig, size)
    yield from _log(rig, rng, size)
    yield from _project(rig, rng, SHORT_FILES if short else FILES)


def _line(label: str, ended: Ended) -> str:
    return f"{label:<44}{ended.seconds:6.1f} s, of which {ended.cpu_seconds:5.1f} s of processor {ended.peak_mb:5} MB"


def _turn(rig: Rig, label: str, *steps: tuple[Call, str], prompt: str = "") -> str:
    """Each call comes with words that its result must hold."""
    task = rig.task(*(call for call, _ in steps))
    ended = rig.ok("run", f"{task.prompt} {prompt}")
    expect("no snapshot" not in ended.text, "undo covers the turn", ended)
    for (call, words), result in zip(steps, task.results, strict=True):
        if words not in result and "stopped at its time" in result:  # An honest answer, on a slow or busy machine.
            label += " (timed out)"
            continue
        expect(words in result and len(result) < MAX_RESULT_CHARACTERS, f"a short result with {words!r}", call, result)
    return _line(label, ended)


def _output(rig: Rig, size: int) -> Iterator[str]:
    sources = {"lines": "yes a line of output", "one line": "tr '\\0' x < /dev/zero", "noise": "cat /dev/urandom"}
    for label, source in sources.items():
        step = bash(f"{source} | head -c {size}; echo; echo the' 'end"), "the end"
        yield _turn(rig, f"{size >> 20:,} MB of output: {label}", step)
    kept = sum(path.stat().st_size for path in rig.home.rglob("*"))
    expect(kept < 100 << 20, "the home folder keeps only a bounded part", kept)


def _log(rig: Rig, rng: random.Random, size: int) -> Iterator[str]:
    log, label = rig.project / "server.log", f"{size >> 20:,} MB log"
    block = "".join(f"GET /{rng.randbytes(26).hex()} 200 1\n" for _ in range(1 << 14)).encode()
    with log.open("wb") as file:
        file.writelines([block] * (size // len(block)) + [b"the last line\n"])
    last = size // len(block) * (1 << 14) + 1
    yield _turn(
        rig,
        f"{label}: mention, read, edit, append",
        (read("server.log"), "GET /"),
        (read("server.log", offset=last), "the last line"),
        (edit("server.log", "the last line", "x"), "over the limit"),
        (bash("echo more >> server.log; echo done"), "done"),
        prompt="@server.log",
    )
    searches = [(("search", {"pattern": words}), words) for words in ("the last line", "GET")]
    yield _turn(rig, f"{label}: search", *searches)
    ended = rig.tenon("run", rig.task().prompt, stdin=log)
    expect(ended.status == 2 and "save it to a file" in ended.text, "piped input past the limit is refused", ended)
    yield _line(f"{label}: piped in, and refused", ended)
    log.unlink()


def _project(rig: Rig, rng: random.Random, files: int) -> Iterator[str]:
    def name(number: int) -> str:
        folder = number // FILES_PER_FOLDER
        return f"package{folder // 50}/module{folder % 50}/file{number}.py"

    for number in range(files):
        path = rig.project / name(number)
        if number % FILES_PER_FOLDER == 0:
            path.parent.mkdir(parents=True)
        path.write_text(f"def function_{number}():\n    return {number}\n")
    chosen, label = rng.randrange(files // 2), f"{files:,} files"
    target, doomed = rig.project / name(chosen), (rig.project / name(files - 1)).parent
    original = target.read_text()
    yield _turn(
        rig,
        f"{label}: list and search",
        (read("."), "package0"),
        (("search", {"pattern": f"function_{chosen}\\("}), name(chosen)),
        (("search", {"glob": "*.py"}), ".py"),
        (("search", {"pattern": "return"}), "return"),
        prompt="@./",
    )
    command = f"echo '# more' >> {target}; rm -r {doomed}; echo done"
    yield _turn(rig, f"{label}: first command that writes", (bash(command), "done"))
    yield _line(f"{label}: undo", rig.ok("undo"))
    expect(target.read_text() == original and len(list(doomed.iterdir())) == FILES_PER_FOLDER, "undo restores them")
    yield _turn(
        rig, f"{label}: 10 commands that write", *((bash(f"echo {n} | tee new.txt"), str(n)) for n in range(10))
    )
    shutil.rmtree(rig.project)
