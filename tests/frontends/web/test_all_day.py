"""What must still be there after a reload, in another tab or tomorrow, in a real Chromium."""

import re
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.mocks.client import png
from tests.support.scripted import Failure, Reply, bash, write
from tests.support.web import Web, invent_conversations, press, say

pytestmark = pytest.mark.system
expect.set_options(timeout=20_000)


@pytest.fixture
def busy(project):
    """The model's next reply goes on until this event is set."""
    go = threading.Event()
    project.model.will(Reply(["Working."], before_end=lambda: go.wait(60)))
    yield go
    go.set()


def attach(page, project, name, content):
    page.locator("input[type=file]").set_input_files(project.write(name, content))
    expect(page.locator(".attached .chip:not(.pulse)", has_text=name)).to_be_visible()


def test_a_conversation_reads_the_same_when_it_is_reopened(page, project):
    project.write("a.txt", "alpha\n")
    project.model.will(bash("echo beta > a.txt"), "Changed.", "Not run.")
    attach(page, project, "shot.png", png().data)
    say(page, "Change @a.txt please")
    page.get_by_label("A note for the model").fill("gently")
    page.get_by_role("button", name="Yes, once").click()
    press(page, "Undo")
    expect(page.get_by_label("Receipt")).to_contain_text("Undone")
    say(page, "!echo $((6*7)); exit 3")
    expect(page.get_by_label("Receipt")).to_have_count(2)
    shown = page.locator(".prompt, .call, .reply, .shown, .notice, .receipt .tag")
    live = shown.all_inner_texts()
    assert all(words in str(live) for words in ("shot.png", "gently", "beta", "42", "exit 3", "Undone"))
    assert "[exit 3]" not in str(live)

    press(page, "Close, so that a terminal can resume it")
    expect(page.get_by_text("You are reading")).to_be_visible()
    page.reload()
    expect(shown).to_have_text(live, use_inner_text=True)
    for name in "a.txt", "shot.png":
        press(page, name)
    expect(page.locator(".attachment pre")).to_contain_text("alpha")
    expect(page.get_by_alt_text("shot.png")).to_be_visible()
    press(page, "Continue")
    press(page, "Redo")
    expect(page.get_by_role("button", name="Undo", exact=True)).to_be_visible()
    assert project.read("a.txt") == "beta\n"


def test_every_tab_sees_a_waiting_message_and_esc_returns_it(page, project, busy):
    page.get_by_label("Prompt").fill("Begin.")
    page.get_by_label("Send").dblclick(delay=150)
    expect(page.locator(".reply")).to_have_text("Working.")
    attach(page, project, "why.txt", "Because.")
    say(page, "Steer this way.")
    say(page, "Never mind.")
    other = page.context.new_page()
    other.goto(page.url)
    other.locator(".waiting", has_text="Never mind.").get_by_role("button", name="Remove").click()
    page.bring_to_front()
    page.reload()
    expect(page.locator(".waiting p")).to_have_text("Steer this way.\nwhy.txt")
    page.get_by_role("link", name="Usage").focus()
    page.keyboard.press("Escape")
    expect(page.get_by_label("Prompt")).to_have_value("Steer this way.")
    expect(page.locator(".attached .chip")).to_have_text("why.txt")
    expect(page.locator(".prompt")).to_have_text(["Begin."])
    assert len(project.model.requests) == 1


def test_a_double_click_on_stop_does_not_send_the_message_that_returns(page, project, busy):
    say(page, "Begin.")
    expect(page.locator(".reply")).to_have_text("Working.")
    say(page, "Not yet.")
    expect(page.locator(".waiting")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_label("Prompt")).to_have_value("Not yet.")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_label("Send")).to_be_focused()
    expect(page.get_by_label("Prompt")).to_have_value("Not yet.")


def test_a_command_that_is_refused_during_or_after_a_turn_comes_back(page, project, busy):
    say(page, "Begin.")
    expect(page.locator(".reply")).to_have_text("Working.")
    say(page, "/mode nope")
    expect(page.locator(".notice.error")).to_contain_text("no mode")
    expect(page.get_by_label("Prompt")).to_have_value("/mode nope")
    say(page, "/bogus words")
    expect(page.locator(".waiting")).to_be_visible()
    busy.set()
    expect(page.get_by_label("Prompt")).to_have_value("/bogus words")


def test_a_restart_keeps_the_transcript_the_waiting_message_and_a_new_chats_draft(page, project, web):
    stopped = threading.Event()
    project.model.will("Hello. " * 500, "More. " * 500, "A summary.")
    project.model.will(Reply(["Working."], before_end=lambda: stopped.wait(60)))
    for words, outcome in ("Greet.", "Hello."), ("Go on.", "More."), ("/compact", "Context:"), ("/mode yolo", "Mode:"):
        say(page, words)
        expect(page.locator(".thread")).to_contain_text(outcome)
        expect(page.get_by_label("Send")).to_be_visible()
    say(page, "Begin.")
    expect(page.locator(".reply").last).to_have_text("Working.")
    attach(page, project, "why.txt", "Because.")
    say(page, "Then this.")
    expect(page.locator(".waiting")).to_be_visible()
    worked = page.url
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_text("What should change")).to_be_visible()
    attach(page, project, "plan.txt", "A plan.")
    page.get_by_label("Prompt").fill("Half written")
    unsent = page.url

    web.process.terminate()
    web.process.wait()
    stopped.set()
    project.config(f'model = "another"\nbase_url = "{project.model.url}"')
    again = Web(project, port=web.port, model_flags=False)
    page.evaluate("token => localStorage.setItem('token', token)", again.token)
    page.goto(unsent)
    page.reload()
    expect(page.get_by_text("Your draft is kept")).to_be_visible()
    page.locator("main").get_by_role("link", name="New chat").click()
    expect(page.get_by_label("Prompt")).to_have_value("Half written")
    expect(page.locator(".chip")).to_have_text("plan.txt")

    page.goto(worked)
    press(page, "Continue")
    expect(page.get_by_text("was in yolo mode")).to_be_visible()
    expect(page.get_by_label("Mode", exact=True)).to_have_value("default")
    expect(page.locator(".model")).to_have_text("scripted")
    expect(page.get_by_text("Context: summarised")).to_be_visible()
    expect(page.locator(".waiting small")).to_have_text("Not sent")
    press(page, "Edit")
    expect(page.get_by_label("Prompt")).to_have_value("Then this.")
    expect(page.locator(".chip")).to_have_text("why.txt")
    assert len(project.model.requests) == 4

    page.get_by_label("Send").click()
    expect(page.locator(".reply").last).to_have_text("Done.")
    with page.expect_download() as download:
        press(page, "Export")
    archive = zipfile.ZipFile(download.value.path())
    exported = archive.read(*archive.namelist()).decode()
    assert all(words in exported for words in ("Context: summarised", "attached why.txt", "Because."))
    page.get_by_role("link", name="Conversations").click()
    page.get_by_role("searchbox").fill("why")
    expect(page.locator(".excerpt")).to_have_text("Then this. why.txt")
    page.locator(".rows a").click()
    expect(page.locator(".hit + .prompt")).to_contain_text("Then this.")
    again.end()


def test_a_message_with_an_attachment_steers(page, project, busy):
    say(page, "Begin.")
    expect(page.locator(".reply")).to_have_text("Working.")
    attach(page, project, "why.txt", "Because.")
    say(page, "See this.")
    expect(page.locator(".waiting")).to_contain_text("next step")
    busy.set()
    expect(page.get_by_label("Receipt")).to_have_count(1)
    assert "Because." in project.model.seen


def test_a_draft_stays_with_its_conversation(page, project):
    attach(page, project, "why.txt", "Because.")
    say(page, "/bogus words")
    expect(page.locator(".notice.error")).to_contain_text("no command")
    expect(page.get_by_label("Prompt")).to_have_value("/bogus words")
    first = page.url
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_label("Prompt")).to_have_value("")
    expect(page.locator(".chip")).to_have_count(0)
    page.goto(first)
    page.reload()
    expect(page.get_by_label("Prompt")).to_have_value("/bogus words")
    expect(page.locator(".chip")).to_have_text("why.txt")


def test_no_asks_why_paths_complete_and_a_failure_can_be_retried(page, project):
    project.write("src/my cart.py", "total = 1\n")
    project.model.will(Failure(400, "hiccup"), write("a.txt", "x"))
    page.get_by_label("Prompt").fill("See @cart")
    expect(page.get_by_role("option", name="src/my cart.py")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_label("Prompt")).to_have_value('See @"src/my cart.py" ')
    page.keyboard.press("Enter")
    press(page, "Retry")
    page.get_by_role("button", name="No, and tell").click()
    expect(page.get_by_label("Why not?")).to_be_focused()
    page.keyboard.type("wrong file\n")
    expect(page.locator(".reply")).to_have_text("Done.")
    assert "total = 1" in project.model.seen and "wrong file" in project.model.seen


def test_a_search_hit_in_an_old_turn_can_be_read(page, project, db):
    assert project.tenon("run", "The running zebra", *project.model_flags).returncode == 0
    lines = "".join(f"filler {number}\n" for number in range(105))
    project.tenon("--pipe", "-c", input=lines)
    page.get_by_role("link", name="Conversations").click()
    for query in "z", "ru", "runn", "runni zeb", "th":
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".rows mark").first).to_have_text(query.split()[0], ignore_case=True)
    page.get_by_role("searchbox").fill(db.value("SELECT id FROM conversations WHERE title != ''"))
    expect(page.get_by_text("No conversation matches.")).to_be_visible()
    page.get_by_role("searchbox").fill("zebra")
    page.locator(".rows a").click()
    expect(page.locator(".prompt", has_text="zebra")).to_be_in_viewport()
    page.locator("nav .recent a").click()
    page.reload()
    expect(page.locator(".prompt")).to_have_count(100)
    press(page, "Show earlier turns")
    expect(page.locator(".prompt")).to_have_count(106)
    expect(page.get_by_text("filler 12", exact=True)).not_to_be_in_viewport()
    expect(page.get_by_text("filler 5", exact=True)).to_be_in_viewport()


def test_search_reads_any_script_and_leaves_out_an_answer_that_was_retried(page, project):
    project.model.will("A walrus.", "Новый javascript: " + "filler " * 60 + "我喜欢猫")
    say(page, "Begin.")
    press(page, "Retry")
    expect(page.locator(".reply")).to_contain_text("Новый")
    expect(page.get_by_label("Receipt")).to_have_count(1)
    page.get_by_role("link", name="Conversations").click()
    for query in "новый", "JavaScript", "猫":
        page.get_by_role("searchbox").fill(query)
        expect(page.locator(".rows mark")).to_have_text(query, ignore_case=True)
    page.get_by_role("searchbox").fill("walrus")
    expect(page.get_by_text("No conversation matches.")).to_be_visible()


def test_a_selection_survives_paging_and_a_stale_note_is_refused(page, project, web, db, tmp_path):
    invent_conversations(db, [tmp_path / "work/app", tmp_path / "home/app"], 55)
    page.get_by_role("link", name="Conversations").click()
    expect(page.get_by_label("All projects")).to_contain_text("work/app")
    expect(page.locator(".about", has_text="home/app").first).to_be_visible()
    page.get_by_label("Select this page").check()
    press(page, "Older")
    expect(page.get_by_text("50 selected")).to_be_visible()
    press(page, "Newer")
    press(page, "Select all 55")
    page.locator(".rows input").nth(49).uncheck()
    expect(page.get_by_text("54 selected")).to_be_visible()
    press(page, "Move")
    page.get_by_role("dialog").get_by_label("Folder").fill("Old")
    page.keyboard.press("Enter")
    expect(page.get_by_label("All folders")).to_contain_text("Old (54)")

    page.get_by_label("Folder and note").first.click()
    first = web.call("GET", "/sessions")["sessions"][0]["id"]
    web.call("PATCH", "/sessions", {"ids": [first], "note": "newer"})
    page.get_by_role("dialog").get_by_role("textbox", name="Note").fill("stale")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("changed meanwhile, to “newer”")
    press(page, "Cancel")

    web.call("DELETE", f"/sessions/{first}")
    totals = web.call("GET", "/spending?days=90")["by_model"]
    page.get_by_role("link", name="Usage").click()
    press(page, "90 days")
    expect(page.locator(".figures")).to_contain_text(f"{sum(total['output'] for total in totals):,}")
    given = sum(total[kind] for total in totals for kind in ("input", "cache_read", "cache_write"))
    expect(page.locator(".figures")).to_contain_text(f"Input tokens{given:,}")
    expect(page.get_by_text("Deleted conversations")).to_be_visible()


def test_memory_follows_the_open_conversation(page, project, web, db, tmp_path):
    other = tmp_path / "elsewhere"
    other.mkdir()
    invent_conversations(db, [other], 1)
    for text in "The deploy target is staging", "Tests need a database":
        project.tenon("memory", "add", text, "--cwd", str(other))
    page.reload()
    page.locator("nav .recent a").click()
    expect(page.get_by_text("You are reading")).to_be_visible()
    page.get_by_role("link", name="Memory").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Memory of elsewhere")
    page.get_by_role("searchbox").fill("dep sta")
    expect(page.locator(".fact")).to_have_text(["The deploy target is staging"])
    page.get_by_label("Edit", exact=True).click()
    project.tenon("memory", "add", "The deploy target is production", "--cwd", str(other))
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("has been replaced by")
    press(page, "Cancel")
    expect(page.locator(".replaced .fact")).to_have_text("The deploy target is staging")


def test_a_draft_outlasts_its_tab(page, project):
    attach(page, project, "why.txt", "Because.")
    page.get_by_label("Prompt").fill("Half written")
    address = page.url
    assert page.evaluate("localStorage.getItem('chat')") in address  # where the side panel opens
    page.close()
    again = page.context.new_page()
    again.goto(address)
    expect(again.get_by_label("Prompt")).to_have_value("Half written")
    expect(again.locator(".chip")).to_have_text("why.txt")


def test_a_command_amid_a_reply_and_a_rewind_keep_their_places(page, project):
    go = threading.Event()
    project.write("a.txt", "alpha\n")
    project.model.will(bash("grep zebra a.txt"), Reply(["Working."], before_end=lambda: go.wait(60)))
    say(page, "Begin.")
    expect(page.locator(".reply").last).to_have_text("Working.")
    say(page, "/version")
    expect(page.locator(".shown")).to_be_visible()
    go.set()
    in_order = re.compile(r"Working\..*/version.*Python.*Unchanged", re.DOTALL)
    expect(page.locator(".thread")).to_contain_text(in_order)
    page.reload()
    expect(page.locator(".thread")).to_contain_text(in_order)
    say(page, "Second.")
    expect(page.locator(".receipt")).to_have_count(2)
    say(page, "/rewind 1")  # The page is then drawn from the log.
    expect(page.locator(".thread")).to_contain_text(re.compile(r"/rewind 1.*back to before", re.DOTALL))
    expect(page.locator(".thread")).to_contain_text(in_order)
    expect(page.locator(".mark.error")).to_have_count(0)
