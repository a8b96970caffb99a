"""Reading of files or DataFrames into one tidy table of the requested columns."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from laytheory.tabular import joins
from laytheory.tabular.cleaner import ColumnCleaner, ColumnRoles
from laytheory.tabular.codebook import Codebook
from laytheory.tabular.column_matching import ColumnMatcher
from laytheory.tabular.compared_values import check_compared_values
from laytheory.tabular.group_fill import fill_columns, parse_fill_option
from laytheory.tabular.joins import JOINED_PREFIX, OWN_PREFIX
from laytheory.tabular.json_cells import expand_json_columns, find_object_columns
from laytheory.tabular.label_normalization import (
    merge_spellings,
    normalize_category,
    normalize_identifier,
)
from laytheory.tabular.loader import create_table_file, open_table
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.reshape import read_source, stack_files
from laytheory.tabular.row_filters import apply_row_filters, parse_row_filters
from laytheory.tabular.source import TableFile, TableSource
from laytheory.utils.errors import InputError, format_list, format_unknown_name, format_value
from laytheory.utils.text import normalize_text

_DEFAULT_ROLES = ColumnRoles()


class _JoinedTable(NamedTuple):
    source: TableSource
    keys: joins.JoinKeys
    names: list[str]


class RatingsReader:
    """A reader of rating files and joined tables, which initially reads only their headers.

    Args:
        data: A path, a `TableFile`, a pandas or Polars DataFrame, or a list of them.
        requested_names: The required columns, which distinguish the header from any rows above it.
        options: The reading options.
        is_optional_column: A predicate for other column names that also help to identify the
            header.
    """

    def __init__(
        self,
        data: Any,
        requested_names: Sequence[str],
        options: ReadOptions,
        is_optional_column: Callable[[str], bool] | None = None,
    ) -> None:
        self._options = options
        self._row_filters = parse_row_filters(options)
        self._fill_keys = parse_fill_option(options)
        self._matcher = ColumnMatcher(options)
        # A joined table is long even if the ratings are wide, and its sheet is detected separately.
        lookup_options = replace(options, wide=None, trials=None, sheet=None, summary_rows=None)
        self._lookup_matcher = ColumnMatcher(lookup_options)
        join_keys = joins.parse_join_keys(options)
        names = [
            name.removeprefix(OWN_PREFIX).removeprefix(JOINED_PREFIX)
            for name in self._list_required_columns(requested_names)
        ]

        def open_source(
            table: Any, read_options: ReadOptions, keys: Collection[str]
        ) -> TableSource:
            matcher, search_names = ColumnMatcher(read_options), [*names, *keys]

            def score_header(header: Sequence[str]) -> int:
                optional_count = (
                    sum(map(is_optional_column, matcher.list_column_names(header)))
                    if is_optional_column
                    else 0
                )
                return matcher.count_matches(header, search_names) + optional_count

            return open_table(table, read_options, score_header, search_names)

        rating_keys = [name for keys in join_keys for name in keys]
        tables, sheets = _resolve_tables(data), to_list(options.sheet)
        if len(sheets) != len(tables):
            sheets = [options.sheet] * len(tables)
        self._sources = [
            open_source(table, replace(options, sheet=sheet), rating_keys)
            for table, sheet in zip(tables, sheets, strict=True)
        ]
        self._joined_tables = []
        for table, keys in zip(
            _resolve_tables(options.join, allow_empty=True), join_keys, strict=True
        ):
            source = open_source(table, lookup_options, keys.values())
            lookup_names = self._lookup_matcher.list_column_names(source.header)
            keys = keys or joins.infer_join_key(
                self.list_rating_columns(), lookup_names, source.name
            )
            self._joined_tables.append(_JoinedTable(source, keys, lookup_names))

    def expand_json_cells(self) -> None:
        """Add a column for every key in JSON cells, whether or not it was requested."""
        self._sources = [
            expand_json_columns(source, find_object_columns(source)) for source in self._sources
        ]

    def list_columns(self) -> list[str]:
        """Return the readable columns: those that every file has, under an unambiguous name."""
        rating_names = self.list_rating_columns()
        for source in self._sources:
            source_names = set(map(normalize_text, self._matcher.list_column_names(source.header)))
            rating_names = [
                name
                for name in rating_names
                if normalize_text(name) in source_names or name in self._matcher.generated_columns
            ]
            rating_names = _filter_unambiguous_names(rating_names, source, self._matcher)
        lookup_names = [
            name
            for joined in self._joined_tables
            for name in _filter_unambiguous_names(joined.names, joined.source, self._lookup_matcher)
            if normalize_text(name) not in map(normalize_text, joined.keys.values())
        ]
        rating_keys = set(map(normalize_text, rating_names))
        common_names = rating_keys.intersection(map(normalize_text, lookup_names))
        rating_names = [
            OWN_PREFIX + name if normalize_text(name) in common_names else name
            for name in rating_names
        ]
        lookup_names = [
            JOINED_PREFIX + name if normalize_text(name) in common_names else name
            for name in lookup_names
        ]
        return list(dict.fromkeys([*rating_names, *lookup_names]))

    def read_columns(
        self, requested_names: Sequence[str], roles: ColumnRoles = _DEFAULT_ROLES
    ) -> Ratings:
        """Read `requested_names`, then apply `fill`, `join`, spelling merges and `where`."""
        required_names = self._list_required_columns(requested_names)
        roles = self._add_option_roles(roles, requested_names)
        origins = {name: self._find_column_origin(name) for name in required_names}
        cleaner = ColumnCleaner(
            self._build_codebook(required_names), _map_roles_to_stored_names(roles, origins)
        )

        rating_columns = {
            name: stored_name for name, (joined, stored_name) in origins.items() if joined is None
        }
        rating_columns |= {name: name for joined in self._joined_tables for name in joined.keys}
        stored_names = list(dict.fromkeys(rating_columns.values()))
        table = stack_files(
            [read_source(source, stored_names, self._matcher, cleaner) for source in self._sources]
        )
        table = replace(
            table,
            columns={name: table.columns[column] for name, column in rating_columns.items()},
            metadata={
                name: replace(table.get_metadata(column), unfiltered_cells=table.columns[column])
                for name, column in rating_columns.items()
            },
        )
        table = fill_columns(table, self._fill_keys)
        for joined in self._joined_tables:
            joined_columns = {
                name: column for name, (origin, column) in origins.items() if origin is joined
            }
            stored_names = list(dict.fromkeys([*joined.keys.values(), *joined_columns.values()]))
            lookup = read_source(joined.source, stored_names, self._lookup_matcher, cleaner)
            table = joins.join_lookup_table(
                table, lookup, joined.keys, joined_columns, self._row_filters
            )
        table = replace(table, columns={name: table.columns[name] for name in required_names})
        table = _normalize_spellings(table, roles)
        # An expression may also use appraisals, which are computed later.
        expressions = [
            expression
            for expression in roles.expressions
            if set(expression.names) <= set(required_names)
        ]
        table = check_compared_values(table, expressions, roles.identifiers)
        return apply_row_filters(table, self._row_filters, roles.identifiers)

    def _add_option_roles(self, roles: ColumnRoles, requested_names: Sequence[str]) -> ColumnRoles:
        """Return `roles` extended with the columns that `join`, `fill` and `where` use."""
        keys = [
            name for joined in self._joined_tables for pair in joined.keys.items() for name in pair
        ]
        keys += [name for fill_keys in self._fill_keys.values() for name in fill_keys]
        keys += [name for row_filter in self._row_filters for name in row_filter.grouping_columns]
        text_columns = [name for row_filter in self._row_filters for name in row_filter.text_names]
        return replace(
            roles,
            identifiers={
                *roles.identifiers,
                *(name for name in keys if name not in requested_names),
            },
            categories={*roles.categories, *text_columns},
        )

    def _list_required_columns(self, requested_names: Sequence[str]) -> list[str]:
        filter_columns = [name for row_filter in self._row_filters for name in row_filter.names]
        fill_names = [name for column, keys in self._fill_keys.items() for name in [column, *keys]]
        return list(dict.fromkeys([*requested_names, *filter_columns, *fill_names]))

    def list_rating_columns(self) -> list[str]:
        """Return the columns of the first rating file, including the wide pattern's fields."""
        rating_names = self._matcher.list_column_names(self._sources[0].header)
        return list(dict.fromkeys([*rating_names, *self._matcher.trial_fields]))

    def _find_column_origin(self, name: str) -> tuple[_JoinedTable | None, str]:
        """Return the joined table that has `name` (None for the ratings), and its name there."""
        if not self._joined_tables:
            return None, name
        if name.startswith(OWN_PREFIX):
            return None, name.removeprefix(OWN_PREFIX)
        stored_name = name.removeprefix(JOINED_PREFIX)
        is_key = any(
            normalize_text(name) in map(normalize_text, joined.keys)
            for joined in self._joined_tables
        )
        matching_tables = [
            joined
            for joined in self._joined_tables
            if normalize_text(stored_name) in map(normalize_text, joined.names)
        ]
        rating_names = self.list_rating_columns()
        own_names = map(normalize_text, [*rating_names, *self._matcher.generated_columns])
        if not matching_tables and normalize_text(name) not in own_names:
            lookup_names = [name for joined in self._joined_tables for name in joined.names]
            if not self._matcher.count_matches(self._sources[0].header, [name]):
                raise InputError(
                    format_unknown_name("column", name, [*lookup_names, *rating_names])
                )
        if is_key or not matching_tables:
            return None, name
        table_names = [joined.source.name for joined in matching_tables]
        if len(matching_tables) > 1:
            raise InputError(
                f"both {table_names[0]} and {table_names[1]} have this column. Rename it in one.",
                name,
            )
        if name == stored_name and normalize_text(name) in map(normalize_text, rating_names):
            raise InputError(
                f"both {self._sources[0].name} and {table_names[0]} have this column. Write "
                f"{OWN_PREFIX}{name} for the first, or {JOINED_PREFIX}{name} for the second.",
                name,
            )
        return matching_tables[0], stored_name

    def _build_codebook(self, required_names: Sequence[str]) -> Codebook:
        sources = [*self._sources, *(joined.source for joined in self._joined_tables)]
        headings = [heading for source in sources for heading in source.header if heading]
        joined_names = [name for joined in self._joined_tables for name in joined.names]
        unprefixed_names = [
            name for name in required_names if not name.startswith((OWN_PREFIX, JOINED_PREFIX))
        ]
        return Codebook(
            self._options,
            [*unprefixed_names, *self.list_rating_columns(), *joined_names, *headings],
        )


def read_ratings(
    data: Any,
    requested_names: Sequence[str],
    options: ReadOptions,
    roles: ColumnRoles = _DEFAULT_ROLES,
) -> Ratings:
    """Read the columns `requested_names` from `data`, which is anything `RatingsReader` accepts."""
    return RatingsReader(data, requested_names, options).read_columns(requested_names, roles)


def _resolve_tables(raw_tables: Any, allow_empty: bool = False) -> list[Any]:
    """Validate `raw_tables`, and return them as a list of `TableFile` objects and DataFrames."""
    inputs = [table.collect() if _is_lazy_frame(table) else table for table in to_list(raw_tables)]
    is_table = [
        isinstance(table, str | os.PathLike | TableFile) or hasattr(table, "columns")
        for table in inputs
    ]
    if not all(is_table) or not (inputs or allow_empty):
        raise InputError(
            "give a table as a file, a DataFrame, or a list of them, not "
            f"{format_value(raw_tables)}."
        )
    files: list[object] = [
        Path(table).resolve() for table in inputs if isinstance(table, str | os.PathLike)
    ]
    files += [table for table in inputs if isinstance(table, TableFile)]
    if len(set(files)) < len(files):
        raise InputError("a file is given twice, which would count its ratings twice.")
    tables = [
        create_table_file(table) if isinstance(table, str | os.PathLike) else table
        for table in inputs
    ]
    for table in tables:
        if isinstance(table, TableFile):
            table.check_size()
    return tables


def _is_lazy_frame(table: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(table, polars.LazyFrame)


def _filter_unambiguous_names(
    names: list[str], source: TableSource, matcher: ColumnMatcher
) -> list[str]:
    """Return the `names` that identify exactly one column, found by bisection."""
    with suppress(InputError):
        matcher.locate_columns(source.header, names)
        return names
    if len(names) == 1:
        return []
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    return [name for half in halves for name in _filter_unambiguous_names(half, source, matcher)]


def _map_roles_to_stored_names(
    roles: ColumnRoles, origins: dict[str, tuple[_JoinedTable | None, str]]
) -> ColumnRoles:
    """Return `roles` under the names that the columns have in their own tables."""

    def to_stored_names(names: Collection[str]) -> set[str]:
        return {origins[name][1] if name in origins else name for name in names}

    return ColumnRoles(
        ratings=to_stored_names(roles.ratings),
        identifiers=to_stored_names(roles.identifiers),
        categories=to_stored_names(roles.categories),
        stimuli=to_stored_names(roles.stimuli),
    )


def _normalize_spellings(table: Ratings, roles: ColumnRoles) -> Ratings:
    """Return `table` with its spellings merged, and with notes on merges and value labels."""
    columns, notes = dict(table.columns), []
    for name, cells in table.columns.items():
        metadata = table.get_metadata(name)
        if metadata.value_labels:
            notes.append(_describe_value_labels(table, name))
        if cells.dtype == object and not (
            metadata.is_verbatim or metadata.levels or name in roles.ratings
        ):
            normalize = (
                normalize_identifier
                if name in roles.identifiers and name not in roles.stimuli
                else normalize_category
            )
            columns[name], metadata.merge_notes = merge_spellings(name, cells, normalize)
            notes += metadata.merge_notes
    return replace(table, columns=columns).append_notes(*notes)


def _describe_value_labels(table: Ratings, name: str) -> str:
    metadata = table.get_metadata(name)
    labels = format_list(
        f"{code:g} = {text}" for code, text in sorted(metadata.value_labels.items())
    )
    note = f"{name} has value labels: {labels}."
    return f"{note} But {metadata.label_conflict}" if metadata.label_conflict else note
