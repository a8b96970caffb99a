"""The reference points of a wheel before it is spun, with prizes weighted by probability.

The best outcome is an average over the best part of the wheel, and not the largest prize however
unlikely. A prize's effect on every comparison therefore vanishes as its probability tends to 0.
"""

from typing import NamedTuple

import numpy as np

from laytheory.theories.lottery.appraisals import (
    RATED_PROBABILITY_RANGE,
    AppraisedSpins,
    SortedPrizes,
)
from laytheory.utils.arrays import Floats, Ints, Segments, divide_or_zero

# A prize has full weight from this probability. It is the smallest rated slice, so on the rated
# wheels the best and the worst reference points are the largest and the smallest prize.
_FULL_WEIGHT_PROBABILITY = RATED_PROBABILITY_RANGE[0]
_FIXED_POINT_SCALE = 2**60
# The logarithmic scale of money is approximately linear below this amount.
_CENT = 0.01


class ReferencePoints(NamedTuple):
    """The comparisons for the slices that may have won, each of shape `[world]`.

    Attributes:
        best: The average prize over the best part of the wheel.
        worst: The average prize over the worst part of the wheel.
        prediction_error: The prize minus the mean of the prizes clipped to `worst` and `best`.
        better_weight: The weight, from 0 to 1, of the probability of a larger prize.
        worse_weight: The same for a smaller prize.
        gain_weight: The same for any prize above 0.
        loss_weight: The same for any prize below 0.
        near_miss: The prize minus the prizes beyond the edge nearest the pointer, as a fraction of
            `best - worst`, from -1 to 1.
    """

    best: Floats
    worst: Floats
    prediction_error: Floats
    better_weight: Floats
    worse_weight: Floats
    gain_weight: Floats
    loss_weight: Floats
    near_miss: Floats


def compute_reference_points(spins: AppraisedSpins) -> ReferencePoints:
    """Compute the reference points of the possible slices of `spins`."""
    wheels, possible_slices = spins.wheels, spins.possible_slices
    sorted_prizes = spins.sorted_prizes
    segments = sorted_prizes.segments
    prizes, probabilities = sorted_prizes.prizes, sorted_prizes.probabilities
    below, above = _sum_before_and_after(probabilities, segments)
    worse_weight, better_weight = _compute_weight(below), _compute_weight(above)
    trimmed_mean = _compute_trimmed_mean(sorted_prizes, below)
    best = _compute_log_average(
        sorted_prizes, _compute_weight(above + probabilities) - better_weight, trimmed_mean
    )
    worst = _compute_log_average(
        sorted_prizes, _compute_weight(below + probabilities) - worse_weight, trimmed_mean
    )

    # Heights are measured from `worst`, so that a small spread keeps its precision at high stakes.
    spreads: Floats = (best - worst)[segments.segment_ids]
    unclipped_heights: Floats = prizes - worst[segments.segment_ids]
    heights = np.clip(unclipped_heights, 0, spreads)
    mean_height = segments.sum(heights * probabilities)
    gain_weight = _compute_weight(segments.sum(np.where(prizes > 0, probabilities, 0)))
    loss_weight = _compute_weight(segments.sum(np.where(prizes < 0, probabilities, 0)))
    near_miss: Floats = np.zeros(len(possible_slices))
    if not np.isnan(wheels.landed_at).all():
        relative_heights = divide_or_zero(heights, spreads)
        near_miss = _compute_near_misses(spins, relative_heights[sorted_prizes.index_of_slice])

    wheel_indices = wheels.slices.segment_ids[possible_slices]
    prize_indices = sorted_prizes.index_of_slice[possible_slices]
    return ReferencePoints(
        best=best[wheel_indices],
        worst=worst[wheel_indices],
        prediction_error=unclipped_heights[prize_indices] - mean_height[wheel_indices],
        better_weight=better_weight[prize_indices],
        worse_weight=worse_weight[prize_indices],
        gain_weight=gain_weight[wheel_indices],
        loss_weight=loss_weight[wheel_indices],
        near_miss=near_miss,
    )


def _compute_weight(probability: Floats) -> Floats:
    """Return a weight that rises smoothly from 0 to 1 at `_FULL_WEIGHT_PROBABILITY`."""
    ratio: Floats = probability / _FULL_WEIGHT_PROBABILITY
    fraction = np.minimum(ratio, 1)
    return fraction * (2 - fraction)


def _compute_trimmed_mean(sorted_prizes: SortedPrizes, below: Floats) -> Floats:
    """Return each wheel's mean prize, trimming `_FULL_WEIGHT_PROBABILITY` at each end."""
    start, end = (
        np.clip(cumulative, _FULL_WEIGHT_PROBABILITY, 1 - _FULL_WEIGHT_PROBABILITY)
        for cumulative in (below, below + sorted_prizes.probabilities)
    )
    return sorted_prizes.segments.sum(sorted_prizes.prizes * (end - start)) / (
        1 - 2 * _FULL_WEIGHT_PROBABILITY
    )


def _compute_log_average(
    sorted_prizes: SortedPrizes, weights: Floats, trimmed_mean: Floats
) -> Floats:
    """Return each wheel's weighted mean prize, on a log scale centered at `trimmed_mean`.

    On this scale, no prize is large enough to compensate for a negligible probability.
    """
    segments, prizes = sorted_prizes.segments, sorted_prizes.prizes
    distances = prizes - trimmed_mean[segments.segment_ids]
    mean_log_distance = segments.sum(
        np.copysign(np.log1p(np.abs(distances) / _CENT), distances) * weights
    )
    # Clipping removes rounding errors, so that the average of a single prize is exact.
    lowest = segments.min(np.where(weights > 0, prizes, np.inf))
    highest = segments.max(np.where(weights > 0, prizes, -np.inf))
    return np.clip(
        trimmed_mean + _CENT * np.copysign(np.expm1(np.abs(mean_log_distance)), mean_log_distance),
        lowest,
        highest,
    )


def _sum_before_and_after(values: Floats, segments: Segments) -> tuple[Floats, Floats]:
    """Return the sums of the earlier and of the later `values` in each element's segment."""
    # Unsigned integers wrap around exactly, so no wheel inherits rounding errors from the others.
    fixed_point = (values * _FIXED_POINT_SCALE).astype(np.uint64)
    cumulative = np.cumsum(fixed_point)
    first_indices, last_indices = segments.starts, segments.starts + segments.sizes - 1
    segment_offsets = cumulative[first_indices] - fixed_point[first_indices]
    before = (cumulative - fixed_point) - segment_offsets[segments.segment_ids]
    after = cumulative[last_indices][segments.segment_ids] - cumulative
    return before / _FIXED_POINT_SCALE, after / _FIXED_POINT_SCALE


def _compute_near_misses(spins: AppraisedSpins, heights: Floats) -> Floats:
    """Return each world's height minus the mean height just beyond the nearer edge.

    The mean is over a window of width `_FULL_WEIGHT_PROBABILITY`.
    """
    wheels, slices, possible_slices = spins.wheels, spins.wheels.slices, spins.possible_slices
    starts, _ = _sum_before_and_after(wheels.probabilities, slices)
    areas, _ = _sum_before_and_after(wheels.probabilities * heights, slices)
    wheel_indices = slices.segment_ids[possible_slices]
    total_area = slices.sum(wheels.probabilities * heights)[wheel_indices]

    def integrate_heights(angle: Floats) -> Floats:
        turns, fraction = np.divmod(angle, 1)
        slice_indices = _find_slice(fraction, wheel_indices, starts, slices)
        return (
            turns * total_area
            + areas[slice_indices]
            + (fraction - starts[slice_indices]) * heights[slice_indices]
        )

    landed_at = wheels.landed_at[wheel_indices]
    window_offset: Floats = np.where(
        landed_at > 0.5, wheels.probabilities[possible_slices], -_FULL_WEIGHT_PROBABILITY
    )
    window_start = starts[possible_slices] + window_offset
    neighbor_height = (
        integrate_heights(window_start + _FULL_WEIGHT_PROBABILITY) - integrate_heights(window_start)
    ) / _FULL_WEIGHT_PROBABILITY
    return np.where(np.isnan(landed_at), 0, heights[possible_slices] - neighbor_height)


def _find_slice(angle: Floats, wheel_indices: Ints, starts: Floats, slices: Segments) -> Ints:
    """Return the index of the slice at each `angle`, from 0 to 1, on each wheel."""
    return (
        np.searchsorted(2 * slices.segment_ids + starts, 2 * wheel_indices + angle, side="right")
        - 1
    )
