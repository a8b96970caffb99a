"""The equivalents of Figures 1 to 9 of Arıcı (2024)."""

from collections.abc import Iterator

from laytheory.plots.figure import BLUE, PlotFigure
from laytheory.plots.fits import build_posteriors_panel
from laytheory.plots.panels import label_rows, render_panels
from laytheory.replications.arici2024.replication import PREDICTORS, Arici2024Details

_TERMS = ["Intercept", *PREDICTORS]


def draw_figures(details: Arici2024Details) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and figure of the top emotions and of both sets of posteriors."""
    yield (
        "Figure 1. The trials on which each emotion was rated highest. A tie counts for each.",
        _draw_top_emotions(details),
    )
    yield (
        "Figures 2, 4, 5 and 6. The pooled models, in rating points.",
        render_panels([build_posteriors_panel(details.pooled_fit, _TERMS)]),
    )
    yield (
        "Figures 3, 7, 8 and 9. The per-worker models, in standard deviations of each rating.",
        render_panels([build_posteriors_panel(details.per_worker_fit, _TERMS)]),
    )


def _draw_top_emotions(details: Arici2024Details) -> PlotFigure:
    figure, top_masks = PlotFigure(10, 3.8), details.description.top.T
    labels = [
        f"{emotion} ({mask.sum()})"
        for emotion, mask in zip(details.description.emotions, top_masks, strict=True)
    ]
    for axes, predictor in zip(
        figure.subplots(1, len(PREDICTORS), sharey=True), PREDICTORS, strict=True
    ):
        groups = [details.trials[predictor].to_numpy()[mask] for mask in top_masks]
        axes.boxplot(
            groups,
            positions=range(len(top_masks)),
            orientation="horizontal",
            medianprops={"color": BLUE},
        )
        label_rows(axes, labels)
        axes.set_xlabel(predictor)
    return figure
