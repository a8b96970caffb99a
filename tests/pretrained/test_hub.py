"""Model downloads from a fake hub on loopback."""

import hashlib
import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.hf_api import api
from huggingface_hub.utils import _http

from laytheory import InputError
from laytheory.perception.settings import DEFAULT_REASONER_MODELS, PerceptionSettings
from laytheory.pretrained import hub
from laytheory.pretrained.text_encoders import TEXT_ENCODER_SPECS

MODEL_NAME, PINNED_REVISION, LATEST_REVISION = "someone/small", "a" * 40, "b" * 40
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"


class FakeHubHandler(BaseHTTPRequestHandler):
    """A fake hub whose failures are configured in `server.failures`.

    Each key is "listing", or a method and a file. Its value is a status, "hang" or "truncate".
    """

    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.user_agents.append(self.headers["User-Agent"])
        parts = self.path.partition("?")[0].split("/")
        if parts[1] == "api":
            revision = parts[-1] if "revision" in parts else LATEST_REVISION
            files = [{"rfilename": file} for file in self.server.files]
            content = json.dumps({"id": MODEL_NAME, "sha": revision, "siblings": files}).encode()
            failure = self.server.failures.get("listing")
        else:
            revision, file = parts[4], "/".join(parts[5:])
            content = self.server.files[file] + revision.encode()
            failure = self.server.failures.get(f"{self.command} {file}")
        headers = {"X-Repo-Commit": revision, "ETag": hashlib.sha256(content).hexdigest()}
        if revision not in self.server.revisions:
            failure, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif failure == 404:
            headers = {"X-Error-Code": "RepoNotFound"}
        if failure == "hang":
            self.server.closing.wait()
            return
        self.send_response(failure if isinstance(failure, int) else 200)
        for header, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[: len(content) // 2] if failure == "truncate" else content)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def set_hub_endpoint(port, monkeypatch):
    """Redirect the hub client to `port`, as HF_ENDPOINT would if set before its import."""
    base_url = f"http://127.0.0.1:{port}"
    template = base_url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", base_url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(api, "endpoint", base_url)


@pytest.fixture
def hub_server(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(hub.PINNED_MODELS, MODEL_NAME, hub.PinnedModel(PINNED_REVISION, 1234))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub_cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    # The client's timeouts and retry delays are shortened.
    for timeout in ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"):
        monkeypatch.setattr(constants, timeout, 0.25)
    for module in (file_download, _http):
        monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"sleep": float}))
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeHubHandler) as server:
        server.files = {
            WEIGHTS_FILE: b"weights" * 999,
            CONFIG_FILE: b"{}",
            "pytorch_model.bin": b"pickle",
        }
        server.revisions = {PINNED_REVISION, LATEST_REVISION}
        server.failures, server.requests = {}, []
        server.closing, server.user_agents = threading.Event(), []
        set_hub_endpoint(server.server_port, monkeypatch)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def assert_complete_download(directory, server, revision=PINNED_REVISION):
    expected = {
        file: server.files[file] + revision.encode() for file in (CONFIG_FILE, WEIGHTS_FILE)
    }
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == expected


def test_pinned_revision_is_downloaded_once_without_pickle(hub_server, caplog):
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)
    assert f"Fetching {MODEL_NAME} (about 1,234 MB)" in caplog.text
    hub_server.requests.clear()
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)
    assert hub_server.requests == []


def test_download_sends_no_telemetry(hub_server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    hub.fetch_model(MODEL_NAME)
    assert constants.HF_HUB_DISABLE_TELEMETRY
    assert all(MODEL_NAME in path for path in hub_server.requests)
    assert not any("torch" in agent or "agent/" in agent for agent in hub_server.user_agents)


def corrupt_file(path):
    """Change one byte, and preserve the size and the modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("file", [CONFIG_FILE, WEIGHTS_FILE])
@pytest.mark.parametrize("index_state", ["current", "absent", "without checksums"])
def test_only_corrupt_file_is_downloaded_again(hub_server, tmp_path, file, index_state):
    corrupt_file(hub.fetch_model(MODEL_NAME) / file)
    (entry_path,) = tmp_path.glob("cache/models/*.json")
    if index_state == "absent":
        entry_path.unlink()
    elif index_state == "without checksums":
        remove_checksums(entry_path)
    hub_server.requests.clear()
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)
    assert {path.rpartition("/")[2] for path in hub_server.requests if "resolve" in path} == {file}


def remove_checksums(entry_path):
    content = json.loads(entry_path.read_text().splitlines()[0])
    entry_path.write_text(json.dumps({key: content[key] for key in ("folder", "files")}))


def test_intact_download_without_checksums_needs_no_request(hub_server, tmp_path):
    hub.fetch_model(MODEL_NAME)
    remove_checksums(*tmp_path.glob("cache/models/*.json"))
    hub_server.requests.clear()
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)
    assert hub_server.requests == []


def test_corrupt_download_raises_when_hub_is_unavailable(hub_server, tmp_path, monkeypatch):
    corrupt_file(hub.fetch_model(MODEL_NAME) / WEIGHTS_FILE)
    hub_server.failures = {"listing": 503}
    for cache_name in ("cache", "empty"):
        monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path / cache_name))
        with pytest.raises(InputError, match="status 503"):
            hub.fetch_model(MODEL_NAME)


def test_all_default_models_are_pinned():
    readers = [spec.model for spec in TEXT_ENCODER_SPECS.values()]
    reasoners = [model for kind, model in DEFAULT_REASONER_MODELS.items() if kind != "reader"]
    defaults = {PerceptionSettings.encoder, PerceptionSettings.detector, *readers, *reasoners}
    assert defaults <= set(hub.PINNED_MODELS)


def test_missing_pinned_revision_uses_latest_with_warning(hub_server, caplog):
    hub_server.revisions = {LATEST_REVISION}
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server, LATEST_REVISION)
    assert f"lacks revision {PINNED_REVISION}" in caplog.text


def test_weights_in_subdirectory_return_model_root(hub_server):
    hub_server.files["onnx/model.onnx"] = b"graph"
    directory = hub.fetch_model(MODEL_NAME, [CONFIG_FILE, "onnx/model.onnx"])
    assert (directory / "onnx/model.onnx").is_file()


@pytest.mark.parametrize(
    ("request_name", "failure", "message"),
    [
        ("listing", 403, "the hub returned status 403"),
        ("listing", 404, "no model of that name"),
        ("listing", "hang", "timed out"),
        ("listing", "truncate", "interrupted"),
        (f"HEAD {WEIGHTS_FILE}", 503, "the hub returned status 503"),
        (f"GET {CONFIG_FILE}", 500, "the hub returned status 500"),
        (f"GET {WEIGHTS_FILE}", "hang", "timed out"),
        (f"GET {WEIGHTS_FILE}", "truncate", "interrupted"),
    ],
)
def test_failed_download_reports_cause_and_retry_succeeds(
    hub_server, request_name, failure, message
):
    hub_server.failures = {request_name: failure}
    with pytest.raises(InputError, match=f"{MODEL_NAME}: .*{message}.*LAYTHEORY_MODELS=DIR"):
        hub.fetch_model(MODEL_NAME)
    hub_server.failures = {}
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)


def test_incomplete_download_raises_when_hub_is_unreachable(hub_server, monkeypatch):
    hub_server.failures = {f"GET {WEIGHTS_FILE}": "truncate"}
    with pytest.raises(InputError, match="interrupted"):
        hub.fetch_model(MODEL_NAME)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        set_hub_endpoint(bound_socket.getsockname()[1], monkeypatch)
        with pytest.raises(InputError, match="could not be reached"):
            hub.fetch_model(MODEL_NAME)


def test_complete_snapshot_is_used_without_index_or_hub(hub_server, tmp_path, monkeypatch):
    hub.fetch_model(MODEL_NAME)
    monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path / "empty"))
    hub_server.failures = {"listing": 503}
    assert_complete_download(hub.fetch_model(MODEL_NAME), hub_server)


def test_pickle_only_model_is_rejected_before_download(hub_server):
    del hub_server.files[WEIGHTS_FILE]
    with pytest.raises(InputError, match=r"has no \*.safetensors file"):
        hub.fetch_model(MODEL_NAME)
    assert not any("resolve" in request for request in hub_server.requests)


def test_max_input_tokens_is_lowest_configured_limit(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"model_max_length": 1e30}')
    (tmp_path / "config.json").write_text('{"text_config": {"max_position_embeddings": 512}}')
    assert hub.get_max_input_tokens(MODEL_NAME, tmp_path) == 512
    assert hub.get_max_input_tokens("copies/all-MiniLM-L6-v2", tmp_path) == 256
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 128}')
    assert hub.get_max_input_tokens(MODEL_NAME, tmp_path) == 128
