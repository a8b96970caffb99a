"""Corrupt cache files are detected and rebuilt, and write errors name the cache."""

import errno
import os
import shutil
import stat

import numpy as np
import pytest
from fakes import SMILING_IMAGE_PATH

from laytheory import InputError
from laytheory.pretrained import hub, text_graphs
from laytheory.pretrained.build_cache import ensure_built
from laytheory.pretrained.phrase_cache import PhraseCache
from laytheory.pretrained.text_encoders import TextEncoder

BUILD_FILES = {"graph.onnx": b"graph" * 100, "weights.bin": bytes(range(256)) * 4000}


@pytest.fixture(autouse=True)
def cache_directory(isolated_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def overwrite_bytes(path, offset, content):
    """Write `content` at `offset`, and preserve the file's size and modification time."""
    status = path.stat()
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def flip_bit(path):
    content = path.read_bytes()
    offset = len(content) // 3
    overwrite_bytes(path, offset, bytes([content[offset] ^ 1]))


def write_files(output_directory):
    for name, content in BUILD_FILES.items():
        (output_directory / name).write_bytes(content)


@pytest.mark.parametrize("name", [*BUILD_FILES, "checksum.xxh3"])
@pytest.mark.parametrize("corrupt", [flip_bit, lambda path: os.truncate(path, 9), os.unlink])
def test_corrupt_build_is_rebuilt_once(cache_directory, name, corrupt, caplog):
    directory = cache_directory / "model"
    ensure_built(directory, write_files)
    corrupt(directory / name)
    ensure_built(directory, write_files)
    assert {name: (directory / name).read_bytes() for name in BUILD_FILES} == BUILD_FILES
    assert "fails its checksum" in caplog.text
    ensure_built(directory, pytest.fail)


def test_build_matching_reference_checksum_needs_no_checksum_file(cache_directory):
    directory = cache_directory / "model"
    ensure_built(directory, write_files)
    reference_checksum = (directory / "checksum.xxh3").read_text()
    (directory / "checksum.xxh3").unlink()
    ensure_built(directory, pytest.fail, reference_checksum)


def test_corrupt_phrase_embedding_is_rewritten_with_private_permissions(cache_directory):
    def embed_phrase():
        return PhraseCache("model", lambda phrases: np.ones((len(phrases), 30)))(["a phrase"])

    expected = embed_phrase()
    (path,) = cache_directory.glob("phrases/*")
    overwrite_bytes(path, 20, b"BBBB")
    assert (embed_phrase() == expected).all()
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_disk_full_error_names_cache_directory(cache_directory, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    model_directory = tmp_path / "e5-small-v2"
    model_directory.mkdir()
    for name in ("model.safetensors", "tokenizer.json"):
        (model_directory / name).touch()
    monkeypatch.setenv("LAYTHEORY_MODELS", str(tmp_path))
    monkeypatch.setattr(text_graphs, "write_encoder", raise_disk_full)
    with pytest.raises(InputError, match=r"cache: No space left.*LAYTHEORY_CACHE") as caught:
        TextEncoder("light")
    assert caught.value.source == str(cache_directory / "readers")
    assert not any(path.is_dir() for path in cache_directory.glob("readers/*"))


def test_disk_full_download_error_names_hub_cache():
    error = RuntimeError(f"I/O error: No space left on device (os error {errno.ENOSPC})")
    assert "cannot write to the hub's cache" in hub.describe_download_error("some/model", error)


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        (["--text", "My dog died.", "--model", "light"], "readers/*/weights.bin"),
        ([SMILING_IMAGE_PATH, "--whole"], "towers/*/weights.bin"),
    ],
)
def test_results_are_unchanged_after_weight_corruption(
    pretrained_models, run_command, cache_directory, arguments, pattern
):
    expected = run_command("perceive", *arguments, "--json").stdout
    assert "emotions" in expected
    (path,) = cache_directory.glob(pattern)
    overwrite_bytes(path, path.stat().st_size * 3 // 4, bytes(2**20))
    shutil.rmtree(cache_directory / "baselines", ignore_errors=True)
    assert run_command("perceive", *arguments, "--json").stdout == expected
    os.truncate(path, 2**20)
    assert run_command("perceive", *arguments, "--json").stdout == expected
