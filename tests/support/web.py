"""`tenon web` as a real process with a client for its routes, a browser to see it in, and conversations to list."""

import json
import random
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import urllib3

from tenon.core.messages import Assistant, Text, ToolResult, User
from tenon.core.model import Usage
from tenon.core.receipt import Receipt
from tenon.core.records import Spend, TurnEnd, TurnStart
from tenon.frontends import web
from tenon.store import conversations
from tenon.store.log import Log
from tests.support.project import wait_until

EXTENSION = Path(web.__file__).with_name("extension")
SEE_PANELS = "PW_CHROMIUM_ATTACH_TO_OTHER"
"""Playwright sees a side panel only if this variable is set when it starts."""
CHROMIUM = {
    "executable_path": shutil.which("chromium") or "/usr/bin/chromium",
    "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
}


@contextmanager
def side_panel(playwright, profile, address):
    """Chromium with the extension. Yields a tab at `address`, and the panel that a click on the icon opened."""
    arguments = [*CHROMIUM["args"], "--enable-unsafe-extension-debugging", "--window-size=1280,900"]
    with playwright.chromium.launch_persistent_context(
        profile, **CHROMIUM | {"args": arguments}, no_viewport=True, ignore_default_args=["--disable-extensions"]
    ) as context:
        control = context.browser.new_browser_cdp_session()
        id = control.send("Extensions.loadUnpacked", {"path": str(EXTENSION)})["id"]
        (tab,) = context.pages
        tab.goto(address)
        worker = context.service_workers[0] if context.service_workers else context.wait_for_event("serviceworker")
        wait_until(lambda: worker.evaluate("globalThis.chrome?.action?.onClicked.hasListeners()"))
        (target,) = control.send("Target.getTargets", {"filter": [{"type": "tab"}]})["targetInfos"]
        with context.expect_page() as opened:
            control.send("Extensions.triggerAction", {"id": id, "targetId": target["targetId"]})
        yield tab, opened.value


class Web:
    def __init__(self, project, *flags, port=0, model_flags=True):
        if model_flags:
            flags = *project.model_flags, *flags
        self.process = project.spawn("web", "--no-open", "--port", str(port), *flags)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.origin, _, self.token = self.url.partition("/#token=")
        self.port = int(self.origin.rpartition(":")[2])
        self._pool = urllib3.PoolManager(retries=False)

    def request(self, method, path, body=None, **headers):
        headers = {name: value for name, value in {"Authorization": f"Bearer {self.token}", **headers}.items() if value}
        body = body if body is None or isinstance(body, bytes) else json.dumps(body)
        return self._pool.request(method, self.origin + path, body=body, headers=headers)

    def call(self, method, path, body=None):
        response = self.request(method, f"/api{path}", body)
        assert response.status < 300, response.data
        return response.json()

    def refusal(self, method, path, body=None):
        response = self.request(method, f"/api{path}", body)
        assert 400 <= response.status < 500, response.data
        return response.json()["error"]

    def chat(self, **wanted):
        return Tab(self, self.call("POST", "/sessions", wanted)["id"])

    def end(self):
        self.process.terminate()
        assert "Traceback" not in self.process.stderr.read()
        return self.process.wait()


class Tab:
    """One follower of a conversation."""

    def __init__(self, web, id):
        self.web, self.id = web, id
        self.cursor, self.events, self._read = "", [], 0

    def send(self, type, **fields):
        self.web.call("POST", f"/sessions/{self.id}/commands", {"type": type, **fields})

    def poll(self):
        batch = self.web.call("GET", f"/sessions/{self.id}/events?after={self.cursor}")
        if batch["reset"]:
            self.events, self._read = [], 0
        self.id, self.cursor = batch["conversation"]["id"], batch["cursor"]
        self.events += batch["events"]
        return batch

    def until(self, type):
        while True:
            for self._read, event in enumerate(self.events[self._read :], self._read + 1):  # noqa: B020
                if event["type"] == type:
                    return event
            self.poll()

    def say(self, text):
        self.send("prompt", text=text)
        return self.until("result")


_TASKS = ("Fix the flaky", "Add retries to the", "Speed up the", "Write tests for the", "Explain the", "Simplify the")
_PARTS = (
    "invoice export",
    "login flow",
    "rate limiter",
    "search index",
    "webhook handler",
    "config loader",
    "job queue",
)
_PRICES = {"anthropic/claude-sonnet-4-6": 2e-6, "openai/gpt-5-mini": 3e-7, "ollama/qwen3": 0.0}


def invent_conversations(db, roots, count, *, turns=1, days=30):
    """Made-up conversations, spread over the last `days`, each turn with a tool call and two requests."""
    chance = random.Random(0)
    with db.transaction():
        for number in range(count):
            log = Log(db, conversations.new(chance.choice(roots)))
            for _ in range(turns):
                part, (model, price) = chance.choice(_PARTS), chance.choice(list(_PRICES.items()))
                prompt = f"{chance.choice(_TASKS)} {part}"
                answer = f"The {part} held a lock while it waited for the network. That is mended, as case{number}."
                sizes = chance.randint(500, 9000), chance.randint(5000, 60000), 0, chance.randint(100, 2000)
                spend = Spend(model, "step", Usage(*sizes, cost_usd=sum(sizes) * price), 1.0)
                for entry in (
                    *(TurnStart(prompt), User([Text(prompt)]), spend, ToolResult("c1", "read", "a line\n" * 200)),
                    *(spend, Assistant([Text(answer)]), TurnEnd("done", Receipt("unchanged"))),
                ):
                    log.append(entry)
            log.release()
            when = time.time() - chance.uniform(0, days * 86400)
            db.run("UPDATE conversations SET created = ?1, updated = ?1 WHERE id = ?2", when, log.id)
            db.run("UPDATE entries SET time = ? WHERE conversation = ?", when, log.id)


def say(page, text):
    page.get_by_label("Prompt").fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
