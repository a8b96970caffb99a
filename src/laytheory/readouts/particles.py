"""Regressions of slider ratings on features that differ from one possible mind to another.

Each mind is a particle. The first axis of an array is `outcome`, for the outcomes of one situation.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from laytheory.readouts.drivers import apportion_shift, compute_linear_drivers
from laytheory.readouts.sliders import SLIDER_LEVELS, ParticlePositions, SliderModel
from laytheory.utils.arrays import Floats, logistic

MIXTURE_GAIN = 0.4
# A few raters always move the slider, so no observed distribution has a lower mean than this.
_MIN_MEAN = 0.02


class ParticleFeatures(Protocol):
    """The particles' features for some outcomes, in named feature sets."""

    @property
    def weights(self) -> Floats:
        """The particles' weights, of shape `[outcome, particle]`."""

    def average_features(self, feature_set: str) -> Floats:
        """Return the features averaged over particles, of shape `[outcome, feature]`."""

    def get_particle_features(self, feature_set: str, outcomes: int | slice = ...) -> Floats:
        """Return the features as `[outcome, feature, particle]`. An int drops the first axis."""


class ParticlePrediction(NamedTuple):
    """A regression's prediction for the outcomes of one situation.

    Attributes:
        means: The emotions' means, of shape `[outcome, emotion]`.
        drivers: The appraisals' contributions, of shape `[outcome, emotion, appraisal]`.
        compute_positions: Returns the particles' slider positions for an outcome index.
    """

    means: Floats
    drivers: Floats
    compute_positions: Callable[[int], ParticlePositions]


@dataclass(frozen=True, eq=False)
class AnchoredRegression:
    """A regression in which the average particle sets each mean, and minds and styles the spread.

    Attributes:
        features: The name of the feature set.
        centre: The features' values in a typical situation, of shape `[feature]`.
        intercepts: The logit of each mean at `centre`, of shape `[emotion]`.
        slopes: The effects on the logit of the mean, of shape `[emotion, feature]`.
        spread: The effects on a particle's tilt relative to the average particle, of shape
            `[emotion, feature]`.
        shares: The probability of each rating style, of shape `[style]`.
        shapes: The styles' log weights, of shape `[style, level]`.
        leanings: The styles' tilts, of shape `[style, emotion]`.
    """

    features: str
    centre: Floats
    intercepts: Floats
    slopes: Floats
    spread: Floats
    shares: Floats
    shapes: Floats
    leanings: Floats

    @cached_property
    def sliders(self) -> SliderModel:
        return SliderModel(
            self.shares, self.shapes[:, None] + self.leanings[..., None] * SLIDER_LEVELS
        )

    def compute_terms(self, particles: ParticleFeatures) -> Floats:
        """Return the contributions to the mean's logit, as `[outcome, emotion, feature]`."""
        return (particles.average_features(self.features) - self.centre)[:, None] * self.slopes

    def predict_outcomes(
        self, particles: ParticleFeatures, feature_to_appraisal: Floats
    ) -> ParticlePrediction:
        """Predict each outcome's ratings.

        `feature_to_appraisal[feature, appraisal]` is 1 where the feature derives from the
        appraisal.
        """
        return self.predict_from_terms(
            self.compute_terms(particles) @ feature_to_appraisal, particles, particles
        )

    def predict_from_terms(
        self, terms: Floats, spread_particles: ParticleFeatures, weight_particles: ParticleFeatures
    ) -> ParticlePrediction:
        """Predict the means from `terms`, and the spread from two sets of particles.

        `spread_particles` supplies the features, and `weight_particles` the weights.
        """
        means = logistic(self.intercepts + terms.sum(axis=-1)).clip(_MIN_MEAN, 1 - _MIN_MEAN)

        def compute_positions(outcome_index: int) -> ParticlePositions:
            features = spread_particles.get_particle_features(self.features, outcome_index)
            tilts = features.T @ self.spread.T.astype(features.dtype)
            return self.sliders.center_positions(
                means[outcome_index], tilts, weight_particles.weights[outcome_index]
            )

        return ParticlePrediction(
            means, apportion_shift(terms, means - logistic(self.intercepts)), compute_positions
        )


@dataclass(frozen=True, eq=False)
class MixtureRegression:
    """The regression of Houlihan et al. (2023): per-particle means, with noise `sd[emotion]`."""

    features: str
    centre: Floats
    intercepts: Floats
    slopes: Floats
    sd: Floats

    @cached_property
    def sliders(self) -> SliderModel:
        return SliderModel(np.ones(1), -(((SLIDER_LEVELS - 0.5) / self.sd[None, :, None]) ** 2) / 2)

    def compute_particle_means(
        self, particles: ParticleFeatures, outcomes: int | slice = slice(None)
    ) -> Floats:
        """Return each particle's means, of shape `[outcome, emotion, particle]`."""
        linear_predictor = self.slopes @ particles.get_particle_features(self.features, outcomes)
        return logistic(MIXTURE_GAIN * (linear_predictor + self.intercepts[:, None]))

    def predict_outcomes(
        self, particles: ParticleFeatures, feature_to_appraisal: Floats
    ) -> ParticlePrediction:
        """Predict each outcome's ratings, as `AnchoredRegression.predict_outcomes` does."""

        def compute_clipped_means(outcomes: int | slice) -> Floats:
            node_means = self.sliders.node_means
            return np.clip(
                self.compute_particle_means(particles, outcomes),
                node_means[:, :1],
                node_means[:, -1:],
            )

        def compute_positions(outcome_index: int) -> ParticlePositions:
            return self.sliders.locate_means(
                compute_clipped_means(outcome_index), particles.weights[outcome_index]
            )

        means = np.vecdot(compute_clipped_means(slice(None)), particles.weights[:, None])
        x = particles.average_features(self.features) - self.centre
        typical_means = logistic(MIXTURE_GAIN * (self.slopes @ self.centre + self.intercepts))
        return ParticlePrediction(
            means,
            compute_linear_drivers(x, self.slopes, means - typical_means) @ feature_to_appraisal,
            compute_positions,
        )


type ParticleRegression = AnchoredRegression | MixtureRegression


def deserialize_regression(data: Mapping[str, Any]) -> ParticleRegression:
    """Build a regression from its saved fields. Only a `MixtureRegression` has the field `sd`."""
    fields: dict[str, Any] = {
        key: np.array(value) if isinstance(value, list) else value for key, value in data.items()
    }
    return MixtureRegression(**fields) if "sd" in fields else AnchoredRegression(**fields)
