"""Inverse planning: the posterior over players given each outcome of one game at one pot."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from laytheory.theories.game.appraisals import ParticleAppraisals
from laytheory.theories.game.deliberation import Deliberation
from laytheory.theories.game.games import Game
from laytheory.theories.game.players import PlayerParticles, PlayerPopulation
from laytheory.theories.game.preferences import SocialDeliberation, SocialPreferences
from laytheory.theories.game.situations import GameSetting
from laytheory.utils.arrays import Floats, sum_weights_by_bin

# Players believe that this share of replies is random, so no reply has probability 0.
_REPLY_LAPSE_RATE = 0.04


class GameInference:
    """Policies and posteriors for one setting and pot, with outcomes in row-major order.

    If `preferences` is None, players choose as in Houlihan et al. (2023).
    """

    def __init__(
        self,
        population: PlayerPopulation,
        setting: GameSetting,
        pot: float,
        preferences: SocialPreferences | None = None,
    ) -> None:
        self._population, self._setting, self._pot = population, setting, pot
        self._preferences = preferences

    @cached_property
    def players(self) -> PlayerParticles:
        """The particles, with the values that the setting's `mind` specifies."""
        return self._typical_players.replace_values(dict(self._setting.mind))

    @property
    def policy(self) -> Floats:
        """Each particle's action probabilities, of shape `[action, reply or 1, particle]`."""
        return self._choice_deliberation.policy

    @cached_property
    def outcome_probabilities(self) -> Floats:
        """The probability of each outcome under both sides' policies, of shape `[outcome]`."""
        game = self._setting.game
        cell_probabilities = self.policy.mean(axis=-1) * self._opponent_policy
        return sum_weights_by_bin(game.outcome_of_cell, cell_probabilities, cell_probabilities.size)

    @cached_property
    def weights(self) -> Floats:
        """The posterior over particles, of shape `[outcome, particle]`."""
        shape = (*self._setting.game.payoffs[0].shape, len(self.players))
        posterior = (
            1 / len(self.players)
            if self._is_lesioned
            else self._choice_deliberation.particle_posterior
        )
        return np.broadcast_to(posterior, shape).reshape(-1, len(self.players))

    def appraise_outcomes(self) -> ParticleAppraisals:
        """Compute every particle's appraisals of every outcome."""
        reference = dict(self._setting.mind).get("reference", 0.0)
        return ParticleAppraisals(
            self._appraisal_deliberation, self.weights, self._setting.visibility, reference
        )

    @property
    def _is_lesioned(self) -> bool:
        return self._setting.lesion == "inverse-planning"

    @cached_property
    def _typical_players(self) -> PlayerParticles:
        population = self._population
        return self._adjust_reference_point(
            population.public if self._setting.visibility else population.anonymous
        )

    @cached_property
    def _typical_deliberation(self) -> Deliberation:
        game = self._setting.game
        return self._build_deliberation(
            game, self._opponent_policy if game.first == "player" else None
        )

    @cached_property
    def _appraisal_deliberation(self) -> Deliberation:
        return (
            replace(self._typical_deliberation, players=self.players)
            if self._setting.mind
            else self._typical_deliberation
        )

    @property
    def _choice_deliberation(self) -> Deliberation:
        return (
            self._typical_deliberation
            if self._setting.is_mind_post_choice
            else self._appraisal_deliberation
        )

    @cached_property
    def _opponent_policy(self) -> Floats:
        """A typical opponent's action probabilities, of shape `[action or 1, reply]`."""
        game = self._setting.game
        if game.swapped == game:
            return self._typical_deliberation.policy.mean(axis=-1).T
        # An opponent who moves first expects a typical player's response.
        player_policy = (
            self._typical_deliberation.policy.mean(axis=-1).T if game.first == "opponent" else None
        )
        return self._build_deliberation(game.swapped, player_policy).policy.mean(axis=-1).T

    def _build_deliberation(self, game: Game, opponent_policy: Floats | None) -> Deliberation:
        """Model typical players, who know what observers would infer from an anonymous one.

        Args:
            game: The game from the deliberating side.
            opponent_policy: A typical opponent's `[action, reply]` policy, if the player moves
                first.
        """
        typical_replies = None
        if opponent_policy is not None:
            typical_replies = (
                (1 - _REPLY_LAPSE_RATE) * opponent_policy
                + _REPLY_LAPSE_RATE / opponent_policy.shape[1]
            )[..., None]

        def build_for_players(
            players: PlayerParticles, reputation: Floats | float, visibility: float
        ) -> Deliberation:
            args = game, self._pot, players, reputation, typical_replies
            if self._preferences is None:
                return Deliberation(*args)
            return SocialDeliberation(*args, preferences=self._preferences, visibility=visibility)

        inferred_motives = build_for_players(
            self._adjust_reference_point(self._population.anonymous), 0.0, 0.0
        ).infer_motives()
        if self._is_lesioned:
            inferred_motives = inferred_motives.mean(axis=1, keepdims=True)
        visibility = self._setting.visibility
        return build_for_players(self._typical_players, inferred_motives * visibility, visibility)

    def _adjust_reference_point(self, players: PlayerParticles) -> PlayerParticles:
        # The game show's contestants expected about $1,000. In other games any money is a gain.
        return (
            players if self._setting.is_rated_game else players.replace_values({"reference": 0.0})
        )
