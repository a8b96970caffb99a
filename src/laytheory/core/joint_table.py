"""The joint table of (world, trait) rows for a chunk of cases, and the rules that update it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, cast, runtime_checkable

import numpy as np

from laytheory.core.evidence import CueBatch, Evidence
from laytheory.core.feelings import ConditionedRows, Feelings, get_condition_method
from laytheory.core.scale import Scale
from laytheory.utils.arrays import (
    Floats,
    Ints,
    Segments,
    compute_finite_max,
    divide_or_zero,
    log,
    logsumexp,
    softmax,
)
from laytheory.utils.errors import InputError, format_list


class LikelihoodTempering(NamedTuple):
    """Parameters that weaken the evidence about worlds, but not the evidence about traits.

    Attributes:
        power: The exponent of the likelihood, of shape `[case]`.
        lapse: The probability that the evidence is independent of the world, of shape `[case]`.
    """

    power: Floats
    lapse: Floats

    def apply(self, log_likelihood: Floats, prior: Floats, case_segments: Segments) -> Floats:
        """Return the tempered `log_likelihood`, which like `prior` has shape `[world]`."""
        tempered = self.power[case_segments.segment_ids] * log_likelihood
        log_mean_likelihood = np.nan_to_num(
            case_segments.logsumexp(log(prior) + tempered), neginf=0
        )
        lapse = self.lapse[case_segments.segment_ids]
        return np.logaddexp(
            np.log1p(-lapse) + tempered - log_mean_likelihood[case_segments.segment_ids], log(lapse)
        )


class Rule(Protocol):
    """A model of how cues update the rows. Every case in the table that it receives has a cue.

    A rule may also provide the method of `SupportsCaveats`.
    """

    def compute_log_likelihood(self, table: JointTable) -> Floats:
        """Return log P(cues | row), of shape `[world, trait]`, up to a constant for each case."""

    def predict_emotions(self, table: JointTable) -> Floats:
        """Return P(level | situation, cues), of shape `[case, emotion, level]`."""


@runtime_checkable
class SupportsCaveats(Protocol):
    """A rule that reports the cues that it models poorly."""

    def get_caveats(self, cue: Evidence, /) -> Sequence[str]:
        """Return the notes on the rule's limitations for `cue`."""


def get_rule_caveats(rule: Rule, cue: Evidence) -> Sequence[str]:
    """Return `rule.get_caveats(cue)`, or no notes if the rule has no such method."""
    try:
        get_caveats = cast(SupportsCaveats, rule).get_caveats
    except AttributeError:
        return ()
    return get_caveats(cue)


class CueModel(Protocol):
    """The members of a `Theory` that are needed to condition its rows on cues."""

    @property
    def scale(self) -> Scale:
        """The emotions and their levels."""

    @property
    def base_rates(self) -> Floats:
        """The distribution of emotions when nothing is known, of shape `[emotion, level]`."""

    @property
    def rule(self) -> Rule:
        """The rule that combines cues with the situation."""


@dataclass(frozen=True)
class JointTable:
    """The (world, trait) rows of several cases.

    Attributes:
        theory: The theory that generated the rows.
        case_indices: The index of each case in the whole batch, of shape `[case]`.
        world_indices: The index of each world in the batch's `Possibilities`, of shape `[world]`.
        segments: The partition of the worlds into cases.
        prior: P(world | case), of shape `[world]`.
        feelings: The rows' distributions over emotions.
        cues: The cases' evidence. Either every case has a cue or none has.
    """

    theory: CueModel
    case_indices: Ints
    world_indices: Ints
    segments: Segments
    prior: Floats
    feelings: Feelings
    cues: CueBatch

    @property
    def has_cues(self) -> bool:
        return bool(self.cues.evidence)

    def replace_cues(self, cues: CueBatch) -> JointTable:
        """Return a copy of this table that has `cues` as its evidence."""
        return replace(self, cues=cues)

    @cached_property
    def world_marginals(self) -> Floats:
        """The worlds' distributions before any cue, of shape `[world, emotion, level]`."""
        return self.feelings.marginals()

    @cached_property
    def marginals(self) -> Floats:
        """The cases' distributions before any cue, of shape `[case, emotion, level]`."""
        return self.segments.average(self.world_marginals, self.prior)

    @cached_property
    def log_likelihood(self) -> Floats:
        """The cues' log-likelihood under the theory's rule, of shape `[world, trait]`."""
        if not self.has_cues:
            return np.zeros((len(self.world_indices), self.feelings.traits.shape[1]))
        return self.theory.rule.compute_log_likelihood(self)

    def compute_world_log_likelihood(self) -> Floats:
        """Return the cues' log-likelihood with the traits summed out, of shape `[world]`."""
        return logsumexp(log(self.feelings.traits) + self.log_likelihood)

    def compute_posterior(self, log_likelihood: Floats) -> Floats:
        """Return P(row | case, evidence), which like `log_likelihood` is `[world, trait]`."""
        log_joint = log(self.prior)[:, None] + log(self.feelings.traits) + log_likelihood
        world_posterior = self.segments.softmax(logsumexp(log_joint))
        self.require_nonzero_mass(self.segments.sum(world_posterior))
        return world_posterior[:, None] * softmax(log_joint)

    def require_nonzero_mass(self, mass: Floats) -> None:
        """Raise an InputError for the first case whose posterior `mass[case]` is 0."""
        if not mass.all():
            case_index = int(mass.argmin())
            labels = format_list(
                cue.label for cue in self.cues.evidence[self.cues.segments.get_slice(case_index)]
            )
            raise InputError(
                f"the evidence ({labels}) has probability zero in this situation. "
                "Remove a cue, or give it a reliability below 1.",
                int(self.case_indices[case_index]),
                "cues",
            )

    def compute_row_log_likelihood(
        self, log_ratio: Floats, tempering: LikelihoodTempering | None = None
    ) -> Floats:
        """Return the log-likelihood `[world, trait]` of `log_ratio[case, emotion, level]`."""
        return self._condition_and_temper(log_ratio, tempering).log_likelihood

    def compute_posterior_marginals(
        self, log_ratio: Floats, tempering: LikelihoodTempering | None = None
    ) -> Floats:
        """Apply Bayes' rule to all the rows, and return the marginals `[case, emotion, level]`."""
        conditioned = self._condition_and_temper(log_ratio, tempering)
        marginals = self.segments.sum(
            conditioned.compute_marginals(self.compute_posterior(conditioned.log_likelihood))
        )
        if self.theory.scale.exclusive:
            marginals[..., 0] = 1 - marginals[..., 1]
        return marginals

    def compute_condition_probability(self, allowed_levels: Floats, traits: Floats) -> Floats:
        """Return the probability, of shape `[case]`, that every emotion is at an allowed level.

        Args:
            allowed_levels: 1 for an allowed level and else 0, of shape `[case, emotion, level]`.
            traits: P(trait | world), of shape `[world, trait]`.
        """
        allowed_levels = allowed_levels[self.segments.segment_ids]
        if self.theory.scale.exclusive:
            identity = np.eye(allowed_levels.shape[1], dtype=bool)
            is_allowed = np.where(
                identity, allowed_levels[:, None, :, 1], allowed_levels[:, None, :, 0]
            ).prod(axis=-1)
            row_probabilities = self.feelings.expect(
                np.stack([0 * is_allowed, is_allowed], axis=-1)
            ).sum(axis=-1)
        else:
            row_probabilities = self.feelings.expect(allowed_levels).prod(axis=-1)
        return self.segments.average(np.vecdot(row_probabilities, traits), self.prior)

    def _condition_and_temper(
        self, log_ratio: Floats, tempering: LikelihoodTempering | None
    ) -> ConditionedRows:
        # A rule conditions on the same evidence for the likelihood and then for the emotions.
        cache_key = log_ratio.tobytes()
        if cache_key not in self._conditioning_cache:
            self._conditioning_cache[cache_key] = self._condition_rows(log_ratio)
        conditioned = self._conditioning_cache[cache_key]
        if tempering is None:
            return conditioned
        world_log_likelihood = logsumexp(log(self.feelings.traits) + conditioned.log_likelihood)
        is_possible, adjustment = (
            np.isfinite(world_log_likelihood),
            np.zeros(len(world_log_likelihood)),
        )
        adjustment[is_possible] = (
            tempering.apply(world_log_likelihood, self.prior, self.segments)[is_possible]
            - world_log_likelihood[is_possible]
        )
        return conditioned._replace(log_likelihood=conditioned.log_likelihood + adjustment[:, None])

    @cached_property
    def _conditioning_cache(self) -> dict[bytes, ConditionedRows]:
        return {}

    def _condition_rows(self, log_ratio: Floats) -> ConditionedRows:
        """Condition the rows, each with the product over emotions of its expected ratio."""
        is_exclusive, feelings = self.theory.scale.exclusive, self.feelings
        if is_exclusive:
            # A category being present means that all the others are absent.
            log_odds = log_ratio[..., 1] - log_ratio[..., 0]
            ratio = np.stack(
                [np.zeros_like(log_odds), np.exp(log_odds - compute_finite_max(log_odds))], axis=-1
            )
        else:
            ratio = np.exp(log_ratio - compute_finite_max(log_ratio))
        ratio = ratio[self.segments.segment_ids]  # [world, emotion, level]
        if not is_exclusive and (condition := get_condition_method(feelings)):
            return condition(ratio)
        emotion_likelihood = feelings.expect(ratio)  # [world, trait, emotion]
        if is_exclusive:
            emotion_likelihood = emotion_likelihood.sum(-1, keepdims=True)

        def compute_marginals(posterior: Floats) -> Floats:
            return feelings.mix(divide_or_zero(posterior[:, :, None], emotion_likelihood)) * ratio

        return ConditionedRows(log(emotion_likelihood).sum(-1), compute_marginals)
