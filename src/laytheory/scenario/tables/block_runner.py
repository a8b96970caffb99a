"""Execution of a verb on one block of rows. Blocks are independent, so any worker can run one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.tables.row_parser import RowParser
from laytheory.scenario.tables.row_recovery import run_valid_rows
from laytheory.scenario.tables.unknown_outcomes import find_unknown_outcomes, format_unknown_note
from laytheory.scenario.verbs import EXPLAIN_RUNNER, PLAN_RUNNER, PREDICT_RUNNER, VerbRunner
from laytheory.tabular.source import RowBlock
from laytheory.text.preprocessing import UnreadableTextError
from laytheory.utils.errors import InputError, format_value
from laytheory.utils.text import normalize_text

TABLE_VERBS: dict[str, VerbRunner[Any]] = {
    "predict": PREDICT_RUNNER,
    "explain": EXPLAIN_RUNNER,
    "plan": PLAN_RUNNER,
}
# For verbs with several output rows per input row: the result's attribute that lists the
# candidates, and the metrics of each candidate.
MULTI_ROW_OUTPUTS = {
    "explain": ("explanations", ("prior", "posterior")),
    "plan": ("options", ("expected", "probability")),
}


class BlockOutput(NamedTuple):
    """The result columns of a block.

    Attributes:
        row_indices: The index in the block of each output row's input row.
        columns: The cells, of shape `[column][output row]`.
        errors: The error messages, by index in the block.
        has_unreadable_text: Whether a row failed because its text is missing or was rejected.
    """

    row_indices: Sequence[int]
    columns: list[Sequence[Any]]
    errors: dict[int, str]
    has_unreadable_text: bool = False


@dataclass(frozen=True)
class BlockRunner:
    """A callable that computes a block's output, with the settings that all blocks share.

    Attributes:
        base_directory: The directory that paths in the scenarios are relative to.
        result_names: The emotions of a prediction, or otherwise the variables that have a column.
        unspecified_outcomes: The variables that are unknown unless a row specifies them.
    """

    verb: str
    base_directory: Path
    row_parser: RowParser
    result_names: Sequence[str]
    unspecified_outcomes: Sequence[str]

    def __call__(self, block: RowBlock) -> BlockOutput:
        """Run the verb on `block`, recording the error of each row that fails."""
        scenarios, errors = self.row_parser(block)
        if any(column.key_path == ("theory",) for column in self.row_parser.columns):
            errors = self._find_theory_mismatches(scenarios) | errors
        missing_text_errors = self.row_parser.find_missing_texts(scenarios)
        has_unreadable_text = bool(missing_text_errors.keys() - errors.keys())
        errors = missing_text_errors | errors
        resolver, defaults = ScenarioResolver(self.base_directory), dict(self.row_parser.defaults)

        def run_rows(row_indices: list[int]) -> list[Any]:
            return TABLE_VERBS[self.verb].run_batch(
                [scenarios[row_index] for row_index in row_indices], resolver, defaults
            )

        def record_error(row_index: int, error: InputError) -> None:
            nonlocal has_unreadable_text
            has_unreadable_text |= isinstance(error, UnreadableTextError)
            errors[row_index] = str(error)

        results = run_valid_rows(run_rows, len(scenarios), errors, record_error)
        notes = list(map(self._format_notes, scenarios, results, strict=True))
        build_output = (
            self._build_prediction_output
            if self.verb == "predict"
            else self._build_multi_row_output
        )
        output = build_output(results, notes, errors)
        return output._replace(has_unreadable_text=has_unreadable_text)

    def _format_notes(self, scenario: Mapping[str, Any], result: Any) -> str | None:
        if result is None:
            return None
        notes = result.notes
        if unknown_names := find_unknown_outcomes(self.unspecified_outcomes, scenario):
            notes = [format_unknown_note(unknown_names), *notes]
        return " ".join(notes) or None

    def _find_theory_mismatches(self, scenarios: Sequence[dict[str, Any]]) -> dict[int, str]:
        """Remove `theory` from each scenario, and return an error where it is not the table's."""
        theory = self.row_parser.defaults["theory"]
        errors = {}
        for row_index, scenario in enumerate(scenarios):
            row_theory = scenario.pop("theory", theory)
            if normalize_text(str(row_theory)) != normalize_text(str(theory)):
                errors[row_index] = (
                    f"theory: {format_value(row_theory)} differs from the table's theory. A table "
                    "has one theory, since its columns depend on it. Split the table."
                )
        return errors

    def _build_prediction_output(
        self, results: list[Any], notes: list[str | None], errors: dict[int, str]
    ) -> BlockOutput:
        emotions = tuple(self.result_names)
        means = np.full((len(results), len(emotions)), np.nan)
        for row_index, result in enumerate(results):
            if result is not None and result.scale.emotions != emotions:
                errors[row_index] = (
                    "the emotions of the row's world differ from the first row's. Split the table."
                )
            elif result is not None:
                means[row_index] = result.mean_array
        messages = list(map(errors.get, range(len(results))))
        return BlockOutput(range(len(results)), [*means.T, notes, messages], errors)

    def _build_multi_row_output(
        self, results: list[Any], notes: list[str | None], errors: dict[int, str]
    ) -> BlockOutput:
        attribute, metrics = MULTI_ROW_OUTPUTS[self.verb]
        empty_cells = (None,) * (len(self.result_names) + len(metrics) + 2)
        row_indices, output_rows = [], []
        for row_index, result in enumerate(results):
            if result is None:
                row_indices.append(row_index)
                output_rows.append((*empty_cells, errors[row_index]))
                continue
            means = {
                name: estimate.posterior for name, estimate in getattr(result, "means", {}).items()
            }
            for candidate in getattr(result, attribute):
                values = means | candidate.values
                other_values = {
                    name: value for name, value in values.items() if name not in self.result_names
                }
                other_json = json.dumps(other_values, default=str) if other_values else None
                metric_values = [getattr(candidate, metric) for metric in metrics]
                row_indices.append(row_index)
                output_rows.append(
                    (
                        *map(values.get, self.result_names),
                        other_json,
                        *metric_values,
                        notes[row_index],
                        None,
                    )
                )
        return BlockOutput(row_indices, list(zip(*output_rows, strict=True)), errors)
