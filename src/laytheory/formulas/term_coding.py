"""Encoding of a formula's terms as the columns of a design, by R's rules for categories."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np

from laytheory.formulas.design import INTERCEPT, ColumnFactor, DesignColumn, list_levels
from laytheory.formulas.parser import FormulaTerm, FormulaVariable
from laytheory.utils.errors import InputError, format_unknown_name, prefix_error_path
from laytheory.utils.expressions import ArrayExpression

MAX_DESIGN_COLUMNS = 500


class TermEncoder:
    """An encoder that derives each variable's levels, means and standard deviations from data.

    Args:
        values: The data, as an array for each column name.
        levels: The declared categories of some columns, in order.
        coding: The default coding of categories that do not specify their own.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        levels: Mapping[str, Sequence[str]] | None = None,
        coding: str = "treatment",
    ) -> None:
        self._values = values
        self._levels = levels or {}
        self._coding = coding
        self._variable_cache: dict[FormulaVariable, tuple[str, Sequence[str] | None]] = {}

    def compile_variable(self, variable: FormulaVariable) -> ArrayExpression:
        """Compile `variable`, with the data's statistics substituted for `center` and `scale`."""
        return variable.to_expression(lambda scaling: scaling.to_expression_source(self._values))

    def get_categories(self, terms: Sequence[FormulaTerm]) -> dict[str, Sequence[str]]:
        """Return the ordered levels of each categorical expression in `terms`."""
        resolved_variables = (
            self._resolve_variable(variable) for term in terms for variable in term
        )
        return {text: levels for text, levels in resolved_variables if levels}

    def encode_terms(self, terms: Sequence[FormulaTerm]) -> dict[FormulaTerm, list[DesignColumn]]:
        """Return the design columns of each of `terms`.

        A category gets contrasts if an earlier term covers the rest of its term, and otherwise a
        column for every level. Such columns can be collinear with earlier ones, as the cells of
        `a:b` are with the intercept. The last cell is then dropped, as in lme4.
        """
        earlier_terms: list[frozenset[FormulaVariable]] = []
        spanned_terms: set[frozenset[FormulaVariable]] = set()
        columns_by_term: dict[FormulaTerm, list[DesignColumn]] = {}
        for term in terms:
            term_variables = frozenset(term)
            fully_coded = [
                variable
                for variable in term
                if self._resolve_variable(variable)[1]
                and not _is_covered(term_variables - {variable}, earlier_terms)
            ]
            factors_by_variable = [
                self._encode_variable(variable, variable in fully_coded) for variable in term
            ]
            column_count = math.prod(map(len, factors_by_variable))
            if column_count + sum(map(len, columns_by_term.values())) > MAX_DESIGN_COLUMNS:
                raise InputError(
                    f"{format_term(term)} takes the model past {MAX_DESIGN_COLUMNS} coefficients. "
                    "If it identifies raters or items, write it as a random term, like (1 | rater)."
                )
            columns_by_term[term] = []
            for combination in product(*factors_by_variable):
                cell = zip(term, combination, factors_by_variable, strict=True)
                last_level_variables = {
                    variable
                    for variable, factor, factors in cell
                    if variable in fully_coded and factor == factors[-1]
                }
                if last_level_variables and term_variables - last_level_variables in spanned_terms:
                    continue  # The other columns already span this one.
                name = ":".join(name for name, _ in combination) or INTERCEPT
                parts = tuple(factor for _, factor in combination)
                columns_by_term[term].append(DesignColumn(name, parts))
            for subset_size in range(len(fully_coded) + 1):
                spanned_terms.update(
                    term_variables - set(subset)
                    for subset in combinations(fully_coded, subset_size)
                )
            earlier_terms.append(term_variables)
            if len(term) == len(fully_coded) == 1:
                earlier_terms.append(frozenset())  # The levels together span the intercept.
        return columns_by_term

    def _encode_variable(
        self, variable: FormulaVariable, use_all_levels: bool
    ) -> list[tuple[str, ColumnFactor]]:
        """Return the name and the factor of each column that `variable` contributes to a term."""
        text, levels = self._resolve_variable(variable)
        name = variable.name
        if levels is None:
            return [(name, ColumnFactor(text))]
        if not use_all_levels and (variable.coding or self._coding) == "sum":
            return [
                (f"{name}[S.{level}]", ColumnFactor(text, level, levels[-1]))
                for level in levels[:-1]
            ]
        coded_levels = levels if use_all_levels else levels[1:]
        return [(f"{name}[{level}]", ColumnFactor(text, level)) for level in coded_levels]

    def _resolve_variable(self, variable: FormulaVariable) -> tuple[str, Sequence[str] | None]:
        """Return the expression source of `variable`, and its levels or None if it is numeric."""
        if variable not in self._variable_cache:
            expression = self.compile_variable(variable)
            values = np.asarray(expression(self._values))
            levels = None
            if variable.is_category or values.dtype.kind in "OU":
                observed_levels = list_levels(values, self._levels.get(variable.column or "", ()))
                with prefix_error_path(variable.name):
                    levels = _move_reference_first(observed_levels, variable.reference)
            self._variable_cache[variable] = expression.text, levels
        return self._variable_cache[variable]


def _is_covered(
    margin: frozenset[FormulaVariable], earlier_terms: list[frozenset[FormulaVariable]]
) -> bool:
    """Return whether an earlier term contains `margin`. Only the intercept covers an empty one."""
    return any(margin <= term for term in earlier_terms) if margin else margin in earlier_terms


def format_term(term: FormulaTerm) -> str:
    """Return the name of `term`, such as `win:mood`."""
    return ":".join(variable.name for variable in term) or INTERCEPT


def _move_reference_first(levels: Sequence[str], reference: str | None) -> Sequence[str]:
    if len(levels) < 2:
        raise InputError(
            f"the predictor is always {levels[0]!r}, so its effect cannot be estimated. Remove it."
        )
    if reference is not None and reference not in levels:
        raise InputError(format_unknown_name("level", reference, levels))
    return sorted(levels, key=lambda level: level != reference)
