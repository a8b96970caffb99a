"""Feelings that combine each emotion's marginal with the rating styles that correlate them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.stats.copula import RatingStyles
from laytheory.stats.ordinal import convert_cdf_to_pmf
from laytheory.utils.arrays import Floats


@dataclass(frozen=True)
class CopulaFeelings:
    """Feelings whose traits are rating styles.

    Attributes:
        cumulative: The probability of each level or a lower one, of shape `[world, emotion, level -
            1]`.
        styles: The copula's rating styles.
        compute_drivers: Computes the drivers from the marginals.
    """

    cumulative: Floats
    styles: RatingStyles
    compute_drivers: Callable[[Floats], Floats]

    @property
    def traits(self) -> Floats:
        return self.styles.shares[None]

    def marginals(self) -> Floats:
        return self._marginals

    def expect(self, values: Floats) -> Floats:
        by_band = np.einsum("wev,wevb->ewb", values, self._levels_by_band)
        return (by_band @ self.styles.bands.transpose(1, 2, 0)).transpose(1, 2, 0)

    def mix(self, weights: Floats) -> Floats:
        by_band = weights.transpose(2, 0, 1) @ self.styles.bands.swapaxes(0, 1)
        return np.einsum("ewb,wevb->wev", by_band, self._levels_by_band)

    def drivers(self) -> Floats:
        return self.compute_drivers(self._marginals)

    @cached_property
    def _marginals(self) -> Floats:
        return convert_cdf_to_pmf(self.cumulative)

    @cached_property
    def _levels_by_band(self) -> Floats:
        return self.styles.compute_levels_by_band(self.cumulative)
