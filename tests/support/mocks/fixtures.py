import socket

import pytest

from tenon.providers import retry
from tests.support.mocks.server import KEY


@pytest.fixture
def serve(monkeypatch):
    """Starts a mock of the given class. Retries do not wait unless the server asks them to."""
    monkeypatch.setenv("MOCK_KEY", KEY)
    monkeypatch.setattr(retry, "FIRST_DELAY_SECONDS", 0)
    started = []

    def start(kind, **options):
        started.append(kind(**options))
        return started[-1]

    yield start
    for mock in started:
        mock.stop()


@pytest.fixture
def closed_url():
    """A loopback port that is ours, and where nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"
