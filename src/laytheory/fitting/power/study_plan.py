"""The trials of a planned study, built by copying the trials of pilot raters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from laytheory.fitting.fitted_models import FittedModels
from laytheory.fitting.groupings import select_rater_grouping
from laytheory.formulas.hypotheses import HypothesisBuilder
from laytheory.formulas.parser import parse_formula
from laytheory.formulas.term_coding import format_term
from laytheory.stats.mixed.effects import RandomEffects
from laytheory.tabular.ratings import Ratings
from laytheory.theories.fitted.theory import FittedTheory
from laytheory.utils.arrays import Floats, Ints, Segments
from laytheory.utils.errors import InputError


@dataclass(frozen=True)
class StudyPlan:
    """The design `x[row, column]` and the `effects` of the pilot raters `raters[row]`.

    Attributes:
        unit: The grouping whose size varies.
        hypotheses: The Type III hypothesis of each term and the intercept, `[hypothesis, column]`.
        trial_counts: The number of trials in each row, for a response of binomial counts.
    """

    unit: str
    raters: Ints
    x: Floats
    effects: Sequence[RandomEffects]
    hypotheses: dict[str, Floats]
    description: str
    trial_counts: Floats | None = None

    @classmethod
    def from_fit(cls, models: FittedModels, response_index: int, unit: str | None) -> StudyPlan:
        """Return the plan whose pilot trials are the fitted rows of one response."""
        frame = models.frame
        is_rated = ~np.isnan(frame.y[:, response_index])
        codes = {
            block.term.name: _reindex_codes(block.effects.codes[is_rated])
            for block in frame.random_blocks
        }
        unit = select_rater_grouping(unit, list(codes))
        return cls(
            unit=unit,
            raters=codes.get(unit, np.arange(is_rated.sum())),
            x=frame.x[is_rated],
            effects=[
                RandomEffects(codes[block.term.name], block.effects.z[is_rated])
                for block in frame.random_blocks
            ],
            hypotheses=models.build_hypotheses(),
            description=f"Each simulated {unit} has the trials of one in the fitted study.",
            trial_counts=frame.trial_counts[response_index][is_rated]
            if response_index in frame.trial_counts
            else None,
        )

    @classmethod
    def from_trials(
        cls, theory: FittedTheory, trials: Ratings, unit: str | None, description: str
    ) -> StudyPlan:
        """Return the plan for `trials`, a table of the theory's predictors and groupings."""
        stored = theory.stored
        groupings = [term["grouping"] for term in stored["random"]]
        unit = select_rater_grouping(unit, groupings)
        values = {
            name: _read_predictor(trials, name, "values" in variable)
            for name, variable in stored["variables"].items()
        }
        try:
            x, random_designs = theory.appraiser.build_design_rows(values, len(trials))
        except InputError as error:
            source = trials.format_location(int(error.place[0]))
            raise InputError(
                error.problem, *error.place[1:], source=source, line=error.line, option=error.option
            ) from None
        if not all(np.isfinite(matrix).all() for matrix in (x, *random_designs)):
            raise InputError("the theory's formula has no finite value on some of the trials.")
        codes = {name: trials.encode_identifiers(*name.split(":"))[0] for name in groupings}
        design = theory.appraiser.designs[0]
        weights = HypothesisBuilder(
            design, x, stored["categories"], design.find_boolean_expressions(values)
        ).build_hypotheses()
        names = map(format_term, parse_formula(stored["formula"]).terms)
        return cls(
            unit=unit,
            raters=codes.get(unit, np.arange(len(trials))),
            x=x,
            effects=[
                RandomEffects(codes[name], z)
                for name, z in zip(groupings, random_designs, strict=True)
            ],
            hypotheses=dict(zip(names, weights, strict=True)),
            description=description,
        )

    def build_design(self, rater_count: int) -> tuple[Floats, list[RandomEffects], Floats | None]:
        """Return the design, effects and any trial counts of a study of `rater_count` raters.

        Pilot raters are sorted by condition and sampled at even intervals, which preserves the
        proportions of the between-rater conditions.
        """
        pilot = RandomEffects.create_intercepts(self.raters)
        between_columns = [column for column in self.x.T if pilot.is_constant_within_groups(column)]
        # `np.lexsort` sorts by its last key first, which is the column with the fewest values.
        between_columns.sort(key=lambda column: -len(np.unique(column)))
        first_rows = np.unique(self.raters, return_index=True)[1]
        shuffled = np.random.default_rng(0).permutation(pilot.group_count)
        order = np.lexsort([shuffled, *(column[first_rows] for column in between_columns)])
        sampled_raters = order[
            ((np.arange(rater_count) + 0.5) * pilot.group_count / rater_count).astype(np.intp)
        ]
        rows, effects = _copy_raters(self.effects, self.raters, sampled_raters)
        return self.x[rows], effects, None if self.trial_counts is None else self.trial_counts[rows]


def _copy_raters(
    effects: Sequence[RandomEffects], raters: Ints, sampled_raters: Ints
) -> tuple[Ints, list[RandomEffects]]:
    """Return the rows and effects of `sampled_raters`, treating each copy as a new rater."""
    segments = Segments(np.bincount(raters))
    rows = np.argsort(raters, kind="stable")[segments.get_element_indices(sampled_raters)]
    copy_indices = Segments(segments.sizes[sampled_raters]).segment_ids
    copied_effects = []
    for term in effects:
        codes = term.codes[rows]
        # Groups that are nested in a rater, such as sessions, are copied with the rater.
        if term.is_constant_within_groups(raters):
            codes = codes + copy_indices * term.group_count
        copied_effects.append(RandomEffects(np.unique(codes, return_inverse=True)[1], term.z[rows]))
    return rows, copied_effects


def _read_predictor(trials: Ratings, name: str, is_text: bool) -> Any:
    return trials.get_texts(name) if is_text else trials.get_numbers(name)


def _reindex_codes(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]
