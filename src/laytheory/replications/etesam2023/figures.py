"""The equivalent of Figure 2 of Etesam et al. (2023)."""

from collections.abc import Iterator

from laytheory.plots.figure import BLUE, GRAY, ORANGE, PlotFigure, hide_spines
from laytheory.replications.etesam2023.replication import STUDY, PrecisionBySection
from laytheory.replications.findings import load_published


def draw_figures(results: PrecisionBySection) -> Iterator[tuple[str, PlotFigure]]:
    """Yield the caption and figure of each method's published and computed precision."""
    published, computed = load_published(STUDY, "test"), results.get("test", {})
    method_names = list(published | computed)
    figure = PlotFigure(8, 1.2 + 0.4 * len(method_names))
    axes = hide_spines(figure.subplots())
    axes.plot(
        list(published.values()), range(len(published)), "D", color=GRAY, label="published, top 6"
    )
    row_indices = [method_names.index(name) for name in computed]
    for metric, label, color, offset in [
        ("top_six", "top 6", BLUE, -0.2),
        ("continuous", "continuous", ORANGE, 0.2),
    ] * bool(computed):
        precisions = [getattr(method_precision, metric) for method_precision in computed.values()]
        means = [precision.mean for precision in precisions]
        standard_errors = [precision.standard_error for precision in precisions]
        axes.errorbar(
            means,
            [row_index + offset for row_index in row_indices],
            xerr=standard_errors,
            fmt="o",
            color=color,
            label=label,
        )
    axes.set_yticks(range(len(method_names)), method_names)
    axes.invert_yaxis()
    axes.set_xlabel("mean average precision (%)")
    figure.legend(loc="outside upper center", ncols=3)
    yield "Figure 2. Each method on the test set. A bar is one standard error each way.", figure
