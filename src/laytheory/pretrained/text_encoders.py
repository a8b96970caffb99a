"""The pretrained text encoders of the story readers, on ONNX Runtime without PyTorch."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from laytheory.pretrained import hub
from laytheory.pretrained.build_cache import ensure_built
from laytheory.pretrained.onnx_session import open_session
from laytheory.pretrained.partial_download import (
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    TensorSubset,
    fetch_tensor_subset,
)
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import get_cache_directory
from laytheory.utils.progress import open_progress_bar

_GRAPH_FILE, _IDENTITY_FILE, _GRAPH_VERSION = "graph.onnx", "identity.txt", 1
_MAX_BATCH_TOKENS = 384
_PADDING_BIAS = np.float32(-1e9)
_MAX_HASHED_TENSOR_SIZE = 4096  # The fingerprint omits tensors with more elements than this.


@dataclass(frozen=True)
class TextEncoderSpec:
    """The specification of how one pretrained model embeds a text.

    Attributes:
        model: The model's name on the hub.
        architecture: "t5" or "bert".
        prefix: The prompt that precedes the text.
        suffix: The prompt that follows the text.
        max_tokens: The maximum length of the text, without `prefix` and `suffix`.
        sentinel_token: A token in `suffix` that is a placeholder for the answer. Its hidden state
            is concatenated to the mean state of the text.
        tensor_subset: The required tensors, or None if all are required.
        build_checksum: The checksum of a known good build from the pinned revision.
    """

    model: str
    architecture: str
    prefix: str
    suffix: str
    max_tokens: int
    sentinel_token: str | None = None
    tensor_subset: TensorSubset | None = None
    build_checksum: str | None = None


TEXT_ENCODER_SPECS = {
    "accurate": TextEncoderSpec(
        "google/flan-t5-large",
        "t5",
        prefix='What emotion did the person feel in this situation? "',
        suffix='" They felt <extra_id_0>.</s>',
        max_tokens=1000,
        sentinel_token="<extra_id_0>",
        tensor_subset=TensorSubset(
            ("encoder.", "shared."),
            "5c918db004b7d9ac2f9213ef741495c033ce8d8879ccc5a42ed3b9f19c5df300",
        ),
        build_checksum="cd2376588911d5abfe6b139274795c3e",
    ),
    "light": TextEncoderSpec(
        "intfloat/e5-small-v2", "bert", prefix="[CLS] query:", suffix="[SEP]", max_tokens=500
    ),
}


class TextEncoder:
    """The tokenizer and encoder of one story reader.

    Attributes:
        spec: The model and its prompts.
        identity: A fingerprint of the weights, which does not depend on their location.
    """

    def __init__(self, reader_name: str) -> None:
        self.spec = spec = TEXT_ENCODER_SPECS[reader_name]
        build_directory = _ensure_encoder_built(spec)
        with hub.report_load_errors(build_directory):
            self.identity = (build_directory / _IDENTITY_FILE).read_text()
            self._session = open_session(build_directory / _GRAPH_FILE)
            self._tokenizer = Tokenizer.from_file(str(build_directory / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._prefix_tokens = self._encode(spec.prefix)
        self._suffix_tokens = self._encode(spec.suffix)
        self._sentinel_index = None  # This indexes `_suffix_tokens`.
        if spec.sentinel_token:
            self._sentinel_index = self._suffix_tokens.index(self._encode(spec.sentinel_token)[-1])
        self._special_token_ids = {
            token_id
            for token_id, token in self._tokenizer.get_added_tokens_decoder().items()
            if "unk" not in token.content.lower()
        }

    def tokenize(self, text: str) -> list[int]:
        """Return the token IDs of `text`, without any special tokens that a user has typed."""
        return [token for token in self._encode(text) if token not in self._special_token_ids]

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def embed(self, texts: Sequence[list[int]], progress: bool = False) -> Floats:
        """Return the embeddings of the tokenized `texts`, of shape `[text, dimension]`."""
        embeddings: dict[int, Floats] = {}
        with open_progress_bar("Reading", len(texts), progress) as advance:
            for batch in self._iter_batches(texts):
                embeddings.update(
                    zip(batch, self._embed_batch([texts[index] for index in batch]), strict=True)
                )
                advance(len(batch))
        return np.array([embeddings[index] for index in range(len(texts))])

    def _iter_batches(self, texts: Sequence[list[int]]) -> Iterator[list[int]]:
        """Yield batches of indices into `texts`, grouped by length to minimize padding."""
        batch: list[int] = []
        for index in sorted(range(len(texts)), key=lambda index: len(texts[index])):
            length = len(self._prefix_tokens) + len(texts[index]) + len(self._suffix_tokens)
            if batch and (len(batch) + 1) * length > _MAX_BATCH_TOKENS:
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch

    def _embed_batch(self, texts: Sequence[list[int]]) -> Iterator[Floats]:
        sequences = [self._prefix_tokens + text + self._suffix_tokens for text in texts]
        lengths = np.array([len(sequence) for sequence in sequences])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.zeros(is_token.shape, np.int64)
        tokens[is_token] = np.concatenate(sequences)
        padding = _PADDING_BIAS * ~is_token[:, None, None]
        (states,) = self._session.run(None, {"tokens": tokens, "padding": padding})
        for state, text in zip(states, texts, strict=True):
            start, end = len(self._prefix_tokens), len(self._prefix_tokens) + len(text)
            mean = state[start:end].mean(axis=0)
            yield (
                mean
                if self._sentinel_index is None
                else np.concatenate([mean, state[end + self._sentinel_index]])
            )


def _ensure_encoder_built(spec: TextEncoderSpec) -> Path:
    """Return the directory of the encoder's graph, building it if it is missing or corrupt."""
    local_directory = hub.find_local_model(spec.model)
    revision = hub.PINNED_MODELS[spec.model].revision
    version = hub.compute_fingerprint(local_directory) if local_directory else revision[:16]
    build_directory = (
        get_cache_directory() / "readers" / f"{Path(spec.model).name}-{version}-{_GRAPH_VERSION}"
    )
    download_directory = Path(f"{build_directory}.download")

    def build_encoder(output_directory: Path) -> None:
        model_directory = local_directory or _fetch_encoder_weights(spec, download_directory)
        _build_encoder_files(spec, model_directory, output_directory)
        shutil.rmtree(download_directory, ignore_errors=True)

    ensure_built(build_directory, build_encoder, None if local_directory else spec.build_checksum)
    return build_directory


def _fetch_encoder_weights(spec: TextEncoderSpec, download_directory: Path) -> Path:
    if spec.tensor_subset is None:
        return hub.fetch_model(spec.model, [TOKENIZER_FILE, WEIGHTS_FILE])
    snapshot_directory = hub.find_cached_snapshot(
        spec.model, hub.PINNED_MODELS[spec.model].revision
    )
    if snapshot_directory and (snapshot_directory / TOKENIZER_FILE).exists():
        return snapshot_directory
    return fetch_tensor_subset(spec.model, spec.tensor_subset, download_directory)


def _build_encoder_files(
    spec: TextEncoderSpec, model_directory: Path, output_directory: Path
) -> None:
    from laytheory.pretrained.text_graphs import write_encoder

    weights_path = hub.find_model_file(model_directory, WEIGHTS_FILE)
    tokenizer_path = hub.find_model_file(model_directory, TOKENIZER_FILE)
    with hub.report_load_errors(model_directory):
        write_encoder(weights_path, spec.architecture, output_directory / _GRAPH_FILE)
        shutil.copyfile(tokenizer_path, output_directory / TOKENIZER_FILE)
        (output_directory / _IDENTITY_FILE).write_text(_compute_encoder_fingerprint(weights_path))


def _compute_encoder_fingerprint(weights_path: Path) -> str:
    """Hash the encoder's small tensors, which are the same in a partial and a full download."""
    hasher = hashlib.sha256()
    with safe_open(weights_path, "np") as source:
        for name in sorted(source.keys()):
            size = np.prod(source.get_slice(name).get_shape())
            if name.startswith("encoder.") and size <= _MAX_HASHED_TENSOR_SIZE:
                hasher.update(source.get_tensor(name).tobytes())
    return hasher.hexdigest()[:16]
