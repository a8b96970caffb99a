"""Mapping of a table's columns to the keys of a scenario."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, get_type_hints

from laytheory import cues
from laytheory.core.theory import get_appraisal_source_name, get_variable_names
from laytheory.scenario.missing_text import TEXT_KEYS
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.schema import Scenario
from laytheory.tabular.column_matching import is_emotion_name
from laytheory.theories.registry import find_built_in_theory
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

_SCENARIO_KEYS = Scenario.__required_keys__ | Scenario.__optional_keys__
_TOP_LEVEL_KEYS = (*sorted(_SCENARIO_KEYS), *cues.CUE_TYPES)
_STRING_KEYS = (*TEXT_KEYS, "photo")
_CUE_FIELD_PATTERN = re.compile(r"^(felt|looks|face(?=_(?:valence|arousal)$))_")
_NUMBERED_HEADING_PATTERN = re.compile(r"(.+?)s?[._]?(\d{1,6})")
# A heading that is at least this similar to a name is treated as a typo of it.
_MIN_TYPO_SIMILARITY = 0.85

# The keys that lead to a value in a scenario. Under `cues`, the cue's kind identifies its entry.
type KeyPath = tuple[str, ...]
# The value type of each situation variable: `text`, `number`, `numbers` or `value`.
type VariableTypes = Mapping[str, str]


class ScenarioColumn(NamedTuple):
    """The columns of a table that supply one value of each scenario.

    Attributes:
        key_path: The location of the value in the scenario.
        column_indices: One index, or an index for each item if `is_multicolumn` is true.
        value_type: The type that selects the method of `CellParser`.
        is_multicolumn: Whether the value is a list with a column for each item.
    """

    key_path: KeyPath
    column_indices: Sequence[int]
    value_type: str
    is_multicolumn: bool = False

    @property
    def is_free_text(self) -> bool:
        """Whether the cells are free text for a story reader."""
        return self.value_type == "text" and self.key_path[-1] in TEXT_KEYS


def get_variable_types(theory_spec: Any, resolver: ScenarioResolver) -> VariableTypes | None:
    """Return the value types of the theory's variables, or None if it does not declare them."""
    if entry := find_built_in_theory(theory_spec):
        return infer_variable_types(entry.situation_schema)
    theory = resolver.resolve_theory(theory_spec, None, {})
    if (names := get_variable_names(theory)) is None:
        return None
    # A fitted theory accepts the variables of the built-in theory whose appraisals it uses.
    entry = find_built_in_theory(get_appraisal_source_name(theory))
    return {
        **dict.fromkeys(names, "value"),
        **(infer_variable_types(entry.situation_schema) if entry else {}),
    }


@cache
def infer_variable_types(situation_type: type) -> VariableTypes:
    """Return the value type of each field of the TypedDict `situation_type`."""
    value_types = {float: "number", list[float]: "numbers"}
    hints = get_type_hints(situation_type).items()
    return {
        name: "text" if name in _STRING_KEYS else value_types.get(annotation, "value")
        for name, annotation in hints
    }


def count_recognized_headings(headings: Sequence[str], variables: Collection[str]) -> int:
    """Count the `headings` that name a scenario key, a cue or one of `variables`."""
    valid_keys = {_normalize_heading(name) for name in (*_TOP_LEVEL_KEYS, *variables)}
    keys = (_CUE_FIELD_PATTERN.sub(r"\1.", _normalize_heading(heading)) for heading in headings)
    return sum(key in valid_keys or key.partition(".")[0] in valid_keys for key in keys)


def map_columns(
    available_headings: Mapping[int, str],
    variables: VariableTypes | None,
    default_variables: Collection[str],
    supports_mind: bool,
) -> list[ScenarioColumn]:
    """Return the scenario columns, rejecting any other heading that seems meant to be one.

    Args:
        available_headings: The headings of the columns that may be read, by column index.
        variables: The theory's variables, or None to treat every column as a variable.
        default_variables: The variables that the default scenario specifies.
        supports_mind: Whether `mind` is the scenario's key, and not a predictor of that name.
    """
    columns, unused_headings = find_scenario_columns(available_headings, variables, supports_mind)
    value_types, key_paths = variables or {}, [column.key_path for column in columns]
    unmapped_names = [
        name
        for name in (*value_types, *_TOP_LEVEL_KEYS)
        if not any(name in key_path[:2] for key_path in key_paths)
    ]
    _reject_typos(unused_headings, unmapped_names, value_types.keys() - set(default_variables))
    if "reliability" in map(_normalize_heading, unused_headings) and any(
        key_path[0] == "cues" for key_path in key_paths
    ):
        raise InputError(
            "a reliability column is not read. Give each cue with its reliability in a `cues` "
            "column, such as [{said: wow, reliability: 0.5}], or pass "
            f"{format_option('keep', 'reliability')}."
        )
    return columns


def find_scenario_columns(
    available_headings: Mapping[int, str], variables: VariableTypes | None, supports_mind: bool
) -> tuple[list[ScenarioColumn], list[str]]:
    """Return the scenario columns and the unused headings, without the checks of `map_columns`."""
    value_types = variables or {}
    name_by_key = {
        _normalize_heading(name): name
        for name in value_types
        if not (supports_mind and name == "mind")
    }
    columns: dict[KeyPath, ScenarioColumn] = {}
    list_columns: dict[str, dict[int, int]] = {}
    unused_headings = []

    def register_column(column: ScenarioColumn) -> None:
        if (existing := columns.setdefault(column.key_path, column)) is not column:
            raise _build_duplicate_error(
                available_headings[existing.column_indices[0]],
                available_headings[column.column_indices[0]],
            )

    for column_index, heading in available_headings.items():
        key = _normalize_heading(heading)
        numbered_match = _NUMBERED_HEADING_PATTERN.fullmatch(key)
        if name := name_by_key.get(key):
            name = heading if heading in value_types else name
            register_column(ScenarioColumn(("situation", name), [column_index], value_types[name]))
        elif key_path := _parse_key_path(heading):
            value_type = "text" if key_path[-1] in _STRING_KEYS else "value"
            register_column(ScenarioColumn(key_path, [column_index], value_type))
        elif variables is None:
            register_column(ScenarioColumn(("situation", heading), [column_index], "value"))
        elif numbered_match and value_types.get(f"{numbered_match[1]}s") == "numbers":
            index_by_item = list_columns.setdefault(f"{numbered_match[1]}s", {})
            existing_index = index_by_item.setdefault(int(numbered_match[2]), column_index)
            if existing_index != column_index:
                raise _build_duplicate_error(available_headings[existing_index], heading)
        else:
            unused_headings.append(heading)
    for name, index_by_item in list_columns.items():
        column_indices = [index_by_item[item_number] for item_number in sorted(index_by_item)]
        register_column(
            ScenarioColumn(("situation", name), column_indices, "number", is_multicolumn=True)
        )
    return list(columns.values()), unused_headings


def _parse_key_path(heading: str) -> KeyPath | None:
    """Return the key path of a heading such as `plan.goal.joy` or `felt_sad`, if it has one."""
    dotted_key = _CUE_FIELD_PATTERN.sub(r"\1.", _normalize_heading(heading))
    top_key, dot, suffix = dotted_key.partition(".")
    if top_key not in _TOP_LEVEL_KEYS:
        return None
    # A situation's keys may be a fitted theory's column names, so their case is preserved.
    nested_keys = heading.partition(".")[2] if top_key in ("situation", "plan") else suffix
    key_path = (top_key, *nested_keys.split(".")) if dot else (top_key,)
    return ("cues", *key_path) if top_key in cues.CUE_TYPES else key_path


def build_no_columns_error(header: Sequence[str], variables: Collection[str]) -> InputError:
    """Return the error for a `header` in which no column is part of a scenario."""
    return InputError(
        f"none of the columns ({format_list(header)}) is part of a scenario. Name them after: "
        f"{format_list([*variables, *cues.CUE_TYPES])}."
    )


def format_rename_hint(heading: str, name: str) -> str:
    """Return the advice to rename the column `heading` to `name`, or to leave it unread."""
    return (
        f"Pass {format_option('rename', {heading: name})} to use it, or "
        f"{format_option('keep', heading)} to copy it to the output unread."
    )


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[ -]", "_", normalize_text(heading))


def _build_duplicate_error(first_heading: str, second_heading: str) -> InputError:
    return InputError(
        f"the columns {first_heading} and {second_heading} specify the same value. Remove one."
    )


def _reject_typos(
    unused_headings: Sequence[str], names: Sequence[str], unspecified_variables: Collection[str]
) -> None:
    """Reject a heading such as `wonn` or `Amount won`, which would silently leave `won` unknown."""
    for heading in unused_headings:
        if is_emotion_name(heading):  # For example, `sad` is not a typo of `said`.
            continue
        key = _normalize_heading(heading).partition(".")[0]
        tokens = re.findall(r"[^\W_]+", key)
        close_matches = difflib.get_close_matches(key[:100], names, 1, _MIN_TYPO_SIMILARITY) + [
            name
            for name in names
            if sorted(name) == sorted(key) or (name in tokens and name in unspecified_variables)
        ]
        if close_matches:
            hint = format_rename_hint(heading, close_matches[0])
            raise InputError(f"the column {heading} looks like {close_matches[0]}. {hint}")
