"""Linear maps from embeddings, with quadratic penalties on their weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular
from scipy.optimize import minimize

from laytheory.utils.arrays import Floats, log_softmax

_MAX_ITERATIONS = 60
# This approximates the second derivative of the log loss with respect to one logit.
_CURVATURE = 0.03


class LinearHead(NamedTuple):
    """The affine map `x @ weights[dimension, output] + offsets[output]`."""

    weights: Floats
    offsets: Floats

    def __call__(self, x: Floats) -> Floats:
        return x @ self.weights + self.offsets


def fit_ridge(x: Floats, targets: Floats, penalty: Floats) -> LinearHead:
    """Minimize the squared error plus `trace(W.T @ penalty @ W)`."""
    center, mean = x.mean(axis=0), targets.mean(axis=0)
    x = x - center
    weights = solve(x.T @ x + penalty, x.T @ (targets - mean), assume_a="pos")
    return LinearHead(weights, mean - center @ weights)


def fit_multinomial(x: Floats, counts: Floats, penalty: Floats) -> LinearHead:
    """Minimize the log loss of `counts[text, class]` plus half of `trace(W.T @ penalty @ W)`."""
    totals = counts.sum(axis=1, keepdims=True)

    def compute_loss(logits: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(logits)
        loss = -float((counts * log_probabilities).sum())
        return loss, totals * np.exp(log_probabilities) - counts

    return fit_linear(x, counts.shape[1], compute_loss, penalty, _CURVATURE * totals)


def fit_linear(
    x: Floats,
    output_count: int,
    compute_loss: Callable[[Floats], tuple[float, Floats]],
    penalty: Floats,
    curvature: Floats,
) -> LinearHead:
    """Minimize `compute_loss` plus half of `trace(W.T @ penalty @ W)`.

    The optimizer is preconditioned: it runs on `V = R W`, where `R.T @ R` approximates the Hessian,
    and so needs few iterations.

    Args:
        x: The features, of shape `[text, dimension]`.
        output_count: The number of outputs.
        compute_loss: Maps outputs of shape `[text, output]` to the loss and its gradient.
        penalty: The penalty matrix, of shape `[dimension, dimension]`.
        curvature: An estimate of the second derivative of each text's loss, of shape `[text, 1]`.
    """
    center = x.mean(axis=0)
    design = np.column_stack([x - center, np.ones(len(x))]).astype(np.float32)
    penalty = np.pad(penalty, (0, 1)).astype(np.float32)
    weighted = design * np.sqrt(curvature, dtype=np.float32)
    cholesky_factor = cholesky(weighted.T @ weighted + penalty)

    def to_weights(point: Floats) -> Floats:
        point = point.reshape(-1, output_count).astype(np.float32)
        return solve_triangular(cholesky_factor, point, check_finite=False)

    def compute_objective(point: Floats) -> tuple[float, Floats]:
        weights = to_weights(point)
        loss, output_gradient = compute_loss((design @ weights).astype(float))
        penalty_gradient = penalty @ weights
        gradient = design.T @ output_gradient.astype(np.float32) + penalty_gradient
        gradient = solve_triangular(cholesky_factor, gradient, trans="T", check_finite=False)
        return loss + float((weights * penalty_gradient).sum()) / 2, gradient.ravel().astype(float)

    start = np.zeros(len(cholesky_factor) * output_count)
    solution = minimize(
        compute_objective,
        start,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-6},
    )
    coefficients = to_weights(solution.x)
    return LinearHead(coefficients[:-1], coefficients[-1] - center @ coefficients[:-1])
