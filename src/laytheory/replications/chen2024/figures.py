"""The equivalents of Figures 2 to 4 of Chen et al. (2024)."""

from collections.abc import Iterator

import numpy as np

from laytheory.plots.figure import BLUE, GRAY, ORANGE, PlotFigure, hide_spines
from laytheory.plots.ratings import draw_agreement
from laytheory.replications.chen2024.replication import Chen2024Details
from laytheory.theories.game.readout import EMOTIONS
from laytheory.training.game.planning_tasks import OUTCOMES, ChoiceShares

_PLOTTED_MODELS = ("default", "the paper's own", "social lesion", "unconditional")


def draw_figures(details: Chen2024Details) -> Iterator[tuple[str, PlotFigure]]:
    """Yield each caption and figure. Figures 2 and 4 require the human choice data."""
    human_shares, shares_by_model = details
    if human_shares:
        yield (
            "Figure 2. Changing one thing, or nothing: the options that someone chose.",
            _draw_scatter_plots(human_shares, shares_by_model, "counterfactual"),
        )
    yield (
        "Figure 3. Designing a game for each emotion. The player's action comes first: C splits, "
        "and D steals. The last bars are the share of high jackpots.",
        _draw_design_bars(details),
    )
    if human_shares:
        yield (
            "Figure 4. The outcomes designed.",
            _draw_scatter_plots(human_shares, shares_by_model, "outcomes"),
        )


def _draw_scatter_plots(
    human_shares: ChoiceShares, shares_by_model: dict[str, ChoiceShares], task: str
) -> PlotFigure:
    figure, observed = PlotFigure(13, 3.6), getattr(human_shares, task)
    mask = observed > 0 if task == "counterfactual" else np.ones(observed.shape, dtype=bool)
    for axes, name in zip(figure.subplots(1, len(_PLOTTED_MODELS)), _PLOTTED_MODELS, strict=True):
        draw_agreement(
            axes, getattr(shares_by_model[name], task)[mask], observed[mask], (0, 1), name
        )
    return figure


def _draw_design_bars(details: Chen2024Details) -> PlotFigure:
    figure = PlotFigure(13, 8)
    sources = {"people": details.human_shares} | {
        name: details.shares_by_model.get(name) for name in _PLOTTED_MODELS[:2]
    }
    axes_grid = figure.subplots(4, 5, sharey=True)
    for emotion_index, axes in enumerate(axes_grid.flat):
        for source_index, ((name, shares), color) in enumerate(
            zip(sources.items(), [GRAY, BLUE, ORANGE], strict=True)
        ):
            if shares:
                heights = [*shares.outcomes[emotion_index], shares.jackpots[emotion_index, 1]]
                axes.bar(
                    np.arange(5) + (source_index - 1) * 0.27, heights, 0.25, color=color, label=name
                )
        hide_spines(axes).set_xticks(range(5), [*OUTCOMES, "high"])
        axes.set_title(EMOTIONS[emotion_index], fontsize=11)
    figure.legend(*axes_grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
