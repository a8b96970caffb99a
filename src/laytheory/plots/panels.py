"""The layout of results in a figure. Each type of result registers a builder of its panel."""

import math
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from laytheory.core.results.result import Result
from laytheory.plots.figure import PlotFigure, escape_label, hide_spines
from laytheory.utils.arrays import Ints
from laytheory.utils.errors import InputError
from laytheory.utils.files import StrPath

MAX_PANELS = 40
_FIGURE_WIDTH = 10
_MAX_COLUMNS = 4


class PlotPanel(NamedTuple):
    """One result's part of a figure: its `height` in inches, and a function that draws it."""

    height: float
    draw: Callable[[SubFigure], None]


@singledispatch
def build_panel(result: Result) -> PlotPanel:
    """Build the panel for `result`, with the builder that is registered for its type."""
    raise TypeError(f"there is no plot for {type(result).__name__}")


def render_panels(panels: Sequence[PlotPanel], path: StrPath | None = None) -> PlotFigure:
    """Draw `panels` in one column, and save the figure to `path` if it is given."""
    heights = [panel.height for panel in panels]
    figure = PlotFigure(_FIGURE_WIDTH, sum(heights))
    subfigures = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)
    for panel, subfigure in zip(panels, subfigures.flat, strict=True):
        panel.draw(subfigure)
    if path is not None:
        figure.save(path)
    return figure


def label_rows(axes: Axes, labels: Sequence[str]) -> Ints:
    """Label the y axis from the top down, and return the labels' positions."""
    row_positions = np.arange(len(labels))
    hide_spines(axes).set_yticks(row_positions, [escape_label(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    return row_positions


def draw_grouped_bars(
    axes: Axes, labels: Sequence[str], series: Sequence[tuple[str, str, Sequence[float]]]
) -> None:
    """Draw a row for each label, with one bar from each (name, color, lengths) in `series`."""
    row_positions, height = label_rows(axes, labels), 0.8 / len(series)
    for series_index, (name, color, lengths) in enumerate(series):
        offset = (series_index + 0.5) * height - 0.4
        bars = axes.barh(row_positions + offset, lengths, 0.95 * height, color=color, label=name)
        axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.margins(x=0.15)


def build_small_multiples(
    names: Sequence[str],
    draw_subplot: Callable[[Axes, str], None],
    title: str,
    height: float,
    share_y: bool = False,
) -> PlotPanel:
    """Build a grid of one subplot per name, with each row `height` inches high."""
    if not 0 < len(names) <= MAX_PANELS:
        raise InputError(f"the plot takes 1 to {MAX_PANELS} panels, not {len(names):,}.")
    row_count = math.ceil(len(names) / _MAX_COLUMNS)

    def draw_panel(figure: SubFigure) -> None:
        column_count = math.ceil(len(names) / row_count)
        all_axes = figure.subplots(row_count, column_count, sharey=share_y, squeeze=False).ravel()
        for axes, name in zip(all_axes, names, strict=False):
            hide_spines(axes).set_title(escape_label(name), fontsize=11)
            draw_subplot(axes, name)
        for unused_axes in all_axes[len(names) :]:
            unused_axes.remove()
        figure.suptitle(title)

    return PlotPanel(row_count * height + 0.4, draw_panel)
