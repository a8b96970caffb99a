"""Measures of a judge's agreement with people, with a bootstrap over trials.

Every measure is a function of sums over trials. Each judge is therefore reduced once to per-trial
sums, and a bootstrap draw is a weighted total of those sums.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from laytheory.stats.metrics import resample_groups
from laytheory.surveys.design import Judgments
from laytheory.utils.arrays import Floats, Ints, divide_or_zero

R, RMSE, AGREEMENT = "r", "RMSE", "agreement"

_BOOTSTRAP_DRAWS, _DRAW_BATCH_SIZE = 2000, 100
_SIMULATED_PANEL_COUNT = 200
_TOLERANCE = 1e-9


class PairedSums(NamedTuple):
    """Sums over pairs of a judge's value x and people's mean y, each of shape `[trial, column]`.

    Attributes:
        majority_matches: The fraction of choices that match the majority's option.
        choice_count: The number of choices. Like `majority_matches`, it is distributed over the
            columns.
    """

    n: Floats
    x: Floats
    y: Floats
    xx: Floats
    yy: Floats
    xy: Floats
    majority_matches: Floats
    choice_count: Floats


@dataclass(frozen=True)
class HumanPanel:
    """Human judgments of `trial_count` trials, each of which has at least one."""

    human_judgments: Judgments
    trial_count: int

    def sum_by_trial(self, trial_indices: Ints, values: Floats) -> Floats:
        """Sum `values[response, column]` to shape `[trial, column]`, ignoring NaN."""
        totals = np.zeros((self.trial_count, values.shape[1]))
        np.add.at(totals, trial_indices, np.nan_to_num(values))
        return totals

    def count_by_trial(self, judgments: Judgments) -> Floats:
        """Return the number of finite judgments, of shape `[trial, column]`."""
        return self.sum_by_trial(
            judgments.trial_indices, np.isfinite(judgments.values).astype(float)
        )

    def average_by_trial(self, judgments: Judgments) -> Floats:
        """Return the means, of shape `[trial, column]`, with NaN where there is no judgment."""
        counts = self.count_by_trial(judgments)
        totals = self.sum_by_trial(judgments.trial_indices, judgments.values)
        return totals / np.where(counts, counts, np.nan)

    def compare_judgments(self, judgments: Judgments) -> PairedSums:
        """Compare each of a judge's responses with people's mean on the same trial."""
        return self._compute_sums(
            judgments, self.average_by_trial(self.human_judgments)[judgments.trial_indices]
        )

    def compare_means(self, means: Floats) -> PairedSums:
        """Compare a judge's `means[trial, column]` with people's means."""
        return self.compare_judgments(Judgments(np.arange(self.trial_count), means))

    def compare_leave_one_out(self) -> PairedSums:
        """Compare each person with the mean of the other people on the same trial."""
        trial_indices, values = self.human_judgments.trial_indices, self.human_judgments.values
        other_counts = self.count_by_trial(self.human_judgments)[trial_indices] - 1
        other_sums = self.sum_by_trial(trial_indices, values)[trial_indices] - values
        return self._compute_sums(
            self.human_judgments, other_sums / np.where(other_counts > 0, other_counts, np.nan)
        )

    def estimate_noise_ceiling(self, is_choice: bool, rng: np.random.Generator) -> PairedSums:
        """Estimate the sums of the true means t against the sample means y = t + e.

        With v the sampling variance of y, E[t t] = E[t y] = y y - v.
        """
        judgments = self.human_judgments
        means, counts = self.average_by_trial(judgments), self.count_by_trial(judgments)
        deviations = judgments.values - means[judgments.trial_indices]
        sum_of_squares = self.sum_by_trial(judgments.trial_indices, deviations**2)
        df = np.maximum(counts - 1, 0)
        # A trial with one rating has no variance estimate, so it uses its column's pooled variance.
        pooled_variance = divide_or_zero(sum_of_squares.sum(axis=0), df.sum(axis=0))
        variance = np.where(df > 0, divide_or_zero(sum_of_squares, df), pooled_variance)
        sampling_variance = divide_or_zero(variance, counts)
        sums = self.compare_means(means)
        sums = sums._replace(xx=sums.xx - sampling_variance, xy=sums.xy - sampling_variance)
        if not is_choice:
            return sums
        # Simulate the majority of new panels of the same size, drawn from the observed shares.
        shares, panel_sizes = np.nan_to_num(means), counts.max(axis=1).astype(int)
        majority_probabilities = np.zeros_like(shares)
        for _ in range(_SIMULATED_PANEL_COUNT):
            vote_counts = rng.multinomial(panel_sizes, shares).astype(float)
            majority_probabilities += _compute_argmax_weights(vote_counts) / _SIMULATED_PANEL_COUNT
        return sums._replace(
            majority_matches=majority_probabilities * _compute_argmax_weights(means)
        )

    def _compute_sums(self, judgments: Judgments, targets: Floats) -> PairedSums:
        """Compute the sums that pair `judgments` with `targets[response, column]`."""
        is_paired = np.isfinite(judgments.values) & np.isfinite(targets)
        x, y = np.where(is_paired, judgments.values, np.nan), np.where(is_paired, targets, np.nan)
        terms = PairedSums(
            n=is_paired.astype(float),
            x=x,
            y=y,
            xx=x * x,
            yy=y * y,
            xy=x * y,
            majority_matches=_compute_argmax_weights(x) * _compute_argmax_weights(y),
            choice_count=_compute_argmax_weights(x),
        )
        # Each trial counts once, however many responses it has.
        response_counts = self.sum_by_trial(judgments.trial_indices, terms.n)
        return PairedSums(
            *(
                divide_or_zero(self.sum_by_trial(judgments.trial_indices, term), response_counts)
                for term in terms
            )
        )


def _compute_argmax_weights(values: Floats) -> Floats:
    """Return 1 for each row's maximum, divided among ties, and 0 for other values and NaN."""
    filled = np.nan_to_num(values, nan=-np.inf)
    is_max = np.isfinite(values) & (filled >= filled.max(axis=-1, keepdims=True) - _TOLERANCE)
    weights = is_max.astype(float)
    return divide_or_zero(weights, weights.sum(axis=-1, keepdims=True))


def _compute_centered_r(sums: PairedSums) -> Floats:
    """Compute Pearson's r after centering each column. A constant judge scores 0.

    Without centering, a judge would score well just by rating happiness above fear on every trial.
    """
    xx = (sums.xx - divide_or_zero(sums.x**2, sums.n)).sum(axis=-1)
    yy = (sums.yy - divide_or_zero(sums.y**2, sums.n)).sum(axis=-1)
    xy = (sums.xy - divide_or_zero(sums.x * sums.y, sums.n)).sum(axis=-1)
    x_varies = xx > _TOLERANCE * sums.xx.sum(axis=-1)
    y_varies = yy > _TOLERANCE * sums.yy.sum(axis=-1)
    variance_product: Floats = np.where(x_varies & y_varies, xx * yy, 0)
    denominator: Floats = np.sqrt(variance_product)
    return divide_or_zero(xy, denominator)


def _compute_rmse(sums: PairedSums) -> Floats:
    squared_error = np.maximum((sums.xx - 2 * sums.xy + sums.yy).sum(axis=-1), 0)
    return np.sqrt(divide_or_zero(squared_error, sums.n.sum(axis=-1)))


def _compute_agreement(sums: PairedSums) -> Floats:
    return divide_or_zero(sums.majority_matches.sum(axis=-1), sums.choice_count.sum(axis=-1))


MEASURES: dict[str, Callable[[PairedSums], Floats]] = {
    R: _compute_centered_r,
    RMSE: _compute_rmse,
    AGREEMENT: _compute_agreement,
}


def compute_random_judge_sums(panel: HumanPanel, mean: float, variance: float) -> PairedSums:
    """Return the expected sums of a judge with the same `mean` and `variance` on every trial."""
    expected_means = np.where(np.isnan(panel.average_by_trial(panel.human_judgments)), np.nan, mean)
    sums = panel.compare_means(expected_means)
    return sums._replace(xx=sums.xx + variance * sums.n)


def bootstrap_scores(
    sums_by_judge: Mapping[str, PairedSums],
    measures: list[str],
    group_ids: Ints,
    rng: np.random.Generator,
) -> dict[str, dict[str, Floats]]:
    """Return, by judge and measure, the observed score followed by each bootstrap draw's score.

    All judges share the same draws, so their differences can be computed draw by draw.
    """
    # Each array has shape `[term, trial, column]`.
    stacked = {judge: np.array(sums) for judge, sums in sums_by_judge.items()}
    group_count = int(group_ids.max()) + 1
    score_batches: dict[str, dict[str, list[Floats]]] = {
        judge: {measure: [] for measure in measures} for judge in sums_by_judge
    }
    for batch_index in range(1 + _BOOTSTRAP_DRAWS // _DRAW_BATCH_SIZE):
        weights: Floats = np.ones((1, len(group_ids)))
        if batch_index:
            weights = resample_groups(group_count, _DRAW_BATCH_SIZE, rng)[:, group_ids]
        for judge, sums in stacked.items():
            totals = PairedSums(*(weights @ sums))
            for measure in measures:
                score_batches[judge][measure].append(MEASURES[measure](totals))
    return {
        judge: {measure: np.concatenate(batches) for measure, batches in scores.items()}
        for judge, scores in score_batches.items()
    }
