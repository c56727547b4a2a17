"""A real Ollama and a real llama.cpp server, running SmolLM2-135M, over each format that they serve."""

import json
import os
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from tenon.core.errors import ModelError
from tenon.core.messages import Assistant, Text, ToolCall, ToolResult
from tenon.core.model import Delta, Usage
from tenon.providers import discovery
from tenon.providers.catalog import open_model
from tenon.providers.endpoint import locate
from tenon.providers.settings import ModelConfig, ModelSettings
from tests.support.mocks.client import TOOLS, ask, user
from tests.support.project import wait_until

pytestmark = [pytest.mark.system, pytest.mark.timeout(600), pytest.mark.xdist_group("model servers")]
WINDOW = 1024
ROUTES = [("ollama", mode) for mode in ("ollama", "chat", "responses", "anthropic")]
ROUTES += [("llamacpp", mode) for mode in ("chat", "responses", "anthropic")]

# The model's own template knows no tools, so each server gets one that does, in its own template language.
_SETTINGS = "PARAMETER stop <|im_end|>\nPARAMETER num_thread 1\nPARAMETER temperature 0\n"
_PLAIN = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
_GO = """{{ range .Tools }}Tool: {{ .Function.Name }}
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name":"{{ .Function.Name }}","arguments":{{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
_JINJA = """{% for tool in tools or [] %}Tool: {{ tool.function.name }}
{% endfor %}{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or '' }}{% for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(argv, health, folder, env=None):
    def answers():
        assert server.poll() is None, log.read_text()[-2000:]
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(health, timeout=5):
                return True
        except OSError:
            return False

    log = folder / f"{argv[0]}.log"
    with log.open("w") as output, subprocess.Popen(argv, env=env, stdout=output, stderr=output) as server:
        try:
            wait_until(answers, 120)
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Each server's URL. Ollama converts the weights to GGUF, which llama.cpp quantises to run faster."""
    from huggingface_hub import snapshot_download

    folder = tmp_path_factory.mktemp("servers")
    weights = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"])
    (folder / "weights").mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        shutil.copy(Path(weights, name), folder / "weights")  # Ollama follows no link out of the folder
    ports = {"ollama": free_port(), "llamacpp": free_port()}
    urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLLAMA_HOST": urls["ollama"], "OLLAMA_NO_CLOUD": "1"}
    with running(["ollama", "serve"], urls["ollama"], folder, env | {"OLLAMA_CONTEXT_LENGTH": str(WINDOW)}):
        for name, source, template in (("plain", "./weights", _PLAIN), ("tools", "plain", _GO)):
            (folder / "Modelfile").write_text(f'FROM {source}\nTEMPLATE """{template}"""\n{_SETTINGS}')
            subprocess.run(["ollama", "create", name], cwd=folder, env=env, check=True, capture_output=True)
        manifest = json.loads(next(folder.glob(".ollama/models/manifests/*/library/plain/latest")).read_text())
        digest = next(layer["digest"] for layer in manifest["layers"] if layer["mediaType"].endswith(".model"))
        (folder / "tools.jinja").write_text(_JINJA)
        gguf = folder / ".ollama/models/blobs" / digest.replace(":", "-")
        subprocess.run(["llama-quantize", gguf, folder / "fast.gguf", "Q8_0"], check=True, capture_output=True)
        argv = ["llama-server", "-m", folder / "fast.gguf", "--alias", "tools"]
        argv += ["--host", "127.0.0.1", "--port", str(ports["llamacpp"]), "-c", str(WINDOW), "-np", "1", "-t", "1"]
        argv += ["--jinja", "--chat-template-file", folder / "tools.jinja", "--offline"]
        with running(argv, f"{urls['llamacpp']}/health", folder, env):
            yield urls
    shutil.rmtree(folder)


def model_on(servers, server, mode, name="tools"):
    url = servers[server] + "/v1" * (mode in ("chat", "responses"))
    config = ModelConfig(base_url=url, api_mode=mode, context_window=WINDOW if server == "ollama" else None)
    name = f"{server}/{name}"
    return open_model(name, ModelSettings(models={name: config}), Path(os.environ["TENON_HOME"]))


@pytest.mark.parametrize(("server", "mode"), ROUTES)
async def test_an_answer_streams_and_is_counted(servers, server, mode):
    question = user("What is the capital of France?")
    parts = await ask(model_on(servers, server, mode), question, tools=(), temperature=0.0, max_output=16)
    assert "Paris" in parts.reply.text
    assert len(parts.of(Delta)) > 1 and "".join(delta.text for delta in parts.of(Delta)) == parts.reply.text
    (usage,) = parts.of(Usage)
    assert 15 < usage.prompt < 60 and 0 < usage.output <= 16


@pytest.mark.parametrize(("server", "mode"), ROUTES)
async def test_a_tool_call_comes_back_as_a_call_and_its_result_is_accepted(servers, server, mode):
    """So small a model calls a tool only by copying examples. The server's parser and stream are what is tested."""
    history, prompt = [], user("Read a.txt")
    for number in range(3):
        call = ToolCall(f"call_{number}", "read", {"path": "a.txt"})
        history += [prompt, Assistant([call]), ToolResult(call.id, "read", "hi"), Assistant([Text("It says hi.")])]
    model, options = model_on(servers, server, mode), {"tools": TOOLS[:1], "temperature": 0.0, "max_output": 40}
    parts = await ask(model, *history, prompt, **options)
    assert parts.calls == [("read", {"path": "a.txt"})], parts
    assert "tool_call" not in "".join(delta.text for delta in parts.of(Delta))
    result = ToolResult(parts.reply.calls[0].id, "read", "hi")
    assert "hi" in (await ask(model, *history, prompt, parts.reply, result, **options)).reply.text


@pytest.mark.parametrize(
    ("server", "mode"), [route for route in ROUTES if route[0] == "llamacpp" or route[1] == "ollama"]
)
async def test_a_prompt_beyond_the_window_is_refused_and_never_cut(servers, server, mode):
    with pytest.raises(ModelError) as caught:
        await ask(model_on(servers, server, mode), user("word " * 2 * WINDOW), tools=(), max_output=16)
    assert (caught.value.kind, caught.value.window) == ("too_long", WINDOW)


@pytest.mark.parametrize("mode", ["ollama", "chat"])
async def test_a_model_without_tools_gets_the_text_dialect(servers, mode):
    model = model_on(servers, "ollama", mode, "plain")
    with pytest.raises(ModelError, match="tools"):
        await ask(model, user("What is the capital of France?"), max_output=16)
    assert model.info.dialect == "text"
    assert (await ask(model, user("What is the capital of France?"), max_output=16)).reply.text


@pytest.mark.parametrize("server", ["ollama", "llamacpp"])
async def test_the_models_are_listed(servers, server, tmp_path):
    endpoint = locate(server, tmp_path, config=ModelConfig(base_url=f"{servers[server]}/v1"))
    assert discovery.lists(await discovery.offers(endpoint), "tools")


def test_the_command_finds_ollama_through_its_variables(servers, project, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", servers["ollama"].removeprefix("http://"))
    monkeypatch.setenv("OLLAMA_MODEL", "plain")
    done = project.tenon("doctor", "--json", "--context-window", str(WINDOW))
    assert json.loads(done.stdout)["checks"][-1]["status"] == "ok", done.stdout
    done = project.tenon("run", "Hello", "--model", "ollama/plian")
    assert done.returncode == 1 and "ollama pull plian" in done.stderr and "Did you mean ollama/plain" in done.stderr
