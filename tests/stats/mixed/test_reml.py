"""Tests of REML fits against a dense likelihood and recorded lme4 results."""

import numpy as np
import pytest
from helpers import WHEEL_REFERENCE
from scipy.optimize import minimize

from laytheory.datasets.wheel import EMOTION_COLUMNS
from laytheory.replications.ong2015.forward_inference import (
    NEAR_MISS_TERM_INDICES,
    build_crossed_groupings,
)
from laytheory.stats.mixed.reml import fit_random_intercepts


def simulate_crossed_data(rng, sds, row_count=90):
    x = np.column_stack([np.ones(row_count), rng.normal(50, 20, row_count)])
    groupings = [rng.permutation(np.arange(row_count) ** 2 % n) for n in (7, 23)]
    groupings = [np.unique(codes, return_inverse=True)[1] for codes in groupings]
    noise = sum(rng.normal(0, sd, 23)[g] for sd, g in zip(sds, groupings, strict=True))
    return x, x @ [1, 0.1] + noise + rng.normal(size=row_count), groupings


@pytest.mark.parametrize("sds", [(1, 2), (0, 1), (0, 0), (30, 0.3)])
def test_reml_matches_dense_likelihood(sds, rng):
    x, y, groupings = simulate_crossed_data(rng, sds)

    def evaluate_dense_reml(sd):
        covariance = np.eye(len(y)) * sd[0] ** 2
        for codes, group_sd in zip(groupings, sd[1:], strict=True):
            covariance += (codes[:, None] == codes) * group_sd**2
        precision = np.linalg.inv(covariance)
        information = x.T @ precision @ x
        slopes = np.linalg.solve(information, x.T @ precision @ y)
        residual = y - x @ slopes
        deviance = sum(np.linalg.slogdet(matrix)[1] for matrix in (covariance, information))
        deviance += residual @ precision @ residual + (len(y) - 2) * np.log(2 * np.pi)
        return deviance, slopes, np.sqrt(np.diag(np.linalg.inv(information)))

    optimum = minimize(
        lambda sd: evaluate_dense_reml(sd)[0], [1, sds[0] + 0.5, sds[1] + 0.5], method="Nelder-Mead"
    )
    deviance, slopes, se = evaluate_dense_reml(optimum.x)
    fit = fit_random_intercepts(x, y[:, None], groupings)
    assert fit.deviance[0] == pytest.approx(deviance, abs=1e-4)
    assert fit.coefficients[0] == pytest.approx(slopes, rel=1e-3)
    assert fit.se[0] == pytest.approx(se, rel=1e-3)
    assert fit.group_sd[0] == pytest.approx(np.abs(optimum.x[1:]), rel=1e-3, abs=2e-3)


def test_weighted_resample_matches_copied_groups(rng):
    x, y, (_, raters) = simulate_crossed_data(rng, (0, 1))
    sampled_raters = rng.integers(raters.max() + 1, size=raters.max() + 1)
    rows = [np.flatnonzero(raters == rater) for rater in sampled_raters]
    copied_rows, new_codes = np.concatenate(rows), np.repeat(range(len(rows)), [*map(len, rows)])
    expected = fit_random_intercepts(x[copied_rows], y[copied_rows, None], [new_codes])
    weights = np.bincount(sampled_raters, minlength=len(sampled_raters))[None] * 1.0
    coefficients, sd = fit_random_intercepts(x, y[:, None], [raters]).refit_resamples(weights)
    assert coefficients[0] == pytest.approx(expected.coefficients, rel=1e-3)
    assert sd[0] == pytest.approx(expected.residual_sd, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("A1", range(8)),
        ("A2", range(4)),
        ("A3", range(8)),
        ("A3_collided_ids", range(8)),
        ("nearmiss", NEAR_MISS_TERM_INDICES),
        ("nearmiss_collided_ids", NEAR_MISS_TERM_INDICES),
        ("exp3_outcome_only", range(4)),
        ("exp4_outcome_only", range(4)),
    ],
)
def test_random_intercept_fits_match_lme4(name, terms, wheel_data):
    experiment_by_prefix = {"A1": "forward", "A2": "forward", "exp3": "faces", "exp4": "words"}
    if experiment := experiment_by_prefix.get(name.partition("_")[0]):
        trials = getattr(wheel_data, experiment).outcome_only
        groupings = [trials.raters]
    else:
        trials = wheel_data.outcome_only
        groupings = build_crossed_groupings(trials, as_published="collided" in name)
    fit = fit_random_intercepts(trials.design[:, terms], trials.ratings, groupings)
    for emotion, expected in WHEEL_REFERENCE["lme4"][name].items():
        if emotion != "terms":
            index = EMOTION_COLUMNS.index(emotion)
            sds = [value for key, value in expected.items() if key.startswith("sd_")]
            assert (
                np.abs(fit.coefficients[index] - expected["coef"]) < 0.001 * fit.se[index]
            ).all()
            assert fit.se[index] == pytest.approx(expected["se"], rel=1e-3)
            assert fit.df[index] == pytest.approx(expected["df"], rel=0.01)
            assert fit.p[index] == pytest.approx(expected["p"], abs=1e-3)
            assert [*fit.group_sd[index], fit.residual_sd[index]] == pytest.approx(sds, abs=1e-3)
            assert fit.deviance[index] == pytest.approx(expected["reml_criterion"], abs=1e-3)
