"""Cache directories of built ONNX graphs, verified at every load and rebuilt if corrupt."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from xxhash import xxh3_128

from laytheory.pretrained.checksums import compute_file_checksum
from laytheory.utils.cache import report_cache_errors, restrict_cache_access

_CHECKSUM_FILE = "checksum.xxh3"

logger = logging.getLogger(__name__)


def ensure_built(
    directory: Path, build: Callable[[Path], None], reference_checksum: str | None = None
) -> None:
    """Ensure that `directory` contains an intact build.

    Args:
        directory: The cache directory of the build.
        build: A function that writes the files to an empty directory. It is called only if
            `directory` is missing or corrupt.
        reference_checksum: The checksum of a known good build. A directory that matches it is
            intact even if its own checksum file is missing or corrupt.
    """
    restrict_cache_access()
    if _verify_build(directory, reference_checksum):
        return
    with report_cache_errors(directory.parent):
        directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{directory}.lock"):
            if _verify_build(directory, reference_checksum):  # Another process has built it.
                return
            if directory.exists():
                logger.warning("The cached model %s fails its checksum. Rebuilding it.", directory)
                shutil.rmtree(directory)
            temporary_directory = Path(f"{directory}.partial")
            shutil.rmtree(temporary_directory, ignore_errors=True)  # A killed build leaves it.
            temporary_directory.mkdir()
            try:
                build(temporary_directory)
                checksum = _compute_build_checksum(temporary_directory)
                (temporary_directory / _CHECKSUM_FILE).write_text(checksum)
                temporary_directory.rename(directory)
            finally:
                shutil.rmtree(temporary_directory, ignore_errors=True)


def _verify_build(directory: Path, reference_checksum: str | None) -> bool:
    try:
        checksum = _compute_build_checksum(directory)
        if checksum == reference_checksum:
            return True
        return checksum.encode() == (directory / _CHECKSUM_FILE).read_bytes()
    except OSError:
        return False


def _compute_build_checksum(directory: Path) -> str:
    """Hash the name and content of each file. Hidden files, such as .DS_Store, are ignored."""
    paths = sorted(path for path in directory.glob("[!.]*") if path.name != _CHECKSUM_FILE)
    manifest = "".join(f"{path.name} {compute_file_checksum(path)}\n" for path in paths)
    return xxh3_128(manifest.encode()).hexdigest()
