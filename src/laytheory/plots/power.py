"""Plots of power curves."""

from matplotlib.figure import SubFigure

from laytheory.fitting.power.result import PowerAnalysis
from laytheory.plots.figure import COLORS, GRAY, escape_label, hide_spines
from laytheory.plots.panels import PlotPanel, build_panel

_TARGET_POWER = 0.8


@build_panel.register
def _build_power_panel(result: PowerAnalysis) -> PlotPanel:
    table = result.to_frame()

    def draw_panel(figure: SubFigure) -> None:
        axes = hide_spines(figure.subplots())
        names = []
        for line_index, (response, rows) in enumerate(table.groupby("response", sort=False)):
            color = COLORS[line_index % len(COLORS)]
            style = "o-" if line_index < len(COLORS) else "s:"
            axes.vlines(rows["raters"], rows["low"], rows["high"], color=color, clip_on=False)
            axes.plot(rows["raters"], rows["power"], style, color=color, clip_on=False)
            names.append(escape_label(str(response)))
        axes.legend(axes.lines, names, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        axes.axhline(_TARGET_POWER, color=GRAY, linestyle="--", linewidth=0.8)
        axes.set_xticks(table["raters"].unique())
        axes.set(ylim=(0, 1), ylabel="power", xlabel=f"sample size ({escape_label(result.unit)})")
        figure.suptitle(result.title.replace(result.term, escape_label(result.term), 1))

    return PlotPanel(4.5, draw_panel)
