"""The mixed-model equations in the random effects, solved for a batch of variances at once.

With Z for the effects' design, W for the rows' weights, and L L' for the effects' covariance:

    Σ = L (I + L' Z'WZ L)^-1 L'

Σ turns sums Z'Wy into the effects' conditional means. Z'WZ = [[A, B], [B', T]], where A is
block diagonal, so each block g is solved separately, by S_g = L (I + L' A_g L)^-1 L'. The module
`crossed` solves the remaining equations. The block is the last axis of every array of blocks, so
that NumPy vectorizes over the small matrices.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from laytheory.stats.mixed.effects import EffectsLayout, RandomEffects
from laytheory.utils.arrays import Floats, sum_weights_by_bin

if TYPE_CHECKING:
    from laytheory.stats.mixed.crossed import CrossedFactorization, CrossedGramMatrix


class EffectsSystem(EffectsLayout):
    """A layout of random effects that can compute its Gram matrix."""

    def __init__(self, effects: Sequence[RandomEffects], row_count: int) -> None:
        super().__init__(effects, row_count)
        if self.crossed_size:
            from laytheory.stats.mixed.crossed import CrossedStructure

            self._crossed_structure = CrossedStructure(self)

    def compute_gram(self, weights: Floats | float = 1.0) -> EffectsGramMatrix:
        """Return Z'WZ, where the diagonal of W is `weights[row]`."""
        positions, values = (
            self.positions[: self.block_entry_count],
            self.values[: self.block_entry_count],
        )
        flat = np.zeros(self.block_width * self.blocked_size)
        for position, value in zip(positions, values * weights, strict=True):
            bins = position // self.block_count * self.blocked_size + positions
            flat += sum_weights_by_bin(bins, value * values, len(flat))
        blocks = flat.reshape(self.block_width, self.block_width, self.block_count)
        if not self.crossed_size:
            return EffectsGramMatrix(self, blocks, None)
        return EffectsGramMatrix(self, blocks, self._crossed_structure.compute_gram(weights))


class EffectsGramMatrix:
    """The matrix Z'WZ, with A in `blocks[effect, effect, block]`, and B and T in `crossed`."""

    def __init__(
        self, layout: EffectsLayout, blocks: Floats, crossed: CrossedGramMatrix | None
    ) -> None:
        self.layout, self.blocks, self.crossed = layout, blocks, crossed

    def multiply_vectors(self, vectors: Floats) -> Floats:
        """Multiply `vectors[problem, column, position]` by Z'WZ."""
        layout = self.layout
        product = layout.join_parts(
            np.einsum("ijg,pcjg->pcig", self.blocks, layout.reshape_to_blocks(vectors))
        )
        if self.crossed is None:
            return product
        blocked_part, crossed_part = np.split(
            vectors.reshape(-1, layout.size).T, [layout.blocked_size]
        )
        top = product.reshape(-1, layout.blocked_size).T + self.crossed.between @ crossed_part
        bottom = self.crossed.between.T @ blocked_part + self.crossed.within @ crossed_part
        return np.concatenate([top.T, bottom.T], axis=1).reshape(vectors.shape)


class SystemFactorization:
    """The solution Σ for each of several problems, which differ in their variances.

    Args:
        roots: Each term's part of L, of shape `[problem, effect, effect]`.
        group_weights: The multiplicity of each block, of shape `[problem, block]`. This is valid
            only without crossed effects.

    Attributes:
        log_det: The log determinant of I + L' Z'WZ L, of shape `[problem]`.
    """

    def __init__(
        self,
        gram: EffectsGramMatrix,
        roots: Sequence[Floats],
        problem_count: int,
        group_weights: Floats | None = None,
    ) -> None:
        self.gram, self._roots = gram, roots
        self._layout = layout = gram.layout
        self._group_weights = (
            np.ones((1, layout.block_count)) if group_weights is None else group_weights
        )
        root = _build_block_root(layout, roots, problem_count)
        inflation = _compute_sandwich_product(root.mT, gram.blocks[None])
        inflation += np.eye(layout.block_width)[:, :, None]
        log_dets = _invert_blocks_in_place(inflation)
        self._shrinkage = _compute_sandwich_product(root, inflation)  # This is S.
        self.log_det = np.vecdot(log_dets, self._group_weights)
        self._crossed: list[CrossedFactorization] = []
        if gram.crossed is not None:
            crossed_roots = [roots[term_index] for term_index in layout.crossed_terms]
            self._crossed = gram.crossed.factorize(self._shrinkage, crossed_roots)
            self.log_det += [factor.log_det for factor in self._crossed]

    def solve(self, vectors: Floats) -> Floats:
        """Multiply `vectors[problem, column, position]` by Σ."""
        layout = self._layout
        block_solution = self._apply_shrinkage(layout.reshape_to_blocks(vectors))
        if self.gram.crossed is None:
            return layout.join_parts(block_solution)
        between, shape = self.gram.crossed.between, block_solution.shape[:2]
        explained = (between.T @ block_solution.reshape(-1, layout.blocked_size).T).T
        remaining = vectors[..., layout.blocked_size :] - explained.reshape(*shape, -1)
        crossed = np.array(
            [
                factor.solve(residuals)
                for factor, residuals in zip(self._crossed, remaining, strict=True)
            ]
        )
        correction = (between @ crossed.reshape(-1, layout.crossed_size).T).T
        return layout.join_parts(
            block_solution - self._apply_shrinkage(correction.reshape(block_solution.shape)),
            crossed,
        )

    def compute_root_gradients(self) -> list[Floats]:
        """Return the gradient of `log_det` by each term's root, `[problem, effect, effect]`.

        The gradient with respect to the covariance L L' is Z'WZ - Z'WZ Σ Z'WZ, summed over groups.
        """
        layout, blocks = self._layout, self.gram.blocks
        complement = np.eye(layout.block_width)[:, :, None] - _multiply_blocks(
            blocks[None], self._shrinkage
        )
        remaining = blocks[None]
        if self._crossed:
            remaining = remaining - _multiply_blocks(
                self._block_covariances, complement.swapaxes(1, 2)
            )
        summed = np.vecdot(
            _multiply_blocks(complement, remaining), self._group_weights[:, None, None]
        )
        gradients = {}
        for term_index in layout.blocked_terms:
            term = layout.terms[term_index]
            block_span = slice(
                term.start // layout.block_count, term.span.stop // layout.block_count
            )
            by_slot = summed[:, block_span, block_span].reshape(
                -1, *[term.width, term.slot_count] * 2
            )
            gradients[term_index] = 2 * np.einsum("pisjs->pij", by_slot) @ self._roots[term_index]
        for crossed_index, term_index in enumerate(layout.crossed_terms):
            gradients[term_index] = np.array(
                [factor.root_gradients[crossed_index] for factor in self._crossed]
            )
        return [gradients[term_index] for term_index in range(len(gradients))]

    def compute_leverages(self) -> Floats:
        """Return z' Σ z for each row, in the first problem.

        This is the gradient of `log_det` with respect to the row's weight.
        """
        layout, covariance = self._layout, self._shrinkage
        leverages = np.zeros(len(layout.row_blocks))
        if self._crossed:
            covariance = covariance + _multiply_blocks(
                _multiply_blocks(covariance, self._block_covariances), covariance
            )
            leverages += self._crossed[0].compute_leverages()
        entries = slice(layout.block_entry_count)
        positions, values = layout.positions[entries], layout.values[entries]
        by_position = covariance[0].reshape(layout.block_width, layout.blocked_size)
        for position, value in zip(positions, values, strict=True):
            leverages += value * (
                by_position[position // layout.block_count, positions] * values
            ).sum(axis=0)
        return leverages

    @cached_property
    def _block_covariances(self) -> Floats:
        return np.array([factor.block_covariances for factor in self._crossed])

    def _apply_shrinkage(self, vectors: Floats) -> Floats:
        return np.einsum("pijg,pcjg->pcig", self._shrinkage, vectors)


def _build_block_root(layout: EffectsLayout, roots: Sequence[Floats], problem_count: int) -> Floats:
    """Return L within one block, of shape `[problem, block effect, block effect]`."""
    root = np.zeros((problem_count, layout.block_width, layout.block_width))
    for term_index in layout.blocked_terms:
        term = layout.terms[term_index]
        start, stop = term.start // layout.block_count, term.span.stop // layout.block_count
        for slot in range(term.slot_count):
            slot_span = slice(start + slot, stop, term.slot_count)
            root[:, slot_span, slot_span] = roots[term_index]
    return root


def _multiply_blocks(left: Floats, right: Floats) -> Floats:
    """Multiply the matrices of two arrays of shape `[problem, row, column, block]`."""
    return np.einsum("pijg,pjkg->pikg", left, right)


def _compute_sandwich_product(outer: Floats, blocks: Floats) -> Floats:
    """Return `outer[problem] @ block @ outer[problem].T` for each block."""
    return np.einsum("pij,pjkg->pikg", outer, np.einsum("pjlg,pkl->pjkg", blocks, outer))


def _invert_blocks_in_place(blocks: Floats) -> Floats:
    """Invert positive definite blocks by Gauss-Jordan, and return their log determinants."""
    log_dets = np.zeros((len(blocks), blocks.shape[-1]))
    for index in range(blocks.shape[1]):
        pivot = blocks[:, index, index].copy()
        if (pivot <= 0).any():
            raise np.linalg.LinAlgError("a block is not positive definite")
        log_dets += np.log(pivot)
        column = blocks[:, :, index].copy()
        blocks[:, :, index] = 0
        blocks[:, index, index] = 1
        row = blocks[:, index] / pivot[:, None]
        blocks -= column[:, :, None] * row[:, None]
        blocks[:, index] = row
    return log_dets
