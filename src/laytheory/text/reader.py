"""The story reader: a frozen text encoder, with linear heads fitted on real events."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from laytheory.core.lexicon import EVENT_EMOTIONS, get_expressed_valence, get_valence
from laytheory.pretrained import hub
from laytheory.text.labels import load_emotion_labels
from laytheory.text.preprocessing import UnreadableTextError, prepare_text
from laytheory.utils.arrays import Floats, log_softmax
from laytheory.utils.cache import compute_digest, get_shared_instance
from laytheory.utils.errors import prefix_error_path
from laytheory.utils.extras import require_extra
from laytheory.utils.parameters import PARAMETERS_DIRECTORY

ReaderName = Literal["accurate", "light"]
READER_NAMES: tuple[ReaderName, ...] = get_args(ReaderName)
DEFAULT_READER: ReaderName = "accurate"

# The penalty is in standard deviations, for a text that certainly has the opposite valence.
_OPPOSITE_VALENCE_PENALTY = 2.0
_MAX_CACHED_TEXTS = 20_000
# A table's blocks are smaller than this, and report their own progress.
_PROGRESS_THRESHOLD = 300


class ReaderOutputs(NamedTuple):
    """A reader's outputs for a batch of texts. Each is linear in the embedding.

    Attributes:
        logits: The logits of the 13 everyday emotions, of shape `[text, emotion]`.
        appraisal_shifts: The deviations from the typical appraisals of each of those emotions, of
            shape `[text, appraisal]`.
        rating_residuals: The part of the 20 emotion ratings that the logits and shifts do not
            explain, of shape `[text, emotion]`.
        similarities: The similarity to each built-in label's phrases, in standard deviations, of
            shape `[text, label]`.
    """

    logits: Floats
    appraisal_shifts: Floats
    rating_residuals: Floats
    similarities: Floats

    @property
    def log_probabilities(self) -> Floats:
        return log_softmax(self.logits)

    @property
    def scores(self) -> Floats:
        """The similarities `[text, label]`, penalized by the probability of the opposite valence.

        "The worst day of my life" resembles a phrase for happiness in everything but valence.
        """
        emotion_valences = list(map(get_expressed_valence, EVENT_EMOTIONS))
        label_valences = list(map(get_valence, load_emotion_labels()))
        is_opposite_valence = np.outer(emotion_valences, label_valences) < 0
        emotion_penalties = _OPPOSITE_VALENCE_PENALTY * np.exp(self.log_probabilities)
        return self.similarities - emotion_penalties @ is_opposite_valence


def get_parameters_file_name(reader_name: str) -> str:
    """Return the name of the bundled file with the linear heads of the reader `reader_name`."""
    return f"reader.{reader_name}.npz"


def get_reader(name: str) -> StoryReader:
    """Return the reader `name`, which is loaded once per process."""
    require_extra("text", "reading text")
    return get_shared_instance(StoryReader, name)


def prepare_story(text: str) -> str:
    """Return `text` as the reader's input, without loading a model.

    Raises:
        UnreadableTextError: `text` is missing, too long or not English.
    """
    return normalize_sentence(prepare_text(text))


def normalize_sentence(text: str) -> str:
    """Capitalize and terminate `text`, because the encoders treat their absence as meaningful."""
    if text.isupper():  # Words in capitals split into rare tokens.
        text = text.lower()
    terminator = "." if text[-1].isalnum() else ""
    return text[0].upper() + text[1:] + terminator


class StoryReader:
    """A text encoder with linear heads, and an in-memory cache of recent outputs.

    The cache is needed because `plan` reads the same story for each option.

    Attributes:
        encoder: The frozen text encoder.
        base_rates: The everyday emotions' frequencies in the training events, of shape `[emotion]`.
        identity: A fingerprint of the encoder and the heads.
        notes: Notes for the user that apply to every output.
    """

    def __init__(self, name: str) -> None:
        from laytheory.pretrained.text_encoders import TextEncoder

        self.encoder = get_shared_instance(TextEncoder, name)
        with np.load(PARAMETERS_DIRECTORY / get_parameters_file_name(name)) as parameters:
            self._weights = parameters["weights"].astype(float)
            self._offsets = parameters["offsets"]
            self._split_indices = np.cumsum(parameters["sizes"])[:-1]
            fitted_identity = str(parameters["identity"])
            self.base_rates: Floats = parameters["base_rates"]
        self.identity = compute_digest(self.encoder.identity, self._offsets.tolist())[:16]
        model_name = self.encoder.spec.model
        self.notes = hub.format_weight_mismatch_notes(
            model_name, self.encoder.identity, fitted_identity
        )
        self._output_cache: OrderedDict[str, Floats] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, texts: Sequence[str]) -> ReaderOutputs:
        """Return the outputs for `texts`, each of which `prepare_story` has returned.

        Raises:
            UnreadableTextError: A text has no tokens or too many. The error's `place` is its index.
        """
        with self._lock:
            outputs = {
                text: self._output_cache[text] for text in texts if text in self._output_cache
            }
        uncached_tokens: dict[str, list[int]] = {}
        for index, text in enumerate(texts):
            if text not in outputs and text not in uncached_tokens:
                with prefix_error_path(index):
                    uncached_tokens[text] = self._tokenize_text(text)
        if uncached_tokens:
            embeddings = self.encoder.embed(
                list(uncached_tokens.values()), progress=len(uncached_tokens) > _PROGRESS_THRESHOLD
            )
            outputs.update(
                zip(uncached_tokens, embeddings @ self._weights + self._offsets, strict=True)
            )
            with self._lock:
                self._output_cache.update(outputs)
                while len(self._output_cache) > _MAX_CACHED_TEXTS:
                    self._output_cache.popitem(last=False)
        return ReaderOutputs(
            *np.split(np.array([outputs[text] for text in texts]), self._split_indices, axis=1)
        )

    def _tokenize_text(self, text: str) -> list[int]:
        tokens, max_tokens = self.encoder.tokenize(text), self.encoder.spec.max_tokens
        if not tokens:
            raise UnreadableTextError(
                "the text contains no word in the reader's vocabulary. Write it in English."
            )
        if len(tokens) > max_tokens:
            raise UnreadableTextError(
                f"the text has {len(tokens):,} tokens, and the reader accepts at most "
                f"{max_tokens:,}. Keep only the part that describes what happened."
            )
        return tokens
