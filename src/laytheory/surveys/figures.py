"""The figure for one survey in the HTML report."""

import numpy as np

from laytheory.plots.figure import BLUE, GRAY, PlotFigure, hide_spines
from laytheory.plots.ratings import draw_agreement
from laytheory.surveys.scoring import POOLED_JUDGE, SINGLE_SAMPLE_JUDGE, SurveyScores


def draw_scores(scores: SurveyScores) -> PlotFigure:
    """Draw each judge's score with its interval, and the model's means against people's."""
    assert scores.means is not None
    figure = PlotFigure(9, 3.2)
    interval_axes, scatter_axes = figure.subplots(1, 2, width_ratios=[3, 2])
    measure = scores.measures[0]
    for row_index, (judge, estimates) in enumerate(scores.scores.items()):
        estimate = estimates[measure]
        color = BLUE if judge in (POOLED_JUDGE, SINGLE_SAMPLE_JUDGE) else GRAY
        interval_axes.plot([estimate.low, estimate.high], [row_index, row_index], color=color)
        interval_axes.plot(estimate.value, row_index, "o", color=color)
    hide_spines(interval_axes).set_yticks(range(len(scores.scores)), list(scores.scores))
    interval_axes.set(xlabel=measure, xlim=(min(interval_axes.get_xlim()[0], -0.03), 1.03))
    interval_axes.invert_yaxis()

    model_means, human_means = scores.means
    is_paired = np.isfinite(model_means) & np.isfinite(human_means)
    all_means = np.concatenate([model_means[is_paired], human_means[is_paired]])
    draw_agreement(
        scatter_axes,
        model_means[is_paired],
        human_means[is_paired],
        (all_means.min(), all_means.max()),
        "the model",
    )
    # The default title shows an uncentered r, which would differ from the r in the table.
    scatter_axes.set_title("")
    return figure
