import time

from tests.support.scripted import bash, write
from tests.support.terminal import ENTER, ctrl


def piped(project, lines, *flags):
    return project.tenon("--pipe", *project.model_flags, *flags, input=lines)


def test_a_pipe_runs_prompts_and_commands_in_order(project, model):
    model.will("One \x1b[2J[/x]", "Two")
    done = piped(project, "\ufeff/v\r\n\r\nfirst \\\r\nline\r\n!echo shared\nsecond\nexit\nnever\n")
    assert done.returncode == 0 and "\x1b" not in done.stdout
    assert done.stdout.index("Python") < done.stdout.index("One [/x]") < done.stdout.index("Two")
    assert "first \nline" in model.seen and "shared" in model.seen and len(model.requests) == 2


def test_a_pipe_can_answer_an_approval_but_its_next_prompt_never_does(project, model):
    model.will(write("a", "x"), write("b", "x"), "Stopped.", write("c", "x"))
    piped(project, "go\ny\nalways run the tests\n")
    assert [project.read(name) for name in "abc"] == ["x", None, None]
    assert "always run the tests" in model.seen


def test_a_pipe_ends_with_the_status_of_its_last_failure(project):
    done = piped(project, "/nonsense\nhello", "--quiet")
    assert done.returncode == 2
    assert done.stdout.splitlines()[1:] == ["Done."]


def test_piped_utf16_is_refused_by_name(project, model):
    done = piped(project, "hello\n".encode("utf-16-le").decode())
    assert done.returncode == 2 and "UTF-16" in done.stderr and not model.requests


def test_a_person_gets_plain_lines_with_no_escape_codes(start, model, project):
    model.will(write("a", "x"), bash("sleep 60"))
    terminal = start("--no-tui", "--allow-process", until="\n>")
    terminal.type("go")
    terminal.wait("1. Yes, once")
    time.sleep(0.6)
    terminal.press(ENTER)
    terminal.until(lambda: len(model.requests) == 2)
    terminal.press(ctrl("c"))
    terminal.wait("Interrupted.")
    terminal.press(ctrl("d"))
    assert terminal.ended() == 0
    assert project.read("a") == "x" and b"\x1b" not in terminal.raw


def test_a_shell_command_shows_its_status_without_the_notes_for_the_model(project):
    command = "!cd /; echo $((6*7)); exit 3"
    for flags in (), ("--quiet",):
        shown = piped(project, command, *flags).stdout.replace(command[1:], "")
        assert shown.count("42") == 1 and "exit 3" in shown and "[" not in shown
    assert "[exit 3]" in project.tenon("run", command, *project.model_flags).stdout
