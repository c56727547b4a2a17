import subprocess

import pytest

from tenon.policy.gate import Gate
from tenon.policy.settings import PolicySettings
from tests.policy.conftest import Machine
from tests.support.scripted import bash

GIT = "git -c user.name=a -c user.email=a@example.com"


def sh(folder, command):
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)


@pytest.fixture
def repository(bench):
    sh(bench.root, "rm -r .git && git init && git add src")
    return bench


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.fsmonitor ./watch",
        "git config filter.lfs.clean 'git-lfs clean -- %f; ./other'",
        "git config diff.a.b.textconv ./show",
        "git config diff.external ./show",
        "git config gpg.ssh.program ./check",
        "git config remote.origin.promisor true && git config core.sshCommand ./connect",
        "git config -f more gpg.program ./check && git config includeIf.onbranch:x.path ../more",
        "git config include.path config",
        "git config extensions.worktreeConfig true && git config --worktree diff.external ./show",
        "git config core.hooksPath src && touch src/post-index-change",
        r"""printf '[x] # a \\\n[CORE] FSmonitor = "tr\\\nue;"\n' >> .git/config""",
        "echo '[core' >> .git/config",
    ],
)
def test_git_is_not_read_only_where_the_repository_names_a_program(repository, setup):
    sh(repository.root, setup)
    assert repository.decide("git status") == repository.decide("cd src && git log") == "ask"
    assert repository.decide("git add src", mode="auto-edit") == "ask"
    assert repository.decide("git diff", mode="plan", no_sandbox="none") == "deny"
    assert repository.decide("ls") == repository.decide("git status", allow=["Bash(git status)"]) == "allow"


@pytest.mark.parametrize(
    "setup",
    [
        "git config filter.lfs.clean 'git-lfs clean -- %f' && git config filter.lfs.process 'git-lfs filter-process'",
        "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && touch .husky/_/pre-commit",
        "git config core.fsmonitor true && git config core.editor vim && git config alias.s '!git status'",
        "git config core.sshCommand 'ssh -i key' && git config credential.helper store",
        "git config -f shared pull.rebase true && git config include.path ../shared",
        """git config 'branch.a"#b.description' 'one; "two"\n# three'""",
    ],
)
def test_an_ordinary_repository_asks_nothing(repository, setup):
    sh(repository.root, setup)
    assert repository.decide("git status && git diff") == "allow"


@pytest.mark.parametrize(
    "index", ["--index-version 2", "--index-version 4", "--split-index", "--skip-worktree src/a.py"]
)
def test_a_submodule_counts_though_only_the_index_lists_it(repository, index):
    sh(repository.root, f"git init src/b && {GIT} -C src/b commit --allow-empty -m a && git add src")
    sh(repository.root, f"git update-index {index}")
    assert repository.decide("git status") == "allow"
    sh(repository.root, "git -C src/b config core.fsmonitor ./watch")
    assert "src/b/.git/config names a program in core.fsmonitor" in repository.ruling("git status").reason


def test_a_linked_worktree_has_the_settings_of_its_repository(repository):
    sh(repository.root, f"{GIT} commit -m a && git worktree add linked && git config diff.external ./show")
    assert repository.decide("git -C linked diff") == "ask"


@pytest.mark.parametrize("settings", [{"mode": "auto"}, {"mode": "plan"}, {"sandbox": True}])
def test_in_the_sandbox_it_still_runs_unasked(repository, settings):
    sh(repository.root, "git config core.fsmonitor ./watch")
    ruling = repository.ruling("git status", **settings)
    assert ruling.decision == "allow" and ruling.sandboxed


def test_trust_covers_the_projects_repository_and_none_inside_it(repository):
    sh(repository.root, "git config core.fsmonitor ./a && git init inner && git -C inner config core.fsmonitor ./b")
    gate = Gate(repository.root, repository.home, PolicySettings("default"), [], Machine(None), trusted=True)
    assert repository.decide("git -C src status", gate) == "allow"
    assert repository.decide("git -C inner status", gate) == "ask"


async def test_the_program_does_not_run_before_the_user_is_asked(project):
    project.sh("git init inner && git -C inner config core.fsmonitor 'touch ran #'")
    result = await project.turn(bash("git -C inner status"), mode="default")
    assert result.status == "blocked" and not (project.root / "inner/ran").exists()


async def test_in_a_trusted_project_it_runs_unasked(project):
    project.sh("git init && git config diff.external ./show")
    assert (await project.turn(bash("git status"), mode="default", trust=True)).status == "done"


async def test_a_turn_runs_no_filter_of_its_own_accord(project):
    project.write("a.txt", "a")
    project.write(".gitattributes", "* filter=x")
    project.sh("git init")
    project.commit()
    project.sh("git config filter.x.clean 'touch ran; cat' && touch -t 200001010000 a.txt")
    await project.turn(bash("mkdir b && touch b/c"), mode="auto-edit")
    assert not (project.root / "ran").exists()
