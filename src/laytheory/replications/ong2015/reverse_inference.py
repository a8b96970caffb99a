"""Inference from emotions to outcomes: Experiment 2 as published."""

from collections.abc import Iterator

import numpy as np

from laytheory.datasets.wheel import WheelTrials
from laytheory.replications.findings import Finding, PaperSection
from laytheory.replications.ong2015 import BOOTSTRAP_DRAWS
from laytheory.stats.metrics import (
    ItemRatings,
    compute_correlation,
    compute_median_and_interval,
    compute_rmse,
    compute_split_half_correlations,
    resample_groups,
)
from laytheory.stats.mixed.reml import fit_random_intercepts
from laytheory.theories.lottery.paper import TERM_COUNT, compute_log_density
from laytheory.training.lottery import ReverseTask
from laytheory.utils.arrays import Floats, softmax

ZETA_GRID = np.arange(11, 51) / 10
_SPLIT_COUNT = 1000


def fit_zeta_per_draw(
    task: ReverseTask, profiles: Floats, coefficients: Floats, sd: Floats
) -> Floats:
    """Find the zeta of minimum RMSE for each draw's regression, as `[draw, (zeta, r, RMSE)]`."""
    means = np.einsum(
        "sjt,det->djse", task.scenarios.design_by_slice[..., :TERM_COUNT], coefficients
    )
    log_likelihoods = compute_log_density(profiles, means, sd[:, None, None]).sum(-1)
    log_priors = np.log(task.scenarios.probabilities.T)
    human_posterior = task.human_probabilities.T.ravel()
    posteriors = softmax(
        log_priors + log_likelihoods[:, None] / ZETA_GRID[:, None, None] ** 2, axis=2
    )
    posteriors = posteriors.reshape(len(sd), len(ZETA_GRID), -1)
    errors = compute_rmse(posteriors, human_posterior)
    best_indices = errors.argmin(axis=1)
    r = compute_correlation(posteriors[np.arange(len(sd)), best_indices], human_posterior)
    return np.column_stack([ZETA_GRID[best_indices], r, errors.min(axis=1)])


def iter_findings(
    task: ReverseTask, forward_trials: WheelTrials, rng: np.random.Generator
) -> Iterator[Finding]:
    """Yield the findings for the bootstrap of zeta and for the split-half reliabilities."""
    section = PaperSection("Experiment 2")
    model = fit_random_intercepts(
        forward_trials.design[:, :TERM_COUNT], forward_trials.ratings, [forward_trials.raters]
    )
    weights = resample_groups(int(forward_trials.raters.max()) + 1, BOOTSTRAP_DRAWS, rng)
    draws = [
        fit_zeta_per_draw(task, task.profiles, *model.refit_resamples(weight_batch))
        for weight_batch in np.array_split(weights, 20)
    ]
    zeta, r, error = compute_median_and_interval(np.concatenate(draws))
    yield from section.compare_interval("zeta", [3.2, 2.9, 3.6], zeta, 0.11)
    yield from section.compare_interval("r", [0.806, 0.792, 0.819], r, 0.003)
    yield from section.compare_interval("RMSE", [0.116, 0.112, 0.120], error, 0.002)
    for experiment, item_ratings, published in [
        (1, ItemRatings(forward_trials.scenarios, forward_trials.ratings), [0.938, 0.925, 0.950]),
        (2, task.estimates, [0.895, 0.866, 0.920]),
    ]:
        reliability = compute_median_and_interval(
            compute_split_half_correlations(item_ratings.sample_half_means(_SPLIT_COUNT, rng))
        )
        yield from section.compare_interval(
            f"split-half r, Exp {experiment}", published, reliability, 0.004
        )
