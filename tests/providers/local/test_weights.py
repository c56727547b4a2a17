"""Choosing and downloading, with the real hub client against a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tenon.core.errors import TenonError

pytestmark = pytest.mark.system  # It needs the `local` extra.

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.safetensors": bytes(2_000_000), "modeling.py": b"raise SystemExit"}


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        name = self.path.partition("?")[0].rpartition("/")[2]
        if "/tree/" in self.path:
            body = json.dumps(
                [{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in FILES.items()]
            ).encode()
        elif self.path.startswith("/api/"):
            body = json.dumps({"id": "x/y", "sha": COMMIT, "siblings": [{"rfilename": n} for n in FILES]}).encode()
        else:
            body = FILES.get(name, b"")
        broken = self.command == "GET" and name in self.server.broken
        self.send_response(200 if any(f"/{m}/" in self.path for m in self.server.models) and not broken else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from huggingface_hub import constants, hf_api

    from tenon.providers.local import weights

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.models, server.broken = {"big/model", "small/model"}, set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hf_api.api, "endpoint", url)
    said = []
    listed = [weights.Candidate(*row) for row in (("big/model", 10**6), ("good/model", 0), ("small/model", 0))]
    yield SimpleNamespace(server=server, said=said, choose=lambda: weights.choose(tmp_path, said.append, listed))
    server.shutdown()
    server.server_close()


def test_the_best_model_to_be_had_is_taken_with_reasons_and_its_size(hub):
    name, folder = hub.choose()
    assert name == "small/model"
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors"]
    assert "big/model needs 1000000 GB" in hub.said[0].text and "good/model cannot be downloaded" in hub.said[0].text
    assert "once: 2 MB" in hub.said[1].text


def test_the_choice_stays_and_needs_no_network(hub):
    first = hub.choose()
    hub.server.models = {"good/model"}
    assert hub.choose() == first


def test_a_broken_download_is_not_taken_for_a_model(hub):
    hub.server.broken = {"model.safetensors"}
    with pytest.raises(TenonError, match="Run the command again"):
        hub.choose()
    hub.server.broken = set()
    assert (hub.choose()[1] / "model.safetensors").stat().st_size == 2_000_000


def test_with_no_model_to_be_had_it_names_the_way_out(hub):
    hub.server.models = set()
    with pytest.raises(TenonError, match="local/PATH"):
        hub.choose()
