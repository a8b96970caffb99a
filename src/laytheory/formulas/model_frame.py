"""Evaluation of a formula on a table, giving the arrays that a model is fitted to."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from laytheory.formulas.design import Design, DesignColumn, compile_expression
from laytheory.formulas.parser import Formula, FormulaTerm, FormulaVariable, RandomTerm
from laytheory.formulas.scaling import Scaling
from laytheory.formulas.term_coding import TermEncoder
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.tabular.ratings import Ratings
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_list, format_unknown_name
from laytheory.utils.expressions import ArrayExpression, is_missing
from laytheory.utils.number_parsing import try_parse_number
from laytheory.utils.options import format_option

_MAX_MATRIX_ELEMENTS = 2 * 10**8
_MAX_COUNT = 10**9


@dataclass(frozen=True)
class RandomEffectsBlock:
    """A set of random effects that may be correlated, with the label of each of their groups."""

    term: RandomTerm
    design: Design
    effects: RandomEffects
    groups: Sequence[str]


@dataclass(frozen=True)
class ModelFrame:
    """The arrays for the rows that have every predictor and grouping, and at least one rating.

    Attributes:
        values: The predictors' columns, as numbers or text.
        terms: The indices of the columns of `x` that belong to each term.
        categories: The ordered levels of each categorical expression in the design.
        x: The fixed-effects design matrix, of shape `[row, column]`.
        y: The responses, of shape `[row, response]`, with NaN where a rating is missing.
        trial_counts: The number of trials, of shape `[row]`, by the index of each `cbind` response.
            That response's `y` is the proportion of successes.
    """

    formula: Formula
    table: Ratings
    values: dict[str, Any]
    design: Design
    terms: dict[FormulaTerm, list[int]]
    categories: dict[str, Sequence[str]]
    x: Floats
    y: Floats
    random_blocks: list[RandomEffectsBlock]
    trial_counts: dict[int, Floats] = field(default_factory=dict)

    @property
    def responses(self) -> list[str]:
        """The names of the responses."""
        return [response.name for response in self.formula.responses]

    @cached_property
    def boolean_expressions(self) -> set[str]:
        """The design's Boolean expressions, including its columns of TRUE and FALSE."""
        boolean_columns = {
            f"`{name}`"
            for name, values in self.values.items()
            if values.dtype != object and _is_boolean_column(self.table.columns[name])
        }
        return self.design.find_boolean_expressions(self.values) | boolean_columns


def _is_boolean_column(cells: Any) -> bool:
    if cells.dtype.kind not in "bO":
        return False
    return {str(cell).casefold() for cell in set(cells)} <= {"true", "false"}


def _read_predictor_values(
    formula: Formula, table: Ratings, declared_levels: Collection[str]
) -> dict[str, Any]:
    variables = formula.variables
    categories = {
        name
        for variable in variables
        if variable.is_category
        for name in variable.unscaled_expression.names
    }
    transformed_names = {
        name
        for variable in variables
        if not variable.column
        for name in variable.unscaled_expression.names
    }
    for name in transformed_names.intersection(declared_levels):
        if table.get_metadata(name).value_labels:
            message = "the column is used both as labeled categories and as their codes."
            raise InputError(f"{message} Write I({name}) for the codes throughout.", name)
    values = table.build_environment(
        [variable.unscaled_expression for variable in variables], categories.union(declared_levels)
    )
    return values | {name: table.columns[name] for name in formula.statistic_columns}


def add_group_statistics(scalings: Iterable[Scaling], table: Ratings) -> Ratings:
    """Return `table` with the derived columns that `center(x, by)` and `scale(x, by)` use.

    Existing columns are not recomputed, so a subset of a frame's rows has the statistics of the
    whole.
    """
    for scaling in scalings:
        if not set(scaling.statistic_columns.values()) <= table.columns.keys():
            values = table.build_environment([compile_expression(scaling.operand)])
            statistics = scaling.compute_statistics(
                values, table.encode_identifiers(*scaling.by)[0]
            )
            table = replace(table, columns=statistics | table.columns)
    return table


def build_model_frame(formula: Formula, table: Ratings) -> ModelFrame:
    """Drop the incomplete rows of `table`, and evaluate the designs and responses of `formula`."""
    response_columns = list(
        dict.fromkeys(
            name for response in formula.responses for name in response.unscaled_expression.names
        )
    )
    table = add_group_statistics(formula.grouped_scalings, table)
    table = table.drop_unrated_rows(response_columns).drop_incomplete_rows(
        [*formula.predictor_columns, *formula.grouping_columns]
    )

    untransformed_names = filter(None, (variable.column for variable in formula.variables))
    declared_levels = {
        name: levels for name in untransformed_names if (levels := table.get_levels(name))
    }
    values = _read_predictor_values(formula, table, declared_levels)
    encoder = TermEncoder(values, declared_levels, formula.coding)
    try:
        columns_by_term = encoder.encode_terms(formula.terms)
    except InputError as error:  # Merging spellings may be why only one category is left.
        merge_notes = [note for name in values for note in table.get_metadata(name).merge_notes]
        error.problem = " ".join([error.problem, *merge_notes])
        raise
    design, x = _evaluate_design(
        [column for columns in columns_by_term.values() for column in columns], values, table
    )
    terms = {
        term: [design.columns.index(column) for column in columns]
        for term, columns in columns_by_term.items()
    }

    random_blocks = []
    for term in formula.random_terms:
        columns = [
            column for columns in encoder.encode_terms(term.terms).values() for column in columns
        ]
        codes, groups = table.encode_identifiers(*term.grouping)
        for block_columns in [columns] if term.is_correlated else [[column] for column in columns]:
            block_design, z = _evaluate_design(block_columns, values, table)
            random_blocks.append(
                RandomEffectsBlock(term, block_design, RandomEffects(codes, z), groups)
            )

    y, trial_counts = _evaluate_responses(formula, table)
    missing_counts = np.isnan(y).sum(axis=0)
    table = table.append_notes(
        *(
            f"{response.name} is blank in {count:,} rows, whose other ratings are kept."
            for response, count in zip(formula.responses, missing_counts, strict=True)
            if count
        ),
        *(
            f"{name} is read as its declared categories. For their numbers, write I({name})."
            for name, levels in declared_levels.items()
            if table.get_metadata(name).value_labels or None not in map(try_parse_number, levels)
        ),
        *(
            _describe_categories(name, cells)
            for name, cells in values.items()
            if cells.dtype == object
        ),
        *_describe_cross_file_groups(table, random_blocks),
    )
    return ModelFrame(
        formula=formula,
        table=table,
        values=values,
        design=design,
        terms=terms,
        categories=encoder.get_categories(formula.terms),
        x=x,
        y=y,
        random_blocks=random_blocks,
        trial_counts=trial_counts,
    )


def _evaluate_design(
    columns: list[DesignColumn], values: dict[str, Any], table: Ratings
) -> tuple[Design, Floats]:
    design = Design(tuple(columns))
    if len(columns) * len(table) > _MAX_MATRIX_ELEMENTS:
        raise InputError(
            f"the design has {len(table):,} rows and {len(columns):,} coefficients, whose product "
            f"may be at most {_MAX_MATRIX_ELEMENTS:,}."
        )
    matrix = design.build_matrix(values, len(table))
    for name, column in zip(design.names, matrix.T, strict=True):
        _require_finite(table, name, column, ~np.isfinite(column))
    return design, matrix


def _evaluate_responses(formula: Formula, table: Ratings) -> tuple[Floats, dict[int, Floats]]:
    """Return the frame's `y` and `trial_counts`."""
    trial_counts = {}
    y = np.empty((len(table), len(formula.responses)), order="F")
    for index, (column, response) in enumerate(zip(y.T, formula.responses, strict=True)):
        if response.counts:
            column[:], trial_counts[index] = _evaluate_counts(response, table)
            continue
        if response.column:
            column[:] = table.get_numbers(response.column)
            continue
        expression = response.unscaled_expression
        if expression.text_names:
            ratings = table.build_environment([expression])
            _require_observed_answers(expression, ratings)
        elif len(expression.names) > 1 and response.is_equality:
            ratings = table.build_environment([expression])
        else:
            ratings = {name: table.get_numbers(name) for name in expression.names}
        is_blank = np.logical_or.reduce([is_missing(cells) for cells in ratings.values()])
        for scaling in response.grouped_scalings:
            ratings |= {name: table.columns[name] for name in scaling.statistic_columns.values()}
        values = np.asarray(TermEncoder(ratings).compile_variable(response)(ratings))
        if values.dtype.kind in "OU":
            raise InputError("a response must be a number or a comparison.", response.name)
        column[:] = np.where(is_blank, np.nan, values)
        _require_finite(table, response.name, column, ~np.isfinite(column) & ~is_blank)
    return y, trial_counts


def _evaluate_counts(response: FormulaVariable, table: Ratings) -> tuple[Floats, Floats]:
    """Return the proportions of successes, NaN for a row without trials, and the trial counts."""
    if response.grouped_scalings:
        raise InputError("counts cannot be centered or scaled.", response.name)
    columns = {name: table.get_numbers(name) for name in response.unscaled_expression.names}
    is_blank = np.logical_or.reduce([np.isnan(values) for values in columns.values()])
    counts = []
    for argument in response.counts:
        values = np.where(is_blank, 0.0, TermEncoder(columns).compile_variable(argument)(columns))
        rounded = np.rint(values)
        # The tolerance admits a product such as p * n.
        is_count = np.isclose(values, rounded, rtol=1e-12, atol=1e-6) & (rounded >= 0)
        hint = (
            f"is not a whole number from 0 to {_MAX_COUNT:,}. The arguments of cbind() are the "
            "numbers of successes and of failures, as in cbind(k, n - k)."
        )
        table.reject_invalid_rows(~is_count | (rounded > _MAX_COUNT), argument.name, values, hint)
        counts.append(rounded)
    trial_counts = counts[0] + counts[1]
    return counts[0] / np.where(trial_counts > 0, trial_counts, np.nan), trial_counts


def _require_observed_answers(response: ArrayExpression, ratings: dict[str, Any]) -> None:
    """Reject a compared answer that occurs in no row, as it is probably misspelled."""
    answers = {cell for name in response.text_names for cell in ratings[name] if cell is not None}
    if unobserved_answers := sorted(response.string_literals - answers):
        raise InputError(
            format_unknown_name("answer", unobserved_answers[0], sorted(answers)),
            *response.text_names,
        )


def _require_finite(table: Ratings, name: str, values: Floats, is_invalid: Any) -> None:
    message = (
        f"is not finite. Change the formula, or exclude such rows with {format_option('where')}."
    )
    table.reject_invalid_rows(is_invalid, name, values, message)


def _describe_categories(name: str, cells: Any) -> str:
    """Return a note that counts each category, so that a stray spelling is easy to notice."""
    counts = Counter(cells.tolist()).most_common()
    return f"{name} is text: {format_list(f'{level} ({count:,})' for level, count in counts)}."


def _describe_cross_file_groups(
    table: Ratings, random_blocks: list[RandomEffectsBlock]
) -> list[str]:
    """Return a note for each grouping that has groups with rows in several files."""
    file_count = len(table.file_names)
    if file_count < 2:
        return []
    notes = []
    for name, block in {block.term.name: block for block in random_blocks}.items():
        group_file_codes = np.unique(block.effects.codes * file_count + table.file_indices)
        files_per_group = np.bincount(group_file_codes // file_count)
        if shared_count := int((files_per_group > 1).sum()):
            notes.append(
                f"{shared_count:,} values of {name} occur in several files, and each is taken as "
                f"one. If the numbering starts again in each file, write source:{name}."
            )
    return notes
