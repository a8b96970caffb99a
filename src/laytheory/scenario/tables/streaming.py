"""`tabulate`, which streams a table of scenarios to a table of results."""

import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from laytheory.core.results.result import Displayable
from laytheory.core.theory import get_unlisted_names
from laytheory.core.unknowns import has_no_alternatives
from laytheory.scenario.api import CommonKeywords
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.tables.block_runner import (
    MULTI_ROW_OUTPUTS,
    TABLE_VERBS,
    BlockOutput,
    BlockRunner,
)
from laytheory.scenario.tables.column_mapping import get_variable_types
from laytheory.scenario.tables.defaults import load_defaults
from laytheory.scenario.tables.scenario_table import (
    FIRST_BLOCK_SIZE,
    ScenarioTable,
    pop_read_options,
)
from laytheory.tabular import writer
from laytheory.tabular.formats import require_writable_format
from laytheory.tabular.source import RowBlock, to_python_values
from laytheory.utils.display import DisplayPart
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.files import StrPath, check_output_paths
from laytheory.utils.parallel import Mapper, open_mapper
from laytheory.utils.text import normalize_text
from laytheory.utils.validation import validate_input

if TYPE_CHECKING:
    from distributed import Client

type SchedulerSpec = str | Client

_RESULTS_PER_BLOCK = 10_000
_MAX_REPORTED_ERRORS = 20
_MODEL_INPUT_KEYS = ("story", "text")
# A model takes a few seconds for this many texts, so results and progress are reported often.
_TEXTS_PER_BLOCK = 200


class TableSummary(Displayable):
    """The report of `tabulate`: how a table was read, and which of its rows failed.

    Attributes:
        table: The path of the input.
        read: The headings of the columns that are part of a scenario.
        unread: The headings of the columns that were only copied to the output.
        understood: Sentences that describe how the table was read.
        rows: The number of rows processed.
        failed: The number of rows that have an error.
        errors: The first few errors by row number. The output's `error` column has all of them.
    """

    def __init__(self, table: str, read: list[str], unread: list[str]) -> None:
        self.table = table
        self.read = read
        self.unread = unread
        self.understood: list[str] = []
        self.rows = 0
        self.failed = 0
        self.errors: dict[int, str] = {}

    def record_block(self, line_numbers: Sequence[int], errors: Mapping[int, str]) -> None:
        """Count a block's rows and its `errors`, whose keys index `line_numbers`."""
        self.rows += len(line_numbers)
        self.failed += len(errors)
        for row_index in sorted(errors)[: _MAX_REPORTED_ERRORS - len(self.errors)]:
            self.errors[line_numbers[row_index]] = errors[row_index]

    def to_data(self) -> dict[str, Any]:
        errors = [{"row": row, "error": error} for row, error in self.errors.items()]
        counts = {"rows": self.rows, "failed": self.failed}
        columns = {"read": self.read, "unread": self.unread}
        return counts | columns | {"understood": self.understood, "errors": errors}

    def to_display_parts(self) -> list[DisplayPart]:
        lines = list(self.understood)
        lines += [f"{self.table}, row {row}: {error}" for row, error in self.errors.items()]
        lines.append(f"{self.rows - self.failed:,} of {self.rows:,} rows were answered.")
        if self.failed:
            lines[-1] += " The error column says why the rest were not."
        return ["\n".join(lines)]


def tabulate(
    verb: str,
    table: StrPath,
    out: StrPath | None = None,
    scenario: StrPath | Mapping[str, Any] | None = None,
    *,
    scheduler: SchedulerSpec | None = None,
    keep: Collection[str] | str = (),
    as_json: bool = False,
    progress: Callable[[TableSummary], None] | None = None,
    **options: Unpack[CommonKeywords],
) -> TableSummary:
    """Run `predict`, `explain` or `plan` on every row of a file, in bounded memory.

    Args:
        verb: `predict`, `explain` or `plan`.
        table: A file in any format that `fit` reads. Its columns fill in the scenario.
        out: The file to write the input's columns and the results to, in the format of its
            extension. The default is standard output.
        scenario: The keys that all rows share, as a dict or the path of a file.
        scheduler: A Dask scheduler's address, or a `distributed.Client`.
        keep: Columns to copy to the output unread, whatever they are named.
        as_json: Whether standard output receives JSON instead of CSV.
        progress: A callback that receives the summary so far after each block of rows.
        **options: More keys of the scenario, and the reading options `rename`, `labels`, `missing`,
            `verbatim`, `summary_rows`, `encoding`, `decimal`, `sheet` and `quoting`.

    Returns:
        The numbers of rows and of failed rows, and how the table was read. A failed row has its
        message in the output's `error` column.

    Raises:
        InputError: If an argument or the table as a whole is invalid, or `out` cannot be written.
    """
    if verb not in TABLE_VERBS:
        raise InputError(format_unknown_name("verb", verb, TABLE_VERBS))
    overrides: dict[str, Any] = dict(options)
    read_options = pop_read_options(overrides)
    input_path, output_path = Path(table), None if out is None else Path(out)
    if output_path:
        require_writable_format(output_path)
        input_paths = (
            [input_path, Path(scenario)]
            if isinstance(scenario, str | os.PathLike)
            else [input_path]
        )
        check_output_paths([output_path], input_paths)
    defaults, base_directory = load_defaults(scenario, overrides, input_path.parent)
    scenario_table = ScenarioTable(
        verb, input_path, defaults, ScenarioResolver(base_directory), read_options, keep
    )
    job = BlockRunner(
        verb,
        base_directory,
        scenario_table.row_parser,
        _list_result_columns(verb, scenario_table),
        scenario_table.unspecified_outcomes,
    )
    summary = TableSummary(
        str(input_path), scenario_table.read_columns, scenario_table.unread_columns
    )
    fields = _build_output_fields(job, scenario_table)
    if output_path:
        writer_context = writer.open_file_writer(output_path, fields)
    else:
        open_writer = writer.open_json_writer if as_json else writer.open_csv_writer
        writer_context = open_writer(sys.stdout.buffer, fields)
    with open_mapper(scheduler) as mapper:
        block_outputs = _run_blocks(job, scenario_table, mapper)
        # The first block runs before the output is opened, so an unusable table writes nothing.
        first_output = next(block_outputs)
        with writer_context as write_block:
            for block, output in chain([first_output], block_outputs):
                input_columns = block.columns
                if len(output.row_indices) > len(block.line_numbers):
                    input_columns = [
                        [cells[row] for row in output.row_indices]
                        for cells in map(to_python_values, input_columns)
                    ]
                write_block([*input_columns, *output.columns])
                summary.record_block(block.line_numbers, output.errors)
                if progress:
                    progress(summary)
    if not output_path:
        sys.stdout.flush()  # A full disk must raise before the summary reports success.
    summary.understood = scenario_table.format_notes()
    return summary


def _list_result_columns(verb: str, table: ScenarioTable) -> list[str]:
    """Return the emotions for `predict`, or the variables that `explain` or `plan` varies."""
    theory, defaults = table.theory, table.defaults
    if verb == "predict":
        return list(theory.scale.emotions)
    if verb == "explain":
        uncertain_names = [
            name
            for name, value in defaults.get("situation", {}).items()
            if not has_no_alternatives({"": value})
        ]
        return list(
            dict.fromkeys([*theory.inferable, *get_unlisted_names(theory), *uncertain_names])
        )
    options = validate_input(dict[str, Any], defaults.get("plan", {})).get("options", {})
    option_specs = options if isinstance(options, list) else [options]
    key_paths = [column.key_path for column in table.row_parser.columns]
    default_names = [name for spec in option_specs if isinstance(spec, dict) for name in spec]
    column_names = [
        key_path[2]
        for key_path in key_paths
        if key_path[:2] == ("plan", "options") and key_path[2:]
    ]
    return list(dict.fromkeys([*default_names, *column_names]))


def _run_blocks(
    job: BlockRunner, table: ScenarioTable, mapper: Mapper
) -> Iterator[tuple[RowBlock, BlockOutput]]:
    """Yield each input block with its output, in order."""
    # The first block runs locally, to measure the output rows per input row and to fail early.
    first_block, output = table.first_block, job(table.first_recoded_block)
    has_identical_errors = (
        len(output.errors) == FIRST_BLOCK_SIZE and len(set(output.errors.values())) == 1
    )
    # If the cause is unreadable text, later rows may still succeed.
    if has_identical_errors and not output.has_unreadable_text:
        message = f"the first {FIRST_BLOCK_SIZE} rows all have the same error: {output.errors[0]}"
        raise InputError(message, source=f"{table.source.name}, row {first_block.line_numbers[0]}")
    yield first_block, output
    block_size = max(
        _RESULTS_PER_BLOCK * len(first_block.line_numbers) // len(output.row_indices), 1
    )
    if any(column.key_path[-1] in _MODEL_INPUT_KEYS for column in table.row_parser.columns):
        block_size = _TEXTS_PER_BLOCK
    pending_blocks: deque[RowBlock] = deque()

    def iter_recoded_blocks() -> Iterator[RowBlock]:
        for block in table.cursor.iter_blocks(block_size):
            pending_blocks.append(block)
            yield table.recoder(block)

    for output in mapper(job, iter_recoded_blocks()):
        yield pending_blocks.popleft(), output


def _build_output_fields(job: BlockRunner, table: ScenarioTable) -> writer.OutputFields:
    """Return the input's fields followed by the results', renamed where names would collide."""
    float_type, string_type, source = pa.float64(), pa.string(), table.source
    result_fields = [(name, float_type) for name in job.result_names]
    if job.verb in MULTI_ROW_OUTPUTS:
        variables = (
            get_variable_types(table.defaults["theory"], ScenarioResolver(job.base_directory)) or {}
        )
        result_fields = [
            (name, float_type if variables.get(name) == "number" else None)
            for name in job.result_names
        ]
        result_fields += [
            ("other", string_type),
            *((metric, float_type) for metric in MULTI_ROW_OUTPUTS[job.verb][1]),
        ]
    candidate_fields = [
        *zip(source.header, source.get_types(), strict=True),
        *result_fields,
        ("notes", string_type),
        ("error", string_type),
    ]
    fields, used_names = [], set()
    for index, (name, arrow_type) in enumerate(candidate_fields):
        while normalize_text(name) in used_names:
            name = f"{job.verb}_{name}" if index >= len(source.header) else f"{name}_{index + 1}"
        used_names.add(normalize_text(name))
        fields.append((name, arrow_type))
    return fields
