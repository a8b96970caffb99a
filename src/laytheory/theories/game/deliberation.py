"""The players' choice model, and the motives that their choices imply.

Arrays have the axes `[motive, action, reply, particle]`, or the last three. An axis on which a
quantity does not depend has length 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.theories.game.games import Game
from laytheory.theories.game.players import PlayerParticles
from laytheory.utils.arrays import Floats, divide_or_zero, normalize, softmax

_RATIONALITY = 2.0
# A reputation for greed has negative utility; one for fairness or toughness has positive utility.
_REPUTATION_SIGNS = np.array([-1.0, 1.0, 1.0])[:, None, None, None]


def to_utility(dollars: Floats) -> Floats:
    """Convert dollars to utility by a signed logarithm."""
    return np.copysign(np.log(1 + np.abs(dollars)), dollars)


def to_dollars(utility: Floats) -> Floats:
    """Convert utility to dollars, inverting `to_utility`."""
    return np.copysign(np.exp(np.abs(utility)) - 1, utility)


@dataclass(frozen=True)
class Deliberation:
    """Every particle's utilities and policy in a game, as in Houlihan et al. (2023).

    Attributes:
        reputation: The motives that observers would infer from each action, or 0 in private.
        typical_replies: A typical opponent's policy, of shape `[action, reply, 1]`, if the opponent
            moves second.
    """

    game: Game
    pot: float
    players: PlayerParticles
    reputation: Floats | float = 0.0
    typical_replies: Floats | None = None

    @cached_property
    def beliefs(self) -> Floats:
        """The player's P(reply | action), before the reply is observed."""
        belief = np.clip(self.players.belief, 1e-9, 1 - 1e-9)
        if self.typical_replies is None:
            is_kindest = self.game.is_kindest_reply[:, None]
            kindest_count = int(is_kindest.sum())
            other_count = max(len(is_kindest) - kindest_count, 1)
            weights = np.where(is_kindest, belief / kindest_count, (1 - belief) / other_count)
            return normalize(weights[None], axis=1)
        # The belief tilts a typical opponent's policy toward the replies that pay the player most.
        player_payoffs = self.game.payoffs[0]
        kindness = divide_or_zero(
            player_payoffs - player_payoffs.min(axis=1, keepdims=True),
            np.ptp(player_payoffs, axis=1, keepdims=True),
        )
        tilt = (belief / (1 - belief)) ** kindness[..., None]
        return normalize(self.typical_replies * tilt, axis=1)

    @cached_property
    def utility(self) -> Floats:
        """The utility of each outcome under each motive, excluding reputation."""
        player_dollars, opponent_dollars = (
            self.pot * shares[..., None] for shares in self.game.payoffs
        )
        base_utilities = np.broadcast_arrays(
            to_utility(player_dollars - self.players.reference),
            to_utility(np.minimum(opponent_dollars - player_dollars, 0)),
            to_utility(np.minimum(player_dollars - opponent_dollars, 0)),
        )
        return self.players.motives[:, None, None] * np.array(base_utilities)

    @cached_property
    def expected_utility(self) -> Floats:
        """The `utility` of each action, averaged over the player's `beliefs`."""
        return (self.beliefs * self.utility).sum(axis=2, keepdims=True)

    @cached_property
    def reputation_utility(self) -> Floats:
        """The utility of the reputation that an action earns."""
        return self.players.reputations[:, None, None] * to_utility(
            _REPUTATION_SIGNS * self.reputation * self.pot
        )

    @cached_property
    def action_logits(self) -> Floats:
        """The logit of each action, given the reply."""
        return _RATIONALITY * (self.utility + self.reputation_utility).sum(axis=0)

    @cached_property
    def hindsight_policy(self) -> Floats:
        """The policy P(action | reply) of a player who knows the reply."""
        return softmax(self.action_logits, axis=0)

    @cached_property
    def policy(self) -> Floats:
        """The policy P(action), conditioned on the reply only if the opponent moves first."""
        if self.game.first == "opponent":
            return self.hindsight_policy
        return softmax((self.beliefs * self.action_logits).sum(axis=1, keepdims=True), axis=0)

    @property
    def particle_posterior(self) -> Floats:
        """The posterior P(particle | action), by inverse planning."""
        return normalize(self.policy + 1e-300)

    def infer_motives(self) -> Floats:
        """Return the posterior mean of each motive, given each action."""
        return np.einsum("ark,mk->mar", self.particle_posterior, self.players.motives)[..., None]
