"""The fast path, which scores an image by its similarity to prompts for each emotion."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from laytheory.core.lexicon import NEUTRAL, get_canonical_name
from laytheory.perception.appearance import compute_appearance
from laytheory.perception.encoder import CalibratedEncoder, ImageEmbeddings
from laytheory.perception.images import Box, draw_red_box
from laytheory.perception.result import MIN_TOP_FACE_SCORE
from laytheory.pretrained.phrase_cache import to_unit_length
from laytheory.text.labels import EMOTIC_LABELS, EmotionLabel, load_emotion_labels, resolve_label
from laytheory.utils.arrays import Floats, softmax

# Zero-shot scores are weak evidence. This value was chosen, not fitted.
LOG_ODDS_PER_SD = 0.5
_MIN_TOP_EVIDENCE = np.log(MIN_TOP_FACE_SCORE / (1 - MIN_TOP_FACE_SCORE)) / LOG_ODDS_PER_SD
_MIN_PROBABILITY = 1e-9


def build_prompt_ensemble(label: EmotionLabel) -> list[str]:
    """Return the prompts that describe a person with the emotion `label`."""
    return [
        *(f"a photo of a person who feels {word}" for word in label.words),
        *(f"a person with a {word} facial expression" for word in label.words),
        *(f"a photo of a person {behavior}" for behavior in label.looks),
    ]


def build_red_box_prompt(name: str) -> str:
    """Return the paper's prompt for the emotion `name`."""
    return f"The person in the red bounding box is feeling {name}"


class CenteredScorer:
    """A scorer that uses prompt ensembles, in standard deviations of the reference."""

    def __init__(
        self, calibrated_encoder: CalibratedEncoder, labels: Sequence[EmotionLabel]
    ) -> None:
        self._calibrated_encoder = calibrated_encoder
        self._weights, self._offsets = self._compute_linear_weights(labels)
        self._is_neutral = np.array([get_canonical_name(label.name) == NEUTRAL for label in labels])

    def __call__(self, embeddings: ImageEmbeddings, box: Box) -> Floats:
        """Return the evidence for the person in `box`, of shape `[label]`."""
        encoder, centering = self._calibrated_encoder.encoder, self._calibrated_encoder.centering
        if not centering:
            return self._weights @ embeddings.embed_person(encoder, box).combined + self._offsets
        appearance = compute_appearance(embeddings, box, encoder, centering)
        evidence = self._weights @ appearance.deviation
        if self._is_neutral.any():
            # A calm face is the origin, so "neutral" has no direction. Its evidence is the
            # reflection of the strongest EMOTIC label's evidence about the top-label threshold.
            max_evidence = (self._emotic_weights @ appearance.deviation).max()
            neutral_evidence = 2 * _MIN_TOP_EVIDENCE - max_evidence
            evidence[self._is_neutral] += appearance.face_visibility * (
                neutral_evidence - evidence[self._is_neutral]
            )
        return evidence

    @cached_property
    def _emotic_weights(self) -> Floats:
        return self._compute_linear_weights(list(map(resolve_label, EMOTIC_LABELS)))[0]

    def _compute_linear_weights(self, labels: Sequence[EmotionLabel]) -> tuple[Floats, Floats]:
        """Return `weights[label, dimension]` and `offsets[label]`, which compute the evidence."""
        phrase_cache = self._calibrated_encoder.embed_phrases
        reference = self._calibrated_encoder.reference
        # All prompts share a component for "a person with a feeling". It is estimated from a fixed
        # set of emotions, so that a label's score does not depend on the other requested labels.
        emotion_prompts = list(map(build_prompt_ensemble, load_emotion_labels().values()))
        emotion_embeddings = phrase_cache.embed_ensembles(emotion_prompts)  # [emotion, dimension]
        mean_embedding = emotion_embeddings.mean(axis=0)
        label_prompts = list(map(build_prompt_ensemble, labels))
        label_directions = phrase_cache.embed_ensembles(label_prompts) - mean_embedding

        # A small ensemble is noisy, so half of each label's direction is the similarity-weighted
        # sum of the fixed emotions' directions.
        emotion_directions = to_unit_length(emotion_embeddings - mean_embedding)
        similarities = label_directions @ emotion_directions.T  # [label, emotion]
        label_norms = np.linalg.norm(label_directions, axis=1, keepdims=True)
        neighbor_directions = to_unit_length(similarities @ emotion_directions) * label_norms
        directions = (label_directions + neighbor_directions) / 2
        if reference:
            return reference.standardize_directions(directions)
        return directions * self._calibrated_encoder.encoder.sharpness, np.zeros(len(labels))


class RedBoxScorer:
    """The paper's scorer: a softmax over one prompt per label, which becomes the `mean` score."""

    def __init__(
        self, calibrated_encoder: CalibratedEncoder, labels: Sequence[EmotionLabel]
    ) -> None:
        self._encoder = calibrated_encoder.encoder
        self._prompt_embeddings = calibrated_encoder.embed_phrases(
            [build_red_box_prompt(label.name) for label in labels]
        )

    def __call__(self, embeddings: ImageEmbeddings, box: Box) -> Floats:
        """Return the evidence for the person in `box`, of shape `[label]`."""
        marked_image = draw_red_box(embeddings.image, box)
        cosines = self._prompt_embeddings @ self._encoder.picture(marked_image)
        probabilities = softmax(self._encoder.sharpness * cosines.astype(float))
        probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return np.log(probabilities / (1 - probabilities)) / LOG_ODDS_PER_SD
