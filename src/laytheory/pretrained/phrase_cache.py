"""A disk cache of the embeddings of fixed phrases."""

import base64
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from laytheory.utils.arrays import Floats
from laytheory.utils.cache import read_cache, write_cache
from laytheory.utils.progress import open_progress_bar

_BATCH_SIZE = 8


def to_unit_length(vectors: Floats) -> Floats:
    """Return `vectors` scaled to length 1 along the last axis."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class PhraseCache:
    """A cache of one model's phrase embeddings, in memory and on disk.

    Use it only for prompts, because users' descriptions must never be written to disk.
    """

    def __init__(
        self,
        identity: str,
        embed: Callable[[Sequence[str]], Floats],
        bundled_embeddings: Mapping[str, Floats] | None = None,
    ) -> None:
        self._identity, self._embed = identity, embed
        self._embeddings = dict(bundled_embeddings or {})

    def __call__(self, phrases: Sequence[str]) -> Floats:
        """Return the embeddings of `phrases`, of shape `[phrase, dimension]`."""
        uncached_phrases = [
            phrase for phrase in dict.fromkeys(phrases) if not self._try_load_embedding(phrase)
        ]
        with open_progress_bar(
            "New phrases", len(uncached_phrases), bool(uncached_phrases)
        ) as advance:
            for start in range(0, len(uncached_phrases), _BATCH_SIZE):
                batch = uncached_phrases[start : start + _BATCH_SIZE]
                for phrase, vector in zip(batch, self._embed(batch).astype("<f4"), strict=True):
                    write_cache(
                        "phrases", [self._identity, phrase], base64.b64encode(vector).decode()
                    )
                    self._embeddings[phrase] = vector
                advance(len(batch))
        return np.array([self._embeddings[phrase] for phrase in phrases], dtype=np.float32)

    def embed_ensembles(self, groups: Sequence[Sequence[str]]) -> Floats:
        """Return the unit mean embedding of each of `groups`, of shape `[group, dimension]`."""
        vectors = self([phrase for group in groups for phrase in group])
        split_indices = np.cumsum([len(group) for group in groups])[:-1]
        means = [group_vectors.mean(axis=0) for group_vectors in np.split(vectors, split_indices)]
        return to_unit_length(np.array(means))

    def _try_load_embedding(self, phrase: str) -> bool:
        """Load the embedding of `phrase` from disk if needed, and return whether it exists."""
        if phrase not in self._embeddings and (
            cached_base64 := read_cache("phrases", [self._identity, phrase])
        ):
            self._embeddings[phrase] = np.frombuffer(base64.b64decode(cached_base64), "<f4")
        return phrase in self._embeddings
