import random

import pytest

from tenon.core.messages import Assistant, Text, ToolResult
from tenon.core.model import Request, ToolSpec
from tenon.providers.dialect.rescue import rescue

TOOLS = [ToolSpec("read", "", {"properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}})]
JSON = '{"name": "read", "arguments": {"path": "12", "limit": 3}}'
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"
XML = "<function=read>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>3</parameter>\n</function>"


def calls(text, *history):
    reply = rescue(Assistant([Text(text)]), Request("", history, TOOLS))
    return reply.calls if reply else []


@pytest.mark.parametrize(
    "text", [JSON, TAGGED, f"I will look.\n{TAGGED}", XML, f"{XML}\n</tool_call>", f"[TOOL_CALLS][{JSON}]"]
)
def test_a_call_sent_as_text_is_recovered(text):
    assert [(call.name, call.args, call.fault) for call in calls(text)] == [("read", {"path": "12", "limit": 3}, None)]


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{TAGGED}\n```",
        f"```xml\n{TAGGED}",
        f"For example:\n{TAGGED}",
        f"> {TAGGED}",
        f"Write `{XML}` to read.",
        f"{TAGGED}\nThat is how a call is written.",
        TAGGED.replace("read", "unknown"),
        '{"name": "read", "description": "Reads", "parameters": {}}',
    ],
)
def test_a_quoted_call_is_never_run(text):
    assert calls(text) == []


def test_a_call_copied_from_a_file_is_never_run():
    assert calls(TAGGED, ToolResult("1", "read", f"Notes\n{TAGGED}\n")) == []


def test_a_call_that_was_cut_off_goes_back_to_the_model():
    assert "did not run" in calls(TAGGED[:45])[0].fault


def test_no_damaged_call_crashes_or_runs_another_tool():
    chance = random.Random(4)
    for _ in range(3000):
        text = chance.choice([JSON, TAGGED, XML]) * chance.randint(1, 2)
        at = chance.randrange(len(text))
        damaged = text[:at] + chance.choice(["", '"', "[", "{", "null", "<"]) + text[at + chance.randrange(9) :]
        assert all(call.name == "read" and isinstance(call.args, dict) for call in calls(damaged))


async def test_a_recovered_call_runs(project):
    call = '<tool_call>{"name": "write", "arguments": {"path": "a.txt", "content": "hi"}}</tool_call>'
    result = await project.turn(call, "Written.")
    assert (project.read("a.txt"), result.text) == ("hi", "Written.")
