"""The variance components of a fit, and the diagnostics for singular fits."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from laytheory.fitting.estimates import ResponseFit, to_estimate_records
from laytheory.fitting.families.priors import RESIDUAL_KEY
from laytheory.fitting.response_groups import ResponseGroup
from laytheory.formulas.design import INTERCEPT
from laytheory.formulas.model_frame import RandomEffectsBlock
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import format_list

_SINGULAR_SD_RATIO = 1e-3  # A random-effect sd below this fraction of the residual sd is set to 0.


class VarianceComponents(NamedTuple):
    """Each random term's covariance matrix, whether the data identify them, and any notes."""

    covariances: list[Floats]
    are_identified: bool
    notes: list[str]


def check_variance_components(
    response_group: ResponseGroup, covariances: Sequence[Floats], residual_sd: float, is_flat: bool
) -> VarianceComponents:
    """Set negligible variances to exactly 0, and add a note for a singular or flat fit."""
    min_variance, cleaned, causes = (_SINGULAR_SD_RATIO * residual_sd) ** 2, [], []
    random_terms = zip(
        response_group.frame.random_blocks, response_group.effects, covariances, strict=True
    )
    for block, effects, covariance in random_terms:
        moments = effects.z.T @ effects.z / len(effects.z)
        if effects.width == 1 and covariance.item() * moments.item() >= min_variance:
            cleaned.append(covariance)
            continue
        is_nonzero = covariance.diagonal() * moments.diagonal() >= min_variance
        cleaned.append(covariance * np.outer(is_nonzero, is_nonzero))
        names = np.array(block.design.names)
        causes += [f"{_format_sd_name(name, block)} is at 0" for name in names[~is_nonzero]]
        submatrix = np.ix_(is_nonzero, is_nonzero)
        if is_nonzero.sum() < 2:
            continue
        eigenvalues = np.linalg.eigvals(covariance[submatrix] @ moments[submatrix])
        if eigenvalues.real.min() < min_variance:
            dependence = "perfectly correlated" if is_nonzero.sum() == 2 else "linearly dependent"
            effect_names = format_list(names[is_nonzero])
            causes.append(f"the effects over {block.term.name} ({effect_names}) are {dependence}")
    if causes:
        note = (
            f"the fit is singular: {', and '.join(causes)}. The coefficients hold as they are, but "
            "the data do not support every random effect, so consider a simpler random term."
        )
        return VarianceComponents(cleaned, True, [note])
    if is_flat:
        note = (
            "the data cannot tell the random effects' variances apart, so those are not shown. The "
            "coefficients hold as they are. Simplify the random terms."
        )
        return VarianceComponents(cleaned, False, [note])
    return VarianceComponents(cleaned, True, [])


def list_variance_components(
    fit: ResponseFit, random_blocks: Sequence[RandomEffectsBlock]
) -> list[dict[str, Any]]:
    """Return records of the sds and correlations. An effect with sd 0 has no correlations."""
    if fit.sds:
        names = [RESIDUAL_KEY, *(_format_sd_name(INTERCEPT, block) for block in random_blocks)]
        return [
            {"term": name, **row}
            for name, row in zip(names, to_estimate_records(fit.sds), strict=True)
        ]
    if not fit.has_identified_variances:
        return []
    components = {} if fit.residual_sd is None else {RESIDUAL_KEY: fit.residual_sd}
    for block, covariance in zip(random_blocks, fit.covariances, strict=True):
        names, sd = block.design.names, np.sqrt(covariance.diagonal())
        components |= {
            _format_sd_name(name, block): effect_sd
            for name, effect_sd in zip(names, sd, strict=True)
        }
        for i, j in combinations(np.flatnonzero(sd), 2):
            correlation = np.clip(covariance[i, j] / (sd[i] * sd[j]), -1, 1)
            components[f"cor({names[i]}, {names[j]} | {block.term.name})"] = correlation
    return [{"term": name, "estimate": float(value)} for name, value in components.items()]


def _format_sd_name(effect: str, block: RandomEffectsBlock) -> str:
    return f"sd({block.term.name})" if effect == INTERCEPT else f"sd({effect} | {block.term.name})"
