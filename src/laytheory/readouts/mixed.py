"""A readout that predicts a new rater's ratings from a mixed-effects regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laytheory.core.composition import Appraised, Emotions
from laytheory.core.rules import Mixture
from laytheory.core.scale import Scale
from laytheory.readouts.copula_feelings import CopulaFeelings
from laytheory.readouts.drivers import compute_linear_drivers
from laytheory.stats.copula import RatingStyles
from laytheory.stats.cumulative import compute_marginal_cdf
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.utils.arrays import Floats, Ints
from laytheory.utils.errors import InputError


class DesignRows(NamedTuple):
    """The design matrices `[world, column]` of the fixed effects and of each random term."""

    x: Floats
    random: Sequence[Floats]


@dataclass(frozen=True, eq=False)
class MixedReadout:
    """An ordinal mixed-effects readout, with the random effects integrated out.

    P(rating <= level) = F((threshold[level] - x . coefficients - random effects) / noise). The
    appraiser must supply `DesignRows` as its `detail`.

    Attributes:
        columns: The design's column for each appraisal, which is every column but the intercept.
        typical_rows: The rows of a typical situation, against which drivers are measured.
        coefficients: The fixed effects, of shape `[emotion, column]`.
        thresholds: The thresholds, of shape `[emotion, level - 1]`.
        covariances: The covariance of each random term, of shape `[emotion, column, column]`.
        link: The name of the link function, which selects F.
        rating_count: The number of ratings that the model was fitted to.
    """

    scale: Scale
    columns: Sequence[int]
    typical_rows: DesignRows
    coefficients: Floats
    thresholds: Floats
    noise: Floats
    covariances: Sequence[Floats]
    link: str
    rating_count: int
    styles: RatingStyles
    base_rates: Floats
    rule: Mixture

    def read(self, appraised: Appraised) -> Emotions:
        """Return a new rater's distribution over emotions in each world."""
        rows: DesignRows = appraised.detail
        location, variance = self._compute_latent_moments(rows)
        is_finite = np.isfinite(location + variance).all(axis=1)
        if not is_finite.all():
            situation_index = appraised.situation.item(is_finite.argmin())
            raise InputError("the theory's formula has no finite value here.", situation_index)
        offsets = (rows.x - self.typical_rows.x)[:, self.columns]
        slopes = self.coefficients[:, self.columns]

        def build_feelings(world_indices: Ints) -> CopulaFeelings:
            def compute_drivers(marginals: Floats) -> Floats:
                shift = marginals @ self.scale.values - self._typical_means
                return compute_linear_drivers(
                    offsets[world_indices], slopes, shift, self.scale.span
                )

            cumulative = self._compute_smoothed_cdf(
                location[world_indices], variance[world_indices]
            )
            return CopulaFeelings(cumulative, self.styles, compute_drivers)

        return Emotions(
            feelings=build_feelings,
            departures=dict(zip(appraised.appraisals, offsets.T, strict=True)),
            width=self.thresholds.size * 20,
        )

    def compute_cumulative(self, rows: DesignRows) -> Floats:
        """Return P(rating <= level), of shape `[world, emotion, level - 1]`."""
        return self._compute_smoothed_cdf(*self._compute_latent_moments(rows))

    @cached_property
    def _typical_means(self) -> Floats:
        return convert_cdf_to_pmf(self.compute_cumulative(self.typical_rows))[0] @ self.scale.values

    def _compute_latent_moments(self, rows: DesignRows) -> tuple[Floats, Floats]:
        """Return the latent mean and the between-rater variance, each as `[world, emotion]`."""
        with np.errstate(all="ignore"):
            location = rows.x @ self.coefficients.T
            variance = np.zeros(location.shape)
            for z, covariances in zip(rows.random, self.covariances, strict=True):
                variance += np.vecdot(z @ covariances, z).T
        return location, np.maximum(variance, 0)

    def _compute_smoothed_cdf(self, location: Floats, variance: Floats) -> Floats:
        noise = self.noise[:, None]
        bounds = (self.thresholds - location[..., None]) / noise
        fitted_cdf = compute_marginal_cdf(self.link, bounds, variance[..., None] / noise**2)
        # One uniformly distributed pseudo-rating is added, so that no level is impossible.
        uniform_cdf = np.arange(1, len(self.scale.levels)) / len(self.scale.levels)
        return fitted_cdf + (uniform_cdf - fitted_cdf) / (max(self.rating_count, 1) + 1)
