"""The text dialect in a real session: real files, searches and checks, and a scripted model."""

import sys

import pytest

from tenon.core.events import ToolStarted
from tenon.features.small_models.strategy import MAX_ROUNDS
from tenon.providers.local import open_local
from tenon.providers.settings import ModelSettings
from tests.support.scripted import Call, Failure, Reply

STUB = '''import math


def double(n):
    """Return twice n."""
    raise NotImplementedError


def other():
    return 1
'''
CHECK = "from calc import double\n\nassert double(2) == 4\nassert double(5) == 10\n"
VERIFY = f"{sys.executable} -B test_calc.py"


def code(text, language="python"):
    return f"Here it is:\n```{language}\n{text}\n```\nThat should do."


def doubles(expression):
    return code(f"def double(n):\n    return {expression}")


@pytest.fixture
def turn(project):
    return lambda prompt, *replies, **settings: project.turn(*replies, prompt=prompt, dialect="text", **settings)


async def test_a_stub_takes_one_tiny_request_without_its_placeholder(project, model, turn):
    project.write("src/calc.py", STUB)
    result = await turn("Implement double in calc.py.", code("def double(n):\n    return n * 2\n\nprint(double(3))"))
    assert project.read("src/calc.py") == STUB.replace("raise NotImplementedError", "return n * 2")
    assert (result.status, result.text) == ("done", "Changed `double` in src/calc.py.")
    [request] = model.requests
    assert "tools" not in request and len(model.seen) < 400
    assert "Return twice n." in model.seen and "NotImplementedError" not in model.seen


async def test_line_ends_and_a_bom_survive(project, turn):
    saved = "\ufeff" + STUB.replace("\n", "\r\n")
    project.write("calc.py", saved)
    await turn("Implement double in calc.py.", doubles("n * 2"))
    assert project.read("calc.py") == saved.replace("raise NotImplementedError", "return n * 2")


async def test_a_function_deep_in_a_long_file_is_shown_alone(project, model, turn):
    long = "".join(f"def filler_{n}():\n    return {n}\n\n\n" for n in range(1500)) + STUB
    project.write("calc.py", long)
    await turn("Implement double in calc.py.", doubles("n * 2"))
    assert project.read("calc.py") == long.replace("raise NotImplementedError", "return n * 2")
    assert len(model.seen) < 400


async def test_an_edit_needs_permission_like_any_other(project, turn):
    project.write("calc.py", STUB)
    result = await turn("Implement double in calc.py.", doubles("n * 2"), mode="default")
    assert (result.status, project.read("calc.py")) == ("blocked", STUB)


async def test_code_in_the_answer_to_a_question_is_only_shown(project, model, turn):
    project.write("calc.py", STUB)
    result = await turn("What should double in calc.py look like?", doubles("n * 2"))
    assert project.read("calc.py") == STUB
    assert "n * 2" in result.text and "def other" in model.seen


async def test_a_file_that_does_not_exist_is_made(project, turn):
    await turn("Create tools/hello.py that prints hello.", code("print('hello')"))
    assert project.read("tools/hello.py") == "print('hello')\n"


async def test_blocks_go_to_the_files_that_head_them(project, turn):
    project.write("a.py", "def one():\n    return 1\n")
    project.write("b.py", "def two():\n    return 2\n")
    reply = "b.py\n```python\ndef two():\n    return -2\n```\n**a.py**\n```python\ndef one():\n    return -1\n```"
    await turn("Make the results in a.py and b.py negative.", reply)
    assert (project.read("a.py"), project.read("b.py")) == (
        "def one():\n    return -1\n",
        "def two():\n    return -2\n",
    )


async def test_a_shell_block_is_neither_run_nor_saved(project, turn):
    project.write("a.py", "def one():\n    return 1\n")
    await turn("Make one in a.py return 3.", code("touch ran", "bash") + "\n" + code("def one():\n    return 3"))
    assert (project.read("a.py"), project.read("ran")) == ("def one():\n    return 3\n", None)


@pytest.mark.parametrize(
    "useless",
    [
        code("def double(n:\n    return"),
        code("def double(n):\n    pass"),
        "I would multiply it.",
        Reply(["```python\ndef double(n):\n    return n"], finish="length"),
    ],
)
async def test_an_unusable_answer_is_asked_for_again_in_other_words(project, model, turn, useless):
    project.write("calc.py", STUB)
    await turn("Implement double in calc.py.", useless, doubles("n * 2"))
    assert "return n * 2" in project.read("calc.py")
    assert model.requests[0]["messages"] != model.requests[1]["messages"]


async def test_it_gives_up_and_says_so(project, model, turn):
    project.write("calc.py", STUB)
    model.otherwise = "No idea."
    result = await turn("Implement double in calc.py.")
    assert result.text.startswith("No edit was made") and project.read("calc.py") == STUB
    assert len(model.requests) == 3


async def test_a_model_that_repeats_itself_is_cut_off(project, turn):
    project.write("calc.py", STUB)
    await turn("Implement double in calc.py.", Reply(["```python\n", *["x = 1\n" * 50] * 50]), doubles("n * 2"))
    assert "x = 1" not in project.read("calc.py") and "cut off" in project.notices


async def test_prose_that_goes_in_circles_is_cut_off(project, turn):
    project.write("calc.py", STUB)
    again = "However, the problem asks for twice the number, which this is not.\n\n"
    await turn("Implement double in calc.py.", Reply([again, again, doubles("n * 3")]), doubles("n * 2"))
    assert "n * 2" in project.read("calc.py") and "cut off" in project.notices


@pytest.mark.parametrize(("after", "counted"), [(["\n"], True), (["\n", "Or:\n", doubles("n * 3")], False)])
async def test_a_local_server_is_stopped_once_it_talks_on_after_its_code(project, turn, after, counted):
    project.write("calc.py", STUB)
    usage = {"prompt_tokens": 9000, "completion_tokens": 10}
    reply = Reply(["```python\ndef double(n):\n    return n * 2\n", "```", *after], usage=usage)
    result = await turn("Implement double in calc.py.", reply)
    assert "n * 2" in project.read("calc.py") and (result.usage.input == 9000) == counted


@pytest.mark.parametrize(
    "test",
    [
        "from calc import double as twice\n\nassert twice(2) == 4\n",
        "from calc import double\n\n\ndef holds(twice):\n    assert twice(2) == 4\n\n\nholds(double)\n",
    ],
)
async def test_tests_that_use_another_name_are_shown_with_the_real_one(project, model, turn, test):
    project.write("calc.py", STUB)
    project.write("test_calc.py", test)
    await turn("Implement double in calc.py so that test_calc.py passes.", doubles("n * 2"))
    assert "assert double(2) == 4" in model.seen and "twice(" not in model.seen


async def test_the_second_wording_shows_a_helper_where_the_file_has_it(project, model, turn):
    start = 'def half(n):\n    return n / 2\n\n\ndef double(n):\n    """The inverse of half."""\n'
    project.write("calc.py", f"{start}    raise NotImplementedError\n")
    await turn("Implement double in calc.py.", "No idea.", doubles("n * 2"))
    assert model.requests[1]["messages"][-1]["content"] == f"Complete this function:\n\n```python\n{start}```"


async def test_a_follow_up_is_about_the_file_last_changed(project, model):
    project.write("calc.py", STUB)
    model.will(doubles("n * 2"), doubles("n + n"))
    async with project.session(dialect="text") as session:
        await session.prompt("Implement double in calc.py.")
        await session.prompt("Now make it use addition.")
    assert project.read("calc.py") == STUB.replace("raise NotImplementedError", "return n + n")


async def test_a_server_that_refuses_tools_gets_the_text_dialect(project):
    project.write("calc.py", STUB)
    refusal = Failure(400, "scripted does not support tools")
    await project.turn(refusal, doubles("n * 2"), prompt="Implement double in calc.py.")
    assert "return n * 2" in project.read("calc.py") and "does not take tools" in project.notices


async def test_a_dialect_that_the_user_chose_is_kept(project):
    result = await project.turn(Failure(400, "scripted does not support tools"), dialect="native")
    assert result.status == "error"


async def test_a_failed_check_leads_to_a_fresh_attempt(project, model, turn):
    project.write("calc.py", STUB)
    project.write("test_calc.py", CHECK)
    result = await turn("Implement double in calc.py.", doubles("n * n"), doubles("n * 2"), verify=VERIFY)
    assert (result.status, result.receipt.verdict) == ("done", "verified")
    assert "n * n" not in model.seen


async def test_the_tests_are_never_edited_to_pass(project, model, turn):
    project.write("calc.py", "FACTOR = 3\n")
    project.write("test_calc.py", check := "import calc\n\nassert calc.FACTOR == 2\n")
    model.otherwise = "test_calc.py\n```python\nimport calc\n\nassert calc.FACTOR == 3\n```"
    await turn("Fix calc.py so that test_calc.py passes.", verify=VERIFY)
    assert (project.read("test_calc.py"), project.read("calc.py")) == (check, "FACTOR = 3\n")


async def test_a_bug_is_traced_from_the_failure_and_a_wrong_guess_is_taken_back(project, model):
    project.write("calc.py", caller := "from base import times\n\n\ndef double(n):\n    return times(n, 2)\n")
    project.write("base.py", "def times(a, b):\n    return a ** b\n")
    project.write("test_calc.py", CHECK)
    model.otherwise = lambda request: (
        code("def times(a, b):\n    return a * b") if len(model.requests) > 1 else doubles("times(n, 3)")
    )
    done = project.tenon(
        "run", "Fix the failing test.", *project.model_flags, "--dialect=text", "--allow-write", "--verify", VERIFY
    )
    assert done.returncode == 0, done.stderr
    assert "double(5) == 10" in str(model.requests[0])
    assert (project.read("calc.py"), project.read("base.py")) == (caller, "def times(a, b):\n    return a * b\n")


async def test_only_requests_that_were_made_are_charged_and_a_budget_repeats_none(project, model, turn):
    project.write("calc.py", STUB)
    project.config("[models.scripted]\ninput_price = 1\noutput_price = 1\n")
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    replies = (Reply([text], usage=usage) for text in ("No idea.", doubles("n * 2")))
    result = await turn("Implement double in calc.py.", *replies, budget=1)
    assert (result.usage.input, result.usage.output) == (200, 20)
    assert model.requests[0]["messages"] != model.requests[1]["messages"]


async def test_a_verify_command_from_config_runs_first_too(project, turn):
    project.config(f'verify = "{VERIFY}"')
    project.write("calc.py", "def double(n):\n    return n * n\n")
    project.write("test_calc.py", CHECK)
    result = await turn("Fix the failing test.", doubles("n * 2"))
    assert result.receipt.verdict == "verified"


async def test_a_helper_that_the_answer_repairs_goes_to_its_own_file(project, turn):
    project.write("calc.py", caller := "from base import times\n\n\ndef double(n):\n    return times(n, 2)\n")
    project.write("base.py", "def times(a, b):\n    return a ** b\n")
    project.write("test_calc.py", CHECK)
    answer = code("def times(a, b):\n    return a * b\n\ndef double(n):\n    return times(n, 2)")
    result = await turn("Fix the failing test.", answer, verify=VERIFY)
    assert (result.receipt.verdict, project.read("calc.py")) == ("verified", caller)


async def test_one_stray_space_does_not_spoil_an_answer(project, turn):
    project.write("calc.py", STUB)
    await turn("Implement double in calc.py.", code('def double(n):\n     """Return twice n."""\n    return n * 2'))
    assert project.read("calc.py") == STUB.replace("raise NotImplementedError", "return n * 2")


async def test_tests_give_examples_and_a_helper_is_repaired_before_its_caller(project, model, turn):
    project.write("calc.py", "def double(n):\n    pass\n\n\ndef quadruple(n):\n    pass\n")
    project.write(
        "test_calc.py",
        "import unittest\nfrom calc import *\n\nclass T(unittest.TestCase):\n"
        "    def test_a(self):\n        assert quadruple(1) == 4\n\n"
        "    def test_b(self):\n        assert double(3) == 6\n",
    )
    replies = doubles("n * n"), code("def quadruple(n):\n    return double(double(n))"), doubles("n * 2")
    result = await turn(
        "Implement double and quadruple in calc.py.", *replies, verify=f"{sys.executable} -B -m unittest"
    )
    assert (result.receipt.verdict, len(model.requests)) == ("verified", 3)
    assert "assert double(3) == 6" in str(model.requests[0])


async def test_code_that_was_there_is_not_blamed_for_new_code(project, model, turn):
    project.write("calc.py", STUB)
    project.write("test_calc.py", "from calc import double as twice, other\n\nassert twice(other()) == 2\n")
    result = await turn("Implement double in calc.py.", doubles("n * n"), doubles("n * 2"), verify=VERIFY)
    assert (result.receipt.verdict, len(model.requests)) == ("verified", 2)


MANY = "".join(f"def step_{n}(x):\n    return x + {n}\n\n\n" for n in range(6))
ROUTES = f"""{MANY}def route(kind, x):
    return globals()[f"step_{{kind}}"](x)
"""
ROUTE_TESTS = """import unittest
from calc import route


class Routes(unittest.TestCase):
    def test_heavy(self):
        for _ in range(30_000):
            self.assertEqual(route(0, 0), 0)

    def test_low(self):
        self.assertEqual([route(kind, 0) for kind in (1, 2, 3, 5)], [1, 2, 3, 5])

    def test_rest(self):
        self.assertEqual([route(kind, 0) for kind in (1, 2, 3, 4, 5)], [1, 2, 3, 40, 5])
"""


@pytest.mark.parametrize("runner", ["unittest", "pytest -q -p no:cacheprovider -p no:asyncio"])
@pytest.mark.parametrize("sandbox", [False, True])
async def test_the_suspect_is_what_only_the_failing_test_runs(project, model, turn, runner, sandbox):
    project.write("calc.py", ROUTES)
    project.write("calc.pyi", "def step_4(x: int) -> int: ...\ndef route(kind: int, x: int) -> int: ...\n")
    project.write("test_calc.py", ROUTE_TESTS)
    model.otherwise = lambda request: code("def step_4(x):\n    return x + 40" if "def step_4" in str(request) else "")
    result = await turn("Fix the failing test.", verify=f"{sys.executable} -B -m {runner}", sandbox=sandbox)
    assert result.receipt.verdict == "verified" and len(model.requests) <= 2
    assert [file.path for file in result.receipt.files] == ["calc.py"]


@pytest.mark.system
async def test_go_tells_what_ran_too(project, model, turn):
    steps = "".join(f"func step{n}() int {{\n\treturn {n}\n}}\n\n" for n in range(6))
    table = ", ".join(f"step{n}" for n in range(6))
    project.write("go.mod", "module example.test/calc\n\ngo 1.19\n")
    project.write("calc.go", f"package calc\n\n{steps}var steps = []func() int{{{table}}}\n")
    check = 'func Test{0}(t *testing.T) {{\n\tif steps[{0}]() != {1} {{\n\t\tt.Error("wrong")\n\t}}\n}}\n'
    project.write("calc_test.go", 'package calc\n\nimport "testing"\n\n' + check.format(1, 1) + check.format(4, 40))
    result = await turn("Fix the failing test.", code("func step4() int {\n\treturn 40\n}", "go"), verify="go test")
    assert (result.status, len(model.requests)) == ("done", 1)


@pytest.mark.parametrize("header", ["# Code generated by a tool. DO NOT EDIT.\n", "# @generated\n"])
async def test_generated_code_is_never_the_suspect(project, model, turn, header):
    project.write("base.py", f"{header}def times(a, b):\n    return a * b\n")
    project.write("calc.py", "from base import times\n\n\ndef double(n):\n    return times(n, 3)\n")
    project.write("test_calc.py", CHECK)
    model.otherwise = code("def times(a, b):\n    return a * 2")
    await turn("Fix the failing test.", verify=VERIFY)
    assert project.read("base.py").endswith("a * b\n")


async def test_when_nothing_works_the_files_are_as_they_were(project, model, turn):
    project.write("calc.py", saved := "\ufeffdef double(n):\r\n    return n * n\r\n")
    project.write("test_calc.py", CHECK)
    model.otherwise = lambda _: doubles(f"n * {len(model.requests) + 5}")
    result = await turn("Fix the failing test.", verify=VERIFY)
    assert (result.status, project.read("calc.py"), len(model.requests)) == ("failed", saved, MAX_ROUNDS)
    assert "`double` in calc.py" in result.text and "as they were" in result.text and not result.receipt.files


async def test_a_change_that_mends_some_tests_stays(project, model, turn):
    project.write("calc.py", "def double(n):\n    return n\n\n\ndef half(n):\n    return n\n")
    tests = "def test_a():\n    assert double(1) == 2\n\n\ndef test_b():\n    assert half(2) == 1\n"
    project.write("test_calc.py", f"from calc import *\n\n\n{tests}")
    half = code("def half(n):\n    return n // 2")
    model.otherwise = lambda request: doubles("n * 2") if "def double" in str(request) else half
    result = await turn("Fix the failing tests.", verify=f"{sys.executable} -B -m pytest -q -p no:asyncio")
    assert (result.status, len(model.requests)) == ("done", 2)


@pytest.mark.parametrize(
    ("test", "added"),
    [
        ("from calc import triple\n\nassert triple(2) == 6\n", "def triple(n):\n    return n * 3"),
        ("import calc\n\nassert calc.triple(2) == 6\n", "def triple(n):\n    return n * 3"),
        ("from calc import Box\n\nassert Box().triple(2) == 6\n", "def triple(self, n):\n    return n * 3"),
    ],
)
async def test_a_missing_function_is_added(project, model, turn, test, added):
    project.write("calc.py", "class Box:\n    def size(self):\n        return 1\n")
    project.write("test_calc.py", test)
    result = await turn("Make the test pass.", code(added), verify=VERIFY)
    assert result.status == "done" and "does not exist yet" in model.seen and "def size" in project.read("calc.py")


async def test_of_a_long_function_only_a_few_lines_are_asked_for(project, model, turn):
    padding = "".join(f"    a{n} = {n}\n" for n in range(40))
    source = f"def double(n):\n{padding}    b = n / 0\n    return b\n"
    project.write("calc.py", source)
    project.write("test_calc.py", CHECK)
    result = await turn("Fix the failing test.", code("a39 = 39\nb = n * 2\nreturn b"), verify=VERIFY)
    assert (result.status, project.read("calc.py")) == ("done", source.replace("n / 0", "n * 2"))


@pytest.mark.parametrize(("lines", "fits"), [(1, True), (400, False)])
async def test_rules_are_shown_if_they_fit_and_it_is_said_if_not(project, model, turn, lines, fits):
    project.write("AGENTS.md", "Never use addition.\n" * lines)
    project.write("calc.py", STUB)
    await turn("Implement double in calc.py.", doubles("n * 2"))
    assert ("Never use addition" in model.seen, "too long to show" in project.notices) == (fits, not fits)


async def test_a_file_that_may_not_be_read_is_not_searched(project, model, turn):
    project.config('[permissions]\ndeny = ["Read(base.py)"]')
    project.write("base.py", "def times(a, b):\n    return a ** b + 0 * 4471\n")
    project.write("calc.py", "from base import times\n\n\ndef double(n):\n    return times(n, 2)\n")
    project.write("test_calc.py", CHECK)
    model.otherwise = "No idea."
    await turn("Fix the failing test.", verify=VERIFY)
    assert model.requests and "4471" not in str(model.requests)


async def test_a_local_model_whose_calls_keep_failing_moves_to_text(project):
    project.write("calc.py", STUB)
    broken = Call("edit", "{not json")
    result = await project.turn(broken, broken, broken, doubles("n * 2"), prompt="Implement double in calc.py.")
    assert result.status == "done" and "n * 2" in project.read("calc.py") and "text dialect" in project.notices


@pytest.mark.system
def test_the_flags_reach_the_embedded_model(project):
    settings = ModelSettings(model="local", dialect="native", context_window=2000)
    info = open_local("local", settings, project.home).info
    assert (info.dialect, info.context_window) == ("native", 2000)


async def test_a_long_docstring_is_not_shown_and_is_kept(project, model, turn):
    source = 'def double(n):\n    """' + "A story.\n    " * 30 + '"""\n    return n * n\n'
    project.write("calc.py", source)
    project.write("test_calc.py", CHECK)
    await turn("Fix the failing test.", code('def double(n):\n    """Mine."""\n    return n * 2'), verify=VERIFY)
    assert "A story" not in model.seen and project.read("calc.py") == source.replace("n * n", "n * 2")


@pytest.mark.parametrize("path", ["calc.py", "test_calc.py"])
async def test_giving_up_spares_what_the_user_typed_meanwhile(project, model, turn, path):
    project.write("calc.py", source := "def double(n):\n    return n * n\n")
    project.write("test_calc.py", CHECK)

    def wrong(_request):
        if len(model.requests) == 2:
            project.write(path, project.read(path) + "\n\n\n# Mine\n")
        return doubles(f"n * {len(model.requests) + 5}")

    model.otherwise = wrong
    result = await turn("Fix the failing test.", verify=VERIFY)
    assert result.status == "failed" and "# Mine" in project.read(path)
    assert "someone else changed calc.py" in result.text if path == "calc.py" else project.read("calc.py") == source


async def test_edits_from_before_a_steering_message_are_put_back_too(project, model):
    project.write("calc.py", source := "def double(n):\n    return n * n\n")
    project.write("test_calc.py", CHECK)
    model.otherwise = lambda _: doubles(f"n * {len(model.requests) + 5}")
    async with project.session(dialect="text", verify=VERIFY) as session:

        def steer_at_the_first_edit(event):
            if isinstance(event, ToolStarted) and event.name == "edit" and len(model.requests) == 1:
                session.steer("Keep it short.")

        session.subscribe(steer_at_the_first_edit)
        result = await session.prompt("Fix the failing test.")
    assert "Keep it short." in model.seen
    assert (result.status, project.read("calc.py")) == ("failed", source)


async def test_a_missing_case_is_found_by_the_route_that_only_the_failing_test_takes(project, model, turn):
    tidy = (
        "def tidy(text):\n"
        + "".join(f"    text = text.replace('{mark}', '')\n" for mark in "!?;")
        + "    return text\n"
    )
    sign = "def sign(a, b):\n    n = 1\n    if a:\n        n = -1\n    if b:\n        n = -1\n    return n\n"
    project.write("calc.py", f"{tidy}\n\n{sign}\n\ndef show(a, b):\n    return tidy(str(sign(a, b)))\n")
    cases = {"a": "1, 0) == '-1'", "b": "0, 1) == '-1'", "c": "0, 0) == '1'", "d": "1, 1) == '1'"}
    tests = "".join(f"\n\ndef test_{name}():\n    assert show({rest}\n" for name, rest in cases.items())
    project.write("test_calc.py", f"from calc import show\n{tests}")
    repair = code("def sign(a, b):\n    return -1 if a != b else 1")
    result = await turn("Fix the failing test.", repair, verify=f"{sys.executable} -B -m pytest -q -p no:asyncio")
    assert (result.status, len(model.requests)) == ("done", 1)


WRONG = "def double(n):\n    return n + 2\n"
PARAMETRIZED = """import warnings

import pytest

from calc import double


@pytest.mark.parametrize("number", [2, 5])
def test_double(number):
    warnings.warn("an old way")
    result = double(number)

    assert result == number * 2
"""


async def test_the_model_is_shown_what_pytest_found_and_none_of_its_noise(project, model, turn):
    project.write("calc.py", WRONG)
    project.write("test_calc.py", PARAMETRIZED)
    await turn("Fix the failing test.", doubles("n * 2"), verify=f"{sys.executable} -B -m pytest -q")
    assert "result = double(number)\nassert result == number * 2\n```\n\nnumber = 5\nassert 7 == (5 * 2)" in model.seen
    assert "====" not in model.seen and "UserWarning" not in model.seen


async def test_a_failing_block_is_shown_whole(project, model, turn):
    project.write("calc.py", WRONG)
    test = "import pytest, calc\ndef test_none():\n    with pytest.raises(ValueError):\n        calc.double(-1)\n"
    project.write("test_calc.py", test)
    await turn("Fix the failing test.", doubles("int('x')"), verify=f"{sys.executable} -B -m pytest -q")
    assert "with pytest.raises(ValueError):\n    calc.double(-1)\n```\n\nFailed: DID NOT RAISE" in model.seen


async def test_a_namesake_in_another_class_is_no_helper(project, model, turn):
    source = (
        "class Box:\n    def size(self):\n        return 99\n\n\ndef double(n):\n    size = n\n    return size + 2\n"
    )
    project.write("calc.py", source)
    project.write("test_calc.py", CHECK)
    await turn("Fix the failing test.", doubles("n * 2"), verify=VERIFY)
    assert "size + 2" in model.seen and "99" not in model.seen


@pytest.mark.parametrize(
    ("prose", "requests"), [("It adds.", 1), (code("assert double(5) == 10"), 1), ("It is hard to say. " * 30, 2)]
)
async def test_after_the_old_code_the_new_must_come_soon(project, model, turn, prose, requests):
    project.write("calc.py", WRONG)
    project.write("test_calc.py", CHECK)
    quoting = Reply(f"{doubles('n + 2')}\n{prose}\n{doubles('n * 2')}".splitlines(keepends=True))
    result = await turn("Fix the failing test.", quoting, doubles("n * 2"), verify=VERIFY)
    assert (result.status, len(model.requests)) == ("done", requests)


async def test_starting_afresh_the_docstring_is_prose_and_stays_in_the_file(project, model, turn):
    project.write("calc.py", STUB)
    project.write("test_calc.py", CHECK)
    own_words = code('def double(n):\n    """Doubles."""\n    return n * 2')
    await turn("Implement double in calc.py.", doubles("1"), doubles("2"), own_words, verify=VERIFY)
    assert "`double`.\nReturn twice n.\n" in model.seen and '"""' not in model.seen
    assert project.read("calc.py") == STUB.replace("raise NotImplementedError", "return n * 2")


async def test_earlier_checks_and_a_test_that_only_warns_are_left_out(project, model, turn):
    project.write("calc.py", WRONG)
    warns = "def test_two():\n    warnings.warn('old'); assert double(2) == 4\n"
    checks = "    assert five == int(\n        5.0\n    )\n    # Now the call.\n    found = double(five)\n"
    fails = f"def test_five():\n    five = 5\n{checks}    assert found == 10\n"
    project.write("test_calc.py", f"import warnings\nfrom calc import double\n{warns}{fails}")
    await turn("Fix the failing test.", doubles("n * 2"), verify=f"{sys.executable} -B -m pytest -q")
    assert "```python\nfive = 5\nfound = double(five)\nassert found == 10\n```" in model.seen


async def test_a_check_is_shown_in_its_loop(project, model, turn):
    project.write("calc.py", WRONG)
    loop = "for n in (\n    2,\n    5,\n):\n    if n:\n        assert double(n) == n + n"
    project.write("test_calc.py", f"from calc import double\n{loop}\n")
    await turn("Fix the failing test.", doubles("n * 2"), verify=VERIFY)
    assert f"```python\n{loop}\n```" in model.seen


async def test_a_method_that_a_built_in_type_lacks_is_a_bug_and_no_missing_function(project, model, turn):
    project.write("calc.py", "def double(n):\n    return [n * 2]\n")
    project.write("test_calc.py", "from calc import double\nassert double(2).bit_length() == 3\n")
    result = await turn("Fix the failing test.", doubles("n * 2"), verify=VERIFY)
    assert result.status == "done" and "does not exist yet" not in model.seen


async def test_a_description_keeps_its_own_quotes(project, model, turn):
    project.write("calc.py", STUB.replace("twice n.", "twice 'n'"))
    project.write("test_calc.py", CHECK)
    await turn("Implement double in calc.py.", doubles("1"), doubles("2"), doubles("n * 2"), verify=VERIFY)
    assert "`double`.\nReturn twice 'n'\n" in model.seen
