"""How quick `tenon web` is with many conversations. Run as `python -m benchmarks.dashboard`.

The conversations are made up, and written straight to a scratch database. Each figure is a whole HTTP request.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tenon.store.database import Database
from tests.support.project import Project
from tests.support.scripted import ScriptedModel
from tests.support.web import Web, invent_conversations


def report(name: str, work: Callable[[], object], runs: int) -> None:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    print(f"{name:<44}{statistics.median(times) * 1000:>10,.0f}", flush=True)


def measure(web: Web, count: int, runs: int) -> None:
    def index() -> None:
        while web.call("GET", "/sessions?q=lock")["indexing"]:
            pass

    def export() -> None:
        assert web.request("POST", "/api/export", {"matching": {}}).status == 200

    first = web.call("GET", "/sessions")
    assert first["total"] == count
    print(f"{'':<44}{'median ms':>10}")
    report("the first search, which builds the index", index, 1)
    for name, path in {
        "the first page": "/sessions",
        "the last page": f"/sessions?offset={max(count - 50, 0)}",
        "search for a rare word": f"/sessions?q=case{count - 1}",
        "search for a word in every conversation": "/sessions?q=network",
        "folders and projects": "/folders",
        "open a conversation": f"/sessions/{first['sessions'][0]['id']}/events",
        "charts of 30 days": "/spending?days=30",
    }.items():
        report(name, lambda path=path: web.call("GET", path), runs)
    report("move all to a folder", lambda: web.call("PATCH", "/sessions", {"matching": {}, "folder": "All"}), 1)
    report("export all as Markdown", export, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=3, help="in each conversation")
    parser.add_argument("--days", type=int, default=365, help="over which they are spread")
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project").resolve(), Path(scratch, "home"), ScriptedModel())
        project.root.mkdir()
        os.environ["TENON_HOME"] = str(project.home)
        with closing(Database(project.home / "tenon.db")) as db:
            invent_conversations(db, [project.root], given.conversations, turns=given.turns, days=given.days)
        print(f"{given.conversations:,} conversations of {given.turns} turns, over {given.days} days")
        with closing(project):
            measure(Web(project), given.conversations, given.runs)


if __name__ == "__main__":
    main()
