import pytest

from tenon.features.small_models import request
from tenon.providers.facts import family_of


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("Fix the failing test", True),
        ("Could you add a flag to cli.py?", True),
        ("parse in cli.py should accept tabs", True),
        ("Why does it crash? Please fix it.", True),
        ("Explain cli.py", False),
        ("How would I fix cli.py?", False),
        ("Improve nothing yet: review cli.py without changing anything", False),
        ("hello", False),
    ],
)
def test_an_order_is_told_from_a_question(text, change):
    assert request.wants_change(text, names_files=bool(request.paths_in(text))) is change


def test_only_the_projects_files_are_taken_from_text():
    text = 'See ./src/a.py, `b.test.js:3` and Makefile. File "/usr/lib/python3/c.py", ../d.py, response.json(), v1.2'
    assert request.paths_in(text) == ["src/a.py", "b.test.js", "Makefile"]


def test_a_models_dialect_comes_from_its_family():
    small = ["HuggingFaceTB/SmolLM2-135M-Instruct", "qwen2.5-coder:1.5b", "llama3.2:1b"]
    capable = ["qwen3:8b", "Qwen3-30B-A3B", "gpt-4o-mini", "claude-sonnet-4-6", "mixtral-8x7b", "qwen2.5-7b-1m"]
    assert [name for name in small + capable if family_of("", name).dialect == "text"] == small
