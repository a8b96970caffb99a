"""The paper's seven outcome features, for every slice of a batch of wheels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.lexicon import LOTTERY_EMOTIONS
from laytheory.core.scale import Scale
from laytheory.theories.lottery.wheels import WheelBatch, parse_wheels
from laytheory.utils.arrays import Floats, Ints, Segments
from laytheory.utils.errors import prefix_error_path

SCALE = Scale(LOTTERY_EMOTIONS, tuple(range(1, 10)))

# The pointer was recorded to this precision. At a distance of 0, a near miss would be infinite.
_MIN_EDGE_DISTANCE = 0.001

# The wheels in the experiments covered these ranges.
RATED_SPREAD_RANGE = (30.0, 95.0)
RATED_PROBABILITY_RANGE = (0.15, 0.6)


class LotteryAppraisals(NamedTuple):
    """The appraisals of each slice if it had won, each of shape `[slice]`."""

    amount: Floats
    prediction_error: Floats
    abs_prediction_error: Floats
    regret: Floats
    relief: Floats
    log_chance: Floats
    near_miss: Floats


class SortedPrizes(NamedTuple):
    """The distinct prizes of each wheel, in ascending order.

    Attributes:
        segments: The distinct prizes of each wheel.
        prizes: The amounts, of shape `[prize]`.
        probabilities: The total probability of the slices with each prize, of shape `[prize]`.
        index_of_slice: Each slice's index into `prizes`, of shape `[slice]`.
    """

    segments: Segments
    prizes: Floats
    probabilities: Floats
    index_of_slice: Ints


@dataclass(frozen=True)
class AppraisedSpins:
    """A batch of wheels with the appraisals of every slice.

    Attributes:
        spread: The largest possible prize minus the smallest, of shape `[wheel]`.
        edge_distance: The distance from the pointer to the nearer edge as a fraction of the slice,
            of shape `[slice]`. It is 0.5 if `landed_at` is unknown.
        possible_slices: The indices of the slices that are consistent with `won`, by ascending
            prize. If a wheel cannot give that prize, its first slice is a placeholder.
    """

    wheels: WheelBatch
    sorted_prizes: SortedPrizes
    appraisals: LotteryAppraisals
    spread: Floats
    edge_distance: Floats
    possible_slices: Ints


def appraise_spins(
    situations: Sequence[Situation], reject_impossible: bool = True
) -> AppraisedSpins:
    """Parse `situations` and appraise every slice.

    If `reject_impossible` is true, a `won` prize that the wheel cannot give raises an InputError.
    """
    wheels = parse_wheels(situations)
    is_impossible = wheels.outcome_probability == 0
    if reject_impossible and is_impossible.any():
        with prefix_error_path(wheel_index := int(is_impossible.argmax())):
            raise wheels.build_impossible_prize_error(wheel_index)
    slices, prizes, wheel_indices = wheels.slices, wheels.prizes, wheels.slices.segment_ids
    can_win = wheels.probabilities > 0
    prediction_error = prizes - slices.sum(prizes * wheels.probabilities)[wheel_indices]
    best = slices.max(np.where(can_win, prizes, -np.inf))
    worst = slices.min(np.where(can_win, prizes, np.inf))
    prize_order = _sort_slices_by_prize(wheels)
    sorted_prizes = _build_sorted_prizes(wheels, prize_order)
    probability = sorted_prizes.probabilities[sorted_prizes.index_of_slice]
    nearer_edge: Floats = np.minimum(wheels.landed_at, 1 - wheels.landed_at)
    raw_distance: Floats = np.nan_to_num(nearer_edge, nan=0.5)
    distance = np.maximum(raw_distance, _MIN_EDGE_DISTANCE)
    appraisals = LotteryAppraisals(
        amount=prizes,
        prediction_error=prediction_error,
        abs_prediction_error=np.abs(prediction_error),
        # A slice with probability 0 never wins, so its appraisals only need to be finite.
        regret=np.minimum(prizes - best[wheel_indices], 0),
        relief=np.maximum(prizes - worst[wheel_indices], 0),
        log_chance=np.log(np.where(probability > 0, probability, 1)),
        near_miss=_compute_neighbor_difference(wheels) / distance[wheel_indices],
    )
    is_possible = np.isnan(wheels.won[wheel_indices]) | (
        can_win & (prizes == wheels.won[wheel_indices])
    )
    is_possible[slices.starts[is_impossible]] = True
    return AppraisedSpins(
        wheels,
        sorted_prizes,
        appraisals,
        best - worst,
        distance[wheel_indices],
        prize_order[is_possible[prize_order]],
    )


def _sort_slices_by_prize(wheels: WheelBatch) -> Ints:
    """Return the slice indices, sorted by wheel and then by prize."""
    slices = wheels.slices
    order = np.empty(len(wheels.prizes), dtype=np.intp)
    # Sorting wheels of equal size as the rows of a matrix is much faster than one global sort.
    for size in np.unique(slices.sizes).tolist():
        starts = slices.starts[slices.sizes == size, None]
        slice_indices = starts + np.arange(size)
        order[slice_indices] = starts + np.argsort(
            wheels.prizes[slice_indices], axis=1, kind="stable"
        )
    return order


def _build_sorted_prizes(wheels: WheelBatch, prize_order: Ints) -> SortedPrizes:
    prizes = wheels.prizes[prize_order]
    is_new = np.concatenate([[True], prizes[1:] != prizes[:-1]])
    is_new[wheels.slices.starts] = True
    index_of_slice = np.empty(len(prize_order), dtype=np.intp)
    index_of_slice[prize_order] = np.cumsum(is_new) - 1
    probabilities = np.minimum(np.bincount(index_of_slice, wheels.probabilities), 1)
    return SortedPrizes(
        Segments(np.bincount(wheels.slices.segment_ids[is_new])),
        prizes[is_new],
        probabilities,
        index_of_slice,
    )


def _compute_neighbor_difference(wheels: WheelBatch) -> Floats:
    """Return each slice's prize minus its neighbor's on the pointer's side, or 0 if unknown."""
    if np.isnan(wheels.landed_at).all():
        return np.zeros(len(wheels.prizes))
    landed_at = wheels.landed_at[wheels.slices.segment_ids]
    live_slices = np.flatnonzero(wheels.probabilities > 0)
    wheel_indices = wheels.slices.segment_ids[live_slices]
    segments = Segments(np.bincount(wheel_indices))
    steps: Ints = np.where(landed_at[live_slices] > 0.5, 1, -1)
    adjacent_indices: Ints = np.arange(len(live_slices)) + steps
    starts, sizes = segments.starts[wheel_indices], segments.sizes[wheel_indices]
    neighbor_slices: Ints = live_slices[(adjacent_indices - starts) % sizes + starts]
    live_prizes: Floats = wheels.prizes[live_slices]
    neighbor_prizes: Floats = wheels.prizes[neighbor_slices]
    difference = np.zeros(len(wheels.prizes))
    difference[live_slices] = live_prizes - neighbor_prizes
    return np.where(np.isnan(landed_at), 0, difference)
