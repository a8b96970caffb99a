"""The probability of each world in its case, before and after the specified outcomes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.theory import Possibilities, Theory, get_outcome_names
from laytheory.core.unknowns import Alternative
from laytheory.utils.arrays import Bools, Floats, Ints, Segments, divide_or_zero
from laytheory.utils.errors import InputError, format_list, format_value, prefix_error_path
from laytheory.utils.number_parsing import parse_number


class WorldPriors(NamedTuple):
    """The weights of the worlds within their cases. Each array has shape `[world]`.

    Attributes:
        initial: The prior from the weights of each `one_of` and the theory's own priors.
        updated: `initial`, conditioned on the specified outcomes, actions and histories.
        is_allowed: Whether every `one_of` of the case allows the world.
    """

    initial: Floats
    updated: Floats
    is_allowed: Bools


class PriorCalculator:
    """An application of Bayes' rule to the alternatives of a batch.

    Args:
        theory: The theory that generated `possibilities`.
        possibilities: The worlds of all the batch's situations.
        alternatives: The alternatives by situation index, for the cases that have any.
        case_of_situation: The case index of each situation, of shape `[situation]`.
        attribute_errors: Returns a context that attributes errors to the given situation index.
    """

    def __init__(
        self,
        theory: Theory,
        possibilities: Possibilities,
        alternatives: Mapping[int, Alternative],
        case_of_situation: Ints,
        attribute_errors: Callable[[int], AbstractContextManager[None]],
    ) -> None:
        self._theory = theory
        self._possibilities = possibilities
        self._alternatives = alternatives
        self._case_of_situation = case_of_situation
        self._attribute_errors = attribute_errors
        self._situation_segments = Segments(np.bincount(possibilities.situation))
        self._case_segments = Segments(np.bincount(case_of_situation[possibilities.situation]))

    def compute_priors(self, fixed_weight_cases: Collection[int]) -> WorldPriors:
        """Compute the priors. Outcomes do not reweight the alternatives of `fixed_weight_cases`."""
        possibilities, segments = self._possibilities, self._situation_segments
        is_allowed = self._find_allowed_worlds()
        if not self._alternatives and possibilities.update is None:
            if possibilities.support is not None:
                self._require_possible_situation(possibilities.support > 0)
            return WorldPriors(possibilities.prior, possibilities.prior, is_allowed)

        weights = np.ones(len(segments))
        weights[list(self._alternatives)] = [
            alternative.weight for alternative in self._alternatives.values()
        ]
        allowed_prior = possibilities.prior * is_allowed
        # An alternative keeps its stated weight even if all that it allows is impossible.
        is_impossible = (segments.sum(allowed_prior) == 0)[segments.segment_ids]
        initial_prior = segments.normalize(np.where(is_impossible, is_allowed, allowed_prior))

        world_weights = (
            allowed_prior if possibilities.update is None else allowed_prior * possibilities.update
        )
        likelihood = segments.sum(world_weights)
        if possibilities.support is not None:
            likelihood = likelihood * possibilities.support
        has_fixed_weights = np.isin(self._case_of_situation, list(fixed_weight_cases))
        likelihood_ratio = divide_or_zero(
            likelihood, self._compute_outcome_normalizers(weights, has_fixed_weights)
        )
        updated_weights = weights * np.where(has_fixed_weights, likelihood > 0, likelihood_ratio)
        self._require_possible_situation(updated_weights > 0)
        return WorldPriors(
            self._case_segments.normalize(initial_prior * weights[segments.segment_ids]),
            self._case_segments.normalize(
                segments.normalize(world_weights) * updated_weights[segments.segment_ids]
            ),
            is_allowed,
        )

    def _find_allowed_worlds(self) -> Bools:
        """Return the mask `[world]` of the worlds that satisfy the `allowed_values`.

        An allowed value must be possible in at least one of its case's alternatives.
        """
        situations_by_constraint: dict[tuple[int, str, int], list[int]] = defaultdict(list)
        for situation_index, alternative in self._alternatives.items():
            for name, values in alternative.allowed_values.items():
                situations_by_constraint[
                    self._case_of_situation.item(situation_index), name, id(values)
                ].append(situation_index)
        is_allowed = np.ones(len(self._possibilities.prior), dtype=bool)
        for (_, name, _), situation_indices in situations_by_constraint.items():
            world_indices = self._situation_segments.get_element_indices(
                np.array(situation_indices)
            )
            column = self._possibilities.variables[name][world_indices].tolist()
            if all(value is None for value in column):
                continue  # The variable is undefined in these worlds, so it excludes none.
            with self._attribute_errors(situation_indices[0]), prefix_error_path(name, "one_of"):
                allowed_values = _parse_allowed_values(
                    column, self._alternatives[situation_indices[0]].allowed_values[name]
                )
                is_allowed[world_indices] &= [value in allowed_values for value in column]
                if not self._possibilities.prior[world_indices][is_allowed[world_indices]].any():
                    raise InputError(
                        f"every listed value of {name} has probability zero. Add a possible one."
                    )
        return is_allowed

    def _compute_outcome_normalizers(self, weights: Floats, has_fixed_weights: Bools) -> Floats:
        """Return the probability of the outcomes that a `one_of` assigns, of shape `[situation]`.

        The weight of an outcome with an explicit `p` must not also be multiplied by the theory's
        probability of that outcome. The likelihood is therefore divided by that probability,
        averaged over the alternatives that assign the same outcomes. Within such a group, the
        outcomes remain evidence about the other unknowns.
        """
        normalizers, outcome_names = np.ones(len(weights)), get_outcome_names(self._theory)
        if self._possibilities.support is None:
            return normalizers
        groups = self._group_by_assigned_outcomes(outcome_names)
        # An outcome that is common to all alternatives is evidence, and must not be divided out.
        reduced_situations = self._remove_certain_outcomes(outcome_names, has_fixed_weights)
        support = self._possibilities.support.copy()
        if reduced_situations:
            reduced_possibilities = self._theory.possibilities(list(reduced_situations.values()))
            support[list(reduced_situations)] = reduced_possibilities.support
        for situation_indices in groups:
            if not support[situation_indices].any():
                self._raise_impossible_situation(situation_indices[0])
            group_weights = weights[situation_indices]
            normalizers[situation_indices] = divide_or_zero(
                group_weights @ support[situation_indices], group_weights.sum()
            )
        return normalizers

    def _group_by_assigned_outcomes(self, outcome_names: Collection[str]) -> list[list[int]]:
        """Group the indices of the situations to which one case assigns the same outcomes."""
        groups: dict[tuple[int, int | None, str], list[int]] = defaultdict(list)
        for situation_index, alternative in self._alternatives.items():
            outcomes = {
                name: value
                for name, value in alternative.assignments.items()
                if name in outcome_names
            }
            if not outcomes:
                continue
            # In a `one_of` of whole situations whose outcomes differ, each keeps its own weight.
            is_joint = bool(outcomes.keys() & alternative.joint_variables)
            joint_index = alternative.joint_index if is_joint else None
            case_index = self._case_of_situation.item(situation_index)
            groups[case_index, joint_index, repr(outcomes)].append(situation_index)
        return list(groups.values())

    def _remove_certain_outcomes(
        self, outcome_names: Collection[str], has_fixed_weights: Bools
    ) -> dict[int, Situation]:
        """Return, by index, the situations with both kinds of outcome, less the certain kind.

        An outcome is either assigned by a `one_of` or certain, which means specified directly.
        """
        reduced_situations: dict[int, Situation] = {}
        for situation_index, alternative in self._alternatives.items():
            assigned_names = alternative.assignments.keys() & outcome_names
            if not assigned_names or has_fixed_weights[situation_index]:
                continue
            if certain_names := (alternative.situation.keys() & outcome_names) - assigned_names:
                reduced_situations[situation_index] = {
                    name: value
                    for name, value in alternative.situation.items()
                    if name not in certain_names
                }
        return reduced_situations

    def _require_possible_situation(self, is_possible: Bools) -> None:
        """Raise an InputError for the first case in which no situation `is_possible`."""
        if not is_possible.all():
            is_impossible_case = np.bincount(self._case_of_situation, is_possible) == 0
            if is_impossible_case.any():
                self._raise_impossible_situation(
                    int(np.searchsorted(self._case_of_situation, is_impossible_case.argmax()))
                )

    def _raise_impossible_situation(self, situation_index: int) -> None:
        possibilities = self._possibilities
        if (
            possibilities.refusal
            and possibilities.support is not None
            and possibilities.support[situation_index] == 0
        ):
            with self._attribute_errors(situation_index):
                raise possibilities.refusal(situation_index)
        case_index = self._case_of_situation.item(situation_index)
        raise InputError(
            "the specified values cannot all be true. Remove one of them.",
            case_index,
            "situation",
        )


def _parse_allowed_values(possible_values: Sequence[Any], raw_values: Sequence[Any]) -> set[Any]:
    valid_values = dict.fromkeys(value for value in possible_values if value is not None)
    allowed_values = set()
    for index, value in enumerate(raw_values):
        if not (isinstance(value, str) and value in valid_values):
            with suppress(ValueError):
                value = parse_number(value)
        if isinstance(value, list | dict) or value not in valid_values:
            raise InputError(
                f"{format_value(value)} cannot happen. Choose from: {format_list(valid_values)}.",
                index,
            )
        allowed_values.add(value)
    return allowed_values
