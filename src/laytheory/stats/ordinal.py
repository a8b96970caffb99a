"""Ordinal regression for many responses at once, by penalized Fisher scoring.

    intensity = x . slopes
    P(rating <= level) = logistic((threshold[level] - intensity) / spread(intensity))

Raters agree more at some intensities than at others, so the log spread depends on the intensity.
The log spread is bounded, which keeps extrapolation stable. The module `cumulative` has the model
with a constant spread, which supports random effects.
"""

from dataclasses import dataclass

import numpy as np

from laytheory.utils.arrays import Floats, log, logistic

# This count is divided among a response's levels, so that an unused level has a finite threshold.
_PSEUDO_RATING_COUNT = 1.0
_MAX_ITERATIONS = 100


@dataclass(frozen=True)
class OrdinalRegression:
    """The parameters of one ordinal regression per response.

    Attributes:
        thresholds: The cut points, of shape `[response, level - 1]`.
        slopes: The coefficients of the intensity, of shape `[response, term]`.
        spread: The linear and quadratic coefficients of the log spread, of shape `[response, 2]`.
    """

    thresholds: Floats
    slopes: Floats
    spread: Floats

    def compute_intensity(self, x: Floats) -> Floats:
        """Return the intensities for `x[row, term]`, of shape `[row, response]`."""
        return x @ self.slopes.T

    def compute_cumulative(self, intensity: Floats) -> Floats:
        """Return P(rating <= level), of shape `[row, response, level - 1]`."""
        return logistic(self._compute_logits(intensity))

    def compute_probabilities(self, intensity: Floats) -> Floats:
        """Return P(rating = level), of shape `[row, response, level]`."""
        return convert_cdf_to_pmf(self.compute_cumulative(intensity))

    def _compute_inverse_spread(self, intensity: Floats) -> Floats:
        bounded_intensity = np.tanh(intensity / 2)
        return np.exp(
            -bounded_intensity * (self.spread[:, 0] + self.spread[:, 1] * bounded_intensity)
        )

    def _compute_logits(self, intensity: Floats) -> Floats:
        inverse_spread = self._compute_inverse_spread(intensity)
        return (self.thresholds - intensity[..., None]) * inverse_spread[..., None]


def convert_cdf_to_pmf(cumulative: Floats) -> Floats:
    """Convert `cumulative[..., level - 1]` to probabilities of shape `[..., level]`."""
    probabilities = np.empty((*cumulative.shape[:-1], cumulative.shape[-1] + 1))
    probabilities[..., :-1] = cumulative
    probabilities[..., -1] = 1
    probabilities[..., 1:] -= cumulative
    return probabilities


def fit_ordinal(
    x: Floats, counts: Floats, ridge: Floats | float = 1.0, spread_ridge: float = 10.0
) -> OrdinalRegression:
    """Maximize the log-likelihood minus ridge penalties on the slopes and the spread.

    Args:
        x: The predictors, without an intercept, of shape `[row, term]`.
        counts: The number of ratings at each level, of shape `[row, response, level]`.
        ridge: The weight of the penalty `ridge * slope**2 / 2`, as a scalar or one per term.
        spread_ridge: The weight of the same penalty on the spread's coefficients.
    """
    row_count, response_count, level_count = counts.shape
    counts = counts + _PSEUDO_RATING_COUNT / (row_count * level_count)
    term_penalties = np.broadcast_to(ridge, x.shape[1])
    penalty = np.concatenate([np.zeros(level_count - 1), term_penalties, [spread_ridge] * 2])

    def unpack_model(parameters: Floats) -> OrdinalRegression:
        return OrdinalRegression(*np.split(parameters, [level_count - 1, -2], axis=1))

    def evaluate_objective(parameters: Floats) -> Floats:
        model = unpack_model(parameters)
        probabilities = model.compute_probabilities(model.compute_intensity(x))
        log_likelihood = (counts * log(np.maximum(probabilities, 0))).sum((0, 2))
        return log_likelihood - parameters**2 @ penalty / 2

    cumulative_counts = counts.sum(0).cumsum(-1)
    parameters = np.zeros((response_count, len(penalty)))
    parameters[:, : level_count - 1] = np.log(
        cumulative_counts[:, :-1] / (cumulative_counts[:, -1:] - cumulative_counts[:, :-1])
    )
    current_value = evaluate_objective(parameters)
    for _ in range(_MAX_ITERATIONS):
        score, information = _compute_score_and_information(unpack_model(parameters), x, counts)
        score -= penalty * parameters
        step = np.linalg.solve(information + np.diag(penalty), score[:, :, None])[:, :, 0]
        if (step * score).sum(1).max() < 1e-3:
            return unpack_model(parameters + step)
        trial_value = evaluate_objective(parameters + step)
        while (is_worse := trial_value < current_value - 1e-9).any():
            step[is_worse] /= 2
            trial_value = evaluate_objective(parameters + step)
        parameters, current_value = parameters + step, trial_value
    return unpack_model(parameters)


def _compute_score_and_information(
    model: OrdinalRegression, x: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    intensity = model.compute_intensity(x)
    logits = model._compute_logits(intensity)
    cumulative = logistic(logits)
    probabilities = np.maximum(convert_cdf_to_pmf(cumulative), 1e-300)
    density = cumulative * (1 - cumulative)
    inverse_spread = model._compute_inverse_spread(intensity)[..., None]
    bounded_intensity = np.tanh(intensity / 2)[..., None]
    log_spread_slope = (
        (model.spread[:, :1] + 2 * model.spread[:, 1:] * bounded_intensity)
        * (1 - bounded_intensity**2)
        / 2
    )

    # These differentiate each cumulative probability by its threshold, log spread and intensity.
    d_threshold, d_spread = density * inverse_spread, -density * logits
    d_intensity = d_spread * log_spread_slope - d_threshold
    cdf_score = -np.diff(counts / probabilities)
    precision = counts.sum(-1, keepdims=True) / probabilities
    threshold_count, size = logits.shape[-1], logits.shape[-1] + x.shape[1] + 2
    score = np.empty((len(model.slopes), size))
    information = np.zeros((len(model.slopes), size, size))

    # A threshold affects only its two adjacent levels, so the thresholds' block is tridiagonal.
    score[:, :threshold_count] = (cdf_score * d_threshold).sum(0)
    diagonal = (d_threshold**2 * (precision[..., :-1] + precision[..., 1:])).sum(0)
    off_diagonal = -(d_threshold[..., :-1] * d_threshold[..., 1:] * precision[..., 1:-1]).sum(0)
    information[:, range(threshold_count), range(threshold_count)] = diagonal
    information[:, range(threshold_count - 1), range(1, threshold_count)] = off_diagonal

    # The other parameters act through one value per row. Designs are [response or 1, row, term].
    spread_design = (bounded_intensity ** [1, 2]).swapaxes(0, 1)
    blocks = [
        (slice(threshold_count, -2), d_intensity, x[None]),
        (slice(-2, None), d_spread, spread_design),
    ]
    for block, derivatives, design in blocks:
        cdf_information = -np.diff(np.diff(derivatives, prepend=0, append=0) * precision)
        score[:, block] = (np.vecdot(cdf_score, derivatives).T[:, None] @ design)[:, 0]
        threshold_terms = (cdf_information * d_threshold).transpose(1, 2, 0)
        information[:, :threshold_count, block] = threshold_terms @ design
        for other_block, other_derivatives, other_design in blocks:
            weights = np.vecdot(cdf_information, other_derivatives).T[:, None]
            information[:, other_block, block] = (other_design.swapaxes(1, 2) * weights) @ design
    return score, np.triu(information) + np.triu(information, 1).swapaxes(1, 2)
