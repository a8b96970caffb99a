"""A cache of inference results. A node is one setting at one pot, with its appraisals."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from laytheory.theories.game.appraisals import ParticleAppraisals, select_features
from laytheory.theories.game.inference import GameInference
from laytheory.theories.game.players import PlayerParticles, PlayerPopulation
from laytheory.theories.game.preferences import SocialPreferences
from laytheory.theories.game.situations import GameSetting
from laytheory.utils.arrays import Floats


class InferenceNode:
    """The appraised outcomes of one setting at one pot, in row-major order.

    A node stores its particle averages, which take kilobytes. The particles take megabytes, so they
    are cached only for the most recently used nodes.

    Attributes:
        outcome_probabilities: The probability of each outcome, of shape `[outcome]`.
    """

    def __init__(
        self,
        population: PlayerPopulation,
        preferences: SocialPreferences,
        setting: GameSetting,
        pot: float,
    ) -> None:
        self.population, self.preferences = population, preferences
        self.setting, self.pot = setting, pot
        particles = _infer_particles(self)
        self.outcome_probabilities = particles.outcome_probabilities
        self._averages = particles.appraisals.average_particles()

    @cached_property
    def appraisals(self) -> Floats:
        """The appraisals that results report, of shape `[outcome, appraisal]`."""
        return np.hstack([self.average_features("published"), self.average_features("relative")])

    @property
    def players(self) -> PlayerParticles:
        return _infer_particles(self).players

    @property
    def weights(self) -> Floats:
        """The posterior over particles, of shape `[outcome, particle]`."""
        return _infer_particles(self).appraisals.weights

    def average_features(self, feature_set: str) -> Floats:
        """Return the features' means over particles, of shape `[outcome, feature]`."""
        return select_features(self._averages, feature_set)[..., 0]

    def get_particle_features(
        self, feature_set: str, outcomes: int | slice = slice(None)
    ) -> Floats:
        """Return `[outcome, feature, particle]` features, without the first axis for an index."""
        return _infer_particles(self).appraisals.get_particle_features(feature_set, outcomes)

    def get_variant(self, setting: GameSetting, pot: float) -> InferenceNode:
        """Return the node with the same population and preferences at `setting` and `pot`."""
        return get_node(self.population, self.preferences, setting, pot)


get_node = lru_cache(maxsize=512)(InferenceNode)


class _ParticleInference(NamedTuple):
    players: PlayerParticles
    outcome_probabilities: Floats
    appraisals: ParticleAppraisals


@lru_cache(maxsize=24)
def _infer_particles(node: InferenceNode) -> _ParticleInference:
    # Split-or-steal uses the paper's choice model, because its readouts were fitted to that model.
    preferences = None if node.setting.is_rated_game else node.preferences
    inference = GameInference(node.population, node.setting, node.pot, preferences)
    return _ParticleInference(
        inference.players, inference.outcome_probabilities, inference.appraise_outcomes()
    )
