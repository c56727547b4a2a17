"""Chat Completions as careless servers speak it."""

import asyncio
import itertools
import json
import random
import time

import pytest

from tenon.core.errors import ModelError
from tenon.core.messages import ToolResult
from tenon.core.model import Restart, Usage
from tenon.providers import retry
from tenon.providers.framing import ServerSentEvents
from tests.support.mocks import Chat
from tests.support.mocks.chat import USAGE, chunk
from tests.support.mocks.client import ask, model_at, user
from tests.support.mocks.server import Http, Say, sse

A, B = '{"path": "a"}', '{"path": "b"}'
READ_A, READ_B = ("read", {"path": "a"}), ("read", {"path": "b"})
END = chunk({}, "tool_calls"), sse("[DONE]")


def piece(index=None, id=None, name=None, arguments=None):
    function = {key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None}
    call = {key: value for key, value in {"index": index, "id": id}.items() if value is not None}
    return chunk({"tool_calls": [call | {"function": function}]})


@pytest.fixture
def mock(serve):
    return serve(Chat)


async def read(mock, *events, **config):
    mock.will(Http(200, events))
    return await ask(model_at(mock, **config))


CALLS = {
    "no index": ([piece(None, "1", "read", A), piece(None, "2", "read", B)], [READ_A, READ_B]),
    "neither index nor id": ([piece(None, None, "read", A), piece(None, None, "read", B)], [READ_A, READ_B]),
    "always index 0": ([piece(0, "1", "read", A), piece(0, "2", "read", B)], [READ_A, READ_B]),
    "always index 0, in pieces": (
        [piece(0, "1", "read", ""), piece(0, arguments=A), piece(0, "2", "read", ""), piece(0, arguments=B)],
        [READ_A, READ_B],
    ),
    "the id changes": ([piece(0, "1", "read", ""), piece(0, "2", None, A[:5]), piece(0, "3", None, A[5:])], [READ_A]),
    "id and name repeat": ([piece(0, "1", "read", part) for part in (A[:4], A[4:9], A[9:])], [READ_A]),
    "id and name repeat before a nested object": (
        [piece(0, "1", "read", part) for part in ('{"path":', '{"a":1}', "}")],
        [("read", {"path": {"a": 1}})],
    ),
    "the whole call repeats": ([piece(0, "1", "read", A)] * 2, [READ_A]),
    "id, then name, then arguments": ([piece(0, "1"), piece(0, name="read"), piece(0, arguments=A)], [READ_A]),
    "the name comes in pieces": ([piece(0, "1", "re"), piece(0, name="ad"), piece(0, arguments=A)], [READ_A]),
    "no id": ([piece(0, "", "read", A), piece(1, None, "read", B)], [READ_A, READ_B]),
    "one id for all": ([piece(0, "1", "read", A), piece(1, "1", "read", B)], [READ_A, READ_B]),
    "interleaved": (
        [
            piece(0, "1", "read", A[:5]),
            piece(1, "2", "read", B[:5]),
            piece(0, arguments=A[5:]),
            piece(1, arguments=B[5:]),
        ],
        [READ_A, READ_B],
    ),
    "arguments as an object": ([piece(0, "1", "read", {"path": "a"})], [READ_A]),
    "arguments encoded twice": ([piece(0, "1", "read", json.dumps(A))], [READ_A]),
    "a placeholder first": ([piece(0, "1", "read", "{}"), piece(0, arguments=A)], [READ_A]),
    "empty arguments": ([piece(0, "1", "list", ""), piece(1, "2", "list", "null")], [("list", {})] * 2),
}


@pytest.mark.parametrize("case", CALLS)
async def test_calls_are_put_together(mock, case):
    events, expected = CALLS[case]
    parts = await read(mock, *events, *END)
    assert parts.calls == expected
    assert len({call.id for call in parts.reply.calls if call.id and not call.fault}) == len(expected)


async def test_the_calls_decide_and_not_the_finish_reason(mock):
    assert (await read(mock, piece(0, "1", "read", A), chunk({}, "stop"))).calls == [READ_A]
    assert (await read(mock, chunk({"content": "Hi"}), *END)).calls == []


@pytest.mark.parametrize("ending", [[chunk({}, "stop"), chunk(usage=USAGE)], [chunk(usage=USAGE)], [sse("[DONE]")]])
async def test_any_sign_of_completion_will_do(mock, ending):
    parts = await read(mock, chunk({"content": "Hi"}), *ending)
    assert (parts.reply.text, len(mock.requests)) == ("Hi", 1)
    assert bool(parts.of(Usage)) == (b"usage" in ending[-1])


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [sse({"error": {"message": "boom"}})],
        [b'data: {"choices": [{"del'],
    ],
)
async def test_a_reply_with_no_sign_of_completion_is_asked_for_again(mock, ending):
    parts = await read(mock, chunk({"content": "Ha"}), *ending)
    assert (parts.reply.text, len(parts.of(Restart))) == ("Done.", 1)


async def test_an_infinite_token_count_is_a_plain_error(mock):
    with pytest.raises(ModelError, match="did not answer in the `chat` format"):
        await read(mock, chunk({"content": "Ha"}), b'data: {"choices": [], "usage": {"total_tokens": Infinity}}\n\n')


async def test_a_lasting_error_inside_the_stream_is_not_retried(mock):
    with pytest.raises(ModelError, match="no credit"):
        await read(mock, chunk({"content": "Ha"}), sse({"error": {"message": "Insufficient credits", "code": 402}}))
    assert len(mock.requests) == 1


async def test_keep_alives_do_not_hold_a_dead_stream_open(mock, monkeypatch):
    def stalling():
        yield chunk({"content": "Ha"})
        for keep_alive in itertools.cycle([b": ping\n\n", chunk({}), chunk({"content": ""})]):
            time.sleep(0.02)
            yield keep_alive

    monkeypatch.setattr(retry, "MAX_RETRIES_COSTLY", 0)
    mock.will(Http(200, stalling()))
    with pytest.raises(ModelError, match=r"sent nothing for 0\.3 seconds"):
        await ask(model_at(mock, stall_timeout=0.3))
    assert await asyncio.to_thread(mock.dropped.wait, 30)


async def test_unicode_line_separators_and_split_surrogates_stay_text(mock):
    halves = [b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % half for half in (rb"\ud83d", rb"\ude00")]
    parts = await read(mock, chunk({"content": "a\u2028b\u2029c\u0085d"}), *halves, *END)
    assert parts.reply.text == "a\u2028b\u2029c\u0085d😀"


@pytest.mark.parametrize("finish", ["tool_calls", "length"])
@pytest.mark.parametrize("arguments", ['{"path": "a", "content": "half of a fi', '{"path": "a"', '{"path": "a", '])
async def test_a_cut_call_is_never_completed_or_sent_back(mock, arguments, finish):
    reply = (await read(mock, piece(0, "1", "write", arguments), chunk({}, finish))).reply
    (call,) = reply.calls
    assert (call.args, "smaller call" in call.fault) == ({}, True)
    await ask(model_at(mock), user("Go"), reply, ToolResult(call.id, call.name, call.fault, "error"))
    assert mock.refusals == []


async def test_a_call_sent_as_text_is_run(mock):
    mock.will(Say('<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>'))
    assert (await ask(model_at(mock))).calls == [READ_A]


async def test_arguments_are_coerced_only_as_the_schema_directs(project, mock):
    project.write("a.txt", "old\n")
    edits = json.dumps([{"old": "old", "new": "new"}])
    mock.key = None
    mock.will(Say(calls=[("read", {"path": "a.txt"})]))
    mock.will(
        Say(calls=[("edit", {"path": "a.txt", "edits": edits}), ("write", {"path": "b.json", "content": {"a": 1}})])
    )
    await project.turn(model=mock.model, base_url=mock.url)
    assert (project.read("a.txt"), json.loads(project.read("b.json"))) == ("new\n", {"a": 1})


async def test_a_server_that_ignores_stream_is_understood(mock):
    message = {"content": "Hi", "tool_calls": [{"id": "1", "function": {"name": "read", "arguments": A}}]}
    parts = await read(mock, json.dumps({"choices": [{"message": message}], "usage": USAGE}, indent=1).encode())
    assert (parts.reply.text, parts.calls, len(parts.of(Usage))) == ("Hi", [READ_A], 1)


async def test_a_field_that_the_server_refuses_is_left_out(mock):
    mock.will(mock.error(400, "Unknown field stream_options"), mock.error(400, "Use max_completion_tokens instead"))
    await ask(model_at(mock, f"vllm/{mock.model}"), max_output=50)
    assert ("stream_options" in mock.body, mock.body["max_completion_tokens"]) == (False, 50)


async def test_openrouters_reasoning_blocks_go_back_whole_and_its_cost_is_read(mock):
    block = {"type": "reasoning.text", "index": 0}
    events = [
        chunk({"reasoning_details": [block | more]}) for more in ({"text": "a"}, {"text": "b"}, {"signature": "s"})
    ]
    usage = USAGE | {"cost": 0.25, "prompt_tokens_details": {"cached_tokens": 500, "cache_write_tokens": 400}}
    parts = await read(
        mock, b": OPENROUTER PROCESSING\n\n", *events, chunk({"content": "Hi"}, "stop"), chunk(usage=usage)
    )
    assert parts.of(Usage) == [Usage(100, 500, 400, 40, 0.25)]
    mock.reply_fields += ("reasoning_details",)
    await ask(model_at(mock), user("Go"), parts.reply, user("More"))
    assert mock.body["messages"][2]["reasoning_details"] == [block | {"text": "ab", "signature": "s"}]


def test_events_are_the_same_however_lines_end_and_chunks_fall():
    rng = random.Random(0)
    for _ in range(300):
        events = [{"text": rng.choice(["é😀", "a\u2028b", "data: x\n\n", ""])} for _ in range(rng.randrange(1, 5))]
        end, gap = rng.choice(["\n", "\r\n", "\r"]), rng.choice(["", " "])
        between = rng.choice([end * 2, end, f"{end * 2}: ping{end * 2}", f"{end * 2}event: x{end}"])
        lines = (f"data:{gap}{json.dumps(event, ensure_ascii=False)}" for event in events)
        data = (rng.choice(["", "\ufeff"]) + between.join(lines) + rng.choice(["", end * 2])).encode()
        cuts = sorted({0, len(data), *rng.sample(range(len(data)), 6)})
        chunks, framing = [data[a:b] for a, b in itertools.pairwise(cuts)], ServerSentEvents()
        assert [event for piece in (*chunks, b"") for event in framing.feed(piece)] == events
