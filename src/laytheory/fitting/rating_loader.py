"""Loading the ratings for an analysis, with any appraisal columns and the rating scale."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from laytheory.core.scale import Scale
from laytheory.core.scale_parsing import DeclaredScale, to_level_indices
from laytheory.fitting.appraisal_columns import (
    SituationColumns,
    add_appraisal_columns,
    describe_appraisal_source,
)
from laytheory.fitting.wheel_columns import WHEEL_APPRAISALS, WheelColumns, add_wheel_appraisals
from laytheory.formulas.parser import Formula
from laytheory.scenario.tables.defaults import load_defaults
from laytheory.tabular.cleaner import ColumnRoles
from laytheory.tabular.column_matching import is_emotion_name
from laytheory.tabular.options import ReadOptions
from laytheory.tabular.ratings import Ratings
from laytheory.tabular.reader import RatingsReader, read_ratings
from laytheory.tabular.row_filters import apply_row_filters, parse_row_filters
from laytheory.theories.fitted.source import AppraisalSource
from laytheory.theories.registry import THEORIES
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.files import StrPath
from laytheory.utils.options import format_option
from laytheory.utils.text import normalize_text

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from laytheory.tabular.source import TableFile

type RatingTable = StrPath | TableFile | pd.DataFrame | pl.DataFrame
type RatingData = RatingTable | Sequence[RatingTable]

_APPRAISAL_OPTIONS = ("wheel", "theory", "situation", "scenario")


def load_ratings(
    data: RatingData, columns: Sequence[str], options: Mapping[str, Any], roles: ColumnRoles
) -> Ratings:
    """Read `columns` from `data`, computing those that are a theory's appraisals.

    Args:
        options: The fields of `ReadOptions`, and either `wheel`, or `theory`, `situation` and
            `scenario`.
    """
    reader_options, appraisal_options = _split_options(options)
    if wheel := appraisal_options.pop("wheel", None):
        if appraisal_options:
            raise InputError("name the wheel's columns, or a theory, but not both.", option="wheel")
        return _load_with_wheel_appraisals(
            data, columns, reader_options, roles, WheelColumns.from_mapping(wheel)
        )
    if appraisal_options:
        return _load_with_theory_appraisals(
            data, columns, reader_options, roles, _resolve_appraisal_source(appraisal_options)
        )
    try:
        return read_ratings(data, columns, reader_options, roles)
    except InputError:
        if source := _infer_appraisal_source(
            RatingsReader(data, columns, reader_options).list_columns(), columns
        ):
            return _load_with_theory_appraisals(data, columns, reader_options, roles, source)
        raise


def _resolve_appraisal_source(options: dict[str, Any]) -> AppraisalSource:
    scenario, theory = options.pop("scenario", None), options.pop("theory", None)
    defaults, _ = load_defaults(scenario, options, Path())
    if not (theory := theory or defaults.get("theory")):
        raise InputError(
            f"the situation has no theory. Name one with {format_option('theory')}.",
            option="theory",
        )
    situation = defaults.get("situation", {}) | {
        key: defaults[key] for key in defaults.keys() & {"mind"}
    }
    return AppraisalSource.from_theory(theory, defaults.get("preset"), situation)


def _infer_appraisal_source(
    column_names: Sequence[str], columns: Sequence[str]
) -> AppraisalSource | None:
    """Return a theory that can compute missing `columns` from `column_names`, or None."""
    missing_columns = {
        name for name in columns if normalize_text(name) not in map(normalize_text, column_names)
    }
    for name, entry in THEORIES.items():
        if missing_columns and entry.load_appraiser:
            source = AppraisalSource.from_theory(name, None, {})
            matching_appraisals = missing_columns & source.appraiser.glossary.appraisals.keys()
            if matching_appraisals and SituationColumns(source, column_names).names:
                return source
    return None


def _load_with_wheel_appraisals(
    data: RatingData,
    columns: Sequence[str],
    reader_options: ReadOptions,
    roles: ColumnRoles,
    wheel: WheelColumns,
) -> Ratings:
    reader_options, file_columns, deferred_filters = _split_appraisal_filters(
        WHEEL_APPRAISALS, columns, reader_options
    )
    table = read_ratings(
        data, [*file_columns, *wheel.columns], reader_options, roles
    ).drop_incomplete_rows([wheel.won])
    return apply_row_filters(
        add_wheel_appraisals(table, wheel), deferred_filters, roles.identifiers
    )


def _load_with_theory_appraisals(
    data: RatingData,
    columns: Sequence[str],
    reader_options: ReadOptions,
    roles: ColumnRoles,
    source: AppraisalSource,
) -> Ratings:
    reader_options, file_columns, deferred_filters = _split_appraisal_filters(
        source.appraiser.glossary.appraisals, columns, reader_options
    )
    reader = RatingsReader(data, file_columns, reader_options)
    column_names = reader.list_columns()
    situation_columns = SituationColumns(source, column_names)
    for name in source.appraiser.glossary.appraisals.keys() & columns & set(column_names):
        if name not in situation_columns.names:
            raise InputError(
                "the name is both a column and an appraisal. Give the column another name with "
                f"{format_option('rename')}.",
                name,
            )
    roles = replace(roles, categories={*roles.categories, *situation_columns.text_names})
    table = reader.read_columns([*file_columns, *situation_columns.names], roles).append_notes(
        describe_appraisal_source(situation_columns.names, source)
    )
    table = add_appraisal_columns(table, source, *situation_columns.read_situations(table))
    return apply_row_filters(table, deferred_filters, roles.identifiers)


def _split_appraisal_filters(
    appraisals: Collection[str], columns: Sequence[str], reader_options: ReadOptions
) -> tuple[ReadOptions, list[str], list[Any]]:
    """Return the read options, the columns to read, and the filters that need `appraisals`."""
    conditions = parse_row_filters(reader_options)
    deferred_filters = [
        condition for condition in conditions if any(name in appraisals for name in condition.names)
    ]
    used_columns = [*columns, *(name for condition in deferred_filters for name in condition.names)]
    reader_options = replace(
        reader_options,
        where=[condition.text for condition in conditions if condition not in deferred_filters],
    )
    return (
        reader_options,
        [name for name in used_columns if name not in appraisals],
        deferred_filters,
    )


def infer_column_roles(formulas: Sequence[Formula], identifiers: Sequence[str]) -> ColumnRoles:
    """Return the roles of the columns in `formulas`, with `identifiers` as extra groupings."""
    variables = [variable for formula in formulas for variable in formula.variables]
    predictors = {name for variable in variables for name in variable.unscaled_expression.names}
    groupings = {*identifiers, *(name for formula in formulas for name in formula.grouping_columns)}
    categories = {
        name
        for variable in variables
        if variable.is_category
        for name in variable.unscaled_expression.names
    }
    return ColumnRoles(
        ratings={
            name
            for formula in formulas
            for response in formula.responses
            for name in response.unscaled_expression.names
        },
        identifiers=groupings - predictors,
        categories=categories.union(
            *(variable.unscaled_expression.text_names for variable in variables)
        ),
        expressions=[variable.unscaled_expression for variable in dict.fromkeys(variables)],
    )


def load_emotions(
    data: RatingData,
    emotions: Sequence[str] | str | None,
    stimuli: Sequence[str],
    options: Mapping[str, Any],
    raters: Sequence[str] = (),
) -> tuple[Ratings, list[str], Floats]:
    """Return the table, the emotion column names, and the ratings, of shape `[row, emotion]`.

    If `emotions` is empty, the columns that are named after emotions are used.
    """
    id_columns = [*stimuli, *raters]
    roles = ColumnRoles(identifiers=id_columns, stimuli=stimuli)
    if emotions:
        names = split_names(emotions)
        table = load_ratings(data, [*names, *id_columns], options, replace(roles, ratings=names))
    else:
        reader = RatingsReader(data, id_columns, _split_options(options)[0], is_emotion_name)
        reserved_names = set(map(normalize_text, id_columns))
        names = [
            name
            for name in reader.list_rating_columns()
            if is_emotion_name(name) and normalize_text(name) not in reserved_names
        ]
        if not names:
            raise InputError(
                "no column is named after an emotion. List the rating columns with "
                f"{format_option('emotions')}.",
                option="emotions",
            )
        table = reader.read_columns([*id_columns, *names], replace(roles, ratings=names))
        table = table.append_notes(f"The emotions are {format_list(names)}.")
    table = table.drop_unrated_rows(names)
    ratings = np.column_stack([table.get_numbers(name) for name in names])
    if (is_empty := np.isnan(ratings).all(axis=0)).any():
        raise InputError(
            f"the column has no ratings. Omit it from {format_option('emotions')}.",
            names[is_empty.argmax()],
            option="emotions",
        )
    return table, names, ratings


def split_names(names: Sequence[str] | str) -> list[str]:
    """Return the distinct, stripped names in a sequence or a comma-separated string."""
    raw_names = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in raw_names if name.strip()))


def resolve_scale(
    declared_scale: DeclaredScale,
    table: Ratings,
    names: Sequence[str],
    ratings: Floats,
    is_discrete: bool,
) -> Scale:
    """Return the scale of `ratings[row, emotion]`, rejecting any rating that is not on it."""
    scale = (
        declared_scale.to_discrete_scale(names)
        if is_discrete
        else declared_scale.infer_scale(names, ratings)
    )
    for name, column in zip(names, ratings.T, strict=True):
        is_out_of_range = (column < declared_scale.low) | (column > declared_scale.high)
        advice = (
            f"Correct {format_option('scale')}, or list the value in {format_option('missing')} "
            "if it means no answer."
        )
        table.reject_invalid_rows(
            is_out_of_range, name, column, f"is off the scale {declared_scale}. {advice}"
        )
        if is_discrete:
            distance = np.abs(scale.values[to_level_indices(scale, column)] - column)
            advice = "Give the step, as in '0..1 by 0.1', or use the gaussian family."
            table.reject_invalid_rows(
                distance > 1e-6 * scale.span,
                name,
                column,
                f"is no level of {declared_scale}. {advice}",
            )
    return scale


def parse_read_options(options: Mapping[str, Any]) -> ReadOptions:
    """Return the `ReadOptions` in `options`, rejecting the options that compute appraisals."""
    reader_options, appraisal_options = _split_options(options)
    if appraisal_options:
        name = min(appraisal_options)
        raise InputError("only fit and compare accept this option.", name, option=name)
    return reader_options


def _split_options(options: Mapping[str, Any]) -> tuple[ReadOptions, dict[str, Any]]:
    """Split `options` into the `ReadOptions` and the options that compute appraisals."""
    remaining = dict(options)
    appraisal_options = {
        name: value for name in _APPRAISAL_OPTIONS if (value := remaining.pop(name, None))
    }
    valid_names = [field.name for field in fields(ReadOptions)]
    if unknown_names := remaining.keys() - valid_names:
        raise InputError(
            format_unknown_name("option", min(unknown_names), [*valid_names, *_APPRAISAL_OPTIONS])
        )
    return ReadOptions(**remaining), appraisal_options
