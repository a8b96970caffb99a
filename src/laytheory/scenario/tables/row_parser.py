"""Conversion of a table's rows to scenarios."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from laytheory.scenario.missing_text import has_evidence
from laytheory.scenario.tables.cell_parser import CellParser
from laytheory.scenario.tables.column_mapping import KeyPath, ScenarioColumn
from laytheory.tabular.source import RowBlock, to_python_values
from laytheory.utils.arrays import Bools
from laytheory.utils.errors import InputError


@dataclass(frozen=True)
class RowParser:
    """A callable that converts a block of rows to scenarios.

    Attributes:
        columns: The scenario columns.
        cell_parsers: A parser for each of `columns`.
        defaults: The scenario that all rows share.
    """

    columns: Sequence[ScenarioColumn]
    cell_parsers: Sequence[CellParser]
    defaults: Mapping[str, Any]

    @property
    def column_indices(self) -> set[int]:
        """The indices of the table's columns that are read."""
        return {column_index for column in self.columns for column_index in column.column_indices}

    def __call__(self, block: RowBlock) -> tuple[list[dict[str, Any]], dict[int, str]]:
        """Return each row's scenario, and the error messages by row index."""
        errors = self._find_unpaired_items(block) | block.errors
        cells = [
            (column.key_path, _iter_cell_values(block, column, parser, errors))
            for column, parser in zip(self.columns, self.cell_parsers, strict=True)
        ]
        return _assemble_scenarios(len(block.line_numbers), cells, self.defaults), errors

    def find_missing_texts(self, scenarios: Sequence[Mapping[str, Any]]) -> dict[int, str]:
        """Return an error for each row with blank text cells and no other evidence."""
        names = [column.key_path[-1] for column in self.columns if column.is_free_text]
        if not names or has_evidence(self.defaults):
            return {}
        error = f"{', '.join(names)}: the text is missing, and the row has no other evidence."
        return {
            row_index: error
            for row_index, scenario in enumerate(scenarios)
            if not has_evidence(scenario)
        }

    def _find_unpaired_items(self, block: RowBlock) -> dict[int, str]:
        """Return an error for each row in which, say, `prize2` is given and `chance2` is blank.

        Blanks are dropped from each list, so a later prize would otherwise get the wrong
        probability.
        """
        blank_masks = {
            column.key_path[-1]: _compute_blank_mask(block, column, parser)
            for column, parser in zip(self.columns, self.cell_parsers, strict=True)
            if column.is_multicolumn
        }
        errors = {}
        for (left_name, left_blanks), (right_name, right_blanks) in pairwise(blank_masks.items()):
            item_count = min(len(left_blanks), len(right_blanks))
            is_unpaired = left_blanks[:item_count] != right_blanks[:item_count]
            # A list that is entirely blank comes from the default scenario.
            has_both = ~left_blanks.all(axis=0) & ~right_blanks.all(axis=0)
            for row_index in np.flatnonzero(is_unpaired.any(axis=0) & has_both).tolist():
                item_number = is_unpaired[:, row_index].argmax() + 1
                errors[row_index] = (
                    f"item {item_number} is given for only one of {left_name} and {right_name}. "
                    "Fill in both cells, or leave both blank."
                )
        return errors


def _compute_blank_mask(block: RowBlock, column: ScenarioColumn, parser: CellParser) -> Bools:
    """Return which cells of a multicolumn list are blank, with shape `[item, row]`."""
    item_columns = (
        to_python_values(block.columns[column_index]) for column_index in column.column_indices
    )
    return np.array([list(map(parser.is_blank, cells)) for cells in item_columns], dtype=bool)


def _iter_cell_values(
    block: RowBlock, column: ScenarioColumn, parser: CellParser, errors: dict[int, str]
) -> Iterator[tuple[int, Any]]:
    """Yield the row index and value of each cell that is not blank, adding failures to `errors`."""
    source_columns = [
        to_python_values(block.columns[column_index]) for column_index in column.column_indices
    ]
    parse_cell, is_multicolumn = parser.get_parse_method(column.value_type), column.is_multicolumn
    is_blank = parser.is_blank_text if column.is_free_text else parser.is_blank
    cells = zip(*source_columns, strict=True) if is_multicolumn else source_columns[0]
    for row_index, cell in enumerate(cells):
        try:
            if is_multicolumn:
                present_items = [item for item in cell if not is_blank(item)]
                if present_items:
                    yield (
                        row_index,
                        [parse_cell(item) if type(item) is str else item for item in present_items],
                    )
            elif type(cell) is str:
                if not is_blank(cell):
                    yield row_index, parse_cell(cell)
            elif cell is not None and (type(cell) is not float or cell == cell):
                yield row_index, _remove_nulls(cell)
        except InputError as error:
            errors.setdefault(row_index, f"{column.key_path[-1]}: {error}")


def _remove_nulls(cell: Any) -> Any:
    """Remove null fields from `cell`. Parquet pads a record with the fields of all other rows."""
    if type(cell) is dict:
        return {key: _remove_nulls(value) for key, value in cell.items() if value is not None}
    if type(cell) is list and cell and type(cell[0]) is dict:
        return list(map(_remove_nulls, cell))
    return cell


def _assemble_scenarios(
    row_count: int,
    columns: Iterable[tuple[KeyPath, Iterable[tuple[int, Any]]]],
    defaults: Mapping[str, Any],
) -> list[dict[str, Any]]:
    """Build a scenario for each row from each column's key path and (row index, value) pairs.

    A nested key, such as `plan.goal`, is merged into the value of its top-level key in `defaults`.
    """
    situations: list[dict[str, Any]] = [{} for _ in range(row_count)]
    scenarios: list[dict[str, Any]] = [{"situation": situation} for situation in situations]
    cues_by_row: dict[int, dict[str, Any]] = defaultdict(dict)
    for (key, *key_path), cells in sorted(columns, key=lambda column: len(column[0])):
        if key == "situation" and len(key_path) == 1:
            for row_index, cell in cells:
                situations[row_index][key_path[0]] = cell
            continue
        for row_index, cell in cells:
            if key == "cues" and key_path:
                cues_by_row[row_index] = _set_nested_value(cues_by_row[row_index], key_path, cell)
            elif key == "situation" and not key_path and isinstance(cell, dict):
                situations[row_index].update(cell)
            else:
                scenario = scenarios[row_index]
                scenario[key] = _set_nested_value(
                    scenario.get(key, defaults.get(key)), key_path, cell
                )
    for row_index, cues_by_kind in cues_by_row.items():
        existing_cues = scenarios[row_index].get("cues", [])
        if isinstance(existing_cues, list | tuple | np.ndarray):
            scenarios[row_index]["cues"] = [
                *existing_cues,
                *({kind: cue} for kind, cue in cues_by_kind.items()),
            ]
    return scenarios


def _set_nested_value(mapping: Any, key_path: Sequence[str], value: Any) -> Any:
    """Return a copy of `mapping` with `value` at `key_path`."""
    if not key_path:
        return value
    mapping = mapping if isinstance(mapping, dict) else {}
    return mapping | {key_path[0]: _set_nested_value(mapping.get(key_path[0]), key_path[1:], value)}
