"""Fitting of a reader's heads for the emotion, the appraisals and the emotion labels.

The hyperparameters of the first two were chosen by cross-validation on the training writers.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.datasets.events import Events
from laytheory.text.labels import load_emotion_labels
from laytheory.training.event.embeddings import embed_texts
from laytheory.training.event.heads import LinearHead, fit_multinomial, fit_ridge
from laytheory.training.event.person_conversion import GENDERS, to_third_person
from laytheory.training.event.profiles import fit_profiles, to_one_hot
from laytheory.training.event.synthetic_texts import load_labeled_texts
from laytheory.utils.arrays import Bools, Floats

# These ridge penalties are multiplied by the number of embedding dimensions.
_EMOTION_PENALTY = {"accurate": 0.15, "light": 0.4}
_APPRAISAL_PENALTY = {"accurate": 5.0, "light": 5.0}
# These penalize the squared change in the logits when an event's gender or person is converted.
_GENDER_PENALTY, _PERSON_PENALTY = 3.0, 0.3
# These are the loss weights of the additional texts, relative to a masked event.
_UNMASKED_WEIGHT, _THIRD_PERSON_WEIGHT, _SYNTHETIC_WEIGHT = 0.4, 0.5, 2.0
_LIKELIHOOD_POWER = 0.5
# These are the ridge penalty and the mixing weight of the fine part of a label's direction.
_LABEL_PENALTY, _FINE_LABEL_WEIGHT = 1.0, 0.35


@dataclass(frozen=True)
class TextFeatures:
    """A reader's embeddings, standardized by the moments of the masked `events`."""

    reader: str
    events: Events

    def __call__(self, texts: Iterable[str]) -> Floats:
        center, sd = self._moments
        return (embed_texts(self.reader, list(texts)) - center) / sd

    @cached_property
    def masked(self) -> Floats:
        """The features of the events' masked texts, of shape `[event, dimension]`."""
        return self(self.events.masked_text)

    @cached_property
    def unit_penalty(self) -> Floats:
        """The `[dimension, dimension]` identity matrix times the number of dimensions."""
        size = self.masked.shape[1]
        return size * np.eye(size, dtype=np.float32)

    def embed_third_person(self, events: Events) -> Floats:
        """Return third-person features of `events`, of shape `[gender, event, dimension]`."""
        entries = list(zip(events.masked_text, events.text_id.tolist(), strict=True))
        return np.array(
            [
                self(to_third_person(text, gender, event_id) for text, event_id in entries)
                for gender in GENDERS
            ]
        )

    def to_embedding_space(self, head: LinearHead) -> LinearHead:
        """Convert `head` to the equivalent map from unstandardized embeddings."""
        center, sd = self._moments
        weights = head.weights / sd[:, None]
        return LinearHead(weights, head.offsets - center @ weights)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        vectors = embed_texts(self.reader, list(self.events.masked_text))
        return vectors.mean(axis=0), vectors.std(axis=0)


def fit_emotion_head(features: TextFeatures, has_third_person: Bools) -> LinearHead:
    """Fit the logits of the 13 emotions, penalizing any dependence on gender or person."""
    events, synthetic = features.events, load_labeled_texts()
    unmasked = events[events.text != events.masked_text]
    female, male = features.embed_third_person(events[has_third_person])
    third_person = (female + male) / 2
    soft_labels = [
        [labels.count(name) / len(labels) for name in EVENT_EMOTIONS]
        for labels in synthetic.values()
    ]
    parts = [
        (features.masked, to_one_hot(events.emotion)),
        (features(unmasked.text), _UNMASKED_WEIGHT * to_one_hot(unmasked.emotion)),
        (third_person, _THIRD_PERSON_WEIGHT * to_one_hot(events.emotion[has_third_person])),
        (features(synthetic), _SYNTHETIC_WEIGHT * np.array(soft_labels)),
    ]
    gender_difference = female - male
    person_difference = third_person - features.masked[has_third_person]
    penalty = (
        _EMOTION_PENALTY[features.reader] * features.unit_penalty
        + _GENDER_PENALTY * (gender_difference.T @ gender_difference)
        + _PERSON_PENALTY * (person_difference.T @ person_difference)
    )
    x, counts = map(np.vstack, zip(*parts, strict=True))
    return fit_multinomial(x, counts, penalty)


def fit_shift_head(features: TextFeatures) -> tuple[LinearHead, dict[str, Any]]:
    """Fit the head that predicts a story's appraisal shifts, and the residuals' profiles."""
    events, x = features.events, features.masked
    # Centering within each emotion gives the same weights as a joint fit with per-emotion means.
    design = to_one_hot(events.emotion).astype(np.float32)
    averaging = design.T / design.sum(axis=0)[:, None]
    x_within, y_within = (
        values - design @ (averaging @ values) for values in (x, events.appraisals)
    )
    head = fit_ridge(
        x_within, y_within, _APPRAISAL_PENALTY[features.reader] * features.unit_penalty
    )
    return head, fit_profiles(events.appraisals - head(x), events.emotion, _LIKELIHOOD_POWER)


def fit_label_scores(features: TextFeatures, emotion_head: LinearHead) -> LinearHead:
    """Fit the head that scores every emotion label, for text cues on any scale.

    Most labels have no labeled texts, so each is scored along a direction toward its model-written
    phrases. The direction has a coarse part in the span of `emotion_head`, which was trained on
    real events and handles negations and endings, and a fine part in the whole embedding, which
    separates similar emotions. The scores are standardized over the phrases of all the labels.
    """
    groups = [label.sentences for label in load_emotion_labels().values()]
    phrases = features(phrase for group in groups for phrase in group)
    membership = np.repeat(np.eye(len(groups)), list(map(len, groups)), axis=0)  # [phrase, label]
    prototypes = membership.T @ phrases / membership.sum(axis=0)[:, None]  # [label, dimension]

    logits = emotion_head.weights - emotion_head.weights.mean(axis=1, keepdims=True)
    coarse = logits @ ((prototypes - prototypes.mean(axis=0)) @ logits).T
    fine = fit_ridge(phrases, membership, _LABEL_PENALTY * features.unit_penalty).weights

    def standardize_directions(directions: Floats) -> Floats:
        return directions / (phrases @ directions).std(axis=0)

    weights = standardize_directions(
        (1 - _FINE_LABEL_WEIGHT) * standardize_directions(coarse)
        + _FINE_LABEL_WEIGHT * standardize_directions(fine)
    )
    return LinearHead(weights, -phrases.mean(axis=0) @ weights)
