import pytest
from playwright.sync_api import sync_playwright

from tenon.store.database import Database
from tests.support.web import CHROMIUM, Web


@pytest.fixture
def web(project):
    server = Web(project)
    yield server
    assert server.end() == 130


@pytest.fixture
def db(project):
    db = Database(project.home / "tenon.db")
    yield db
    db.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**CHROMIUM)


@pytest.fixture
def page(browser, web):
    """It fails the test on any exception, on any breach of the content policy, and on any request to elsewhere."""
    faults = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        context.on("request", lambda request: web.origin in request.url or faults.append(request.url))
        page = context.new_page()
        page.goto(web.url)
        yield page
    assert not faults
