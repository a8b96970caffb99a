"""Application of `labels`, `missing` and a file's value labels to a table of scenarios."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from laytheory.scenario.tables.column_mapping import ScenarioColumn
from laytheory.tabular.codebook import Codebook, RecodeRule, to_cell_key
from laytheory.tabular.source import RowBlock, TableSource, to_python_values
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.text import format_count


class Recoder:
    """A callable that recodes a block's cells, and counts those that it changes."""

    def __init__(
        self,
        source: TableSource,
        names: Sequence[str],
        columns: Sequence[ScenarioColumn],
        codebook: Codebook,
    ) -> None:
        self._source = source
        self._names = names
        self._rules: dict[int, Mapping[Any, RecodeRule]] = {}
        self._value_labels: dict[int, Mapping[float, str]] = {}
        self._change_counts: Counter[tuple[int, RecodeRule]] = Counter()
        for column in columns:
            for column_index in column.column_indices:
                self._rules[column_index] = codebook.get_rules(
                    column.key_path[-1], names[column_index], source.header[column_index]
                )
                self._value_labels[column_index] = (
                    source.get_metadata(column_index).value_labels
                    if _uses_value_labels(column)
                    else {}
                )
        self._check_rule_scopes()

    def __call__(self, block: RowBlock) -> RowBlock:
        """Return `block` recoded, with unused columns emptied so they are not sent to a cluster."""
        columns = [
            self._recode_cells(column_index, cells) if column_index in self._rules else ()
            for column_index, cells in enumerate(block.columns)
        ]
        return block._replace(columns=columns)

    def format_notes(self) -> list[str]:
        """Return a sentence for each kind of change made to each column so far."""
        notes = [
            (column_index, text)
            for column_index in self._rules
            for text in self._source.get_metadata(column_index).notes
        ]
        notes += [
            (column_index, "read its value labels")
            for column_index, labels in self._value_labels.items()
            if labels
        ]
        notes += [
            (column_index, rule.format_note(format_count(count, "cell")))
            for (column_index, rule), count in self._change_counts.items()
        ]
        return [f"{self._names[column_index]}: {text}." for column_index, text in notes]

    def _recode_cells(self, column_index: int, cells: Any) -> Any:
        rules, labels = self._rules[column_index], self._value_labels[column_index]
        if not (rules or labels):
            return cells
        recoded = []
        for cell in to_python_values(cells):
            if isinstance(cell, str | int | float):
                labeled_cell = labels.get(cell, cell)  # type: ignore[arg-type]
                if rule := rules.get(to_cell_key(cell)) or rules.get(to_cell_key(labeled_cell)):
                    self._change_counts[column_index, rule] += 1
                cell = rule.replacement if rule else labeled_cell
            recoded.append(cell)
        return recoded

    def _check_rule_scopes(self) -> None:
        """Reject a numeric code that has no column prefix, if several columns are read.

        Rows are streamed, so the columns that contain the code cannot be known in advance.
        """
        names = [self._names[column_index] for column_index in self._rules]
        for rules in self._rules.values():
            for rule in rules.values():
                if rule.is_number and not rule.columns and len(names) > 1:
                    raise InputError(
                        f"{rule.raw_value} may be a real value in any of {format_list(names)}. "
                        "Restrict it to its columns, as in "
                        f"{rule.format_scoped_option(names[-1])}.",
                        option=rule.option,
                    )


def _uses_value_labels(column: ScenarioColumn) -> bool:
    """Return whether `column` is read as its value labels. Amounts and cue scores use the codes."""
    is_score = column.key_path[:2] in [("cues", "felt"), ("cues", "looks"), ("cues", "face")]
    return column.value_type in ("text", "value") and not (is_score and column.key_path[2:])
