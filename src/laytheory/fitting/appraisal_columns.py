"""Computing a theory's appraisals as columns, for a table whose rows describe situations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.scenario.tables.cell_parser import CellParser
from laytheory.scenario.tables.column_mapping import (
    ScenarioColumn,
    find_scenario_columns,
    infer_variable_types,
)
from laytheory.scenario.tables.row_parser import RowParser
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.source import RowBlock
from laytheory.theories.fitted.source import AppraisalSource
from laytheory.theories.registry import THEORIES
from laytheory.utils.arrays import Bools, Floats, Ints, Segments
from laytheory.utils.errors import InputError, format_list, prefix_error_path
from laytheory.utils.options import format_option


class SituationColumns:
    """The columns that describe an appraiser's situations, matched as in a scenario table.

    Attributes:
        names: The names of the matched columns.
        text_names: The subset of `names` that is read as text.
    """

    def __init__(self, source: AppraisalSource, column_names: Sequence[str]) -> None:
        self._source = source
        variables = dict.fromkeys(source.variables, "value")
        if source.theory:
            variables = dict(infer_variable_types(THEORIES[source.theory].situation_schema))
        matched_columns, _ = find_scenario_columns(
            dict(enumerate(column_names)), variables, supports_mind=False
        )
        self._columns = [
            column for column in matched_columns if column.key_path[0] in ("situation", "mind")
        ]
        self._column_names = column_names
        self.names = [
            column_names[index] for column in self._columns for index in column.column_indices
        ]
        self.text_names = [
            column_names[column.column_indices[0]]
            for column in self._columns
            if column.value_type != "number"
        ]

    def read_situations(self, table: Ratings) -> tuple[list[Situation], Ints]:
        """Return the distinct situations in order of appearance, and each row's index in them."""
        cells = {
            name: _read_text_column(table, name)
            if name in self.text_names
            else table.get_numbers(name)
            for name in self.names
        }
        inverse_indices = np.zeros(len(table), dtype=np.intp)
        for column in cells.values():
            codes, unique_values = pd.factorize(column, use_na_sentinel=False)
            inverse_indices = pd.factorize(inverse_indices * len(unique_values) + codes)[0]
        first_rows = np.unique(inverse_indices, return_index=True)[1]
        columns: list[Any] = [
            cells[name][first_rows].tolist() if name in cells else [] for name in self._column_names
        ]
        parse_rows = RowParser(self._columns, list(map(self._build_cell_parser, self._columns)), {})
        scenarios, errors = parse_rows(RowBlock(first_rows.tolist(), columns, {}))
        if errors:
            first_error_index = min(errors)
            location = table.format_location(int(first_rows[first_error_index]))
            raise InputError(errors[first_error_index], source=location)
        return [scenario.pop("situation") | scenario for scenario in scenarios], inverse_indices

    def _build_cell_parser(self, column: ScenarioColumn) -> CellParser:
        is_numeric = column.value_type in ("number", "numbers")
        return CellParser(
            self._column_names[column.column_indices[0]], None, False, False, is_numeric
        )


def _read_text_column(table: Ratings, name: str) -> Any:
    """Read a column as text, accepting list and mapping cells such as wheels and games."""
    nested_cells = [
        cell for cell in table.get_metadata(name).invalid_cells if str(cell).startswith(("[", "{"))
    ]
    return table.get_texts(name, nested_cells)


def add_appraisal_columns(
    table: Ratings, source: AppraisalSource, situations: Sequence[Situation], inverse_indices: Ints
) -> Ratings:
    """Return `table` with a column for each appraisal, without the rows that lack an outcome.

    Args:
        inverse_indices: The index of each row's situation in `situations`.
    """
    full_situations = [{**source.shared_variables, **situation} for situation in situations]
    appraised = _appraise_situations(
        source,
        full_situations,
        lambda index: table.format_location(int(np.argmax(inverse_indices == index))),
    )
    worlds = Segments(np.bincount(appraised.situation))
    columns = {
        name: worlds.average(values, appraised.prior)[inverse_indices]
        for name, values in appraised.appraisals.items()
    }
    table = replace(
        table, columns=table.columns | columns, computed_by=dict.fromkeys(columns, source)
    )
    for name, values in appraised.variables.items():
        is_unspecified = _is_varying_across_worlds(values, worlds) & np.array(
            [name not in situation for situation in full_situations]
        )
        if is_unspecified.all():
            raise InputError(
                f"no row specifies {name}. Add a column of that name, or rename an existing column "
                f"with {format_option('rename')}."
            )
        is_blank = is_unspecified[inverse_indices]
        table = table.drop_rows(is_blank, f"{name} is blank")
        inverse_indices = inverse_indices[~is_blank]
    return table


def _appraise_situations(
    source: AppraisalSource, situations: Sequence[Situation], locate_situation: Callable[[int], str]
) -> Appraised:
    try:
        appraised = source.appraiser.appraise(situations)
        if appraised.refusal and appraised.support is not None and not appraised.support.all():
            with prefix_error_path(impossible_index := int(appraised.support.argmin())):
                raise appraised.refusal(impossible_index)
    except InputError as error:
        index, *key_path = error.place
        raise InputError(
            error.problem,
            *key_path,
            source=locate_situation(int(index)),
            line=error.line,
            option=error.option,
        ) from None
    return appraised


def _is_varying_across_worlds(values: Any, worlds: Segments) -> Bools:
    """Return whether `values` differs among each situation's worlds, of shape `[situation]`."""
    codes: Floats = pd.factorize(values, use_na_sentinel=False)[0] * 1.0
    return worlds.max(codes) != worlds.min(codes)


def describe_appraisal_source(column_names: Sequence[str], source: AppraisalSource) -> str:
    """Return a note that names the theory and the columns from which appraisals are computed."""
    theory = f"the {source.theory} theory" if source.theory else "your appraiser"
    return f"Appraisals are from {theory}, given the columns {format_list(column_names)}."
