"""Parsing the priors that users specify, and scaling the default priors to the data."""

import re
from collections.abc import Mapping

import numpy as np

from laytheory.fitting.response_groups import ResponseGroup
from laytheory.formulas.design import INTERCEPT
from laytheory.stats.mixed.bayes import RegressionPriors, SdPrior
from laytheory.utils.arrays import Floats
from laytheory.utils.errors import InputError, format_unknown_name, format_value, prefix_error_path
from laytheory.utils.number_parsing import parse_number

RESIDUAL_KEY, SLOPES_KEY = "sigma", "slopes"
_DEFAULT_PRIOR_SCALE = 2.5  # The unit is sds of the response per sd of a predictor.
_CALL_PATTERN = re.compile(r"\s*([a-z_-]+)\s*\((.*)\)\s*", re.IGNORECASE)


def build_priors(
    response_group: ResponseGroup, prior_specs: Mapping[str, str]
) -> list[RegressionPriors]:
    """Return the priors of each response, using defaults for the keys not in `prior_specs`."""
    names = response_group.frame.design.names
    groupings = [block.term.name for block in response_group.frame.random_blocks]
    valid_keys = [*names, SLOPES_KEY, RESIDUAL_KEY, *groupings]
    for key in prior_specs:
        if key not in valid_keys:
            raise InputError(format_unknown_name("name", key, valid_keys), "prior", option="priors")
    normal_priors = {
        key: _parse_normal_prior(key, text)
        for key, text in prior_specs.items()
        if key in (*names, SLOPES_KEY)
    }
    sd_priors = {
        key: _parse_sd_prior(key, text)
        for key, text in prior_specs.items()
        if key in (RESIDUAL_KEY, *groupings)
    }

    def build_response_priors(y: Floats) -> RegressionPriors:
        # Without an intercept, the coefficients must account for the response's mean too.
        response_scale = y.std() if INTERCEPT in names else np.sqrt((y**2).mean())
        predictor_sds = response_group.x.std(axis=0)
        mean = np.zeros(len(names))
        sd = _DEFAULT_PRIOR_SCALE * response_scale / np.where(predictor_sds > 0, predictor_sds, 1)
        for index, name in enumerate(names):
            if specified := normal_priors.get(name) or (
                name != INTERCEPT and normal_priors.get(SLOPES_KEY)
            ):
                mean[index], sd[index] = specified
        root = np.diag(sd)
        if INTERCEPT in names and INTERCEPT not in normal_priors:
            # The default intercept prior applies at the predictors' means, not at zero.
            center = response_group.x.mean(axis=0)[1:]
            mean[0], root[0, 1:] = y.mean() - center @ mean[1:], -center * sd[1:]
        default = SdPrior(rate=float(1 / y.std()))
        group_priors = [sd_priors.get(name, default) for name in groupings]
        return RegressionPriors(mean, root, sd_priors.get(RESIDUAL_KEY) or default, group_priors)

    return [build_response_priors(y) for y in response_group.y.T]


def _parse_normal_prior(key: str, text: str) -> tuple[float, float]:
    with prefix_error_path("prior", key):
        match _parse_distribution_call(text):
            case "normal", [mean, sd] if sd > 0:
                return mean, sd
        raise InputError(
            f"{format_value(text)} is not like normal(0, 10), with a mean and a positive sd.",
            option="priors",
        )


def _parse_sd_prior(key: str, text: str) -> SdPrior | None:
    """Parse the prior on an sd, or return None if `text` ties it to the residual sd."""
    if key != RESIDUAL_KEY and str(text).strip() == RESIDUAL_KEY:
        return None
    with prefix_error_path("prior", key):
        match _parse_distribution_call(text):
            case "exponential", [rate] if rate > 0:
                return SdPrior(rate=rate)
            case "halfnormal", [width] if width > 0:
                return SdPrior(width=width)
            case "uniform", [low, high] if 0 <= low < high:
                return SdPrior(low=low, high=high)
        raise InputError(
            f"{format_value(text)} is not like exponential(1), halfnormal(2) or uniform(0, 10).",
            option="priors",
        )


def _parse_distribution_call(text: str) -> tuple[str, list[float]]:
    """Return the name and arguments in `text`, such as `normal(0, 1)`, or `("", [])`."""
    try:
        if match := _CALL_PATTERN.fullmatch(str(text)):
            name = re.sub("[_-]", "", match[1].lower())
            return name, list(map(parse_number, match[2].split(",")))
    except ValueError:
        pass
    return "", []
