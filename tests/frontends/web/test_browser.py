"""The page, in a real Chromium."""

import threading
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.scripted import Reply, bash, call, edit, use, write
from tests.support.web import invent_conversations, press, say

pytestmark = pytest.mark.system
expect.set_options(timeout=30_000)


def test_prompt_approval_edit_receipt_and_undo(page, project, web):
    project.write("a.py", "number = 1\n")
    project.model.will(call("read", path="a.py"), edit("a.py", "1", "2"), "It is **two**.")
    page.set_viewport_size({"width": 360, "height": 640})
    page.locator("input[type=file]").set_input_files(project.write("why.txt", "Two is better."))
    expect(page.locator(".chip:not(.pulse)")).to_have_text("why.txt")
    say(page, "Make it two.")
    expect(page.locator(".question .added")).to_contain_text("number = 2")
    assert web.token not in page.url and "Two is better." in project.model.seen

    page.keyboard.press("Enter")  # one that was meant for the prompt approves nothing
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Yes, once")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".reply strong")).to_have_text("two")
    expect(page.get_by_label("Receipt")).to_contain_text("a.py  +1 -1")
    expect(page.get_by_label("Prompt")).to_be_focused()
    assert project.read("a.py") == "number = 2\n"
    assert page.locator("html, .pane").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")

    press(page, "Undo")
    expect(page.get_by_label("Receipt")).to_contain_text("Undone")
    assert project.read("a.py") == "number = 1\n"


def test_a_plan_is_edited_and_its_edits_are_approved_with_one_key(page, project):
    project.model.will("## Plan\n1. Write a", [write("a.txt", "first\n"), write("b.txt", "second\n")])
    page.get_by_label("Mode", exact=True).select_option("plan")
    expect(page.get_by_text("Mode: plan")).to_be_visible()
    say(page, "Plan it.")
    press(page, "Edit the plan")
    page.locator(".question textarea").fill("1. Write a and b")
    press(page, "Answer")
    press(page, "Go ahead, asking before edits and commands")
    expect(page.locator(".todos")).to_have_text("Write a and b")
    expect(page.locator(".question .added")).to_have_count(2)
    page.wait_for_timeout(600)  # a key that comes sooner was meant for something else
    page.keyboard.press("1")
    expect(page.get_by_label("Receipt")).to_contain_text("b.txt")
    expect(page.get_by_label("Mode", exact=True)).to_have_value("default")


def test_a_reload_a_lost_connection_and_a_second_tab_during_streaming(page, project):
    words, more = ["one ", "two ", "three ", "four"], threading.Semaphore()
    project.model.will(Reply(word for word in words if more.acquire(timeout=60)))
    say(page, "Count.")
    expect(page.locator(".reply")).to_have_text("one")
    page.get_by_label("Prompt").fill("half written")
    page.reload()
    more.release()
    expect(page.locator(".reply")).to_have_text("one two")
    expect(page.get_by_label("Prompt")).to_have_value("half written")

    second = page.context.new_page()
    second.goto(page.url)
    page.route("**/events?*", lambda route: route.abort())
    more.release()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    more.release()
    expect(second.get_by_label("Receipt")).to_be_visible()
    page.unroute_all()
    for tab in page, second:
        expect(tab.get_by_label("Receipt")).to_have_count(1)
        expect(tab.locator(".prompt, .reply")).to_have_text(["Count.", "one two three four"])


def test_live_output_steering_stop_and_commands(page, project):
    project.model.will(bash("echo beg''un; until [ -e go ]; do sleep 0.05; done"), bash("echo ag''ain; sleep 60"))
    page.get_by_label("Mode", exact=True).select_option("yolo")
    expect(page.locator(".shown")).to_contain_text("Mode: yolo")
    say(page, "Build.")
    expect(page.locator(".output")).to_have_text("begun")
    say(page, "Use the other flag.")
    expect(page.locator(".prompt.waiting")).to_be_visible()
    project.write("go")
    expect(page.locator(".output")).to_have_text("again")
    expect(page.locator(".prompt.waiting")).to_have_count(0)
    assert "Use the other flag." in project.model.seen
    press(page, "Stop")
    expect(page.get_by_text("Stopped", exact=True)).to_be_visible()

    before = page.url
    say(page, "/clea")
    expect(page.get_by_label("Prompt")).to_have_value("/clear ")
    page.keyboard.press("Enter")
    expect(page.locator(".shown")).to_contain_text("New conversation")
    assert page.url != before and not page.locator(".call").count()


def test_markup_stays_text(page, project):
    tags = f"<img src='{project.model.url}/a.png' onerror='alert(1)'><script>alert(2)</script>"
    text = (
        f"{tags}\n\nInline {tags} & <b>bold</b>\n\n![a picture]({project.model.url}/b.png) [run](javascript:alert(3))"
        f" [here](/api/pairing) [docs](https://example.invalid/)\n\n"
        f"```html\n{tags}\n```\n\n- item\n  ```\n  {tags}\n  ```"
    )
    project.write("<i>.txt", tags)
    project.model.will(Reply([text], [call("read", path="<i>.txt"), use("todo", items=[{"text": tags}])]))
    say(page, tags)
    expect(page.get_by_label("Receipt")).to_be_visible()
    page.get_by_role("button", name="<i>.txt").click()
    expect(page.locator(".output")).to_contain_text(tags)
    thread = page.locator(".thread")
    assert thread.inner_text().count(tags) == 7 and "& <b>bold</b>" in thread.inner_text()
    assert not thread.locator("img, script, i, .reply b").count()
    links = thread.locator("a[href]").evaluate_all("all => all.map(a => a.href)")
    assert set(links) == {f"{project.model.url}/a.png", f"{project.model.url}/b.png", "https://example.invalid/"}
    assert thread.locator(".hljs-tag").count()


def test_the_dashboard(page, project, db):
    invent_conversations(db, [project.root], 60, days=5)
    page.get_by_role("link", name="Conversations").click()
    press(page, "Older")
    expect(page.locator(".rows li")).to_have_count(10)
    page.get_by_role("searchbox").fill("case42")
    expect(page.locator(".rows mark")).to_have_text("case42")
    press(page, "Folder and note")
    page.get_by_label("Folder", exact=True).fill("Keep")
    page.get_by_label("Note", exact=True).fill("<b>Ask</b> first")
    press(page, "Save")
    expect(page.locator(".rows .note")).to_have_text("<b>Ask</b> first")
    expect(page.get_by_label("All folders")).to_contain_text("Keep (1)")

    page.get_by_role("searchbox").fill("")
    expect(page.get_by_text("60 conversations")).to_be_visible()
    page.get_by_label("Select this page").check()
    press(page, "Select all 60")
    press(page, "Export")
    with page.expect_download() as download:
        press(page, "Download")
    assert len(zipfile.ZipFile(download.value.path()).namelist()) == 60

    page.get_by_label("All folders").select_option("Keep")
    expect(page.locator(".rows li")).to_have_count(1)
    page.locator(".rows a").click()
    press(page, "Continue")
    say(page, "Go on.")
    expect(page.locator(".reply").last).to_have_text("Done.")
    assert "case42" in project.model.seen

    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".figures")).to_contain_text("Requests121")
    expect(page.locator(".bars").first).to_contain_text("scriptedunknown")

    page.get_by_role("link", name="Memory").click()
    for button, text in ("Add a fact", "We deploy on Fridays"), ("Edit", "We deploy on Mondays"):
        press(page, button)
        page.locator("dialog textarea").fill(text)
        press(page, "Save")
        expect(page.locator("li:not(.replaced) .fact")).to_have_text(text)
    press(page.locator(".rows li").first, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_text("Nothing is remembered")).to_be_visible()
