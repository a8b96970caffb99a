"""An unconstrained parameterization of the random effects' covariance matrices.

Each term's covariance is L L', for a lower triangular L whose entries are the sinh of the
parameters. Both signs are allowed, so a variance of 0 is not a boundary, and sinh reaches large
variances in few steps. The effects are whitened first, which keeps the parameters near 1 in any
units.
"""

from collections.abc import Sequence

import numpy as np

from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.system import EffectsSystem
from laytheory.utils.arrays import Floats

# A search that starts near a variance of 0 converges slowly, because the gradient there is 0.
_MIN_INITIAL_VARIANCE_RATIO = 0.2
_MIN_RESIDUAL_SHARE = 0.05


class VarianceParameterization:
    """The parameters of a model's random terms. Methods take `points[problem, parameter]`.

    Attributes:
        system: The system of the whitened effects, whose z'z is the identity in an average group.
    """

    def __init__(self, effects: Sequence[RandomEffects], row_count: int) -> None:
        self.effects = effects
        self._effect_transforms = [
            np.linalg.inv(np.linalg.cholesky(term.z.T @ term.z / term.group_count)).T
            for term in effects
        ]
        whitened = [
            RandomEffects(term.codes, term.z @ whitening)
            for term, whitening in zip(effects, self._effect_transforms, strict=True)
        ]
        self.system = EffectsSystem(whitened, row_count)
        self._entry_indices = [np.nonzero(np.tri(term.width)) for term in effects]
        ends = np.cumsum([0, *(len(entry_rows) for entry_rows, _ in self._entry_indices)]).tolist()
        self._spans = list(map(slice, ends[:-1], ends[1:], strict=True))
        self.parameter_count: int = ends[-1]

    def compute_roots(self, points: Floats) -> list[Floats]:
        """Return each term's L for the whitened effects, `[problem, effect, effect]`."""
        entries = np.sinh(points)
        roots: list[Floats] = []
        for term, (rows, columns), span in zip(
            self.effects, self._entry_indices, self._spans, strict=True
        ):
            root = np.zeros((len(points), term.width, term.width))
            root[:, rows, columns] = entries[:, span]
            roots.append(root)
        return roots

    def compute_covariances(self, points: Floats) -> list[Floats]:
        """Return each term's covariance in its original units, `[problem, effect, effect]`."""
        roots = [
            transform @ root
            for transform, root in zip(
                self._effect_transforms, self.compute_roots(points), strict=True
            )
        ]
        return [root @ root.mT for root in roots]

    def to_term_modes(self, vectors: Floats) -> list[Floats]:
        """Convert whitened `vectors[..., position]` to each term's `[..., group, effect]`."""
        by_group = self.system.split_by_term(vectors)
        return [
            modes @ transform.T
            for modes, transform in zip(by_group, self._effect_transforms, strict=True)
        ]

    def compute_points_from_sds(self, sds: Floats) -> Floats:
        """Return the points at which random intercepts have the sds `sds[problem, term]`."""
        return np.arcsinh(sds / [transform.item() for transform in self._effect_transforms])

    def compute_initial_point(
        self, covariances: Sequence[Floats], residual_variance: float
    ) -> Floats:
        """Return a point of shape `[parameter]` near `covariances`, with no variance at 0."""
        entries = []
        for transform, covariance, indices in zip(
            self._effect_transforms, covariances, self._entry_indices, strict=True
        ):
            whitened = np.linalg.solve(transform, np.linalg.solve(transform, covariance).T)
            margin = _MIN_INITIAL_VARIANCE_RATIO * residual_variance * np.eye(len(transform))
            entries.append(np.linalg.cholesky(whitened + margin)[indices])
        return np.arcsinh(np.concatenate(entries))

    def estimate_by_moments(self, sums: Floats, variance: Floats) -> Floats:
        """Return method-of-moments starting points, relative to the residual variance.

        Args:
            sums: Z' times the residuals of a model without random effects, `[problem, position]`.
            variance: The variance of those residuals, of shape `[problem]`.
        """
        estimates, explained = [], np.zeros(len(sums))
        for effects, term in zip(self.effects, self.system.terms, strict=True):
            # Two rows of one group covary by z' L L' z, and a row's z z' averages I / size.
            sizes = np.bincount(effects.codes)
            mean_size, pair_count = sizes.mean(), max(sizes @ (sizes - 1), 1)
            term_sums = term.select_effects(sums)
            # The fixed effects usually absorb one of the groups' degrees of freedom.
            squares = (
                term_sums @ term_sums.mT * (effects.group_count / max(effects.group_count - 1, 1))
            )
            excess = squares / variance[:, None, None] - effects.group_count * np.eye(effects.width)
            shares, axes = np.linalg.eigh(excess * mean_size**2 / pair_count)
            explained += np.maximum(shares, 0).sum(axis=1) / mean_size
            estimates.append((shares, axes))
        residual = np.maximum(1 - explained, _MIN_RESIDUAL_SHARE)[:, None]
        points = np.empty((len(sums), self.parameter_count))
        for (shares, axes), (rows, columns), span in zip(
            estimates, self._entry_indices, self._spans, strict=True
        ):
            ratios = np.maximum(shares / residual, _MIN_INITIAL_VARIANCE_RATIO)
            root = np.linalg.cholesky(axes * ratios[:, None] @ axes.mT)
            points[:, span] = np.arcsinh(root[:, rows, columns])
        return points

    def compute_bilinear_gradients(
        self, roots: Sequence[Floats], left: Floats, right: Floats
    ) -> list[Floats]:
        """Return the gradient by each root of left' L L' right, summed over the columns.

        Both `left` and `right` have the shape `[problem, column, position]`.
        """
        gradients = []
        for term, root in zip(self.system.terms, roots, strict=True):
            products = np.einsum(
                "pcig,pcjg->pij", term.select_effects(left), term.select_effects(right)
            )
            gradients.append((products + products.mT) @ root)
        return gradients

    def compute_covariance_derivatives(self, points: Floats, vectors: Floats) -> Floats:
        """Multiply `vectors[problem, position]` by the derivatives of L L'.

        The result has shape `[problem, parameter, position]`.
        """
        derivatives = np.zeros((len(points), self.parameter_count, self.system.size))
        jacobian = np.cosh(points)
        terms = zip(
            self.system.terms,
            self.compute_roots(points),
            self._entry_indices,
            self._spans,
            strict=True,
        )
        for term, root, (rows, columns), span in terms:
            term_vectors = term.select_effects(vectors)
            # For the entry (i, j), the derivative of L L' is e_i l_j' + l_j e_i'.
            derivative = root.mT[:, columns, :, None] * term_vectors[:, rows, None]
            derivative[:, np.arange(len(rows)), rows] += (root.mT @ term_vectors)[:, columns]
            derivatives[:, span, term.span] = derivative.reshape(len(points), len(rows), -1)
        return derivatives * jacobian[:, :, None]

    def apply_chain_rule(
        self, points: Floats, root_gradients: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """Convert a function's gradients by the roots to its gradient by the parameters.

        Returns:
            The gradient, and the term of the Hessian that is due to the nonlinearity of the
            parameterization. At a variance of 0, that term is the whole Hessian.
        """
        gradient = np.empty(points.shape)
        chain_hessian = np.zeros((*points.shape, self.parameter_count))
        terms = zip(
            self.compute_roots(points),
            root_gradients,
            self._entry_indices,
            self._spans,
            strict=True,
        )
        for root, root_gradient, (rows, columns), span in terms:
            gradient[:, span] = root_gradient[:, rows, columns]
            # `root_gradient` is 2 G L, where G is the gradient with respect to the covariance.
            doubled = np.linalg.solve(root.mT + 1e-13 * np.eye(root.shape[1]), root_gradient.mT)
            doubled = (doubled + doubled.mT) / 2
            chain_hessian[:, span, span] = doubled[:, rows[:, None], rows] * (
                columns[:, None] == columns
            )
        jacobian = np.cosh(points)
        chain_hessian *= jacobian[:, :, None] * jacobian[:, None]
        chain_hessian += (gradient * np.sinh(points))[:, :, None] * np.eye(self.parameter_count)
        return gradient * jacobian, chain_hessian
