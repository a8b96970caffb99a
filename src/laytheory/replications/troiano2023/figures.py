"""Figures that compare the event theory with the readers of Troiano et al. (2023)."""

from collections.abc import Iterator

from laytheory.core.lexicon import EVENT_EMOTIONS
from laytheory.plots.figure import BLUE, GRAY, PlotFigure, hide_spines
from laytheory.replications.troiano2023.replication import Troiano2023Details
from laytheory.utils.arrays import normalize

_PLOTTED_JUDGES = ("one reader", "the story", "21 of the appraisals")


def draw_figures(details: Troiano2023Details) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and figure of the macro-F1 scores and of the confusion matrices."""
    figure = PlotFigure(8, 1 + 0.35 * len(details.f1))
    axes = hide_spines(figure.subplots())
    colors = [GRAY if judge == "one reader" else BLUE for judge in details.f1]
    axes.barh(list(details.f1), list(details.f1.values()), color=colors)
    axes.set(xlim=(0, 1), xlabel="macro-F1 against the writer's emotion")
    axes.invert_yaxis()
    yield "A human reader, and the theory by what it is given.", figure

    judges = [judge for judge in _PLOTTED_JUDGES if judge in details.confusion_matrices]
    figure, ticks = PlotFigure(1 + 3.6 * len(judges), 4.6), range(len(EVENT_EMOTIONS))
    for judge, axes in zip(judges, figure.subplots(1, len(judges), sharey=True), strict=True):
        axes.imshow(normalize(details.confusion_matrices[judge]), cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(ticks, EVENT_EMOTIONS, rotation=90)
        axes.set_yticks(ticks, EVENT_EMOTIONS)
        axes.set(title=judge, xlabel="chosen")
    figure.axes[0].set(ylabel="the writer's")
    yield "The share of each writer's emotion that is taken for each other.", figure
