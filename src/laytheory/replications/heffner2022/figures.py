"""Figures that compare the `game` theory with Heffner and FeldmanHall's (2022) responders."""

from collections.abc import Iterator

from laytheory.datasets.ultimatum import ANSWERS, OFFERS
from laytheory.plots.figure import BLUE, GRAY, PlotFigure, hide_spines
from laytheory.replications.heffner2022.replication import Heffner2022Details


def draw_figures(details: Heffner2022Details) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and figure of the rejection rates and the valence by offer."""
    figure = PlotFigure(11, 4)
    rejection_axes, valence_axes = map(hide_spines, figure.subplots(1, 2))
    for source_index, (name, color) in enumerate([("people", GRAY), ("laytheory", BLUE)]):
        rejection_axes.plot(
            OFFERS, details.rejection_rates[source_index], "o-", color=color, label=name
        )
        for answer, valence_by_offer, line_style in zip(
            ANSWERS, details.valence[source_index], "-:", strict=True
        ):
            valence_axes.plot(
                OFFERS, valence_by_offer, line_style, color=color, label=f"{name}, {answer}"
            )
    rejection_axes.set(xlabel="offer, in cents of $1", ylabel="share refused", ylim=(0, 1))
    valence_axes.set(xlabel="offer, in cents of $1", ylabel="valence")
    rejection_axes.legend(frameon=False)
    valence_axes.legend(frameon=False)
    yield "Refusals, which are fitted, and valence, which is not.", figure
