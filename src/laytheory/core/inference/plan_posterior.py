"""The posterior that a planner infers from the situation and its cues, before any option."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case, Situation
from laytheory.core.notes import create_no_effect_note
from laytheory.core.theory import Theory, get_outcome_names
from laytheory.core.unknowns import Alternative, has_no_alternatives
from laytheory.utils.arrays import Floats, Segments, divide_or_zero
from laytheory.utils.errors import InputError, remap_batch_index

_NO_EFFECT_TOLERANCE = 1e-9


class PlanPosterior(NamedTuple):
    """The beliefs about a situation that persist under every option.

    Attributes:
        alternatives: The possible alternatives, weighted by the specified outcomes and the cues.
        trait_factors: The factor by which the cues multiply each trait's weight, of shape
            `[alternative, trait]`, or None without cues.
        notes: The notes on the cues.
    """

    alternatives: list[Alternative]
    trait_factors: Floats | None
    notes: list[str]


def infer_plan_posteriors(theory: Theory, cases: Sequence[Case]) -> dict[int, PlanPosterior]:
    """Return posteriors by case index, for cases with cues or with unknowns and an outcome."""
    cued_indices = [index for index, case in enumerate(cases) if case.evidence]
    uncertain_indices = [
        index
        for index, case in enumerate(cases)
        if not case.evidence and has_outcome_evidence(theory, case.situation)
    ]
    try:
        posteriors = _infer_posteriors(theory, cases, cued_indices)
    except InputError as error:
        if not error.source and error.place[1] == "situation":
            error.problem += " Cues describe the situation before any option, so it must be whole."
        raise
    return posteriors | _infer_for_complete_situations(theory, cases, uncertain_indices)


def has_outcome_evidence(theory: Theory, situation: Situation) -> bool:
    """Return whether `situation` has unknowns and may specify an outcome that depends on them."""
    if has_no_alternatives(situation):
        return False
    return "one_of" in situation or any(name in situation for name in get_outcome_names(theory))


def _infer_for_complete_situations(
    theory: Theory, cases: Sequence[Case], case_indices: list[int]
) -> dict[int, PlanPosterior]:
    """Infer posteriors, bisecting to skip the situations that only the options complete."""
    try:
        return _infer_posteriors(theory, cases, case_indices)
    except InputError:
        if len(case_indices) == 1:
            return {}  # An invalid situation raises again when the options are applied.
    middle = len(case_indices) // 2
    left_posteriors, right_posteriors = (
        _infer_for_complete_situations(theory, cases, half)
        for half in (case_indices[:middle], case_indices[middle:])
    )
    return left_posteriors | right_posteriors


def _infer_posteriors(
    theory: Theory, cases: Sequence[Case], case_indices: list[int]
) -> dict[int, PlanPosterior]:
    posteriors: dict[int, PlanPosterior] = {}
    if not case_indices:
        return posteriors
    with remap_batch_index(case_indices):
        batch = CaseBatch(theory, [cases[index] for index in case_indices])
        for table in batch.iter_tables():
            prior = posterior = table.prior[:, None]
            if table.has_cues:
                prior = prior * table.feelings.traits
                posterior = table.compute_posterior(table.log_likelihood)
            for table_index, batch_index in enumerate(table.case_indices.tolist()):
                world_slice = table.segments.get_slice(table_index)
                situation_indices, sizes = np.unique(
                    batch.possibilities.situation[table.world_indices[world_slice]],
                    return_counts=True,
                )
                alternative_segments = Segments(sizes)
                trait_prior = alternative_segments.sum(prior[world_slice])
                trait_posterior = alternative_segments.sum(posterior[world_slice])
                posteriors[case_indices[batch_index]] = _build_plan_posterior(
                    batch, batch_index, situation_indices.tolist(), trait_prior, trait_posterior
                )
    return posteriors


def _build_plan_posterior(
    batch: CaseBatch,
    case_index: int,
    situation_indices: list[int],
    prior: Floats,
    posterior: Floats,
) -> PlanPosterior:
    """Build a case's result from its weights `[alternative, trait]` before and after the cues."""
    weights = posterior.sum(axis=1)
    alternatives = [
        batch.get_alternative(index)._replace(weight=weight)
        for index, weight in zip(situation_indices, weights.tolist(), strict=True)
        if weight
    ]
    if not batch.cases[case_index].evidence:
        return PlanPosterior(alternatives, None, [])
    notes, factors = batch.notes(case_index), divide_or_zero(posterior, prior)
    if np.allclose(factors[prior > 0], 1, rtol=0, atol=_NO_EFFECT_TOLERANCE):
        notes.append(create_no_effect_note("The cues", "they tell nothing lasting"))
    return PlanPosterior(alternatives, factors[weights > 0], notes)
