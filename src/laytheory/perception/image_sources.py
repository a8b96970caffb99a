"""Discovery of images in directories, and fingerprints that detect a changed image."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from laytheory.perception.images import ImageSource, PillowImage, has_image_header
from laytheory.perception.input_parsing import is_path
from laytheory.utils.errors import InputError

ANNOTATED_SUFFIX = ".annotated"

# Unsupported image formats are included, so that each such file gets an error record.
_IMAGE_EXTENSIONS = frozenset(
    f".{extension}"
    for kind in (
        "jpg jpeg jpe jfif mpo png apng webp avif heic heif hif tif tiff bmp gif ppm pgm pbm pnm",
        "jxl jxr jp2 j2k jpf jpx psd xcf svg ico tga pcx qoi exr hdr dds dcm",
        "raw dng cr2 cr3 crw nef nrw arw sr2 orf rw2 raf pef srw x3f",
    )
    for extension in kind.split()
)


def list_image_paths(directory: Path) -> list[Path]:
    """Return the sorted image paths under `directory`, except hidden and annotated files."""
    paths = sorted(_iter_image_paths(directory)) if directory.is_dir() else []
    if not paths:
        raise InputError("the path is not a directory that contains images.", source=str(directory))
    return paths


def _iter_image_paths(root: Path) -> Iterator[Path]:
    """Yield the images under `root`, following symbolic links and visiting each directory once.

    Unreadable directories and broken links are yielded too, so that reading them reports the error.
    """
    pending, visited = deque([root]), set()
    while pending:
        directory = pending.popleft()
        if (real_path := directory.resolve()) in visited:
            continue
        visited.add(real_path)
        try:
            paths = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
        except OSError:
            yield directory
            continue
        for path in paths:
            if not path.is_dir():
                if _is_input_image(path):
                    yield path
            elif path.is_symlink():
                # Links are visited last, so that a directory inside `root` keeps its own path.
                pending.append(path)
            else:
                pending.appendleft(path)


def _is_input_image(path: Path) -> bool:
    if re.search(rf"{re.escape(ANNOTATED_SUFFIX)}(-\d+)?$", path.stem):
        return False
    if path.suffix.lower() in _IMAGE_EXTENSIONS or not path.exists():
        return True
    return path.is_file() and has_image_header(path)


def compute_source_fingerprint(source: ImageSource) -> str:
    """Return a string that changes with the image: a file's size and time, or a content hash."""
    if isinstance(source, str | os.PathLike) and is_path(source):
        try:
            status = Path(source).stat()
        except OSError:
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}"
    if isinstance(source, PillowImage):
        source = source.tobytes()
    return hashlib.sha256(source if isinstance(source, bytes) else str(source).encode()).hexdigest()
