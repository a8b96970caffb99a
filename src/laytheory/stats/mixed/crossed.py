"""The mixed-model equations that remain after the blocks are eliminated.

In the notation of `system`, with Z'WZ = [[A, B], [B', T]] and S for the per-block solution:

    M = T - B' S B        C = (I + L' M L)^-1        K = L C L'

L is the crossed terms' root, and K is the crossed effects' submatrix of the solution Σ. Only
models with crossed effects import this module, and with it SciPy's linear algebra.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from laytheory.stats.mixed.coupling import build_coupling
from laytheory.stats.mixed.effects import EffectsLayout
from laytheory.utils.arrays import Floats, sum_weights_by_bin

_ROWS_PER_STRIP = 128


class CrossedStructure:
    """The sparsity pattern of B and T for a layout."""

    def __init__(self, layout: EffectsLayout) -> None:
        self.layout, size = layout, layout.crossed_size
        crossed_positions = layout.positions[layout.block_entry_count :]
        self.columns = crossed_positions - layout.blocked_size  # [entry, row]
        self.values = layout.values[layout.block_entry_count :]
        self.coupling = build_coupling(layout.row_blocks, self.columns, layout.block_width, size)
        self.row_cells = self.columns[:, None] * size + self.columns  # [entry, entry, row] of T
        self.cells, self.cell_indices = np.unique(self.row_cells, return_inverse=True)
        self.row_starts = np.searchsorted(self.cells, np.arange(size + 1) * size)
        self.spans = [
            slice(
                layout.terms[term_index].start - layout.blocked_size,
                layout.terms[term_index].span.stop - layout.blocked_size,
            )
            for term_index in layout.crossed_terms
        ]

    def compute_gram(self, weights: Floats | float) -> CrossedGramMatrix:
        """Return B and T for the row weights `weights`."""
        return CrossedGramMatrix(self, weights)


class CrossedGramMatrix:
    """The submatrices of Z'WZ that involve crossed effects.

    Attributes:
        between: The matrix B.
        coupling_values: The values of B at the links.
        within: The matrix T.
    """

    def __init__(self, structure: CrossedStructure, weights: Floats | float) -> None:
        self.structure = structure
        layout, coupling = structure.layout, structure.coupling
        weighted = structure.values * weights
        values = np.zeros(layout.block_width * coupling.link_count)
        for entry in range(layout.block_entry_count):
            bins = (
                layout.positions[entry] // layout.block_count * coupling.link_count
                + coupling.entry_links
            )
            values += sum_weights_by_bin(bins, layout.values[entry] * weighted, len(values))
        self.coupling_values = values.reshape(layout.block_width, coupling.link_count)
        self.between = coupling.to_matrix(self.coupling_values)
        within = sum_weights_by_bin(
            structure.cell_indices, weighted[:, None] * structure.values, len(structure.cells)
        )
        self.within = sparse.csr_array(
            (within, structure.cells % layout.crossed_size, structure.row_starts),
            shape=(layout.crossed_size, layout.crossed_size),
        )

    def factorize(self, shrinkages: Floats, roots: Sequence[Floats]) -> list[CrossedFactorization]:
        """Return one factorization per problem, from its S and its roots.

        The first axis of `shrinkages` and of each of the `roots` is the problem.
        """
        factors = []
        schur: Floats = np.empty(0)
        for problem_index, shrinkage in enumerate(shrinkages):
            # Neighbors on a grid of variances often have the same S, and so the same M.
            is_repeated = problem_index > 0 and np.array_equal(
                shrinkage, shrinkages[problem_index - 1]
            )
            schur = schur.copy() if is_repeated else self._compute_schur_complement(shrinkage)
            factors.append(
                CrossedFactorization(
                    self, shrinkage, schur, [root[problem_index] for root in roots]
                )
            )
        return factors

    def _compute_schur_complement(self, shrinkage: Floats) -> Floats:
        coupling = self.structure.coupling
        schur = coupling.compute_gram(
            self.coupling_values, coupling.multiply_blocks(-shrinkage, self.coupling_values)
        )
        within_values: Floats = np.asarray(self.within.data, dtype=np.float64)
        schur.ravel()[self.structure.cells] += within_values
        return schur


class CrossedFactorization:
    """The Cholesky factor of I + L' M L, for one set of variances.

    Args:
        shrinkage: S, of shape `[block effect, block effect, block]`.
        schur: M, which is later overwritten.
        roots: The root of each crossed term, of shape `[effect, effect]`.
    """

    def __init__(
        self, gram: CrossedGramMatrix, shrinkage: Floats, schur: Floats, roots: Sequence[Floats]
    ) -> None:
        self._gram, self._structure, self._roots = gram, gram.structure, roots
        self._shrinkage, self._schur = shrinkage, schur
        transposed = [root.T for root in roots]
        matrix = self._multiply_by_roots(transposed, self._schur)
        self._scale_columns(matrix, transposed)
        matrix.ravel()[:: len(matrix) + 1] += 1
        # The matrix is symmetric, and its transpose is in Fortran order, so LAPACK needs no copy.
        fortran_matrix = np.asarray(matrix.T, dtype=np.float64)
        self._cholesky, error_code = lapack.dpotrf(fortran_matrix, lower=True, overwrite_a=True)
        if error_code:
            raise np.linalg.LinAlgError("the crossed effects' matrix is not positive definite")
        self.log_det = 2 * float(np.log(self._cholesky.diagonal()).sum())

    def solve(self, vectors: Floats) -> Floats:
        """Multiply each of `vectors[column, crossed effect]` by K."""
        scaled = self._multiply_by_roots([root.T for root in self._roots], vectors.T)
        solved, _ = lapack.dpotrs(self._cholesky, np.asarray(scaled, dtype=np.float64), lower=True)
        return self._multiply_by_roots(self._roots, solved).T

    @property
    def root_gradients(self) -> list[Floats]:
        """The gradient of `log_det` with respect to each crossed term's root."""
        return self._gradients_and_covariance[0]

    @cached_property
    def block_covariances(self) -> Floats:
        """The products B_g K B_g', of shape `[block effect, block effect, block]`."""
        return self._structure.coupling.compute_block_products(
            self._coupled_covariance, self._gram.coupling_values
        )

    def compute_leverages(self) -> Floats:
        """Return the terms of z' Σ z that involve crossed entries, of shape `[row]`."""
        structure, layout = self._structure, self._structure.layout
        row_covariances = self._gradients_and_covariance[1].ravel().take(structure.row_cells)
        leverages = np.einsum("er,efr,fr->r", structure.values, row_covariances, structure.values)
        # This is the product S B K.
        cross_covariances = structure.coupling.multiply_blocks(
            self._shrinkage, self._coupled_covariance
        )
        for entry in range(layout.block_entry_count):
            row_couplings = cross_covariances[
                layout.positions[entry] // layout.block_count, structure.coupling.entry_links
            ]
            leverages -= 2 * layout.values[entry] * (row_couplings * structure.values).sum(axis=0)
        return leverages

    @cached_property
    def _coupled_covariance(self) -> Floats:
        return self._structure.coupling.multiply_matrix(
            self._gram.coupling_values, self._gradients_and_covariance[1]
        )

    @cached_property
    def _gradients_and_covariance(self) -> tuple[list[Floats], Floats]:
        """The root gradients (twice the sums of the per-group blocks of M L C), and K."""
        inverse = _symmetrize_in_place(lapack.dpotri(self._cholesky, lower=True)[0].T)
        self._scale_columns(inverse, self._roots)  # `inverse` becomes C L'.
        gradients: list[Floats] = [
            2 * self._schur[span].reshape(len(root), -1) @ inverse[span].reshape(len(root), -1).T
            for span, root in zip(self._structure.spans, self._roots, strict=True)
        ]
        # M is no longer needed, so K reuses its memory.
        return gradients, self._multiply_by_roots(self._roots, inverse, out=self._schur)

    def _multiply_by_roots(
        self, roots: Sequence[Floats], matrix: Floats, out: Floats | None = None
    ) -> Floats:
        """Multiply `matrix[crossed effect, column]` by L from the left."""
        product = np.empty(matrix.shape) if out is None else out
        for span, root in zip(self._structure.spans, roots, strict=True):
            if len(root) == 1:
                np.multiply(root, matrix[span], out=product[span])
            else:
                effect_shape = len(root), -1
                np.matmul(
                    root,
                    matrix[span].reshape(effect_shape),
                    out=product[span].reshape(effect_shape),
                )
        return product

    def _scale_columns(self, matrix: Floats, roots: Sequence[Floats]) -> None:
        """Multiply `matrix[row, crossed effect]` by L' from the right, in place."""
        for span, root in zip(self._structure.spans, roots, strict=True):
            if len(root) == 1:
                matrix[:, span] *= root.item()
            else:
                by_effect = matrix[:, span].reshape(len(matrix), len(root), -1)
                matrix[:, span] = (root @ by_effect).reshape(len(matrix), -1)


def _symmetrize_in_place(upper: Floats) -> Floats:
    """Make an upper triangular matrix symmetric in place, in strips that fit the cache."""
    for start in range(0, len(upper), _ROWS_PER_STRIP):
        strip, below = slice(start, start + _ROWS_PER_STRIP), slice(start + _ROWS_PER_STRIP, None)
        corner = upper[strip, strip]
        diagonal = corner.diagonal().copy()
        corner += corner.T
        np.fill_diagonal(corner, diagonal)
        upper[below, strip] = upper[strip, below].T
    return upper
