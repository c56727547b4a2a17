import json
import signal
import subprocess
import sys

import pytest

from tests.support.project import wait_until
from tests.support.scripted import Failure, bash, write


def run(project, *args, **options):
    return project.tenon(*args, *project.model_flags, **options)


@pytest.mark.parametrize("form", [["run", "Hi."], ["-p", "Hi."], ["--prompt=Hi."], ["Hi.", "--ask"]])
def test_stdout_holds_the_answer_alone(project, model, form):
    model.will(bash("echo noise"), "The \x1b[2Janswer.")
    done = run(project, *form, "--yolo")
    assert (done.returncode, done.stdout) == (0, "The answer.\n") and "bash echo noise" in done.stderr
    assert "Hi." in model.seen


def test_json_is_one_result_and_jsonl_ends_with_it(project, model):
    model.will(write("a.txt", "x\n"), "Left\u2028right.")
    result = json.loads(run(project, "run", "Go.", "--allow-write", "--output-format", "json").stdout)
    assert (result["schema"], result["status"], result["usage"]["cost_usd"]) == (1, "done", None)
    assert [(file["path"], file["change"]) for file in result["receipt"]["files"]] == [("a.txt", "added")]
    model.will("Left\u2028right.")
    events = [json.loads(line) for line in run(project, "run", "Go.", "--json").stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["type"] == "result" and set(result) < set(events[-1])


def test_piped_input_is_only_text(project, model):
    project.write("a.txt", "plum")
    run(project, "run", "Explain.", input="see @a.txt")
    assert "Explain." in model.seen and "see @a.txt" in model.seen and "plum" not in model.seen
    run(project, "run", input="/version @a.txt")
    assert "/version @a.txt" in model.seen and "plum" not in model.seen


def test_silent_input_is_not_waited_for(project):
    child = project.spawn("run", "Hi.", *project.model_flags, stdin=subprocess.PIPE)
    assert child.wait(60) == 0 and "--stdin" in child.stderr.read()


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["run"], "no prompt"),
        (["run", "Hi.", "--yoloo"], "Did you mean --yolo?"),
        (["run", "Hi.", "--mode", "wild"], "auto-edit"),
        (["run", "Hi.", "--continue"], "no conversation"),
        (["run", "Hi.", "--cwd", "nowhere"], "not a folder"),
    ],
)
def test_wrong_usage_exits_2(project, args, said):
    done = run(project, *args)
    assert done.returncode == 2 and said in done.stderr and not done.stdout


def test_a_failed_service_exits_1_and_a_refusal_exits_4(project, model):
    model.will(Failure(401, "Incorrect API key"))
    assert run(project, "run", "Hi.").returncode == 1
    model.will(write("a.txt", "x"))
    done = run(project, "run", "Hi.")
    assert done.returncode == 4 and "--allow-write" in done.stderr and project.read("a.txt") is None


def test_ctrl_c_exits_130(project, model):
    model.will(bash("touch began; sleep 60"))
    child = project.spawn("run", "Go.", "--yolo", *project.model_flags)
    wait_until((project.root / "began").exists)
    child.send_signal(signal.SIGINT)
    assert child.wait(30) == 130


def test_after_a_kill_the_call_is_uncertain_and_does_not_run_again(project, model):
    model.will(bash("echo x >> count; sleep 60"))
    child = project.spawn("run", "Count.", "--yolo", *project.model_flags)
    wait_until(lambda: project.read("count"))
    busy = run(project, "run", "Me too.", "--continue")
    assert busy.returncode == 2 and "--fork" in busy.stderr
    assert run(project, "run", "Me too.", "--continue", "--fork").returncode == 0
    child.kill()
    child.wait()
    (recovered,) = json.loads(project.tenon("sessions", "recover", "--json").stdout)
    assert recovered["uncertain"] == ["bash echo x >> count; sleep 60"]
    assert run(project, "resume", recovered["id"][:8], "Go on.").returncode == 0
    assert "uncertain" in model.results[0] and project.read("count") == "x\n"


def test_verbose_mirrors_the_log_file(project):
    done = run(project, "run", "Hi.", "--verbose")
    line = next(line for line in done.stderr.splitlines() if "request to scripted" in line)
    assert line in (project.home / "logs/tenon.log").read_text()


def test_the_first_request_is_small_and_loads_few_libraries(project, model):
    project.write("pyproject.toml", '[project]\ndependencies = ["flask"]\n[tool.pytest.ini_options]\n')
    project.write("app.py")
    project.commit()
    program = """
import sys
from tenon.__main__ import main
before = set(sys.modules)
def watch(event, args):
    if event == "socket.connect":
        files = {name: str(getattr(sys.modules[name], "__file__", "")) for name in set(sys.modules) - before}
        print(*sorted({name.partition(".")[0] for name, file in files.items() if "site-packages" in file} - {"tenon"}))
sys.addaudithook(watch)
main()
"""
    argv = [sys.executable, "-c", program, "run", "Hi.", *project.model_flags]
    done = subprocess.run(argv, cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    optional = {"typing_extensions"}  # msgspec takes it if it is there
    loaded = set(done.stderr.splitlines()[0].split()) - optional
    assert loaded == {"httptools", "msgspec", "webencodings"}
    assert len(json.dumps(model.requests[0], separators=(",", ":"))) <= 5000
    assert all(fact in model.seen.lower() for fact in ("bash", "git: main", "python", "flask", "pytest"))


def test_an_added_folder_and_an_appended_prompt(project, model, tmp_path):
    (tmp_path / "other").mkdir()
    model.will(write(f"{tmp_path}/other/a.txt", "x"))
    flags = *project.model_flags, "--allow-write", "--add-dir", f"{tmp_path}/other", "--append-system-prompt"
    assert project.tenon("run", "Go.", *flags, "Be terse.").returncode == 0
    assert (tmp_path / "other/a.txt").exists() and "Be terse." in model.requests[0]["messages"][0]["content"]
    project.tenon("run", "Again.", "-c", *flags, "Be kind.")
    assert "Be kind." in model.seen and model.requests[-1]["messages"][0] == model.requests[0]["messages"][0]
    assert "is not a folder" in project.tenon("run", "Go.", "--add-dir", "missing").stderr


@pytest.mark.parametrize(
    "prompt", ["请看@a.py 的内容", "看 @a.py，然后", "@a.pyを直して", "看@资料/a.py和@b.py", "Run @cmd:ls."]
)
def test_mentions_in_any_prose(project, model, prompt):
    for name in "a.py", "资料/a.py", "b.py":
        project.write(name, "GLAZE = 1\n")
    project.write("AGENTS.md", "请遵守@style.md的规定")
    project.write("style.md", "Use tabs.")
    project.tenon("run", prompt, *project.model_flags)
    assert model.seen.count("<attachment>") == prompt.count("@") and "Use tabs." in model.seen


def test_work_that_goes_on_keeps_its_verify_command(project, model):
    model.will(Failure(400, "No."))
    assert project.tenon("run", "Do the task.", "--verify", "false", *project.model_flags).returncode == 1
    done = project.tenon("run", "--continue", *project.model_flags)
    assert done.returncode == 3 and "going on with --verify false" in done.stderr
    assert project.tenon("run", "Something else.", "--continue", *project.model_flags).returncode == 0
