import asyncio
import os
import sqlite3
import subprocess
import time

import pytest

from tenon.workspace.snapshots import SnapshotError, Snapshots, budget, pruning, repositories, scan


@pytest.fixture
def root(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


@pytest.fixture(params=["scanned", "watched"])
def snapshots(request, root, tmp_path, monkeypatch):
    if request.param == "watched":
        monkeypatch.setattr(scan, "WATCH_FROM_NAMES", 1)
    made = Snapshots(root, tmp_path / "state")
    yield made
    made.close()


def sh(root, script):
    subprocess.run(["bash", "-ec", script], cwd=root, check=True)


async def changes(snapshots, setup, script):
    sh(snapshots.root, setup)
    await snapshots.capture()
    before = await snapshots.capture()
    sh(snapshots.root, script)
    return {change.path: change for change in await snapshots.diff(before, await snapshots.capture())}


async def test_an_edit_that_keeps_size_and_timestamp_is_seen(snapshots):
    script = "touch -r d/a ../stamp; echo two > d/a; touch -r ../stamp d/a"
    assert list(await changes(snapshots, "mkdir d; echo one > d/a", script)) == ["d/a"]


async def test_touching_or_rewriting_the_same_bytes_is_no_change(snapshots):
    assert await changes(snapshots, "echo one > a; echo two > b", "touch a; rm b; echo two > b") == {}


async def test_a_moved_folder_is_still_followed(snapshots):
    await changes(snapshots, "mkdir -p a/b; echo 1 > a/b/f", "mv a z; mkdir -p a/b")
    assert list(await changes(snapshots, ":", "echo 2 > z/b/f; echo 3 > a/b/g")) == ["a/b/g", "z/b/f"]


async def test_a_write_through_a_hard_link_changes_every_name(snapshots):
    found = await changes(snapshots, "mkdir a b; echo 1 > a/f", "ln a/f b/g; echo 2 >> b/g")
    assert list(found) == ["a/f", "b/g"]
    assert list(await changes(snapshots, "ln a/f ../outside", "echo 3 >> ../outside")) == ["a/f", "b/g"]


async def test_more_events_than_the_kernel_queues_lose_nothing(snapshots):
    script = "for i in {1..9000}; do : > d/x; : > d/y; done; echo 2 > e/last"
    assert "e/last" in await changes(snapshots, "mkdir d e; echo 1 > e/last", script)


async def test_ignored_files_are_saved_within_their_budget(snapshots, monkeypatch):
    monkeypatch.setattr(budget, "MAX_IGNORED_FOLDER_BYTES", 100)
    setup = "printf '\\xef\\xbb\\xbf*.log\\r\\n!keep.log\\r\\n!\\r\\ndata/\\r\\n' > .gitignore; mkdir -p data/x"
    found = await changes(snapshots, setup + "; seq 99 | tee a.log keep.log data/x/y", "rm a.log keep.log data/x/y")
    assert {path: (change.ignored, change.reversible) for path, change in found.items()} == {
        "a.log": (True, True),
        "data/x/y": (True, False),
        "keep.log": (False, True),
    }


async def test_changing_the_ignore_rules_neither_adds_nor_hides_files(snapshots):
    setup = "echo data > .gitignore; mkdir data; echo 1 > data/x; echo 1 > a"
    found = await changes(snapshots, setup, "echo a > .gitignore; echo 2 > a")
    assert list(found) == [".gitignore", "a"]
    assert await snapshots.read(found["a"].after) == b"2\n"


async def test_an_ignored_file_that_was_renamed_can_be_put_back(snapshots):
    found = await changes(snapshots, "echo .env > .gitignore; echo key > .env", "mv .env env.old")
    assert await snapshots.read(found[".env"].before) == b"key\n"


async def test_dependencies_are_not_looked_into_but_the_same_folder_under_another_name_is(snapshots):
    found = await changes(snapshots, "mkdir -p node_modules/x; touch node_modules/x/y", "mv node_modules old")
    assert not found["node_modules"].reversible and found["old/x/y"].reversible


async def test_large_files_cannot_crowd_out_small_ones(snapshots, monkeypatch):
    monkeypatch.setattr(budget, "MAX_PROJECT_BYTES", 1_000_000)
    found = await changes(snapshots, ":", "for f in a b c; do head -c 400000 /dev/zero > $f; done; echo 1 > z")
    assert found["z"].reversible
    assert sum(found[name].reversible for name in "abc") == 1


async def test_a_pipe_is_never_opened(snapshots):
    assert not (await changes(snapshots, ":", "mkfifo pipe .gitignore"))["pipe"].reversible


async def test_a_later_process_reads_no_unchanged_file(root, tmp_path, monkeypatch):
    sh(root, "echo 1 > a; echo 2 > b")
    time.sleep(0.06)
    first = Snapshots(root, tmp_path / "state")
    await first.capture()
    first.close()
    sh(root, "echo 3 > b")
    read, save = [], scan.save
    monkeypatch.setattr(scan, "save", lambda store, path, node: read.append(path) or save(store, path, node))
    second = Snapshots(root, tmp_path / "state")
    await second.capture()
    second.close()
    assert read == [os.fsencode(root / "b")]


async def test_a_copy_can_be_made_and_compared_with_the_original(snapshots, root, tmp_path):
    sh(root, "mkdir -p d empty; echo 1 > d/a; chmod 751 d/a; ln -s d/a link; echo .env > .gitignore; touch .env")
    base = await snapshots.capture()
    assert await snapshots.materialise(base, tmp_path / "copy") == [".env"]
    copy = Snapshots(tmp_path / "copy", tmp_path / "state", beside=snapshots)
    sh(copy.root, "test -d empty -a -x d/a; echo 2 > link")
    assert [change.path for change in await snapshots.diff(base, await copy.capture())] == [".env", "d/a"]
    copy.close()


async def test_pruning_drops_old_snapshots_and_another_process_goes_on(snapshots, root, tmp_path):
    sh(root, "echo 1 > a; echo same > b")
    old = await snapshots.capture()
    with sqlite3.connect(snapshots.folder / "objects.db") as db:
        db.execute("UPDATE snapshots SET taken = 0")
    db.close()
    other = Snapshots(root, tmp_path / "state")
    await other.capture_paths([])
    other.close()
    with pytest.raises(SnapshotError, match="pruned"):
        await snapshots.diff("", old)
    found = await snapshots.diff("", await snapshots.capture())
    assert [await snapshots.read(change.after) for change in found] == [b"1\n", b"same\n"]


async def test_the_store_stays_under_its_cap(snapshots, root, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_STORE_BYTES", 500_000)
    monkeypatch.setattr("tenon.workspace.snapshots.PRUNE_EVERY", 1)
    taken = []
    for _ in range(12):
        (root / "a").write_bytes(os.urandom(100_000))
        snapshots.in_use = set(taken[-1:])
        taken.append(await snapshots.capture())
    assert len(await snapshots.diff(taken[-2], taken[-1])) == 1
    with pytest.raises(SnapshotError):
        await snapshots.diff(taken[0], taken[-1])


async def test_other_projects_stores_go_past_the_total_cap_unless_in_use(snapshots, tmp_path, monkeypatch):
    idle, busy = (Snapshots(tmp_path / name, tmp_path / "state") for name in ("idle", "busy"))
    await idle.capture_paths([])
    await busy.capture_paths([])
    idle.close()
    for file in (*idle.folder.iterdir(), *busy.folder.iterdir()):
        os.utime(file, (time.time() - 2 * 86_400,) * 2)
    monkeypatch.setattr(pruning, "MAX_TOTAL_BYTES", 1)
    await snapshots.capture()
    assert (idle.folder.exists(), busy.folder.exists(), snapshots.folder.exists()) == (False, True, True)
    busy.close()


async def test_a_full_disk_is_an_error_and_the_next_snapshot_misses_nothing(snapshots, root):
    sh(root, "mkdir d; echo 1 > d/a")
    await snapshots.capture()
    before = await snapshots.capture()
    (root / "d/a").write_bytes(os.urandom(100_000))
    snapshots._store.db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(SnapshotError, match="full"):
        await snapshots.capture()
    snapshots._store.db.execute("PRAGMA max_page_count = 100000")
    assert [change.path for change in await snapshots.diff(before, await snapshots.capture())] == ["d/a"]


async def test_a_damaged_store_says_what_to_delete(snapshots):
    snapshots.folder.mkdir(parents=True)
    (snapshots.folder / "objects.db").write_text("not a database" * 100)
    with pytest.raises(SnapshotError, match=f"delete {snapshots.folder}"):
        await snapshots.capture()


async def test_a_home_folder_and_too_many_files_are_refused(snapshots, root, tmp_path, monkeypatch):
    sh(root, "touch a b c")
    monkeypatch.setattr(scan, "MAX_NAMES", 2)
    with pytest.raises(SnapshotError, match="more than 2 files"):
        await snapshots.capture()
    monkeypatch.setenv("HOME", str(root))
    with pytest.raises(SnapshotError, match="home folder"):
        await Snapshots(root, tmp_path / "state").capture()


async def test_gits_state_is_not_read_again_after_git_has_only_looked(snapshots, monkeypatch):
    sh(snapshots.root, "git init -q; touch -d yesterday a; git add a; git commit -qm Start; git status")
    await snapshots.capture()
    reads = []
    read_state = repositories.read_state
    monkeypatch.setattr(repositories, "read_state", lambda *a, **k: reads.append(a) or read_state(*a, **k))
    sh(snapshots.root, "git status")
    await snapshots.capture()
    assert not reads
    sh(snapshots.root, "git branch other")
    await snapshots.capture()
    assert reads


@pytest.mark.parametrize("path", ["MERGE_MSG", "objects/info/alternates", "hooks/pre-commit"])
async def test_a_file_that_appears_in_a_quiet_repository_is_seen(snapshots, path):
    sh(snapshots.root, "git init -q --template=; rmdir .git/objects/info; sleep 0.05")
    for _ in range(3):
        await snapshots.capture()
    sh(snapshots.root, f"mkdir -p $(dirname .git/{path}); sleep 0.05")
    for _ in range(3):
        before = await snapshots.capture()
    sh(snapshots.root, f"echo > .git/{path}")
    assert [change.path for change in await snapshots.diff(before, await snapshots.capture(), git=True)] == [".git"]


async def test_saving_one_file_abandons_a_snapshot_that_is_taken_ahead_of_need(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    for number in range(3000):
        (root / f"{number}.txt").write_text(str(number))
    snapshots = Snapshots(root, tmp_path / "home")
    ahead = asyncio.ensure_future(snapshots.prepare())
    await asyncio.sleep(0)
    saved = await snapshots.capture_paths(["7.txt"])
    with pytest.raises(SnapshotError, match="interrupted"):
        await ahead
    assert await snapshots.read((await snapshots.nodes(saved))["7.txt"]) == b"7"
    assert len(await snapshots.diff("", await snapshots.capture())) == 3000
    snapshots.close()
