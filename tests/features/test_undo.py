import asyncio
import json
import os
import random
import shlex
import shutil
import sqlite3
import stat
import time
from contextlib import closing, suppress

import pytest

from tenon.agents.children import child
from tenon.core.effects import Delegate
from tenon.core.tools import Outcome
from tenon.engine import Action, perform
from tenon.engine.commands import Command
from tenon.engine.role import Role
from tenon.workspace.snapshots import Snapshots, budget, scan
from tests.support.project import until, wait_until
from tests.support.scripted import bash, call, edit, write


async def command(project, text, **options):
    """As `tenon undo` runs it: in a new process's empty conversation."""
    return await project.turn(prompt=text, **options)


def meanwhile(act, then="Done."):
    """The user does something while the model thinks."""
    return lambda _request: (act(), then)[1]


def tree(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                found[path] = os.readlink(path)
            elif stat.S_ISDIR(status.st_mode):
                found[path] = status.st_mode
            else:
                with open(path, "rb") as file:
                    found[path] = status.st_mode, file.read()
    return found


def random_script(rng, length):
    names = ["a", "b.txt", "c d", "é", "-x", "d", "e", "line\nbreak"]

    def path():
        return shlex.quote("./" + "/".join([*rng.choices(["d", "e"], k=rng.randrange(3)), rng.choice(names)]))

    operations = [
        lambda: f"echo {rng.random()} > {path()}",
        lambda: f"echo {rng.random()} > {path()}",
        lambda: f"printf '\\0\\377\\r\\n' >> {path()}",
        lambda: f": > {path()}",
        lambda: f"mkdir -p {path()}",
        lambda: f"mkdir -p ./d/e ./e/d; echo x > $'./d/\\377{rng.randrange(2)}'",
        lambda: f"rm -rf {path()}",
        lambda: f"mv {path()} {path()}",
        lambda: f"cp -a {path()} {path()}",
        lambda: f"chmod {rng.choice(['700', '755', '751', 'go-r'])} {path()}",
        lambda: f"ln -sfn {shlex.quote(rng.choice(names[:4] + names[5:]))} {path()}",
        lambda: f"ln {path()} {path()}",
        lambda: f"sed -i.bak s/0/1/ {path()}",
    ]
    return "{\n" + "\n".join(rng.choice(operations)() for _ in range(length)) + "\n} 2>/dev/null; true"


@pytest.mark.parametrize("seed", range(12))
async def test_undo_restores_the_tree_exactly_and_redo_the_changed_tree(project, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(scan, "WATCH_FROM_NAMES", 1 if seed % 2 else 10_000)
    project.sh("set +e\n" + random_script(rng, 40))
    trees = [tree(project.root)]
    async with project.session() as session:
        for turn in range(2):
            project.model.will(bash(random_script(rng, 15)), bash(f"{random_script(rng, 15)}; : > turn{turn}"), "Done.")
            await session.prompt("Shuffle the files.")
            trees.append(tree(project.root))
    for text, expected in (("/undo", 1), ("/undo", 0), ("/redo", 1), ("/redo", 2), ("/undo", 1)):
        result = await command(project, text)
        assert (result.error, tree(project.root)) == (None, trees[expected])


async def test_hard_links_are_joined_again(project):
    project.sh("echo 1 > a; ln a b")
    await project.turn(bash("rm a b"))
    await command(project, "/undo")
    assert (project.root / "a").samefile(project.root / "b")


async def test_a_hard_link_is_joined_to_the_name_that_stayed(project):
    project.sh("mkdir d; echo 1 > a; ln a d/b")
    await project.turn(bash("rm a"))
    await command(project, "/undo")
    assert (project.root / "a").samefile(project.root / "d/b")


async def test_steps_go_back_and_forward_one_tool_call_at_a_time(project):
    await project.turn(write("new/deep/a", "1"), bash("echo 2 > b"), bash("ls"), "Done.", verify="touch report")
    await command(project, "/undo --step")
    assert sorted(os.listdir(project.root)) == ["new", "report"]
    await command(project, "/undo --step")
    assert os.listdir(project.root) == ["report"]
    await command(project, "/redo")
    await command(project, "/redo")
    await command(project, "/undo")
    await command(project, "/redo --step")
    assert (project.read("new/deep/a"), project.read("b")) == ("1", None)


async def test_a_turn_that_changed_nothing_is_passed_over(project):
    await project.turn(write("a", "1"), "Done.")
    await project.turn(bash("touch a"), "Done.")
    await command(project, "/undo")
    assert project.read("a") is None
    assert "nothing to undo" in (await command(project, "/undo")).error


async def test_the_users_files_stay_even_inside_a_folder_that_the_turn_made(project):
    await project.turn(bash("mkdir d; echo 1 > d/a"), meanwhile(lambda: project.write("d/mine"), bash("echo 2 > b")))
    await command(project, "/undo")
    assert project.sh("find . -type f") == "./d/mine\n"


async def test_a_conflict_changes_nothing_until_told_and_redo_returns_the_users_version(project):
    project.write("a", "old")
    await project.turn(bash("echo new | tee a b"))
    project.write("a", "mine")
    assert "a: changed since" in (await command(project, "/undo")).error
    assert "removed   b" in (await command(project, "/undo --dry-run")).text
    assert (project.read("a"), project.read("b")) == ("mine", "new\n")
    for flag, expected in (("--skip", "mine"), ("--force", "old")):
        await command(project, f"/undo {flag}")
        assert (project.read("a"), project.read("b")) == (expected, None)
        await command(project, "/redo")
        assert (project.read("a"), project.read("b")) == ("mine", "new\n")


async def test_a_conflict_is_put_to_the_user(project):
    await project.turn(write("a", "new"), write("b", "new"))
    project.write("a", "mine")
    await command(project, "/undo", answers=["cancel"])
    assert project.read("b") == "new"
    await command(project, "/undo", answers=["skip"])
    assert (project.read("a"), project.read("b")) == ("mine", None)


async def test_a_forced_redo_can_be_undone_to_the_users_version(project):
    await project.turn(write("a", "new"))
    await command(project, "/undo")
    project.write("a", "mine")
    assert "made since" in (await command(project, "/redo")).error
    await command(project, "/redo --force")
    assert project.read("a") == "new"
    await command(project, "/undo")
    assert project.read("a") == "mine"


async def test_an_edit_by_the_user_between_two_steps_is_a_conflict(project):
    mine = meanwhile(lambda: project.sh("echo mine >> a"), bash("echo 2 >> a"))
    await project.turn(bash("echo 1 > a"), mine)
    assert "between two steps" in (await command(project, "/undo")).error


async def test_a_file_saved_while_a_command_ran_comes_back_with_redo(project):
    project.model.will(bash("touch began; until [ -e mine ]; do sleep 0.01; done"))
    async with project.session() as session:
        turn = asyncio.ensure_future(session.prompt("Wait."))
        await until((project.root / "began").exists)
        project.write("mine", "precious")
        await turn
        assert "while a command ran" in (await session.prompt("/undo")).text
        await session.prompt("/redo")
    assert project.read("mine") == "precious"


async def test_a_folder_replaced_by_a_link_is_never_written_through(project, tmp_path):
    project.write("d/a", "1")
    await project.turn(bash("rm d/a"))
    (tmp_path / "elsewhere").mkdir()
    project.sh(f"rmdir d; ln -s {tmp_path}/elsewhere d")
    assert "no longer a folder" in (await command(project, "/undo --force")).text
    assert os.listdir(tmp_path / "elsewhere") == []


async def test_restoring_the_ignore_file_deletes_nothing_that_it_protected(project):
    await project.turn(bash("echo data/ > .gitignore"))
    project.write("data/results.csv", "1")
    await command(project, "/undo")
    assert (project.read(".gitignore"), project.read("data/results.csv")) == (None, "1")


async def test_what_is_not_covered_is_named(project, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "MAX_FILE_BYTES", 100)
    project.sh("mkdir -p node_modules/x; seq 1000 > big; echo 'rm -r big node_modules' > clean.sh")
    result = await project.turn(bash(f"sh clean.sh; touch {tmp_path}/out"), write(str(tmp_path / "far"), "x"), "Done.")
    text = (await command(project, "/undo")).text
    for name in ("node_modules/ (dependencies", "big (", "/out (outside", "/far (outside"):
        assert name in text
        assert name in "\n".join(result.receipt.uncovered)


async def test_an_ignored_file_is_covered_when_a_file_tool_changes_it(project):
    project.sh("echo local.txt > .gitignore; echo old > local.txt")
    await project.turn(call("read", path="local.txt"), edit("local.txt", "old", "new"))
    await command(project, "/undo")
    assert project.read("local.txt") == "old\n"


async def test_a_file_that_git_tracks_is_covered_although_a_pattern_ignores_it(project):
    project.sh("echo lib/ > .gitignore; mkdir lib; echo old > lib/a.py")
    project.commit()
    await project.turn(bash("touch other"))
    project.sh("git add -f lib/a.py; echo mine > lib/a.py")
    result = await project.turn(bash("rm -r lib"))
    assert [file.path for file in result.receipt.files] == ["lib/a.py"]
    await command(project, "/undo")
    assert project.read("lib/a.py") == "mine\n"


async def test_a_file_that_grew_past_the_limit_is_saved_before_it_is_replaced(project, monkeypatch):
    monkeypatch.setattr(budget, "MAX_FILE_BYTES", 100)
    project.write("a", "small")
    project.write("grow.sh", "seq 1000 > a")
    await project.turn(bash("sh grow.sh"))
    await command(project, "/undo")
    assert project.read("a") == "small"
    await command(project, "/redo")
    assert project.read("a").endswith("1000\n")


async def test_a_failed_snapshot_is_reported_before_the_command_runs(project):
    project.write(project.home / "snapshots", "in the way")
    project.write("a", "1")
    result = await project.turn(bash("echo printed; rm a"))
    kinds = [type(event).__name__ for event in project.events]
    assert kinds.index("Notice") < kinds.index("ToolOutput" if "ToolOutput" in kinds else "ToolFinished")
    assert (result.receipt.verdict, "no snapshot" in project.notices) == ("unverified", True)
    undone = await command(project, "/undo")
    assert undone.status == "error"


async def test_with_the_snapshots_gone_undo_refuses(project):
    project.write("a", "old")
    await project.turn(bash("echo new > a"))
    shutil.rmtree(project.home / "snapshots")
    assert "pruned or deleted" in (await command(project, "/undo")).error
    assert project.read("a") == "new\n"


async def test_in_a_home_folder_edits_are_covered_and_commands_are_not(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root))
    await project.turn(write("a", "1"), bash("touch b"))
    text = (await command(project, "/undo")).text
    assert (os.listdir(project.root), "home folder" in text) == (["b"], True)


async def test_a_read_only_step_takes_no_snapshot(project):
    await project.turn(bash("ls | wc -l"), call("read", path="."))
    assert not (project.home / "snapshots").exists()


async def test_each_conversation_undoes_its_own_work_and_a_fork_inherits_it(project):
    async with project.session() as one, project.session() as other:
        for session, name in ((one, "a"), (other, "b")):
            project.model.will(write(name, "1"), "Done.")
            await session.prompt("Write.")
        await one.prompt("/fork")
        await one.prompt("/undo")
        assert os.listdir(project.root) == ["b"]
        assert "nothing to undo" in (await one.prompt("/undo")).error


async def test_the_model_hears_of_an_undo_made_from_outside(project):
    await project.turn(write("a", "1"), "Done.")
    await command(project, "/undo")
    await project.turn("Fine.", latest=True)
    assert "removed a" in project.model.seen


async def test_a_background_jobs_changes_belong_to_the_turn_that_started_it(project):
    project.write("old", "1")
    job = bash("until [ -e go ]; do sleep 0.01; done; rm old; sleep 60", background=True)
    gone = meanwhile(lambda: wait_until(lambda: project.read("old") is None))
    result = await project.turn(job, write("go", ""), gone)
    assert "job 1" in result.receipt.uncovered[0]
    assert (await command(project, "/undo")).error is None
    assert os.listdir(project.root) == ["old"]


async def test_subagents_working_at_once_land_on_their_parents_receipt_and_undo(project):
    def reply(request):
        said = request["messages"][-1]
        return "Done." if said["role"] == "tool" else bash(f"echo 1 > {said['content']}; sleep 0.1; echo 2 >> both")

    async def work(session, _args):
        async def one(name):
            async with child(session, Role(name)) as helper:
                await helper.prompt(name, typed=False)

        await asyncio.gather(one("a"), one("b"))

    project.model.otherwise = reply
    async with project.session() as session:
        add_command(session, work)
        receipt = (await session.prompt("/work")).receipt
        assert [file.path for file in receipt.files] == ["a", "b", "both"]
        assert (await session.prompt("/undo")).error is None
    assert os.listdir(project.root) == []


@pytest.mark.parametrize("second_ends", ["with the first", "during the first's snapshot"])
async def test_work_that_ends_close_together_is_all_covered(project, monkeypatch, second_ends):
    both_run, go, capture = asyncio.Barrier(2), asyncio.Event(), Snapshots.capture

    async def capture_then_let_go(self, *args, **options):
        snapshot = await capture(self, *args, **options)
        if project.read("first") is not None:
            go.set()
            await asyncio.sleep(0.05)
        return snapshot

    async def program(name):
        await both_run.wait()
        if name == "second" and second_ends != "with the first":
            await go.wait()
        project.write(name, "1")
        return Outcome("ok")

    async def work(session, _args):
        def one(name):
            return perform(Action(session, "delegate", name, [Delegate(name)]), lambda: program(name))

        await asyncio.gather(one("first"), one("second"))

    monkeypatch.setattr(Snapshots, "capture", capture_then_let_go)
    async with project.session() as session:
        add_command(session, work)
        receipt = (await session.prompt("/work")).receipt
        assert ([file.path for file in receipt.files], receipt.uncovered) == (["first", "second"], [])
        assert (await session.prompt("/undo")).error is None
    assert os.listdir(project.root) == []


async def test_an_outside_programs_changes_are_covered(project):
    async def program():
        project.sh("echo 1 > theirs")
        return Outcome("ok")

    async def work(session, _args):
        await perform(Action(session, "delegate", "other", [Delegate("other")]), program)

    async with project.session() as session:
        add_command(session, work)
        assert (await session.prompt("/work")).receipt.files[0].path == "theirs"
        await session.prompt("/undo")
    assert os.listdir(project.root) == []


def add_command(session, run):
    session.registry.commands["work"] = Command("work", "", run)


async def test_an_interrupted_command_is_covered(project):
    project.model.will(bash("touch began; sleep 60"))
    async with project.session() as session:
        turn = asyncio.ensure_future(session.prompt("Wait."))
        await until((project.root / "began").exists)
        session.interrupt()
        assert (await turn).receipt.files[0].path == "began"
        await session.prompt("/undo")
    assert os.listdir(project.root) == []


def test_after_a_kill_undo_works_and_spares_what_came_later(project):
    project.write("a", "old")
    project.model.will(bash("rm a; touch began; sleep 60"))
    running = project.spawn("run", "Go.", "--yolo", *project.model_flags)
    wait_until((project.root / "began").exists)
    assert "has not ended" in project.tenon("undo").stderr
    running.kill()
    running.wait()
    time.sleep(0.6)
    project.write("mine")
    assert "mine: changed after Tenon was stopped" in project.tenon("undo").stderr
    report = json.loads(project.tenon("undo", "--skip", "--json").stdout)
    assert report["files"] == {"a": "restored", "began": "removed"}
    assert sorted(os.listdir(project.root)) == ["a", "mine"]


async def say(session, model, name):
    model.will(bash(f"echo {name} >> log"), "Done.")
    await session.prompt(f"Add {name}.")


async def test_checkpoints_lead_back_and_forward_and_spare_the_users_files(project):
    async with project.session() as session:
        await say(session, project.model, "one")
        await session.prompt("/checkpoint First try")
        await say(session, project.model, "two")
        await session.prompt("/checkpoint")
        project.write("mine")
        await session.prompt("/restore first TRY")
        assert project.read("log") == "one\n"
        await say(session, project.model, "three")
        assert ("Add one" in project.model.seen, "two" in project.model.seen) == (True, False)
        await session.prompt("/restore 1")
        await session.prompt("Which?")
        assert ("Add two" in project.model.seen, "three" in project.model.seen) == (True, False)
        assert (project.read("log"), project.read("mine")) == ("one\ntwo\n", "")
        assert "Did you mean first try" in (await session.prompt("/restore frist try")).error
        assert "previous" in (await session.prompt("/restore --list")).text


@pytest.mark.parametrize(
    ("text", "answers", "log", "remembered"),
    [
        ("/rewind", None, "one\n", False),
        ("/rewind 2 --files", None, None, True),
        ("/rewind --conversation", None, "one\ntwo\n", False),
        ("/rewind", ["2", "both"], None, False),
    ],
)
async def test_rewind_takes_back_files_conversation_or_both(project, text, answers, log, remembered):
    async with project.session(answers=answers) as session:
        await say(session, project.model, "one")
        await say(session, project.model, "two")
        assert (await session.prompt(text)).error is None
        await session.prompt("Which?")
        assert (project.read("log"), "Add two" in project.model.seen) == (log, remembered)
        await session.prompt("/restore previous")
        assert project.read("log") == "one\ntwo\n"


async def test_a_conflict_stops_a_rewind_of_the_conversation_too(project):
    async with project.session() as session:
        await say(session, project.model, "one")
        project.write("log", "mine")
        assert "conflict" in (await session.prompt("/rewind")).error
        assert "this conversation has 1" in (await session.prompt("/rewind 5")).error


async def test_an_undo_that_was_killed_is_finished_by_the_next_and_spares_the_turn_before(project):
    await project.turn(write("earlier.txt", "kept"))
    project.write("a", "old"), project.write("b", "old")
    before = tree(project.root)
    await project.turn(bash("echo new | tee a b"))
    plugin = "import os\ndef setup(api):\n    os.fchmod = lambda *_: os.kill(os.getpid(), 9)\n"
    assert project.tenon("undo", "--plugin", project.write(project.home / "die.py", plugin)).returncode == -9
    assert (await command(project, "/undo")).status == "done"
    assert tree(project.root) == before


async def test_the_first_snapshot_is_taken_while_the_model_thinks(project, model):
    project.write("a.txt", "before\n")

    def once_it_is_saved(_request):
        wait_until(lambda: snapshots_in(project))
        project.write("a.txt", "the user's\n")
        return bash("echo changed > a.txt")

    await project.turn(once_it_is_saved)
    await project.turn(prompt="/undo", latest=True)
    assert project.read("a.txt") == "the user's\n"


def snapshots_in(project):
    for path in project.home.glob("snapshots/*/*/objects.db"):
        with closing(sqlite3.connect(path)) as db, suppress(sqlite3.OperationalError):
            return db.execute("SELECT count(*) FROM snapshots").fetchone()[0]
    return 0
