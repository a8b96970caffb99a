"""Calibrating the mixture rule, so that the confidence of `explain` matches its accuracy.

Rating styles capture most of the correlation between emotions, but not all, and some raters are
inattentive. Without calibration, both effects overstate the evidence in a set of ratings.
"""

from collections.abc import Sequence
from itertools import product, starmap

import numpy as np

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case, Situation
from laytheory.core.rules import Mixture
from laytheory.core.theory import Theory
from laytheory.cues.felt import FeltCue
from laytheory.utils.arrays import Floats, Segments

MAX_CALIBRATION_TRIALS = 3000
_DISTRACTOR_COUNT = 3
_REDUNDANCY_GRID = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1)
_CARELESSNESS_GRID = (0, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 0.3)


def calibrate_mixture_rule(
    theory: Theory,
    situations: Sequence[Situation],
    ratings: Floats,
    carelessness_grid: Sequence[float] = _CARELESSNESS_GRID,
) -> Mixture:
    """Return the rule that best identifies each trial's situation among random distractors.

    Args:
        theory: A theory whose rule has zero redundancy and carelessness.
        situations: The fully specified situation of each trial.
        ratings: The ratings, of shape `[trial, emotion]`, with NaN where missing.
    """
    scale, trial_count = theory.scale, len(situations)
    distractors = (
        np.random.default_rng(0)
        .integers(trial_count, size=(trial_count, _DISTRACTOR_COUNT))
        .tolist()
    )
    cases = []
    for trial, row in enumerate(ratings.tolist()):
        felt = {
            name: rating
            for name, rating in zip(scale.emotions, row, strict=True)
            if not np.isnan(rating)
        }
        evidence = [FeltCue(felt=felt).compute_evidence(scale, None)]
        cases += [Case(situations[index], evidence) for index in [trial, *distractors[trial]]]
    log_likelihoods = np.concatenate(
        [table.compute_world_log_likelihood() for table in CaseBatch(theory, cases).iter_tables()]
    )
    rating_counts = np.isfinite(ratings).sum(axis=1) * 1.0
    segments = Segments(np.full(trial_count, 1 + _DISTRACTOR_COUNT))
    uniform_prior = np.full(len(log_likelihoods), 1 / (1 + _DISTRACTOR_COUNT))

    def score_rule(rule: Mixture) -> float:
        tempered = rule.doubt(rating_counts, len(scale.emotions)).apply(
            log_likelihoods, uniform_prior, segments
        )
        return float(round(tempered[segments.starts].mean(), 9))

    return max(starmap(Mixture, product(_REDUNDANCY_GRID, carelessness_grid)), key=score_rule)
