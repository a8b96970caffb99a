"""Plots of ratings that are not specific to one study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from laytheory.plots.figure import BLUE, GRAY, RED, escape_label, hide_spines
from laytheory.stats.metrics import compute_correlation
from laytheory.stats.pca import PrincipalComponents
from laytheory.utils.arrays import Floats

_MAX_POINTS = 5000


def draw_agreement(
    axes: Axes, predicted: Floats, observed: Floats, limits: tuple[float, float], x_label: str
) -> None:
    """Draw `observed` against `predicted`, with the identity line between `limits`."""
    x, y = predicted.ravel(), observed.ravel()
    hide_spines(axes).plot(limits, limits, color=RED, linestyle="--", linewidth=1)
    axes.scatter(
        _downsample_rows(x), _downsample_rows(y), s=12, color=BLUE, alpha=0.45, linewidths=0
    )
    axes.set(
        xlabel=x_label,
        ylabel="people",
        title=f"r = {compute_correlation(x, y):.3f}",
        aspect="equal",
    )


def draw_biplot(axes: Axes, components: PrincipalComponents, names: Sequence[str]) -> None:
    """Draw the rows as points and the variables as arrows, on the first two components."""
    x, y = _downsample_rows(components.scores).T[:2]
    hide_spines(axes).scatter(x, y, s=8, color=GRAY, alpha=0.35, linewidths=0)
    arrow_tips = components.loadings[:, :2] * 2.2 * components.sd[0]
    label_heights = _separate_labels(arrow_tips, min_gap=0.035 * np.ptp([*y, *arrow_tips[:, 1]]))
    for name, tip, height in zip(names, arrow_tips, label_heights, strict=True):
        axes.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": BLUE})
        alignment = "right" if tip[0] < 0 else "left"
        axes.text(tip[0], height, f" {escape_label(name)} ", ha=alignment, va="center")
    axes.update_datalim(arrow_tips * [1.9, 1.1])
    axes.autoscale_view()
    proportions = components.proportion
    axes.set(xlabel=f"PC1 ({proportions[0]:.0%} of variance)", ylabel=f"PC2 ({proportions[1]:.0%})")


def _separate_labels(arrow_tips: Floats, min_gap: float) -> Floats:
    """Return the labels' heights, raised where two on the same side would overlap."""
    heights = arrow_tips[:, 1].copy()
    for side_mask in (arrow_tips[:, 0] < 0, arrow_tips[:, 0] >= 0):
        previous_height = -np.inf
        for index in sorted(np.flatnonzero(side_mask), key=lambda index: heights[index]):
            heights[index] = previous_height = max(heights[index], previous_height + min_gap)
    return heights


def _downsample_rows(rows: Floats) -> Floats:
    return rows[:: len(rows) // _MAX_POINTS + 1]
