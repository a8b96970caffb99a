"""Prediction of the outcome of each option of a plan. An option intervenes, and is no evidence."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case, Situation
from laytheory.core.inference.plan_posterior import PlanPosterior, has_outcome_evidence
from laytheory.core.joint_table import JointTable
from laytheory.core.objectives import PlanObjective
from laytheory.core.theory import Theory, get_outcome_names, get_planner
from laytheory.core.unknowns import (
    Alternative,
    apply_changes,
    apply_changes_to_alternatives,
    estimate_expanded_size,
    expand_alternatives,
    has_no_alternatives,
)
from laytheory.utils.arrays import Floats, Ints, Segments, normalize
from laytheory.utils.errors import ErrorPath, map_error_path, prefix_error_path

# Options are expanded in chunks, so that memory does not grow with options times values.
_MAX_VALUES_PER_BATCH = 400_000


class OptionOutcomes(NamedTuple):
    """The predictions for the concatenated options of all the cases, each indexed by option.

    Attributes:
        situations: The situation with the option's changes applied.
        emotion_means: The emotions' means, of shape `[option, emotion]`.
        appraisals: The mean of each appraisal, of shape `[option]`, by name.
        condition_probabilities: The probability that all the conditions hold, of shape `[option]`.
        notes: The theory's notes on the option.
    """

    situations: list[Situation]
    emotion_means: Floats
    appraisals: dict[str, Floats]
    condition_probabilities: Floats
    notes: list[list[str]]


class OptionEvaluator:
    """An evaluator that applies each option to its case's situation and predicts the emotions.

    Args:
        theory: The theory that predicts the emotions.
        cases: The cases, before any option.
        objectives: Each case's objective, which lists its options.
        posteriors: The result of `infer_plan_posteriors`.
        allowed_levels: For each case, the mask `[emotion, level]` of its conditions, or None.
    """

    def __init__(
        self,
        theory: Theory,
        cases: Sequence[Case],
        objectives: Sequence[PlanObjective],
        posteriors: dict[int, PlanPosterior],
        allowed_levels: Sequence[Floats | None],
    ) -> None:
        self._theory = theory
        self._cases = cases
        self._posteriors = posteriors
        self._allowed_levels = allowed_levels
        self._case_of_option: Ints = Segments(
            np.array([len(objective.options) for objective in objectives])
        ).segment_ids
        self._changes = [option.changes for objective in objectives for option in objective.options]
        self._situations = [
            apply_changes(cases[case_index].situation, changes, get_planner(theory).merges)
            for case_index, changes in zip(
                self._case_of_option.tolist(), self._changes, strict=True
            )
        ]

    def evaluate_options(self) -> OptionOutcomes:
        """Predict the outcomes of all the options, one chunk at a time."""
        option_count = len(self._situations)
        emotion_means = np.empty((option_count, len(self._theory.scale.emotions)))
        outcomes = OptionOutcomes(self._situations, emotion_means, {}, np.ones(option_count), [])
        for option_indices in self._split_into_chunks():
            with map_error_path(partial(self._to_case_error_path, option_indices)):
                fixed_alternatives = dict(self._iter_fixed_alternatives(option_indices))
                changed_cases = [
                    Case(self._situations[option_index]) for option_index in option_indices.tolist()
                ]
                batch = CaseBatch(self._theory, changed_cases, fixed_alternatives)
                means, condition_probabilities = self._predict_options(batch, option_indices)
            outcomes.emotion_means[option_indices] = means
            outcomes.condition_probabilities[option_indices] = condition_probabilities
            chunk_columns = batch.average_over_worlds(batch.appraisals).T
            for name, values in zip(batch.possibilities.appraisals, chunk_columns, strict=True):
                column = outcomes.appraisals.setdefault(name, np.zeros(option_count))
                column[option_indices] = values
            outcomes.notes.extend(map(batch.notes, range(len(option_indices))))
        return outcomes

    def _split_into_chunks(self) -> list[Ints]:
        case_sizes = np.array([estimate_expanded_size(case.situation) for case in self._cases])
        sizes = case_sizes[self._case_of_option] + np.fromiter(
            map(estimate_expanded_size, self._changes), float
        )
        chunk_ids = sizes.cumsum() // _MAX_VALUES_PER_BATCH
        return np.split(np.arange(len(chunk_ids)), np.flatnonzero(np.diff(chunk_ids)) + 1)

    def _iter_fixed_alternatives(
        self, option_indices: Ints
    ) -> Iterator[tuple[int, list[Alternative]]]:
        """Yield the index in the chunk and the alternatives of each option with fixed weights."""
        for chunk_index, option_index in enumerate(option_indices.tolist()):
            case_index = self._case_of_option.item(option_index)
            changes = self._changes[option_index]
            if has_no_alternatives(self._cases[case_index].situation) and has_no_alternatives(
                changes
            ):
                continue
            with prefix_error_path(chunk_index, "situation"):
                originals = self._get_alternatives_before_option(case_index, changes)
                if originals is not None:
                    changed = apply_changes_to_alternatives(originals, changes, self._theory)
                    yield chunk_index, changed

    def _get_alternatives_before_option(
        self, case_index: int, changes: Situation
    ) -> list[Alternative] | None:
        """Return a case's alternatives with the weights that they keep under the option `changes`.

        Return None if the option only completes the situation. The weights are then not fixed,
        since the situation's outcomes are still to be used as evidence.
        """
        if plan_posterior := self._posteriors.get(case_index):
            return plan_posterior.alternatives
        situation = self._cases[case_index].situation
        sets_outcome = changes.keys() & get_outcome_names(self._theory)
        if sets_outcome or not has_outcome_evidence(self._theory, situation):
            return expand_alternatives(situation, self._theory.inferable)
        return None

    def _predict_options(self, batch: CaseBatch, option_indices: Ints) -> tuple[Floats, Floats]:
        """Return the means `[option, emotion]` and the conditions' probabilities `[option]`."""
        scale, case_of_option = self._theory.scale, self._case_of_option[option_indices]
        means = np.empty((len(option_indices), len(scale.emotions)))
        condition_probabilities = np.ones(len(option_indices))
        case_indices = np.unique(case_of_option).tolist()
        has_conditions = any(self._allowed_levels[index] is not None for index in case_indices)
        has_cues = any(self._cases[index].evidence for index in case_indices)
        if batch.possibilities.means is not None and not (has_conditions or has_cues):
            return batch.average_over_worlds(batch.possibilities.means), condition_probabilities
        for table in batch.iter_tables(needs_rows=has_conditions or has_cues):
            marginals = table.marginals
            if has_conditions or has_cues:
                traits = self._compute_trait_posterior(batch, table, case_of_option)
            if has_cues:
                marginals = table.segments.average(
                    table.feelings.mix(traits[:, :, None]), table.prior
                )
            if has_conditions:
                case_levels = [
                    self._allowed_levels[index]
                    for index in case_of_option[table.case_indices].tolist()
                ]
                allowed_levels = [
                    np.ones(scale.shape) if levels is None else levels for levels in case_levels
                ]
                condition_probabilities[table.case_indices] = table.compute_condition_probability(
                    np.array(allowed_levels), traits
                )
            means[table.case_indices] = marginals @ scale.values
        return means, condition_probabilities

    def _compute_trait_posterior(
        self, batch: CaseBatch, table: JointTable, case_of_option: Ints
    ) -> Floats:
        """Return P(trait | world, cues), of shape `[world, trait]`."""
        factors = np.ones((len(table.world_indices), table.feelings.traits.shape[1]))
        origin_indices = batch.origin_indices[batch.possibilities.situation[table.world_indices]]
        for table_index, case_index in enumerate(case_of_option[table.case_indices].tolist()):
            plan_posterior = self._posteriors.get(case_index)
            if plan_posterior and plan_posterior.trait_factors is not None:
                world_slice = table.segments.get_slice(table_index)
                factors[world_slice] = plan_posterior.trait_factors[origin_indices[world_slice]]
        return normalize(table.feelings.traits * factors)

    def _to_case_error_path(self, option_indices: Ints, error_path: ErrorPath) -> ErrorPath:
        """Convert the path of an error in an option to a path in its case's plan or situation."""
        chunk_index, _, *variable_path = error_path
        option_index = option_indices.item(int(chunk_index))
        is_changed = variable_path and variable_path[0] in self._changes[option_index]
        section_path = ("plan", "options") if is_changed else ("situation",)
        return (self._case_of_option.item(option_index), *section_path, *variable_path)
