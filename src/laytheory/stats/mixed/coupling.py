"""The part of Z'WZ that links the blocks to the crossed effects, in dense or sparse storage.

A link joins one block to one crossed effect. Its values, one for each of the block's effects, are
a column of `values[block effect, link]`. Written as a matrix they are B, and block g's rows B_g.
"""

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from laytheory.utils.arrays import Floats, Ints, Segments, sum_weights_by_bin
from laytheory.utils.errors import InputError

# A dense matrix product does about this many multiplications in the time of one sparse one.
_DENSE_SPEEDUP = 200
_MAX_PAIRS = 6 * 10**7
_MAX_DENSE_VALUES = 2 * 10**8


class BlockCoupling(Protocol):
    """The sparsity pattern of B, and the matrix products that use it.

    Attributes:
        entry_links: The link to which each crossed entry of Z contributes, `[crossed entry, row]`.
    """

    link_count: int
    entry_links: Ints

    def to_matrix(self, values: Floats) -> Any:
        """Return B, of shape `[block effect * block, crossed effect]`."""

    def multiply_blocks(self, blocks: Floats, values: Floats) -> Floats:
        """Return the values of each S_g B_g, for S as `blocks[effect, effect, block]`."""

    def multiply_matrix(self, values: Floats, symmetric: Floats) -> Floats:
        """Return B K at the links, for K as `symmetric[crossed effect, crossed effect]`."""

    def compute_gram(self, left: Floats, right: Floats) -> Floats:
        """Return the matrix product `left`' `right`, `[crossed effect, crossed effect]`."""

    def compute_block_products(self, left: Floats, right: Floats) -> Floats:
        """Return `left` `right`' for each block, `[block effect, block effect, block]`."""


def build_coupling(
    row_blocks: Ints, columns: Ints, block_width: int, crossed_size: int
) -> BlockCoupling:
    """Return the dense or the sparse coupling, whichever is faster and fits in memory.

    Args:
        row_blocks: The block of each row.
        columns: The crossed effects of each row, of shape `[crossed entry, row]`.
    """
    block_count = int(row_blocks.max()) + 1
    cells = row_blocks * crossed_size + columns
    unique_cells, entry_links = np.unique(cells, return_inverse=True)
    pair_count = int((np.bincount(unique_cells // crossed_size) ** 2).sum())
    can_be_dense = block_count * block_width * crossed_size <= _MAX_DENSE_VALUES
    if can_be_dense and (
        pair_count > _MAX_PAIRS or block_count * crossed_size**2 < _DENSE_SPEEDUP * pair_count
    ):
        return DenseCoupling(cells, block_count, crossed_size)
    if pair_count > _MAX_PAIRS:
        raise InputError(
            "the model is too large: its groups are crossed in too many ways to hold in memory. "
            "Drop a grouping or a slope."
        )
    return SparseCoupling(
        entry_links.reshape(cells.shape), *np.divmod(unique_cells, crossed_size), crossed_size
    )


class DenseCoupling:
    """A coupling that stores a link from every block to every crossed effect."""

    def __init__(self, entry_links: Ints, block_count: int, crossed_size: int) -> None:
        self.entry_links, self.link_count = entry_links, block_count * crossed_size
        self._block_count, self._crossed_size = block_count, crossed_size

    def to_matrix(self, values: Floats) -> Floats:
        return values.reshape(-1, self._crossed_size)

    def multiply_blocks(self, blocks: Floats, values: Floats) -> Floats:
        return np.einsum("ijg,jgc->igc", blocks, self._reshape_to_blocks(values)).reshape(
            values.shape
        )

    def multiply_matrix(self, values: Floats, symmetric: Floats) -> Floats:
        return (self.to_matrix(values) @ symmetric).reshape(values.shape)

    def compute_gram(self, left: Floats, right: Floats) -> Floats:
        return self.to_matrix(left).T @ self.to_matrix(right)

    def compute_block_products(self, left: Floats, right: Floats) -> Floats:
        return np.vecdot(self._reshape_to_blocks(left)[:, None], self._reshape_to_blocks(right))

    def _reshape_to_blocks(self, values: Floats) -> Floats:
        return values.reshape(-1, self._block_count, self._crossed_size)


class SparseCoupling:
    """A coupling that stores only the links that occur, sorted by block.

    Products iterate over the precomputed pairs of links that share a block.
    """

    def __init__(
        self, entry_links: Ints, link_blocks: Ints, link_columns: Ints, crossed_size: int
    ) -> None:
        self.entry_links, self.link_count = entry_links, len(link_blocks)
        self._link_columns, self._crossed_size = link_columns, crossed_size
        self._segments = Segments(np.bincount(link_blocks))
        # Each link is the first element of one pair for every link in its block.
        self._pair_counts = self._segments.sizes[link_blocks]
        self._pair_starts = np.append(0, self._pair_counts.cumsum()).astype(np.int32)
        # For each pair, these are its second link and its flat index in the crossed matrix.
        self._paired_links = self._segments.get_element_indices(link_blocks).astype(np.int32)
        self._pair_cells = np.repeat(link_columns * crossed_size, self._pair_counts)
        self._pair_cells += link_columns[self._paired_links]

    def to_matrix(self, values: Floats) -> sparse.csr_array:
        width = len(values)
        starts = np.append(0, np.tile(self._segments.sizes, width).cumsum())
        shape = len(starts) - 1, self._crossed_size
        return sparse.csr_array(
            (values.ravel(), np.tile(self._link_columns, width), starts), shape=shape
        )

    def multiply_blocks(self, blocks: Floats, values: Floats) -> Floats:
        return np.array(
            [(row[:, self._segments.segment_ids] * values).sum(axis=0) for row in blocks]
        )

    def multiply_matrix(self, values: Floats, symmetric: Floats) -> Floats:
        csr_parts = symmetric.ravel().take(self._pair_cells), self._paired_links, self._pair_starts
        return np.asarray(
            sparse.csr_array(csr_parts, shape=(self.link_count, self.link_count)) @ values.T
        ).T

    def compute_gram(self, left: Floats, right: Floats) -> Floats:
        products = np.repeat(left[0], self._pair_counts) * right[0].take(self._paired_links)
        for left_row, right_row in zip(left[1:], right[1:], strict=True):
            products += np.repeat(left_row, self._pair_counts) * right_row.take(self._paired_links)
        return sum_weights_by_bin(self._pair_cells, products, self._crossed_size**2).reshape(
            self._crossed_size, -1
        )

    def compute_block_products(self, left: Floats, right: Floats) -> Floats:
        return np.array(
            [np.add.reduceat(row * right, self._segments.starts, axis=1) for row in left]
        )
