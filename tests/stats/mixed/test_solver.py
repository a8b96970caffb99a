"""Tests of the sparse solver and its gradients against dense algebra and finite differences."""

import numpy as np
import pytest
from scipy import linalg, stats

from laytheory.stats.cumulative import LINK_FUNCTIONS, CumulativeModel
from laytheory.stats.mixed import coupling, laplace
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.mixed.reml import MixedFit
from laytheory.stats.mixed.system import EffectsSystem, SystemFactorization
from laytheory.stats.mixed.variances import VarianceParameterization
from laytheory.stats.multiplicity import compute_studentized_range_sf
from laytheory.stats.newton import ObjectiveEvaluation, minimize_objective
from laytheory.utils.errors import InputError

ROW_COUNT = 150


def generate_crossed_effects(rng):
    """Return raters with slopes, sessions nested in raters, and two crossed groupings."""
    rater, item, lab = (rng.integers(count, size=ROW_COUNT) for count in (20, 7, 3))
    session = rater * 3 + rng.integers(3, size=ROW_COUNT)
    slopes = np.column_stack([np.ones(ROW_COUNT), rng.normal(size=ROW_COUNT)])
    terms = [(item, slopes), (rater, slopes), (lab, slopes[:, :1]), (session, slopes[:, :1])]
    return [RandomEffects(np.unique(codes, return_inverse=True)[1], z) for codes, z in terms]


def compute_row_covariance(effects, covariances):
    return sum(
        (term.z @ covariance @ term.z.T) * np.equal.outer(term.codes, term.codes)
        for term, covariance in zip(effects, covariances, strict=True)
    )


@pytest.mark.parametrize("speedup", [0, 10**9], ids=["sparse", "dense"])
def test_factorization_matches_dense_algebra(rng, monkeypatch, speedup):
    monkeypatch.setattr(coupling, "_DENSE_SPEEDUP", speedup)
    effects, weights = generate_crossed_effects(rng), rng.uniform(0.1, 2, ROW_COUNT)
    roots = [np.tril(rng.normal(size=(1, term.width, term.width))) for term in effects]
    system = EffectsSystem(effects, ROW_COUNT)
    assert (system.block_width, system.crossed_size) == (5, 17)
    factor = SystemFactorization(system.compute_gram(weights), roots, 1)

    prior = compute_row_covariance(effects, [root[0] @ root[0].T for root in roots])
    inflation = np.eye(ROW_COUNT) + prior * weights
    posterior = np.linalg.solve(inflation, prior)  # Z Σ Z'
    y = rng.normal(size=ROW_COUNT)
    assert factor.log_det == pytest.approx(np.linalg.slogdet(inflation)[1])
    assert factor.compute_leverages() == pytest.approx(posterior.diagonal())
    solution = factor.solve(system.sum_by_effect(y[None])[None])[0, 0]
    assert system.expand_to_rows(solution) == pytest.approx(posterior @ y)


@pytest.mark.parametrize("is_restricted", [True, False])
def test_fit_maximizes_dense_likelihood(rng, is_restricted):
    effects = generate_crossed_effects(rng)
    x = effects[0].z
    true_covariance = np.eye(ROW_COUNT) + compute_row_covariance(
        effects, [np.eye(term.width) for term in effects]
    )
    y = linalg.cholesky(true_covariance, lower=True) @ rng.normal(size=ROW_COUNT)
    fit = MixedFit(MixedModel(x, y[:, None], effects), is_restricted)

    def compute_deviance(covariances):
        total = np.eye(ROW_COUNT) * fit.residual_sd[0] ** 2 + compute_row_covariance(
            effects, covariances
        )
        information = x.T @ np.linalg.solve(total, x)
        slopes = np.linalg.solve(information, x.T @ np.linalg.solve(total, y))
        penalty = np.linalg.slogdet(information / (2 * np.pi))[1] if is_restricted else 0
        return penalty - 2 * stats.multivariate_normal.logpdf(y, x @ slopes, total)

    fitted_covariances = [covariance[0] for covariance in fit.random_covariances]
    assert fit.deviance[0] == pytest.approx(compute_deviance(fitted_covariances), abs=1e-6)
    for _ in range(10):
        perturbations = [
            np.eye(len(covariance)) + rng.normal(0, 0.02, covariance.shape)
            for covariance in fitted_covariances
        ]
        perturbed = [
            transform @ covariance @ transform.T
            for transform, covariance in zip(perturbations, fitted_covariances, strict=True)
        ]
        assert compute_deviance(perturbed) > fit.deviance[0]


@pytest.mark.parametrize("link", LINK_FUNCTIONS)
def test_laplace_gradient_matches_finite_differences(rng, link):
    effects = generate_crossed_effects(rng)
    model = CumulativeModel(
        rng.normal(size=(ROW_COUNT, 2)), np.arange(ROW_COUNT) % 4, LINK_FUNCTIONS[link]
    )
    deviance = laplace._LaplaceDeviance(model, VarianceParameterization(effects, ROW_COUNT))
    point = np.append(model.compute_initial_point(), np.ones(8)) + rng.normal(
        0, 0.1, model.parameter_count + 8
    )
    steps = 1e-5 * np.eye(len(point))
    values = [
        [deviance(point[None] + offset, None).value[0] for offset in (step, -step)]
        for step in steps
    ]
    expected = np.subtract(*np.transpose(values)) / 2e-5
    assert deviance(point[None], None).gradient[0] == pytest.approx(expected, abs=1e-4)


def test_minimize_objective_escapes_saddle_point():
    def evaluate_double_well(points, _):
        incorrect_hessian = np.ones((len(points), 1, 1))
        return ObjectiveEvaluation(
            ((points**2 - 1) ** 2)[:, 0], 4 * points * (points**2 - 1), incorrect_hessian
        )

    result = minimize_objective(evaluate_double_well, np.zeros((1, 1)), batch_size=5)
    assert result.converged.all()
    assert abs(result.points.item()) == pytest.approx(1, abs=1e-4)


def test_nested_groups_need_no_dense_matrix():
    rater = np.arange(120_000) // 6
    system = EffectsSystem(
        [
            RandomEffects.create_intercepts(rater),
            RandomEffects.create_intercepts(np.arange(120_000) // 2),
        ],
        120_000,
    )
    assert (system.block_count, system.crossed_size) == (20_000, 0)


def test_too_many_crossed_effects_are_rejected(rng):
    codes = [rng.permutation(np.arange(60_000) % 13_000) for _ in range(2)]
    with pytest.raises(InputError, match="13,000 random effects cross"):
        EffectsSystem(list(map(RandomEffects.create_intercepts, codes)), 60_000)


@pytest.mark.parametrize(
    ("mean_count", "df"), [(3, 1.5), (3, 9), (6, 40.5), (30, 300), (4, np.inf)]
)
def test_studentized_range_matches_scipy(mean_count, df):
    q = np.array([0.3, 2, 4, 7])
    expected = stats.studentized_range.sf(q, mean_count, df)
    assert compute_studentized_range_sf(q, mean_count, np.full(len(q), df)) == pytest.approx(
        expected, rel=1e-4
    )
