"""A model's files, from a local directory or from a cached download from the model hub."""

import errno
import hashlib
import json
import logging
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from laytheory.pretrained.checksums import compute_file_checksum, verify_hub_file
from laytheory.utils.cache import read_cache, write_cache
from laytheory.utils.errors import InputError
from laytheory.utils.files import translate_os_errors

MODELS_ENV_VAR = "LAYTHEORY_MODELS"
# Pickles and code are never downloaded.
_DEFAULT_FILE_PATTERNS = ("*.json", "*.txt", "*.model", "*.jinja", "*.safetensors")
_WEIGHT_SUFFIXES = (".safetensors", ".onnx")
_SAMPLE_COUNT, _SAMPLE_BYTES = 128, 512
# These keys give a model's maximum input length. A tokenizer with no limit has a huge value.
_TOKEN_LIMIT_KEYS = {
    "sentence_bert_config.json": ("max_seq_length",),
    "tokenizer_config.json": ("model_max_length",),
    "config.json": ("max_position_embeddings", "n_positions"),
}
# Reading a model never causes these errors, so they are not reported as load errors.
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PinnedModel:
    """The version of a default model on which the parameters and published figures are based.

    Attributes:
        revision: A commit on the model hub.
        megabytes: The size of the download.
        max_input_tokens: The maximum input length, if the model's own files omit it.
    """

    revision: str
    megabytes: int
    max_input_tokens: int | None = None


PINNED_MODELS = {
    "google/siglip-base-patch16-224": PinnedModel("7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 780),
    "facebook/detr-resnet-50": PinnedModel("1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 160),
    # This export lacks the original's sentence_bert_config.json, which sets the limit of 256.
    "Xenova/all-MiniLM-L6-v2": PinnedModel("751bff37182d3f1213fa05d7196b954e230abad9", 90, 256),
    "google/flan-t5-large": PinnedModel("0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a", 3000),
    "intfloat/e5-small-v2": PinnedModel("ffb93f3bd4047442299a41ebb6fa998a38507c52", 134),
    "HuggingFaceTB/SmolVLM-256M-Instruct": PinnedModel(
        "d039ab0d4b9311b617e8ffec1d06c8464364aeb3", 490
    ),
}


def fetch_model(name: str, patterns: Sequence[str] = _DEFAULT_FILE_PATTERNS) -> Path:
    """Return the directory of the model `name`, downloading only missing or corrupt files.

    Args:
        name: A local directory, or a name on the model hub.
        patterns: Glob patterns of the files to download.

    Raises:
        InputError: The download failed, and no intact copy is cached.
    """
    if local_directory := find_local_model(name):
        return local_directory
    revision = PINNED_MODELS[name].revision if name in PINNED_MODELS else None
    key = [name, revision, patterns]
    corrupt_files = []
    match read_cache("models", key, verify=False):
        case {"folder": str(cached_directory), "files": [_, *_] as cached_files} as entry:
            checksums = entry.get("checksums", {})
            corrupt_files = [
                file
                for file in cached_files
                if not verify_hub_file(Path(cached_directory, file), checksums.get(file))
            ]
            if not corrupt_files:
                if not checksums:
                    with suppress(InputError):  # A read-only cache remains usable.
                        _record_download(key, Path(cached_directory), cached_files)
                return Path(cached_directory)
            if Path(cached_directory).is_dir():
                logger.warning(
                    "The cached %s of %s is missing or corrupt.", ", ".join(corrupt_files), name
                )
    try:
        directory, downloaded_files = _download_files(name, revision, patterns, corrupt_files)
    except Exception as error:  # Hub, HTTP and disk errors have no common base class.
        hub_directory = find_cached_snapshot(name, revision)
        if hub_directory and not (corrupt_files and hub_directory == Path(cached_directory)):
            return hub_directory
        raise InputError(describe_download_error(name, error), source=name) from None
    _record_download(key, directory, downloaded_files)
    return directory


def _record_download(key: Any, directory: Path, files: Sequence[str]) -> None:
    checksums = {file: compute_file_checksum(directory / file) for file in files}
    write_cache("models", key, {"folder": str(directory), "files": files, "checksums": checksums})


def disable_hub_telemetry() -> None:
    """Stop the hub client from reporting its environment and transfers.

    The client reads HF_HUB_DISABLE_TELEMETRY only on import, which may have happened already.
    """
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True


def find_local_model(name: str) -> Path | None:
    """Return the directory `name`, or its copy under `LAYTHEORY_MODELS`, or None."""
    candidates = [Path(name).expanduser()]
    if models_root := os.environ.get(MODELS_ENV_VAR):
        models_directory = Path(models_root).expanduser()
        candidates += [models_directory / name, models_directory / Path(name).name]
    return next(filter(Path.is_dir, candidates), None)


def _download_files(
    name: str, revision: str | None, patterns: Sequence[str], corrupt_files: Collection[str]
) -> tuple[Path, list[str]]:
    """Download the files that match `patterns`, and return their directory and names.

    Files are downloaded one at a time, because `snapshot_download` hangs on an unresponsive hub.
    """
    from huggingface_hub import hf_hub_download

    repository_info = fetch_model_info(name, revision)
    available_files = [file.rfilename for file in repository_info.siblings]
    files = [
        file for file in available_files if any(fnmatch(file, pattern) for pattern in patterns)
    ]
    if not any(file.endswith(_WEIGHT_SUFFIXES) for file in files):
        weight_patterns = " or ".join(
            pattern for pattern in patterns if pattern.endswith(_WEIGHT_SUFFIXES)
        )
        raise InputError(
            f"the model has no {weight_patterns} file, and other weight formats are not supported."
        )
    size_text = f" (about {PINNED_MODELS[name].megabytes:,} MB)" if name in PINNED_MODELS else ""
    logger.warning("Fetching %s%s from the model hub, once.", name, size_text)
    # The weights come last, so that a directory that contains them is complete.
    for file in sorted(files, key=lambda file: file.endswith(_WEIGHT_SUFFIXES)):
        for force in (file in corrupt_files, True):
            path = Path(
                hf_hub_download(name, file, revision=repository_info.sha, force_download=force)
            )
            if verify_hub_file(path):
                break
        else:
            raise InputError(f"the download of {file} does not match its checksum. Try again.")
    return path.parents[file.count("/")], files


def fetch_model_info(name: str, revision: str | None) -> Any:
    """Return the model's commit and file list, or the latest if a mirror lacks `revision`."""
    from huggingface_hub import constants, model_info
    from huggingface_hub.errors import RevisionNotFoundError

    disable_hub_telemetry()
    try:
        return model_info(name, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
    except RevisionNotFoundError:
        logger.warning("The hub lacks revision %s of %s. Using the latest.", revision, name)
        return model_info(name, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)


def find_cached_snapshot(name: str, revision: str | None) -> Path | None:
    """Return an intact copy from the hub client's cache, which other programs share, or None."""
    from huggingface_hub import snapshot_download

    disable_hub_telemetry()
    try:
        directory = Path(
            snapshot_download(name, revision=revision, local_files_only=True, allow_patterns=[])
        )
    except OSError, ValueError:
        return None
    paths = [
        path for pattern in (*_DEFAULT_FILE_PATTERNS, "*.onnx") for path in directory.rglob(pattern)
    ]
    has_weights = any(path.suffix in _WEIGHT_SUFFIXES for path in paths)
    return directory if has_weights and all(map(verify_hub_file, paths)) else None


def is_write_error(error: BaseException) -> bool:
    """Return whether `error` reports a full or read-only file system."""
    # Rust extensions, such as the hub's Xet client, give the error number only in the message.
    return any(
        getattr(error, "errno", None) == code or f"(os error {code})" in str(error)
        for code in _WRITE_ERRORS
    )


def describe_download_error(name: str, error: BaseException) -> str:
    """Return a message with the cause of the download error `error`, and advice to fix it."""
    from huggingface_hub import constants, errors

    if isinstance(error, InputError):
        return error.problem
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    error_type, retry_advice = type(error).__name__, "Run the command again"
    if isinstance(error, errors.GatedRepoError):
        cause, advice = "its owners restrict access", "Accept their terms and log in to the hub"
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        cause, advice = "the hub has no model of that name", "Check the name"
    elif isinstance(error, errors.OfflineModeIsEnabled):
        cause, advice = "HF_HUB_OFFLINE is set", "Unset it"
    elif isinstance(error, errors.HfHubHTTPError):
        cause = f"the hub returned status {error.response.status_code}"
        advice = f"{retry_advice} later"
    elif is_write_error(error) or (isinstance(error, OSError) and error.strerror):
        return (
            f"cannot write to the hub's cache, {constants.HF_HUB_CACHE}: "
            f"{getattr(error, 'strerror', None) or error}. Make that directory writable, with "
            "enough free space, or set HF_HOME to another."
        )
    # The hub's client has changed its HTTP library between versions, but not these names.
    elif "Timeout" in error_type:
        cause, advice = "the request timed out", f"{retry_advice} later"
    elif error_type in ("ConnectError", "ProxyError"):
        cause, advice = "the hub could not be reached", "Check the connection"
    else:
        cause, advice = f"the download was interrupted ({error_type})", retry_advice
    return (
        "the model is not a local directory, and could not be fetched from the model hub: "
        f"{cause}. {advice}, or put a copy in DIR/{Path(name).name} and set {MODELS_ENV_VAR}=DIR."
    )


def get_max_input_tokens(name: str, directory: Path) -> int:
    """Return the lowest limit on input tokens in the model's configuration files and its pin."""
    limits = [
        pin.max_input_tokens
        for pinned_name, pin in PINNED_MODELS.items()
        if _is_same_model(pinned_name, name)
    ]
    for file, keys in _TOKEN_LIMIT_KEYS.items():
        if (directory / file).is_file():
            with report_load_errors(directory):
                config = json.loads((directory / file).read_bytes())
                limits += [config.get("text_config", config).get(key) for key in keys]
    return int(min(filter(None, limits), default=sys.maxsize))


def _is_same_model(name: str, other_name: str) -> bool:
    """Return whether two names have the same last component, as a model and its copy do."""
    return Path(name).name == Path(other_name).name


def format_weight_mismatch_notes(
    name: str, actual_fingerprint: str, expected_fingerprint: str
) -> tuple[str, ...]:
    """Return a note about the model `name` if the fingerprints differ, and otherwise no notes."""
    if actual_fingerprint == expected_fingerprint:
        return ()
    revision_advice = (
        f" Its revision {PINNED_MODELS[name].revision[:7]} has the right ones."
        if name in PINNED_MODELS
        else ""
    )
    return (
        f"the weights of {name} differ from those that laytheory's parameters were fitted on, so "
        f"the scores may be off.{revision_advice}",
    )


def find_model_file(directory: Path, *names: str) -> Path:
    """Return the path of the first of `names` that exists in `directory`, or raise InputError."""
    for name in names:
        if (directory / name).is_file():
            return directory / name
    raise InputError(f"the model has no {names[0]}.", source=str(directory))


def compute_fingerprint(directory: Path, pattern: str = "*.safetensors") -> str:
    """Return a path-independent hash of the weights, from samples that are read in milliseconds."""
    hasher, paths = hashlib.sha256(), sorted(directory.glob(pattern))
    if not paths:
        raise InputError(f"the model has no {pattern} file.", source=str(directory))
    for path in paths:
        with translate_os_errors("read", path), path.open("rb") as stream:
            size = path.stat().st_size
            for sample_index in range(_SAMPLE_COUNT):
                stream.seek(size * sample_index // _SAMPLE_COUNT)
                hasher.update(stream.read(_SAMPLE_BYTES))
    return hasher.hexdigest()[:16]


@contextmanager
def report_load_errors(directory: Path | None) -> Iterator[None]:
    """Convert any exception except a write error to an InputError about `directory`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each library raises its own exception types for a corrupt file.
        if isinstance(error, OSError) and is_write_error(error):
            raise
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        message = f"the model cannot be loaded ({reason}). Check its type, or download it again."
        raise InputError(message, source=str(directory or "")) from None
