"""Detection of a file's encoding, and decoding of its bytes into lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from laytheory.tabular.source import TableFile
from laytheory.utils.errors import InputError
from laytheory.utils.options import format_option

MAX_LINE_LENGTH = 64 * 2**20
_ENCODING_LABELS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_SAMPLE_BYTES = 2**20


def detect_encoding(file: TableFile) -> str:
    """Return the first of UTF-8, UTF-16 and Windows-1252 that decodes a sample of `file`."""
    from charset_normalizer import from_bytes

    with file.open() as stream:
        sample = _read_first_non_ascii_chunk(stream)
    # The library ranks encodings by resemblance to prose, which is unreliable for tables.
    encodings = list(_ENCODING_LABELS)
    matches = from_bytes(sample, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise _build_decoding_error(file, "UTF-8, UTF-16 or Windows-1252")
    return _ENCODING_LABELS[min((match.encoding for match in matches), key=encodings.index)]


def _read_first_non_ascii_chunk(stream: BinaryIO) -> bytearray:
    """Return the first chunk that can reveal the encoding, extended to a character boundary."""
    while chunk := bytearray(stream.read(_SAMPLE_BYTES)):
        if not chunk.isascii():
            while chunk[-1] > 127 and (trailing_bytes := stream.read(2)):
                chunk += trailing_bytes
            break
    return chunk


@contextmanager
def open_text(file: TableFile, encoding: str) -> Iterator[TextIO]:
    """Open `file` as text without its byte-order mark. Decoding errors become `InputError`."""
    with file.open() as stream:
        try:
            text_stream = io.TextIOWrapper(stream, encoding, newline="")
        except LookupError:
            raise _build_decoding_error(file, encoding) from None
        try:
            if text_stream.read(1) != "\ufeff":
                text_stream.seek(0)
            yield text_stream
        except UnicodeError:
            raise _build_decoding_error(file, encoding) from None


def iter_lines(file: TableFile, encoding: str) -> Iterator[str]:
    """Yield the lines of `file`, rejecting any that reaches `MAX_LINE_LENGTH`."""
    with open_text(file, encoding) as stream:
        while line := stream.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                message = (
                    f"a line exceeds {MAX_LINE_LENGTH // 2**20} MB. Put each row on its own line."
                )
                raise InputError(message, source=file.name)
            yield line


def _build_decoding_error(file: TableFile, encoding: str) -> InputError:
    return InputError(
        f"the file is not {encoding} text. Pass its encoding, as in "
        f"{format_option('encoding', 'cp1251')}. If it is not text, give it the right extension, "
        "such as .xlsx.",
        source=file.name,
        option="encoding",
    )
