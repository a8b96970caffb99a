"""Interventions on appraisals: a plan changes some while the others stay fixed.

A specified appraisal is evidence: someone who blames nobody probably also sees less malice. An
appraisal that a plan changes is an intervention, which leaves the others unchanged:

    P(emotion | new) ∝ P(emotion | baseline) * (P(new | emotion) / P(old | emotion)) ** power

`old` and `new` are complete vectors of 21 appraisals. Cues update `new` before any option does.

A plan takes three steps:

1. `pin_appraisals` stores an `InterventionBaseline` in each situation, under `BASELINE_KEY`.
2. The planner copies each situation, including its baseline, and applies an option to the copy.
3. The appraiser calls `extract_baselines`, and then `apply_interventions`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case, Situation
from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.core.theory import Theory
from laytheory.core.unknowns import has_no_alternatives
from laytheory.theories.event.beliefs import EventBeliefs
from laytheory.utils.arrays import Floats, Ints, log, normalize

# Each `one_of` alternative has its own baseline, so the baseline is part of the situation and not
# of the case. `CaseBatch` omits keys with a leading underscore when it reports alternatives.
BASELINE_KEY = "_intervention_baseline"
_UNTESTED_PLAN_NOTE = (
    "Nobody has tested such plans on people. They follow how appraisals go with emotions."
)


@dataclass(frozen=True, eq=False)
class InterventionBaseline:
    """The beliefs about a situation before any option is applied.

    Attributes:
        story_key: The story and the reader. An option that changes either describes a different
            event, to which the baseline does not apply.
        emotion_probabilities: The probabilities before the cues, of shape `[emotion]`.
        prior_appraisals: The mean appraisals before the cues, of shape `[appraisal]`.
        posterior_appraisals: The mean appraisals given the cues, of shape `[appraisal]`.
    """

    story_key: tuple[Any, Any]
    emotion_probabilities: Floats
    prior_appraisals: Floats
    posterior_appraisals: Floats


def pin_appraisals(theory: Theory, cases: Sequence[Case]) -> list[Case]:
    """Return `cases` with their cues absorbed into a baseline for each situation.

    The worlds of `theory` must be the event appraiser's: one for each emotion, in order.
    """
    batch, pinned_cases = CaseBatch(theory, cases), {}
    for table in batch.iter_tables():
        posterior = table.compute_posterior(table.log_likelihood).sum(axis=1)
        for table_index, case_index in enumerate(table.case_indices.tolist()):
            world_slice = table.segments.get_slice(table_index)
            # Both arrays have the shape [alternative, emotion].
            world_indices = table.world_indices[world_slice].reshape(-1, len(EVENT_EMOTIONS))
            weights = posterior[world_slice].reshape(world_indices.shape)
            pinned = list(
                map(partial(_attach_baseline, batch), world_indices, weights, strict=True)
            )
            situation: Situation = {"one_of": pinned, "p": weights.sum(axis=1).tolist()}
            if has_no_alternatives(cases[case_index].situation):
                (situation,) = pinned
            pinned_cases[case_index] = Case(
                situation, (), [*batch.notes(case_index), _UNTESTED_PLAN_NOTE]
            )
    return [pinned_cases[index] for index in range(len(cases))]


def _attach_baseline(batch: CaseBatch, world_indices: Ints, weights: Floats) -> Situation:
    """Return the situation of `world_indices` with a baseline from the posterior `weights`."""
    situation_index = batch.possibilities.situation.item(world_indices[0])
    situation = batch.get_alternative(situation_index).situation
    probabilities = batch.possibilities.prior[world_indices]
    appraisals = batch.appraisals[world_indices]
    baseline = InterventionBaseline(
        story_key=_get_story_key(situation),
        emotion_probabilities=probabilities,
        prior_appraisals=probabilities @ appraisals,
        posterior_appraisals=(normalize(weights) if weights.any() else probabilities) @ appraisals,
    )
    return {**situation, BASELINE_KEY: baseline}


def extract_baselines(
    situations: Sequence[Situation],
) -> tuple[Sequence[Situation], dict[int, InterventionBaseline]]:
    """Return `situations` without baselines, and the applicable baselines by situation index."""
    if not any(BASELINE_KEY in situation for situation in situations):
        return situations, {}
    baselines = {
        index: situation[BASELINE_KEY]
        for index, situation in enumerate(situations)
        if isinstance(situation.get(BASELINE_KEY), InterventionBaseline)
        and situation[BASELINE_KEY].story_key == _get_story_key(situation)
    }
    plain_situations = [
        {
            key: value
            for key, value in situation.items()
            if not isinstance(value, InterventionBaseline)
        }
        for situation in situations
    ]
    return plain_situations, baselines


def apply_interventions(
    beliefs: EventBeliefs, baselines: dict[int, InterventionBaseline]
) -> EventBeliefs:
    """Treat the specified appraisals of the situations in `baselines` as interventions."""
    rows = list(baselines)
    old, new = beliefs.specified.copy(), beliefs.specified.copy()
    old[rows] = [baseline.prior_appraisals for baseline in baselines.values()]
    new[rows] = np.where(
        np.isnan(new[rows]),
        [baseline.posterior_appraisals for baseline in baselines.values()],
        new[rows],
    )
    old_log_likelihood = replace(beliefs, specified=old).log_joint - beliefs.log_prior
    log_prior = beliefs.log_prior.copy()
    log_prior[rows] = (
        log(np.array([baseline.emotion_probabilities for baseline in baselines.values()]))
        - old_log_likelihood[rows]
    )
    return replace(beliefs, specified=new, log_prior=log_prior)


def _get_story_key(situation: Situation) -> tuple[Any, Any]:
    return situation.get("story"), situation.get("reader")
