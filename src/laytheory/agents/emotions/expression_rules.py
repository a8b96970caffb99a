"""Update rules for a perceived expression: Bayes' rule and that of Alfonso et al. (2015)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from laytheory.core.cue_bounds import average_source_marginals, clamp_to_source_range
from laytheory.core.evidence import Evidence
from laytheory.core.feelings import DenseFeelings
from laytheory.core.joint_table import JointTable
from laytheory.core.rules import Bayes
from laytheory.utils.arrays import Floats, Ints, compute_finite_max, log, normalize


@dataclass(frozen=True)
class MaskedFeelings(DenseFeelings):
    """A distribution over the one emotion felt in each world, whose expression may be masked.

    Attributes:
        mask_probabilities: The probability that an emotion is masked, of shape `[world, emotion]`,
            or None if no mind masks any.
        masked_expression: The distribution of a masked emotion's expression, of shape `[emotion]`.
    """

    mask_probabilities: Floats | None
    masked_expression: Floats

    @classmethod
    def from_felt(
        cls, felt: Floats, mask_probabilities: Floats | None, masked_expression: Floats
    ) -> MaskedFeelings:
        """Create the feelings from the probabilities `felt`, of shape `[world, emotion]`."""
        probabilities = np.stack([1 - felt, felt], axis=-1)[:, None]
        return cls(
            probabilities=probabilities,
            traits=np.ones((1, 1)),
            mask_probabilities=mask_probabilities,
            masked_expression=masked_expression,
        )

    @property
    def felt(self) -> Floats:
        """The probability of feeling each emotion, of shape `[world, emotion]`."""
        return self.probabilities[:, 0, :, 1]

    @cached_property
    def expressed(self) -> Floats:
        """The probability of expressing each emotion, of shape `[world, emotion]`."""
        if self.mask_probabilities is None:
            return self.felt
        masked = self.felt * self.mask_probabilities
        return self.felt - masked + masked.sum(axis=1, keepdims=True) * self.masked_expression

    def select_worlds(self, worlds: Ints) -> MaskedFeelings:
        """Return the feelings of the worlds with the indices `worlds`."""
        mask_probabilities = (
            None if self.mask_probabilities is None else self.mask_probabilities[worlds]
        )
        return self.from_felt(self.felt[worlds], mask_probabilities, self.masked_expression)


class ClampedBayes(Bayes):
    """Bayes' rule, with the result of several cues bounded by `clamp_to_source_range`.

    Cues are evidence about the expressed emotion. If an emotion e is masked with probability h,

        P(cues | e felt) = (1 - h) P(cues | e expressed) + h P(cues | masked expression)
    """

    def compute_log_likelihood(self, table: JointTable) -> Floats:
        if (joint := _compute_felt_cue_joint(table)) is None:
            return super().compute_log_likelihood(table)
        return log(joint.sum(axis=1, keepdims=True))

    def predict_emotions(self, table: JointTable) -> Floats:
        if (joint := _compute_felt_cue_joint(table)) is None:
            return clamp_to_source_range(
                super().predict_emotions(table), average_source_marginals(table), table
            )
        felt = normalize(table.segments.sum(table.prior[:, None] * joint))  # [case, emotion]
        return np.stack([1 - felt, felt], axis=-1)


def _compute_felt_cue_joint(table: JointTable) -> Floats | None:
    """Compute P(emotion felt, cues | world) as `[world, emotion]`, or None without masking."""
    feelings, cues = table.feelings, table.cues
    if not isinstance(feelings, MaskedFeelings) or feelings.mask_probabilities is None:
        return None
    log_ratios = cues.segments.sum(
        cues.power[:, 0] * (cues.log_ratio[..., 1] - cues.log_ratio[..., 0])
    )
    case_likelihood = np.exp(log_ratios - compute_finite_max(log_ratios))  # [case, emotion]
    expressed_likelihood = case_likelihood[table.segments.segment_ids]  # [world, emotion]
    masked_likelihood = (expressed_likelihood @ feelings.masked_expression)[:, None]
    return feelings.felt * (
        expressed_likelihood
        + feelings.mask_probabilities * (masked_likelihood - expressed_likelihood)
    )


class PaperProductRule(ClampedBayes):
    """Equations 4 to 6 of the paper: the product of P(emotion | mind) over perceived emotions.

    The weights of the perceived emotions cancel. The emotion itself is updated by Bayes' rule.
    """

    def compute_log_likelihood(self, table: JointTable) -> Floats:
        cues = table.cues
        is_perceived = np.isfinite(cues.log_ratio[..., 1]) * cues.strength.any(
            axis=1, keepdims=True
        )
        counts = cues.segments.sum(is_perceived * 1.0)[table.segments.segment_ids]
        log_marginals = np.where(counts > 0, log(table.world_marginals[..., 1]), 0)
        return (counts * log_marginals).sum(axis=1, keepdims=True)

    def get_caveats(self, cue: Evidence) -> list[str]:
        if not (cue.strength.any() and np.isfinite(cue.log_ratio[:, 1]).all()):
            return []
        return [
            "it rules out no emotion, and the paper's product ignores their weights, so any such "
            "cue gives the same belief. Remove `preset`."
        ]
