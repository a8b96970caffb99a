"""The option `join`, which looks up each trial's participant or item in another table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from laytheory.tabular.label_normalization import (
    merge_spellings,
    normalize_category,
    normalize_identifier,
)
from laytheory.tabular.options import ReadOptions, to_list
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.row_filters import RowFilter
from laytheory.utils.arrays import Ints
from laytheory.utils.errors import InputError, format_list
from laytheory.utils.options import format_option
from laytheory.utils.text import format_count, normalize_text

# These prefixes disambiguate a column that is in both the ratings and a joined table.
OWN_PREFIX, JOINED_PREFIX = "own.", "joined."

# Each key's name in the joined table, by its name in the ratings.
type JoinKeys = dict[str, str]


def parse_join_keys(options: ReadOptions) -> list[JoinKeys]:
    """Return the keys of each joined table, which are empty if `options.on` is not given."""
    tables, key_specs = to_list(options.join), to_list(options.on)
    if key_specs and len(key_specs) != len(tables):
        raise InputError(
            f"{format_option('on')} has {format_count(len(key_specs), 'value')} for "
            f"{format_count(len(tables), 'table')} in {format_option('join')}. Give one for each "
            "table, and separate several keys with commas.",
            option="on",
        )
    return [_parse_key_spec(key_spec) for key_spec in key_specs] or [{} for _ in tables]


def _parse_key_spec(key_spec: Mapping[str, str] | str) -> JoinKeys:
    if isinstance(key_spec, Mapping):
        return dict(key_spec)
    pairs = [key.partition("=") for key in key_spec.split(",")]
    return {
        rating_name.strip(): (lookup_name or rating_name).strip()
        for rating_name, _, lookup_name in pairs
    }


def infer_join_key(
    rating_columns: Collection[str], lookup_columns: Collection[str], table_name: str
) -> JoinKeys:
    """Return the only column that the two tables have in common, or raise an `InputError`."""
    normalized_names = set(map(normalize_text, lookup_columns))
    common_columns = [name for name in rating_columns if normalize_text(name) in normalized_names]
    if len(common_columns) != 1:
        description = (
            f"the columns {format_list(common_columns)}" if common_columns else "no column"
        )
        raise InputError(
            f"the table shares {description} with the ratings. Name the key, as in "
            f"{format_option('on', 'rater')}, or as in "
            f"{format_option('on', 'rater=Participant id')} if its names differ.",
            source=table_name,
            option="on",
        )
    return {common_columns[0]: common_columns[0]}


def join_lookup_table(
    trials: Ratings,
    lookup: Ratings,
    keys: JoinKeys,
    joined_columns: Mapping[str, str],
    row_filters: Sequence[RowFilter],
) -> Ratings:
    """Return `trials` left-joined with `lookup`, in which each key must be unique.

    Args:
        trials: The ratings.
        lookup: The table of participants or items.
        keys: The columns to match rows by.
        joined_columns: The name in `lookup` of each column to add.
        row_filters: The conditions. Those that use only `lookup` select among its duplicate keys.
    """
    verbatim_flags = [trials.get_metadata(name).is_verbatim for name in keys]
    trial_keys, trial_labels = compute_row_keys(trials, list(keys), verbatim_flags)
    lookup_keys, lookup_labels = compute_row_keys(lookup, list(keys.values()), verbatim_flags)
    table_name, key_names = lookup.file_names[0], format_list(keys)
    required_keys = set(trial_keys)
    row_by_key: dict[Any, int] = {}
    is_required = np.array([key is not None and key in required_keys for key in lookup_keys])
    candidate_rows = _filter_lookup_rows(
        lookup, lookup_keys, np.flatnonzero(is_required), keys, joined_columns, row_filters
    )
    for row in candidate_rows.tolist():
        if row_by_key.setdefault(key := lookup_keys[row], row) != row:
            raise InputError(
                f"{lookup_labels[row]} is also in row {lookup.line_numbers[row_by_key[key]]}, so "
                "its trials would be counted twice. Select one of these rows with "
                f"{format_option('where')}, or add a key to {format_option('on')}. If they differ "
                f"in case and are two people, pass {format_option('verbatim', key_names)}.",
                format_list(keys.values()),
                source=lookup.format_location(row),
            )
    if not row_by_key:
        raise InputError(
            f"none of the table's keys (such as {lookup_labels[0]}) is a value of {key_names} "
            f"(such as {trial_labels[0]}). Check {format_option('on')}.",
            source=table_name,
            option="on",
        )
    lookup_rows = np.array([row_by_key.get(key, -1) for key in trial_keys])
    columns = {
        name: _append_missing_value(lookup.columns[lookup_name])[lookup_rows]
        for name, lookup_name in joined_columns.items()
    }
    metadata = {
        name: replace(
            lookup.get_metadata(lookup_name),
            joined_from=table_name,
            unfiltered_cells=lookup.columns[lookup_name],
        )
        for name, lookup_name in joined_columns.items()
    }
    notes = [
        *lookup.notes,
        f"Joined {format_count(len(row_by_key), 'row')} of {table_name} on {key_names}.",
    ]
    if (is_unmatched := lookup_rows < 0).any():
        unmatched_labels = list(dict.fromkeys(trial_labels[is_unmatched]))
        verb = "is" if len(unmatched_labels) == 1 else "are"
        notes.append(
            f"{format_count(len(unmatched_labels), 'value')} of {key_names}, in "
            f"{format_count(int(is_unmatched.sum()), 'row')}, {verb} not in {table_name}, so its "
            f"columns are blank there: {format_list(unmatched_labels)}."
        )
    joined = replace(
        trials, columns=trials.columns | columns, metadata={**trials.metadata, **metadata}
    )
    return joined.append_notes(*notes)


def _filter_lookup_rows(
    lookup: Ratings,
    row_keys: Any,
    rows: Ints,
    keys: JoinKeys,
    joined_columns: Mapping[str, str],
    row_filters: Sequence[RowFilter],
) -> Ints:
    """Return those of `rows` that meet the conditions on `lookup`, until the keys are unique.

    If all of a key's rows fail, one is retained, so that the condition later drops and counts the
    key's trials.
    """
    lookup_names = {**keys, **joined_columns}
    columns = {name: lookup.columns[lookup_name] for name, lookup_name in lookup_names.items()}
    metadata = {
        name: lookup.get_metadata(lookup_name) for name, lookup_name in lookup_names.items()
    }
    for name, cells in columns.items():
        if cells.dtype == object and not (metadata[name].is_verbatim or metadata[name].levels):
            columns[name] = merge_spellings(name, cells, normalize_category)[0]
    renamed_lookup = replace(lookup, columns=columns, metadata=metadata)
    failed_rows: dict[Any, int] = {}
    for row_filter in row_filters:
        filter_names = set(row_filter.names)
        if not (filter_names & joined_columns.keys() and filter_names <= lookup_names.keys()):
            continue
        if len(set(row_keys[rows])) == len(rows) or row_filter.has_statistics:
            break
        is_met = row_filter.evaluate_rows(renamed_lookup.select_rows(rows))
        failed_rows |= dict(zip(row_keys[rows[~is_met]], rows[~is_met], strict=True))
        rows = rows[is_met]
    remaining_keys = set(row_keys[rows])
    placeholders = [row for key, row in failed_rows.items() if key not in remaining_keys]
    return np.sort(np.array([*rows, *placeholders], dtype=np.intp))


def compute_row_keys(
    table: Ratings, names: list[str], verbatim_flags: Sequence[bool]
) -> tuple[Any, Any]:
    """Return each row's key in the columns `names` (None if any is blank), and its label."""
    inverse_indices, labels = table.encode_identifiers(*names)
    unique_codes, first_rows = np.unique(inverse_indices, return_index=True)
    keys = np.full(len(labels) + 1, None, dtype=object)
    encoded_columns = [table.encode_identifiers(name) for name in names]
    for code, row in zip(
        unique_codes[unique_codes >= 0], first_rows[unique_codes >= 0], strict=True
    ):
        texts = [levels[codes[row]] for codes, levels in encoded_columns]
        keys[code] = tuple(
            text if is_verbatim else normalize_identifier(text)
            for text, is_verbatim in zip(texts, verbatim_flags, strict=True)
        )
    return keys[inverse_indices], np.array([*labels, "a blank"], dtype=object)[inverse_indices]


def _append_missing_value(cells: Any) -> Any:
    return np.append(cells, np.array([None if cells.dtype == object else np.nan]))
