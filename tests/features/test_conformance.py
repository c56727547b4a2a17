import pytest

from tenon.features.doctor import conformance as suite
from tenon.features.doctor import probes
from tests.support.mocks import FORMATS, Chat, Ollama
from tests.support.mocks.fixtures import serve
from tests.support.mocks.server import KEY, Say

__all__ = ["serve"]

READ = ("read", {"path": "a.txt"})
FILE = "".join(f"line {number}\n" for number in range(1, probes.LONG_WRITE_LINES + 1))
CAPABLE = (
    *(Say(calls=[READ, READ]), Say("Both say hello.")),
    Say(calls=[("use", {"tool": "weather", "args": {"city": "Oslo"}})]),
    Say(calls=[("write", {"path": "numbers.txt", "content": FILE})]),
    Say("Green."),
    *(Say("OK."), Say("OK.")),
    *(Say(calls=[READ], reasoning="I must read it."), Say("It is 4821.")),
    *(Say("One, two, three, four"), Say("OK.")),
)


async def conformance(project, monkeypatch, mock):
    monkeypatch.setattr(probes, "CACHE_PAUSE_SECONDS", 0)
    project.config(f'[models."{mock.name}"]\nbase_url = "{mock.url}"\napi_mode = "{mock.mode}"\nkey_env = "MOCK_KEY"\n')
    return await project.turn(prompt="/doctor --conformance", model=mock.name, base_url=None)


@pytest.mark.parametrize("kind", FORMATS)
async def test_a_capable_model_passes_in_every_format(project, serve, monkeypatch, kind):
    mock = serve(kind)
    mock.will(*(CAPABLE[:5] + CAPABLE[7:] if kind is Ollama else CAPABLE))
    result = await conformance(project, monkeypatch, mock)
    assert (mock.refusals, mock.steps) == ([], [])
    assert result.error is None
    assert ("does not report cached tokens" in result.text) == (kind is Ollama)


async def test_a_check_that_does_not_end_fails_and_the_rest_are_still_made(project, serve, monkeypatch):
    monkeypatch.setattr(suite, "PROBE_SECONDS", 0)
    result = await conformance(project, monkeypatch, serve(Chat))
    assert result.text.count("it did not finish in 0 s") == 7


async def test_the_table_names_each_failure_and_holds_nothing_that_was_said(project, serve, monkeypatch):
    mock = serve(Chat)
    mock.will(Say(calls=[READ]), Say(calls=[("use", {"tool": "weather", "args": {}})]), mock.error(400, "PRIVATE"))
    result = await conformance(project, monkeypatch, mock)
    assert result.exit_code == 1 and "costs about $" in project.notices
    for words in ("1 of 2 calls", "without its arguments", "the request failed: refused", "the image's colour"):
        assert words in result.text
    assert "PRIVATE" not in result.text and KEY not in result.text


async def test_a_refused_key_ends_the_suite_at_once(project, serve, monkeypatch):
    mock = serve(Ollama)
    mock.key = "another"
    assert "refused the key" in (await conformance(project, monkeypatch, mock)).error
