"""Tests of ordinal regression, rating styles, kernel smoothing and noise ceilings."""

import numpy as np
import pytest
from helpers import WHEEL_REFERENCE
from scipy.stats import norm

from laytheory.readouts.copula_feelings import CopulaFeelings
from laytheory.stats.copula import fit_styles
from laytheory.stats.metrics import (
    ItemRatings,
    compute_correlation,
    compute_noise_ceiling,
    compute_rmse,
)
from laytheory.stats.ordinal import OrdinalRegression, fit_ordinal
from laytheory.stats.smoothing import smooth_with_kde

LEVELS = np.arange(1.0, 10)


def test_ordinal_parameters_are_recovered(rng):
    true_model = OrdinalRegression(
        np.array([[-2, -0.5, 0, 1.5], [-1, 0, 1, 3]]),
        np.array([[1, -0.5], [0, 2]]),
        np.array([[0.2, 0.3], [-0.2, 0]]),
    )
    x = rng.normal(size=(400, 2))
    counts = rng.multinomial(500, true_model.compute_probabilities(true_model.compute_intensity(x)))
    fit = fit_ordinal(x, counts)
    for name in ("thresholds", "slopes", "spread"):
        assert getattr(fit, name) == pytest.approx(getattr(true_model, name), abs=0.07)


def test_ordinal_fit_handles_unused_levels_and_separation():
    x = np.repeat([[-1.0], [1.0]], 20, axis=0)
    fit = fit_ordinal(x, np.eye(5)[np.where(x > 0, 3, 1)])
    probabilities = fit.compute_probabilities(fit.compute_intensity(x))
    assert (probabilities > 0).all()
    assert probabilities[0, 0, 1] > 0.7 < probabilities[-1, 0, 3]


def test_styles_recover_correlation_and_preserve_marginals(rng):
    thresholds = np.array([[-1, 0, 0.5], [-0.3, 0.4, 1.5]])
    latent = rng.multivariate_normal([0, 0], [[1, -0.7], [-0.7, 1]], 4000)
    ratings = (latent[:, :, None] > thresholds).sum(-1)
    probabilities = np.diff(norm.cdf(thresholds), prepend=0, append=1)
    styles = fit_styles(np.broadcast_to(probabilities, (4000, 2, 4)), ratings)
    feelings = CopulaFeelings(norm.cdf(thresholds)[None], styles, None)
    assert feelings.mix(np.tile(feelings.traits[..., None], 2))[0] == pytest.approx(probabilities)
    means = feelings.expect(np.tile(np.arange(4.0), (1, 2, 1)))[0]
    covariance = np.cov(means.T, aweights=styles.shares, ddof=0)[0, 1]
    assert covariance == pytest.approx(np.cov(ratings.T)[0, 1], rel=0.1)


@pytest.mark.parametrize("case", WHEEL_REFERENCE["smoothing_examples"]["cases"])
def test_smoothing_matches_r_density(case):
    counts = np.bincount(case["ratings"], minlength=10)[1:] * 1.0
    assert smooth_with_kde(counts, LEVELS) @ LEVELS == pytest.approx(case["expectation"], abs=0.002)


def test_batch_smoothing_matches_individual_smoothing(rng):
    counts = rng.poisson(0.2, (300, 9)) * 1.0
    assert smooth_with_kde(counts, LEVELS) == pytest.approx(
        np.array([smooth_with_kde(histogram, LEVELS) for histogram in counts])
    )


def test_noise_floor_and_ceiling_match_true_mean_scores(rng):
    true_means, item_ids = rng.normal(size=(400, 3)), np.repeat(np.arange(400), 10)
    ratings = ItemRatings(item_ids, true_means[item_ids] + rng.normal(0, 2, (4000, 3)))
    observed = ratings.means.ravel()
    assert ratings.estimate_noise_floor() == pytest.approx(
        compute_rmse(observed, true_means.ravel()), rel=0.05
    )
    expected_r = compute_correlation(observed, true_means.ravel())
    assert compute_noise_ceiling(ratings.sample_half_means(50, rng)) == pytest.approx(
        expected_r, abs=0.02
    )
