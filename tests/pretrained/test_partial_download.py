"""Partial downloads of a safetensors file, from a fake hub on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save

from laytheory import InputError
from laytheory.pretrained import hub
from laytheory.pretrained.partial_download import WEIGHTS_FILE, TensorSubset, fetch_tensor_subset

MODEL_NAME = "google/flan-t5-large"
TENSORS = {
    name: np.random.default_rng(seed).random(400_000, np.float32)
    for seed, name in enumerate(["decoder.a", "encoder.a", "encoder.b", "head", "shared.weight"])
}
EXPECTED_NAMES = ["encoder.a", "encoder.b", "shared.weight"]
CHECKSUM = hashlib.sha256(b"".join(TENSORS[name].tobytes() for name in EXPECTED_NAMES)).hexdigest()
TENSOR_SUBSET = TensorSubset(("encoder.", "shared."), CHECKSUM)


@pytest.fixture
def range_server(monkeypatch):
    content = save(TENSORS)
    state = SimpleNamespace(sent_bytes=0, max_response_bytes=np.inf, supports_ranges=True)
    state.max_range_length, state.alignment = len(content), 1

    class RangeRequestHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            first_byte, last_byte = map(
                int, self.headers["Range"].removeprefix("bytes=").split("-")
            )
            first_byte -= first_byte % state.alignment
            last_byte = min(
                last_byte | (state.alignment - 1), first_byte + state.max_range_length - 1
            )
            body = content[first_byte : last_byte + 1]
            self.send_response(206 if state.supports_ranges else 200)
            self.send_header("Content-Range", f"bytes {first_byte}-{last_byte}/{len(content)}")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            body = body[: int(min(len(body), state.max_response_bytes))]
            state.sent_bytes += len(body)
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), RangeRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(hub, "fetch_model_info", lambda *_: SimpleNamespace(sha="latest"))
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: url)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: None)
        yield state
        server.shutdown()


def test_interrupted_download_resumes_and_fetches_only_subset(range_server, tmp_path, caplog):
    range_server.max_response_bytes = 2_000_000
    with pytest.raises(InputError, match="was interrupted"):
        fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET, tmp_path)
    assert "(4 MB)" in caplog.text
    range_server.max_response_bytes = np.inf
    tensors = load_file(fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET, tmp_path) / WEIGHTS_FILE)
    assert sorted(tensors) == EXPECTED_NAMES
    assert all((tensors[name] == TENSORS[name]).all() for name in EXPECTED_NAMES)
    assert range_server.sent_bytes < 4_900_000


@pytest.mark.parametrize(("max_range_length", "alignment"), [(700_001, 1), (2**20, 2**16)])
def test_capped_and_aligned_ranges_are_assembled(
    range_server, tmp_path, max_range_length, alignment
):
    range_server.max_range_length, range_server.alignment = max_range_length, alignment
    tensors = load_file(fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET, tmp_path) / WEIGHTS_FILE)
    assert all((tensors[name] == TENSORS[name]).all() for name in EXPECTED_NAMES)


def test_write_error_names_cache_environment_variable(range_server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot write to the cache.*LAYTHEORY_CACHE"):
        fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET, tmp_path / "file" / "download")


def test_download_with_wrong_checksum_is_deleted(range_server, tmp_path):
    with pytest.raises(InputError, match="does not match its checksum"):
        fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET._replace(checksum="0"), tmp_path)
    assert not (tmp_path / WEIGHTS_FILE).exists()


def test_hub_without_range_support_triggers_full_download(range_server, tmp_path, monkeypatch):
    range_server.supports_ranges = False
    monkeypatch.setattr(hub, "fetch_model", lambda *_: tmp_path / "whole")
    assert fetch_tensor_subset(MODEL_NAME, TENSOR_SUBSET, tmp_path) == tmp_path / "whole"
