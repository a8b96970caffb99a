"""Execution of a verb in one batch on a DataFrame, or on a table that fits in memory."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from laytheory.core.results.result import Result, Results, format_notes
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.tables.defaults import load_defaults
from laytheory.scenario.tables.row_recovery import run_valid_rows
from laytheory.scenario.tables.scenario_table import ScenarioTable, pop_read_options
from laytheory.scenario.tables.unknown_outcomes import format_unknown_note
from laytheory.scenario.verbs import VerbRunner
from laytheory.text.preprocessing import UnreadableTextError
from laytheory.utils.display import DisplayPart
from laytheory.utils.errors import InputError, prefix_error_path
from laytheory.utils.files import StrPath
from laytheory.utils.text import format_count

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


class Unanswered(Result):
    """The result of a row whose text is missing or unreadable.

    Attributes:
        error: The reason that the row has no answer.
        means: NaN for each emotion.
    """

    def __init__(self, error: str, emotions: Sequence[str]) -> None:
        self.error = error
        self.notes = [error]
        self.means = dict.fromkeys(emotions, math.nan)

    def __getitem__(self, emotion: str) -> float:
        return math.nan

    def __iter__(self) -> Iterator[str]:
        return iter(self.means)

    def to_display_parts(self) -> list[DisplayPart]:
        return [f"Not answered: {self.error}"]

    def to_data(self) -> dict[str, Any]:
        return {"error": self.error}

    def to_records(self) -> list[dict[str, Any]]:
        return [dict(self.means)]


class TableResults[R: Result](Results[R]):
    """The results of a table's rows.

    A row whose text is missing or unreadable has an `Unanswered` result, which is blank in
    `to_frame`.

    Attributes:
        understood: Sentences that describe how the table was read.
        notes: Sentences on the outcomes that were left unknown, and on unanswered rows.
    """

    def __init__(
        self, results: Sequence[R], labels: Any, understood: list[str], notes: list[str]
    ) -> None:
        super().__init__(results, labels)
        self.understood = understood
        self.notes = notes

    @property
    def errors(self) -> dict[int, str]:
        """The reason for each unanswered row, by its index among the results."""
        return {
            index: result.error
            for index, result in enumerate(self._results)
            if isinstance(result, Unanswered)
        }

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return TableResults(self._results[index], self._labels[index], [], [])
        return self._results[index]

    def to_display_parts(self, *args: Any, **kwargs: Any) -> list[DisplayPart]:
        """Return the description of how the table was read, the results, and the notes."""
        result_parts = super().to_display_parts(*args, **kwargs)
        return [
            *filter(None, ["\n".join(self.understood)]),
            *result_parts,
            *format_notes(self.notes),
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return the results as a DataFrame, with a blank row for each unanswered one."""
        import pandas as pd

        errors = self.errors
        if len(errors) in (0, len(self)):
            return super().to_frame()
        answered_indices = [index for index in range(len(self)) if index not in errors]
        frame = Results(
            [self._results[index] for index in answered_indices], answered_indices
        ).to_frame()
        frame = pd.DataFrame(index=range(len(self))).join(frame).sort_index(kind="stable")
        return frame.set_axis(pd.DataFrame(index=self._labels).index[frame.index])

    def plot(self, path: StrPath | None = None, kind: str | None = None) -> Figure:
        """Draw the results of the answered rows."""
        answered_results = [
            result for result in self._results if not isinstance(result, Unanswered)
        ]
        return Results(answered_results).plot(path, kind)


def run_table[R: Result](
    verb: VerbRunner[R], table_input: Any, keywords: dict[str, Any]
) -> Results[R]:
    """Run `verb` on each row of `table_input`, which is a path or a DataFrame.

    `keywords` contains the default scenario's keys, `keep` and the reading options.
    """
    is_path = isinstance(table_input, str | os.PathLike)
    labels = None if is_path else getattr(table_input, "index", None)
    keep, options = keywords.pop("keep", ()), pop_read_options(keywords)
    if not is_path and not len(table_input):
        return TableResults([], labels, [], [])
    defaults, base_directory = load_defaults(
        None, keywords, Path(table_input).parent if is_path else Path()
    )
    resolver = ScenarioResolver(base_directory)
    table = ScenarioTable(verb.name, table_input, defaults, resolver, options, keep)
    if all(column.key_path != ("theory",) for column in table.row_parser.columns):
        defaults = table.defaults  # These include the event theory if a story column implies it.

    scenarios: list[dict[str, Any]] = []
    line_numbers: list[int] = []
    remaining_blocks = map(table.recoder, table.cursor.iter_blocks(table.source.block_size))
    try:
        for block in chain([table.first_recoded_block], remaining_blocks):
            block_scenarios, errors = table.row_parser(block)
            line_numbers += block.line_numbers
            if errors:
                raise InputError(errors[min(errors)], len(scenarios) + min(errors))
            scenarios += block_scenarios
        row_notes = {
            row_index: format_unknown_note(names)
            for row_index, scenario in enumerate(scenarios)
            if (names := table.find_row_unknowns(scenario))
        }
        results = _run_readable_rows(verb, table, scenarios, resolver, defaults, row_notes)
    except InputError as error:
        if is_path and not error.source:  # A file's row is identified by its line number.
            scenario_index, *error_path = error.place
            location = f"{table.source.name}, row {line_numbers[int(scenario_index)]}"
            raise InputError(
                error.problem, *error_path, source=location, line=error.line, option=error.option
            ) from None
        raise
    notes = [
        f"In {format_count(count, 'row')}, {note}"
        for note, count in Counter(row_notes.values()).items()
    ]
    table_results = TableResults(results, labels, table.format_notes(), notes)
    if unanswered_count := len(table_results.errors):
        notes.append(
            f"{len(results) - unanswered_count:,} of {len(results):,} rows were answered. "
            "`errors` says why the rest were not."
        )
        logger.warning(notes[-1])
    return table_results


def _run_readable_rows[R: Result](
    verb: VerbRunner[R],
    table: ScenarioTable,
    scenarios: Sequence[dict[str, Any]],
    resolver: ScenarioResolver,
    defaults: dict[str, Any],
    row_notes: dict[int, str],
) -> list[Any]:
    """Return the results, with `Unanswered` where text is missing or unreadable.

    Any other error is raised.
    """
    errors = table.row_parser.find_missing_texts(scenarios)

    def run_rows(row_indices: list[int]) -> list[R]:
        notes = {
            index: row_notes[row_index]
            for index, row_index in enumerate(row_indices)
            if row_index in row_notes
        }
        return verb.run_batch(
            [scenarios[row_index] for row_index in row_indices], resolver, defaults, notes
        )

    def record_error(row_index: int, error: InputError) -> None:
        if not isinstance(error, UnreadableTextError):
            with prefix_error_path(row_index):
                raise error
        errors[row_index] = str(error)

    results = run_valid_rows(run_rows, len(scenarios), errors, record_error)
    emotions = table.theory.scale.emotions if verb.name == "predict" else ()
    return [
        Unanswered(errors[row_index], emotions) if result is None else result
        for row_index, result in enumerate(results)
    ]
