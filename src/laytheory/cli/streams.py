"""Setup of the standard streams, any of which the parent process may have closed."""

import codecs
import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from laytheory.utils.errors import InputError

_ASCII_REPLACEMENTS = dict(zip("─▁▂▃▄▅▆▇█", "-..::++##", strict=True))


class _ClosedStream(io.BufferedIOBase):
    """A substitute for a closed standard stream, which raises an error only when it is used."""

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> NoReturn:
        raise InputError("cannot read from a closed stream.", source="standard input")

    read1 = read

    def write(self, content: Any) -> int:
        if len(content):
            raise OSError(errno.EBADF, "standard output is closed")
        return 0


def configure_standard_streams() -> None:
    """Replace each closed stream, and make standard output accept every character."""
    # A file that took a free descriptor from 0 to 2 would receive the output of C libraries.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(_ClosedStream(), "utf-8")
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream(), "utf-8", write_through=True)
    if sys.stderr is None:
        sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The encoding of a pipe on Windows may lack the characters that tables are drawn with.
        codecs.register_error("laytheory", _replace_with_ascii)
        sys.stdout.reconfigure(errors="laytheory")


def print_diagnostic(message: object, end: str = "\n") -> None:
    """Print to standard error. If that fails, as after a hangup, the command continues."""
    with suppress(OSError):
        print(message, end=end, file=sys.stderr, flush=True)


def _replace_with_ascii(error: Any) -> tuple[str, int]:
    """Return an ASCII replacement for the text in a UnicodeEncodeError, and the resume position."""
    unencodable_text = error.object[error.start : error.end]
    replacements = (_ASCII_REPLACEMENTS.get(character, "?") for character in unencodable_text)
    return "".join(replacements), error.end
