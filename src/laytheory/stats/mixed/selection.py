"""Backward selection of a mixed model's fixed terms."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from laytheory.stats.mixed.effects import RandomEffects
from laytheory.stats.mixed.model import MixedModel
from laytheory.stats.mixed.reml import MixedFit, require_convergence
from laytheory.utils.arrays import Floats


def select_backward[T: Sequence[Hashable]](
    x: Floats,
    y: Floats,
    effects: Sequence[RandomEffects],
    terms: Mapping[T, Sequence[int]],
    alpha: float = 0.05,
) -> list[T]:
    """Drop the least significant term until all have p <= `alpha`, and return the rest.

    Args:
        y: One response, of shape `[row]`.
        terms: The columns of `x` for each term, keyed by the term's variables. The intercept has no
            variables and is never dropped. Nor is a term that a remaining interaction contains.
    """
    selected = list(terms)
    while len(selected) > 1:
        columns = [column for term in selected for column in terms[term]]
        inference = require_convergence(
            MixedFit(MixedModel(x[:, columns], y[:, None], effects))
        ).satterthwaite_inferences[0]
        identity = np.eye(x.shape[1])[:, columns]
        p_values = {
            term: inference.compute_joint_test(identity[list(terms[term])]).p
            for term in selected
            if term and not any(set(term) < set(other) for other in selected)
        }
        least_significant = max(p_values, key=p_values.__getitem__)
        if p_values[least_significant] <= alpha:
            break
        selected.remove(least_significant)
    return selected
