"""The complete analysis of a cue-integration study, for any theory of its situations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from laytheory.core.cases import Situation
from laytheory.core.theory import Theory
from laytheory.cues.rated_cue import RatedCue
from laytheory.fitting.integration import product_rule
from laytheory.fitting.integration.product_rule import (
    PUBLISHED_MODELS,
    SituationModel,
    SmoothedMeans,
)
from laytheory.fitting.integration.trials import CueTrials
from laytheory.fitting.integration.trust_fit import CueSituationGrid
from laytheory.stats.metrics import compute_correlation, compute_median_and_interval, compute_rmse
from laytheory.utils.arrays import Bools, Floats, divide_or_zero

MEASURES = ("r", "RMSE")
_MAX_HELD_OUT_DRAWS = 1000


class StudySituations(NamedTuple):
    """A study's situations, both as inputs to `theory` and as the published analysis's model."""

    theory: Theory
    situations: Sequence[Situation]
    published_model: SituationModel


@dataclass(frozen=True)
class IntegrationAnalysis:
    """The published and the held-out scores of each model on the trials with both sources.

    Attributes:
        subsets: A mask of the cells in each named subset, of shape `[cue, situation]`.
        scores: The bootstrap scores against smoothed means, as published, of shape `[measure,
            subset, model, (median, low, high)]`.
        means: Each model's predictions, of shape `[cue, situation, emotion]`. No prediction uses
            the joint trials of its own cell.
        held_out_scores: Each model's scores against raw means, `[measure, (point, low, high)]`.
        noise_ceiling: The score of the true means on each measure.
    """

    grid: CueSituationGrid
    subsets: dict[str, Bools]
    smoothed_means: SmoothedMeans
    scores: Floats
    means: dict[str, Floats]
    held_out_scores: dict[str, Floats]
    noise_ceiling: tuple[float, float]

    def get_score(self, measure: str, subset: str, model: str) -> Floats:
        """Return the median, low and high values in `scores` that the arguments select."""
        index = (
            MEASURES.index(measure),
            list(self.subsets).index(subset),
            PUBLISHED_MODELS.index(model),
        )
        return self.scores[index]


def analyze_integration(
    trials: CueTrials,
    cue: RatedCue,
    situations: StudySituations,
    subsets: dict[str, Bools],
    draw_count: int,
    rng: np.random.Generator,
) -> IntegrationAnalysis:
    """Score the published models and the mixture rule, with `draw_count` bootstrap draws."""
    smoothed_means = product_rule.compute_smoothed_means(
        trials, situations.published_model, trials.unit_weights
    )
    scores = product_rule.bootstrap_scores(
        trials, situations.published_model, subsets, draw_count, rng
    )
    grid = CueSituationGrid(
        situations.theory, situations.situations, cue, trials.count_joint(trials.unit_weights)[0]
    )
    levels, shape = trials.scale.values, smoothed_means.observed.shape[1:]
    cue_means = cue.probabilities[:, None] @ levels
    situation_means = grid.predict_without_cue() @ levels
    means = {
        "cue": np.broadcast_to(cue_means, shape),
        "situation": np.broadcast_to(situation_means, shape),
        "average": (cue_means + situation_means) / 2,
        "product": smoothed_means.product[0],
        "mixture": (grid.cross_validate() @ levels).reshape(shape),
    }
    held_out_scores = _score_against_raw_means(
        trials, means, min(draw_count, _MAX_HELD_OUT_DRAWS), rng
    )
    noise_ceiling = trials.estimate_joint_ceiling(rng)
    return IntegrationAnalysis(
        grid, subsets, smoothed_means, scores, means, held_out_scores, noise_ceiling
    )


def _score_against_raw_means(
    trials: CueTrials, means: dict[str, Floats], draw_count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    predictions = np.array(list(means.values())).reshape(len(means), -1)

    def score_samples(weights: Floats) -> list[Floats]:
        counts = trials.count_joint(weights).reshape(len(weights), predictions.shape[1], -1)
        totals = counts.sum(axis=-1)
        return [
            np.array(
                [
                    measure(predictions[:, is_rated], observed[is_rated])
                    for measure in (compute_correlation, compute_rmse)
                ]
            )
            for observed, is_rated in zip(
                divide_or_zero(counts @ trials.scale.values, totals), totals > 0, strict=True
            )
            if is_rated.any()
        ]

    point_scores = score_samples(trials.unit_weights)[0]
    bootstrap_scores = [
        sample_scores
        for weights in trials.iter_bootstrap_weights(draw_count, rng)
        for sample_scores in score_samples(weights)
    ]
    intervals = compute_median_and_interval(np.array(bootstrap_scores))
    # Resampling adds noise to the cell means, which biases every score. The intervals are
    # therefore recentered on the point scores.
    scores = point_scores[..., None] + intervals - intervals[..., :1]
    scores[0], scores[1] = np.clip(scores[0], -1, 1), np.maximum(scores[1], 0)
    return dict(zip(means, scores.swapaxes(0, 1), strict=True))
