"""Sampling of particles from a smoothed distribution of the motives ascribed to players."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from laytheory.datasets.split_or_steal import MAX_RATING, GameData, MotiveTrials
from laytheory.theories.game.players import PlayerParticles, PlayerPopulation
from laytheory.utils.arrays import Floats

PARTICLE_COUNT = 1024
_STEAL_RATE = 0.6
_JITTER = 0.01
# These are the probabilities that a belief differs from its rated level by 0 to 5 levels.
_BELIEF_OFFSET_PROBABILITIES = np.array([0.7, 0.2, 0.05, 0.025, 0.02, 0.005])
_REFERENCE_MEAN_AND_SD = (1000, 250)


def sample_population(data: GameData, particle_count: int = PARTICLE_COUNT) -> PlayerPopulation:
    """Sample `particle_count` anonymous players and as many public ones, by quasi-Monte Carlo."""
    return PlayerPopulation(
        _sample_players(data.anonymous, particle_count),
        _sample_players(data.public, particle_count),
    )


def _sample_players(trials: MotiveTrials, particle_count: int) -> PlayerParticles:
    motive_count = trials.ratings.shape[1]
    trial_quantiles, offset_quantiles, reference_quantiles, *noise = (
        qmc.Sobol(3 + motive_count, seed=0).random(particle_count).T
    )
    # Sorting the trials makes evenly spaced quantiles cover the types of player evenly.
    order = np.lexsort((*trials.ratings.T[::-1], trials.split_belief, trials.has_stolen))
    mass = np.where(trials.has_stolen[order], _STEAL_RATE, 1 - _STEAL_RATE)
    trial_indices = order[_invert_cdf(mass, trial_quantiles)]
    jitter = _JITTER * ndtri(np.array(noise))
    weights = (trials.ratings[trial_indices].T + 0.5) / (MAX_RATING + 1) + jitter
    weights = np.pad(np.clip(weights, 0, 1).round(4), ((0, 6 - motive_count), (0, 0)))
    offset_mass = np.concatenate(
        [
            _BELIEF_OFFSET_PROBABILITIES[:0:-1] / 2,
            _BELIEF_OFFSET_PROBABILITIES[:1],
            _BELIEF_OFFSET_PROBABILITIES[1:] / 2,
        ]
    )
    belief_levels = np.clip(
        trials.split_belief[trial_indices] + _invert_cdf(offset_mass, offset_quantiles) - 5, 0, 5
    )
    dollars = np.abs(
        _REFERENCE_MEAN_AND_SD[0] + _REFERENCE_MEAN_AND_SD[1] * ndtri(reference_quantiles)
    ).round(1)
    return PlayerParticles(
        weights[:3], weights[3:], ((2 * belief_levels + 1) / 12).round(6), dollars
    )


def _invert_cdf(mass: Floats, quantiles: Floats) -> np.ndarray:
    return np.searchsorted(mass.cumsum() / mass.sum(), quantiles)
