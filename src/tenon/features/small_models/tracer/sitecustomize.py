"""Loaded into the project's own Python, to record the lines that each test runs. It must work on any Python 3.8.

Each process appends one line of JSON for each test to the file that TENON_TRACE_FILE names.
"""

from __future__ import annotations

import atexit
import importlib
import json
import opcode
import os
import sys
import unittest
from types import FrameType
from typing import Any

FOLLOWED_CALLS = 8
"""Of one function, for one line of a test. Later calls are passed over, which keeps a hot loop quick."""
FOLLOWED_LINES = 300
"""Of one call."""
WATCHED_CALLS = 20_000
"""Of one test. The rest of a heavier one runs unwatched, at its usual speed."""


class Tracer:
    def __init__(self, root: str, target: str) -> None:
        self.root = os.path.join(root, "")
        self.target = target
        self.paths: dict[str, str] = {}
        self.test: FrameType | None = None
        self.outside: dict[str, set[int]] = {}
        """The lines that ran outside any test, while one runs."""
        self.begin()

    def begin(self) -> None:
        self.calls: dict[object, int] = {}
        self.lines: dict[str, set[int]] = {}
        self.raised = False
        self.calls_left = WATCHED_CALLS

    def end(self, name: str) -> None:
        lines = {path: sorted(numbers) for path, numbers in self.lines.items()}
        with open(self.target, "a", encoding="utf-8") as file:
            file.write(json.dumps({"name": name, "raised": self.raised, "lines": lines}) + "\n")
        self.begin()

    def path_of(self, filename: str) -> str:
        real = os.path.realpath(filename)
        is_ours = real.startswith(self.root) and "site-packages" not in real and not filename.startswith("<")
        self.paths[filename] = real[len(self.root) :] if is_ours else ""
        return self.paths[filename]

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        self.calls_left -= 1
        if self.calls_left < 0 and self.test:
            sys.settrace(None)
            return None
        code = frame.f_code
        path = self.paths.get(code.co_filename)
        if path is None:
            path = self.path_of(code.co_filename)
        if not path:
            return None
        if self.test is None and code.co_name.startswith("test") and "test" in path:
            self.outside = self.lines
            self.begin()
            self.test = frame
            return self.in_test
        self.calls[code] = count = self.calls.get(code, 0) + 1
        if count > FOLLOWED_CALLS:
            return None
        return self.follower(self.lines.setdefault(path, set()))

    def follower(self, lines: set[int]) -> Any:
        left = FOLLOWED_LINES

        def on_line(frame: FrameType, _event: str, _argument: object) -> Any:
            nonlocal left
            left -= 1
            lines.add(frame.f_lineno or 0)
            if left < 0:
                frame.f_trace_lines = False
            return on_line

        return on_line

    def in_test(self, frame: FrameType, event: str, _argument: object) -> Any:
        if event == "line":
            self.calls = {}
        elif event == "return":  # An exception leaves a frame by this event too.
            self.raised = not opcode.opname[frame.f_code.co_code[frame.f_lasti]].startswith(("RETURN", "YIELD"))
            self.end_test()
        return self.in_test

    def end_test(self) -> None:
        if self.test:
            self.end(self.test.f_code.co_name)
            self.test = None
            self.lines = self.outside

    def resume(self) -> None:
        """The runner is between two tests."""
        if self.calls_left < 0 and self.test:
            self.end_test()
            sys.settrace(self.on_call)

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.putenv" and arguments[0] == b"PYTEST_CURRENT_TEST":
            self.resume()

    def install(self) -> None:
        start_test = unittest.TestResult.startTest

        def resume_and_start(result: unittest.TestResult, test: unittest.TestCase) -> None:
            self.resume()
            start_test(result, test)

        unittest.TestResult.startTest = resume_and_start  # type: ignore[method-assign, assignment]
        sys.addaudithook(self.on_audit)
        atexit.register(self.finish)
        sys.settrace(self.on_call)

    def finish(self) -> None:
        """What ran outside any test goes under the empty name."""
        sys.settrace(None)
        self.end_test()
        self.end("")


def _load_the_usual_module() -> None:
    """This one has taken its place."""
    ours = sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize":
    _load_the_usual_module()
    Tracer(os.environ["TENON_TRACE_ROOT"], os.environ["TENON_TRACE_FILE"]).install()
