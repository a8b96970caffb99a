"""The protocols for the distributions over emotions in each row, and a dense implementation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from laytheory.utils.arrays import Floats


class Feelings(Protocol):
    """The distribution P(level | world, trait, emotion) for some worlds, which need not be stored.

    An implementation may also provide the members of `HasExplainedMeans` and `SupportsCondition`.
    """

    @property
    def traits(self) -> Floats:
        """P(trait | world), of shape `[world, trait]`. The first axis may have length 1."""

    def marginals(self) -> Floats:
        """Sum the traits out.

        Returns:
            P(level | world, emotion), of shape `[world, emotion, level]`.
        """

    def expect(self, values: Floats) -> Floats:
        """Compute the expectation of `values` over the levels, in each row.

        Args:
            values: An array of shape `[world, emotion, level]`.

        Returns:
            The expectations, of shape `[world, trait, emotion]`.
        """

    def mix(self, weights: Floats) -> Floats:
        """Compute the weighted sum of each world's rows.

        Args:
            weights: An array of shape `[world, trait, emotion]`.

        Returns:
            The sums, of shape `[world, emotion, level]`.
        """

    def drivers(self) -> Floats | None:
        """Compute each appraisal's contribution to each emotion's mean.

        Returns:
            An array of shape `[world, emotion, appraisal]` in which an unknown contribution is
            NaN, or None if no contribution is known.
        """


class ConditionedRows(NamedTuple):
    """The result of conditioning the rows of some worlds on evidence.

    Attributes:
        log_likelihood: The log-likelihood of the evidence, of shape `[world, trait]`.
        compute_marginals: Maps P(row | evidence), of shape `[world, trait]`, to each world's
            contribution to P(level | evidence), of shape `[world, emotion, level]`.
    """

    log_likelihood: Floats
    compute_marginals: Callable[[Floats], Floats]


@runtime_checkable
class HasExplainedMeans(Protocol):
    """Feelings whose drivers account for means other than each world's own."""

    @property
    def explained(self) -> Floats:
        """The means that the drivers account for, of shape `[world, emotion]`."""


@runtime_checkable
class SupportsCondition(Protocol):
    """Feelings that condition on evidence faster than `expect` and `mix` can."""

    def condition(self, ratio: Floats) -> ConditionedRows:
        """Condition the rows on the likelihood `ratio`, of shape `[world, emotion, level]`."""


def get_explained_means(feelings: Feelings) -> Floats | None:
    """Return `feelings.explained`, or None if the drivers account for each world's own means."""
    try:
        return cast(HasExplainedMeans, feelings).explained
    except AttributeError:
        return None


def get_condition_method(feelings: Feelings) -> Callable[[Floats], ConditionedRows] | None:
    """Return the bound method `feelings.condition`, or None if there is none."""
    try:
        return cast(SupportsCondition, feelings).condition
    except AttributeError:
        return None


@dataclass(frozen=True)
class DenseFeelings:
    """Feelings that are stored as one array.

    Attributes:
        probabilities: The rows' distributions, of shape `[world, trait, emotion, level]`.
        traits: P(trait | world), of shape `[world, trait]`.
    """

    probabilities: Floats
    traits: Floats

    def marginals(self) -> Floats:
        """Sum the traits out.

        Returns:
            P(level | world, emotion), of shape `[world, emotion, level]`.
        """
        return self.mix(self.traits[:, :, None])

    def expect(self, values: Floats) -> Floats:
        """Compute the expectation of `values` over the levels, in each row.

        Args:
            values: An array of shape `[world, emotion, level]`.

        Returns:
            The expectations, of shape `[world, trait, emotion]`.
        """
        return np.einsum("wtev,wev->wte", self.probabilities, values)

    def mix(self, weights: Floats) -> Floats:
        """Compute the weighted sum of each world's rows.

        Args:
            weights: An array of shape `[world, trait, emotion]`.

        Returns:
            The sums, of shape `[world, emotion, level]`.
        """
        return np.einsum("wtev,wte->wev", self.probabilities, weights)

    def drivers(self) -> Floats | None:
        """Report that the appraisals' contributions are unknown.

        Returns:
            None, unless a subclass overrides this method.
        """
        return None
