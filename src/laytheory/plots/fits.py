"""Plots of fits, comparisons, descriptions and cue studies."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from laytheory.fitting.comparison import Comparison
from laytheory.fitting.cue_fit import CueFit
from laytheory.fitting.description import Description
from laytheory.fitting.integration.result import Integration
from laytheory.fitting.result import Fit
from laytheory.plots.figure import BLUE, GRAY, RED, SKY_BLUE, escape_label
from laytheory.plots.means import build_means_panel
from laytheory.plots.panels import (
    MAX_PANELS,
    PlotPanel,
    build_panel,
    build_small_multiples,
    label_rows,
)
from laytheory.plots.ratings import draw_agreement, draw_biplot
from laytheory.utils.errors import InputError
from laytheory.utils.options import format_option


@build_panel.register
def _build_fit_panel(fit: Fit) -> PlotPanel:
    return build_fit_means_panel(fit) if fit.added_means else build_coefficients_panel(fit)


def build_coefficients_panel(fit: Fit) -> PlotPanel:
    """Build a plot of the coefficients, with a subplot per term since their units differ."""
    frame = fit.to_frame()
    terms = [term for term in fit.frame.design.names if term in set(frame["term"])]
    responses = fit.frame.responses

    def draw_term(axes: Axes, term: str) -> None:
        rows = frame[frame["term"] == term]
        row_indices = [responses.index(response) for response in rows["response"]]
        label_rows(axes, responses)
        axes.axvline(0, color=GRAY, linewidth=0.8)
        axes.hlines(row_indices, rows["low"], rows["high"], color=BLUE)
        axes.plot(rows["estimate"], row_indices, "o", color=BLUE, markersize=4)
        axes.locator_params(axis="x", nbins=4)

    title = f"Coefficients, with {fit.settings.level:.0%} intervals"
    return build_small_multiples(terms, draw_term, title, 0.9 + 0.25 * len(responses), share_y=True)


def build_posteriors_panel(fit: Fit, terms: Sequence[str] | None = None) -> PlotPanel:
    """Build a plot of the posterior densities of `terms`, which default to all the terms."""
    draws, responses = fit.draws(20_000), fit.frame.responses

    def draw_term(axes: Axes, term: str) -> None:
        for row, response in zip(label_rows(axes, responses), responses, strict=True):
            values = draws[term][response].to_numpy()
            counts, edges = np.histogram(values, 40, tuple(np.quantile(values, [0.001, 0.999])))
            heights = np.convolve(counts, [1, 2, 3, 2, 1], "same")
            centers = (edges[1:] + edges[:-1]) / 2
            outline = row + 0.3 - 0.75 * heights / heights.max()
            axes.fill_between(
                centers, row + 0.3, outline, color=SKY_BLUE, edgecolor=BLUE, linewidth=0.8
            )
        if draws[term].min() < 0 < draws[term].max():
            axes.axvline(0, color=GRAY, linewidth=0.8)
        axes.locator_params(axis="x", nbins=4)

    plotted_terms = terms or list(draws.columns)
    return build_small_multiples(
        plotted_terms, draw_term, "Posteriors", 0.9 + 0.35 * len(responses), share_y=True
    )


def build_predictions_panel(fit: Fit) -> PlotPanel:
    """Build a scatter plot of the observed against the fitted ratings, for each response."""
    predictions, ratings, responses = fit.fitted(), fit.frame.y, fit.frame.responses

    def draw_response(axes: Axes, response: str) -> None:
        response_index = responses.index(response)
        is_rated = ~np.isnan(ratings[:, response_index])
        observed = ratings[is_rated, response_index]
        draw_agreement(
            axes,
            predictions[is_rated, response_index],
            observed,
            (float(observed.min()), float(observed.max())),
            "predicted",
        )
        axes.set(ylabel="observed", title=f"{escape_label(response)}, {axes.get_title()}")

    return build_small_multiples(
        responses, draw_response, "Each rating against its prediction for that rater", 2.7
    )


def build_fit_means_panel(fit: Fit) -> PlotPanel:
    """Build a plot of the first table of marginal means that was added to `fit`."""
    if not fit.added_means:
        raise InputError(
            f"a plot of means needs their factors. Name them with {format_option('means')}.",
            option="means",
        )
    return build_means_panel(fit.added_means[0])


PANEL_BUILDERS: dict[type, dict[str, Callable[..., PlotPanel]]] = {
    Fit: {
        "coefficients": build_coefficients_panel,
        "means": build_fit_means_panel,
        "posteriors": build_posteriors_panel,
        "predicted": build_predictions_panel,
    }
}


@build_panel.register
def _build_description_panel(result: Description) -> PlotPanel:
    if len(result.emotions) < 2:
        raise InputError(f"a biplot needs two emotions or more, not {len(result.emotions)}.")
    return PlotPanel(
        6.5, lambda figure: draw_biplot(figure.subplots(), result.components, result.emotions)
    )


@build_panel.register
def _build_comparison_panel(result: Comparison) -> PlotPanel:
    def draw_panel(figure: SubFigure) -> None:
        axes = figure.subplots()
        rows = label_rows(
            axes, [f"{score['model']}: {score['formula']}" for score in result.scores]
        )
        values, errors = (
            [score[key] for score in result.scores] for key in ("log_likelihood", "behind_se")
        )
        axes.errorbar(values, rows, xerr=errors, fmt="o", color=BLUE)
        axes.set_xlabel("held-out log-likelihood per rating, with the se of the gap to the best")

    return PlotPanel(1.2 + 0.4 * len(result.scores), draw_panel)


@build_panel.register
def _build_cue_fit_panel(result: CueFit) -> PlotPanel:
    cue = result.cue
    means = cue.probabilities @ cue.scale.values

    def draw_emotion(axes: Axes, emotion: str) -> None:
        rows = label_rows(axes, cue.values[:MAX_PANELS])
        axes.plot(means[: len(rows), cue.scale.emotions.index(emotion)], rows, "o", color=BLUE)
        axes.set_xlim(cue.scale.levels[0], cue.scale.levels[-1])

    height = 0.9 + 0.22 * min(len(means), MAX_PANELS)
    return build_small_multiples(
        cue.scale.emotions, draw_emotion, "What each value says alone", height, share_y=True
    )


@build_panel.register
def _build_integration_panel(result: Integration) -> PlotPanel:
    def draw_panel(figure: SubFigure) -> None:
        scores = np.array(list(result.analysis.held_out_scores.values()))
        for metric_index, axes in enumerate(figure.subplots(1, 2, sharey=True)):
            rows = label_rows(axes, list(result.analysis.held_out_scores))
            axes.hlines(rows, scores[:, metric_index, 1], scores[:, metric_index, 2], color=BLUE)
            axes.plot(scores[:, metric_index, 0], rows, "o", color=BLUE)
            axes.axvline(
                result.analysis.noise_ceiling[metric_index], color=RED, linestyle="--", linewidth=1
            )
            axes.set_xlabel(["r", "RMSE"][metric_index])
        figure.suptitle("Held-out scores with 95% intervals; the dashed line is the noise ceiling")

    return PlotPanel(3.2, draw_panel)
