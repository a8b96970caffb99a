"""Plots of the results of predict, explain and plan."""

import math
from itertools import cycle, islice

import numpy as np
from matplotlib.figure import SubFigure

from laytheory.core.results.explanation import Explanation
from laytheory.core.results.plan import Plan
from laytheory.core.results.prediction import Prediction
from laytheory.plots.figure import BLUE, COLORS, GRAY, SKY_BLUE, escape_label, hide_spines
from laytheory.plots.panels import PlotPanel, build_panel, draw_grouped_bars, label_rows
from laytheory.utils.display import format_mapping

_MAX_BARS = 20
_MAX_APPRAISALS = 24
_MAX_MEANS = 10
_MAX_CATEGORIES = 9
_MAX_SOURCES = 5
_COLUMN_COUNT = 4


@build_panel.register
def _build_prediction_panel(result: Prediction) -> PlotPanel:
    return (
        _build_categories_panel(result) if result.scale.exclusive else _build_ratings_panel(result)
    )


def _build_categories_panel(result: Prediction) -> PlotPanel:
    situation_means = result.sources[0].means
    ranked = sorted(result, key=lambda name: -max(result[name], situation_means[name]))
    ranked = ranked[:_MAX_CATEGORIES]
    series = [("in all", BLUE, result.means)]
    if len(result.sources) > 1:
        series.insert(0, ("the situation alone", GRAY, situation_means))
    glossary = result.glossary
    active_appraisals = (
        (glossary.appraisal(name).label, value)
        for name, value in result.appraisals.items()
        if value
    )
    appraisals = dict(islice(active_appraisals, _MAX_APPRAISALS))
    ranges = {glossary.appraisal(name).range for name in result.appraisals}
    axis_label = "a goal is in its reward's units"
    if len(ranges) == 1 and all(map(math.isfinite, bounds := ranges.pop())):
        axis_label = f"from {bounds[0]:g} to {bounds[1]:g}"

    def draw_panel(figure: SubFigure) -> None:
        left, right = figure.subplots(1, 2)
        draw_grouped_bars(
            left,
            ranked,
            [
                (label, color, [means[emotion] for emotion in ranked])
                for label, color, means in series
            ],
        )
        left.set(title="What an observer would say they feel", xlabel="probability")
        draw_grouped_bars(right, list(appraisals), [("", SKY_BLUE, list(appraisals.values()))])
        right.set(title="How they appraise it", xlabel=axis_label)
        if len(series) > 1:
            left.legend(frameon=False, loc="lower right")

    return PlotPanel(1.3 + 0.4 * max(len(ranked), 0.8 * len(appraisals)), draw_panel)


def _build_ratings_panel(result: Prediction) -> PlotPanel:
    scale = result.scale
    row_count = math.ceil(len(scale.emotions) / _COLUMN_COUNT)
    sources = result.sources[:_MAX_SOURCES] if len(result.sources) > 1 else []

    def draw_panel(figure: SubFigure) -> None:
        axes_grid = figure.subplots(row_count, _COLUMN_COUNT, sharey=True, squeeze=False)
        for emotion_index, axes in enumerate(axes_grid.flat):
            if emotion_index >= len(scale.emotions):
                axes.remove()
                continue
            width = 0.8 * np.diff(scale.values).min()
            hide_spines(axes).bar(
                scale.values,
                result.probabilities[emotion_index],
                width,
                color=SKY_BLUE,
                label="in all",
            )
            for source, color, marker in zip(sources, ["black", *COLORS[1:]], cycle("os^vD")):
                label = f"{escape_label(source.label)} alone"
                style = {"color": color, "marker": marker, "markersize": 3, "linewidth": 1}
                axes.plot(scale.values, source.probabilities[emotion_index], label=label, **style)
            name = scale.emotions[emotion_index]
            axes.set_title(f"{escape_label(name)}: {result[name]:.2f}", fontsize=11)
            if len(scale.levels) < 12:
                axes.set_xticks(scale.values)
        figure.suptitle("How an observer would rate them")
        figure.supylabel("probability of each rating", fontsize=10)
        if sources:
            handles = axes_grid[0, 0].get_legend_handles_labels()
            figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)

    return PlotPanel(2.1 * row_count + 0.9, draw_panel)


@build_panel.register
def _build_explanation_panel(result: Explanation) -> PlotPanel:
    return (
        _build_means_panel(result)
        if result.means and not result.best.values
        else _build_candidates_panel(result)
    )


def _build_means_panel(result: Explanation) -> PlotPanel:
    means = result.means
    displayed = sorted(means, key=lambda name: -abs(means[name].change))[:_MAX_MEANS]

    def draw_panel(figure: SubFigure) -> None:
        axes = figure.subplots()
        priors = [means[name].prior for name in displayed]
        posteriors = [means[name].posterior for name in displayed]
        labels = [result.glossary.appraisal(name).label for name in displayed]
        draw_grouped_bars(axes, labels, [("prior", GRAY, priors), ("posterior", BLUE, posteriors)])
        axes.set_xlabel("mean")
        axes.set_title(
            "How they probably see it, by the change"
            + _format_truncation_suffix(len(displayed), len(means))
        )
        figure.legend(loc="outside right upper", frameon=False)

    return PlotPanel(1.3 + 0.55 * len(displayed), draw_panel)


def _build_candidates_panel(result: Explanation) -> PlotPanel:
    displayed = result.explanations
    if len(displayed) > _MAX_BARS:
        displayed = sorted(displayed, key=lambda candidate: -candidate.posterior)[:_MAX_BARS]

    def draw_panel(figure: SubFigure) -> None:
        axes = figure.subplots()
        priors = [candidate.prior for candidate in displayed]
        posteriors = [candidate.posterior for candidate in displayed]
        labels = [format_mapping(candidate.values) or "as stated" for candidate in displayed]
        draw_grouped_bars(axes, labels, [("prior", GRAY, priors), ("posterior", BLUE, posteriors)])
        axes.set_xlabel("probability")
        axes.set_title(
            "What probably happened"
            + _format_truncation_suffix(len(displayed), len(result.explanations))
        )
        figure.legend(loc="outside right upper", frameon=False)

    return PlotPanel(1.3 + 0.55 * len(displayed), draw_panel)


@build_panel.register
def _build_plan_panel(result: Plan) -> PlotPanel:
    displayed = result.options[:_MAX_BARS]

    def draw_panel(figure: SubFigure) -> None:
        left, right = figure.subplots(1, 2, sharey=True)
        rows = label_rows(
            left, [format_mapping(option.values) or "change nothing" for option in displayed]
        )
        expected = [option.expected for option in displayed]
        probabilities = [option.probability for option in displayed]
        for axes, lengths, color in [(left, expected, SKY_BLUE), (right, probabilities, BLUE)]:
            bars = hide_spines(axes).barh(rows, lengths, 0.7, color=color)
            axes.bar_label(bars, fmt="%.2f", padding=3)
            axes.margins(x=0.15)
            axes.locator_params(axis="x", nbins=5)
        left.set_xlabel("expected value of the goal")
        right.set_xlabel("probability of being chosen")
        goal = escape_label(result.goal_description)
        figure.suptitle(
            f"What would raise: {goal}"
            + _format_truncation_suffix(len(displayed), len(result.options))
        )

    return PlotPanel(1.3 + 0.35 * len(displayed), draw_panel)


def _format_truncation_suffix(displayed_count: int, total_count: int) -> str:
    return (
        f" (the first {displayed_count} of {total_count:,})"
        if displayed_count < total_count
        else ""
    )
