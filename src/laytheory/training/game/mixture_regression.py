"""Fitting of the readout of Houlihan et al. (2023), a lasso-penalized mixture, with Adam.

A trial's ratings come from one of its cell's equally likely particles:

    rating[emotion] ~ Normal(logistic(MIXTURE_GAIN * x[particle] @ weights), noise_sd[emotion])

The parameters form one `[row, emotion]` matrix. Its rows are the slopes, the intercept, and the
inverse softplus of `noise_sd`.
"""

from collections.abc import Callable

import numpy as np

from laytheory.readouts.particles import MIXTURE_GAIN, MixtureRegression
from laytheory.theories.game.readout import EMOTIONS
from laytheory.training.game.cells import RatedCells, compute_feature_sds
from laytheory.utils.arrays import Floats

PARTICLE_COUNT = 128
_STEP_COUNT, _LEARNING_RATE = 2000, 0.01
# The authors cross-validated this between 100 and 800. This value best reproduces the figures of
# their planner.
_LASSO_SCALE = 700


def fit_mixture(cells: RatedCells) -> MixtureRegression:
    """Fit the slopes, intercepts and noise of the mixture to the trials of `cells`."""
    particles = cells.resample_particles(PARTICLE_COUNT)
    sd = compute_feature_sds(particles)
    x = np.concatenate([particles / sd, np.ones((*particles.shape[:2], 1))], axis=2)
    ratings, is_filled = cells.pad_by_cell(cells.trials.ratings)
    objective = _MixtureObjective(x, ratings, is_filled)

    initial = np.random.default_rng(0).normal(0, 0.01, (x.shape[2] + 1, len(EMOTIONS)))
    initial[-1] = np.log(np.expm1(1))  # The initial noise SD is 1.
    solution = _maximize_with_adam(objective.compute_gradient, initial.astype(np.float32))
    solution = solution.astype(float)
    return MixtureRegression(
        features=cells.feature_set,
        centre=cells.mean_features.mean(axis=0),
        intercepts=solution[-2],
        slopes=solution[:-2].T / sd,
        sd=np.logaddexp(0, solution[-1]),
    )


class _MixtureObjective:
    """The mean log likelihood per trial, minus the lasso penalty on the slopes.

    Args:
        x: The features and a final constant, of shape `[cell, particle, feature + 1]`.
        ratings: The ratings, padded with zeros to shape `[cell, slot, emotion]`.
        is_filled: A mask of shape `[cell, slot]` that is 1 for a trial and 0 for padding.
    """

    def __init__(self, x: Floats, ratings: Floats, is_filled: Floats) -> None:
        # Single precision halves the time, and its error is far below the optimizer's.
        self._flat_x = x.astype(np.float32).reshape(-1, x.shape[2])
        self._ratings = ratings.astype(np.float32)
        self._is_filled = is_filled.astype(np.float32)
        self._sum_of_squares = (self._ratings**2).sum(axis=(0, 1))
        self._trial_count = self._is_filled.sum()

    def compute_gradient(self, parameters: Floats) -> Floats:
        """Return the objective's gradient, with the same shape as `parameters`."""
        weights, raw_noise = parameters[:-1], parameters[-1]
        noise_sd = np.logaddexp(0, raw_noise)
        means = self._predict_means(weights)
        scaled_means = means / noise_sd**2
        responsibilities = self._compute_responsibilities(means, scaled_means)

        # Sum over trials, weighted by responsibility. Both results are [cell, particle, emotion].
        rating_sums = responsibilities.mT @ self._ratings
        residual_sums = rating_sums - responsibilities.sum(axis=1)[..., None] * means

        # The derivative of a mean with respect to its logit is mean * (1 - mean).
        logit_gradient = (residual_sums * scaled_means * (1 - means)).reshape(len(self._flat_x), -1)
        weight_gradient = MIXTURE_GAIN * self._flat_x.T @ logit_gradient / self._trial_count
        weight_gradient[:-1] -= np.sign(weights[:-1]) / _LASSO_SCALE

        # Σ (rating - mean)² = Σ rating² - mean * (Σ rating + Σ residual).
        explained_squares = (means * (rating_sums + residual_sums)).sum(axis=(0, 1))
        mean_squared_error = (self._sum_of_squares - explained_squares) / self._trial_count
        sd_gradient = mean_squared_error / noise_sd**3 - 1 / noise_sd
        # The derivative of the softplus is the logistic function.
        raw_noise_gradient = sd_gradient / (1 + np.exp(-raw_noise))
        return np.vstack([weight_gradient, raw_noise_gradient])

    def _predict_means(self, weights: Floats) -> Floats:
        """Return each particle's mean ratings, of shape `[cell, particle, emotion]`."""
        negative_logits: Floats = np.clip(-MIXTURE_GAIN * self._flat_x @ weights, -30, 30)
        means: Floats = 1 / (1 + np.exp(negative_logits))
        return means.reshape(len(self._ratings), -1, weights.shape[1])

    def _compute_responsibilities(self, means: Floats, scaled_means: Floats) -> Floats:
        """Return P(particle | trial), of shape `[cell, slot, particle]`, and 0 for padding.

        `scaled_means` is `means` divided by the noise variance.
        """
        # The Gaussian's term in the squared ratings is the same for all particles, so it cancels.
        log_likelihood = (
            self._ratings @ scaled_means.mT - np.vecdot(means, scaled_means)[:, None] / 2
        )
        log_ratios = log_likelihood - log_likelihood.max(axis=2, keepdims=True)
        responsibilities: Floats = np.exp(np.maximum(log_ratios, -40))
        responsibilities *= (self._is_filled / responsibilities.sum(axis=2))[..., None]
        return responsibilities


def _maximize_with_adam(compute_gradient: Callable[[Floats], Floats], initial: Floats) -> Floats:
    """Run `_STEP_COUNT` steps of gradient ascent with Adam's default decay rates."""
    parameters = initial.copy()
    momentum, second_moment = np.zeros_like(parameters), np.zeros_like(parameters)
    for step in range(1, _STEP_COUNT + 1):
        gradient = compute_gradient(parameters)
        momentum += 0.1 * (gradient - momentum)
        second_moment += 0.001 * (gradient**2 - second_moment)
        gradient_scale = np.sqrt(second_moment / (1 - 0.999**step)) + 1e-8
        parameters += _LEARNING_RATE * momentum / (1 - 0.9**step) / gradient_scale
    return parameters
