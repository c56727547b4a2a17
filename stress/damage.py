"""Random damage to the database and the snapshot store: it is reported, never written over, and never restored."""

import random
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from stress.rig import Rig, bash, expect, expect_files, files_in, use, write

ROUNDS, SHORT_ROUNDS = 120, 4
PAGE = 4096


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    for number in range(20):
        (rig.project / f"{number}.txt").write_text(rng.randbytes(300).hex())
    before = files_in(rig.project)
    calls = use("remember", fact="The tests need Redis."), bash("rm 1*.txt; echo x >> 2.txt"), write("new.txt", "new\n")
    rig.ok("run", "--session=s", rig.task(*calls).prompt)
    after, saved = files_in(rig.project), {}
    for folder in (rig.home, rig.project):
        saved[folder] = shutil.copytree(folder, folder.with_suffix(".saved"))
    seen = Counter[str]()
    for number in range(SHORT_ROUNDS if short else ROUNDS):
        for folder, copy in saved.items():
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)
        path = next(rig.home.rglob("objects.db" if number % 2 else "tenon.db"))
        how, spot = _damage(path, rng)
        damaged = path.read_bytes()
        undone = rig.tenon("undo")
        if not undone.status or files_in(rig.project) != after:
            expect_files(rig.project, before, f"undo restores all or nothing, and no damaged bytes ({how})", undone)
        if path.name == "tenon.db" and undone.status and "damaged" in undone.text:
            expect(str(path) in undone.text, "the report names the file", undone)
            expect(path.read_bytes()[spot] == damaged[spot], f"the damage is left as it is ({how})", undone)
        ended = rig.tenon("run", "--session=s", rig.task(bash("echo y > y.txt")).prompt)
        expect(ended.status == 0 or "damaged" in ended.text, f"a turn works, or names the damage ({how})", ended)
        named = any(words in undone.text for words in ("damaged", "no longer in"))
        expect(undone.status == 0 or named, f"undo works, or names the damage ({how})", undone)
        seen[f"{path.name}: {'reported' if 'damaged' in undone.text + ended.text else 'not in the way'}"] += 1
    yield from (f"{times:>4}  {what}" for what, times in sorted(seen.items()))


def _damage(path: Path, rng: random.Random) -> tuple[str, slice]:
    """Also the part that must stay as it is. Sound pages may be written before a statement meets a damaged one."""
    data, how = bytearray(path.read_bytes()), rng.choice(["header", "cut", "noise", "zeros", "zeros", "bits", "bits"])
    start = PAGE * rng.randrange(1, len(data) // PAGE)
    spot = slice(None) if how in ("header", "cut") else slice(0)
    if how == "header":
        data[:100] = rng.randbytes(100)
    elif how == "cut":
        del data[start:]
    elif how == "bits":
        for at in rng.sample([at for at, byte in enumerate(data) if byte], 20):
            data[at] ^= 0x80
    else:
        data[start : start + PAGE] = rng.randbytes(PAGE) if how == "noise" else bytes(PAGE)
        spot = slice(start, start + PAGE)
    path.write_bytes(data)
    return f"{how} in {path.name}", spot
