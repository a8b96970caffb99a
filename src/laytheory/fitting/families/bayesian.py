"""Gaussian models with priors, integrated exactly."""

from collections.abc import Iterator, Mapping

import numpy as np

from laytheory.fitting.estimates import ResponseFit
from laytheory.fitting.families.priors import build_priors
from laytheory.fitting.response_groups import ResponseGroup
from laytheory.formulas.design import INTERCEPT
from laytheory.stats.mixed.bayes import integrate_posteriors
from laytheory.stats.mixed.model import MixedModel
from laytheory.utils.errors import InputError
from laytheory.utils.options import format_option

MAX_SECONDARY_GROUPS = 500


def fit_bayes(
    response_group: ResponseGroup, level: float, priors: Mapping[str, str]
) -> Iterator[ResponseFit]:
    """Yield the posterior of each response, with credible intervals of mass `level`."""
    random_blocks = response_group.frame.random_blocks
    group_counts = sorted(effects.group_count for effects in response_group.effects)
    if (
        len(random_blocks) > 2
        or any(block.design.names != [INTERCEPT] for block in random_blocks)
        or sum(group_counts[:-1]) > MAX_SECONDARY_GROUPS
    ):
        raise InputError(
            "exact Bayes takes up to two random intercepts, the smaller of at most "
            f"{MAX_SECONDARY_GROUPS} groups, and no random slopes. "
            f"Use {format_option('method', 'reml')}.",
            option="method",
        )
    model = MixedModel(response_group.x, response_group.y, response_group.effects)
    posteriors = integrate_posteriors(model, build_priors(response_group, priors))
    names = response_group.frame.design.names
    identity = np.eye(len(names))
    coefficients = [posterior.estimate_combinations(identity, level) for posterior in posteriors]
    sd_estimates = [posterior.estimate_sds(level) for posterior in posteriors]
    means = np.array([summary.estimate for summary in coefficients])
    sds = np.array([summary.estimate for summary in sd_estimates])  # [response, 1 + grouping]
    modes = model.compute_modes(
        model.variances.compute_points_from_sds(sds[:, 1:] / sds[:, :1]), means
    )
    for index, posterior in enumerate(posteriors):
        yield ResponseFit(
            rating_count=len(response_group.y),
            terms=names,
            coefficients=coefficients[index],
            inference=posterior,
            column_transform=identity,
            slopes=means[index],
            covariances=list(sds[index, 1:, None, None] ** 2),
            modes=response_group.expand_modes([mode[index] for mode in modes]),
            residual_sd=float(sds[index, 0]),
            posterior=posterior,
            sds=sd_estimates[index],
        )
