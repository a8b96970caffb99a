"""The appraiser of a fitted theory, which maps predictors to design-matrix columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.composition import Appraised
from laytheory.core.theory import get_outcome_names
from laytheory.formulas.design import Design, to_category_labels
from laytheory.readouts.mixed import DesignRows
from laytheory.theories.fitted.glossary import build_glossary
from laytheory.theories.fitted.schema import StoredVariable
from laytheory.theories.fitted.source import AppraisalSource, build_single_worlds
from laytheory.utils.arrays import Floats, Segments
from laytheory.utils.errors import InputError, format_unknown_name, format_value, remap_batch_index
from laytheory.utils.number_parsing import parse_number
from laytheory.utils.serialization import build_corrupt_file_error
from laytheory.utils.text import normalize_text, to_category_label


class FittedAppraiser:
    """An appraiser whose appraisals are the fixed-effect columns of a regression.

    A situation specifies every predictor, except those that `source` computes from it.

    Args:
        predictors: The range or the levels of each predictor, by name.
        designs: The fixed-effect design, followed by the design of each random term.
        categories: The levels of each categorical expression.
        source: The appraiser that computes some of the predictors, if any.
    """

    def __init__(
        self,
        predictors: Mapping[str, StoredVariable],
        designs: Sequence[Design],
        categories: Mapping[str, Sequence[str]],
        source: AppraisalSource | None,
    ) -> None:
        self._predictors, self.designs, self._categories = predictors, designs, categories
        self._expressions = {
            text: expression
            for design in designs
            for text, expression in design.expressions.items()
        }
        self.source = source
        self.glossary = build_glossary(
            designs[0].columns, source.appraiser.glossary if source else None
        )
        self.inferable = source.appraiser.inferable if source else ()
        self.outcomes = get_outcome_names(source.appraiser) if source else ()
        self.variables = [*(source.variables if source else ()), *predictors]
        self._validate_stored_design()

    def appraise(self, situations: Sequence[Situation]) -> Appraised:
        """Evaluate the design in each world, with notes on defaults and extrapolation."""
        appraised = self._enumerate_worlds(situations)
        values, notes = {}, dict(appraised.notes)
        for name, predictor in self._predictors.items():
            values[name] = column = self._resolve_predictor_values(name, situations, appraised)
            if "default" in predictor:
                note = f"{name} was not given, so its average, {predictor['default']:g}, is used."
                notes[note] = np.array([name not in situation for situation in situations])
            if "range" in predictor:
                low, high = predictor["range"]
                # A computed appraisal may exceed its range through rounding error alone.
                margin = 1e-9 * (high - low) if name in appraised.appraisals else 0
                is_outside_range = (column < low - margin) | (column > high + margin)
                note = f"Extrapolated: {name} was fitted from {low:g} to {high:g}."
                notes[note] = np.bincount(appraised.situation, is_outside_range) > 0
        with remap_batch_index(appraised.situation.tolist()):
            design_rows = self.build_design_rows(values, len(appraised.situation))
        columns = enumerate(self.designs[0].columns)
        appraisals = {
            column.name: design_rows.x[:, index] for index, column in columns if column.parts
        }
        return replace(appraised, appraisals=appraisals, notes=notes, detail=design_rows)

    def build_design_rows(self, values: Mapping[str, Any], row_count: int) -> DesignRows:
        """Build the design matrices from `values`, which has one array per predictor."""
        for text, valid_levels in self._categories.items():
            levels = to_category_labels(np.broadcast_to(self._expressions[text](values), row_count))
            if unknown_levels := set(levels.tolist()) - set(valid_levels):
                level = min(unknown_levels)
                row = int((levels == level).argmax())
                name = self._expressions[text].names[0]
                raise InputError(format_unknown_name("value", level, valid_levels), row, name)
        x, *random_matrices = (design.build_matrix(values, row_count) for design in self.designs)
        return DesignRows(x, random_matrices)

    def _enumerate_worlds(self, situations: Sequence[Situation]) -> Appraised:
        valid_keys = set(self.variables)
        for row, situation in enumerate(situations):
            if not valid_keys.issuperset(situation):
                name = next(name for name in situation if name not in valid_keys)
                raise InputError(format_unknown_name("key", name, self.variables), row, name)
        if self.source is None:
            return build_single_worlds(len(situations))
        return self.source.appraise(situations, self._predictors)

    def _resolve_predictor_values(
        self, name: str, situations: Sequence[Situation], appraised: Appraised
    ) -> Any:
        """Return a predictor's `[world]` values: as specified, or else as the source appraised."""
        if (default := self._predictors[name].get("default")) is not None:
            situations = [{name: situation.get(name, default)} for situation in situations]
        rows = [row for row, situation in enumerate(situations) if name in situation]
        if len(rows) < len(situations) and name not in appraised.appraisals:
            row = next(row for row, situation in enumerate(situations) if name not in situation)
            raise InputError(
                f"the key {format_value(name)} is missing. Add a value, or `one_of`.", row, name
            )
        predictor, raw_values = self._predictors[name], [situations[row][name] for row in rows]
        with remap_batch_index(rows):
            if "range" in predictor:
                values = _parse_numbers(raw_values, name)
            else:
                values = _parse_categories(raw_values, name, predictor.get("values", []))
        if len(rows) == len(situations):
            return values[appraised.situation]
        column = appraised.appraisals[name].copy()
        segments = Segments(np.bincount(appraised.situation))
        row_indices = np.array(rows, dtype=np.intp)
        world_indices = segments.get_element_indices(row_indices)
        column[world_indices] = values.repeat(segments.sizes[row_indices])
        return column

    def _validate_stored_design(self) -> None:
        """Raise an InputError if the designs use an undeclared predictor or level."""
        used_names = {
            name for expression in self._expressions.values() for name in expression.names
        }
        if used_names - set(self._predictors) or set(self._categories) - set(self._expressions):
            raise build_corrupt_file_error("variables")
        parts = (
            part for design in self.designs for column in design.columns for part in column.parts
        )
        for part in parts:
            if {part.level, part.against} - {None, *self._categories.get(part.expression, ())}:
                raise build_corrupt_file_error("categories")


def _parse_numbers(raw_values: list[Any], name: str) -> Floats:
    numbers = np.empty(len(raw_values))
    for row, value in enumerate(raw_values):
        try:
            numbers[row] = parse_number(value)
        except ValueError as error:
            raise InputError(f"{format_value(value)} {error}.", row, name) from None
    return numbers


def _parse_categories(raw_values: list[Any], name: str, valid_levels: list[str]) -> Any:
    """Match `raw_values` to `valid_levels`, exactly or else after text normalization."""
    level_by_spelling = {normalize_text(value): value for value in valid_levels} | {
        value: value for value in valid_levels
    }
    levels = [
        level_by_spelling.get(to_category_label(value))
        or level_by_spelling.get(normalize_text(to_category_label(value)))
        for value in raw_values
    ]
    if None in levels:
        row = levels.index(None)
        raise InputError(format_unknown_name("value", raw_values[row], valid_levels), row, name)
    return np.array(levels, dtype=object)
