"""The embedded runtime with a real model, which is downloaded on first use."""

import json
import subprocess
from contextlib import aclosing

import pytest

from tenon.core.errors import ModelError, UsageError
from tenon.core.messages import Text, User
from tenon.core.model import Delta, Request
from tenon.providers.local import open_local
from tenon.providers.settings import ModelSettings
from tests.support.project import wait_until

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = "Tell a very long story about a lighthouse."


def needs_the_model(test):
    return pytest.mark.system(pytest.mark.timeout(900)(test))


def asking(text, max_output=None):
    return Request("", [User([Text(text)])], max_output=max_output)


@pytest.mark.parametrize("name", ["local/missing.gguf", "local/no/such/folder", "local/word"])
def test_a_name_that_is_no_model_says_what_would_be(name, tmp_path):
    with pytest.raises(UsageError, match=r"\.gguf file, a folder"):
        open_local(name, ModelSettings(), tmp_path)


@needs_the_model
def test_the_command_streams_a_real_answer(project):
    project.home.mkdir()
    (project.home / "local-model").write_text(f"{TINY}\n")
    child = project.spawn("run", "What is the capital of France?", "--model", "local", "--json")
    out, err = child.communicate()
    *events, result = map(json.loads, out.splitlines())
    assert (child.returncode, result["status"]) == (0, "done"), err
    assert "Paris" in result["text"] and f"local is {TINY}, as chosen before" in out
    assert result["usage"]["output"] > 3 and result["usage"]["cost_usd"] == 0
    pieces = [event["text"] for event in events if event["type"] == "delta"]
    assert len(pieces) > 3 and "".join(pieces) == result["text"]


@needs_the_model
async def test_the_model_goes_on_after_a_stopped_reply_and_a_prompt_that_is_too_long(tmp_path):
    model = open_local(f"local/{TINY}", ModelSettings(), tmp_path)
    try:
        async with aclosing(model.stream(asking(STORY))) as parts:
            await anext(part async for part in parts if isinstance(part, Delta))
        with pytest.raises(ModelError, match="the model holds 8,192"):
            await anext(model.stream(asking("many words " * 9000)))
        *_, reply = [part async for part in model.stream(asking("What is the capital of France?", 8))]
        assert "France" in reply.text and "lighthouse" not in reply.text
    finally:
        await model.close()


@needs_the_model
def test_the_worker_ends_when_tenon_is_killed(project):
    child = project.spawn("run", STORY, "--model", f"local/{TINY}", "--json")
    next(line for line in child.stdout if json.loads(line)["type"] == "delta")
    listed = subprocess.run(["ps", "-Aww", "-o", "ppid=,pid=,args="], capture_output=True, text=True).stdout
    [worker] = [row[1] for row in map(str.split, listed.splitlines()) if row[0] == str(child.pid) and TINY in row]
    child.kill()
    state = ["ps", "-o", "stat=", "-p", worker]
    wait_until(lambda: subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z"))


@needs_the_model
def test_a_damaged_model_file_is_a_plain_error(project):
    project.write("damaged.gguf", "not a model")
    done = project.tenon("run", "Hello", "--model", "local/damaged.gguf")
    assert done.returncode == 1 and "cannot load the model" in done.stderr
