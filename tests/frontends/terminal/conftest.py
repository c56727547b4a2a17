import threading

import pytest

from tests.support.scripted import Reply
from tests.support.terminal import READY, Terminal


@pytest.fixture
def start(project):
    """Starts the real program in a pseudo-terminal, and waits for `until`."""
    terminals = []

    def start(*args, until=READY, model=True, **options):
        terminals.append(terminal := Terminal(project.root, *(project.model_flags if model else ()), *args, **options))
        terminal.wait(until)
        return terminal

    yield start
    for terminal in terminals:
        terminal.close()


class Held:
    """A reply that streams its first words, and then waits to be let go."""

    def __init__(self):
        self.go = threading.Event()

    def reply(self, first, *calls):
        def pieces():
            yield first
            self.go.wait(60)

        return Reply(pieces(), calls)


@pytest.fixture
def held():
    yield (held := Held())
    held.go.set()
