import json

import pytest

from tenon.compat.habits import habits, respelled
from tenon.core.errors import UsageError
from tests.support.scripted import Failure, write


@pytest.mark.parametrize("flag", habits().flags.advice)
def test_a_foreign_flag_names_the_way(flag):
    with pytest.raises(UsageError, match=f"no flag {flag}: "):
        respelled([flag, "x"], [flag, "x"], has_subcommand=False)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("install npm:left-pad", "tenon mcp add"),
        ("--plugin a.py b.py", "--plugin a.py --plugin b.py"),
        ("--reset-key", "tenon connect"),
        ("run /sk", "/skills"),
        ("task", "tenon run TASK"),
        ("--disable-plugin alpha beta", "--disable-plugin alpha --disable-plugin beta"),
        ("login aegis_4471", "`tenon login`: "),
        ("key status", "tenon models"),
        ("run /byok", "/connect"),
    ],
)
def test_a_habit_never_becomes_a_prompt(project, model, words, hint):
    done = project.tenon(*project.model_flags, *words.split())
    assert (done.returncode, model.requests) == (2, []) and hint in done.stderr


def test_task_resume_goes_on_with_an_interrupted_turn_and_only_with_one(project, model):
    model.will(Failure(400, "No."), "Second try.")
    assert project.tenon("task", "run", "Do the task.", *project.model_flags).returncode == 1
    assert "Second try." in project.tenon("task", "resume", *project.model_flags).stdout
    project.tenon("resume", *project.model_flags)
    assert len(model.requests) == 2


def test_health_is_json_with_counters_and_asks_no_model(project, model):
    model.will("Hello.")
    project.tenon("run", "Say hello.", *project.model_flags)
    done = project.tenon("--health", "--report", "new/report.json", *project.model_flags)
    assert json.loads(done.stdout)["usage"]["requests"] == len(model.requests) == 1
    assert project.read("new/report.json")


def test_aira_variables_restrict_or_are_named(project, model, monkeypatch):
    monkeypatch.setenv("AIRA_FS_READONLY", "1")
    monkeypatch.setenv("AIRA_RECURSION_LIMIT", "5")
    model.will(write("a.txt", "a"), "Done.")
    done = project.tenon("run", "Write it.", "--allow-write", *project.model_flags)
    assert project.read("a.txt") is None and "TENON_MAX_STEPS" in done.stderr


def test_reindex_takes_another_folder(project):
    project.write("../other/a.py", "def far_away():\n    pass\n")
    assert "1 file" in project.tenon("run", "/reindex ../other").stdout
    assert "not a folder" in project.tenon("run", "/reindex nowhere").stderr


def test_a_flag_of_another_agents_subcommand_names_the_way(project):
    done = project.tenon("sessions", "recover", "abc", "--acknowledge")
    assert done.returncode == 2 and "nothing needs acknowledging" in done.stderr
