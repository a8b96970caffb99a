"""The default image-text encoder: SigLIP on ONNX Runtime, without PyTorch."""

import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.Image import Image as PillowImage
from safetensors import safe_open
from tokenizers import Tokenizer

from laytheory.pretrained import hub
from laytheory.pretrained.build_cache import ensure_built
from laytheory.pretrained.onnx_session import open_session
from laytheory.pretrained.phrase_cache import to_unit_length
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import cache_with_lock, get_cache_directory

_IMAGE_SIDE, _PATCH_SIDE, _TOKEN_COUNT = 224, 16, 64
_GRAPH_FILE, _GRAPH_VERSION = "graph.onnx", 1
_PUNCTUATION_REMOVAL_TABLE = str.maketrans("", "", string.punctuation)


class SiglipEncoder:
    """A SigLIP encoder that builds each tower on first use.

    The default prompts have bundled embeddings, so the text tower is built only for other phrases.
    """

    def __init__(self, directory: Path, is_quantized: bool) -> None:
        self._directory, self._is_quantized = directory, is_quantized
        self._weights_path = hub.find_model_file(directory, "model.safetensors")
        self.identity = hub.compute_fingerprint(directory)
        with hub.report_load_errors(directory), safe_open(self._weights_path, "np") as weights:
            self.sharpness = float(np.exp(weights.get_tensor("logit_scale").item()))

    def picture(self, image: PillowImage) -> Floats:
        """Return the unit embedding of `image`, of shape `[dimension]`."""
        resized = image.resize((_IMAGE_SIDE, _IMAGE_SIDE), Image.Resampling.BICUBIC)
        pixels = np.asarray(resized, dtype=np.float32) / 127.5 - 1
        grid_side = _IMAGE_SIDE // _PATCH_SIDE
        grid = pixels.reshape(grid_side, _PATCH_SIDE, grid_side, _PATCH_SIDE, 3)
        patches = grid.transpose(0, 2, 4, 1, 3).reshape(1, grid_side**2, -1)
        session = _open_tower_session(
            self._weights_path, self.identity, "vision", self._is_quantized
        )
        return to_unit_length(session.run(None, {"input": patches})[0].ravel())

    def phrases(self, phrases: Sequence[str]) -> Floats:
        """Return the unit embeddings of `phrases`, of shape `[phrase, dimension]`."""
        normalized_phrases = [
            " ".join(phrase.lower().translate(_PUNCTUATION_REMOVAL_TABLE).split())
            for phrase in phrases
        ]
        encodings = _load_tokenizer(self._directory).encode_batch(normalized_phrases)
        tokens = np.array([encoding.ids for encoding in encodings])
        session = _open_tower_session(self._weights_path, self.identity, "text", False)
        return to_unit_length(session.run(None, {"input": tokens.astype(np.int64)})[0][:, 0])


@cache_with_lock
def _load_tokenizer(directory: Path) -> Any:
    with hub.report_load_errors(directory):
        tokenizer = Tokenizer.from_file(str(hub.find_model_file(directory, "tokenizer.json")))
    tokenizer.enable_truncation(_TOKEN_COUNT)
    tokenizer.enable_padding(length=_TOKEN_COUNT, pad_id=tokenizer.token_to_id("</s>"))
    return tokenizer


@cache_with_lock
def _open_tower_session(weights_path: Path, identity: str, tower: str, is_quantized: bool) -> Any:
    precision = "int8" if is_quantized else "fp32"
    build_directory = (
        get_cache_directory() / "towers" / f"{identity}-{tower}-{precision}-{_GRAPH_VERSION}"
    )

    def build_tower(output_directory: Path) -> None:
        from laytheory.pretrained.siglip_graph import write_tower

        with hub.report_load_errors(weights_path.parent):
            write_tower(weights_path, tower, is_quantized, output_directory / _GRAPH_FILE)

    ensure_built(build_directory, build_tower)
    with hub.report_load_errors(build_directory):
        return open_session(build_directory / _GRAPH_FILE)
