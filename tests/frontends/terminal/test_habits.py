"""Flags, mentions, menus and calls for attention in a real terminal, and what a restart keeps of them."""

import re

import pytest
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES

from tests.support.mocks.client import png
from tests.support.scripted import Reply, bash, call, use, write
from tests.support.terminal import ARMED, DOWN, ENTER, READY, SHIFT_TAB, ctrl, pasted


def bells(terminal):
    return re.sub(rb"\x1b\][^\a\x1b]*\a", b"", terminal.raw).count(b"\a")


def status(terminal):
    return terminal.text.splitlines()[-1]


def test_mentions_in_unspaced_prose_and_the_flags_of_other_agents(start, project, model, tmp_path):
    project.write("AGENTS.md", "詳細は@style.mdを参照。\n")
    project.write("style.md", "Indent with seven spaces.\n")
    project.write("a.txt", "alpha\n")
    shots = [project.write(tmp_path / f"shot {number}.png", png().data) for number in (1, 2)]
    library = project.write(tmp_path / "library/b.txt", "beta\n")
    model.will(call("read", path=str(library)))
    terminal = start("--append-system-prompt", "Speak like a pirate.", "--add-dir", str(library.parent), columns=200)
    terminal.press("看看@a.txt，然后 @cmd:ls " + pasted(" ".join(f"'{shot}'" for shot in shots)))
    terminal.wait('2.png"')
    terminal.press(ENTER)
    terminal.wait("Done.", READY)
    assert "attached a.txt, $ ls, " in terminal.text and terminal.text.count("shot 1.png") == 2
    assert all(words in model.seen for words in ("seven spaces", "alpha", "pirate", "beta"))
    assert str(model.requests[-1]).count("data:image/png") == 2


def test_a_restart_keeps_the_model_the_mode_a_note_and_a_compaction(start, project, model):
    model.will(write("a.txt", "x\n"), "One.", "A summary.")
    terminal = start(rows=40)
    terminal.type("first")
    terminal.wait(ARMED)
    terminal.type("name it b.txt")
    terminal.wait("One.", READY)
    steps = {"!mkdir sub; cd sub; echo $((6*7))": "42", "/compact": "summarised", "/usage": "model time"}
    for text, shown in (steps | {"/model other": "Now using", "/mode plan": "Mode: plan", "/help": "/version"}).items():
        terminal.type(text)
        terminal.wait(shown, READY)
    assert "[now in" not in terminal.text and re.search(r"1\. first .*\n +2\. \(summary\) ", terminal.text)
    terminal.press(ctrl("d"))
    assert terminal.ended() == 0
    again = start("-c", model=False, env={"TENON_MODE": ""})
    again.wait("> first", "> name it b.txt", "42", "summarised", "more lines", "ready · other · plan")
    assert "/version" not in again.text
    again.type("/clear")
    again.wait("New conversation.", READY)
    again.type("/resume " + re.search(r"conversation (\w+)\n", again.text)[1])
    again.wait("Resumed", READY)
    durations = r"[\d.]+s · .* in, "
    assert re.findall(durations, again.text)[-1] == re.findall(durations, terminal.text)[0]


def test_an_approval_rings_after_an_answer_and_a_long_turn_at_its_end(start, project, model, tmp_path):
    shorter = "import tenon.frontends.terminal.attention as attention\nattention.LONG_TURN_SECONDS = 0\n"
    project.write(tmp_path / "site/sitecustomize.py", shorter)
    model.will(use("ask_user", question="Which name?"), write("a.txt", "x\n"))
    terminal = start(env={"PYTHONPATH": str(tmp_path / "site")})
    terminal.type("Begin.")
    terminal.wait("Which name?", ARMED)
    assert bells(terminal) == 1
    terminal.type("the first")
    terminal.wait("Yes, once", ARMED)
    assert bells(terminal) == 2
    terminal.press(ENTER)
    terminal.wait("Done.", READY)
    assert bells(terminal) == 3
    terminal.type("/config notify off")
    terminal.until(lambda: terminal.text.count("notify") > 1 and READY in terminal.text)
    rung = bells(terminal)
    model.will("Quietly.")
    terminal.type("Again.")
    terminal.wait("Quietly.", READY)
    assert bells(terminal) == rung


def test_the_menu_is_grouped_and_the_list_of_keys_leaves_the_mode_in_view(start):
    terminal = start(columns=80, rows=24)
    terminal.press("/")
    terminal.wait("  Daily\n  /clear", "/undo")
    terminal.press(DOWN * 13)
    terminal.wait("  History\n› /checkpoint")
    terminal.press(ctrl("c") + "?" + SHIFT_TAB)
    terminal.until(lambda: "a shell command" in terminal.text and "auto-edit" in status(terminal))


@pytest.mark.parametrize("keymap", ["emacs", "vi"])
def test_no_key_without_a_use_is_typed(start, project, model, keymap):
    project.config(f'keymap = "{keymap}"\n')
    unused = re.compile(r"(c-|s-)*(f\d+|pageup|pagedown|<ignore>|<scroll.*)|(c-|s-)+(insert|\d)")
    names = {sequence: getattr(key, "value", "") for sequence, key in ANSI_SEQUENCES.items()}
    keys = [sequence for sequence, name in names.items() if unused.fullmatch(name) and name != "f24"]
    terminal = start()
    terminal.press("one" + "".join(keys) + "\x1b[M !!" + "\x1b[<0;10;10M")
    terminal.type("two")
    terminal.wait("Done.")
    assert "> onetwo\n" in terminal.text


def test_counts_stay_whole_in_a_narrow_window(start, project, model, held):
    project.write("a.txt", "alpha\n")
    looks = [call("read", path="a.txt"), call("search", pattern="alpha"), bash("cat a.txt")]
    long = write("deep/" * 10 + "big.py", "x = 1\n" * 300)
    model.will(looks, Reply(calls=(long,), before_end=lambda: held.go.wait(60)))
    terminal = start("--yolo", columns=50)
    terminal.type("Write.")
    terminal.wait("· 3 calls\n", "Writing deep/", "…, 301 lines")
