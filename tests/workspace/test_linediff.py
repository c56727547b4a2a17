import random
import subprocess

from tenon.workspace.linediff import changed_ranges, unified_diff


def test_git_applies_random_diffs(tmp_path):
    rng = random.Random(5)
    words = ["a\n", "b\n", "\n", "c\x0cd\n", *(f"line {n}\n" for n in range(30))]
    wanted, patch = {}, ""
    for number in range(80):
        old = rng.choices(words, k=rng.randrange(40))
        new = [rng.choice(words) * rng.randrange(3) if rng.random() < 0.15 else line for line in old]
        before, after = ("".join(lines) + rng.choice(["", "", "end"]) for lines in (old, new))
        (tmp_path / f"f{number}").write_text(before)
        wanted[f"f{number}"] = after
        patch += unified_diff(f"f{number}", before, after)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_text() for name in wanted} == wanted


def test_a_new_file_comes_from_dev_null():
    assert unified_diff("a", None, "x\n") == "--- /dev/null\n+++ b/a\n@@ -0,0 +1,1 @@\n+x\n"


def test_many_changes_in_a_large_file_are_told_apart():
    old = [f"{n}\n" for n in range(20_000)]
    new = [line if n % 2 else f"x{line}" for n, line in enumerate(old)]
    assert list(changed_ranges(old, new)) == [(n, n + 1, n, n + 1) for n in range(0, 20_000, 2)]
