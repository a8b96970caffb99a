"""Parsing of a scenario's `plan` into an objective with an explicit list of options."""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Any, cast

from laytheory.core.cases import Situation
from laytheory.core.objectives import Conditions, OptionSpec, PlanObjective
from laytheory.core.theory import Planner
from laytheory.scenario.schema import MAX_OPTIONS, PlanRequest, Scenario
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.text import normalize_text, to_category_label
from laytheory.utils.validation import NonNegativeNumber, Number, validate_input

_MAX_CHANGES = {"one": 1, "two": 2}


def parse_objective(scenario: Scenario, planner: Planner) -> PlanObjective:
    """Return the objective of `scenario`, whose options default to the levers of `planner`."""
    with prefix_error_path("plan"):
        if "plan" not in scenario:
            raise InputError("the key 'plan' is missing. Add it, with a goal and options.")
        request = _add_default_options(scenario["plan"], planner)
        raw_options = request["options"]
        if isinstance(raw_options, dict):
            choices = _parse_option_grid(request, scenario.get("situation", {}))
        elif isinstance(raw_options, list | tuple):
            choices = _parse_option_list(request)
        else:
            raise InputError(
                f"expected {{variable: [values]}} or a list, not {format_value(raw_options)}.",
                "options",
            )
        if not any(choice.prior for choice in choices):
            raise InputError("every option has a prior of 0. Raise one.", "priors")
    conditions = cast(Conditions, request.get("conditions", {}))
    goal, interests = request.get("goal", {}), request.get("interests", {})
    return PlanObjective(
        goal, conditions, choices, request.get("rationality"), interests, request.get("turns", 1)
    )


def _add_default_options(request: PlanRequest, planner: Planner) -> PlanRequest:
    """Return `request`, with the planner's levers, changed one at a time, if it has no options."""
    if "options" in request:
        return request
    if not planner.levers:
        raise InputError("the key 'options' is missing. Add it.", "options")
    levers = {name: list(values) for name, values in planner.levers.items()}
    return {"change": "one", **request, "options": levers}


def _parse_option_list(request: PlanRequest) -> list[OptionSpec]:
    if "change" in request:
        raise InputError(
            f"{format_value(request['change'])} needs options as {{variable: [values]}}.", "change"
        )
    option_count = len(request["options"])
    _check_option_count(option_count)
    with prefix_error_path("options"):
        options = validate_input(list[dict[str, Any]], request["options"])
    with prefix_error_path("costs"):
        costs = _parse_option_numbers(request.get("costs"), list[Number], option_count, 0.0)
    with prefix_error_path("priors"):
        priors = _parse_option_numbers(
            request.get("priors"), list[NonNegativeNumber], option_count, 1.0
        )
    return list(map(OptionSpec, options, costs, priors, strict=True))


def _parse_option_grid(request: PlanRequest, situation: Situation) -> list[OptionSpec]:
    """Expand options of the form `{variable: [values]}` into their combinations."""
    with prefix_error_path("options"):
        grid = validate_input(dict[str, list[Any]], request["options"])
    max_changes = _MAX_CHANGES.get(request.get("change", ""))
    _check_option_count(_count_options([len(values) for values in grid.values()], max_changes))
    costs = _parse_numbers_by_variable("costs", request.get("costs", {}), grid, list[Number], 0.0)
    priors = _parse_numbers_by_variable(
        "priors", request.get("priors", {}), grid, list[NonNegativeNumber], 1.0
    )
    choices_by_variable = [
        [
            OptionSpec({name: value}, cost, prior)
            for value, cost, prior in zip(values, costs[name], priors[name], strict=True)
        ]
        for name, values in grid.items()
    ]
    if max_changes is None:
        return list(_iter_combined_choices(choices_by_variable))
    return list(_iter_limited_changes(choices_by_variable, situation, max_changes))


def _count_options(sizes: list[int], max_changes: int | None) -> int:
    """Count the options of a grid whose variables have `sizes` values each."""
    if max_changes is None:
        return math.prod(sizes) if sizes else 0
    single_count = sum(sizes)
    pair_count = (single_count**2 - sum(size**2 for size in sizes)) // 2
    return single_count if max_changes == 1 else single_count + pair_count


def _iter_limited_changes(
    choices_by_variable: list[list[OptionSpec]], situation: Situation, max_changes: int
) -> Iterator[OptionSpec]:
    """Yield the option of no change, then those that change up to `max_changes` variables."""

    def is_change(choice: OptionSpec) -> bool:
        ((name, value),) = choice.changes.items()
        if name not in situation:
            return True
        current_label = normalize_text(to_category_label(situation[name]))
        return current_label != normalize_text(to_category_label(value))

    yield OptionSpec({})
    changes = [list(filter(is_change, choices)) for choices in choices_by_variable]
    for change_count in range(1, max_changes + 1):
        for selected_variables in combinations(changes, change_count):
            yield from _iter_combined_choices(selected_variables)


def _iter_combined_choices(choices_by_variable: Iterable[list[OptionSpec]]) -> Iterator[OptionSpec]:
    """Yield each combination of one choice per variable, adding costs and multiplying priors."""
    for choices in product(*choices_by_variable):
        yield OptionSpec(
            {name: value for choice in choices for name, value in choice.changes.items()},
            sum(choice.cost for choice in choices),
            math.prod(choice.prior for choice in choices),
        )


def _parse_numbers_by_variable(
    key: str, raw_value: Any, grid: dict[str, list[Any]], annotation: Any, default: float
) -> dict[str, list[float]]:
    """Parse the costs or the priors under `key`, giving a number for each value in `grid`."""
    numbers_by_variable = {name: [default] * len(values) for name, values in grid.items()}
    if raw_value == {}:
        return numbers_by_variable
    with prefix_error_path(key):
        if unknown_names := validate_input(dict[str, Any], raw_value).keys() - grid.keys():
            raise InputError(
                format_unknown_name("variable", min(unknown_names), grid), min(unknown_names)
            )
        for name, values in grid.items():
            with prefix_error_path(name):
                numbers_by_variable[name] = _parse_option_numbers(
                    raw_value.get(name), annotation, len(values), default
                )
    return numbers_by_variable


def _parse_option_numbers(
    raw_value: Any, annotation: Any, option_count: int, default: float
) -> list[float]:
    numbers: list[float] = (
        [default] * option_count if raw_value is None else validate_input(annotation, raw_value)
    )
    if len(numbers) != option_count:
        raise InputError(
            f"there are {len(numbers)} numbers for {option_count} options. Give one for each."
        )
    return numbers


def _check_option_count(option_count: int) -> None:
    if not 0 < option_count <= MAX_OPTIONS:
        raise InputError(
            f"there are {option_count:,} options. Give from 1 to {MAX_OPTIONS:,}.", "options"
        )
