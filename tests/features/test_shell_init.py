import json
import os
import sys
from pathlib import Path

import pexpect
import pytest

SHELLS = ["bash", *(pytest.param(name, marks=pytest.mark.system) for name in ("zsh", "fish"))]
STARTUP = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}
PROMPTS = {
    "bash": "PS1='[$?]> '",
    "zsh": "PS1='[%?]> '",
    "fish": 'set fish_greeting; set fish_autosuggestion_enabled 0; function fish_prompt; echo "[$status]> "; end',
}


@pytest.fixture(autouse=True)
def linux_layout(monkeypatch):
    monkeypatch.delenv("ZDOTDIR", raising=False)
    monkeypatch.setattr(sys, "platform", "linux")


class Terminal:
    """A real interactive shell, in which `tenon` only notes its arguments."""

    def __init__(self, project, shell):
        self._noted = project.root / "noted"
        script = f"import json, sys; json.dump(sys.argv[1:], open({str(self._noted)!r}, 'w')); print('NOTED')"
        project.write("../bin/tenon", f"#!{sys.executable} -S\n{script}\n").chmod(0o755)
        # An existing folder keeps fish from building completions out of every manual page.
        (Path.home() / ".local/share/fish/generated_completions").mkdir(parents=True)
        env = {**os.environ, "PATH": f"{project.root.parent}/bin:{os.environ['PATH']}", "TERM": "dumb"}
        self.child = pexpect.spawn(shell, ["-i"], cwd=project.root, env=env, encoding="utf-8", dimensions=(24, 300))
        self.child.expect(r"\[\d+\]> ")

    def tenon_gets(self, keys):
        self.child.sendline(keys)
        self.child.expect(r"NOTED(?s:.*)\[0\]> ")
        return json.loads(self._noted.read_text())

    def fails(self, command, status):
        self.child.sendline(command)
        self.child.expect_exact(f"[{status}]> ")


@pytest.fixture
async def terminal(project, shell):
    project.write(Path.home() / STARTUP[shell], PROMPTS[shell])
    assert (await project.turn(prompt=f"/shell-init {shell} --install")).status == "done"
    terminal = Terminal(project, shell)
    yield terminal
    terminal.child.close(force=True)


@pytest.mark.parametrize("shell", SHELLS)
def test_ai_asks_and_ai_fix_hands_over_the_last_failure(terminal, project):
    terminal.fails("ai fix", 2)
    assert terminal.tenon_gets("ai fix 'the $tests'") == ["run", "fix", "the $tests"]
    command = "sh -c 'exit 7' '$(touch made)' \"*\""
    terminal.fails(command, 7)
    assert terminal.tenon_gets("cd ..; ai") == []
    handed = ["--cwd", str(project.root), "--yolo", "--", f"/shell-fix 7 {command}"]
    assert terminal.tenon_gets("ai fix --yolo") == handed
    assert project.read("made") is None


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_values_and_files(terminal, project):
    project.write("settings.toml")
    assert terminal.tenon_gets("tenon sess\tdel\t") == ["sessions", "delete"]
    assert terminal.tenon_gets("tenon shell-i\t--inst\t") == ["shell-init", "--install"]
    assert terminal.tenon_gets("tenon --mode pl\t--conf\tsett\t") == ["--mode", "plan", "--config", "settings.toml"]
    assert terminal.tenon_gets("ai hi --read-o\t") == ["run", "hi", "--read-only"]


@pytest.mark.parametrize("before", [b"", b"a=1", b"\xef\xbb\xbfa=\xe9\r\n", b"# tenon shell-init, one day\n"])
async def test_install_adds_one_line_once_and_keeps_every_other_byte(project, monkeypatch, before):
    monkeypatch.setenv("SHELL", "/bin/bash")
    real = project.write("dotfiles/bashrc", before)
    (Path.home() / ".bashrc").symlink_to(real)
    assert "Added" in (await project.turn(prompt="/shell-init --install")).text
    assert "already" in (await project.turn(prompt="/shell-init BASH --install")).text
    assert real.read_bytes().startswith(before)
    assert real.read_bytes().splitlines()[:-1] == before.splitlines()


def test_the_command_prints_a_script_or_names_the_shells_it_knows(project):
    project.write("init", project.tenon("shell-init", "bash").stdout)
    assert project.sh(". ./init; type -t ai") == "function\n"
    refused = project.tenon("shell-init", "tcsh")
    assert refused.returncode == 2 and "fish" in refused.stderr


async def test_the_failed_command_reaches_the_model_as_plain_text(project, model):
    project.write("body.json", "the file's content")
    result = await project.turn("It was a typo.", prompt="/shell-fix 7 curl -d @body.json {x}")
    assert result.text == "It was a typo."
    assert "status 7" in model.seen and "curl -d @body.json {x}" in model.seen and "file's content" not in model.seen


@pytest.mark.parametrize("shell", ["bash"])
def test_ai_fix_takes_a_repeated_command_and_never_the_one_before_a_hidden_one(terminal, project):
    project.write("flag")
    terminal.fails("HISTCONTROL=ignoreboth", 0)
    terminal.fails("rm flag", 0)
    terminal.fails("rm flag", 1)
    assert terminal.tenon_gets("ai fix")[-1] == "/shell-fix 1 rm flag"
    terminal.fails("echo fine", 0)
    terminal.fails(" sh -c 'exit 7'", 7)
    terminal.fails("ai fix", 2)
