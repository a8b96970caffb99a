"""Each term's Type III hypothesis, as weights on a design's coefficients.

A term is tested averaged over the other categorical predictors, weighted equally, and at 0 of any
numeric predictor that it interacts with. The hypothesis is the same under any coding.
Satterthwaite's degrees of freedom also depend slightly on which rows express it, so the rows are
chosen as lmerTest chooses them.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from laytheory.formulas.design import ColumnFactor, Design, DesignColumn
from laytheory.utils.arrays import Floats


class _Predictor(NamedTuple):
    """An expression as a design uses it. One expression can be both numeric and categorical."""

    expression: str
    has_levels: bool


class HypothesisBuilder:
    """A builder of the Type III hypotheses of a design.

    Args:
        design: The design.
        x: The design matrix, of shape `[row, column]`.
        categories: The levels of each categorical expression.
        boolean_expressions: The Boolean expressions, which are averaged over like categories.
    """

    def __init__(
        self,
        design: Design,
        x: Floats,
        categories: Mapping[str, Sequence[str]],
        boolean_expressions: Collection[str],
    ) -> None:
        self._columns, self._x = design.columns, x
        self._categories, self._boolean_expressions = categories, boolean_expressions

    def build_hypotheses(self) -> list[Floats]:
        """Return a `[hypothesis, column]` matrix for each term, including the intercept."""
        terms = groupby(
            range(len(self._columns)),
            lambda column_index: set(_get_factors_by_predictor(self._columns[column_index])),
        )
        return [self._build_term_hypothesis(list(column_indices)) for _, column_indices in terms]

    def _build_term_hypothesis(self, column_indices: list[int]) -> Floats:
        term = _get_factors_by_predictor(self._columns[column_indices[0]])
        cells = list(
            product(*(self._build_level_contrasts(predictor, column_indices) for predictor in term))
        )
        if len(cells) > len(column_indices):
            return self._build_cell_hypothesis(column_indices)
        comparisons = [dict(zip(term, cell, strict=True)) for cell in cells]
        rows = np.array(
            [
                [self._compute_weight(comparison, column) for column in self._columns]
                for comparison in comparisons
            ]
        )
        # Without an intercept, a term's cells sum to one. The hypothesis is still that they are
        # equal, and not that they are all 0.
        spans_intercept = (
            term
            and all(predictor.has_levels for predictor in term)
            and len(column_indices)
            == math.prod(len(self._categories[predictor.expression]) for predictor in term)
        )
        return rows[1:] - rows[0] if spans_intercept else rows

    def _build_level_contrasts(self, predictor: _Predictor, column_indices: list[int]) -> Floats:
        """Return contrasts of shape `[comparison, level]` for `predictor` in a term.

        Each level is compared with the first, or stands alone if every level has a column.
        """
        if not predictor.has_levels:
            return np.ones((1, 1))
        levels = self._categories[predictor.expression]
        identity = np.eye(len(levels))
        factors = [
            _get_factors_by_predictor(self._columns[column_index])[predictor]
            for column_index in column_indices
        ]
        is_fully_coded = any(
            factor.level == levels[0] and factor.against is None for factor in factors
        )
        return identity if is_fully_coded else identity[1:] - identity[0]

    def _compute_weight(
        self, comparison: Mapping[_Predictor, Floats], column: DesignColumn
    ) -> float:
        """Return the weight of the coefficient of `column` in a `comparison` of a term's cells."""
        factors, weight = _get_factors_by_predictor(column), 1.0
        for predictor in comparison.keys() - factors.keys():
            weight *= float(comparison[predictor].sum()) if predictor.has_levels else 0.0
        for predictor, factor in factors.items():
            if predictor in comparison:
                weight *= float(comparison[predictor] @ self._compute_level_codes(factor))
            elif predictor.has_levels:
                weight *= float(self._compute_level_codes(factor).mean())
            else:
                weight *= 0.5 if factor.expression in self._boolean_expressions else 0.0
        return weight

    def _compute_level_codes(self, factor: ColumnFactor) -> Floats:
        """Return the value of `factor` at each level, of shape `[level]`."""
        if factor.level is None:
            return np.ones(1)
        levels = self._categories[factor.expression]
        return np.array(
            [float(level == factor.level) - (level == factor.against) for level in levels]
        )

    def _build_cell_hypothesis(self, column_indices: list[int]) -> Floats:
        """Return the hypothesis that all coefficients of a term like that of `y ~ a:b` are 0.

        Each row compares a cell with those after it, with the first category varying fastest.
        """

        def get_level_indices(column_index: int) -> list[int]:
            factors = reversed(self._columns[column_index].parts)
            return [
                self._categories[factor.expression].index(factor.level)
                for factor in factors
                if factor.level
            ]

        ordered_indices = sorted(column_indices, key=get_level_indices)
        first_index = column_indices[0]
        ordered_x = self._x[:, [*range(first_index), *ordered_indices]]
        r_factor = np.linalg.qr(ordered_x).R[first_index:, first_index:]
        rows = np.zeros((len(column_indices), len(self._columns)))
        rows[:, ordered_indices] = r_factor / r_factor.diagonal()[:, None]
        return rows


def _get_factors_by_predictor(column: DesignColumn) -> dict[_Predictor, ColumnFactor]:
    return {
        _Predictor(factor.expression, factor.level is not None): factor for factor in column.parts
    }
