"""Appraisals relative to a game's payoff range, which are comparable across games.

Their functional forms make the laws of games (docs/laws.md) hold for every payoff table. In
particular, `gain`, `shortfall` and `better_than_expected` never rank the player's worst payoff
above their best, and no other appraisal affects joy or disappointment. Arrays have the shape
`[action, reply]`, or a further `[particle]` axis.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from laytheory.theories.game import fairness
from laytheory.theories.game.deliberation import Deliberation
from laytheory.theories.game.games import Game
from laytheory.utils.arrays import Bools, Floats, divide_or_zero

# These are the smallest and the typical pot among the rated games, in dollars.
_MIN_RATED_POT, _TYPICAL_POT = 2, 10_000
# Raters found half of a pot almost as good as all of it. This share has about half the utility.
_HALF_SATURATION = 0.15
# No loss was rated, and a payoff of 0 is already near the end of every scale.
_LOSS_WEIGHT = 0.5
# An exponent below 1 gives the first dollars of a shortfall the largest effect.
_SHORTFALL_POWER = 0.7
# These weights discount a shortfall that was chosen knowingly, and one chosen as a gift.
_VOLUNTARY_WEIGHT, _GIFT_WEIGHT = 0.5, 0.1
# Harm to the opponent is fully excused once their unfairness, from 0 to 1, reaches this value.
_PROVOCATION_THRESHOLD = 0.5


class RelativeAppraisals(NamedTuple):
    """The relative appraisals, which the `glossary` module defines."""

    gain: Floats
    better_than_expected: Floats
    kindness_received: Floats
    kindness_shown: Floats
    advantage: Floats
    disadvantage: Floats
    unexpectedness: Floats
    stake: Floats
    shortfall: Floats
    frustration: Floats
    missed_chance: Floats
    spared: Floats
    mistreatment: Floats
    wrongdoing: Floats
    privacy: Floats
    no_choice: Floats
    no_opponent_choice: Floats


RELATIVE_APPRAISALS = RelativeAppraisals._fields


def compute_relative_appraisals(
    deliberation: Deliberation, weights: Floats, visibility: float, reference: float
) -> Floats:
    """Compute the relative appraisals, of shape `[action, reply, appraisal, particle]`.

    Args:
        deliberation: The game, the pot and the players' beliefs.
        weights: P(particle | the player's action), of shape `[outcome, particle]`.
        visibility: How public the game is, from 0 to 1.
        reference: The reference point in dollars, which is neither a gain nor a loss.
    """
    game, features = deliberation.game, _get_payoff_features(deliberation.game)
    money, aia, dia = (0.5 + deliberation.players.motives) / 1.2
    # Divide out the greed that an action implies, or a lower payoff could have a higher gain.
    money = money.mean() * money / (weights @ money).reshape(*features.player_payoffs.shape, 1)
    log_stake = min(np.log1p(max(deliberation.pot, _MIN_RATED_POT)) / np.log1p(_TYPICAL_POT), 1.5)
    intensity = 0.6 + 0.4 * log_stake

    def apply_intensity(values: Floats) -> Floats:
        return intensity * values[..., None]

    share = np.clip(
        (features.player_payoffs - reference / deliberation.pot) / features.player_range, -1, 1
    )
    utility = (1 + _HALF_SATURATION) * share / (np.abs(share) + _HALF_SATURATION)
    gain = utility * np.where(share < 0, _LOSS_WEIGHT, 1) - 0.5
    expected = (deliberation.beliefs * apply_intensity(features.offered_payoffs)).sum(
        axis=1, keepdims=True
    )
    appraisals = RelativeAppraisals(
        gain=apply_intensity(gain) * money,
        better_than_expected=apply_intensity(features.subjective_payoffs) - expected,
        kindness_received=apply_intensity(features.kindness_received),
        kindness_shown=apply_intensity(features.kindness_shown),
        advantage=apply_intensity(features.advantage) * aia,
        disadvantage=apply_intensity(features.disadvantage) * dia,
        unexpectedness=intensity * features.reply_distances @ deliberation.beliefs,
        stake=np.array([log_stake - 1]),
        shortfall=apply_intensity(features.shortfall) * money,
        frustration=apply_intensity(features.frustration),
        missed_chance=apply_intensity(features.missed_chance),
        spared=apply_intensity(features.spared),
        mistreatment=apply_intensity(features.mistreatment),
        wrongdoing=apply_intensity(features.wrongdoing) * aia,
        privacy=(1 - visibility) * (1 + features.wrongdoing[..., None]) / 2,
        no_choice=~game.has_player_choice[..., None] * 1.0,
        no_opponent_choice=~game.has_opponent_choice[..., None] * 1.0,
    )
    stacked = np.empty((*features.player_payoffs.shape, len(appraisals), len(deliberation.players)))
    for index, appraisal in enumerate(appraisals):
        stacked[:, :, index] = appraisal
    return stacked


class _PayoffFeatures:
    """The features of each outcome that depend on the payoffs but not on the pot or the mind."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self.player_payoffs, self._opponent_payoffs = game.payoffs
        self._best_response_payoffs = np.broadcast_to(
            self.player_payoffs.max(axis=0), self.player_payoffs.shape
        )
        player_range, opponent_range = (np.ptp(np.append(payoffs, 0)) for payoffs in game.payoffs)
        # A small share of a large pot counts as small, even if it is the player's maximum.
        self.player_range = max(player_range, opponent_range / 2)
        self._opponent_range = max(opponent_range, player_range / 2)

    @cached_property
    def offered_payoffs(self) -> Floats:
        """The payoffs available to the player, which are the best responses for a second mover."""
        return (
            self._best_response_payoffs if self._game.first == "opponent" else self.player_payoffs
        )

    @cached_property
    def subjective_payoffs(self) -> Floats:
        """The payoffs, with any amount that the player knowingly gave up discounted."""
        return self.offered_payoffs - self._shortfall_weight * (
            self.offered_payoffs - self.player_payoffs
        )

    @cached_property
    def kindness_received(self) -> Floats:
        """The kindness of the opponent's action, which rejecting an offer does not change."""
        return _subtract_midrange(self._attainable_payoffs, axis=1) / self.player_range

    @cached_property
    def kindness_shown(self) -> Floats:
        attainable = self._opponent_payoffs
        if self._game.first != "opponent":
            attainable = attainable.max(axis=1, keepdims=True)
        return _subtract_midrange(attainable, axis=0) / self._opponent_range

    @cached_property
    def advantage(self) -> Floats:
        return np.maximum(-self._opponent_lead, 0)

    @cached_property
    def disadvantage(self) -> Floats:
        return self._adjust_for_choice(np.maximum(self._opponent_lead, 0))

    @cached_property
    def reply_distances(self) -> Floats:
        """The salience of a change of reply, up to 1, of shape `[action, reply, other reply]`."""
        offered = self.offered_payoffs
        distances = np.abs(offered[:, :, None] - offered[:, None])
        unit = np.maximum(np.ptp(offered, axis=1), np.ptp(self._game.payoffs) / 2)
        # A favorable reply is less salient to a player who is excluded regardless.
        attention = 1 - (self.frustration - self.shortfall) * 2 / 3
        return divide_or_zero(distances, unit[:, None, None]) * attention[..., None]

    @cached_property
    def shortfall(self) -> Floats:
        # A player who knew the outcome feels in full only the shortfall of their best response.
        unavoidable = (
            self._compute_shortfall(self._best_response_payoffs) * self._game.player_knows_outcome
        )
        weight = np.where(self._is_outcome_deliberate, self._shortfall_weight, 1)
        return unavoidable + weight * (self._compute_shortfall(self.player_payoffs) - unavoidable)

    @cached_property
    def frustration(self) -> Floats:
        """The larger of the shortfall and the player's exclusion from the opponent's gain."""
        player_gains, opponent_gains = np.maximum(self._game.payoffs, 0)
        deprivation = 1 - divide_or_zero(player_gains, player_gains.max(keepdims=True))
        exclusion = deprivation * divide_or_zero(
            np.maximum(opponent_gains - player_gains, 0), opponent_gains + player_gains
        )
        return np.maximum(self.shortfall, self._adjust_for_choice(exclusion))

    @cached_property
    def missed_chance(self) -> Floats:
        """The part of the shortfall that the player's best response would have avoided."""
        shortfall = self._compute_shortfall(self.player_payoffs)
        avoidable = shortfall - self._compute_shortfall(self._best_response_payoffs)
        weight = np.where(self._is_outcome_deliberate, self._shortfall_weight, 1)
        return avoidable * self._game.opponent_moves * weight

    @cached_property
    def spared(self) -> Floats:
        losses = np.minimum(self.player_payoffs, 0)
        return np.sqrt((losses - losses.min()) / self.player_range) * (1 - self.frustration)

    @cached_property
    def mistreatment(self) -> Floats:
        shortfall = self._compute_shortfall(self._attainable_payoffs)
        return shortfall - shortfall.min(axis=1, keepdims=True)

    @cached_property
    def wrongdoing(self) -> Floats:
        underpayment = fairness.compute_underpayment(self._game)
        if self._game.player_knows_outcome:
            provocation = np.maximum(self.mistreatment, self.disadvantage) / _PROVOCATION_THRESHOLD
            justification = np.minimum(provocation, 1)
            return (1 - justification) * self._compute_severity(underpayment)
        # If the reply is unknown, wrongdoing is the harm that the action intended. Securing the
        # player's own fair share does not count.
        intended_harm = np.clip(
            self.player_payoffs - fairness.compute_entitlement(self._game), 0, underpayment
        )
        return self._compute_severity(intended_harm.max(axis=1, keepdims=True))

    @cached_property
    def _attainable_payoffs(self) -> Floats:
        return self.player_payoffs if self._game.first == "player" else self._best_response_payoffs

    @cached_property
    def _is_outcome_deliberate(self) -> Bools:
        """Whether the player's action knowingly determined the outcome."""
        return self._game.player_knows_outcome | ~self._game.has_opponent_choice

    @cached_property
    def _is_gift(self) -> Bools:
        """Whether the player knowingly took less, so that the opponent would get more."""
        best_response_payoffs = -fairness.select_best_response(self._game, -self._opponent_payoffs)
        is_sacrifice = (self.player_payoffs < self._best_response_payoffs) & (
            self._opponent_payoffs > best_response_payoffs
        )
        return is_sacrifice & self._game.player_knows_outcome

    @cached_property
    def _shortfall_weight(self) -> Floats:
        return np.where(self._is_gift, _GIFT_WEIGHT, _VOLUNTARY_WEIGHT)

    @cached_property
    def _opponent_lead(self) -> Floats:
        """The opponent's lead, from -1 to 1, discounted when all payoffs are large."""
        span, largest = np.ptp(self._game.payoffs), np.ptp(np.append(self._game.payoffs, 0))
        return divide_or_zero(self._opponent_payoffs - self.player_payoffs, np.sqrt(span * largest))

    def _adjust_for_choice(self, grievance: Floats) -> Floats:
        """Adjust `grievance` so that rejecting an offer never lowers it, nor a gift raises it."""
        if not self._game.player_knows_outcome:
            return grievance
        baseline = -fairness.select_best_response(self._game, -grievance)
        larger_grievance = np.maximum(baseline, grievance)
        return np.where(self._is_gift, baseline, larger_grievance)

    def _compute_shortfall(self, payoff: Floats) -> Floats:
        """Return 0 for a payoff at the player's fair aspiration, and at most 1 for their worst."""
        worst, best = self.player_payoffs.min(), self.player_payoffs.max()
        aspiration = max(
            np.minimum(self.player_payoffs, self._opponent_payoffs).max(), (worst + best) / 2
        )
        shortfall = (
            np.clip(divide_or_zero(aspiration - payoff, aspiration - worst), 0, 1)
            ** _SHORTFALL_POWER
        )
        # Discount the shortfall if the player's range is small relative to the table's, or to the
        # distance from 0.
        span = np.ptp(self._game.payoffs)
        weight = (
            divide_or_zero(np.minimum(2 * (best - worst), span), span)
            * (best - worst)
            / self.player_range
        )
        return shortfall * weight**0.25

    def _compute_severity(self, harm: Floats) -> Floats:
        """Scale `harm` so that taking half of the opponent's payoff range has severity 1."""
        relative_harm: Floats = 2 * harm / self._opponent_range
        capped_harm: Floats = np.minimum(relative_harm, 1)
        return np.sqrt(capped_harm)


_get_payoff_features = lru_cache(maxsize=64)(_PayoffFeatures)


def _subtract_midrange(payoffs: Floats, axis: int) -> Floats:
    return payoffs - (payoffs.min(axis, keepdims=True) + payoffs.max(axis, keepdims=True)) / 2
