"""Plots of marginal means."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from laytheory.fitting.inference.marginal_means import MarginalMeans
from laytheory.plots.figure import COLORS, escape_label
from laytheory.plots.panels import PlotPanel, build_panel, build_small_multiples
from laytheory.utils.text import to_category_label

_MARKERS = "osD^vP"


@build_panel.register
def build_means_panel(result: MarginalMeans) -> PlotPanel:
    """Build a panel with the first factor on the x axis and a line for each cell of the others."""
    x_factor, *line_factors = [*result.factors, *result.by]
    prefix = "expected_" if result.expected else ""
    keys = ["expected" if result.expected else "estimate", f"{prefix}low", f"{prefix}high"]
    responses = list(dict.fromkeys(row["response"] for row in result.mean_rows))

    def draw_response(axes: Axes, response: str) -> None:
        lines: dict[str, list[dict[str, Any]]] = {}
        for row in result.mean_rows:
            if row["response"] == response:
                label = ", ".join(to_category_label(row["at"][name]) for name in line_factors)
                lines.setdefault(label, []).append(row)
        for line_index, (name, rows) in enumerate(lines.items()):
            mean, low, high = np.array([[row[key] for row in rows] for key in keys])
            offset = (line_index - (len(lines) - 1) / 2) * min(0.1, 0.6 / len(lines))
            color = COLORS[line_index % len(COLORS)]
            marker = _MARKERS[(line_index + line_index // len(COLORS)) % len(_MARKERS)]
            x = np.arange(len(rows)) + offset
            axes.vlines(x, low, high, color=color)
            axes.plot(x, mean, color=color, marker=marker, linewidth=1, label=escape_label(name))
        levels = [escape_label(to_category_label(row["at"][x_factor])) for row in rows]
        is_crowded = sum(map(len, levels)) * min(len(responses), 4) > 80
        tick_style: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        axes.set_xticks(range(len(levels)), levels, **tick_style)
        axes.set(
            xlabel=escape_label(x_factor),
            ylabel=result.expected or "mean",
            xlim=(-0.5, len(levels) - 0.5),
        )
        if line_factors and response == responses[-1]:
            names = [escape_label(name) for name in lines]
            title = escape_label(", ".join(line_factors))
            axes.figure.legend(
                axes.lines, names, title=title, loc="outside right center", frameon=False
            )

    title = f"Marginal means, with {result.level * 100:g}% intervals"
    return build_small_multiples(
        responses, draw_response, title, 4.2 if len(responses) < 3 else 3.0
    )
