"""Newton's method for a batch of problems with exact gradients and approximate Hessians.

The approximate Hessian drives most iterations. The exact Hessian, from finite differences of the
gradient, takes over where convergence is slow, and confirms that the result is not a saddle point.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from laytheory.utils.arrays import Bools, Floats, Ints, divide_or_zero

NOT_CONVERGED_MESSAGE = (
    "the model did not converge, so it has no estimates to report. Simplify its random terms, "
    "for example with || in place of |, or give it more data."
)
# The data do not identify a direction in which the deviance has less curvature than this.
FLAT_CURVATURE_THRESHOLD = 1e-3

_FINITE_DIFFERENCE_STEP = 2e-5
_MAX_STEP = 1.0
_SADDLE_ESCAPE_STEP = 0.1
_MIN_CURVATURE = 1e-4
_SADDLE_CURVATURE = -1e-2
_STEP_TOLERANCE, _DECREASE_TOLERANCE, _APPROXIMATE_DECREASE_TOLERANCE = 5e-5, 1e-9, 1e-4
# A stalled search has converged if the predicted decrease is below this (1% of a standard error).
_NEGLIGIBLE_DECREASE = 1e-4
_MAX_APPROXIMATE_ITERATIONS, _MAX_EXACT_ITERATIONS = 40, 200


class ObjectiveEvaluation(NamedTuple):
    """An objective evaluated at one point per problem. Each array's first axis is the problem.

    Attributes:
        value: The objective's value, which is infinite at an infeasible point.
        extras: Any other arrays that the caller needs at the minimum.
    """

    value: Floats
    gradient: Floats
    hessian: Floats
    extras: tuple[Floats, ...] = ()

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self.value, self.gradient, self.hessian, *self.extras


class MinimizationResult(NamedTuple):
    """The final `points[problem, parameter]`, and their evaluation with the exact Hessian."""

    points: Floats
    evaluation: ObjectiveEvaluation
    converged: Bools


# An objective takes points[problem, parameter] and the index of each point's problem.
type Objective = Callable[[Floats, Ints], ObjectiveEvaluation]


def minimize_objective(
    objective: Objective, initial_points: Floats, batch_size: int, is_approximate: bool = False
) -> MinimizationResult:
    """Find a local minimum of each problem, for deviances with parameters of order 1.

    Args:
        batch_size: The maximum number of points per call to `objective`.
        is_approximate: Whether to stop within a few hundredths of a standard error, and skip the
            exact Hessian for problems that converge without it. This suffices for bootstrap
            samples.
    """
    optimizer = _NewtonOptimizer(
        objective,
        initial_points,
        batch_size,
        _APPROXIMATE_DECREASE_TOLERANCE if is_approximate else _DECREASE_TOLERANCE,
    )
    problems = np.arange(len(initial_points))
    if initial_points.shape[1] == 0:
        return MinimizationResult(
            initial_points, optimizer.evaluation, np.ones(len(initial_points), dtype=bool)
        )
    unconverged = optimizer.run_iterations(
        problems, _MAX_APPROXIMATE_ITERATIONS, use_exact_hessian=False
    )
    failed = optimizer.run_iterations(
        unconverged if is_approximate else problems, _MAX_EXACT_ITERATIONS, use_exact_hessian=True
    )
    return MinimizationResult(
        optimizer.points,
        optimizer.evaluation,
        np.bincount(failed, minlength=len(initial_points)) == 0,
    )


def compute_error_axes(hessian: Floats) -> Floats:
    """Return independent steps of one standard error each, `[..., parameter, direction]`.

    `hessian` is that of a deviance at its minimum. A flat direction has a step of 0.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    curvatures = np.where(eigenvalues > FLAT_CURVATURE_THRESHOLD, eigenvalues, np.inf)
    standard_errors = np.sqrt(2 / curvatures)
    return eigenvectors * standard_errors[..., None, :]


class _NewtonOptimizer:
    def __init__(
        self, objective: Objective, initial_points: Floats, batch_size: int, tolerance: float
    ) -> None:
        self._objective, self._batch_size, self._tolerance = objective, batch_size, tolerance
        self.points = initial_points.copy()
        self.evaluation = self._evaluate_objective(initial_points, np.arange(len(initial_points)))

    def run_iterations(self, active: Ints, max_iterations: int, use_exact_hessian: bool) -> Ints:
        """Iterate on the `active` problems, and return those that did not converge."""
        stalled = []
        for _ in range(max_iterations):
            if not len(active):
                break
            if use_exact_hessian:
                self.evaluation.hessian[active] = self._compute_exact_hessian(active)
            step, decrease = _compute_newton_step(
                self.evaluation.gradient[active], self.evaluation.hessian[active]
            )
            is_active = (np.abs(step).max(axis=1) > _STEP_TOLERANCE) & (decrease > self._tolerance)
            active, step, decrease = active[is_active], step[is_active], decrease[is_active]
            if not len(active):
                break
            has_moved = self._search_line(active, step, update_hessian=not use_exact_hessian)
            stalled += active[~has_moved & (decrease > _NEGLIGIBLE_DECREASE)].tolist()
            active = active[has_moved]
        return np.array([*stalled, *active], dtype=np.intp)

    def _search_line(self, problems: Ints, steps: Floats, update_hessian: bool) -> Bools:
        """Shorten each step until it lowers the objective, and return which problems moved."""
        has_moved = np.zeros(len(problems), dtype=bool)
        pending = np.arange(len(problems))
        while len(pending):
            indices, step = problems[pending], steps[pending]
            trial = self._evaluate_objective(self.points[indices] + step, indices)
            if update_hessian:
                _apply_bfgs_update(
                    trial.hessian, step, trial.gradient - self.evaluation.gradient[indices]
                )
            is_improved = trial.value < self.evaluation.value[indices]
            self.points[indices[is_improved]] += step[is_improved]
            for current_array, trial_array in zip(
                self.evaluation.arrays, trial.arrays, strict=True
            ):
                current_array[indices[is_improved]] = trial_array[is_improved]
            has_moved[pending[is_improved]] = True
            steps[pending] /= 3
            pending = pending[~is_improved & (np.abs(step).max(axis=1) > _STEP_TOLERANCE)]
        return has_moved

    def _compute_exact_hessian(self, problems: Ints) -> Floats:
        parameter_count = self.points.shape[1]
        perturbed_points = self.points[problems, None] + _FINITE_DIFFERENCE_STEP * np.eye(
            parameter_count
        )
        batches = self._split_into_batches(
            perturbed_points.reshape(-1, parameter_count), np.repeat(problems, parameter_count)
        )
        gradients = np.concatenate([self._objective(*batch).gradient for batch in batches])
        hessian = (
            gradients.reshape(perturbed_points.shape) - self.evaluation.gradient[problems, None]
        ) / _FINITE_DIFFERENCE_STEP
        return (hessian + hessian.mT) / 2

    def _evaluate_objective(self, points: Floats, problems: Ints) -> ObjectiveEvaluation:
        evaluations = [
            self._objective(*batch) for batch in self._split_into_batches(points, problems)
        ]
        if len(evaluations) == 1:
            return evaluations[0]
        joined = map(
            np.concatenate, zip(*(evaluation.arrays for evaluation in evaluations), strict=True)
        )
        value, gradient, hessian, *extras = joined
        return ObjectiveEvaluation(value, gradient, hessian, tuple(extras))

    def _split_into_batches(self, points: Floats, problems: Ints) -> list[tuple[Floats, Ints]]:
        starts = range(0, len(points), self._batch_size)
        return [
            (points[start:][: self._batch_size], problems[start:][: self._batch_size])
            for start in starts
        ]


def _compute_newton_step(gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
    """Return a descent step, even under negative curvature, and its predicted decrease."""
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    slope = (gradient[:, None] @ eigenvectors)[:, 0]
    length = np.abs(slope) / np.maximum(np.abs(eigenvalues), _MIN_CURVATURE)
    length = np.where(
        eigenvalues < _SADDLE_CURVATURE, np.maximum(length, _SADDLE_ESCAPE_STEP), length
    )
    decrease = (length * np.abs(slope) - length**2 * eigenvalues / 2).sum(axis=1)
    length *= _MAX_STEP / np.maximum(length.max(axis=1, keepdims=True), _MAX_STEP)
    return (eigenvectors @ np.where(slope > 0, -length, length)[:, :, None])[:, :, 0], decrease


def _apply_bfgs_update(hessian: Floats, step: Floats, gradient_change: Floats) -> None:
    """Apply the BFGS update to `hessian` in place, for the problems whose step is short.

    The gradient change over a long step is a poor estimate of the Hessian at the end of the step.
    """
    predicted_change = (hessian @ step[:, :, None])[:, :, 0]
    observed, predicted = np.vecdot(step, gradient_change), np.vecdot(step, predicted_change)
    is_usable = (
        (np.abs(step).max(axis=1) < 0.05)
        & (observed > predicted / 10)
        & (predicted > observed / 10)
    )
    for vector, scale in [(gradient_change, observed), (predicted_change, -predicted)]:
        weighted = vector * divide_or_zero(is_usable * 1.0, scale)[:, None]
        hessian += weighted[:, :, None] * vector[:, None]
