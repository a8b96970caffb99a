"""Feelings whose traits are pairs of a mind (a particle) and a rater's style."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laytheory.core.feelings import ConditionedRows
from laytheory.readouts.sliders import ParticlePositions, SliderModel
from laytheory.utils.arrays import Floats, divide_or_zero, log, sum_weights_by_bin


class ParticleRows(NamedTuple):
    """All the rows of one world: its particles' `weights` and their `positions` on the sliders."""

    weights: Floats
    positions: ParticlePositions
    sliders: SliderModel

    def compute_bin_means(self, values: Floats) -> Floats:
        """Return the expectation of `values[emotion, level]`, as `[emotion, bin, style]`."""
        return self.sliders.compute_expectations(values, self.positions.bin_positions)

    def gather_by_particle(self, bin_values: Floats) -> Floats:
        """Expand `bin_values[emotion, bin, style]` to shape `[emotion, particle, style]`."""
        return bin_values.reshape(-1, bin_values.shape[-1]).take(
            self.positions.bin_indices.T, axis=0
        )

    def sum_by_bin(self, weights: Floats) -> Floats:
        """Sum `weights[trait, emotion or 1]` by bin, to shape `[emotion, style, bin]`."""
        bin_indices, bin_positions, _ = self.positions
        weights_by_style = weights.reshape(
            len(bin_indices), len(self.sliders.style_weights), -1
        ).swapaxes(0, 1)
        repeat_count = len(bin_positions) // weights_by_style.shape[-1]
        sums = [
            sum_weights_by_bin(bin_indices, style_weights.repeat(repeat_count), bin_positions.size)
            for style_weights in weights_by_style
        ]
        return np.reshape(sums, (-1, *bin_positions.shape)).swapaxes(0, 1)

    def mix_distributions(self, bin_weights: Floats) -> Floats:
        """Mix the distributions with `bin_weights[emotion, style, bin]`, to `[emotion, level]`."""
        return self.sliders.mix_distributions(bin_weights, self.positions.bin_positions)


@dataclass(frozen=True)
class ParticleFeelings:
    """Feelings with precomputed marginals and drivers, whose rows are built lazily."""

    world_marginals: Floats  # [world, emotion, level]
    world_drivers: Floats  # [world, emotion, appraisal]
    build_rows: Callable[[], list[ParticleRows]]

    @cached_property
    def traits(self) -> Floats:
        return np.array(
            [np.outer(rows.weights, rows.sliders.style_weights).ravel() for rows in self._rows]
        )

    def marginals(self) -> Floats:
        return self.world_marginals

    def drivers(self) -> Floats:
        return self.world_drivers

    def expect(self, values: Floats) -> Floats:
        pairs = zip(self._rows, values, strict=True)
        means = np.array(
            [
                rows.gather_by_particle(rows.compute_bin_means(world_values))
                for rows, world_values in pairs
            ]
        )
        return means.reshape(*means.shape[:2], -1).mT

    def mix(self, weights: Floats) -> Floats:
        pairs = zip(self._rows, weights, strict=True)
        return np.array(
            [
                rows.mix_distributions(rows.sum_by_bin(world_weights))
                for rows, world_weights in pairs
            ]
        )

    def condition(self, ratio: Floats) -> ConditionedRows:
        """Condition a few hundred bins, where `expect` and `mix` take thousands of traits."""
        world_rows = self._rows
        means = [
            rows.compute_bin_means(world_ratio)
            for rows, world_ratio in zip(world_rows, ratio, strict=True)
        ]
        log_likelihoods = [
            rows.gather_by_particle(log(mean)).sum(0)
            for rows, mean in zip(world_rows, means, strict=True)
        ]

        def compute_marginals(posterior: Floats) -> Floats:
            mixtures = [
                rows.mix_distributions(divide_or_zero(rows.sum_by_bin(weights), mean.mT))
                for rows, weights, mean in zip(world_rows, posterior, means, strict=True)
            ]
            return ratio * mixtures

        return ConditionedRows(
            np.reshape(log_likelihoods, (len(world_rows), -1)), compute_marginals
        )

    @cached_property
    def _rows(self) -> list[ParticleRows]:
        return self.build_rows()
