"""The prediction from each cue alone, and the bounds that these put on the combination."""

import numpy as np

from laytheory.core.evidence import CueBatch, Evidence
from laytheory.core.joint_table import JointTable
from laytheory.utils.arrays import Bools, Floats, Ints, divide_or_zero

# The limit is a quarter of the scale, less a margin so that rounding never takes a mean past it.
_MAX_OVERSHOOT = 0.25 - 1e-6


def compute_standalone_marginals(table: JointTable) -> Floats:
    """Return the emotions given each cue and nothing else, of shape `[cue, emotion, level]`."""
    theory = table.theory
    return np.array([cue.alone(theory.scale, theory.base_rates) for cue in table.cues.evidence])


def compute_contextual_marginals(
    table: JointTable, combined: Floats
) -> dict[tuple[int, Evidence], Floats]:
    """Return the emotions given the situation and one cue, for each cue that `needs_situation`.

    Args:
        table: The rows of some cases, each of which has a cue.
        combined: The marginals given all the cues, of shape `[case, emotion, level]`. They are the
            result if every case has a single cue.

    Returns:
        Marginals of shape `[emotion, level]`, by the case's index in the batch and the cue.
    """
    cues, needs_situation = table.cues, _find_contextual_cues(table)
    if not needs_situation.any():
        return {}
    source_marginals = (
        combined if (cues.segments.sizes == 1).all() else _compute_source_marginals(table)
    )
    case_indices = table.case_indices[cues.segments.segment_ids].tolist()
    return {
        (case_indices[cue_index], cues.evidence[cue_index]): source_marginals[cue_index]
        for cue_index in np.flatnonzero(needs_situation).tolist()
    }


def clamp_to_source_range(combined: Floats, fallback: Floats, table: JointTable) -> Floats:
    """Return `combined`, with every mean within a quarter of the scale of its sources' range.

    Cues from one person are not independent, so a product of many would reach an extreme that none
    of them suggests. The smallest fraction of `fallback` that removes the excess is mixed in.

    Args:
        combined: The marginals given all the cues, of shape `[case, emotion, level]`.
        fallback: The marginals to shrink toward, of the same shape.
        table: The rows of the cases, with their cues.
    """
    cues, scale = table.cues, table.theory.scale
    is_own_source = _find_contextual_cues(table) | ~cues.is_informative
    if (cues.segments.sizes == 1).all() and is_own_source.all():
        return combined
    situation_means = table.marginals @ scale.positions  # [case, emotion]
    cue_means = _compute_source_marginals(table) @ scale.positions
    cue_means = np.where(
        cues.is_informative[:, None], cue_means, situation_means[cues.segments.segment_ids]
    )
    lower_bound = np.minimum(cues.segments.min(cue_means), situation_means) - _MAX_OVERSHOOT
    upper_bound = np.maximum(cues.segments.max(cue_means), situation_means) + _MAX_OVERSHOOT

    def shrink_toward_anchor(marginals: Floats, anchor: Floats) -> Floats:
        means = marginals @ scale.positions
        shrinkage = divide_or_zero(
            means - np.clip(means, lower_bound, upper_bound), means - anchor @ scale.positions
        )
        if scale.exclusive:  # The categories share one fraction, so that they still sum to 1.
            shrinkage = shrinkage.max(axis=1, keepdims=True)
        return marginals + np.clip(shrinkage, 0, 1)[:, :, None] * (anchor - marginals)

    return shrink_toward_anchor(combined, shrink_toward_anchor(fallback, table.marginals))


def average_source_marginals(table: JointTable) -> Floats:
    """Average the marginals of each case's informative cues, to shape `[case, emotion, level]`.

    A case without an informative cue gets the situation's marginals.
    """
    cues = table.cues
    shifts = (
        _compute_source_marginals(table) - table.marginals[cues.segments.segment_ids]
    ) * cues.is_informative[:, None, None]
    informative_count = np.maximum(cues.segments.sum(cues.is_informative * 1.0), 1)
    return table.marginals + cues.segments.sum(shifts) / informative_count[:, None, None]


def _find_contextual_cues(table: JointTable) -> Bools:
    return np.array([cue.needs_situation(table.theory.scale) for cue in table.cues.evidence])


def _compute_source_marginals(table: JointTable) -> Floats:
    """Return each cue's marginals as a prediction lists them, of shape `[cue, emotion, level]`.

    A cue that `needs_situation` is combined with the situation, and any other with the base rates.
    """
    cues, scale, case_of_cue = table.cues, table.theory.scale, table.cues.segments.segment_ids
    source_marginals = compute_standalone_marginals(table)
    is_contextual = _find_contextual_cues(table)
    if scale.exclusive:
        updated = scale.update(table.marginals[case_of_cue], cues.power * cues.log_ratio)
        source_marginals[is_contextual] = updated[is_contextual]
        return source_marginals
    # A rule conditions each case on all its cues, so each pass takes one cue from each case.
    pending_cues = np.flatnonzero(is_contextual)
    while len(pending_cues):
        _, first_indices = np.unique(case_of_cue[pending_cues], return_index=True)
        selected_cues = pending_cues[first_indices]
        source_marginals[selected_cues] = _predict_from_single_cues(table, selected_cues)
        pending_cues = np.delete(pending_cues, first_indices)
    return source_marginals


def _predict_from_single_cues(table: JointTable, cue_indices: Ints) -> Floats:
    """Return the marginals `[cue, emotion, level]` given each cue, all from different cases."""
    case_indices = table.cues.segments.segment_ids[cue_indices]
    evidence_by_case = [[Evidence.silent("", table.theory.scale)]] * len(table.case_indices)
    for case_index, cue_index in zip(case_indices.tolist(), cue_indices.tolist(), strict=True):
        evidence_by_case[case_index] = [table.cues.evidence[cue_index]]
    single_cue_table = table.replace_cues(CueBatch(evidence_by_case))
    return table.theory.rule.predict_emotions(single_cue_table)[case_indices]
