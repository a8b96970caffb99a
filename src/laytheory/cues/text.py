"""The `text` cue: a free-text description of the person."""

import textwrap
from dataclasses import replace

import numpy as np

from laytheory.core.evidence import Evidence
from laytheory.core.lexicon import EVENT_EMOTIONS, NEUTRAL, get_canonical_name
from laytheory.core.scale import Scale
from laytheory.cues.base import ScenarioCue
from laytheory.cues.categories import build_category_evidence
from laytheory.cues.looks import compute_category_weights
from laytheory.cues.score_calibration import (
    PerceivedScores,
    build_calibrated_evidence,
    find_supported_emotions,
)
from laytheory.text.labels import load_emotion_labels
from laytheory.text.reader import DEFAULT_READER, ReaderName, get_reader, prepare_story
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import prefix_error_path, strip_batch_index

_MAX_LABEL_LENGTH = 30
_NO_EMOTION_NOTE = "it seems to say nothing of feelings."


class TextCue(ScenarioCue):
    """How the person looks or acts, in English. This cue needs the text extra."""

    text: str
    reader: ReaderName = DEFAULT_READER

    def compute_evidence(self, scale: Scale, preset: str | None) -> Evidence:
        with prefix_error_path("text"):
            return build_text_evidence("text", self.text, self.reader, scale, preset)


def build_text_evidence(
    cue_key: str, text: str, reader_name: str, scale: Scale, preset: str | None
) -> Evidence:
    """Build the evidence of `text` with the story reader. `cue_key` starts its label."""
    shortened_text = textwrap.shorten(
        text[: 2 * _MAX_LABEL_LENGTH], _MAX_LABEL_LENGTH, placeholder="..."
    )
    label, text = f'{cue_key} "{shortened_text}"', prepare_story(text)
    if scale.exclusive and not preset:
        return _build_categorical_evidence(label, text, reader_name, scale)
    return build_calibrated_evidence(
        "text", label, scale, preset, lambda emotions: score_text(text, emotions, reader_name)
    )


def score_text(
    text: str, emotions: tuple[str, ...], reader_name: str = DEFAULT_READER
) -> PerceivedScores:
    """Score `text` for each of `emotions` with the story reader `reader_name`."""
    reader = get_reader(reader_name)
    with strip_batch_index():
        outputs = reader.read([text])
    scores = dict(zip(load_emotion_labels(), outputs.scores[0].tolist(), strict=True))
    strength, notes = _compute_strength(np.exp(outputs.log_probabilities[0]), reader.notes)
    return PerceivedScores(
        np.array([scores[get_canonical_name(name)] for name in emotions]), strength, notes
    )


def _compute_strength(
    probabilities: Floats, notes: tuple[str, ...]
) -> tuple[float, tuple[str, ...]]:
    """Compute the strength, P(any emotion) - P(neutral), and add a note if it is not positive."""
    strength = max(1 - 2 * probabilities.item(EVENT_EMOTIONS.index(NEUTRAL)), 0.0)
    return strength, notes if strength else (_NO_EMOTION_NOTE, *notes)


def _build_categorical_evidence(label: str, text: str, reader_name: str, scale: Scale) -> Evidence:
    """Build evidence from P(emotion | text) / P(emotion), which needs no calibration."""
    reader = get_reader(reader_name)
    with strip_batch_index():
        probabilities = np.exp(reader.read([text]).log_probabilities[0])
    strength, notes = _compute_strength(probabilities, reader.notes)
    if not strength:
        return Evidence.silent(label, scale, notes)
    if scale.emotions == EVENT_EMOTIONS:
        ratios = probabilities / reader.base_rates
    else:
        notes += find_supported_emotions(scale)[1]
        ratios = compute_category_weights(EVENT_EMOTIONS, probabilities, reader.base_rates, scale)
    return replace(build_category_evidence(label, ratios**strength), notes=notes)
