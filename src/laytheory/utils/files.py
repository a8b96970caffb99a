"""Size-limited reading and atomic writing of users' files."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from laytheory.utils.errors import InputError

StrPath = str | os.PathLike[str]


class FileResolver(Protocol):
    """The sole means of opening a path in a scenario. The HTTP server's rejects every path."""

    def resolve_path(self, raw_path: StrPath) -> Path:
        """Return the file that a path in the scenario refers to."""

    def load_document[T](self, source: Any, parse: Callable[[Any], T]) -> T:
        """Apply `parse` to a document, given as the path of a YAML or JSON file or inline."""


@contextmanager
def translate_os_errors(action: str, path: StrPath) -> Iterator[None]:
    """Convert an OSError into an InputError that names the failed `action` and the `path`."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"cannot {action} it: {reason}.", source=str(path)) from None


def check_size_limit(size: int, max_bytes: int, source: str) -> None:
    """Raise an InputError for `source` if its `size` exceeds `max_bytes`."""
    if size > max_bytes:
        raise InputError(
            f"the input is over {max_bytes // 2**20:,} MB. Split it up.", source=source
        )


def read_with_limit(stream: BinaryIO, max_bytes: int, source: str) -> bytes:
    """Read all of `stream`, and raise an InputError if it is longer than `max_bytes`."""
    content = stream.read(max_bytes + 1)
    check_size_limit(len(content), max_bytes, source)
    return content


def require_writable(path: StrPath) -> None:
    """Raise an InputError if `path` is a directory or a read-only file.

    An atomic replacement needs no permission on the file itself, so it would not detect the latter.
    """
    target = Path(path)
    with translate_os_errors("write", path):
        if target.is_dir():
            raise InputError("the path is a directory. Name a file.", source=str(path))
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            problem = "the file is read-only, so it is not replaced. Choose another name."
            raise InputError(problem, source=str(path))


def require_suffix(path: StrPath, format_name: str, *suffixes: str) -> None:
    """Raise an InputError if `path` has a suffix that is not among `suffixes`."""
    if Path(path).suffix.lower() not in ("", *suffixes):
        problem = f"the file is saved as {format_name}, so its name must end in {suffixes[0]}."
        raise InputError(problem, source=str(path))


def require_json_suffix(path: StrPath) -> None:
    """Raise an InputError if `path` has a suffix for neither JSON nor its superset, YAML."""
    require_suffix(path, "JSON", ".json", ".yaml", ".yml")


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary file that atomically replaces `path` if the block succeeds."""
    require_writable(path)
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    with translate_os_errors("write", path):
        if Path(path).exists() and not Path(path).is_file():  # Write a device or pipe directly.
            yield Path(path)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary_path.touch()
            if target.exists():
                _copy_permissions(target, temporary_path)
            yield temporary_path
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)


def _copy_permissions(source: Path, destination: Path) -> None:
    source_stat = source.stat()
    if hasattr(os, "chown"):
        # Only an administrator may change the owner, but the group can often be preserved.
        for user_id, group_id in [(-1, source_stat.st_gid), (source_stat.st_uid, -1)]:
            with suppress(OSError):
                os.chown(destination, user_id, group_id)
    destination.chmod(stat.S_IMODE(source_stat.st_mode))


def write_bytes_atomically(path: StrPath, content: bytes) -> None:
    """Replace the file `path` with `content`, or leave it unchanged on failure."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def check_output_paths(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Raise an InputError if an output is also an input or another output, or is not writable."""
    used_paths = list(inputs)
    for path in filter(None, outputs):
        for used_path in used_paths:
            both_exist = path.exists() and used_path.exists()
            if path.samefile(used_path) if both_exist else path.resolve() == used_path.resolve():
                problem = "the command already uses that file. Choose another name."
                raise InputError(problem, source=str(path))
        require_writable(path)
        used_paths.append(path)
