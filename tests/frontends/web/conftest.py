import pytest

from tenon.store.database import Database
from tests.support.web import Web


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
