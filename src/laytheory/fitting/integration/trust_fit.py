"""Fitting the trust that raters place in a cue, and cross-validating it over cells.

Every prediction is made by `predict_cases`, so the scores are those of the library's own inference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import least_squares
from scipy.special import kl_div

from laytheory.core.cases import Case, Situation
from laytheory.core.evidence import Evidence, Trust
from laytheory.core.inference.predict import predict_cases
from laytheory.core.theory import Theory
from laytheory.cues.rated_cue import RatedCue
from laytheory.utils.arrays import Bools, Floats

FOLD_COUNT = 5
_MIN_PARAMETER = 0.01
_MAX_ODDS = 20.0


@dataclass(frozen=True)
class CueSituationGrid:
    """Every combination of a cue value and a situation, with its observed ratings.

    Attributes:
        counts: The histograms of the joint trials, of shape `[cue, situation, emotion, level]`.
    """

    theory: Theory
    situations: Sequence[Situation]
    cue: RatedCue
    counts: Floats

    def predict_cells(self, trust: Trust, cells: Bools | None = None) -> Floats:
        """Return probabilities `[cell, emotion, level]` for the mask `cells`, or all cells."""
        evidence = [replace(cue_evidence, trust=trust) for cue_evidence in self._evidence]
        cell_indices = np.argwhere(np.ones(self.counts.shape[:2]) if cells is None else cells)
        cases = [
            Case(self.situations[situation], [evidence[cue]])
            for cue, situation in cell_indices.tolist()
        ]
        return np.array(
            [prediction.probabilities for prediction in predict_cases(self.theory, cases)]
        )

    def predict_without_cue(self) -> Floats:
        """Return the probabilities without a cue, of shape `[situation, emotion, level]`."""
        cases = list(map(Case, self.situations))
        return np.array(
            [prediction.probabilities for prediction in predict_cases(self.theory, cases)]
        )

    def fit_trust(self) -> Trust:
        """Fit the odds of the mixture rule, and separately the power of Bayes' rule."""
        all_cells = np.ones(self.counts.shape[:2], dtype=bool)
        power = self._maximize_likelihood(Trust, [0.3], 1.0, all_cells).power
        return replace(self._fit_odds(all_cells), power=power)

    def cross_validate(self) -> Floats:
        """Predict each fold with odds fitted to the others, as `[cell, emotion, level]`."""
        cell_folds = np.indices(self.counts.shape[:2]).sum(axis=0) % FOLD_COUNT
        predicted = np.empty(self.counts.shape)
        for fold in np.unique(cell_folds):
            predicted[cell_folds == fold] = self.predict_cells(
                self._fit_odds(cell_folds != fold), cell_folds == fold
            )
        return predicted.reshape(-1, *self.theory.scale.shape)

    def _fit_odds(self, cells: Bools) -> Trust:
        # The power does not affect the emotions that the cue covers, so it is fixed at 1.
        return self._maximize_likelihood(partial(Trust, 1.0), [1.0, 1.0], _MAX_ODDS, cells)

    def _maximize_likelihood(
        self,
        make_trust: Callable[..., Trust],
        initial_values: list[float],
        upper_bound: float,
        cells: Bools,
    ) -> Trust:
        """Return the trust that maximizes the likelihood of the ratings in the mask `cells`."""
        is_rated = cells & self.counts.any(axis=(2, 3))
        if not is_rated.any():
            return make_trust(*initial_values)
        counts = self.counts[is_rated]

        def compute_deviance_residuals(log_parameters: Floats) -> Floats:
            expected = counts.sum(-1, keepdims=True) * self.predict_cells(
                make_trust(*np.exp(log_parameters)), is_rated
            )
            deviance = np.maximum(kl_div(counts, expected + 1e-12), 0)
            return (np.sign(counts - expected) * np.sqrt(deviance)).ravel()

        bounds = np.log(_MIN_PARAMETER), np.log(upper_bound)
        solution = least_squares(
            compute_deviance_residuals, np.log(initial_values), bounds=bounds, ftol=1e-7
        )
        return make_trust(*np.exp(solution.x).tolist())

    @cached_property
    def _evidence(self) -> list[Evidence]:
        return [
            self.cue.build_value_evidence(value, value, self.theory.scale)
            for value in self.cue.values
        ]
