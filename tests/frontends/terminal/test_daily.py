"""A day's work in a real terminal: what is folded, what is kept, and the habits that carry over."""

import os
import re
import socket

import pytest

from tests.support.mocks.client import png
from tests.support.mocks.fixtures import closed_url
from tests.support.scripted import Reply, bash, call, edit, write
from tests.support.terminal import ARMED, ENTER, ESC, READY, SHIFT_TAB, UP, ctrl, pasted

__all__ = ["closed_url"]


def row_with(terminal, text):
    return next(row for row in terminal.rows if text in "".join(cell.data for cell in row))


def cell_at(row, text):
    return row["".join(cell.data or " " for cell in row).index(text)]


def leave(terminal):
    terminal.press(ctrl("d"))
    assert terminal.ended() == 0


def test_reads_share_a_row_and_notes_for_the_model_stay_off_the_screen(start, project, model):
    project.write("a.py", "x = 1\n")
    project.write("sub/b.py", "y = 2\n")
    looks = [call("read", path="a.py"), call("search", pattern="y")]
    model.will(looks, bash("cat a.py"), bash("cd sub; python3 -c 'print(6*7); exit(3)'"), "Finished.")
    terminal = start("--yolo")
    terminal.type("Look.")
    terminal.wait("Finished.", READY)
    assert "✓ looked at a.py, y, cat a.py · 1 read, 1 search, 1 command" in terminal.text
    assert "42" in terminal.text and "[now in" in model.seen and "[now in" not in terminal.text
    terminal.press(ctrl("o") * 2)
    terminal.wait("✓ read a.py", "x = 1")


def test_a_command_that_edits_shows_its_lines_and_a_coloured_diff(start, project, model):
    project.write("a.py", "def total(price):\n    return price + 1\n")
    project.write(".env", "PLAIN=before\n")
    script = "cat > a.py <<EOF\ndef total(price):\n    return price + tax\nEOF\necho after >> .env"
    model.will(bash(script), "Finished.", "Finished.")
    terminal = start("--yolo")
    terminal.type("Edit.")
    terminal.wait("modified", READY)
    assert "✓ bash cat > a.py <<EOF" in terminal.text and "│ def total(price):" in terminal.text
    added = row_with(terminal, "2 +     return price + tax")
    assert cell_at(added, "return").fg != cell_at(added, "price").fg
    assert "default" != cell_at(added, "price").bg != cell_at(added, "tax").bg
    assert "PLAIN" not in terminal.text


def test_a_status_stays_whole_and_on_its_row(start, project, model):
    project.write("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail()\n")
    long = "python3 -m unittest " + "test_a " * 20
    wide = "python3 -m unittest -k " + "漢" * 22  # It fits by its characters, and not by its cells.
    model.will(bash(long), bash(wide), edit("deep/" * 14 + "gone.py", "a", "b"), "Finished.")
    terminal = start("--yolo", columns=80)
    terminal.type("Test.")
    terminal.wait("Finished.", READY)
    assert re.search(r"✗ bash python3 .*… · exit 1\n", terminal.text)
    assert re.search(r"✗ edit deep/.*… · failed\n", terminal.text)
    assert re.search(r"check +python3 .*…  exit 1\n", terminal.text)
    assert re.search(r"(check|ran) +python3 -m unittest -k 漢.*  exit \d", terminal.text)


def test_a_long_write_shows_its_file_while_it_streams(start, model, held):
    model.will(Reply(calls=(write("big.py", "x = 1\n" * 300),), before_end=lambda: held.go.wait(60)))
    terminal = start("--yolo")
    terminal.type("Write.")
    terminal.wait("Writing big.py, 301 lines")


def test_it_says_when_it_needs_the_user(start, project, model):
    project.config('notify = "desktop"\n')
    model.will(write("a.txt", "x"))
    terminal = start()
    terminal.type("Write.")
    terminal.wait(ARMED)
    assert terminal.screen.title == f"needs you · {project.root.name} · Tenon"
    assert re.search(rb"\x1b\]9;Tenon: [^\a]*a.txt[^\a]*\a\a", terminal.raw)
    terminal.press(SHIFT_TAB + "1")  # It moves in the menu, and leaves the mode alone.
    terminal.wait("added", READY)
    assert " default " in terminal.text.splitlines()[-1] and "needs you" not in terminal.screen.title


def test_esc_returns_a_steering_message_and_its_image_to_the_prompt(start, project, model, held, tmp_path):
    project.write(tmp_path / "shot.png", png().data)
    project.write(tmp_path / "bin/wl-paste", f"#!/bin/sh\ncat {tmp_path}/shot.png\n").chmod(0o755)
    model.will(held.reply("Working on it."))
    terminal = start(env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "WAYLAND_DISPLAY": "none"})
    terminal.type("Begin.")
    terminal.wait("Working on it.")
    terminal.press(ctrl("v"))
    terminal.wait("[image 1]")
    terminal.type("like this")
    terminal.wait("steering: [image 1] like this")
    terminal.press(ESC)
    terminal.wait("Interrupted.", "> [image 1] like this", READY)
    assert len(model.requests) == 1 and terminal.text.count("like this") == 1
    terminal.press(ENTER)
    terminal.wait("attached clipboard image", "Done.")
    assert "data:image/png" in str(model.requests[-1])


def test_a_resume_shows_the_last_turns_as_they_were_and_what_still_waits(start, project, model, held):
    project.config('mode = "default"\n')
    project.write("a.txt", "alpha\n")
    model.will("One.", "Two.", write("b.txt", "x\n"), "Three.", held.reply("Four."))
    terminal = start("--yolo")
    for text, answer in ("first", "One."), ("second", "Two."), ("third @a.txt ", "Three."), ("/undo", "Undid"):
        terminal.type(text.strip() + " now" * (text[0] != "/"))
        terminal.wait(answer, READY)
    terminal.type("!echo $((6*7)); exit 3")
    terminal.wait("· exit 3", READY)
    terminal.type("fourth")
    terminal.wait("Four.")
    terminal.type("still waiting")
    terminal.wait("steering: still waiting")
    leave(terminal)
    again = start("-c", env={"TENON_MODE": ""})
    again.wait("attached a.txt", "undone · ", "42", "· exit 3", "not sent: still waiting", "was in yolo mode")
    assert "first" not in again.text and len(model.requests) == 5
    again.press(UP)
    again.wait("> still waiting")


def test_a_long_turn_is_resumed_in_few_rows(start, project, model):
    model.will("\n\n".join(f"Paragraph {number}." for number in range(300)))
    assert project.tenon("run", "Talk.", *project.model_flags).returncode == 0
    terminal = start("-c")
    terminal.wait("earlier rows", "Paragraph 299.")
    assert len(terminal.text.splitlines()) < 100


def test_esc_esc_rewinds_and_gives_the_prompt_back(start, project, model):
    model.will(write("a.txt", "x"))
    terminal = start("--yolo")
    terminal.type("the wrong words")
    terminal.wait("added", READY)
    terminal.press(ESC * 2)
    for question in "before which prompt?", "What should go back?":
        terminal.wait(question, ARMED)
        terminal.press(ENTER)
    terminal.until(lambda: terminal.text.count("> the wrong words") == 2)
    assert project.read("a.txt") is None and len(model.requests) == 2


def test_vi_keys(start, project, model):
    project.config('keymap = "vi"\n')
    terminal = start()
    terminal.press("one two three" + ESC)
    terminal.wait(": one two three")
    terminal.press("0dw")
    terminal.wait(": two three")
    terminal.press(ENTER)
    terminal.wait("Done.")
    terminal.type("dd")
    terminal.until(lambda: len(model.requests) == 2)
    assert "one" not in model.requests[0]["messages"][-1]["content"]
    terminal.press("wrong" + ESC)
    terminal.wait(": wrong")
    terminal.press(ctrl("c") + "right")
    terminal.wait("> right")


def test_unknown_sequences_are_not_typed_and_a_dropped_screenshot_is_attached(start, project, model, tmp_path):
    shot = project.write(tmp_path / "Screenshot (2) at 1.05.09\u202fPM.png", png().data)
    terminal = start()
    for keys in "one", "\x1b[110;1:3u", "\x1b[I", "\x1bP>|xterm\x1b\\", "\x1bz", "two ":
        terminal.press(keys)
    terminal.press(pasted(re.sub(r"([ ()])", r"\\\1", str(shot)) + " "))
    terminal.wait('> onetwo @"')
    terminal.press(ENTER)
    terminal.wait("Done.")
    assert "data:image/png" in str(model.requests[-1])


def test_the_status_line_says_when_the_local_server_is_down(start):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        terminal = start("--model", "m", "--base-url", url, model=False, until="model server is down")
        assert b"ready" not in terminal.raw
        server.listen()
        terminal.wait(READY)


def test_the_status_line_names_the_model_that_the_router_chose(start, project, model):
    project.config('[router_tiers]\nsimple = "tiny"\n')
    terminal = start("--router")
    terminal.type("hello")
    terminal.wait("Done.", READY)
    assert "tiny (auto)" in terminal.text.splitlines()[-1] and model.requests[0]["model"] == "tiny"


def test_the_picker_comes_back_after_a_failed_first_connection(start, model, closed_url):
    terminal = start(model=False, until="Where should the model", env={"OLLAMA_HOST": closed_url})
    for url, outcome in (closed_url, "Cannot reach"), (model.url, "Which model?"):
        terminal.wait("Where should the model", ARMED)
        terminal.type("Another server")
        terminal.wait("base URL", ARMED)
        terminal.type(url)
        terminal.wait(outcome)


def test_a_subcommand_gives_a_hint_for_an_answer_that_is_no_choice(start, closed_url):
    terminal = start("connect", model=False, until="Another server", env={"OLLAMA_HOST": closed_url})
    terminal.press("maybe\r")
    terminal.wait("Answer with the number of a choice.")


def test_diff_usage_restore_and_help(start, project, model):
    project.commit()
    model.will([write("a.txt", "x\n"), write("b.txt", "y\n")], "One.", "Two.")
    terminal = start("--yolo", columns=80)
    steps = [("first", "One."), ("/checkpoint early", "saved"), ("second", "Two."), ("/usage", "model time")]
    for text, shown in [*steps, ("/diff", "Untracked"), ("/help", "/restore"), ("/restore", "which checkpoint?")]:
        terminal.type(text)
        terminal.wait(shown)
    assert re.search(r"1\. first +█{10} [\d,]+.*\n +2\. second +█+·+", terminal.text)
    assert re.search(r"2 files\n +untracked a.txt  \+1 -0\n +untracked b.txt", terminal.text)
    assert terminal.text.index("/undo") < terminal.text.index("History") < terminal.text.index("/checkpoint ", 900)


@pytest.mark.parametrize(
    ("config", "colour"),
    [('theme = "nord"', "88c0d0"), ('theme = "mine"\n[themes.mine]\nbase = "light"\naccent = "#123456"', "123456")],
)
def test_a_named_theme_and_the_users_own(start, project, config, colour):
    project.config(config)
    assert cell_at(row_with(start(), "Tenon"), "Tenon").fg == colour


def test_a_faulty_theme_is_named_and_the_usual_one_is_used(start, project):
    project.config('theme = "mine"\n[themes.mine]\naccent = "pink"')
    start().wait("'pink' is no colour")


def test_a_search_with_no_match_is_one_more_read(start, project, model):
    project.write("a.py", "x = 1\n")
    searches = [bash("grep zebra a.py"), bash("cat a.py | grep -c zebra")]
    model.will(call("read", path="a.py"), *searches, bash("cat a.py"), bash("cat gone; grep zebra a.py"), "Finished.")
    terminal = start("--yolo", columns=140)
    terminal.type("Look.")
    terminal.wait("Finished.", READY)
    assert "1 read, 3 commands" in terminal.text
    assert terminal.text.count("✗") == 1 and "✗ bash cat gone" in terminal.text


def test_a_stopped_reply_a_command_amid_it_and_a_rewind_read_the_same_after_a_restart(start, model, held):
    model.will(held.reply("Early words.\n\nMore")._replace(reasoning="A first thought."))
    terminal = start("--yolo")
    terminal.type("Think.")
    terminal.wait("More")
    terminal.type("/version")
    terminal.wait("Python")
    terminal.press(ESC)
    terminal.wait("Interrupted.", READY)
    terminal.type("Second.")
    terminal.wait("Done.", READY)
    terminal.type("/rewind 1")
    terminal.wait("returns to where you were", READY)
    leave(terminal)
    again = start("-c", until="returns to where you were")
    live = terminal.text[terminal.text.index("> Think.") : terminal.text.index("> Second.")]
    assert f"{live}> /rewind 1" in again.text and re.search(r"unchanged.* · [\d.]+ ?m?s", live)
