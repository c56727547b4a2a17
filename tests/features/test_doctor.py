import json
import stat

import pytest

from tenon.core.events import Progress, Shown
from tenon.providers.credentials import save_key
from tests.support.mocks import FORMATS, Ollama
from tests.support.mocks.fixtures import serve
from tests.support.mocks.server import Say
from tests.support.project import KEY
from tests.support.scripted import Failure, call

__all__ = ["serve"]


async def doctor(project, *steps, args="", **options):
    """The turn's status, and each check by name."""
    result = await project.turn(*steps, prompt=f"/doctor {args}", **options)
    return result.status, {check.name: check for check in project.seen(Shown)[-1].data["checks"]}


def use(project, mock, name):
    project.config(f'[models."{name}"]\nbase_url = "{mock.url}"\napi_mode = "{mock.mode}"\nkey_env = "MOCK_KEY"\n')
    return {"model": name, "base_url": None}


@pytest.mark.parametrize("kind", FORMATS)
async def test_the_model_must_call_a_tool_and_take_its_result(project, serve, kind):
    mock = serve(kind)
    mock.will(Say(calls=[("ping", {"word": "hello"})], reasoning="Easy."))
    status, checks = await doctor(project, **use(project, mock, mock.name))
    assert (status, checks["model"].status, mock.refusals) == ("done", "ok", [])
    assert b"pong" in mock.requests[-1].raw


@pytest.mark.parametrize(
    ("step", "advice"),
    [("Pong!", "--dialect text"), (Failure(401, "bad"), "OPENAI_API_KEY"), (Failure(402, ""), "credit")],
)
async def test_a_model_that_fails_gets_advice(project, step, advice):
    status, checks = await doctor(project, step)
    assert (status, checks["model"].status, advice in checks["model"].detail) == ("error", "failed", True)


async def test_a_small_window_and_an_unknown_key_are_warnings(project):
    project.config("modle = 'x'\n")
    status, checks = await doctor(project, call("ping", word="hello"), context_window=4096)
    assert (status, checks["model"].status, checks["config"].status) == ("done", "warning", "warning")


async def test_a_missing_program_fails_and_the_other_checks_still_run(project, monkeypatch, tmp_path):
    async with project.session() as session:
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path))
            result = await session.prompt("/doctor --no-model")
    assert (result.status, "git is not on PATH" in result.text, "tenon.db" in result.text) == ("error", True, True)
    assert project.model.requests == []


async def test_fix_pulls_an_ollama_model_with_progress(project, serve):
    mock = serve(Ollama)
    options = use(project, mock, "ollama/gemma3:12b")
    assert "tenon doctor --fix" in (await doctor(project, **options))[1]["model"].detail
    mock.will(Say(calls=[("ping", {"word": "hello"})]))
    assert (await doctor(project, args="--fix", **options))[1]["model"].status == "fixed"
    assert [event.done for event in project.seen(Progress) if event.total] == [0, 400, 1000]
    _, checks = await doctor(project, args="--fix", **use(project, mock, "ollama/no-such"))
    assert "could not pull no-such" in checks["model"].detail


async def test_fix_makes_the_keys_private(project):
    save_key(project.home, "groq", "dummy")
    (path := project.home / "credentials.json").chmod(0o644)
    assert (await doctor(project, args="--no-model"))[1]["keys"].status == "failed"
    assert (await doctor(project, args="--no-model --fix"))[1]["keys"].status == "fixed"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_probe_gets_json_and_an_exit_status_and_the_report_has_no_secret(project):
    project.config('[models.scripted]\nheaders = {x-token = "dummy-header"}\n')
    project.model.will(Failure(400, f"{KEY} and dummy-header are wrong at https://a.invalid/?token=dummy-query"))
    done = project.tenon("doctor", "--json", "--report", "report.md", *project.model_flags)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert "model: failed" in project.read("report.md") and "dummy" not in project.read("report.md")


async def test_the_report_never_replaces_another_file(project):
    project.write("notes.md", "Mine.")
    assert (await project.turn(prompt="/doctor --report notes.md")).status == "usage"
    assert (project.read("notes.md"), project.model.requests) == ("Mine.", [])
