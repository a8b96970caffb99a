"""Profiling the columns of rating files, to infer the contents and the role of each."""

import keyword
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from laytheory.formulas.design import list_levels
from laytheory.tabular.cleaner import ColumnRoles
from laytheory.tabular.column_matching import is_emotion_name, is_rater_name
from laytheory.tabular.joins import OWN_PREFIX
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.reader import RatingsReader
from laytheory.tabular.trial_selection import CERTAIN_TRIALS
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError
from laytheory.utils.expressions import is_missing
from laytheory.utils.number_parsing import simplify_number, try_parse_number
from laytheory.utils.text import normalize_text

# These columns are metadata that Qualtrics, jsPsych, PsychoPy, Gorilla and Prolific record.
_METADATA_COLUMN_PATTERN = re.compile(
    r"(.*[\W_])?(duration|rt|timestamp|started|stopped|(first|last) click|page submit|click count)"
    r"([\W_]+(in[\W_])?(seconds|ms)\W*)?"
    r"|status|progress|finished|distributionchannel|userlanguage|location(latitude|longitude)"
    r"|(start|end|recorded)date|q_.*score|time[\W_](elapsed|taken)|trial_(index|type)"
    r"|reaction time|item|stimulus|trial|framerate|.*\.this(rep|trial)?(n|index)"
)
# These are conventional numeric codes for a missing value, such as -9, -99, 98, 77 and 999.
_MISSING_CODE_PATTERN = re.compile(r"-\d+|9*[789]|(\d)\1+")
_IDENTIFIER_PATTERN = re.compile(r"[A-Za-z]\w*(\.[A-Za-z]\w*)*", re.ASCII)
_MIN_MISSING_CODE_GAP = 8  # This prevents a rare 9 among low ratings from counting as a code.
_MAX_CATEGORIES = 12
# If there are more candidates than this, most are metadata, and the user has to choose.
_MAX_PREDICTORS = 4


def summarize_columns(data: Any, options: ReadOptions) -> dict[str, Any]:
    """Return the row count, the reader's notes, and each column's profile and inferred `role`.

    No column is in use yet, so an error in a column is reported as its `problem` and not raised.
    """
    if options.wide and not options.trials:
        options = replace(options, trials=CERTAIN_TRIALS)
    reader = RatingsReader(
        data, [], options, lambda name: is_rater_name(name) or _is_emotion_column(name)
    )
    reader.expand_json_cells()
    names = reader.list_columns()
    if not names:
        raise InputError("no column has a unique name that occurs in every file.")
    raters = list(filter(is_rater_name, names))
    table = reader.read_columns(names, ColumnRoles(identifiers=raters))
    columns = [_summarize_column(table, name, name in raters) for name in names]
    # With too many candidates for a role, only the first rater retains it, and no predictor does.
    for role, max_count, retained_count in [("rater", 1, 1), ("predictor", _MAX_PREDICTORS, 0)]:
        candidates = [column for column in columns if column["role"] == role]
        if len(candidates) > max_count:
            for column in candidates[retained_count:]:
                column["role"] = None
    return {
        "rows": len(table),
        "sources": table.file_names,
        "columns": columns,
        "unusable": _list_unusable_columns(
            reader.list_rating_columns(), names, len(table.file_names)
        ),
        "understood": table.notes,
    }


def _list_unusable_columns(
    column_names: list[str], readable_names: list[str], file_count: int
) -> list[dict[str, str]]:
    problem = "Several columns have this name. Rename all but one in the file."
    if file_count > 1:
        problem = "A file lacks this column, or has several of this name. Give each file one."
    usable_names = {name.removeprefix(OWN_PREFIX) for name in readable_names}
    return [{"name": name, "problem": problem} for name in column_names if name not in usable_names]


def _is_emotion_column(name: str) -> bool:
    """Return whether `name` is an emotion, either directly or as a key of jsPsych's `response`."""
    return is_emotion_name(name.removeprefix("response."))


def _summarize_column(table: Ratings, name: str, is_rater: bool) -> dict[str, Any]:
    cells = table.columns[name]
    is_blank = is_missing(cells)
    is_identifier = _IDENTIFIER_PATTERN.fullmatch(name) and not any(
        map(keyword.iskeyword, name.split("."))
    )
    profile: dict[str, Any] = {
        "name": name,
        "term": name if is_identifier else f"`{name}`",
        "blanks": int(is_blank.sum()),
        "distinct": len(pd.unique(cells[~is_blank])),
        "role": None,
    }
    has_repeats = 1 < profile["distinct"] <= (~is_blank).sum() / 2
    if is_rater or not profile["distinct"]:
        return profile | {"role": "rater" if has_repeats else None}
    problem = None
    try:
        numbers = table.get_numbers(name)
    except InputError as error:
        inverse_indices, unique_cells = pd.factorize(cells)
        unique_numbers = np.array([*map(try_parse_number, unique_cells), None], dtype=float)
        numbers = unique_numbers[inverse_indices]
        problem = str(error)

    is_mostly_numbers = np.isfinite(numbers).sum() > (~is_blank).sum() / 2
    if is_mostly_numbers and (_is_emotion_column(name) or not table.get_levels(name)):
        value_range = np.quantile(numbers[np.isfinite(numbers)], [0, 1]).tolist()
        profile["range"] = list(map(simplify_number, value_range))
        if problem:
            profile["problem"] = problem
        if profile["distinct"] > 1:
            profile["role"] = (
                "emotion" if _is_emotion_column(name) else _infer_non_emotion_role(name)
            )
        if codes := _detect_missing_codes(numbers[np.isfinite(numbers)]):
            profile["codes"] = codes
        if {normalize_text(str(cell)) for cell in pd.unique(cells[~is_blank])} == {"false", "true"}:
            profile["values"] = ["False (0)", "True (1)"]
    elif has_repeats and profile["distinct"] <= _MAX_CATEGORIES:  # Free text may identify people.
        try:
            profile["values"] = list_levels(
                table.get_texts(name)[~is_blank], table.get_levels(name)
            )
            profile["role"] = None if _is_emotion_column(name) else _infer_non_emotion_role(name)
        except InputError as error:
            profile["problem"] = str(error)
    return profile


def _infer_non_emotion_role(name: str) -> str | None:
    return None if _METADATA_COLUMN_PATTERN.fullmatch(name.casefold()) else "predictor"


def _detect_missing_codes(numbers: Floats) -> dict[str, Any] | None:
    """Return the probable missing-value codes as `values`, and the `range` of the other values.

    A code matches `_MISSING_CODE_PATTERN`, and its distance from the range is at least the range's
    width. The result is None unless codes occur and are a minority of the rows.
    """
    values, counts = np.unique(numbers, return_counts=True)
    is_candidate = np.array(
        [bool(_MISSING_CODE_PATTERN.fullmatch(f"{value:g}")) for value in values]
    )
    if is_candidate.all():
        return None
    # The range starts from the ordinary values, and expands to include each nearby candidate.
    ordinary_values = values[~is_candidate]
    low, high = float(ordinary_values.min()), float(ordinary_values.max())
    while True:
        max_gap = max(high - low, _MIN_MISSING_CODE_GAP)
        nearby_values = values[(low - max_gap < values) & (values < high + max_gap)]
        if (float(nearby_values.min()), float(nearby_values.max())) == (low, high):
            break
        low, high = float(nearby_values.min()), float(nearby_values.max())
    is_outlier = (values < low) | (values > high)
    if low == high or not 0 < counts[is_outlier].sum() < counts.sum() / 2:
        return None
    return {
        "values": list(map(simplify_number, values[is_outlier].tolist())),
        "range": [simplify_number(low), simplify_number(high)],
    }
