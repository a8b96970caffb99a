"""Expansion of the `one_of` values in a situation into weighted alternatives."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from pydantic import Field, with_config

from laytheory.core.cases import Situation
from laytheory.core.theory import Theory, get_planner
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.probabilities import check_probability_sum
from laytheory.utils.validation import FORBID_EXTRA_KEYS, NonNegativeNumber, validate_input

MAX_ALTERNATIVES = 100_000
# This many combinations are sampled when there are more than MAX_ALTERNATIVES.
SAMPLE_SIZE = 20_000
_MAX_SAMPLED_UNKNOWNS = 100


@with_config(FORBID_EXTRA_KEYS)
class OneOf(TypedDict):
    """The schema of an unknown: its possible values, and optionally their probabilities."""

    one_of: Annotated[list[Any], Field(min_length=1, max_length=MAX_ALTERNATIVES)]
    p: NotRequired[list[NonNegativeNumber]]


class Alternative(NamedTuple):
    """One expansion of a situation, in which no `one_of` remains.

    Attributes:
        situation: The specified and the assigned variables.
        weight: The alternative's probability within its case.
        assignments: The values of the variables in which the alternatives differ.
        allowed_values: The permitted values of each variable that the theory is to infer.
        joint_index: The alternative's index in a `one_of` of whole situations.
        joint_variables: The variables in which those whole situations differ.
        origin_index: Under an option of a plan, the index of the alternative that was changed.
        is_sampled: Whether the alternative is from a sample, because there were too many
            combinations to enumerate.
    """

    situation: Situation
    weight: float
    assignments: Mapping[str, Any]
    allowed_values: Mapping[str, list[Any]]
    joint_index: int = 0
    joint_variables: Collection[str] = ()
    origin_index: int = 0
    is_sampled: bool = False


def has_no_alternatives(situation: Situation) -> bool:
    """Return whether neither `situation` nor any of its values is a `one_of`."""
    for value in situation.values():
        if isinstance(value, dict) and "one_of" in value:
            return False
    return "one_of" not in situation


def apply_changes(
    situation: Situation, changes: Situation, merged_variables: Collection[str]
) -> Situation:
    """Return `situation` with some variables replaced, including in each `one_of` variant.

    Args:
        situation: The original variables.
        changes: The new value of each variable to replace.
        merged_variables: The mapping-valued variables that are updated key by key.
    """
    updated = {**situation, **changes}
    for name in merged_variables:
        if _are_mappings(situation.get(name), changes.get(name)):
            updated[name] = situation[name] | changes[name]
    if isinstance(variants := situation.get("one_of"), list) and "one_of" not in changes:
        updated["one_of"] = [
            {key: value for key, value in variant.items() if key not in changes}
            if isinstance(variant, dict)
            else variant
            for variant in variants
        ]
    return updated


def is_fully_replaced(
    situation: Situation, changes: Situation, name: str, merged_variables: Collection[str]
) -> bool:
    """Return whether `changes` overwrites the whole value of the variable `name`."""
    if name not in merged_variables or not isinstance(changes.get(name), dict):
        return name in changes
    is_mergeable = _are_mappings(situation.get(name), changes[name])
    return is_mergeable and situation[name].keys() <= changes[name].keys()


def _are_mappings(*values: object) -> bool:
    return all(isinstance(value, dict) and "one_of" not in value for value in values)


def expand_alternatives(situation: Situation, inferable: Collection[str]) -> list[Alternative]:
    """Return every combination that the `one_of` values allow, with weights that sum to 1."""
    if "one_of" not in situation:
        return _enumerate_combinations(situation, inferable)
    joint_spec = {key: situation[key] for key in ("one_of", "p") if key in situation}
    shared_values = {key: value for key, value in situation.items() if key not in joint_spec}
    variants, weights = _parse_one_of(joint_spec)
    with prefix_error_path("one_of"):
        full_situations = [
            {**variant, **shared_values}
            for variant in validate_input(list[dict[str, Any]], variants)
        ]
    if duplicate_keys := shared_values.keys() & {key for variant in variants for key in variant}:
        key = min(duplicate_keys)
        raise InputError(f"{key} is given both beside one_of and inside it. Keep one.", key)
    varying_keys = {
        key
        for full_situation in full_situations
        for key in full_situation
        if repr(full_situation[key]) != repr(full_situations[0].get(key))
    }
    varying_keys.update(
        key
        for key in full_situations[0]
        if any(key not in full_situation for full_situation in full_situations)
    )
    alternatives: list[Alternative] = []
    for index, (full_situation, weight) in enumerate(zip(full_situations, weights, strict=True)):
        with prefix_error_path("one_of", index):
            combinations = _enumerate_combinations(full_situation, inferable)
        for combination in combinations:
            varying_values = {
                key: value for key, value in combination.situation.items() if key in varying_keys
            }
            alternatives.append(
                combination._replace(
                    weight=weight * combination.weight,
                    assignments=varying_values | {**combination.assignments},
                    joint_index=index,
                    joint_variables=varying_keys,
                )
            )
        _check_alternative_count(len(alternatives))
    return alternatives


def apply_changes_to_alternatives(
    originals: Sequence[Alternative], changes: Situation, theory: Theory
) -> list[Alternative]:
    """Apply `changes` to each alternative, whose total weight stays the same."""
    alternatives, merged_variables = [], get_planner(theory).merges
    for origin_index, original in enumerate(originals):
        assignments = {
            name: value for name, value in original.assignments.items() if name not in changes
        }
        allowed_values = {
            name: values for name, values in original.allowed_values.items() if name not in changes
        }
        for modified in expand_alternatives(
            apply_changes(original.situation, changes, merged_variables), theory.inferable
        ):
            alternatives.append(
                modified._replace(
                    weight=original.weight * modified.weight,
                    assignments=assignments | {**modified.assignments},
                    allowed_values=allowed_values | {**modified.allowed_values},
                    origin_index=origin_index,
                    is_sampled=original.is_sampled or modified.is_sampled,
                )
            )
        _check_alternative_count(len(alternatives))
    return alternatives


def estimate_expanded_size(situation: Situation) -> float:
    """Estimate the number of values in `situation` once every `one_of` is expanded."""
    combination_count, value_count = 1.0, 1.0
    for name, value in situation.items():
        if isinstance(value, str | int | float):
            continue
        is_unknown = isinstance(value, dict) and "one_of" in value
        options = value["one_of"] if is_unknown else value
        if not isinstance(options, list | tuple | range) and getattr(options, "ndim", 0) == 0:
            continue
        if is_unknown or name == "one_of":
            combination_count *= max(len(options), 1)
            variants = (option if isinstance(option, dict) else {"": option} for option in options)
            value_count += max(map(estimate_expanded_size, variants), default=0)
        else:
            value_count += len(options)
    return min(combination_count, MAX_ALTERNATIVES) * value_count


def _enumerate_combinations(situation: Situation, inferable: Collection[str]) -> list[Alternative]:
    """Expand each variable's `one_of`. An inferable one without `p` is left to the theory."""
    fixed_values: dict[str, Any] = {}
    allowed_values: dict[str, list[Any]] = {}
    choices: dict[str, list[tuple[Any, float]]] = {}
    for name, value in situation.items():
        if has_no_alternatives({"variable": value}):
            fixed_values[name] = value
            continue
        with prefix_error_path(name):
            options, weights = _parse_one_of(value)
        if name in inferable and "p" not in value:
            allowed_values[name] = options
        else:
            choices[name] = list(zip(options, weights, strict=True))
    if math.prod(map(len, choices.values())) > MAX_ALTERNATIVES:
        return _sample_combinations(fixed_values, choices, allowed_values)
    alternatives = []
    for combination in product(*choices.values()):
        assignments = {name: value for name, (value, _) in zip(choices, combination, strict=True)}
        alternatives.append(
            Alternative(
                fixed_values | assignments,
                math.prod(p for _, p in combination),
                assignments,
                allowed_values,
            )
        )
    return alternatives


def _sample_combinations(
    fixed_values: dict[str, Any],
    choices: dict[str, list[tuple[Any, float]]],
    allowed_values: dict[str, list[Any]],
) -> list[Alternative]:
    """Draw a Latin hypercube sample, in which each value occurs in proportion to its weight."""
    if len(choices) > _MAX_SAMPLED_UNKNOWNS:
        raise InputError(
            f"at most {_MAX_SAMPLED_UNKNOWNS} variables may have one_of, not {len(choices):,}."
        )
    rng, quantiles = np.random.default_rng(0), (np.arange(SAMPLE_SIZE) + 0.5) / SAMPLE_SIZE
    sampled_indices = [
        rng.permutation(np.searchsorted(np.cumsum([p for _, p in options]), quantiles))
        for options in choices.values()
    ]
    rows, counts = np.unique(np.transpose(sampled_indices), axis=0, return_counts=True)
    alternatives = []
    for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
        assignments = {
            name: choices[name][index][0] for name, index in zip(choices, row, strict=True)
        }
        alternatives.append(
            Alternative(
                fixed_values | assignments,
                count / SAMPLE_SIZE,
                assignments,
                allowed_values,
                is_sampled=True,
            )
        )
    return alternatives


def _parse_one_of(raw_spec: Mapping[str, Any]) -> tuple[list[Any], list[float]]:
    spec = validate_input(OneOf, raw_spec)
    options = spec["one_of"]
    weights = spec.get("p", [1 / len(options)] * len(options))
    if len(weights) != len(options):
        raise InputError(f"there are {len(weights)} chances for {len(options)} values.", "p")
    with prefix_error_path("p"):
        check_probability_sum(weights)
    total = sum(weights)
    return options, [weight / total for weight in weights]


def _check_alternative_count(count: int) -> None:
    if count > MAX_ALTERNATIVES:
        raise InputError(f"one_of gives over {MAX_ALTERNATIVES:,} combinations. List fewer values.")
