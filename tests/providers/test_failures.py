"""Each failure has a kind and a next step, and only those that may pass are retried."""

import asyncio
import json
from email.utils import formatdate

import pytest

from tenon.core.errors import ModelError
from tenon.core.events import Progress
from tenon.core.model import Waiting
from tenon.providers import retry
from tenon.providers.endpoint import locate
from tenon.providers.failures import from_response
from tests.support.mocks import Anthropic, Chat
from tests.support.mocks.client import ask, model_at
from tests.support.mocks.server import KEY, Http


def failure(tmp_path, status, body, provider="openai", **headers):
    body = json.dumps({"error": body if isinstance(body, dict) else {"message": body}}).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return from_response(locate(provider, tmp_path, "m"), status, headers, body)


@pytest.mark.parametrize(
    ("status", "body", "kind", "step"),
    [
        (401, "Incorrect API key provided", "bad_key", "tenon connect openai"),
        (402, "Insufficient Balance", "no_credit", "Add credit"),
        (429, {"type": "insufficient_quota"}, "no_credit", "Add credit"),
        (429, {"code": "project_spend_limit_exceeded"}, "no_credit", "raise the limit"),
        (429, {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}, "no_credit", ""),
        (429, {"status": "RESOURCE_EXHAUSTED", "details": [{"quotaId": "RequestsPerDay"}]}, "no_credit", ""),
        (429, {"type": "GoUsageLimitError"}, "no_credit", ""),
        (400, "Your credit balance is too low", "no_credit", ""),
        (429, {"code": "rate_limit_exceeded"}, "rate_limit", "/retry"),
        (529, {"type": "overloaded_error"}, "overload", "/retry"),
        (498, "capacity", "overload", "/model"),
        (408, "", "network", "/retry"),
        (404, {"code": "model_not_found"}, "no_access", "tenon models openai"),
        (403, "User: x is not authorized to perform: bedrock:InvokeModel", "iam", "InvokeModelWithResponseStream"),
        (403, "not authorized to perform aws-marketplace:Subscribe", "no_access", "ViewSubscriptions"),
        (403, "m is not available for this account", "no_access", "not IAM"),
        (403, "You don't have access to the model", "no_access", "Bedrock console"),
        (404, "Model use case details have not been submitted", "no_access", "use case form"),
        (400, "Invocation with on-demand throughput isn't supported", "no_access", "inference profile"),
        (400, "m does not support tools", "no_tools", "--dialect text"),
        (429, "Too many tokens per day, please wait before trying again.", "no_credit", "for a day"),
        (429, {"status": "RESOURCE_EXHAUSTED", "message": "Quota exceeded, limit: 0"}, "no_credit", "A free key"),
        (401, "Model m is not supported for format oa-compat", "no_access", "--api-mode"),
        (400, "tool_use_failed: the model wrote 'insufficient quota'", "bad_call", "/retry"),
        (400, "something new", "refused", "tenon doctor"),
    ],
)
def test_a_failure_has_a_kind_and_a_next_step(tmp_path, status, body, kind, step):
    error = failure(tmp_path, status, body)
    assert (error.kind, step in str(error)) == (kind, True)


@pytest.mark.parametrize(
    ("status", "body", "window"),
    [
        (400, "This model's maximum context length is 32768 tokens. However, you requested 40000", 32_768),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (1048576).", 1_048_576),
        (400, {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 4096}, 4096),
        (413, {"code": "rate_limit_exceeded", "message": "Request too large for m on (TPM): Limit 8000"}, 8000),
        (400, "prompt too long; exceeded max context length by 9 tokens", None),
        (400, "Prompt exceeds max length", None),
        (400, "The input (9 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Range of input length should be [1, 129024]", 129_024),
        (400, "invalid params, context window exceeds limit", None),
        (400, "prompt token count of 99999 exceeds the limit of 64000", 64_000),
        (400, "Input length 9 exceeds the maximum allowed input length of 131040 tokens.", 131_040),
        (400, "Prompt has 9 tokens, but the configured context size is 32768 tokens", 32_768),
        (400, "Input is too long for requested model.", None),
        (400, "Please reduce the length of the messages or completion.", None),
    ],
)
def test_an_overflow_reveals_the_window(tmp_path, status, body, window):
    error = failure(tmp_path, status, body)
    assert (error.kind, error.window) == ("too_long", window)


def test_the_wait_comes_from_the_headers_or_the_body(tmp_path):
    assert failure(tmp_path, 429, "", retry_after="7", retry_after_ms="250").retry_after == 0.25
    assert failure(tmp_path, 429, "", retry_after="7").retry_after == 7
    assert failure(tmp_path, 429, "", retry_after=formatdate(0)).retry_after == 0
    assert failure(tmp_path, 429, "", retry_after="soon").retry_after is None
    assert failure(tmp_path, 429, {"details": [{"retryDelay": "12s"}]}).retry_after == 12
    assert failure(tmp_path, 429, "Please try again in 640ms.").retry_after == 0.64
    assert failure(tmp_path, 429, "Please try again in 1m12.5s.").retry_after == 72.5
    assert not failure(tmp_path, 500, "", x_should_retry="false").retryable
    assert failure(tmp_path, 400, "", x_should_retry="true").retryable


async def test_retries_end(serve):
    mock = serve(Anthropic)
    mock.will(*[mock.error(529, "Overloaded")] * 20)
    with pytest.raises(ModelError, match="overloaded"):
        await ask(model_at(mock))
    assert len(mock.requests) == 1 + retry.MAX_RETRIES


def test_the_waits_for_a_rate_limit_outlast_two_minutes():
    limited = ModelError("rate_limit", "Too many tokens")
    assert sum(retry._delay(limited, count) for count in range(retry.MAX_RETRIES_RATE_LIMITED)) > 120


def test_a_stated_wait_that_was_not_enough_grows():
    limited = ModelError("rate_limit", "Too many tokens", retry_after=0.1)
    assert retry._delay(limited, 0) == 0.1
    assert sum(retry._delay(limited, count) for count in range(retry.MAX_RETRIES_RATE_LIMITED)) > 60


async def test_a_long_wait_is_left_to_the_user(serve):
    mock = serve(Chat)
    mock.will(Http(429, {"error": "slow down"}, {"retry-after": "3600"}))
    with pytest.raises(ModelError, match="wait of 60 minutes"):
        await ask(model_at(mock))


async def test_a_short_wait_is_announced(serve):
    mock = serve(Chat)
    mock.will(Http(429, {"error": "slow down"}, {"retry-after-ms": "100"}))
    assert (await ask(model_at(mock))).of(Waiting) == [Waiting("Rate limited; retry 1 of 11", 0.1)]


async def test_the_countdown_reaches_the_screen_and_can_be_interrupted(serve, project):
    mock = serve(Chat)
    mock.key = None
    mock.will(Http(429, {"error": "slow down"}, {"retry-after": "100"}))
    async with project.session(model=mock.model, base_url=mock.url) as session:
        later = asyncio.get_running_loop().call_soon
        session.subscribe(
            lambda event: isinstance(event, Progress) and event.seconds == 100 and later(session.interrupt)
        )
        assert (await session.prompt("Hello")).status == "interrupted"


async def test_an_error_shows_neither_the_key_nor_terminal_codes(serve):
    mock = serve(Chat)
    mock.will(mock.error(400, f"\x1b[2Jbad {KEY}" + " x" * 5000))
    with pytest.raises(ModelError) as caught:
        await ask(model_at(mock))
    assert KEY not in str(caught.value) and "\x1b" not in str(caught.value) and len(str(caught.value)) < 1000


async def test_a_server_that_is_not_running_is_named_with_the_way_to_start_it(serve, closed_url):
    with pytest.raises(ModelError, match="Start it with `ollama serve`"):
        await ask(model_at(serve(Chat), "ollama/big", base_url=closed_url, api_mode=None))


@pytest.mark.parametrize(
    "answer", [Http(200, [b"<html>Welcome</html>"], {"content-type": "text/html"}), Http(200, {"choices": "none"})]
)
async def test_an_answer_in_another_format_names_the_settings_to_check(serve, answer):
    mock = serve(Chat)
    mock.will(answer)
    with pytest.raises(ModelError, match="Check --api-mode and the base URL"):
        await ask(model_at(mock))


async def test_a_redirect_is_reported_and_not_followed(serve):
    mock, other = serve(Chat), serve(Chat)
    mock.will(Http(307, {}, {"location": f"{other.url}/chat/completions"}))
    with pytest.raises(ModelError, match="redirects to"):
        await ask(model_at(mock))
    assert other.requests == []
