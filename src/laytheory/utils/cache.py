"""The cache on disk, and in-memory caches that threads share."""

import functools
import hashlib
import json
import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

import platformdirs

from laytheory.utils.errors import InputError

CACHE_ENV_VAR = "LAYTHEORY_CACHE"

# This holds values that are reused until the current run ends, and are never written to disk.
RUN_CACHE: ContextVar[dict[str, Any]] = ContextVar("run_cache")

_LOAD_LOCK = threading.RLock()
# These subdirectories hold data derived from users' texts and images. Others hold public files.
_PRIVATE_NAMESPACES = ("phrases", "references", "replies", "runs")
_OWNER_ONLY_MODE = 0o700


def get_cache_directory() -> Path:
    """Return the directory that `LAYTHEORY_CACHE` names, or else the platform's user cache."""
    configured_path = os.environ.get(CACHE_ENV_VAR)
    return (
        Path(configured_path).expanduser()
        if configured_path
        else platformdirs.user_cache_path("laytheory")
    )


def restrict_cache_access() -> None:
    """Remove group and other access from the private subdirectories that grant any."""
    for namespace in _PRIVATE_NAMESPACES:
        directory = get_cache_directory() / namespace
        with suppress(OSError):  # The directory is absent, read-only or another user's.
            if os.name == "posix" and stat.S_IMODE(directory.stat().st_mode) & 0o077:
                directory.chmod(_OWNER_ONLY_MODE)
                for path in directory.glob("*.json*"):
                    path.chmod(0o600)


def create_cache_directory(namespace: str) -> Path:
    """Create the cache's subdirectory for `namespace`, with owner-only access if it is private."""
    restrict_cache_access()
    directory = get_cache_directory() / namespace
    with report_cache_errors(directory):
        mode = _OWNER_ONLY_MODE if namespace in _PRIVATE_NAMESPACES else 0o777
        directory.mkdir(mode, parents=True, exist_ok=True)
    return directory


@contextmanager
def report_cache_errors(directory: Path) -> Iterator[None]:
    """Convert an OSError into an InputError that names the cache `directory` as the cause."""
    try:
        yield
    except OSError as error:
        message = (
            f"cannot write to the cache: {error.strerror or error}. Make this directory writable, "
            f"with enough free space, or set {CACHE_ENV_VAR} to another."
        )
        raise InputError(message, source=str(directory)) from None


@contextmanager
def open_run_cache() -> Iterator[None]:
    """Give `RUN_CACHE` an empty dict for the duration of the block."""
    with RUN_CACHE.set({}):
        yield


def compute_digest(*parts: Any) -> str:
    """Return the SHA-256 hex digest of the JSON form of `parts`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def read_cache(namespace: str, key: Any, *, verify: bool = True) -> Any:
    """Return the content that `write_cache` stored, or None if the entry is absent or corrupt.

    Args:
        namespace: The subdirectory of the cache.
        key: A JSON-serializable value that identifies the entry.
        verify: Whether to require a matching checksum. Pass False only for content that the caller
            verifies itself.
    """
    try:
        payload, _, checksum = _get_entry_path(namespace, key).read_bytes().partition(b"\n")
        return None if verify and checksum != _compute_checksum(payload) else json.loads(payload)
    except OSError, ValueError:
        return None


def write_cache[T](namespace: str, key: Any, content: T) -> T:
    """Store `content` atomically, as a line of JSON followed by a line with its checksum."""
    payload, directory = json.dumps(content).encode(), create_cache_directory(namespace)
    with (
        report_cache_errors(directory),
        tempfile.TemporaryDirectory(dir=directory) as temporary_directory,
    ):
        path = Path(temporary_directory, "entry")
        path.touch(0o600 if namespace in _PRIVATE_NAMESPACES else 0o666)
        path.write_bytes(payload + b"\n" + _compute_checksum(payload))
        path.replace(_get_entry_path(namespace, key))
    return content


def _compute_checksum(payload: bytes) -> bytes:
    return hashlib.sha256(payload).hexdigest().encode()


def _get_entry_path(namespace: str, key: Any) -> Path:
    return get_cache_directory() / namespace / f"{compute_digest(key)}.json"


def cache_with_lock[**P, T](load: Callable[P, T]) -> Callable[P, T]:
    """Wrap `load` in `functools.cache` and a lock, so that concurrent callers share one result."""
    cached_load = cast(Callable[P, T], functools.cache(load))

    @functools.wraps(load)
    def load_with_lock(*args: P.args, **kwargs: P.kwargs) -> T:
        with _LOAD_LOCK:
            return cached_load(*args, **kwargs)

    return load_with_lock


@cache_with_lock
def get_shared_instance[T](factory: Callable[..., T], *args: Any) -> T:
    """Return the process's single instance of `factory(*args)`, creating it on first use."""
    return factory(*args)
