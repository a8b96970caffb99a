"""Exponential tilting, which shifts the mean of a distribution over ordered levels."""

import numpy as np

from laytheory.utils.arrays import Floats, Ints, softmax

_MEAN_STEP_COUNT = 100
_TILTS = np.sinh(np.linspace(-5.5, 5.5, 221))


class TiltedDistributions:
    """The family P(level) ∝ base[level] * exp(tilt * level) for each base distribution.

    Among all distributions with a given mean, the tilted one diverges least from the base. The
    family is tabulated at evenly spaced means, so that linear interpolation gives any mean exactly.

    Args:
        base_distributions: The base probabilities, of shape `[row, level]`.
    """

    def __init__(self, base_distributions: Floats, levels: Floats) -> None:
        self._min_level, self._span = levels[0], levels[-1] - levels[0]
        tilted = softmax(
            np.log(base_distributions)[:, None] + _TILTS[:, None] * levels / self._span * 2
        )
        grid = np.linspace(levels[0], levels[-1], _MEAN_STEP_COUNT + 1)
        self._table = np.array(  # [row, mean, level]
            [
                np.transpose([np.interp(grid, means, probabilities) for probabilities in family.T])
                for family, means in zip(tilted, tilted @ levels, strict=True)
            ]
        )

    def interpolate_at_means(self, rows: Ints, means: Floats) -> Floats:
        """Return distributions `[..., level]` for `rows` and `means`, which must broadcast."""
        position = (means - self._min_level) / self._span * _MEAN_STEP_COUNT
        lower_index = np.clip(position.astype(np.intp), 0, _MEAN_STEP_COUNT - 1)
        fraction = (position - lower_index)[..., None]
        lower, upper = self._table[rows, lower_index], self._table[rows, lower_index + 1]
        return (1 - fraction) * lower + fraction * upper
