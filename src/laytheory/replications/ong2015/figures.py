"""The equivalents of Figures 4, 6, 10, 11 and 12 of Ong, Zaki & Goodman (2015)."""

from collections.abc import Iterator
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes

from laytheory.datasets.wheel import WheelTrials
from laytheory.fitting.integration.analysis import MEASURES, IntegrationAnalysis
from laytheory.fitting.integration.product_rule import PUBLISHED_MODELS
from laytheory.plots.figure import COLORS, GRAY, PlotFigure, hide_spines
from laytheory.plots.ratings import draw_agreement, draw_biplot
from laytheory.replications.ong2015.replication import Ong2015Details
from laytheory.stats.pca import compute_principal_components
from laytheory.theories.lottery.appraisals import SCALE
from laytheory.utils.arrays import Floats


def draw_figures(details: Ong2015Details) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and figure for each of the five published figures."""
    yield (
        "Figure 4. Experiment 1's ratings on their first two principal components.",
        _draw_components(details.forward_trials),
    )
    yield (
        "Figure 6. Experiment 2: how likely each slice was, by the paper's model and by people.",
        _draw_posteriors(details.model_posterior, details.human_posterior),
    )
    bar_caption = (
        "Bars are bootstrap medians with 95% intervals; the scatter is the point estimate."
    )
    yield f"Figure 10. Outcomes with faces. {bar_caption}", _draw_integration(details.faces)
    yield f"Figure 11. Outcomes with words. {bar_caption}", _draw_integration(details.words)
    yield "Figure 12. A negative word with the best prize.", _draw_incongruent_pairs(details.words)


def _draw_components(trials: WheelTrials) -> PlotFigure:
    figure = PlotFigure(11, 4.8)
    biplot_axes, scatter_axes = figure.subplots(1, 2, sharey=True)
    components = compute_principal_components(trials.ratings)
    draw_biplot(biplot_axes, components, SCALE.emotions)
    x, y = components.scores.T[:2]
    points = hide_spines(scatter_axes).scatter(x, y, c=trials.design[:, 2], s=10, cmap="cividis")
    scatter_axes.set_xlabel(biplot_axes.get_xlabel())
    figure.colorbar(points, label="prediction error (dollars)")
    return figure


def _draw_posteriors(model_posterior: Floats, human_posterior: Floats) -> PlotFigure:
    figure = PlotFigure(5, 4.8)
    draw_agreement(
        figure.subplots(), model_posterior, human_posterior, (0, 1), "the model's posterior"
    )
    return figure


def _draw_integration(analysis: IntegrationAnalysis) -> PlotFigure:
    figure = PlotFigure(13, 4.4)
    *bar_axes, scatter_axes = figure.subplots(1, 3)
    for axes, measure in zip(bar_axes, reversed(MEASURES), strict=True):
        _draw_score_bars(hide_spines(axes), analysis, measure)
    figure.legend(*bar_axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    expected = analysis.smoothed_means
    draw_agreement(scatter_axes, expected.product, expected.observed, (1, 9), "the product rule")
    return figure


def _draw_score_bars(axes: Axes, analysis: IntegrationAnalysis, measure: str) -> None:
    positions = np.arange(len(analysis.subsets))
    for index, model in enumerate(PUBLISHED_MODELS):
        median, low, high = analysis.scores[MEASURES.index(measure), :, index].T
        errors = [median - low, high - median]
        axes.bar(
            positions + (index - 1) * 0.27,
            median,
            0.25,
            yerr=errors,
            color=COLORS[index],
            label=model,
        )
    axes.axhline(0, color=GRAY, linewidth=0.8)
    axes.set_xticks(positions, [fill(subset, 14) for subset in analysis.subsets])
    axes.set_ylabel(measure)


def _draw_incongruent_pairs(analysis: IntegrationAnalysis) -> PlotFigure:
    figure = PlotFigure(12, 4.2)
    mask = analysis.subsets["negative cue with the best prize"]
    human_means, *means_by_model = (means[:, mask] for means in analysis.smoothed_means)
    labels = ["the product rule", "the word alone", "the outcome alone"]
    for axes, model_means, label in zip(figure.subplots(1, 3), means_by_model, labels, strict=True):
        draw_agreement(axes, model_means, human_means, (1, 9), label)
    return figure
