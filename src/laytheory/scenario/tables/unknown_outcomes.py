"""Detection of outcomes that a table leaves unknown, on purpose or through a misnamed column."""

from collections.abc import Mapping, Sequence
from typing import Any

from laytheory.scenario import verbs
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.utils.errors import InputError

_SAMPLE_ROW_COUNT = 12


def find_unknown_outcomes(names: Sequence[str], scenario: Mapping[str, Any]) -> list[str]:
    """Return those of `names` that `scenario` neither specifies nor lets a plan choose."""
    situation = scenario.get("situation")
    missing_names = [name for name in names if type(situation) is not dict or name not in situation]
    if not missing_names:
        return missing_names
    mappings = [
        scenario,
        *_get_nested_mappings(situation, "one_of"),
        *_get_nested_mappings(scenario.get("plan"), "options"),
    ]
    return [
        name for name in missing_names if all(mapping.get(name) is None for mapping in mappings)
    ]


def format_unknown_note(names: Sequence[str]) -> str:
    """Return the note that the variables `names` are treated as unknown."""
    verb = "is" if len(names) == 1 else "are"
    return f"{' and '.join(names)} {verb} not given, and taken as unknown."


def contains_valid_outcomes(
    name: str,
    cells: Sequence[tuple[Mapping[str, Any], Any]],
    defaults: Mapping[str, Any],
    resolver: ScenarioResolver,
) -> bool:
    """Return whether the theory accepts at least two thirds of a sample of `cells` as `name`.

    Each element of `cells` pairs a row's scenario with the cell to try in it.
    """
    sample = cells[:_SAMPLE_ROW_COUNT]
    error_count = 0
    for scenario, cell in sample:
        situation = {**defaults.get("situation", {}), **scenario["situation"], name: cell}
        try:
            verbs.predict_scenarios(
                [{"theory": defaults["theory"], "situation": situation}], resolver
            )
        except InputError:
            error_count += 1
            if 3 * error_count > len(sample):
                return False
    return bool(sample)


def _get_nested_mappings(parent: Any, key: str) -> list[dict[str, Any]]:
    value = parent.get(key) if isinstance(parent, dict) else None
    return [
        entry for entry in (value if isinstance(value, list) else [value]) if type(entry) is dict
    ]
