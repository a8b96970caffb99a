"""The default theory's subjective appraisals, which are bounded and probability-weighted."""

from typing import NamedTuple

import numpy as np

from laytheory.theories.lottery.appraisals import (
    RATED_PROBABILITY_RANGE,
    RATED_SPREAD_RANGE,
    AppraisedSpins,
    LotteryAppraisals,
)
from laytheory.theories.lottery.reference_points import ReferencePoints, compute_reference_points
from laytheory.utils.arrays import Floats, divide_or_zero

# The arguments of `_compress_amount` for the stake and for the spread: the rated range, and the
# maximum ratio by which a subjective amount can lie outside that range.
_STAKE_COMPRESSION = (60.0, 100.0, 2.0)
_SPREAD_COMPRESSION = (*RATED_SPREAD_RANGE, 1.25)
# A prize retains its face value up to this many dollars, however large the other prizes are.
_FACE_VALUE_LIMIT = 40.0
# No loss was rated. A prize of 0 is already near the end of every scale, so at full weight all
# losses would saturate the scales.
_LOSS_WEIGHT = 0.5
# Avoiding a loss of the whole stake is worth about this many dollars.
_AVOIDED_LOSS_VALUE = 25.0
# If no gain was possible, a prize of 0 is worth this many dollars, which has neutral valence.
_ZERO_PRIZE_VALUE = 5.0
# The value of a small certain amount grows with this exponent, so the first dollars count most.
_CERTAIN_SUM_EXPONENT = 0.75
# No certain outcome was rated. Its subjective probability is raised by this much.
_CERTAINTY_BONUS = 0.8
# A near miss decays with the distance to the edge on this scale, as a fraction of a slice.
_NEAR_MISS_WIDTH = 0.05
# An amount well below this many dollars is negligible. Ten times as much has full weight.
_TRIVIAL_SUM = 0.1


class SubjectiveAppraisals(NamedTuple):
    """The subjective appraisals of the slices that may have won.

    Attributes:
        features: The appraisals, of shape `[world, appraisal]`. Each is bounded at any stake.
        intensity: A `[world]` multiplier that is 1 at the rated stakes and above, and smaller below
            them.
        regret: The prize minus the best reference point, in dollars, of shape `[world]`.
        relief: The prize minus the worst reference point, in dollars, of shape `[world]`.
    """

    features: Floats
    intensity: Floats
    regret: Floats
    relief: Floats


def compute_subjective_appraisals(spins: AppraisedSpins) -> SubjectiveAppraisals:
    """Compute the subjective appraisals of the possible slices of `spins`."""
    reference, possible_slices = compute_reference_points(spins), spins.possible_slices
    prize = spins.appraisals.amount[possible_slices]
    regret: Floats = np.minimum(prize - reference.best, 0)
    relief: Floats = np.maximum(prize - reference.worst, 0)
    # The winning prize has full weight, however unlikely it was.
    spread: Floats = relief - regret
    stake = np.abs(prize).clip(min=_compute_stake(reference))
    relative_error = np.clip(divide_or_zero(reference.prediction_error, spread), -1, 1)
    prediction_error = relative_error * _compress_amount(spread, *_SPREAD_COMPRESSION)
    compressed_stake = _compress_amount(stake, *_STAKE_COMPRESSION)
    amount = _compute_subjective_amount(prize, stake, compressed_stake, reference)
    # If the prizes differ by a negligible amount, the spin is treated as a certain outcome.
    spread_weight = _compute_importance(spread)
    if (spread_weight < 1).any():
        amount += (1 - spread_weight) * (_compute_certain_amount(prize) - amount)
    # The fourth root makes missing the best prize matter more than the size of the difference.
    relative_regret = np.sqrt(np.sqrt(divide_or_zero(-regret, spread)))
    relative_relief = np.sqrt(np.sqrt(divide_or_zero(relief, spread)))
    probability = np.exp(spins.appraisals.log_chance[possible_slices])
    edge_proximity = np.exp(-spins.edge_distance[possible_slices] / _NEAR_MISS_WIDTH)
    features = LotteryAppraisals(
        amount=amount,
        prediction_error=spread_weight * prediction_error,
        abs_prediction_error=spread_weight * np.abs(prediction_error),
        regret=-spread_weight * reference.better_weight * relative_regret,
        relief=spread_weight * reference.worse_weight * relative_relief,
        log_chance=_compute_subjective_probability(probability),
        near_miss=spread_weight * reference.near_miss * edge_proximity,
    )
    intensity = np.sqrt(np.minimum(compressed_stake / _STAKE_COMPRESSION[0], 1))
    return SubjectiveAppraisals(
        features=np.stack(features, axis=1), intensity=intensity, regret=regret, relief=relief
    )


def _compute_importance(money: Floats) -> Floats:
    """Return the weight of an amount, from 0 to 1: `1 - exp(-money / _TRIVIAL_SUM)`."""
    exponent: Floats = -money / _TRIVIAL_SUM
    negative_importance: Floats = np.expm1(exponent)
    return -negative_importance


def _compute_subjective_probability(probability: Floats) -> Floats:
    """Transform `probability`, more steeply above the rated range so certainty is unsurprising."""
    excess = np.maximum(probability - RATED_PROBABILITY_RANGE[1], 0) / (
        1 - RATED_PROBABILITY_RANGE[1]
    )
    return np.sqrt(probability) + _CERTAINTY_BONUS * excess**2


def _compute_stake(reference: ReferencePoints) -> Floats:
    """Return the largest amount that the wheel is likely to give or take."""
    return np.abs(reference.best).clip(min=np.abs(reference.worst))


def _compute_subjective_amount(
    prize: Floats, stake: Floats, compressed_stake: Floats, reference: ReferencePoints
) -> Floats:
    """Return the value of `prize`, which keeps its share of the stake when that is rescaled."""
    rescaled = divide_or_zero(np.abs(prize), stake) * _compute_effective_stake(
        prize, stake, compressed_stake, reference
    )
    return _compute_prize_value(prize, rescaled, reference)


def _compute_certain_amount(prize: Floats) -> Floats:
    """Return the subjective amount of `prize` on a wheel with no other prize."""
    zeros, stake = np.zeros_like(prize), np.abs(prize)
    reference = ReferencePoints(
        best=prize,
        worst=prize,
        prediction_error=zeros,
        better_weight=zeros,
        worse_weight=zeros,
        gain_weight=(prize > 0).astype(float),
        loss_weight=(prize < 0).astype(float),
        near_miss=zeros,
    )
    return _compute_subjective_amount(
        prize, stake, _compress_amount(stake, *_STAKE_COMPRESSION), reference
    )


def _compute_effective_stake(
    prize: Floats, stake: Floats, compressed_stake: Floats, reference: ReferencePoints
) -> Floats:
    """Return the subjective stake, magnifying a small one only insofar as it was uncertain.

    A certain amount has no alternative to be compared with, so as it shrinks its value tends to
    that of a prize of 0.
    """
    min_rated_stake, zero_value = _STAKE_COMPRESSION[0], _ZERO_PRIZE_VALUE * reference.gain_weight
    small_stake = (
        zero_value
        + (min_rated_stake - zero_value) * (stake / min_rated_stake) ** _CERTAIN_SUM_EXPONENT
    )
    certain_stake = np.where(
        stake < min_rated_stake, np.minimum(small_stake, compressed_stake), compressed_stake
    )
    relative_spread = divide_or_zero(reference.best - reference.worst, _compute_stake(reference))
    windfall = divide_or_zero(np.maximum(prize - np.maximum(reference.best, 0), 0), stake)
    uncertainty: Floats = np.maximum(relative_spread, windfall)
    uncertainty = np.minimum(uncertainty, 1)
    return certain_stake + uncertainty * (compressed_stake - certain_stake)


def _compute_prize_value(prize: Floats, rescaled: Floats, reference: ReferencePoints) -> Floats:
    """Return the subjective amount of `prize`, given its magnitude at the rescaled stake."""
    face_value: Floats = np.minimum(np.abs(prize), _FACE_VALUE_LIMIT)
    magnitude = np.maximum(rescaled, face_value)
    avoided_loss = np.maximum(np.minimum(prize, 0) - np.minimum(reference.worst, 0), 0)
    avoided_loss_value = (
        _AVOIDED_LOSS_VALUE
        * reference.loss_weight
        * divide_or_zero(avoided_loss, _compute_stake(reference))
    )
    # The decay gives the loss of a few cents almost the same value as a prize of 0.
    zero_value = (
        _ZERO_PRIZE_VALUE
        * (1 - reference.gain_weight)
        * np.exp(np.minimum(prize, 0) / _ZERO_PRIZE_VALUE)
    )
    gain = np.where(prize >= 0, magnitude, 0) + zero_value
    loss = np.where(prize < 0, magnitude, 0)
    return np.sqrt(gain + avoided_loss_value) - _LOSS_WEIGHT * np.sqrt(loss)


def _compress_amount(amount: Floats, low: float, high: float, max_ratio: float) -> Floats:
    """Compress `amount` to within a factor `max_ratio` of the range from `low` to `high`.

    An amount inside the range is unchanged. The limit is approached slowly, so that very large
    amounts keep their order.
    """
    clipped = np.clip(amount, low, high)
    ratio = amount / clipped
    # The logarithm diverges at 0, so amounts below the range use a linear excess.
    excess = np.where(ratio < 1, ratio - 1, np.log(np.maximum(ratio, 1))) / np.log(max_ratio)
    return clipped * max_ratio ** (excess / np.hypot(1, excess))
