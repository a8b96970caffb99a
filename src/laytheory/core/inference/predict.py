"""Prediction of emotions, by summing out the rows of the joint table."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case
from laytheory.core.cue_bounds import compute_contextual_marginals
from laytheory.core.feelings import get_explained_means
from laytheory.core.joint_table import JointTable
from laytheory.core.results.prediction import Prediction, PredictionBatch, PredictionDetails
from laytheory.core.results.sources import SourceComparator
from laytheory.core.theory import Theory
from laytheory.utils.arrays import Floats, Segments


def predict_cases(theory: Theory, cases: Sequence[Case]) -> list[Prediction]:
    """Predict each case's emotions. Without cues, the distributions may be computed lazily."""
    batch = CaseBatch(theory, cases)
    world_means = batch.possibilities.means
    metadata = theory, batch.notes, list(batch.possibilities.appraisals)
    if world_means is None or any(case.evidence for case in cases):
        distributions = _compute_distributions(batch)
        predicted = PredictionBatch(
            *metadata, distributions.probabilities @ theory.scale.values, distributions
        )
    else:
        predicted = PredictionBatch(
            *metadata,
            batch.average_over_worlds(world_means),
            partial(_compute_distributions, batch),
        )
    return [Prediction(predicted, index) for index in range(len(cases))]


def _average_preserving_constants(segments: Segments, values: Floats, weights: Floats) -> Floats:
    """Average each segment, without rounding error where all its values are equal."""
    maxima = segments.max(values)
    return np.where(segments.min(values) == maxima, maxima, segments.average(values, weights))


def _compute_explained_means(table: JointTable) -> Floats:
    """Return the means that the drivers account for, of shape `[world, emotion]`."""
    explained_means = get_explained_means(table.feelings)
    return (
        table.world_marginals @ table.theory.scale.values
        if explained_means is None
        else explained_means
    )


def _compute_distributions(batch: CaseBatch) -> PredictionDetails:
    theory, case_count, appraisal_count = batch.theory, len(batch.cases), batch.appraisals.shape[1]
    probabilities = np.empty((case_count, *theory.scale.shape))
    has_cues = any(case.evidence for case in batch.cases)
    prior_marginals = np.empty_like(probabilities) if has_cues else probabilities
    appraisals = np.empty((case_count, appraisal_count))
    departures = np.empty((case_count, appraisal_count))
    drivers = np.full((case_count, len(theory.scale.emotions), appraisal_count), np.nan)
    cue_shifts: dict[int, Floats] = {}
    reasons, contextual_marginals = {}, {}
    for table in batch.iter_tables():
        prior_marginals[table.case_indices] = table.marginals
        if table.has_cues:
            weights = table.compute_posterior(table.log_likelihood).sum(axis=1)
            probabilities[table.case_indices] = posterior_marginals = theory.rule.predict_emotions(
                table
            )
            contextual_marginals.update(compute_contextual_marginals(table, posterior_marginals))
            # The drivers account for the posterior over worlds. The remainder is due to the cues.
            shift = posterior_marginals @ theory.scale.values - table.segments.average(
                _compute_explained_means(table), weights
            )
            cue_shifts.update(zip(table.case_indices.tolist(), shift, strict=True))
        else:
            weights = table.prior
            probabilities[table.case_indices] = table.marginals
        appraisals[table.case_indices] = _average_preserving_constants(
            table.segments, batch.appraisals[table.world_indices], weights
        )
        departures[table.case_indices] = table.segments.average(
            batch.departures[table.world_indices], weights
        )
        reasons.update(batch.build_reasons(table, weights))
        if (world_drivers := table.feelings.drivers()) is not None:
            drivers[table.case_indices] = table.segments.average(world_drivers, weights)
    sources = SourceComparator(theory, prior_marginals, batch.cases, contextual_marginals)
    return PredictionDetails(
        probabilities, sources, appraisals, departures, drivers, cue_shifts, reasons
    )
