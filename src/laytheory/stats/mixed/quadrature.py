"""Cumulative link models with one random intercept, or none, by maximum likelihood.

One intercept can be integrated out almost exactly, by adaptive Gauss-Hermite quadrature. Newton's
method uses the exact Hessian, from Louis's identity.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from laytheory.stats.cumulative import (
    CumulativeFit,
    CumulativeModel,
    IntervalLikelihood,
    UnboundedLikelihoodError,
)
from laytheory.utils.arrays import Floats, Ints, logsumexp, softmax

_NODE_COUNTS = (15, 41, 121)
_MAX_ITERATIONS = 100
_INITIAL_SD = 0.7
_STEP_TOLERANCE = 0.005  # A shorter step in the standardized parameters is negligible.

_compute_hermite_rule = cache(np.polynomial.hermite_e.hermegauss)


def fit_by_quadrature(model: CumulativeModel, groups: Ints | None) -> CumulativeFit:
    """Fit `model` with a random intercept for `groups[row]`, or with none if that is None."""
    problem = _QuadratureProblem(model, groups)
    point = model.compute_initial_point()
    if groups is not None:
        point = np.append(point, _INITIAL_SD)
    for node_count in _NODE_COUNTS:
        problem.rule = _compute_hermite_rule(node_count)
        point, state, step, eigenvalues, eigenvectors = _maximize_likelihood(problem, point)
        # Large intercepts skew the integrand, and too few nodes then stall the search.
        if groups is None or np.abs(step).max() < _STEP_TOLERANCE:
            break

    # The step vanishes at a finite maximum. Under separation, only the likelihood's gain vanishes.
    term_steps = (
        np.abs(model.term_transform @ step[: model.parameter_count])[model.threshold_count :]
        * model.predictor_ranges
    )
    if max(np.abs(step).max(), term_steps.max(initial=0)) > 0.05 or eigenvalues[0] <= 0:
        is_sd_unbounded = groups is not None and abs(step[-1]) > term_steps.max(initial=0) / 2
        raise UnboundedLikelihoodError(
            None if is_sd_unbounded or not len(term_steps) else int(term_steps.argmax())
        )
    root = model.term_transform @ eigenvectors[: model.parameter_count] / np.sqrt(eigenvalues)
    sds = point[model.parameter_count :]
    return CumulativeFit(
        estimates=model.term_transform @ point[: model.parameter_count],
        covariance=root @ root.T,
        random_covariances=[np.array([[sd**2]]) for sd in sds],
        modes=[sd * state.modes[:, None] for sd in sds],
        log_likelihood=state.log_likelihood,
    )


class _QuadratureState(NamedTuple):
    """The likelihood and the quadrature rule at one point.

    Attributes:
        likelihood: The conditional likelihood, of shape `[row, node]`.
        modes: The modes of the standardized intercepts, of shape `[group]`.
        nodes: The adapted nodes, of shape `[group, node]`.
        weights: The posterior weights of the nodes, of shape `[group, node]`.
    """

    log_likelihood: float
    likelihood: IntervalLikelihood
    modes: Floats
    nodes: Floats
    weights: Floats


class _QuadratureProblem:
    """The marginal likelihood, over the model's parameters and any intercept's signed sd."""

    def __init__(self, model: CumulativeModel, groups: Ints | None) -> None:
        self.model = model
        self.rule = _compute_hermite_rule(_NODE_COUNTS[0])
        self._has_groups = groups is not None
        self._groups = np.zeros_like(model.y) if groups is None else groups
        self._group_count = int(self._groups.max()) + 1
        self._modes = np.zeros(self._group_count)
        self._group_matrix = self._build_group_sum_matrix(np.ones((len(model.y), 1)))
        self._score_matrices = [
            self._build_group_sum_matrix(design) for design in model.bound_designs
        ]

    def evaluate(self, point: Floats) -> _QuadratureState:
        upper, lower = (bound[:, None] for bound in self.model.compute_bounds(point))
        if not self._has_groups:
            likelihood = self.model.compute_likelihood(upper, lower)
            single_node = np.ones((1, 1))
            return _QuadratureState(
                float(likelihood.log_p.sum()),
                likelihood,
                np.zeros(0),
                nodes=single_node,
                weights=single_node,
            )

        sd = point[-1]
        modes, width = self._find_modes(upper, lower, sd)
        standard_nodes, weights = self.rule
        nodes = modes[:, None] + width[:, None] * standard_nodes
        offsets = sd * nodes[self._groups]
        likelihood = self.model.compute_likelihood(upper - offsets, lower - offsets)
        log_weights = self._group_matrix @ likelihood.log_p + (standard_nodes**2 - nodes**2) / 2
        log_weights += np.log(width[:, None] * weights / weights.sum())
        return _QuadratureState(
            float(logsumexp(log_weights).sum()), likelihood, modes, nodes, softmax(log_weights)
        )

    def compute_derivatives(self, state: _QuadratureState) -> tuple[Floats, Floats]:
        """Return the gradient and the observed information.

        Under each group's posterior, the gradient is the mean score, and the information is the
        mean information minus the covariance of the score.
        """
        likelihood, weights = state.likelihood, state.weights[self._groups]
        d2_cross = likelihood.d2_cross
        upper_design, lower_design = self.model.bound_designs
        hessian_terms = [
            (upper_design, likelihood.d2_upper, d2_cross),
            (lower_design, d2_cross, likelihood.d2_lower),
        ]
        hessian = sum(
            design.T
            @ (
                np.vecdot(weights, a)[:, None] * upper_design
                + np.vecdot(weights, b)[:, None] * lower_design
            )
            for design, a, b in hessian_terms
        )
        scores = (
            self._score_matrices[0] @ likelihood.d_upper
            + self._score_matrices[1] @ likelihood.d_lower
        )
        scores = scores.reshape(-1, *state.weights.shape)  # [parameter, group, node]
        if self._has_groups:
            sd_design = -state.nodes[self._groups]
            sd_column: Any = sum(
                design.T @ np.vecdot(weights * sd_design, a + b) for design, a, b in hessian_terms
            )
            sd_diagonal = -(weights * sd_design**2 * likelihood.weight).sum()
            hessian = np.block([[hessian, sd_column[:, None]], [sd_column, sd_diagonal]])
            sd_score = state.nodes * (self._group_matrix @ likelihood.score)
            scores = np.concatenate([scores, sd_score[None]])
        means = np.vecdot(scores, state.weights)
        deviations = ((scores - means[..., None]) * np.sqrt(state.weights)).reshape(len(scores), -1)
        return means.sum(axis=1), -hessian - deviations @ deviations.T

    def _find_modes(self, upper: Floats, lower: Floats, sd: float) -> tuple[Floats, Floats]:
        """Return the mode of each standardized intercept, and its approximate posterior sd."""
        modes, max_step = self._modes, np.full(self._group_count, 2.0)
        previous_step = np.zeros(self._group_count)
        for _ in range(_MAX_ITERATIONS):
            offsets = sd * modes[self._groups, None]
            likelihood = self.model.compute_likelihood(upper - offsets, lower - offsets)
            precision = 1 + sd**2 * np.bincount(self._groups, likelihood.weight[:, 0])
            step = (sd * np.bincount(self._groups, likelihood.score[:, 0]) - modes) / precision
            # A step that reverses direction is capped at half the previous one, to prevent cycles.
            max_step = np.where(
                step * previous_step < 0, np.abs(previous_step) / 2 + 1e-3, max_step
            )
            previous_step = np.clip(step, -max_step, max_step)
            modes = modes + previous_step
            if np.abs(step * np.sqrt(precision)).max() < 0.01:
                break
        self._modes = modes
        return modes, 1 / np.sqrt(precision)

    def _build_group_sum_matrix(self, design: Floats) -> sparse.csc_array:
        """Return the `[parameter * group, row]` matrix of per-group sums weighted by `design`."""
        row, parameter = np.nonzero(design)
        indices = parameter * self._group_count + self._groups[row]
        starts = np.searchsorted(row, np.arange(len(design) + 1))
        shape = design.shape[1] * self._group_count, len(design)
        return sparse.csc_array((design[row, parameter], indices, starts), shape=shape)


def _maximize_likelihood(
    problem: _QuadratureProblem, point: Floats
) -> tuple[Floats, _QuadratureState, Floats, Floats, Floats]:
    """Return the best point, its state, the next step, and the information's eigensystem."""
    state = problem.evaluate(point)
    for _ in range(_MAX_ITERATIONS):
        gradient, information = problem.compute_derivatives(state)
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        step = eigenvectors @ (gradient @ eigenvectors / np.maximum(np.abs(eigenvalues), 1e-100))
        if step @ gradient < 1e-7:
            break
        trial = _search_line(problem, point, step / max(np.abs(step).max() / 3, 1), state)
        if trial is None:
            break
        point, state = trial
    return point, state, step, eigenvalues, eigenvectors


def _search_line(
    problem: _QuadratureProblem, point: Floats, step: Floats, state: _QuadratureState
) -> tuple[Floats, _QuadratureState] | None:
    """Halve `step` until the likelihood rises with ordered thresholds, or else return None."""
    for halving_count in range(12):
        trial_point = point + step / 2**halving_count
        if problem.model.has_ordered_thresholds(trial_point):
            trial_state = problem.evaluate(trial_point)
            if trial_state.log_likelihood > state.log_likelihood:
                return trial_point, trial_state
            if np.abs(step).max() < _STEP_TOLERANCE:
                break  # The remaining gain is below the quadrature error.
    return None
