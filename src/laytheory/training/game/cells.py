"""The training data of a game readout: rated cells, each a pot and an outcome."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.datasets.split_or_steal import EmotionTrials
from laytheory.stats.metrics import ItemRatings
from laytheory.theories.game.games import SPLIT_OR_STEAL
from laytheory.theories.game.inference import GameInference
from laytheory.theories.game.players import PlayerPopulation
from laytheory.theories.game.situations import GameSetting
from laytheory.utils.arrays import Floats, Ints


def compute_feature_sds(features: Floats) -> Floats:
    """Return the SDs of `features[..., feature]`, infinite for a constant so that it drops out."""
    sd = features.std(axis=tuple(range(features.ndim - 1)))
    return np.where(sd > 1e-9, sd, np.inf)


@dataclass(frozen=True)
class RatedCells:
    """The rated cells with their particles' appraisals.

    Attributes:
        cell_indices: The cell of each trial, of shape `[trial]`.
        features: The features of `feature_set`, of shape `[cell, feature, particle]`.
        weights: The posterior over particles, of shape `[cell, particle]`.
    """

    feature_set: str
    trials: EmotionTrials
    cell_indices: Ints
    features: Floats
    weights: Floats

    @classmethod
    def from_trials(
        cls,
        trials: EmotionTrials,
        population: PlayerPopulation,
        feature_set: str,
        lesion: str | None = None,
    ) -> RatedCells:
        """Group `trials` by cell, and appraise each cell under `population` and `lesion`."""
        pots, outcomes, cell_indices = trials.group_by_cell()
        features, weights = [], []
        setting = GameSetting(SPLIT_OR_STEAL, lesion=lesion)
        for pot in np.unique(pots).tolist():
            inference = GameInference(population, setting, pot)
            rated_outcomes = outcomes[pots == pot]
            outcome_features = inference.appraise_outcomes().get_particle_features(feature_set)
            features.append(outcome_features[rated_outcomes])
            weights.append(inference.weights[rated_outcomes])
        return cls(
            feature_set,
            trials,
            cell_indices,
            np.concatenate(features, dtype=float),
            np.concatenate(weights),
        )

    @cached_property
    def mean_features(self) -> Floats:
        """The weighted mean over particles, of shape `[cell, feature]`."""
        return np.vecdot(self.features, self.weights[:, None])

    @cached_property
    def human_ratings(self) -> ItemRatings:
        return ItemRatings(self.cell_indices, self.trials.ratings)

    def resample_particles(self, particle_count: int) -> Floats:
        """Return equally weighted `[cell, particle, feature]` values by systematic resampling."""
        quantiles = (np.arange(particle_count) + 0.5) / particle_count
        indices = [np.searchsorted(weights.cumsum(), quantiles) for weights in self.weights]
        return np.take_along_axis(self.features, np.array(indices)[:, None], axis=2).mT

    def pad_by_cell(self, values: Floats) -> tuple[Floats, Floats]:
        """Return `values[trial, ...]` padded to `[cell, slot, ...]`, and a 0/1 mask of slots."""
        order, sizes = np.argsort(self.cell_indices, kind="stable"), np.bincount(self.cell_indices)
        is_filled = np.arange(sizes.max()) < sizes[:, None]
        padded = np.zeros((*is_filled.shape, *values.shape[1:]))
        padded[is_filled] = values[order]
        return padded, is_filled * 1.0
