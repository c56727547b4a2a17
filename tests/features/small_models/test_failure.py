"""What the model is shown of a failed check: its error, and the part of the test that led to it."""

import subprocess
import sys
import textwrap

import pytest

from tenon.features.small_models.excerpt import failing_statement
from tenon.features.small_models.failure import errors, read_failure


def errors_of(folder, test, command):
    (folder / "test_it.py").write_text(test)
    command = f"({sys.executable} -B -m {command}) 2>&1"
    output = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True).stdout
    return errors(read_failure(output, lambda path: path).output)


def test_of_chained_exceptions_the_last_of_the_first_failure_is_shown(tmp_path):
    first = "def test_a():\n    try:\n        {}['a']\n    except KeyError:\n        raise ValueError('last')\n"
    assert errors_of(tmp_path, f"{first}def test_b():\n    1 / 0\n", "pytest -q") == "ValueError: last"


def test_an_error_after_the_warnings_of_passing_tests_is_kept(tmp_path):
    test = "import warnings\ndef test_a():\n    warnings.warn('an error to come')\n"
    assert errors_of(tmp_path, test, "pytest -q && echo 'a.py:3: error: no'") == "a.py:3: error: no"


def test_what_a_test_logs_does_not_hide_its_error(tmp_path):
    body = "        logging.warning('got 3 rows')\n        self.assertEqual(1, 2)\n"
    test = f"import logging, unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n{body}"
    assert errors_of(tmp_path, test, "unittest -v") == "AssertionError: 1 != 2"


def test_a_go_message_counts_if_nothing_tells_more():
    logs = "    a_test.go:5: starting\n" * 2
    assert errors(f"{logs}    a_test.go:20: got 1, want 2\n") == "a_test.go:20: got 1, want 2"
    assert errors("--- FAIL: TestA\n    a_test.go:20: bad: 1\nFAIL\n") == "a_test.go:20: bad: 1"


@pytest.mark.parametrize(
    "body",
    [
        "x = 1\nif x > 5:\n    a()\nelse:\n    assert f(x) == 2 HERE",
        "try:\n    f()\nexcept E as e:\n    assert e.n == 1 HERE",
        "if x == 1:\n    y = 2\nelse:\n    y = 3\nassert f(y) HERE",
        "cart.checkout()\nexpected: int = 3\nassert cart.total == expected HERE",
        "with pytest.raises(ValueError):  # bad HERE\n    f(-1)",
        'if a {\n    x()\n} else {\n    t.Errorf("no") HERE\n}',
    ],
)
def test_a_failing_statement_comes_with_all_that_it_needs(body):
    text = f"other()\ndef test_it():\n{textwrap.indent(body, '    ')}\n    later()\n"
    row = text[: text.index("HERE")].count("\n")
    assert failing_statement(text, row) == body


def test_the_assertions_that_passed_are_left_out():
    text = "def test_it():\n    for n in all:\n        assert f(n)\n        assert g(n)\n        assert h(n)\n"
    assert failing_statement(text, 3) == "for n in all:\n    assert g(n)"
