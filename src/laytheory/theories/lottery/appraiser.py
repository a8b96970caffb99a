"""The lottery appraiser, with one world for each slice of the wheel that may have won."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from laytheory.core.appraisals import Glossary
from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.core.notes import create_no_effect_note
from laytheory.theories.lottery.appraisals import (
    RATED_PROBABILITY_RANGE,
    RATED_SPREAD_RANGE,
    AppraisedSpins,
    appraise_spins,
)
from laytheory.theories.lottery.features import SubjectiveAppraisals, compute_subjective_appraisals
from laytheory.theories.lottery.glossary import GLOSSARY
from laytheory.utils.arrays import Bools, Floats, Segments

_RATED_PRIZE_RANGE = (0.0, 100.0)


class SpinDetail(NamedTuple):
    """The intermediate results for the lottery's readouts. The paper's has no `subjective`."""

    spins: AppraisedSpins
    subjective: SubjectiveAppraisals | None


@dataclass(frozen=True)
class LotteryAppraiser:
    """An appraiser of spins of a prize wheel.

    Attributes:
        uses_probability_weighting: Whether an improbable prize is discounted as the best or the
            worst prize.
    """

    uses_probability_weighting: bool = True

    glossary: ClassVar[Glossary] = GLOSSARY
    inferable: ClassVar[Sequence[str]] = ("won",)

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Enumerate and appraise the slices that may have won in each of `situations`."""
        spins = appraise_spins(situations, reject_impossible=False)
        wheels, possible_slices = spins.wheels, spins.possible_slices
        wheel_indices = wheels.slices.segment_ids[possible_slices]
        appraisals = {
            name: values[possible_slices] for name, values in spins.appraisals._asdict().items()
        }
        subjective = (
            compute_subjective_appraisals(spins) if self.uses_probability_weighting else None
        )
        if subjective:
            appraisals |= {"regret": subjective.regret, "relief": subjective.relief}
        probabilities = np.where(
            wheels.outcome_probability[wheel_indices] > 0, wheels.probabilities[possible_slices], 1
        )
        won = wheels.won[wheel_indices]
        # A probability of 0 for the `won` prize does have an effect: it rules out the wheel.
        has_impossible_prize = (
            spins.sorted_prizes.segments.min(spins.sorted_prizes.probabilities) == 0
        ) & (wheels.outcome_probability > 0)
        return Appraised(
            situation=wheel_indices,
            prior=Segments(np.bincount(wheel_indices)).normalize(probabilities),
            appraisals=appraisals,
            variables={"won": np.where(np.isnan(won), wheels.prizes[possible_slices], won)},
            notes=wheels.notes
            | {create_no_effect_note("A prize", "its chance is 0"): has_impossible_prize},
            support=wheels.outcome_probability,
            refusal=wheels.build_impossible_prize_error,
            detail=SpinDetail(spins, subjective),
        )


def build_extrapolation_notes(spins: AppraisedSpins) -> dict[str, Bools]:
    """Return a `[wheel]` mask for each way in which a wheel differs from the rated ones."""
    wheels, can_win = spins.wheels, spins.wheels.probabilities > 0

    def is_outside(values: Floats, limits: tuple[float, float]) -> Bools:
        return (values < limits[0]) | (values > limits[1])

    def has_slice_outside(values: Floats, limits: tuple[float, float]) -> Bools:
        return np.logical_or.reduceat(can_win & is_outside(values, limits), wheels.slices.starts)

    prefix = "Extrapolated: people rated"
    return {
        f"{prefix} prizes from $0 to $100, the best $30 to $95 above the worst.": (
            has_slice_outside(wheels.prizes, _RATED_PRIZE_RANGE)
            | is_outside(spins.spread, RATED_SPREAD_RANGE)
        ),
        f"{prefix} wheels of three prizes, with chances from 0.15 to 0.6.": (
            (wheels.slices.sum(can_win * 1.0) != 3)
            | has_slice_outside(wheels.probabilities, RATED_PROBABILITY_RANGE)
        ),
    }
