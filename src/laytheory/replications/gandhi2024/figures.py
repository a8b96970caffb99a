"""Agreement with people on the stories of Gandhi et al. (2024)."""

from collections.abc import Iterator, Mapping

from laytheory.plots.figure import BLUE, GRAY, PlotFigure, escape_label, hide_spines
from laytheory.replications.gandhi2024.replication import AgreementEstimate

_BASELINE_COUNT = 3


def draw_figures(
    agreement_by_judge: Mapping[str, AgreementEstimate],
) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and bar chart of each judge's agreement with the human majority."""
    figure = PlotFigure(8, 1 + 0.45 * len(agreement_by_judge))
    axes = hide_spines(figure.subplots())
    means, standard_errors = zip(*agreement_by_judge.values(), strict=True)
    colors = [
        GRAY if row_index < _BASELINE_COUNT else BLUE
        for row_index in range(len(agreement_by_judge))
    ]
    axes.barh(
        list(map(escape_label, agreement_by_judge)), means, xerr=standard_errors, color=colors
    )
    axes.set(xlim=(0, 1), xlabel="agreement with the human majority")
    axes.invert_yaxis()
    yield "The emotion items. A whisker is one standard error each way.", figure
