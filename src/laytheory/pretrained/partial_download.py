"""Download of a subset of the tensors in a safetensors file, with HTTP range requests."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from laytheory.pretrained import hub
from laytheory.utils.cache import report_cache_errors
from laytheory.utils.errors import InputError
from laytheory.utils.progress import open_progress_bar

WEIGHTS_FILE, TOKENIZER_FILE = "model.safetensors", "tokenizer.json"
_PREFIX_BYTES = 8  # A safetensors file starts with the length of its header.
_PARTIAL_CONTENT = 206
_MEGABYTE = 1_000_000
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/", re.IGNORECASE)

logger = logging.getLogger(__name__)


class TensorSubset(NamedTuple):
    """The tensors whose names start with one of `prefixes`, and the SHA-256 of their bytes."""

    prefixes: tuple[str, ...]
    checksum: str


class _RangesUnsupportedError(Exception):
    """The server does not honor range requests."""


def fetch_tensor_subset(name: str, subset: TensorSubset, directory: Path) -> Path:
    """Return a directory with the model's tokenizer and at least the tensors in `subset`.

    An interrupted download resumes from the partial file in `directory`. If the hub does not
    support range requests, the whole model is downloaded.
    """
    from huggingface_hub import hf_hub_download, hf_hub_url

    try:
        revision = hub.fetch_model_info(name, hub.PINNED_MODELS[name].revision).sha
        _fetch_tensors(
            name,
            hf_hub_url(name, WEIGHTS_FILE, revision=revision),
            subset,
            directory / WEIGHTS_FILE,
        )
        hf_hub_download(
            name, TOKENIZER_FILE, revision=revision, local_dir=directory, force_download=True
        )
    except _RangesUnsupportedError:
        return hub.fetch_model(name, [TOKENIZER_FILE, WEIGHTS_FILE])
    except Exception as error:  # Hub, HTTP and disk errors have no common base class.
        if isinstance(error, OSError) and error.strerror:
            with report_cache_errors(directory.parent):
                raise
        raise InputError(hub.describe_download_error(name, error), source=name) from None
    return directory


def _fetch_tensors(name: str, url: str, subset: TensorSubset, output_path: Path) -> None:
    header, spans = _build_subset_header(url, subset.prefixes)
    total_bytes = sum(map(len, spans))
    logger.warning(
        "Fetching the encoder of %s (%s MB) from the model hub, once.",
        name,
        f"{total_bytes // _MEGABYTE:,}",
    )
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with (
        output_path.open("a+b") as file,
        open_progress_bar("Megabytes", total_bytes // _MEGABYTE, True) as advance,
    ):
        file.write(header[file.tell() :])
        resumed_bytes, reported_megabytes = file.tell() - len(header), 0
        for span in spans:
            missing_range = span[resumed_bytes:]
            resumed_bytes = max(resumed_bytes - len(span), 0)
            for chunk in _stream_range(url, missing_range):
                file.write(chunk)
                written_megabytes = (file.tell() - len(header)) // _MEGABYTE
                advance(written_megabytes - reported_megabytes)
                reported_megabytes = written_megabytes
        file.seek(len(header))
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if checksum != subset.checksum:
        output_path.unlink()
        raise InputError("the download does not match its checksum, and was discarded. Try again.")


def _build_subset_header(url: str, prefixes: tuple[str, ...]) -> tuple[bytes, list[range]]:
    """Return a header for the tensors with `prefixes`, and their byte ranges in the full file."""
    length_prefix = b"".join(_stream_range(url, range(_PREFIX_BYTES)))
    data_start = _PREFIX_BYTES + int.from_bytes(length_prefix, "little")
    tensors = json.loads(b"".join(_stream_range(url, range(_PREFIX_BYTES, data_start))))
    selected_names = [name for name in tensors if name.startswith(prefixes)]
    entries: dict[str, Any] = {}
    spans: list[range] = []
    size = 0
    for name in sorted(selected_names, key=lambda name: tensors[name]["data_offsets"]):
        span_start, span_end = (data_start + offset for offset in tensors[name]["data_offsets"])
        entries[name] = tensors[name] | {"data_offsets": [size, size + span_end - span_start]}
        size += span_end - span_start
        if spans and spans[-1].stop == span_start:
            span_start = spans.pop().start
        spans.append(range(span_start, span_end))
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % _PREFIX_BYTES)  # The padding aligns the tensors.
    return len(header).to_bytes(_PREFIX_BYTES, "little") + header, spans


def _stream_range(url: str, span: range) -> Iterator[bytes]:
    """Yield exactly the bytes in `span`, whichever range each response's Content-Range states."""
    from huggingface_hub import constants, get_session, hf_raise_for_status
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    position = span.start
    while position < span.stop:
        headers = {"Range": f"bytes={position}-{span.stop - 1}", "Accept-Encoding": "identity"}
        with get_session().stream(
            "GET",
            url,
            headers=build_hf_headers() | headers,
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
            follow_redirects=True,
        ) as response:
            hf_raise_for_status(response)
            content_range = _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
            if response.status_code != _PARTIAL_CONTENT or not content_range:
                raise _RangesUnsupportedError
            offset, requested_position = int(content_range[1]), position
            if not offset <= position <= int(content_range[2]):
                raise _RangesUnsupportedError
            for chunk in response.iter_bytes(_MEGABYTE):
                requested_bytes = chunk[position - offset : span.stop - offset]
                yield requested_bytes
                position, offset = position + len(requested_bytes), offset + len(chunk)
                if offset > span.stop:
                    break
        if position == requested_position:
            raise _RangesUnsupportedError
