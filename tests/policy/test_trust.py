import os

import pytest

from tenon.core.errors import UsageError
from tenon.policy import trust

COVERED = [
    *(
        f"{top}/{kind}/a.md"
        for top in (".tenon", ".agents", ".claude", ".aegis")
        for kind in ("skills", "commands", "agents")
    ),
    *(".tenon/config.toml", ".tenon/plugins/a.py", ".mcp.json", ".claude/settings.json", ".claude/settings.local.json"),
]


@pytest.mark.parametrize("name", COVERED)
def test_adding_or_changing_anything_that_can_run_ends_trust(bench, name):
    bench.write(".aegiscode/settings.json", "{}")
    trust.grant(bench.home, bench.root)
    path = bench.write(name, "one")
    assert trust.changes(bench.home, bench.root) == [name]
    trust.grant(bench.home, bench.root)
    assert trust.is_trusted(bench.home, bench.root)
    before = path.stat()
    path.unlink()
    path.write_text("two")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 1))
    assert not trust.is_trusted(bench.home, bench.root)


def test_trust_outlasts_ordinary_work_and_a_rewrite_with_the_same_content(bench):
    bench.write(".mcp.json", "{}")
    trust.grant(bench.home, bench.root)
    for name, content in (("AGENTS.md", "Be brief."), (".claude/CLAUDE.md", "Be brief."), (".mcp.json", "{}")):
        bench.write(name, content)
    assert trust.is_trusted(bench.home, bench.root)


def test_trust_does_not_travel_with_the_project(bench):
    bench.write(".mcp.json", "{}")
    trust.grant(bench.home, bench.root)
    assert not trust.is_trusted(bench.home, bench.root.rename(bench.root.with_name("clone")))


def test_links_are_followed_and_loops_and_pipes_do_not_hang(bench):
    bench.write(".tenon/config.toml", "")
    (bench.root / ".tenon/plugins").symlink_to(bench.other)
    (bench.root / ".tenon/loop").symlink_to(".")
    os.mkfifo(bench.root / ".tenon/pipe")
    trust.grant(bench.home, bench.root)
    bench.write("../other/diary.txt", "changed")
    assert trust.changes(bench.home, bench.root) == [".tenon/plugins/diary.txt"]


def test_a_damaged_record_is_no_trust(bench):
    bench.write(".mcp.json", "{}")
    trust.grant(bench.home, bench.root)
    next(bench.home.glob("trust/*")).write_text('{"root": ')
    assert not trust.is_trusted(bench.home, bench.root)


def test_too_much_configuration_is_refused_with_the_next_step(bench):
    with bench.write(".tenon/big", "").open("wb") as file:
        file.truncate(trust.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="--trust-project"):
        trust.grant(bench.home, bench.root)
