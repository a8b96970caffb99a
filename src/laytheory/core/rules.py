"""Rules that combine cues with the situation, for any theory."""

from dataclasses import dataclass

import numpy as np

from laytheory.core.cue_bounds import clamp_to_source_range, compute_standalone_marginals
from laytheory.core.evidence import CueBatch
from laytheory.core.joint_table import JointTable, LikelihoodTempering
from laytheory.utils.arrays import Bools, Floats, divide_or_zero, normalize

# A situation counts as entirely unknown at this ratio of between-world to within-world variance.
_UNKNOWN_VARIANCE_RATIO = 0.25


@dataclass(frozen=True)
class Bayes:
    """Bayes' rule on the joint table, with each cue's likelihood raised to its power.

    Two fitted parameters prevent overconfidence when a cue gives many ratings at once. Neither
    affects a single rating.

    Attributes:
        redundancy: The correlation between ratings that the theory's traits do not capture. With
            it, n ratings discriminate between worlds as n / (1 + redundancy * (n - 1)) independent
            ratings would.
        carelessness: The probability that a full set of ratings is independent of the situation.
    """

    redundancy: float = 0.0
    carelessness: float = 0.0

    def compute_log_likelihood(self, table: JointTable) -> Floats:
        """Compute the log-likelihood of the cues in each row.

        Args:
            table: The rows of some cases, each of which has a cue.

        Returns:
            log P(cues | row), of shape `[world, trait]`, up to a constant for each case.
        """
        return table.compute_row_log_likelihood(
            _sum_tempered_log_ratios(table.cues), self._compute_tempering(table.cues)
        )

    def predict_emotions(self, table: JointTable) -> Floats:
        """Compute the distribution of emotions given the situation and the cues.

        Args:
            table: The rows of some cases, each of which has a cue.

        Returns:
            P(level | situation, cues), of shape `[case, emotion, level]`.

        Raises:
            InputError: The cues of a case have probability zero.
        """
        return table.compute_posterior_marginals(
            _sum_tempered_log_ratios(table.cues), self._compute_tempering(table.cues)
        )

    def doubt(self, ratings: Floats, emotions: int) -> LikelihoodTempering:
        """Compute the tempering that `redundancy` and `carelessness` imply.

        Args:
            ratings: The number of rated emotions, of shape `[case]`.
            emotions: The number of emotions on the scale.

        Returns:
            The power and the lapse probability of each case.
        """
        extra_rating_count = np.maximum(ratings - 1, 0)
        lapse = self.carelessness * extra_rating_count / max(emotions - 1, 1)
        return LikelihoodTempering(1 / (1 + self.redundancy * extra_rating_count), lapse)

    def _compute_tempering(self, cues: CueBatch) -> LikelihoodTempering | None:
        if not (self.redundancy or self.carelessness):
            return None
        # A power below 1 already discounts a cue for covering many emotions.
        coverage = cues.segments.max(cues.strength * (cues.power[:, 0] == 1))
        return self.doubt(coverage.sum(axis=1), coverage.shape[1])


class Mixture(Bayes):
    """Bayes' rule, mixed with the hypotheses that only one source is valid, as people assume.

    For each emotion, with c running over the fallible cues,

        P(level) ∝ P(level | situation, all cues)
                   + masking_odds * P(level | situation)
                   + Σ_c cue_alone_c * strength_c * P(level | cue c)

    `masking_odds` is the cues' mean `situation_alone`, and falls to 0 as the situation becomes
    unknown. Every term is conditioned on the fully trusted cues, such as specified ratings, so with
    only such cues the rule equals `Bayes`. `clamp_to_source_range` then bounds the result. The rule
    is for graded scales, and takes the parameters of `Bayes`.
    """

    def predict_emotions(self, table: JointTable) -> Floats:
        """Compute the mixture's distribution of emotions given the situation and the cues.

        Args:
            table: The rows of some cases, each of which has a cue.

        Returns:
            P(level | situation, cues), of shape `[case, emotion, level]`.

        Raises:
            InputError: The cues of a case have probability zero.
        """
        cues, scale = table.cues, table.theory.scale
        cue_alone = np.array([cue.trust.cue_alone for cue in cues.evidence])  # [cue]
        situation_alone = np.array([cue.trust.situation_alone for cue in cues.evidence])  # [cue]
        is_fallible = cue_alone + situation_alone > 0  # [cue]
        if not is_fallible.any():
            return clamp_to_source_range(super().predict_emotions(table), table.marginals, table)
        strength = np.where(is_fallible[:, None], cues.strength, 0)  # [cue, emotion]

        # Condition on the trusted cues first. The arrays have shape [case, emotion, level].
        trusted_log_ratio = cues.segments.sum(
            np.where(is_fallible[:, None, None], 0, cues.power * cues.log_ratio)
        )
        situation_marginals, world_weights = table.marginals, table.prior
        if not is_fallible.all():
            tempering = self._compute_tempering(cues)
            situation_marginals = table.compute_posterior_marginals(trusted_log_ratio, tempering)
            world_weights = table.compute_posterior(
                table.compute_row_log_likelihood(trusted_log_ratio, tempering)
            ).sum(axis=1)

        max_strength = strength.max(axis=1)  # [cue]
        masking_odds = divide_or_zero(
            cues.segments.sum(max_strength * situation_alone), cues.segments.sum(max_strength)
        )
        masking_odds *= _compute_situation_certainty(table, world_weights)  # [case]

        standalone_marginals = compute_standalone_marginals(table)  # [cue, emotion, level]
        cue_marginals = scale.update(
            standalone_marginals, trusted_log_ratio[cues.segments.segment_ids]
        )
        cue_odds = cue_alone[:, None] * strength  # [cue, emotion]
        mixture = (
            self._combine_all_sources(table, situation_marginals, is_fallible)
            + masking_odds[:, None, None] * situation_marginals
            + cues.segments.sum(cue_odds[:, :, None] * cue_marginals)
        )
        return clamp_to_source_range(normalize(mixture), situation_marginals, table)

    def _combine_all_sources(
        self, table: JointTable, situation_marginals: Floats, is_fallible: Bools
    ) -> Floats:
        """Return P(level | situation, all cues), of shape `[case, emotion, level]`.

        An emotion that the cues in `is_fallible[cue]` cover is updated once with their ratios. The
        other emotions are updated through the rows, as under Bayes' rule.
        """
        cues = table.cues
        log_ratio = cues.segments.sum(np.where(is_fallible[:, None, None], cues.log_ratio, 0))
        direct_marginals = table.theory.scale.update(situation_marginals, log_ratio)
        coverage = cues.segments.max(np.where(is_fallible[:, None], cues.strength, 0))[:, :, None]
        if (coverage == 1).all():
            return direct_marginals
        return coverage * direct_marginals + (1 - coverage) * super().predict_emotions(table)


def _sum_tempered_log_ratios(cues: CueBatch) -> Floats:
    return cues.segments.sum(cues.power * cues.log_ratio)


def _compute_situation_certainty(table: JointTable, world_weights: Floats) -> Floats:
    """Return each case's certainty, from 1 if the situation is known to 0 if unknowns dominate.

    Observers discount a cue in favor of what they know. Those who do not know what happened have no
    reason to suspect masking, beyond what their ratings of the cue alone already reflect.
    """
    levels = table.theory.scale.values
    means = table.world_marginals @ levels
    deviations = means - table.segments.average(means, world_weights)[table.segments.segment_ids]
    between_variance = table.segments.average((deviations**2).sum(-1), world_weights)
    within_variance = table.segments.average(
        (table.world_marginals @ levels**2 - means**2).sum(-1), world_weights
    )
    return np.clip(
        1 - divide_or_zero(between_variance, _UNKNOWN_VARIANCE_RATIO * within_variance), 0, 1
    )
