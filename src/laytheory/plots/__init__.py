"""Plots of results, drawn without changing Matplotlib's global state."""

from collections.abc import Sequence
from importlib import import_module

from laytheory.core.results.result import Result
from laytheory.plots import inference
from laytheory.plots.figure import PlotFigure
from laytheory.plots.panels import build_panel, render_panels
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.files import StrPath

MAX_RESULTS = 12

__all__ = ["inference", "plot_results"]


def plot_results(
    results: Sequence[Result], path: StrPath | None = None, kind: str | None = None
) -> PlotFigure:
    """Plot `results` in one column, and save the figure to `path` if it is given."""
    if not 0 < len(results) <= MAX_RESULTS:
        raise InputError(f"a plot holds 1 to {MAX_RESULTS} results, not {len(results):,}.")
    if all(type(result) in build_panel.registry for result in results) and not kind:
        return render_panels([build_panel(result) for result in results], path)
    # These modules register more panels, and are slow to import.
    import_module("laytheory.plots.agents")
    import_module("laytheory.plots.power")
    from laytheory.plots.fits import PANEL_BUILDERS

    builders = PANEL_BUILDERS.get(type(results[0]), {})
    if kind and kind not in builders:
        raise InputError(format_unknown_name("kind of plot", kind, builders), option="kind")
    return render_panels(
        [(builders[kind] if kind else build_panel)(result) for result in results], path
    )
