"""Embeddings of the training texts, cached on disk because they take minutes to compute.

Only data sets use this cache. Users' stories are never written to disk.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from laytheory.pretrained.text_encoders import TextEncoder
from laytheory.text.reader import normalize_sentence
from laytheory.utils.arrays import Floats
from laytheory.utils.cache import compute_digest, get_cache_directory, get_shared_instance
from laytheory.utils.files import translate_os_errors
from laytheory.utils.progress import open_progress_bar

_COMMIT_BATCH_SIZE = 100
_DATABASE_TIMEOUT_SECONDS = 60


def embed_texts(reader: str, texts: Sequence[str]) -> Floats:
    """Return embeddings of shape `[text, dimension]`. An interrupted run resumes from the cache."""
    encoder = get_shared_instance(TextEncoder, reader)
    spec = encoder.spec
    fingerprint = compute_digest(encoder.identity, spec.prefix, spec.suffix)[:16]
    path = get_cache_directory() / "embeddings" / f"{reader}-{fingerprint}.sqlite"
    with translate_os_errors("write to", path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    texts = [normalize_sentence(text.strip()) for text in texts]
    keys = {text: compute_digest(text) for text in texts}
    with closing(sqlite3.connect(path, timeout=_DATABASE_TIMEOUT_SECONDS)) as connection:
        connection.execute(
            "CREATE TABLE IF NOT EXISTS embeddings (key TEXT PRIMARY KEY, vector BLOB)"
        )
        cached = dict(connection.execute("SELECT key, vector FROM embeddings"))
        missing = sorted((text for text, key in keys.items() if key not in cached), key=len)
        with open_progress_bar("Embedding", len(missing), bool(missing)) as advance:
            for start in range(0, len(missing), _COMMIT_BATCH_SIZE):
                batch = missing[start : start + _COMMIT_BATCH_SIZE]
                vectors = encoder.embed(
                    [encoder.tokenize(text)[: spec.max_tokens] for text in batch]
                )
                rows = [
                    (keys[text], vector.astype("<f2").tobytes())
                    for text, vector in zip(batch, vectors, strict=True)
                ]
                with connection:
                    connection.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
                cached.update(rows)
                advance(len(batch))
    return np.array([np.frombuffer(cached[keys[text]], "<f2") for text in texts], dtype=np.float32)
