"""The goal, conditions and options of a plan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.lexicon import get_canonical_name
from laytheory.core.scale import Scale
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_value, prefix_error_path

# This maps each emotion to the level that it must be `above`, `below`, or both.
type Conditions = Mapping[str, Mapping[str, float]]


class OptionSpec(NamedTuple):
    """An option: its `changes` to the situation, `cost` in the goal's units and `prior` weight."""

    changes: Situation
    cost: float = 0.0
    prior: float = 1.0


class PlanObjective(NamedTuple):
    """The quantity that a plan maximizes, and the options that it chooses among.

    Attributes:
        goal: The weight of each emotion, which is negative for one to reduce.
        conditions: Bounds on emotions, which must all hold at once.
        options: The candidate changes to the situation.
        rationality: The inverse temperature of the choice, or None for the planner's default.
        interests: The weight of each of the planner's other payoffs, from `Planner.interests`.
        turns: The number of the planner's own turns, of which an option is the first.
    """

    goal: Mapping[str, float]
    conditions: Conditions
    options: Sequence[OptionSpec]
    rationality: float | None = None
    interests: Mapping[str, float] = {}
    turns: int = 1

    def compute_goal_weights(self, scale: Scale) -> Floats:
        """Return the goal's weights in the order of `scale`, of shape `[emotion]`."""
        weights = np.zeros(len(scale.emotions))
        with prefix_error_path("goal"):
            for emotion, weight in self.goal.items():
                weights[scale.index(emotion)] += weight
            if not weights.any() and (self.goal or not (self.conditions or self.interests)):
                example = f"{{{scale.emotions[0]}: 1}}"
                raise InputError(
                    f"every weight is 0 or absent, so no option is better. Try {example}."
                )
        return weights

    def format_substitution_notes(self, scale: Scale) -> list[str]:
        """Return a note on each emotion that `scale` lacks and that a neighbor replaces."""
        notes = []
        for section, words in [("goal", self.goal), ("conditions", self.conditions)]:
            for word in words:
                substitute = scale.emotions[scale.index(word)]
                if get_canonical_name(substitute) != get_canonical_name(word):
                    notes.append(
                        f"In the {section}, {substitute} stands in for {word}, "
                        "which this theory lacks."
                    )
        return notes

    def compute_allowed_levels(self, scale: Scale) -> Floats | None:
        """Return the 0/1 mask `[emotion, level]` of the conditions, or None if there are none."""
        if not self.conditions:
            return None
        allowed_levels = np.ones(scale.shape)
        with prefix_error_path("conditions"):
            for emotion, bounds in self.conditions.items():
                row = allowed_levels[scale.index(emotion)]
                row *= scale.values > bounds.get("above", -np.inf)
                row *= scale.values < bounds.get("below", np.inf)
                if row.all() or not row.any():
                    raise InputError(
                        f"{'every' if row.any() else 'no'} level from {scale.levels[0]:g} to "
                        f"{scale.levels[-1]:g} meets {format_value(dict(bounds))}. "
                        "Give `above` or `below` on that scale.",
                        emotion,
                    )
        return allowed_levels
