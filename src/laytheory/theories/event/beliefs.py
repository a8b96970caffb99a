"""An observer's beliefs about which emotion an event caused and how it was appraised.

    P(emotion | story, specified) ∝ P(emotion | story) * P(specified | emotion, story) ** power

Without a story, the first factor is the base rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laytheory.theories.event.glossary import LEVELS
from laytheory.theories.event.profiles import AppraisalProfiles
from laytheory.utils.arrays import Floats, Ints, logsumexp, softmax

# Inferred means stay this far inside the scale, since an unspecified appraisal is never certain.
_SCALE_END_MARGIN = 0.02


class ReaderGroup(NamedTuple):
    """The situations that share a story reader, or that have no story, with their profiles."""

    rows: Ints
    profiles: AppraisalProfiles


@dataclass(frozen=True)
class EventBeliefs:
    """The posterior over emotions and appraisals for a batch of situations.

    Attributes:
        specified: The specified appraisals, of shape `[situation, appraisal]`, NaN elsewhere.
        log_prior: The log probabilities before conditioning on `specified`, of shape `[situation,
            emotion]`.
        shifts: The story's additions to every emotion's mean appraisals, of shape `[situation,
            appraisal]`.
        groups: A partition of the situations by the profiles that apply.
    """

    specified: Floats
    log_prior: Floats
    shifts: Floats
    groups: Sequence[ReaderGroup]

    @cached_property
    def log_joint(self) -> Floats:
        """The log of P(emotion, specified appraisals), of shape `[situation, emotion]`."""
        log_joint = self.log_prior.copy()
        for rows, profiles in self.groups:
            log_joint[rows] += profiles.compute_log_likelihood(
                self.specified[rows] - self.shifts[rows]
            )
        return log_joint

    @cached_property
    def emotion_probabilities(self) -> Floats:
        """The posterior over emotions, of shape `[situation, emotion]`."""
        return softmax(self.log_joint)

    @property
    def support(self) -> Floats:
        """The marginal probability of the specified appraisals, of shape `[situation]`."""
        return np.exp(logsumexp(self.log_joint))

    @cached_property
    def appraisals_by_emotion(self) -> Floats:
        """The specified values or conditional means, of shape `[situation, emotion, appraisal]`."""
        means = np.empty((*self.log_prior.shape, self.specified.shape[1]))
        for rows, profiles in self.groups:
            shifts = self.shifts[rows]
            means[rows] = (
                profiles.compute_conditional_means(self.specified[rows] - shifts) + shifts[:, None]
            )
        np.clip(means, LEVELS[0] + _SCALE_END_MARGIN, LEVELS[-1] - _SCALE_END_MARGIN, out=means)
        np.copyto(means, self.specified[:, None], where=~np.isnan(self.specified)[:, None])
        return means

    @cached_property
    def appraisals(self) -> Floats:
        """The appraisals averaged over emotions, of shape `[situation, appraisal]`."""
        return (self.emotion_probabilities[:, None] @ self.appraisals_by_emotion)[:, 0]
