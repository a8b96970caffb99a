"""A model of slider ratings: each of a few styles is an exponentially tilted distribution.

    P(level | style, emotion, tilt) is proportional to exp(shape[level] + tilt * level)

Tilts are discretized on a grid of *nodes*. A *position* is a fractional index into that grid, and a
position between two nodes is a mixture of their distributions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from laytheory.utils.arrays import Floats, Ints, sum_weights_by_bin

SLIDER_LEVELS = np.arange(49) / 48
TILT_STEP = 0.5
TILTS = np.arange(-128, 129) * TILT_STEP
_TILT_FACTORS = np.exp(TILTS[:, None] * (SLIDER_LEVELS - 0.5))  # [node, level]
_MAX_NODE_OFFSET = 32  # A particle differs from the average by at most this many nodes.
_BIN_COUNT = 2 * _MAX_NODE_OFFSET + 1


class ParticlePositions(NamedTuple):
    """The positions of one world's particles. Particles at the same position share a bin.

    Attributes:
        bin_indices: Indices into `bin_positions.ravel()`, of shape `[particle, emotion]`.
        bin_positions: The position of each bin, of shape `[emotion, bin]`.
        bin_weights: The total weight of each bin's particles, of shape `[emotion, bin]`.
    """

    bin_indices: Ints
    bin_positions: Floats
    bin_weights: Floats


@dataclass(frozen=True, eq=False)
class SliderModel:
    """A mixture of rating styles.

    Attributes:
        style_weights: The probability of each style, of shape `[style]`.
        log_shapes: The log weights at a tilt of 0, of shape `[style, emotion, level]`.
    """

    style_weights: Floats
    log_shapes: Floats

    @cached_property
    def node_means(self) -> Floats:
        """The mean rating at each node, of shape `[emotion, node]`, in ascending order."""
        return self.style_weights @ self._compute_node_expectations(SLIDER_LEVELS[None])

    def compute_expectations(self, values: Floats, bin_positions: Floats) -> Floats:
        """Return the expectation of `values[emotion, level]`, as `[emotion, bin, style]`."""
        node_expectations = self._compute_node_expectations(values)
        emotion_indices = np.arange(len(bin_positions))[:, None]
        lower_nodes, fractions = locate_between_nodes(bin_positions)
        low = node_expectations[emotion_indices, :, lower_nodes]
        high = node_expectations[emotion_indices, :, lower_nodes + 1]
        return low + fractions[..., None] * (high - low)

    def mix_distributions(self, weights: Floats, bin_positions: Floats) -> Floats:
        """Mix the distributions with `weights[emotion, style, bin]`, to `[emotion, level]`."""
        node_weights = distribute_to_nodes(bin_positions[:, None], weights) / self._normalizers
        return (node_weights @ _TILT_FACTORS * self._base_weights).sum(axis=1)

    def compute_marginals(self, positions: ParticlePositions) -> Floats:
        """Return the mixture over particles and styles, of shape `[emotion, level]`."""
        node_weights = distribute_to_nodes(positions.bin_positions, positions.bin_weights)
        return np.vecdot(node_weights[:, None], self._node_marginals)

    def locate_means(self, means: Floats, weights: Floats) -> ParticlePositions:
        """Return the positions at which the particles have the given `means[emotion, particle]`."""
        nodes = np.arange(len(TILTS))
        bin_positions = [
            np.interp(emotion_means, node_means, nodes)
            for emotion_means, node_means in zip(means, self.node_means, strict=True)
        ]
        bin_indices = np.arange(means.size).reshape(means.shape).T.copy()
        return ParticlePositions(
            bin_indices, np.array(bin_positions), np.broadcast_to(weights, means.shape)
        )

    def center_positions(self, means: Floats, tilts: Floats, weights: Floats) -> ParticlePositions:
        """Return positions that differ as the `tilts` do, and whose mixture has exactly `means`.

        Args:
            means: The required means, of shape `[emotion]`.
            tilts: The particles' tilts, of shape `[particle, emotion]`.
            weights: The particles' weights, of shape `[particle]`.
        """
        node_offsets = (tilts - weights.astype(tilts.dtype) @ tilts) / TILT_STEP
        bin_indices = (
            np.rint(node_offsets).clip(-_MAX_NODE_OFFSET, _MAX_NODE_OFFSET).astype(np.intp)
        )
        bin_indices += _MAX_NODE_OFFSET + _BIN_COUNT * np.arange(len(means))
        bin_weights = sum_weights_by_bin(
            bin_indices, weights.repeat(len(means)), len(means) * _BIN_COUNT
        ).reshape(-1, _BIN_COUNT)
        # Compute the mean for each possible node of the first bin, and invert that function.
        means_by_start = (bin_weights[:, None] @ self._mean_windows)[:, 0]
        starts = np.arange(means_by_start.shape[1], dtype=float)
        start_positions = [
            np.interp(emotion_means, start_means, starts)
            for emotion_means, start_means in zip(means, means_by_start, strict=True)
        ]
        return ParticlePositions(
            bin_indices, np.add.outer(start_positions, np.arange(_BIN_COUNT)), bin_weights
        )

    def _compute_node_expectations(self, values: Floats) -> Floats:
        """Return the expectation of `values[emotion, level]`, as `[emotion, style, node]`."""
        return (self._base_weights * values[:, None]) @ _TILT_FACTORS.T / self._normalizers

    @cached_property
    def _base_weights(self) -> Floats:
        """The unnormalized distributions at a tilt of 0, of shape `[emotion, style, level]`."""
        return np.exp(self.log_shapes.swapaxes(0, 1))

    @cached_property
    def _normalizers(self) -> Floats:
        """The tilted distributions' normalizing constants, of shape `[emotion, style, node]`."""
        return self._base_weights @ _TILT_FACTORS.T

    @cached_property
    def _node_marginals(self) -> Floats:
        """The distributions with the styles summed out, of shape `[emotion, level, node]`."""
        return (
            self._base_weights.mT
            @ (self.style_weights[:, None] / self._normalizers)
            * _TILT_FACTORS.T
        )

    @cached_property
    def _mean_windows(self) -> Floats:
        """The mean in each bin for each node of the first bin, as `[emotion, bin, start]`."""
        return np.ascontiguousarray(sliding_window_view(self.node_means, _BIN_COUNT, axis=1).mT)


def locate_between_nodes(positions: Floats) -> tuple[Ints, Floats]:
    """Return the node below each position, and the interpolation weight of the next node."""
    lower_nodes = np.minimum(positions.astype(np.intp), len(TILTS) - 2)
    return lower_nodes, positions - lower_nodes


def distribute_to_nodes(positions: Floats, weights: Floats) -> Floats:
    """Interpolate `weights[..., item]` at `positions` onto the grid, to shape `[..., node]`."""
    lower_nodes, fractions = locate_between_nodes(positions)
    rows = np.arange(weights.size // weights.shape[-1]).reshape(*weights.shape[:-1], 1)
    flat_indices, upper_weights = rows * len(TILTS) + lower_nodes, weights * fractions
    node_weights = sum_weights_by_bin(flat_indices, weights - upper_weights, rows.size * len(TILTS))
    node_weights[1:] += sum_weights_by_bin(flat_indices, upper_weights, len(node_weights) - 1)
    return node_weights.reshape(*weights.shape[:-1], -1)
