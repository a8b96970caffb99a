"""Inference of causes, by reweighting the rows of the joint table with the cues."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from laytheory.core.appraisals import get_glossary
from laytheory.core.batch import CaseBatch
from laytheory.core.cases import Case
from laytheory.core.evidence import CueBatch, Evidence
from laytheory.core.joint_table import JointTable
from laytheory.core.marginals import Marginals, marginalize_unlisted
from laytheory.core.notes import create_no_effect_note
from laytheory.core.results.explanation import Candidate, Explanation, MotiveEstimate
from laytheory.core.results.sources import SourceComparator
from laytheory.core.theory import Judge, Theory
from laytheory.utils.arrays import Floats, Ints, Segments, divide_or_zero, log

BAYESIAN_JUDGE = Judge()
_ROUNDING_TOLERANCE = 1e-12


def explain_cases(
    theory: Theory, cases: Sequence[Case], judge: Judge = BAYESIAN_JUDGE
) -> list[Explanation]:
    """Infer each case's unknown variables from its cues, as `judge` would."""
    batch = CaseBatch(theory, cases)
    tables = batch.iter_tables(needs_rows=batch.possibilities.minds is not None)
    explanations = dict(pair for table in tables for pair in _explain_table(batch, table, judge))
    return [explanations[index] for index in range(len(cases))]


def compute_judged_posterior(
    judge: Judge, prior: Floats, log_likelihood: Floats, case_segments: Segments
) -> Floats:
    """Return the judge's posterior, of shape `[candidate]`. An impossible candidate stays at 0."""
    is_possible = (prior > 0) & np.isfinite(log_likelihood)
    log_weights = np.full(len(prior), -np.inf)
    log_weights[is_possible] = (
        judge.prior_power * np.log(prior[is_possible])
        + judge.likelihood_power * log_likelihood[is_possible]
    )
    uniform = case_segments.normalize(is_possible.astype(float))
    return (1 - judge.lapse) * case_segments.softmax(log_weights) + judge.lapse * uniform


class _CandidateGroups:
    """A table's worlds, grouped by their values of the unknown variables."""

    def __init__(self, batch: CaseBatch, table: JointTable) -> None:
        self.values: list[dict[str, Any]] = []
        index_by_key: dict[tuple[int, str], int] = {}
        candidate_of_world = []
        for case_index, world_index in zip(
            table.segments.segment_ids.tolist(), table.world_indices.tolist(), strict=True
        ):
            values = batch.get_unknown_values(world_index)
            key = case_index, repr(sorted(values.items()))
            candidate_of_world.append(index_by_key.setdefault(key, len(index_by_key)))
            if len(index_by_key) > len(self.values):
                self.values.append(values)
        self.case_segments = Segments(np.bincount([case_index for case_index, _ in index_by_key]))
        self._world_order = np.argsort(candidate_of_world, kind="stable")
        self._world_segments = Segments(np.bincount(candidate_of_world))
        self.prior = self._world_segments.sum(table.prior[self._world_order])
        self.initial_prior = self._world_segments.sum(
            batch.initial_prior[table.world_indices][self._world_order]
        )
        self._conditional_prior = divide_or_zero(table.prior, self.prior[candidate_of_world])

    def compute_posterior(self, table: JointTable, judge: Judge) -> Floats:
        """Return the judge's posterior given the cues of `table`, of shape `[candidate]`."""
        log_weights = log(self._conditional_prior) + table.compute_world_log_likelihood()
        posterior = compute_judged_posterior(
            judge,
            self.prior,
            self._world_segments.logsumexp(log_weights[self._world_order]),
            self.case_segments,
        )
        table.require_nonzero_mass(self.case_segments.sum(posterior))
        return posterior

    def compute_world_posterior(self, table: JointTable, candidate_posterior: Floats) -> Floats:
        """Divide each candidate's posterior among its worlds by Bayes' rule, to shape `[world]`."""
        log_weights = log(self._conditional_prior) + table.compute_world_log_likelihood()
        log_weights = log_weights[self._world_order]
        world_posterior = np.empty(len(log_weights))
        world_posterior[self._world_order] = (
            self._world_segments.softmax(log_weights)
            * candidate_posterior[self._world_segments.segment_ids]
        )
        return world_posterior


def _infer_motives(batch: CaseBatch, table: JointTable) -> list[dict[str, MotiveEstimate]]:
    """Return each case's mean beliefs and desires: a priori, given the actions, and given cues."""
    get_mind_traits = batch.possibilities.minds
    if get_mind_traits is None:
        return [{} for _ in table.case_indices]
    minds = [get_mind_traits(world) for world in table.world_indices.tolist()]
    values = np.array([list(mind.values.values()) for mind in minds])  # [world, name, trait]
    row_weights = [
        batch.initial_prior[table.world_indices, None] * [mind.prior for mind in minds],
        table.prior[:, None] * table.feelings.traits,
        table.compute_posterior(table.log_likelihood),
    ]
    means = table.segments.sum(values @ np.stack(row_weights, axis=2)).tolist()
    return [
        dict(zip(minds[0].values, map(MotiveEstimate._make, case_means), strict=True))
        for case_means in means
    ]


def _compute_unlisted_marginals(
    batch: CaseBatch, table: JointTable, posterior: Floats
) -> list[Marginals]:
    """Return each case's marginals of the unlisted variables, given `posterior[world]`."""
    marginals = []
    for world_slice in map(table.segments.get_slice, range(len(table.case_indices))):
        world_indices = table.world_indices[world_slice]
        marginals.append(
            marginalize_unlisted(
                batch.get_unlisted_variables(world_indices),
                batch.initial_prior[world_indices],
                posterior[world_slice],
            )
        )
    return marginals


def _build_joint_candidates(
    batch: CaseBatch, world_indices: Ints, posterior: Floats
) -> list[Candidate]:
    """Group one case's worlds by their varying `particulars`, in descending order of posterior."""
    get_particulars = batch.possibilities.particulars
    assert get_particulars
    all_particulars = [get_particulars(world) for world in world_indices.tolist()]
    valid_particulars = [particulars for particulars in all_particulars if particulars is not None]
    names = dict.fromkeys(name for particulars in valid_particulars for name in particulars)
    varying_names = [
        name
        for name in names
        if len({particulars.get(name) for particulars in valid_particulars}) > 1
    ]
    if not varying_names:
        return []
    merged: dict[str, Candidate] = {}
    for world, particulars, probability in zip(
        world_indices.tolist(), all_particulars, posterior.tolist(), strict=True
    ):
        values = {name: (particulars or {}).get(name) for name in varying_names}
        values = values | batch.get_unknown_values(world)
        accumulated = merged.get(key := repr(values), Candidate(values, 0.0, 0.0, []))
        prior = accumulated.prior + batch.initial_prior.item(world)
        merged[key] = accumulated._replace(
            prior=prior, posterior=accumulated.posterior + probability
        )
    return sorted(merged.values(), key=lambda candidate: -candidate.posterior)


def _compute_single_cue_posteriors(
    candidates: _CandidateGroups,
    table: JointTable,
    judge: Judge,
    evidence_by_case: Sequence[Sequence[Evidence]],
) -> list[Floats]:
    """Return the posterior `[candidate]` given only each case's first cue, second cue and so on.

    A case with fewer cues than another repeats its last cue, and the caller discards the surplus.
    """
    posteriors = []
    for cue_index in range(max(map(len, evidence_by_case))):
        single_cues = CueBatch([cues[: cue_index + 1][-1:] for cues in evidence_by_case])
        posteriors.append(candidates.compute_posterior(table.replace_cues(single_cues), judge))
    return posteriors


def _explain_table(
    batch: CaseBatch, table: JointTable, judge: Judge
) -> Iterator[tuple[int, Explanation]]:
    """Yield the batch index and the explanation of each case in `table`."""
    candidates = _CandidateGroups(batch, table)
    evidence = [batch.cases[case_index].evidence for case_index in table.case_indices.tolist()]
    posterior = candidates.compute_posterior(table, judge)
    cue_posteriors = [posterior]
    if max(map(len, evidence)) > 1:
        cue_posteriors = _compute_single_cue_posteriors(candidates, table, judge, evidence)

    minds, reasons = _infer_motives(batch, table), {}
    if batch.possibilities.story:
        reasons = batch.build_reasons(
            table, table.compute_posterior(table.log_likelihood).sum(axis=1)
        )
    unlisted: list[Marginals] = [{} for _ in table.case_indices]
    if batch.possibilities.unlisted:
        unlisted = _compute_unlisted_marginals(
            batch, table, candidates.compute_world_posterior(table, posterior)
        )
    particulars, account = batch.possibilities.particulars, batch.possibilities.account
    world_posterior = (
        candidates.compute_world_posterior(table, posterior)
        if particulars or account
        else table.prior
    )
    sources = SourceComparator(
        batch.theory, table.marginals, [batch.cases[index] for index in table.case_indices.tolist()]
    )
    prior_change = np.abs(candidates.prior - candidates.initial_prior)
    is_updated = (candidates.case_segments.max(prior_change) > _ROUNDING_TOLERANCE) | (
        batch.possibilities.update is not None
    )
    glossary = get_glossary(batch.theory)
    columns = (
        candidates.initial_prior.tolist(),
        posterior.tolist(),
        np.transpose(cue_posteriors).tolist(),
    )
    rows = list(zip(candidates.values, *columns, strict=True))
    for table_index, (case_index, cues) in enumerate(
        zip(table.case_indices.tolist(), evidence, strict=True)
    ):
        case_candidates = [
            Candidate(values, prior, probability, by_cue[: len(cues)])
            for values, prior, probability, by_cue in rows[
                candidates.case_segments.get_slice(table_index)
            ]
        ]
        notes = batch.notes(case_index)
        if judge != BAYESIAN_JUDGE and len(case_candidates) == 1:
            notes.append(create_no_effect_note("judge", "there is only one explanation"))
        if not (case_candidates[0].values or minds[table_index] or unlisted[table_index]):
            notes.append("Nothing is unknown. Leave a variable out, or give it one_of.")
        elif not (cues or minds[table_index] or is_updated[table_index]):
            notes.append("There are no cues to learn from.")
        world_slice, joint, rationale = table.segments.get_slice(table_index), [], []
        if particulars:
            joint = _build_joint_candidates(
                batch, table.world_indices[world_slice], world_posterior[world_slice]
            )
        if account:
            labels = [cue.label for cue in cues]
            rationale = account(
                table.world_indices[world_slice],
                table.prior[world_slice],
                world_posterior[world_slice],
                labels,
            )
        explanation = Explanation(
            explanations=case_candidates,
            mind=minds[table_index],
            reasons=reasons.get(case_index, []),
            notes=notes,
            glossary=glossary,
            joint=joint,
            why=rationale,
            _unlisted=unlisted[table_index],
            _compare_sources=partial(sources, table_index),
        )
        yield case_index, explanation
