"""Cues, and the evidence about emotions that they are converted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from laytheory.core.scale import Scale
from laytheory.utils.arrays import Bools, Floats, Segments, log


@dataclass(frozen=True)
class Trust:
    """The weight that observers give to a kind of cue. The defaults trust the cue entirely.

    Attributes:
        power: The exponent of the likelihood. One face is evidence about eight emotions but is a
            single observation, so its eight ratios must not count in full.
        cue_alone: The odds that the situation is uninformative, against both sources being valid.
        situation_alone: The odds that the cue is uninformative, as with a masked expression or
            sarcasm, against both sources being valid.
    """

    power: float = 1.0
    cue_alone: float = 0.0
    situation_alone: float = 0.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """The likelihood of one cue, given the emotions of one scale.

    Attributes:
        label: A short description of the cue, for results.
        ratio: The cue's likelihood, scaled to average 1, of shape `[emotion, level]`.
        strength: The probability that the cue is relevant to each emotion, of shape `[emotion]`.
        trust: The weight that observers give to the cue.
        notes: Notes on the cue, to include in results.
        measured: P(level | cue), of shape `[emotion, level]`, if people rated the cue on these
            levels.
        ratings: The exact ratings, of shape `[emotion]` and NaN where there is none, if the cue
            specifies them.
    """

    label: str
    ratio: Floats
    strength: Floats
    trust: Trust = Trust()
    notes: tuple[str, ...] = ()
    measured: Floats | None = None
    ratings: Floats | None = None

    @classmethod
    def silent(cls, label: str, scale: Scale, notes: tuple[str, ...] = ()) -> Evidence:
        """Create the evidence of an uninformative cue.

        Args:
            label: A short description of the cue.
            scale: The scale that sets the arrays' shapes.
            notes: Notes on the cue, to include in results.

        Returns:
            Evidence with a flat likelihood and a strength of 0.
        """
        return cls(label, np.ones(scale.shape), np.zeros(len(scale.emotions)), notes=notes)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the cue is equally likely at every level of every emotion."""
        return bool(np.ptp(np.exp(self.log_ratio), axis=-1).max() < 1e-9)

    @cached_property
    def log_ratio(self) -> Floats:
        """The log-likelihood `[emotion, level]`, allowing for the cue being irrelevant."""
        strength = self.strength[:, None]
        return log(strength * self.ratio + (1 - strength))

    def alone(self, scale: Scale, base_rates: Floats) -> Floats:
        """Compute the distribution of emotions given only this cue.

        Args:
            scale: The scale of this evidence.
            base_rates: The distribution when nothing is known, of shape `[emotion, level]`.

        Returns:
            P(level | cue), of shape `[emotion, level]`.
        """
        if self.measured is None:
            return scale.update(base_rates, self.log_ratio)
        return base_rates + self.strength[:, None] * (self.measured - base_rates)

    def needs_situation(self, scale: Scale) -> bool:
        """Test whether the cue's implications for the whole scale depend on the situation.

        A specified rating is evidence about the other emotions, through the hidden causes that it
        reveals. On a scale of categories, any cue only selects among those that the situation
        allows.

        Args:
            scale: The scale of this evidence.

        Returns:
            True if the cue is informative, and either specifies ratings or is on categories.
        """
        return (scale.exclusive or self.ratings is not None) and bool(self.strength.any())


@runtime_checkable
class Cue(Protocol):
    """An observation of a person that is evidence about their emotions."""

    def evidence(self, scale: Scale, preset: str | None) -> Evidence:
        """Convert the cue to evidence on a theory's scale.

        Args:
            scale: The theory's emotions and levels.
            preset: The scenario's preset, such as "paper", or None for the default parameters.

        Returns:
            The cue's likelihood on `scale`.

        Raises:
            InputError: The cue cannot be expressed on `scale`.
        """


class CueBatch:
    """The concatenated evidence of several cases, each of which has at least one cue."""

    def __init__(self, evidence_by_case: Sequence[Sequence[Evidence]]) -> None:
        self.evidence = [
            evidence for case_evidence in evidence_by_case for evidence in case_evidence
        ]
        self.segments = Segments(np.fromiter(map(len, evidence_by_case), np.intp))

    @cached_property
    def strength(self) -> Floats:
        """The cues' strengths, of shape `[cue, emotion]`."""
        return np.array([evidence.strength for evidence in self.evidence])

    @cached_property
    def is_informative(self) -> Bools:
        """Whether each cue is relevant to any emotion, of shape `[cue]`."""
        return np.array([evidence.strength.any() for evidence in self.evidence])

    @cached_property
    def power(self) -> Floats:
        """The exponents of the cues' likelihoods, of shape `[cue, 1, 1]`."""
        return np.array([evidence.trust.power for evidence in self.evidence])[:, None, None]

    @cached_property
    def log_ratio(self) -> Floats:
        """The cues' log-likelihoods, of shape `[cue, emotion, level]`."""
        return np.array([evidence.log_ratio for evidence in self.evidence])
