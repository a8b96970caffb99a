"""Fitting of each emotion's appraisal profile to the writers' ratings of their events."""

from typing import Any

import numpy as np

from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.datasets.events import Events
from laytheory.theories.event.glossary import LEVELS
from laytheory.utils.arrays import Floats, Ints

# The weight and the power were chosen by cross-validation on the training writers. The weight is
# that of an emotion's own covariance; the remainder goes to the covariance pooled over emotions.
_UNPOOLED_WEIGHT = 0.3
_LIKELIHOOD_POWER = 0.65
_PSEUDOCOUNT = 0.5


def fit_appraiser(events: Events) -> dict[str, Any]:
    """Return the appraiser's parameters, without any reader's profiles."""
    is_emotion = to_one_hot(events.emotion)  # [event, emotion]
    is_level = events.appraisals[:, :, None] == LEVELS
    return {
        "base_rates": is_emotion.mean(axis=0),
        "histograms": np.tensordot(is_emotion.T, is_level, axes=1) + _PSEUDOCOUNT,
        "profiles": fit_profiles(events.appraisals, events.emotion),
        "with_story": {},
    }


def fit_profiles(
    appraisals: Floats, emotions: Ints, power: float = _LIKELIHOOD_POWER
) -> dict[str, Any]:
    """Return each emotion's means and partially pooled covariances, with `power`."""
    groups = [appraisals[emotions == index] for index in range(len(EVENT_EMOTIONS))]
    means = np.array([group.mean(axis=0) for group in groups])
    pooled = np.cov((appraisals - means[emotions]).T)
    covariances = [
        _UNPOOLED_WEIGHT * np.cov(group.T) + (1 - _UNPOOLED_WEIGHT) * pooled for group in groups
    ]
    return {"means": means.round(4), "covariances": np.round(covariances, 4), "power": power}


def to_one_hot(emotions: Ints) -> Floats:
    """Encode emotion indices as a matrix of shape `[event, emotion]`."""
    return np.eye(len(EVENT_EMOTIONS))[emotions]
