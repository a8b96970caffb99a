"""The figures of the report on Alfonso et al. (2015)."""

from laytheory.agents.planning.decision import Decision
from laytheory.core.results.explanation import Explanation
from laytheory.plots import plot_results
from laytheory.plots.figure import PlotFigure


def draw_figures(details: tuple[Decision, Explanation]) -> list[tuple[str, PlotFigure]]:
    """Return the caption and figure of the boss's decision and of his belief update."""
    captions = ["The boss's choice.", "His belief, before and after the worker's face."]
    return [
        (caption, plot_results([result])) for caption, result in zip(captions, details, strict=True)
    ]
