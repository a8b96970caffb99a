"""A choice model for real players, who value money, equality and reciprocity.

    utility = money * (own payoff - overpayment) - envy * sqrt(disadvantage) - guilt * underpayment

This is inequity aversion in which envy is concave in the disadvantage, and guilt is measured
against what the opponent's own action has earned. The `fairness` module defines the three measures.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.theories.game import fairness
from laytheory.theories.game.deliberation import Deliberation
from laytheory.utils.arrays import Floats, divide_or_zero

# Ultimatum rejections do not identify these parameters, so they are set by design. With them, a
# second mover returns about three quarters of a contribution, and nearly all of an investment.
_GUILT_WEIGHT, _GUILT_POWER = 1.25, 0.3
# In public, the wish to seem tough or fair raises envy or guilt by up to this share.
_AUDIENCE_EFFECT = 0.15
# Large sums outweigh fairness. The weight of money is 1.5 at this many dollars, and tends to 2.
_TEMPTATION_MIDPOINT = 100_000.0


@dataclass(frozen=True)
class SocialPreferences:
    """The parameters fitted to ultimatum rejections. The defaults are the initial values.

    Attributes:
        rationality: The inverse temperature, for utility in units of the choice's payoff range.
        envy: The weight on disadvantage for a player with the maximum `dia`.
        envy_power: The exponent of `dia` in the weight on disadvantage.
    """

    rationality: float = 20.0
    envy: float = 1.0
    envy_power: float = 3.0


@dataclass(frozen=True, kw_only=True)
class SocialDeliberation(Deliberation):
    """A deliberation with the paper's appraisals, whose choices follow `preferences`."""

    preferences: SocialPreferences
    visibility: float

    @cached_property
    def action_logits(self) -> Floats:
        game, preferences = self.game, self.preferences
        player_payoffs, opponent_payoffs = game.payoffs
        # A player who has observed the opponent's action compares only the remaining outcomes.
        axis = 1 if game.first == "opponent" else (1, 2)
        payoff_tables = np.array(
            [player_payoffs, opponent_payoffs, player_payoffs + opponent_payoffs]
        )
        table_ranges: Floats = np.ptp(payoff_tables, axis=axis)
        payoff_range: Floats = table_ranges.max(axis=0)
        dollars = payoff_range * self.pot
        temptation = 1 + dollars / (dollars + _TEMPTATION_MIDPOINT)
        money_term = divide_or_zero(
            temptation * player_payoffs - fairness.compute_overpayment(game), payoff_range
        )
        envy_term = np.sqrt(divide_or_zero(fairness.compute_disadvantage(game), payoff_range))
        guilt_term = divide_or_zero(fairness.compute_underpayment(game), payoff_range)
        terms = np.array([money_term, -envy_term, -guilt_term])  # [term, action, reply]

        money, aia, dia = self.players.motives
        not_greedy, fair, tough = _AUDIENCE_EFFECT * self.visibility * self.players.reputations
        weights = np.array(
            [
                money,
                preferences.envy * dia**preferences.envy_power * (1 + tough),
                _GUILT_WEIGHT * aia**_GUILT_POWER * (1 + (not_greedy + fair) / 2),
            ]
        )  # [term, particle]
        return preferences.rationality * np.tensordot(terms, weights, axes=(0, 0))
