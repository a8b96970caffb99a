"""The trials of a cue-integration study, and their histograms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from laytheory.core.scale import Scale
from laytheory.fitting.noise_ceiling import estimate_ceiling_correlation
from laytheory.stats.metrics import ItemRatings, resample_groups
from laytheory.utils.arrays import Bools, Floats, Ints

_MAX_BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class CueTrials:
    """The trials of a cue-integration study.

    Attributes:
        raters: The rater index of each trial.
        situations: The situation index of each trial, or -1 if no situation was shown.
        cues: The cue value index of each trial, or -1 if no cue was shown.
        levels: The ratings as level indices, of shape `[trial, emotion]`, with -1 where missing.
    """

    scale: Scale
    raters: Ints
    situations: Ints
    cues: Ints
    levels: Ints

    @property
    def shape(self) -> tuple[int, int]:
        """The number of cue values and the number of situations."""
        return int(self.cues.max()) + 1, int(self.situations.max()) + 1

    @property
    def unit_weights(self) -> Floats:
        """The rater weights of the original sample, of shape `[1, rater]`."""
        return np.ones((1, self.raters.max() + 1))

    def iter_bootstrap_weights(self, draw_count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield weights `[draw, rater]`, in batches whose histograms have a bounded size."""
        values_per_draw = self.unit_weights.size + int(np.prod([*self.shape, *self.scale.shape]))
        batch_size = max(_MAX_BATCH_VALUES // values_per_draw, 1)
        for start in range(0, draw_count, batch_size):
            yield resample_groups(self.unit_weights.size, min(batch_size, draw_count - start), rng)

    def count_cue_only(self, weights: Floats) -> Floats:
        """Return counts `[draw, cue, emotion, level]`, for rater `weights[draw, rater]`."""
        return self._count_ratings(weights, self.situations < 0, self.cues, self.shape[0])

    def count_situation_only(self, weights: Floats) -> Floats:
        """Return the weighted counts without a cue, `[draw, situation, emotion, level]`."""
        return self._count_ratings(weights, self.cues < 0, self.situations, self.shape[1])

    def count_joint(self, weights: Floats) -> Floats:
        """Return the weighted joint counts, `[draw, cue, situation, emotion, level]`."""
        counts = self._count_ratings(
            weights, self._is_joint, self._cell_indices, self.shape[0] * self.shape[1]
        )
        return counts.reshape(len(weights), *self.shape, *self.scale.shape)

    def estimate_joint_ceiling(self, rng: np.random.Generator) -> tuple[float, float]:
        """Return the noise ceiling's r and RMSE for the trials that showed both sources."""
        ratings = np.where(self.levels < 0, np.nan, self.scale.values[self.levels])[self._is_joint]
        cells = self._cell_indices[self._is_joint]
        r = estimate_ceiling_correlation(ratings, cells, self.raters[self._is_joint], rng)
        return r or 0.0, ItemRatings(cells, ratings).estimate_noise_floor()

    @property
    def _is_joint(self) -> Bools:
        return (self.cues >= 0) & (self.situations >= 0)

    @property
    def _cell_indices(self) -> Ints:
        return self.cues * self.shape[1] + self.situations

    def _count_ratings(
        self, weights: Floats, trial_mask: Bools, cells: Ints, cell_count: int
    ) -> Floats:
        emotion_count, level_count = self.scale.shape
        trial, emotion = np.nonzero(trial_mask[:, None] & (self.levels >= 0))
        histogram_indices = cells[trial] * emotion_count + emotion
        bin_indices = histogram_indices * level_count + self.levels[trial, emotion]
        rater_counts = sparse.csr_array(
            (np.ones(len(bin_indices)), (bin_indices, self.raters[trial])),
            shape=(cell_count * emotion_count * level_count, weights.shape[1]),
        )
        return np.asarray(rater_counts @ weights.T).T.reshape(
            len(weights), cell_count, emotion_count, level_count
        )
