"""The official SDKs are the oracle: their types accept our requests, and they read each mock's stream as we do."""

import collections.abc
import json
import types
import typing
from base64 import b64decode

import pytest
import typing_extensions

from tenon.core.messages import Reasoning, ToolResult
from tenon.core.model import Usage
from tests.support.mocks import Anthropic, Bedrock, Chat, Gemini, Responses
from tests.support.mocks.bedrock import ACCESS_KEY, SECRET_KEY
from tests.support.mocks.client import ask, model_at, png, user
from tests.support.mocks.server import KEY, Say

REPLY = Say("Looking at “both”.", [("read", {"path": "naïve.py"}), ("list", {})], "I should read them.")
HELLO = [{"role": "user", "content": "Hello"}]


def fits(value, kind):
    """Whether JSON has this type. Unlike pydantic with a TypedDict, it refuses an unknown key."""
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if hasattr(kind, "__value__"):
        return fits(value, kind.__value__)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, args[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, arg) for arg in args)
    if origin is typing.Literal:
        return value in args
    if typing_extensions.is_typeddict(kind):
        fields = typing_extensions.get_type_hints(kind, include_extras=True)
        required = {name for name, field in fields.items() if typing.get_origin(field) is typing.Required}
        if not (isinstance(value, dict) and required <= set(value) <= set(fields)):
            return False
        return all(fits(item, fields[name]) for name, item in value.items())
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, args[1]) for item in value.values())
    if origin and issubclass(origin, collections.abc.Iterable):
        return isinstance(value, list) and all(fits(item, args[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else origin or kind)


async def exercise(mock):
    """Send one request of each sort. Returns what we read from REPLY, which the mock is then set to give again."""
    mock.will(REPLY)
    model, prompt = model_at(mock), user("What is this?", png())
    parts = await ask(model, prompt, effort="high", conversation="talk")
    first, second = parts.reply.calls
    results = ToolResult(first.id, first.name, "ok", images=[png()]), ToolResult(second.id, second.name, "no", "error")
    history = prompt, parts.reply, *results
    answer = (await ask(model, *history, effort="high", max_output=5000)).reply
    await ask(model, *history, answer, user("Summarise."), allow_calls=False, effort="low")
    await ask(model, tools=(), system="")
    assert mock.refusals == []
    bodies = [request.body for request in mock.requests]
    mock.will(REPLY)
    thought = "".join(part.text for part in parts.reply.parts if isinstance(part, Reasoning))
    return bodies, (parts.reply.text, thought, parts.calls, parts.of(Usage)[0])


async def test_chat_completions(serve):
    from openai import OpenAI
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params

    mock = serve(Chat)
    bodies, ours = await exercise(mock)
    assert [body for body in bodies if not fits(body, Params)] == []
    assert not fits(bodies[0] | {"messages": [HELLO[0] | {"extra": 1}]}, Params)

    client = OpenAI(base_url=mock.url, api_key=KEY).chat.completions
    with client.stream(model=mock.model, messages=HELLO, stream_options={"include_usage": True}) as stream:
        final = stream.get_final_completion()
    message, usage = final.choices[0].message, final.usage
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in message.tool_calls]
    cached = usage.prompt_tokens_details.cached_tokens
    assert ours == (message.content, "", calls, Usage(usage.prompt_tokens - cached, cached, 0, usage.completion_tokens))


async def test_responses(serve):
    from openai import OpenAI
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params

    mock = serve(Responses)
    bodies, ours = await exercise(mock)
    assert [body for body in bodies if not fits(body, Params)] == []

    prompt = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]
    client = OpenAI(base_url=mock.url, api_key=KEY)
    with client.responses.stream(model=mock.model, input=prompt, store=False) as stream:
        final = stream.get_final_response()
    calls = [(item.name, json.loads(item.arguments)) for item in final.output if item.type == "function_call"]
    cached = final.usage.input_tokens_details.cached_tokens
    usage = Usage(final.usage.input_tokens - cached, cached, 0, final.usage.output_tokens)
    assert ours == (final.output_text, final.output[0].summary[0].text, calls, usage)


async def test_anthropic_messages(serve):
    import anthropic
    from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params

    mock = serve(Anthropic)
    bodies, ours = await exercise(mock)
    assert [body for body in bodies if not fits(body, Params)] == []

    prompt = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    client = anthropic.Anthropic(base_url=mock.url, api_key=KEY)
    with client.messages.stream(model=mock.model, messages=prompt, max_tokens=100) as stream:
        final = stream.get_final_message()
    thinking, text, *calls = final.content
    usage = Usage(final.usage.input_tokens, final.usage.cache_read_input_tokens, 0, final.usage.output_tokens)
    assert ours == (text.text, thinking.thinking, [(call.name, call.input) for call in calls], usage)
    assert bodies[1]["messages"][1]["content"][0]["signature"] == thinking.signature


async def test_gemini(serve):
    from google import genai

    mock = serve(Gemini)
    bodies, ours = await exercise(mock)
    for body in bodies:  # these models forbid unknown fields
        config = {name: value for name, value in body.items() if name not in ("contents", "generationConfig")}
        genai.types.GenerateContentConfig.model_validate_json(json.dumps(config | body.get("generationConfig", {})))
        for content in body["contents"]:
            genai.types.Content.model_validate_json(json.dumps(content))

    client = genai.Client(api_key=KEY, http_options={"base_url": mock.url})
    chunks = list(client.models.generate_content_stream(model=mock.model, contents="Hello"))
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    text, thought = ("".join(p.text or "" for p in parts if bool(p.thought) == wanted) for wanted in (False, True))
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    counts = chunks[-1].usage_metadata
    cached, output = counts.cached_content_token_count, counts.candidates_token_count + counts.thoughts_token_count
    assert ours == (text, thought, calls, Usage(counts.prompt_token_count - cached, cached, 0, output))


@pytest.mark.parametrize("model", [Bedrock.model, "us.anthropic.claude-opus-4-7"])
async def test_bedrock_converse(serve, model):
    from botocore.session import Session
    from botocore.validate import validate_parameters

    mock = serve(type("Bedrock", (Bedrock,), {"model": model}))
    bodies, ours = await exercise(mock)
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    client = Session().create_client("bedrock-runtime", "us-east-1", endpoint_url=mock.url, **keys)
    shape = client.meta.service_model.operation_model("ConverseStream").input_shape
    for body in bodies:
        decoded = json.loads(
            json.dumps(body), object_hook=lambda d: {"bytes": b64decode(d["bytes"])} if "bytes" in d else d
        )
        validate_parameters({"modelId": model, **decoded}, shape)

    events = list(
        client.converse_stream(modelId=model, messages=[{"role": "user", "content": [{"text": "Hi"}]}])["stream"]
    )
    deltas = [event["contentBlockDelta"] for event in events if "contentBlockDelta" in event]
    text = "".join(d["delta"].get("text", "") for d in deltas)
    thought = "".join(d["delta"].get("reasoningContent", {}).get("text", "") for d in deltas)
    calls = []
    for start in (event["contentBlockStart"] for event in events if "contentBlockStart" in event):
        pieces = [
            d["delta"]["toolUse"]["input"] for d in deltas if d["contentBlockIndex"] == start["contentBlockIndex"]
        ]
        calls.append((start["start"]["toolUse"]["name"], json.loads("".join(pieces))))
    counts = events[-1]["metadata"]["usage"]
    usage = Usage(counts["inputTokens"], counts["cacheReadInputTokens"], 0, counts["outputTokens"])
    assert ours == (text, thought, calls, usage)
