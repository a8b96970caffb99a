"""Checksums that detect corruption anywhere in a cached model file."""

import hashlib
import re
from pathlib import Path

_SHA256_NAME, _GIT_BLOB_NAME = re.compile(r"[0-9a-f]{64}"), re.compile(r"[0-9a-f]{40}")


def compute_file_checksum(path: Path) -> str:
    """Return the XXH3 hash of the whole file, which is fast enough to compute at every load."""
    from xxhash import xxh3_128

    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxh3_128).hexdigest()


def verify_hub_file(path: Path, expected_checksum: str | None = None) -> bool:
    """Return whether a file in the hub client's cache is intact.

    The file is compared with `expected_checksum`, if given. Failing that, it is compared with the
    hub's own, slower hash, which the client uses as the name of the symbolic link's target.
    """
    try:
        if expected_checksum and compute_file_checksum(path) == expected_checksum:
            return True
        blob_name = path.readlink().name if path.is_symlink() else ""
        with path.open("rb") as stream:
            if _SHA256_NAME.fullmatch(blob_name):
                hasher = hashlib.sha256()
            elif _GIT_BLOB_NAME.fullmatch(blob_name):
                hasher = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
            else:
                return expected_checksum is None
            return hashlib.file_digest(stream, lambda: hasher).hexdigest() == blob_name
    except OSError:
        return False
