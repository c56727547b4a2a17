import threading

import pytest

from tenon.core.errors import UsageError
from tenon.project.worktrees import Worktree
from tests.support.scripted import bash, write
from tests.support.terminal import READY, Terminal, ctrl


@pytest.fixture
def repository(project):
    project.write(".gitignore", ".env\n.tenon/\ndata.db\nnode_modules/\n")
    project.write("a.txt", "one\n")
    project.commit()
    project.write(".env", "PORT=1\n")
    project.write("node_modules/big.js")
    return project


def worktree_of(project):
    (path,) = (project.home / "worktrees").glob("*/side")
    return path


def leave_with(project, *answers, steps=None):
    project.model.will(*steps or [bash("echo two > a.txt")])
    terminal = Terminal(project.root, *project.model_flags, "--yolo", "--worktree", "side")
    terminal.wait(READY)
    terminal.type("Work.")
    terminal.wait("Done.", READY)
    terminal.press(ctrl("d"))
    for question, answer in answers:
        terminal.wait(question)
        terminal.press(f"{answer}\r")
    assert terminal.ended() == 0
    return terminal.text


def test_it_has_the_projects_trust_memory_and_ignored_configuration(repository, model):
    repository.write(".tenon/config.toml", 'verify = "test -f .env && ! test -e node_modules"\n')
    repository.tenon("trust")
    repository.tenon("memory", "add", "The kiln is named Bertha.")
    model.will(write("b.txt", "x"))
    done = repository.tenon("run", "Fire the kiln.", "--allow-write", "--worktree", "side", *repository.model_flags)
    assert done.returncode == 0 and "test -f .env" in done.stderr and "Bertha" in model.seen, done.stderr
    assert (worktree_of(repository) / "b.txt").exists() and repository.sh("git status --short") == ""


@pytest.mark.system
def test_the_sandbox_and_undo_work_there(repository, model):
    model.will(bash("python3 -c \"open('b.txt', 'w')\" && git add b.txt && git commit -qm B"))
    done = repository.tenon("run", "Commit.", "--mode", "auto", "--worktree", "side", *repository.model_flags)
    assert done.returncode == 0 and repository.sh("git log --format=%s side") == "B\nStart\n", done.stderr
    assert repository.tenon("undo", "--worktree", "side").returncode == 0
    assert repository.sh("git log --format=%s side") == "Start\n"


def test_an_answer_that_is_no_choice_gets_a_hint(repository):
    leave_with(repository, ("Keep it", "maybe"), ("Answer with the number of a choice.", ""))
    assert worktree_of(repository).exists()


def test_merging_brings_the_work_home(repository):
    leave_with(repository, ("uncommitted changes to a.txt", "merge"))
    assert repository.read("a.txt") == "two\n" and "side" not in repository.sh("git worktree list; git branch")


def test_a_conflict_changes_nothing(repository):
    change_both = bash(f"echo two > a.txt; cd {repository.root}; echo three > a.txt; git commit -qam Three")
    assert "was not merged" in leave_with(repository, ("a.txt.", "merge"), steps=[change_both])
    assert repository.sh("git status --short") == "" and (worktree_of(repository) / "a.txt").read_text() == "two\n"


def test_no_work_is_discarded_unasked(repository):
    steps = [bash("echo two > a.txt; echo rows > data.db")]
    leave_with(repository, ("data.db, which git ignores", "remove"), ("loses a.txt, data.db", ""), steps=steps)
    assert (worktree_of(repository) / "data.db").exists()
    leave_with(repository, ("Keep it", "remove"), ("with no undo", "discard"))
    assert "side" not in repository.sh("git worktree list")


@pytest.mark.parametrize(("name", "cause"), [("../up", "cannot name"), ("main", "already checked out|already used")])
def test_a_name_that_cannot_be_used(repository, name, cause):
    done = repository.tenon("run", "Go.", "--worktree", name, *repository.model_flags)
    assert done.returncode and any(words in done.stderr for words in cause.split("|"))


async def test_removing_keeps_detached_commits_and_a_branch_that_was_there_before(repository):
    repository.sh("git branch side; git config status.showUntrackedFiles no")
    worktree = Worktree.named("side", repository.root, repository.home)
    await worktree.make()
    repository.sh(f"cd {worktree.path}; git checkout -q --detach; git commit -q --allow-empty -m Loose; touch new.py")
    assert (await worktree.unsaved()).changed == ["new.py"]
    holder = await worktree.remove()
    assert repository.sh(f"git log -1 --format=%s {holder}; git log -1 --format=%s side") == "Loose\nStart\n"


async def test_an_included_file_is_found_inside_an_ignored_folder(repository):
    repository.write(".worktreeinclude", "node_modules/big.js\n")
    repository.write("node_modules/other.js")
    assert await Worktree.named("side", repository.root, repository.home).make() == [".env", "node_modules/big.js"]


def test_two_conversations_work_at_once_and_a_name_may_have_a_slash(repository, model):
    both_asked = threading.Barrier(2, timeout=60)

    def answer(request):
        if any(message["role"] == "tool" for message in request["messages"]):
            return "Done."
        both_asked.wait()
        return bash("git branch --show-current > a.txt")

    model.otherwise = answer
    names = ["fix/one", "fix-one"]
    flags = ["--yolo", *repository.model_flags]
    children = [repository.spawn("run", "Work.", "--worktree", name, *flags) for name in names]
    assert [child.wait(90) for child in children] == [0, 0]
    assert repository.tenon("undo", "--worktree", "fix-one").returncode == 0
    paths = [Worktree.named(name, repository.root, repository.home).path for name in names]
    assert [(path / "a.txt").read_text() for path in paths] == ["fix/one\n", "one\n"]
    assert repository.sh("git status --short") == ""


@pytest.mark.parametrize("name", ["a/../b", "/a", "a/", "a//b", "a/.git", "a+b", "a/" * 40 + "a"])
def test_a_slash_cannot_lead_elsewhere(repository, name):
    with pytest.raises(UsageError, match="cannot name"):
        Worktree.named(name, repository.root, repository.home)
