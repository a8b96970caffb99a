"""Opening of a file or a DataFrame as a table of scenarios."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from laytheory.core.theory import Theory
from laytheory.scenario.resolver import ScenarioResolver
from laytheory.scenario.tables import column_mapping
from laytheory.scenario.tables.cell_parser import CellParser
from laytheory.scenario.tables.column_mapping import ScenarioColumn, VariableTypes
from laytheory.scenario.tables.recoder import Recoder
from laytheory.scenario.tables.row_parser import RowParser
from laytheory.scenario.tables.unknown_outcomes import (
    contains_valid_outcomes,
    find_unknown_outcomes,
)
from laytheory.tabular.codebook import Codebook
from laytheory.tabular.column_matching import ColumnMatcher, is_emotion_name
from laytheory.tabular.loader import open_table
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.source import MAX_COLUMNS, to_python_values
from laytheory.theories.registry import THEORIES, find_built_in_theory
from laytheory.utils.errors import InputError, format_list, format_unknown_name, format_value
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

FIRST_BLOCK_SIZE = 100
_READ_OPTION_NAMES = (
    "rename",
    "labels",
    "missing",
    "verbatim",
    "summary_rows",
    "encoding",
    "decimal",
    "sheet",
    "quoting",
)


def pop_read_options(keywords: dict[str, Any]) -> ReadOptions:
    """Remove the reading options from `keywords`, and return them."""
    return ReadOptions(
        **{name: keywords.pop(name) for name in _READ_OPTION_NAMES if name in keywords}
    )


class ScenarioTable:
    """An open table, whose first block is read at once to find the theory and check the columns.

    Attributes:
        headings: The column headings after renaming.
        defaults: The scenario that the rows share. Its theory defaults to the first that a row
            names.
        theory: The theory of the first valid row, whose world or preset determines the emotions.
        unspecified_outcomes: The theory's variables that are unknown unless a row specifies them.
    """

    def __init__(
        self,
        verb: str,
        table: Any,
        defaults: Mapping[str, Any],
        resolver: ScenarioResolver,
        options: ReadOptions,
        keep: Collection[str],
    ) -> None:
        self._resolver = resolver
        self._unspecified_by_theory: dict[str | int, list[str]] = {}
        matcher = ColumnMatcher(options)
        theories = [defaults["theory"]] if "theory" in defaults else THEORIES
        variable_names = [
            name
            for theory_spec in theories
            for name in column_mapping.get_variable_types(theory_spec, resolver) or ()
        ]

        def score_header(header: Sequence[str]) -> int:
            return column_mapping.count_recognized_headings(
                list(map(matcher.rename_heading, header)), variable_names
            )

        self.source = open_table(table, options, score_header, variable_names)
        self.headings = list(map(matcher.rename_heading, self.source.header))
        try:
            self._read_first_block(options)
            self._map_columns(defaults, options, to_list(keep))
            scenarios = self.row_parser(self.first_recoded_block)[0]
            self.theory = self._resolve_first_theory(scenarios)
            self.unspecified_outcomes = find_unknown_outcomes(self.theory.inferable, self.defaults)
            self._check_unread_columns(verb, scenarios)
            if not self.row_parser.columns:
                raise column_mapping.build_no_columns_error(
                    self.headings, self._variable_types or ()
                )
        except InputError as error:
            error.source = error.source or self.source.name
            raise

    @property
    def read_columns(self) -> list[str]:
        """The headings of the columns that are part of a scenario."""
        return [
            self.headings[column_index] for column_index in sorted(self.row_parser.column_indices)
        ]

    @property
    def unread_columns(self) -> list[str]:
        """The headings of the columns that are only copied to the output."""
        read_indices = self.row_parser.column_indices
        return [
            name
            for column_index, name in enumerate(self.headings)
            if column_index not in read_indices and name
        ]

    def find_row_unknowns(self, scenario: Mapping[str, Any]) -> list[str]:
        """Return the outcomes that `scenario` leaves unknown, under its own theory if any."""
        theory_spec = scenario.get("theory")
        if theory_spec is None:
            return find_unknown_outcomes(self.unspecified_outcomes, scenario)
        key = theory_spec if isinstance(theory_spec, str) else id(theory_spec)
        if key not in self._unspecified_by_theory:
            row_situation = scenario["situation"] if isinstance(scenario["situation"], dict) else {}
            try:
                theory = self._resolver.resolve_theory(
                    theory_spec, None, self.defaults.get("situation", {}) | row_situation
                )
            except InputError:
                return []  # Running the row will report this error with its location.
            self._unspecified_by_theory[key] = find_unknown_outcomes(
                theory.inferable, self.defaults
            )
        return find_unknown_outcomes(self._unspecified_by_theory[key], scenario)

    def format_notes(self) -> list[str]:
        """Return sentences that describe how the rows so far were read."""
        notes = [f"Read the columns {format_list(self.read_columns)}."]
        if self.source.encoding:
            notes[0] += f" The text is {self.source.encoding}."
        if self.unread_columns:
            notes.append(f"Carried through unread: {format_list(self.unread_columns)}.")
        return [*notes, *self.cursor.format_skip_notes(), *self.recoder.format_notes()]

    def _read_first_block(self, options: ReadOptions) -> None:
        header = self.source.header
        if len(header) > MAX_COLUMNS:
            raise InputError(
                f"the table has {len(header):,} columns, more than {MAX_COLUMNS:,}. Remove some."
            )
        normalized_headings = set(map(normalize_text, header))
        for old_name in options.rename:
            if normalize_text(old_name) not in normalized_headings:
                raise InputError.from_option(
                    "rename", format_unknown_name("column", old_name, header)
                )
        self.cursor = self.source.open_cursor(range(len(header)))
        if (first_block := self.cursor.read_block(FIRST_BLOCK_SIZE)) is None:
            raise InputError("the table has no rows under its header.")
        self.first_block = first_block

    def _map_columns(
        self, defaults: Mapping[str, Any], options: ReadOptions, keep: list[str]
    ) -> None:
        for name in keep:
            if name not in self.source.header and name not in self.headings:
                raise InputError.from_option(
                    "keep", format_unknown_name("column", name, self.source.header)
                )
        self._available_headings = {
            column_index: name
            for column_index, name in enumerate(self.headings)
            if name and name not in keep and self.source.header[column_index] not in keep
        }
        theories = self._collect_theory_specs(defaults)
        self.defaults = {"theory": theories[0], **defaults}
        self._variable_types = self._merge_variable_types(theories)
        for column_index in self.source.index_columns:
            # An index only labels the rows, unless it is renamed or is named after a variable.
            name = self.source.header[column_index]
            if name == self.headings[column_index] and name not in (self._variable_types or ()):
                self._available_headings.pop(column_index, None)
        supports_mind = self._variable_types is None or any(map(find_built_in_theory, theories))
        default_situation = self.defaults.get("situation", {})
        mapped_columns = column_mapping.map_columns(
            self._available_headings, self._variable_types, default_situation, supports_mind
        )

        list_names = [column.key_path[-1] for column in mapped_columns if column.is_multicolumn]
        self._codebook = Codebook(options, [*self.headings, *self.source.header, *list_names])
        self.row_parser = RowParser(
            mapped_columns, list(map(self._create_cell_parser, mapped_columns)), self.defaults
        )
        self.recoder = Recoder(self.source, self.headings, mapped_columns, self._codebook)
        for column_index in self.row_parser.column_indices:
            if invalid_cells := self.source.get_metadata(column_index).invalid_cells:
                cell, message = next(iter(invalid_cells.items()))
                raise InputError(f"{format_value(cell)} {message}", self.headings[column_index])
        self.first_recoded_block = self.recoder(self.first_block)

    def _collect_theory_specs(self, defaults: Mapping[str, Any]) -> list[Any]:
        """Return the default theory and those that the rows name, without duplicates."""
        theory_specs = [defaults["theory"]] if "theory" in defaults else []
        for column_index, name in self._available_headings.items():
            if normalize_text(name) == "theory":
                # A streamed table has one theory, but the rows of a DataFrame may differ.
                block = next(self.source.scan_columns([column_index]))
                theory_specs += [
                    cell for cell in to_python_values(block.columns[0]) if cell and cell == cell
                ]
        if not theory_specs and "story" in map(normalize_text, self._available_headings.values()):
            return ["event"]
        if not theory_specs:
            raise InputError(
                f"no theory is named. Pass {format_option('theory')}, or name one in the shared "
                "scenario or in a theory column.",
                option="theory",
            )
        unique_specs = {spec if type(spec) is str else id(spec): spec for spec in theory_specs}
        return list(unique_specs.values())

    def _merge_variable_types(self, theories: list[Any]) -> VariableTypes | None:
        """Return the variables of all `theories`, or None if any does not declare them."""
        merged = column_mapping.get_variable_types(theories[0], self._resolver)
        for theory_spec in theories[1:]:
            with suppress(InputError):  # The row that names an invalid theory reports the error.
                variable_types = column_mapping.get_variable_types(theory_spec, self._resolver)
                merged = (
                    None
                    if merged is None or variable_types is None
                    else {**variable_types, **merged}
                )
        return merged

    def _create_cell_parser(self, column: ScenarioColumn) -> CellParser:
        column_index = column.column_indices[0]
        names = self.headings[column_index], self.source.header[column_index], column.key_path[-1]
        column_name = column.key_path[-1] if column.is_multicolumn else self.headings[column_index]
        return CellParser(
            column_name=column_name,
            decimal_mark=self._codebook.get_decimal_mark(*names),
            uses_semicolons=self.source.uses_semicolons,
            is_verbatim=self._codebook.is_verbatim(*names),
            is_numeric=column.value_type in ("number", "numbers") or len(column.key_path) > 2,
        )

    def _check_unread_columns(self, verb: str, scenarios: Sequence[dict[str, Any]]) -> None:
        """Reject a table whose outcomes or ratings would be ignored because of a column's name."""
        read_indices = self.row_parser.column_indices
        unread_headings = {
            column_index: name
            for column_index, name in self._available_headings.items()
            if column_index not in read_indices
        }
        has_cues = self.defaults.get("cues") or any(
            column.key_path[0] == "cues" for column in self.row_parser.columns
        )
        emotions = list(filter(is_emotion_name, unread_headings.values()))
        if verb == "explain" and emotions and not has_cues:
            renames = format_option("rename", {name: f"felt.{name}" for name in emotions})
            raise InputError(
                f"there is no cue to explain, since the ratings in {format_list(emotions)} are not "
                f"read. Pass {renames} to use them, or {format_option('keep', emotions)} to copy "
                "them to the output unread."
            )

        # `explain` needs an unknown outcome, and the table may list the true one for comparison.
        missing_outcomes = [
            name for name in self.unspecified_outcomes if not _is_specified(name, scenarios)
        ]
        if verb == "explain" and len(missing_outcomes) < 2:
            return
        for column_index, heading in unread_headings.items():
            matching_outcomes = [
                name
                for name in missing_outcomes
                if self._contains_outcome_values(name, column_index, scenarios)
            ]
            matching_outcomes = [
                name for name in matching_outcomes if not self._is_specified_in_any_block(name)
            ]
            if matching_outcomes:
                hint = column_mapping.format_rename_hint(heading, matching_outcomes[-1])
                raise InputError(
                    f"{' and '.join(matching_outcomes)} would be unknown in every row, although "
                    f"the column {heading} contains valid outcomes. {hint}"
                )

    def _is_specified_in_any_block(self, name: str) -> bool:
        if not any(
            {name, "plan"} & {*column.key_path} or column.key_path == ("situation",)
            for column in self.row_parser.columns
        ):
            return False
        blocks = self.source.scan_columns(range(len(self.headings)))
        return any(_is_specified(name, self.row_parser(block)[0]) for block in blocks)

    def _contains_outcome_values(
        self, name: str, column_index: int, scenarios: Sequence[dict[str, Any]]
    ) -> bool:
        """Return whether the first block's cells at `column_index` are valid values of `name`."""
        column = ScenarioColumn(
            ("situation", name), [column_index], (self._variable_types or {}).get(name, "value")
        )
        recoder = Recoder(self.source, self.headings, [column], self._codebook)
        recoded_block = recoder(self.first_block)
        row_parser = RowParser([column], [self._create_cell_parser(column)], {})
        trial_scenarios, _ = row_parser(recoded_block)
        pairs = [
            (scenario, trial_scenario["situation"][name])
            for scenario, trial_scenario in zip(scenarios, trial_scenarios, strict=True)
            if trial_scenario["situation"] and type(scenario["situation"]) is dict
        ]
        return contains_valid_outcomes(name, pairs, self.defaults, self._resolver)

    def _resolve_first_theory(self, scenarios: Sequence[dict[str, Any]]) -> Theory:
        """Return the first valid theory among `scenarios`, or raise the first error."""
        errors = []
        for scenario in scenarios:
            row_situation = scenario["situation"] if isinstance(scenario["situation"], dict) else {}
            preset = (
                "paper" if scenario.get("preset", self.defaults.get("preset")) == "paper" else None
            )
            situation = self.defaults.get("situation", {}) | row_situation
            readout = scenario.get("readout", self.defaults.get("readout"))
            try:
                return self._resolver.resolve_theory(
                    self.defaults["theory"], preset, situation, readout
                )
            except InputError as error:
                errors.append(error)
        raise errors[0]


def _is_specified(name: str, scenarios: Sequence[dict[str, Any]]) -> bool:
    return not all(find_unknown_outcomes([name], scenario) for scenario in scenarios)
