"""Tests of data set downloads, against an HTTP server on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from laytheory import InputError
from laytheory.datasets.downloads import WHEEL, Dataset

CONTENT = b"rater,happy\n" + b"1,9\n" * 5000


class ScriptedDownloadHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        behavior = self.server.script.pop(0)
        self.send_response(404 if behavior == "absent" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        bodies = {"corrupt": CONTENT[::-1], "interrupted": CONTENT[:3000]}
        self.wfile.write(bodies.get(behavior, CONTENT))

    def log_message(self, *_):
        pass


@pytest.fixture
def served_dataset(tmp_path, monkeypatch):
    """Yield a data set, and the mutable list of its server's behaviors for the next requests."""
    monkeypatch.delenv("LAYTHEORY_DATA", raising=False)
    monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), ScriptedDownloadHandler) as server:
        server.script = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksums = {"sub/a.csv": hashlib.sha256(CONTENT).hexdigest()}
        yield Dataset("toy", f"http://127.0.0.1:{server.server_port}/", checksums), server.script
        server.shutdown()


def test_download_is_cached_and_repeated_after_corruption(served_dataset):
    dataset, script = served_dataset
    script += ["complete", "complete"]
    assert dataset.resolve_file("sub/a.csv").read_bytes() == CONTENT
    dataset.resolve_file("sub/a.csv").write_bytes(b"corrupt")
    assert len(script) == 1
    assert dataset.resolve_file("sub/a.csv").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("behavior", "message"),
    [("corrupt", "checksum"), ("interrupted", "download failed"), ("absent", "download failed")],
)
def test_failed_download_leaves_no_file_and_allows_retry(
    served_dataset, tmp_path, behavior, message
):
    dataset, script = served_dataset
    script += [behavior, "complete"]
    with pytest.raises(InputError, match=f"{message}.*data='DIR'"):
        dataset.resolve_file("sub/a.csv")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert dataset.resolve_file("sub/a.csv").read_bytes() == CONTENT


def test_directory_argument_overrides_environment_variable(served_dataset, tmp_path, monkeypatch):
    dataset, _ = served_dataset
    for directory in ("option", "variable"):
        (tmp_path / directory / "toy/sub").mkdir(parents=True)
        (tmp_path / directory / "toy/sub/a.csv").write_text(directory)
    monkeypatch.setenv("LAYTHEORY_DATA", str(tmp_path / "variable"))
    assert dataset.resolve_file("sub/a.csv").read_text() == "variable"
    assert dataset.resolve_file("sub/a.csv", tmp_path / "option").read_text() == "option"


def test_pinned_checksums_match_wheel_files(data_directory):
    # Split-or-steal is not checked, because its test copy has the personal columns removed.
    for name, checksum in WHEEL.checksums.items():
        content = WHEEL.resolve_file(name, data_directory).read_bytes()
        assert hashlib.sha256(content).hexdigest() == checksum
