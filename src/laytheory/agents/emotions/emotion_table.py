"""A readout that computes each emotion's intensity from an expression over the appraisals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laytheory.agents.emotions.expression_rules import (
    ClampedBayes,
    MaskedFeelings,
    PaperProductRule,
)
from laytheory.core.composition import Appraised, Emotions
from laytheory.core.joint_table import Rule
from laytheory.core.lexicon import NEUTRAL, get_family
from laytheory.core.scale import Scale
from laytheory.utils.arrays import Floats, Ints, divide_or_zero, normalize

# A negative intensity counts as 0. After Ortony, Clore & Collins (1988), Marsella & Gratch (2009).
DEFAULT_TABLE = {
    "joy": "gain",
    "distress": "loss",
    "hope": "good_ahead",
    "fear": "bad_ahead",
    "anger": "2 * wronged / (1 + wronged)",  # Concave, so that a small harm causes clear anger.
    "sadness": "loss * (1 - control) * (1 - wronged / 2)",
    "gratitude": "helped",
    "pride": "achieved / 2",
    "guilt": "harm_done",
    "regret": "blunder",
    "relief": "spared",
    "disappointment": "dashed",
    "happy-for": "friends_gain",
    "pity": "friends_loss",
    "resentment": "rivals_gain",
    "gloating": "rivals_loss",
    "surprise": "0.75 * shock",
    "neutral": "0.25",
}

# Table I of Alfonso et al. (2015).
_HARM_CONDITION = "relevance > 0.5 and congruence < 0"
PAPER_TABLE = {
    "joy": "relevance > 0.5 and congruence > 0",
    "anger": f"{_HARM_CONDITION} and control > 0.5",
    "sadness": f"{_HARM_CONDITION} and control <= 0.5 and probability > 0.5",
    "fear": f"{_HARM_CONDITION} and control <= 0.5 and probability <= 0.5",
    "neutral": "relevance <= 0.5",
}


class WorldMinds(NamedTuple):
    """The mind of each possible world, which an appraiser may supply as its `detail`.

    Attributes:
        mind_ids: An ID, of shape `[world]`, that the worlds of one mind in one situation share.
        weights: The probabilities, of shape `[world]`.
        mask_probabilities: The probability that an emotion is masked, of shape `[world, emotion]`,
            or None if no mind masks any.
    """

    mind_ids: Ints
    weights: Floats
    mask_probabilities: Floats | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class EmotionTable:
    """A readout in which an emotion's probability is its share of the total intensity.

    Attributes:
        formulas: Each emotion's intensity, as a function of the values of `appraisals` in order.
        floor: The share of probability that is distributed uniformly over the emotions.
        uses_paper_rule: Whether to marginalize over each mind's outcomes and apply cues by the
            product rule, as in Alfonso et al. (2015).
        excluded_emotions: The emotions that receive no share of `floor`.
    """

    formulas: Mapping[str, Callable[[tuple[float, ...]], float]]
    appraisals: Sequence[str]
    floor: float
    uses_paper_rule: bool = False
    excluded_emotions: Sequence[str] = ()

    @cached_property
    def scale(self) -> Scale:
        return Scale.from_categories(*self.formulas)

    @cached_property
    def base_rates(self) -> Floats:
        share = 1 / len(self.formulas)
        return np.tile([1 - share, share], (len(self.formulas), 1))

    @cached_property
    def rule(self) -> Rule:
        return PaperProductRule() if self.uses_paper_rule else ClampedBayes()

    @cached_property
    def masked_expression(self) -> Floats:
        """The expression of a masked emotion, of shape `[emotion]`: neutral, or else uniform."""
        names = self.scale.emotions
        is_neutral = np.array([get_family(name) == NEUTRAL for name in names], dtype=float)
        return normalize(is_neutral if is_neutral.any() else np.ones(len(names)))

    @cached_property
    def _floor_distribution(self) -> Floats:
        return normalize(
            np.array([name not in self.excluded_emotions for name in self.formulas], float)
        )

    def compute_intensities(self, appraisal_values: tuple[float, ...]) -> list[float]:
        """Compute each emotion's intensity from `appraisal_values`, with a lower bound of 0."""
        raw_intensities = [formula(appraisal_values) for formula in self.formulas.values()]
        return [intensity if intensity > 0 else 0.0 for intensity in raw_intensities]

    def compute_feelings(
        self, intensities: Floats, world_minds: WorldMinds | None
    ) -> MaskedFeelings:
        """Convert `intensities`, of shape `[world, emotion]`, to emotion probabilities.

        P(emotion | world) = (1 - floor) * intensity / Σ intensities + floor / emotion count
        """
        shares = normalize(intensities)  # [world, emotion]
        if self.uses_paper_rule and world_minds:
            sums = np.zeros((world_minds.mind_ids.max() + 1, shares.shape[1]))  # [mind, emotion]
            np.add.at(sums, world_minds.mind_ids, world_minds.weights[:, None] * shares)
            totals = np.bincount(world_minds.mind_ids, world_minds.weights).astype(float)  # [mind]
            shares = divide_or_zero(sums, totals[:, None])[world_minds.mind_ids]
        felt = normalize(
            (1 - self.floor) * shares + (self.floor + 1e-300) * self._floor_distribution
        )
        return MaskedFeelings.from_felt(
            felt, world_minds.mask_probabilities if world_minds else None, self.masked_expression
        )

    def read(self, appraised: Appraised) -> Emotions:
        """Return the emotion distribution of each world in `appraised`."""
        columns = [appraised.appraisals[name].tolist() for name in self.appraisals]
        intensities = np.array(
            [self.compute_intensities(row) for row in zip(*columns, strict=True)]
        )
        world_minds = appraised.detail if isinstance(appraised.detail, WorldMinds) else None
        feelings = self.compute_feelings(intensities, world_minds)
        return Emotions(feelings=feelings.select_worlds, width=8 * len(self.formulas))
