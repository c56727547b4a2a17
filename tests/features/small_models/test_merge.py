import ast
import random
from contextlib import suppress

import pytest

from tenon.core.text import fenced
from tenon.features.small_models.merge import Unusable, merge
from tenon.features.small_models.strategy import edits
from tenon.providers.dialect.fences import fences

MODULE = '''"""Shapes."""

import math

UNIT = 1


@cache
def area(radius: float) -> float:
    """The area of a circle."""
    return 0


class Box:
    def __init__(self, side):
        self.side = side

    def volume(self):
        return 0
'''


def merged(code, old=MODULE, path="shapes.py", **options):
    return merge(path, old, code, **{"whole": True, **options})


def test_a_function_keeps_the_decorator_types_and_docstring_that_the_answer_left_out():
    answer = "def area(radius):\n  return math.pi * radius**2\n\nprint(area(2))"
    assert merged(answer) == MODULE.replace("return 0", "return math.pi * radius**2", 1)


@pytest.mark.parametrize("copy", ['"""Twice."""', '"""Twice n.\n\n  >>> twice(2)\n  5\n  """'])
def test_filling_a_stub_keeps_its_docstring_but_a_written_function_may_get_another(copy):
    stub = 'def twice(n):\n    """Twice n.\n\n    >>> twice(2)\n    4\n    """\n    raise NotImplementedError\n'
    answer = f"def twice(n):\n  {copy}\n  return 2 * n"
    filled = merge("a.py", stub, answer, whole=True)
    assert filled == stub.replace("raise NotImplementedError", "return 2 * n")
    assert "    4\n" not in merge("a.py", filled, answer, whole=True)


def test_a_method_sent_without_its_class_goes_into_it():
    assert merged("def volume(self):\n    return 8").endswith("    def volume(self):\n        return 8\n")
    assert merged("def face(self):\n    return 4").endswith("return 0\n\n    def face(self):\n        return 4\n")


def test_helpers_and_the_imports_that_they_need_come_along():
    answer = "import os\nfrom operator import mul\n\ndef square(x):\n    return mul(x, x)\n\n"
    answer += "def area(radius):\n    return statistics.mean([square(radius)])"
    new = merged(answer)
    assert "import math\nfrom operator import mul\nimport statistics\n" in new and "import os" not in new
    assert new.index("def square") < new.index("@cache") and "class Box" in new


def test_a_body_that_is_left_out_is_kept():
    new = merged("class Box:\n    def __init__(self, side):\n        ...\n\n    def volume(self):\n        return 8")
    assert "self.side = side" in new and "return 8" in new


def test_a_function_that_the_model_never_saw_is_not_replaced():
    new = merged("def area(radius):\n    return 1\n\ndef volume(self):\n    return 2", unseen={"Box.volume"})
    assert "return 1" in new and "return 2" not in new


def test_a_function_goes_only_when_the_task_removes_it():
    old = "def a():\n    return 1\n\n\ndef b():\n    return 2\n"
    assert merged("def a():\n    return 1", old) == old
    assert merged("def a():\n    return 1", old, removable={"b"}) == "def a():\n    return 1\n"


@pytest.mark.parametrize(
    ("path", "old", "answer"),
    [
        ("a.py", MODULE, "def area(:\n    return"),
        ("a.py", MODULE, "print(area(1))"),
        ("a.txt", "line\n" * 40, "line\n"),
        ("a.rb", "a = 1\nb = 2\n", "a = 3\n# ... rest of the file"),
    ],
)
def test_an_answer_that_would_damage_the_file_is_refused(path, old, answer):
    with pytest.raises(Unusable):
        merged(answer, old, path)


@pytest.mark.parametrize(
    ("path", "old", "answer"),
    [
        (
            "a.js",
            "export function f(n) {\n  return 0;\n}\n\nexport const k = 1;\n",
            "function f(n) {\n    return n;\n}\nconsole.log(f(1));",
        ),
        (
            "a.ts",
            "class A {\n  f(n: number): number {\n    return 0;\n  }\n}\n",
            "f(n: number): number {\n  return n;\n}",
        ),
        (
            "a.go",
            "package a\n\nfunc F(n int) int {\n\treturn 0;\n}\n",
            'package main\n\nimport "fmt"\nfunc F(n int) int {\n  return n;\n}\nfunc main() {\n  fmt.Print(F(1))\n}',
        ),
        (
            "a.rs",
            "pub fn f(n: i32) -> i32 {\n    return 0;\n}\n",
            "fn f(n: i32) -> i32 {\n    return n;\n}\nfn main() {}",
        ),
        (
            "a.c",
            '#include "a.h"\n\nint f(int n) {\n    return 0;\n}\n',
            "int f(int n) {\n    return n;\n}\nint main() { return f(0); }",
        ),
        (
            "A.java",
            "class A {\n    static int f(int n) {\n        return 0;\n    }\n}\n",
            "static int f(int n) {\n    return n;\n}",
        ),
    ],
)
def test_other_languages_change_only_in_the_body(path, old, answer):
    assert merged(answer, old, path) == old.replace("return 0", "return n")


def test_no_scrambled_answer_crashes_or_loses_a_function():
    chance = random.Random(1)
    lines = [*MODULE.split("\n"), "```", "}", "\t", "é = '''", "# ... rest of the code", "def main():", "x = (", "\r"]
    used = 0
    for _ in range(600):
        start = chance.randrange(len(lines))
        picked = lines[start : start + chance.randint(1, 12)]
        picked.insert(chance.randint(0, len(picked)), chance.choice(lines))
        with suppress(Unusable):
            new = merged("\n".join(picked))
            used += 1
            names = {node.name for node in ast.walk(ast.parse(new)) if isinstance(node, ast.FunctionDef)}
            assert {"area", "__init__", "volume"} <= names, picked
    assert used > 50


def test_any_code_survives_its_fence():
    chance = random.Random(2)
    for _ in range(300):
        code = "".join(chance.choices(["```", "~~~", "`", "\n", " ", "a", "````py"], k=12)) + "end\n"
        assert [(block.code, block.closed) for block in fences(f"Text\n{fenced(code, 'py')}\nMore")] == [(code, True)]


def test_edits_turn_the_old_text_into_the_new():
    chance = random.Random(3)
    for _ in range(300):
        old, new = ("".join(chance.choices(["a\n", "b\n", "\n", "c\n"], k=chance.randint(1, 30))) for _ in range(2))
        text = old
        for edit in reversed(edits(old, new)):
            at = sum(map(len, old.splitlines(True)[: edit["line"] - 1]))
            assert edit["old"] and text.startswith(edit["old"], at)
            text = text[:at] + edit["new"] + text[at + len(edit["old"]) :]
        assert text == new
