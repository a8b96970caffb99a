"""Plots of decisions, and of beliefs over time."""

from itertools import cycle

from matplotlib.figure import SubFigure

from laytheory.agents.planning.decision import Decision
from laytheory.plots.figure import BLUE, COLORS, GRAY, SKY_BLUE, escape_label, hide_spines
from laytheory.plots.panels import PlotPanel, build_panel, draw_grouped_bars
from laytheory.scenes.timeline import Timeline
from laytheory.utils.errors import InputError

_MAX_BARS = 12
_MAX_BELIEFS = 4
_MAX_LABELED_TURNS = 16


@build_panel.register
def _build_decision_panel(result: Decision) -> PlotPanel:
    records = result.to_records()[:_MAX_BARS]
    goals = list(
        dict.fromkeys(goal for goal_values in result.goals.values() for goal in goal_values)
    )
    goals = goals[:_MAX_BARS]

    def draw_panel(figure: SubFigure) -> None:
        left, right = figure.subplots(1, 2)
        draw_grouped_bars(
            left,
            [record["action"] for record in records],
            [("", SKY_BLUE, [record["q"] for record in records])],
        )
        left.set(title="What each action is worth", xlabel="reward over the horizon")
        series = [
            (escape_label(action), color, [goal_values.get(goal, 0.0) for goal in goals])
            for (action, goal_values), color in zip(
                result.goals.items(), [BLUE, GRAY], strict=False
            )
        ]
        draw_grouped_bars(right, goals, series)
        right.set(title="By goal, against the next best", xlabel="reward over the horizon")
        figure.legend(*right.get_legend_handles_labels(), loc="outside right upper", frameon=False)
        for axes in left, right:
            axes.axvline(0, color="black", linewidth=0.8)

    return PlotPanel(1.4 + 0.5 * max(len(records), len(goals)), draw_panel)


@build_panel.register
def _build_timeline_panel(result: Timeline) -> PlotPanel:
    series = list(result.series.items())[:_MAX_BELIEFS]
    if not series:
        raise InputError("no real mind is unsure of another's, so there are no beliefs to draw.")
    turns = [entry.turn for entry in result.entries]
    has_turn_labels = len(turns) <= _MAX_LABELED_TURNS

    def draw_panel(figure: SubFigure) -> None:
        axes_column = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
        for axes, ((observer, agent), minds) in zip(axes_column, series, strict=True):
            top_minds = sorted(minds, key=lambda mind: -max(minds[mind]))[: len(COLORS)]
            for mind, color, marker in zip(top_minds, COLORS, cycle("os^vDP")):
                style = {
                    "color": color,
                    "marker": marker * has_turn_labels,
                    "label": escape_label(mind),
                }
                axes.plot(turns, minds[mind], **style)
            title = f"What {escape_label(observer)} believes of {escape_label(agent)}"
            hide_spines(axes).set(title=title, ylabel="probability", ylim=(-0.03, 1.03))
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        if has_turn_labels:
            labels = [escape_label(entry.label) for entry in result.entries]
            axes_column[-1].set_xticks(
                turns, labels, rotation=25, ha="right", rotation_mode="anchor"
            )
        else:
            axes_column[-1].set_xlabel("turn")

    return PlotPanel(1.4 + 2.6 * len(series), draw_panel)
