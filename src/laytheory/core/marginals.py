"""The marginal distribution of each unknown variable, with the others summed out."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from laytheory.core.theory import UnlistedVariable
from laytheory.utils.arrays import Floats


class Marginal(NamedTuple):
    """The probability of one value of a variable, before the evidence and after it."""

    value: Any
    prior: float
    posterior: float


type Marginals = dict[str, list[Marginal]]


class VariableMeans(NamedTuple):
    """The mean of a numeric variable, before the evidence and after it."""

    prior: float
    posterior: float

    @property
    def change(self) -> float:
        return self.posterior - self.prior


def compute_variable_means(marginals: Marginals) -> dict[str, VariableMeans]:
    """Return the means of the variables whose values are all numbers."""
    return {
        name: VariableMeans(
            prior=sum(marginal.value * marginal.prior for marginal in distribution),
            posterior=sum(marginal.value * marginal.posterior for marginal in distribution),
        )
        for name, distribution in marginals.items()
        if all(isinstance(marginal.value, int | float) for marginal in distribution)
    }


def marginalize_candidates(
    candidates: Sequence[tuple[Mapping[str, Any], float, float, Any]],
) -> Marginals:
    """Sum (values, prior, posterior, _) tuples by variable. A missing value counts as None."""
    marginals: Marginals = {}
    for name in {name: None for values, *_ in candidates for name in values}:
        marginal_by_value: dict[str, Marginal] = {}
        for values, prior, posterior, _ in candidates:
            value = values.get(name)
            _, prior_sum, posterior_sum = marginal_by_value.get(repr(value), (value, 0.0, 0.0))
            marginal_by_value[repr(value)] = Marginal(
                value, prior_sum + prior, posterior_sum + posterior
            )
        marginals[name] = list(marginal_by_value.values())
    return marginals


def marginalize_unlisted(
    unlisted: Mapping[str, UnlistedVariable], prior: Floats, posterior: Floats
) -> Marginals:
    """Average each variable's per-world distribution under the worlds' `prior` and `posterior`."""
    return {
        name: list(
            map(
                Marginal,
                values,
                (prior @ probabilities).tolist(),
                (posterior @ probabilities).tolist(),
                strict=True,
            )
        )
        for name, (values, probabilities) in unlisted.items()
    }
