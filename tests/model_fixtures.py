"""Fixtures for the tests of pretrained models and chat endpoints."""

import os
import shutil

import pytest
from helpers import skip_unless_ci

from laytheory.utils.cache import get_cache_directory


@pytest.fixture(scope="session")
def session_cache_directory(tmp_path_factory):
    """Create a cache that links to the user's story readers, to avoid downloading them again."""
    directory = tmp_path_factory.mktemp("perception")
    readers_directory = get_cache_directory() / "readers"
    readers_directory.mkdir(parents=True, exist_ok=True)
    (directory / "readers").symlink_to(readers_directory)
    return directory


@pytest.fixture(autouse=True)
def isolated_cache(session_cache_directory, monkeypatch):
    """Use the session's cache for computed files. The hub client keeps its usual cache."""
    monkeypatch.setenv("LAYTHEORY_CACHE", str(session_cache_directory))
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")
    monkeypatch.delenv("LAYTHEORY_API_KEY", raising=False)


@pytest.fixture(scope="session")
def llama_server_path(full_vision_models):
    return shutil.which("llama-server") or skip_unless_ci("needs llama.cpp's llama-server on PATH")


@pytest.fixture(scope="session")
def reference_photos(data_directory):
    from laytheory.training.perception import iter_reference_photos

    return list(iter_reference_photos(data_directory))


@pytest.fixture
def chat_server(tmp_path, monkeypatch):
    from fakes import serve_fake_chat

    monkeypatch.setenv("LAYTHEORY_CACHE", str(tmp_path / "cache"))
    with serve_fake_chat() as server:
        yield server
