import pytest
from msgspec import Struct

from tenon.core.errors import ToolError
from tenon.core.tools import Tool


class Item(Struct):
    old: str
    line: int | None = None


class Args(Struct):
    content: str
    items: list[Item] = []
    count: int = 1


TOOL = Tool("t", "A tool.", Args, None, None)


def test_the_schema_is_flat():
    item = {
        "type": "object",
        "properties": {"old": {"type": "string"}, "line": {"type": "integer"}},
        "required": ["old"],
    }
    assert TOOL.schema["properties"]["items"] == {"type": "array", "items": item}
    assert TOOL.signature == "t(content, items?, count?)"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"content": "x", "items": '[{"old": "a"}]'}, Args("x", [Item("a")])),
        ({"content": "x", "items": {"old": "a", "line": "3"}}, Args("x", [Item("a", 3)])),
        ({"content": {"a": 1}, "count": None}, Args('{\n  "a": 1\n}\n')),
        ({"content": "[1]"}, Args("[1]")),
    ],
)
def test_misquoted_arguments_are_read_as_the_schema_directs(given, meant):
    assert TOOL.parse(given) == meant


def test_a_wrong_call_gets_the_schema():
    with pytest.raises(ToolError, match=r'(?s)missing content.*"properties"'):
        TOOL.parse({})
