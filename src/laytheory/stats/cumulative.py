"""The cumulative link model of ordered ratings, and of choices between two.

    P(rating <= level) = F(threshold[level] - x . slopes - random effects)

A rating's probability is F(upper) - F(lower), between the bounds of its level. This module has
that likelihood. `mixed.quadrature` and `mixed.laplace` integrate the random effects out of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from laytheory.utils.arrays import Floats, Ints

OUTER_THRESHOLD = 1e3  # This finite value replaces the infinite thresholds at both ends.


class LinkFunction(NamedTuple):
    """A symmetric distribution F. The functions of two arguments take `x` and F(`x`).

    Attributes:
        first_derivative_ratio: The first derivative of the density, divided by the density.
        second_derivative_ratio: The second derivative of the density, divided by the density.
    """

    cdf: Callable[[Floats], Floats]
    quantile: Callable[[Floats], Floats]
    density: Callable[[Floats, Floats], Floats]
    first_derivative_ratio: Callable[[Floats, Floats], Floats]
    second_derivative_ratio: Callable[[Floats, Floats], Floats]


LINK_FUNCTIONS = {
    "logit": LinkFunction(
        cdf=expit,
        quantile=logit,
        density=lambda _, f: f * (1 - f),
        first_derivative_ratio=lambda _, f: 1 - 2 * f,
        second_derivative_ratio=lambda _, f: 1 - 6 * f * (1 - f),
    ),
    "probit": LinkFunction(
        cdf=ndtr,
        quantile=ndtri,
        density=lambda x, _: np.exp(np.maximum(x * x / -2, -700)) / np.sqrt(2 * np.pi),
        first_derivative_ratio=lambda x, _: -x,
        second_derivative_ratio=lambda x, _: x * x - 1,
    ),
}


def compute_marginal_cdf(link: str, bounds: Floats, variance: Floats) -> Floats:
    """Return the mean of F(`bounds` - u), where u is normal with mean 0 and `variance`."""
    if link == "probit":
        return ndtr(bounds / np.sqrt(1 + variance))
    # A logistic variable is a scale mixture of normal variables, so this holds at any variance.
    scales, weights = _compute_logistic_scale_mixture()
    return ndtr(bounds[..., None] / np.sqrt(scales**2 + variance[..., None])) @ weights


@cache
def _compute_logistic_scale_mixture() -> tuple[Floats, Floats]:
    """Return the mixture's scales and weights. Half the scale has Kolmogorov's distribution."""
    scales = np.exp(np.linspace(-0.6, 2, 18))
    k = np.arange(1, 30)[:, None]
    weights = ((-1) ** (k + 1) * k**2 * np.exp(-((k * scales) ** 2) / 2)).sum(0) * scales**2
    return scales, weights / weights.sum()


class UnboundedLikelihoodError(Exception):
    """The error raised when the likelihood has no finite maximum.

    Attributes:
        term_index: The term whose slope diverges, or None if a random-effect sd diverges.
    """

    def __init__(self, term_index: int | None) -> None:
        self.term_index = term_index


class CumulativeModel:
    """A cumulative link model of the ratings `y` on the predictors `x`.

    The parameters are the thresholds, followed by the slopes of orthogonal predictors with unit sd.

    Args:
        x: The predictors, of shape `[row, term]`.
        y: The level indices, of shape `[row]`, consecutive from 0.
        has_thresholds: If true, the thresholds replace the intercept, which `x` must not contain.
            If false, there are two levels, and their threshold is 0.
        counts: The number of identical observations that each row represents, of shape `[row]`.

    Attributes:
        bound_designs: The design matrices of the upper and lower bounds, each `[row, parameter]`.
        term_transform: The linear map from the parameters to the thresholds and the slopes of `x`,
            of shape `[estimate, parameter]`.
    """

    def __init__(
        self,
        x: Floats,
        y: Ints,
        link: LinkFunction,
        has_thresholds: bool = True,
        counts: Floats | None = None,
    ) -> None:
        self.y, self.link, self.counts = y, link, counts
        self.observation_count = len(y) if counts is None else int(counts.sum())
        self.threshold_count = threshold_count = int(y.max()) if has_thresholds else 0
        self.parameter_count = threshold_count + x.shape[1]
        self.predictor_ranges = np.ptp(x, axis=0)
        center = x.mean(axis=0) if has_thresholds else np.zeros(x.shape[1])
        basis, r_factor = np.linalg.qr(x - center)
        self.term_transform = np.eye(self.parameter_count)
        slope_transform = self.term_transform[threshold_count:, threshold_count:]
        slope_transform[:] = np.linalg.inv(r_factor) * np.sqrt(len(y))
        self.term_transform[:threshold_count, threshold_count:] = center @ slope_transform
        level_count = int(y.max()) + 1
        self.bound_designs = [
            np.hstack([np.eye(level_count, threshold_count, offset)[y], basis * -np.sqrt(len(y))])
            for offset in (0, -1)
        ]
        self._outer_offsets = OUTER_THRESHOLD * (y == level_count - 1), -OUTER_THRESHOLD * (y == 0)

    def compute_initial_point(self) -> Floats:
        """Return the maximum-likelihood parameters when every slope is fixed at 0."""
        cumulative = (
            np.bincount(self.y, self.counts).cumsum()[: self.threshold_count]
            / self.observation_count
        )
        return np.append(
            self.link.quantile(cumulative), np.zeros(self.parameter_count - self.threshold_count)
        )

    def has_ordered_thresholds(self, point: Floats) -> bool:
        """Return whether the thresholds in `point` are strictly increasing."""
        return bool((np.diff(point[: self.threshold_count]) > 0).all())

    def compute_bounds(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the upper and lower bounds without random effects, each of shape `[row]`."""
        upper_design, lower_design = self.bound_designs
        upper_offset, lower_offset = self._outer_offsets
        parameters = point[: self.parameter_count]
        return upper_design @ parameters + upper_offset, lower_design @ parameters + lower_offset

    def compute_likelihood(self, upper: Floats, lower: Floats) -> IntervalLikelihood:
        """Return the likelihood of each row at bounds whose first axis is the row."""
        counts = self.counts
        if counts is not None and upper.ndim == 2:
            counts = counts[:, None]
        return IntervalLikelihood(self.link, upper, lower, counts)

    def compute_information(self, likelihood: IntervalLikelihood) -> tuple[Floats, Floats]:
        """Return second derivatives of the log-likelihood, with the random effects fixed.

        Returns:
            The information matrix, of shape `[parameter, parameter]`, and the derivatives of
            `likelihood.score` with respect to the parameters, of shape `[parameter, row]`.
        """
        upper_design, lower_design = (design.T for design in self.bound_designs)
        upper_terms = upper_design * likelihood.d2_upper + lower_design * likelihood.d2_cross
        lower_terms = upper_design * likelihood.d2_cross + lower_design * likelihood.d2_lower
        information = -(upper_terms @ upper_design.T + lower_terms @ lower_design.T)
        return information, -(upper_terms + lower_terms)


class IntervalLikelihood:
    """The log probabilities `log_p` of ratings between two bounds, and their derivatives.

    Args:
        counts: The frequency weights that multiply the log probabilities.

    Attributes:
        d_upper: The first derivative with respect to the upper bound; likewise `d_lower`.
        d2_upper: The second derivative with respect to the upper bound; likewise `d2_lower`.
        d2_cross: The mixed second derivative with respect to both bounds.
    """

    def __init__(
        self, link: LinkFunction, upper: Floats, lower: Floats, counts: Floats | None = None
    ) -> None:
        # High bounds are reflected about 0, to avoid cancellation in the difference of the CDFs.
        sign = np.where(upper + lower > 0, -1.0, 1.0)
        a, b = sign * upper, sign * lower
        cdf_a, cdf_b = link.cdf(a), link.cdf(b)
        p = np.maximum(sign * (cdf_a - cdf_b), 1e-280)
        self._link, self._mirrored = link, ((a, cdf_a), (b, cdf_b))
        self.log_p = np.log(p)
        self.d_upper, self.d_lower = link.density(a, cdf_a) / p, -link.density(b, cdf_b) / p
        self.d2_upper = self.d_upper * (sign * link.first_derivative_ratio(a, cdf_a) - self.d_upper)
        self.d2_lower = self.d_lower * (sign * link.first_derivative_ratio(b, cdf_b) - self.d_lower)
        self.d2_cross = -self.d_upper * self.d_lower
        self.counts = 1.0 if counts is None else counts
        if counts is not None:
            second_derivatives = self.d2_upper, self.d2_lower, self.d2_cross
            for values in (self.log_p, self.d_upper, self.d_lower, *second_derivatives):
                values *= counts

    @property
    def score(self) -> Floats:
        """The derivative with respect to a random effect, which lowers both bounds."""
        return -(self.d_upper + self.d_lower)

    @property
    def weight(self) -> Floats:
        """The negative second derivative with respect to a random effect."""
        return np.maximum(-(self.d2_upper + 2 * self.d2_cross + self.d2_lower), 0)

    def compute_score_derivatives(self) -> tuple[Floats, Floats]:
        """Return the derivatives of `score` with respect to the upper and lower bounds."""
        return -(self.d2_upper + self.d2_cross), -(self.d2_lower + self.d2_cross)

    def compute_weight_derivatives(self) -> list[Floats]:
        """Return the derivatives of `weight` with respect to the upper and lower bounds.

        The weight is score² - p''/p, where p'' is the second derivative of the probability with
        respect to a random effect.
        """
        score = self.score / self.counts
        second_derivative_ratio = score**2 - self.weight / self.counts
        bounds = zip(
            (self.d_upper, self.d_lower),
            self.compute_score_derivatives(),
            self._mirrored,
            strict=True,
        )
        return [
            2 * score * score_derivative
            - first_derivative
            * (self._link.second_derivative_ratio(*mirrored) - second_derivative_ratio)
            for first_derivative, score_derivative, mirrored in bounds
        ]


@dataclass(frozen=True)
class CumulativeFit:
    """A fitted cumulative link model.

    Attributes:
        estimates: The thresholds, followed by the slopes. `covariance` has the same order.
        random_covariances: The covariance matrix of each random term, of shape `[effect, effect]`.
        modes: The conditional modes of each random term, of shape `[group, effect]`.
        is_flat: Whether the likelihood is flat in some direction of the variances.
    """

    estimates: Floats
    covariance: Floats
    random_covariances: Sequence[Floats]
    modes: Sequence[Floats]
    log_likelihood: float
    is_flat: bool = False
